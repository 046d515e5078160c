//! Element types that are narrower than any core type, and are held in a wider one.

use litemill_ir::{DType, Dim, Kind, Shape, Type};

/// An integer of less than a byte, or a float of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Narrow {
    Integer {
        bits: u32,
        is_signed: bool,
    },
    /// Without infinities, the greatest exponent holds numbers too, but for one NaN.
    Float {
        mantissa_bits: u32,
        has_infinity: bool,
    },
}

impl Narrow {
    /// The shape and the element type of `ty`, if it is a tensor of narrow elements.
    pub fn of(ty: &Type) -> Option<(Shape, Self)> {
        let Kind::Opaque(name) = &ty.kind else { return None };
        let mut parts = name.strip_prefix("tensor<")?.strip_suffix('>')?.split('x');
        let element = match parts.next_back()? {
            "i2" | "si2" => Self::Integer { bits: 2, is_signed: true },
            "i4" | "si4" => Self::Integer { bits: 4, is_signed: true },
            "ui2" => Self::Integer { bits: 2, is_signed: false },
            "ui4" => Self::Integer { bits: 4, is_signed: false },
            "f8E4M3FN" => Self::Float { mantissa_bits: 3, has_infinity: false },
            "f8E5M2" => Self::Float { mantissa_bits: 2, has_infinity: true },
            _ => return None,
        };
        let size =
            |size: &str| if size == "?" { Some(Dim::Unknown) } else { size.parse::<usize>().ok().map(Dim::from) };
        Some((parts.map(size).collect::<Option<_>>()?, element))
    }

    /// The core type that holds it.
    pub fn holder(self) -> DType {
        match self {
            Self::Integer { is_signed: true, .. } => DType::I8,
            Self::Integer { .. } => DType::U8,
            Self::Float { .. } => DType::F32,
        }
    }

    /// The number that `byte` stores.
    pub fn decode(self, byte: u8) -> f64 {
        match self {
            Self::Integer { bits, is_signed: true } => ((byte << (8 - bits)) as i8 >> (8 - bits)).into(),
            Self::Integer { bits, .. } => (byte % (1 << bits)).into(),
            Self::Float { mantissa_bits, has_infinity } => {
                let (magnitude, unit) = (i32::from(byte & 0x7f), 1 << mantissa_bits);
                let (exponent, fraction, top) = (magnitude / unit, magnitude % unit, 0x7f / unit);
                let size = match exponent {
                    _ if has_infinity && exponent == top && fraction == 0 => f64::INFINITY,
                    _ if has_infinity && exponent == top || magnitude == 0x7f => f64::NAN,
                    0 => f64::from(fraction) / f64::from(unit) * 2f64.powi(1 - top / 2),
                    _ => f64::from(unit + fraction) / f64::from(unit) * 2f64.powi(exponent - top / 2),
                };
                if byte < 0x80 { size } else { -size }
            }
        }
    }

    /// The number that `literal` stands for. A float is written as its bits, or with too few digits to be exact.
    pub(crate) fn parse(self, literal: &str) -> Option<f64> {
        if let Some(digits) = literal.strip_prefix("0x") {
            return u8::from_str_radix(digits, 16).ok().map(|byte| self.decode(byte));
        }
        let given: f64 = literal.parse().ok().filter(|_| self.holder().is_float())?;
        let sizes = (0..0x80).map(|byte| self.decode(byte)).filter(|size| size.is_finite());
        let nearest = sizes.min_by(|a, b| (a - given.abs()).abs().total_cmp(&(b - given.abs()).abs()))?;
        given.is_finite().then_some(nearest.copysign(given))
    }

    /// Its least and its greatest finite number.
    pub fn range(self) -> [f64; 2] {
        let numbers = (0..=u8::MAX).map(|byte| self.decode(byte)).filter(|number| number.is_finite());
        numbers.fold([0.0; 2], |[least, greatest], number| [number.min(least), number.max(greatest)])
    }
}
