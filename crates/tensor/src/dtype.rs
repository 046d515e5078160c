/// The type of a tensor's elements. It prints and parses as NumPy and TensorFlow name it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum DType {
    #[strum(serialize = "bool")]
    Bool,
    #[strum(serialize = "int8")]
    I8,
    #[strum(serialize = "int16")]
    I16,
    #[strum(serialize = "int32")]
    I32,
    #[strum(serialize = "int64")]
    I64,
    #[strum(serialize = "uint8")]
    U8,
    #[strum(serialize = "uint16")]
    U16,
    #[strum(serialize = "uint32")]
    U32,
    #[strum(serialize = "uint64")]
    U64,
    #[strum(serialize = "float16")]
    F16,
    #[strum(serialize = "bfloat16")]
    BF16,
    #[strum(serialize = "float32")]
    F32,
    #[strum(serialize = "float64")]
    F64,
    #[strum(serialize = "complex64")]
    C64,
    #[strum(serialize = "complex128")]
    C128,
    #[strum(serialize = "string")]
    Str,
}

impl DType {
    /// Bytes per element. A string has no fixed size, and counts as the handle that holds it.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C64 => 8,
            Self::C128 => 16,
            Self::Str => 32,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    pub const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub const fn is_unsigned_integer(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    pub const fn is_integer(self) -> bool {
        self.is_signed_integer() || self.is_unsigned_integer()
    }

    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    /// The type of a complex number's parts; any other type is its own.
    pub const fn real(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }

    /// The complex type whose parts have this type.
    pub const fn complex(self) -> Option<Self> {
        match self {
            Self::F32 => Some(Self::C64),
            Self::F64 => Some(Self::C128),
            _ => None,
        }
    }

    /// The least and the greatest value of an integer type.
    pub const fn integer_range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.size();
        if self.is_signed_integer() {
            Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1))
        } else if self.is_unsigned_integer() {
            Some((0, (1 << bits) - 1))
        } else {
            None
        }
    }
}
