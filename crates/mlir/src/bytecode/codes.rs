//! The numbers that MLIR's bytecode and VHLO give to things.

use litemill_ir::DType;

pub const MAGIC: &[u8] = b"ML\xefR";
/// What a portable artifact's producer says before its version.
pub const PRODUCER_PREFIX: &str = "StableHLO_v";
/// An open size.
pub const DYNAMIC: i64 = i64::MIN;

pub const NEWEST_FORMAT: u64 = 6;

/// The version of the format that brought each feature.
pub mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_ARGUMENT_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
}

pub mod section {
    pub const STRINGS: u8 = 0;
    pub const DIALECTS: u8 = 1;
    pub const ENTRIES: u8 = 2;
    pub const ENTRY_SIZES: u8 = 3;
    pub const OPERATIONS: u8 = 4;
    pub const RESOURCES: u8 = 5;
    pub const RESOURCE_SIZES: u8 = 6;
    pub const PROPERTIES: u8 = 8;
}

/// The bits that say what an operation has.
pub mod has {
    pub const ATTRIBUTES: u8 = 1;
    pub const RESULTS: u8 = 2;
    pub const OPERANDS: u8 = 4;
    pub const SUCCESSORS: u8 = 8;
    pub const REGIONS: u8 = 16;
    pub const USE_ORDERS: u8 = 32;
    pub const PROPERTIES: u8 = 64;
}

pub mod builtin_attribute {
    pub const ARRAY: u64 = 0;
    pub const DICTIONARY: u64 = 1;
    pub const STRING: u64 = 2;
    pub const TYPED_STRING: u64 = 3;
    pub const SYMBOL: u64 = 4;
    pub const TYPE: u64 = 6;
    pub const UNIT: u64 = 7;
    pub const INTEGER: u64 = 8;
    pub const FLOAT: u64 = 9;
    pub const CALL_SITE: u64 = 10;
    pub const FUSED_LOCATION: u64 = 12;
    pub const NAME_LOCATION: u64 = 14;
    pub const UNKNOWN_LOCATION: u64 = 15;
    pub const DENSE_RESOURCE: u64 = 16;
    pub const DENSE_ARRAY: u64 = 17;
    pub const DENSE_ELEMENTS: u64 = 18;
}

pub mod builtin_type {
    pub const INTEGER: u64 = 0;
    pub const INDEX: u64 = 1;
    pub const BF16: u64 = 3;
    pub const F16: u64 = 4;
    pub const F32: u64 = 5;
    pub const F64: u64 = 6;
    pub const COMPLEX: u64 = 9;
    pub const TENSOR: u64 = 13;
    pub const ENCODED_TENSOR: u64 = 14;
    pub const TUPLE: u64 = 15;
    pub const UNRANKED_TENSOR: u64 = 18;
}

pub mod quant_type {
    pub const UNIFORM: u64 = 4;
    pub const PER_AXIS: u64 = 5;
}

/// Enumerations have their codes in [`Choices`](crate::stablehlo::attributes::Choices).
pub mod vhlo_attribute {
    pub const ARRAY: u64 = 1;
    pub const BOOLEAN: u64 = 2;
    pub const API_VERSION: u64 = 5;
    pub const DICTIONARY: u64 = 6;
    pub const FLOAT: u64 = 8;
    pub const INTEGER: u64 = 9;
    pub const STRING: u64 = 14;
    pub const TENSOR: u64 = 15;
    pub const TYPE: u64 = 17;
}

pub mod vhlo_type {
    pub const COMPLEX: u64 = 1;
    pub const FUNCTION: u64 = 8;
    pub const INDEX: u64 = 9;
    pub const TENSOR: u64 = 20;
    pub const ENCODED_TENSOR: u64 = 21;
    pub const TOKEN: u64 = 22;
    pub const TUPLE: u64 = 23;
    pub const UNIFORM: u64 = 24;
    pub const UNRANKED_TENSOR: u64 = 25;
    pub const PER_AXIS: u64 = 30;
    pub const NONE: u64 = 33;
}

/// VHLO's codes for the core element types that are not complex.
pub const VHLO_ELEMENTS: [(u64, DType); 13] = [
    (0, DType::Bool),
    (2, DType::BF16),
    (3, DType::F16),
    (4, DType::F32),
    (5, DType::F64),
    (11, DType::I8),
    (12, DType::I16),
    (13, DType::I32),
    (14, DType::I64),
    (16, DType::U8),
    (17, DType::U16),
    (18, DType::U32),
    (19, DType::U64),
];

/// VHLO's codes for other types that have no parameters, with their names in text.
pub const VHLO_NAMED_TYPES: [(u64, &str); 18] = [
    (6, "f8E4M3FN"),
    (7, "f8E5M2"),
    (10, "i4"),
    (15, "ui4"),
    (vhlo_type::TOKEN, "!stablehlo.token"),
    (27, "f8E4M3FNUZ"),
    (28, "f8E5M2FNUZ"),
    (29, "f8E4M3B11FNUZ"),
    (31, "i2"),
    (32, "ui2"),
    (vhlo_type::NONE, "none"),
    (34, "tf32"),
    (35, "f8E4M3"),
    (36, "f8E3M4"),
    (37, "f4E2M1FN"),
    (38, "f6E2M3FN"),
    (39, "f6E3M2FN"),
    (40, "f8E8M0FNU"),
];
