//! Uniform quantized element types. A tensor of one is an opaque type, which this reads and spells.

use std::fmt;

use itertools::Itertools;
use litemill_ir::{DType, Dim, Kind, Shape, Type};

use crate::spelling::ELEMENT_TYPES;

/// `!quant.uniform<i8<-127:127>:f32:0, {0.5:3, …}>`: a stored `q` stands for `(q - zero_point) * scale`.
#[derive(Debug, Clone, PartialEq)]
pub struct Quantized {
    pub is_signed: bool,
    /// From 1 to 32.
    pub bits: u32,
    /// The least and the greatest stored value.
    pub range: [i64; 2],
    pub expressed: DType,
    /// The axis along which the scales differ. Without one, there is one scale.
    pub axis: Option<usize>,
    pub scales: Vec<f64>,
    pub zero_points: Vec<i64>,
}

impl Quantized {
    /// The shape and the element type of `ty`, if it is a tensor of a uniform quantized type.
    pub fn of(ty: &Type) -> Option<(Shape, Self)> {
        let Kind::Opaque(name) = &ty.kind else { return None };
        let (sizes, element) = name.strip_prefix("tensor<")?.strip_suffix(">>")?.split_once("!quant.uniform<")?;
        let size =
            |size: &str| if size == "?" { Some(Dim::Unknown) } else { size.parse::<usize>().ok().map(Dim::from) };
        let shape = if sizes == "*x" {
            Shape::Unranked
        } else {
            sizes.split_terminator('x').map(size).collect::<Option<_>>()?
        };
        Some((shape, Self::parse(&element.split_whitespace().collect::<String>())?))
    }

    fn parse(text: &str) -> Option<Self> {
        let (types, parameters) = text.split_once(',')?;
        let (storage, rest) = types.split_at(types.find(['<', ':'])?);
        let is_signed = !storage.starts_with('u');
        let bits = storage.trim_start_matches(['u', 's', 'i']).parse().ok().filter(|bits| (1..=32).contains(bits))?;
        let (range, rest) = match rest.strip_prefix('<') {
            Some(rest) => {
                let (range, rest) = rest.split_once('>')?;
                let (least, greatest) = range.split_once(':')?;
                ([least.parse().ok()?, greatest.parse().ok()?], rest)
            }
            None => (Self::full_range(is_signed, bits), rest),
        };
        let mut parts = rest.strip_prefix(':')?.split(':');
        let expressed = parts.next()?;
        let expressed = ELEMENT_TYPES.iter().find(|(dtype, name)| *name == expressed && dtype.is_float())?.0;
        let axis = parts.next().map(str::parse).transpose().ok()?;
        let pair = |text: &str| {
            let (scale, zero_point) = text.split_once(':').unwrap_or((text, "0"));
            Some((scale.parse::<f64>().ok()?, zero_point.parse::<i64>().ok()?))
        };
        let pairs = parameters.trim_matches(['{', '}']).split(',').map(pair);
        let (scales, zero_points): (Vec<_>, Vec<_>) = pairs.collect::<Option<_>>()?;
        (axis.is_some() || scales.len() == 1).then_some(Self {
            is_signed,
            bits,
            range,
            expressed,
            axis,
            scales,
            zero_points,
        })
    }

    /// All that an integer of `bits` can hold.
    pub fn full_range(is_signed: bool, bits: u32) -> [i64; 2] {
        if is_signed { [-(1 << (bits - 1)), (1 << (bits - 1)) - 1] } else { [0, (1 << bits) - 1] }
    }

    /// The narrowest core type that holds the stored values.
    pub fn storage(&self) -> DType {
        let [signed, unsigned] = match self.bits {
            ..=8 => [DType::I8, DType::U8],
            9..=16 => [DType::I16, DType::U16],
            _ => [DType::I32, DType::U32],
        };
        if self.is_signed { signed } else { unsigned }
    }
}

impl fmt::Display for Quantized {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "!quant.uniform<{}{}", if self.is_signed { 'i' } else { 'u' }, self.bits)?;
        if self.range != Self::full_range(self.is_signed, self.bits) {
            write!(f, "<{}:{}>", self.range[0], self.range[1])?;
        }
        write!(f, ":{}", crate::print::element_name(self.expressed))?;
        let pairs = self.scales.iter().zip(&self.zero_points);
        // MLIR's floats need a point, and seventeen digits keep every bit.
        let pairs = pairs.map(|(scale, zero_point)| format!("{scale:.16e}:{zero_point}")).join(",");
        match self.axis {
            Some(axis) => write!(f, ":{axis}, {{{pairs}}}>"),
            None => write!(f, ", {pairs}>"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_survives_being_spelled() {
        let read = |element: &str| Quantized::of(&Type::opaque(format!("tensor<?x2x{element}>"))).map(|(_, it)| it);
        let per_axis = read("!quant.uniform<i8<-127:127>:f32:1, {2.5E-1:3, 1.0e+00}>").unwrap();
        assert_eq!((per_axis.range, per_axis.axis), ([-127, 127], Some(1)));
        assert_eq!((&per_axis.scales[..], &per_axis.zero_points[..]), (&[0.25, 1.0][..], &[3, 0][..]));
        for quantized in [per_axis, read("!quant.uniform<u4:f16, 0.1:-2>").unwrap()] {
            assert_eq!(read(&quantized.to_string()), Some(quantized));
        }
        assert_eq!(read("!quant.uniform<i0:f32, 1.0>"), None);
    }
}
