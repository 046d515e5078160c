//! The parts of the .tflite schema that litemill uses, under LiteRT's own names.
//!
//! `tests/test_schema.py` checks every number here against the schema that LiteRT ships.

mod decode;
mod encode;
mod enums;
mod options;
mod settings;

use decode::{File, Read, ReadField};
pub use encode::{ALIGNMENT, Appended};
use encode::{Builder, Field, Offset, Table, tables};
pub use enums::*;
use litemill_ir::Result;
pub use options::*;

/// Bytes 4 to 7 of every file.
pub const FILE_IDENTIFIER: &str = "TFL3";
/// The value of [`Model::version`].
pub const VERSION: u32 = 3;

tables! {
    /// The root of a file.
    Model {
        0 version: u32,
        1 operator_codes: Vec<OperatorCode>,
        /// The first is the one that runs when no signature is named.
        2 subgraphs: Vec<SubGraph>,
        3 description: String,
        /// The first is empty, and stands for no data.
        4 buffers: Vec<Buffer>,
        6 metadata: Vec<Metadata>,
        7 signature_defs: Vec<SignatureDef>,
    }

    /// A kernel that operators refer to.
    OperatorCode {
        /// `builtin_code`, or 127 if that is greater.
        0 deprecated_builtin_code: i8,
        1 custom_code: Option<String>,
        2 version: i32 = 1,
        3 builtin_code: BuiltinOperator,
    }

    /// Operators, which run in order, and their tensors.
    SubGraph {
        0 tensors: Vec<Tensor>,
        1 inputs: Vec<i32>,
        2 outputs: Vec<i32>,
        3 operators: Vec<Operator>,
        4 name: String,
    }

    Tensor {
        /// With 1 for each open size.
        0 shape: Vec<i32>,
        1 r#type: TensorType,
        2 buffer: u32,
        3 name: String,
        4 quantization: Option<QuantizationParameters>,
        /// It keeps its elements from run to run, and an operator that takes it may write it.
        5 is_variable: bool,
        6 sparsity: Option<SparsityParameters>,
        /// With -1 for each open size; absent if there is none.
        7 shape_signature: Option<Vec<i32>>,
        /// Tells a scalar from a tensor of unknown rank.
        8 has_rank: bool,
        /// What a tensor of type `VARIANT` holds.
        9 variant_tensors: Option<Vec<VariantSubType>>,
        /// Other than 0 if the data lies in another file.
        10 external_buffer: u32,
    }

    VariantSubType { 0 shape: Vec<i32>, 1 r#type: TensorType, 2 has_rank: bool }

    /// How a constant that leaves out its zeros is stored: axis by axis, then the axes of its blocks.
    SparsityParameters { 0 traversal_order: Vec<i32>, 1 block_map: Vec<i32>, 2 dim_metadata: Vec<DimensionMetadata> }

    DimensionMetadata {
        0 format: DimensionType,
        1 dense_size: i32,
        2 array_segments: SparseIndexVector,
        4 array_indices: SparseIndexVector,
    }

    /// `real = scale * (stored - zero_point)`, with one of each or one for each index of `quantized_dimension`.
    QuantizationParameters {
        0 min: Option<Vec<f32>>, 1 max: Option<Vec<f32>>,
        2 scale: Vec<f32>, 3 zero_point: Vec<i64>, 4 details: QuantizationDetails, 6 quantized_dimension: i32,
    }

    Operator {
        0 opcode_index: u32,
        /// -1 stands for an operand that is left out.
        1 inputs: Vec<i32>,
        2 outputs: Vec<i32>,
        3 builtin_options: BuiltinOptions,
        /// A FlexBuffer.
        5 custom_options: Option<Vec<u8>>,
        /// Tensors that only carry the quantization of values inside the kernel.
        8 intermediates: Option<Vec<i32>>,
        9 large_custom_options_offset: u64,
        10 large_custom_options_size: u64,
        11 builtin_options_2: BuiltinOptions2,
    }

    /// The bytes of a constant: `data`, or in a file above 2 GiB, `size` bytes at `offset`.
    Buffer { 0 data: Appended, 1 offset: u64, 2 size: u64 }

    Metadata { 0 name: String, 1 buffer: u32 }

    /// A named way into the model.
    SignatureDef { 0 inputs: Vec<TensorMap>, 1 outputs: Vec<TensorMap>, 2 signature_key: String, 4 subgraph_index: u32 }

    TensorMap { 0 name: String, 1 tensor_index: u32 }
}
