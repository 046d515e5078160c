//! Sources and elementwise operators.

use super::*;
use crate::ops::*;

impl Infer for Const {
    fn infer(&self, _: &Context, []: [Value; 0]) -> Result<Types> {
        Ok(smallvec![Type::of(&self.value)])
    }
}

impl Infer for ShapeOf {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        tensor(DType::I32, Shape::from_iter([cx.rank(x)]))
    }
}

impl Infer for Range {
    fn infer(&self, cx: &Context, operands @ [start, limit, step]: [Value; 3]) -> Result<Types> {
        let dtype = cx.common_dtype(&operands)?;
        cx.check_scalars(&operands)?;
        if dtype.is_float() {
            return tensor(dtype, Shape::of_rank(1));
        }
        let span = cx.int_scalar(limit)? - cx.int_scalar(start)?;
        let length = match cx.int_scalar(step)? {
            Dim::Fixed(0) => bail!("a range's step can't be zero"),
            Dim::Fixed(step) => (span * step.signum()).ceil_div(step.saturating_abs()),
            _ => Dim::Unknown,
        };
        // A range that runs backward is an error at run time, so only a fixed length needs the floor of zero.
        tensor(dtype, Shape::from_iter([if length.fixed().is_some() { length.maximum(&Dim::ZERO) } else { length }]))
    }
}

impl Infer for Random {
    fn infer(&self, cx: &Context, [shape]: [Value; 1]) -> Result<Types> {
        ensure!(self.dtype.is_float(), "random numbers are floats, not {}", self.dtype);
        tensor(self.dtype, cx.shape_from(shape)?)
    }
}

impl Infer for Multinomial {
    fn infer(&self, cx: &Context, [logits, count]: [Value; 2]) -> Result<Types> {
        cx.check_float(logits)?;
        tensor(self.dtype, Shape::from_iter([cx.dims_of_rank(logits, 2)?[0].clone(), cx.int_scalar(count)?]))
    }
}

fn is_number(dtype: DType) -> bool {
    !matches!(dtype, DType::Bool | DType::Str)
}

fn has_bits(dtype: DType) -> bool {
    dtype == DType::Bool || dtype.is_integer()
}

impl Infer for Unary {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        use UnaryFn::*;
        match self.function {
            Not => cx.check_dtype(x, has_bits, "booleans or integers")?,
            Abs | Neg | Sign | Square | Real | Imag | Conj => cx.check_dtype(x, is_number, "numbers")?,
            _ => cx.check_dtype(x, |dtype| dtype.real().is_float(), "floats")?,
        }
        let dtype = match self.function {
            IsNan | IsInf | IsFinite => DType::Bool,
            Abs | Real | Imag => cx.dtype(x).real(),
            _ => cx.dtype(x),
        };
        tensor(dtype, cx.shape(x).clone())
    }
}

impl Infer for Binary {
    fn infer(&self, cx: &Context, [x, y]: [Value; 2]) -> Result<Types> {
        use BinaryFn::*;
        let dtype = cx.common_dtype(&[x, y])?;
        match self.function {
            And | Or | Xor => cx.check_dtype(x, has_bits, "booleans or integers")?,
            ShiftLeft | ShiftRight => cx.check_dtype(x, DType::is_integer, "integers")?,
            Atan2 => cx.check_float(x)?,
            Complex => cx.check_dtype(x, |dtype| dtype.complex().is_some(), "float32 or float64")?,
            _ => cx.check_dtype(x, is_number, "numbers")?,
        }
        let dtype = dtype.complex().filter(|_| self.function == Complex).unwrap_or(dtype);
        tensor(dtype, broadcast(cx.shape(x), cx.shape(y))?)
    }
}

impl Infer for Compare {
    fn infer(&self, cx: &Context, [x, y]: [Value; 2]) -> Result<Types> {
        cx.common_dtype(&[x, y])?;
        tensor(DType::Bool, broadcast(cx.shape(x), cx.shape(y))?)
    }
}

impl Infer for Select {
    fn infer(&self, cx: &Context, [condition, x, y]: [Value; 3]) -> Result<Types> {
        cx.check_dtype(condition, |dtype| dtype == DType::Bool, "booleans")?;
        tensor(cx.common_dtype(&[x, y])?, broadcast(cx.shape(condition), &broadcast(cx.shape(x), cx.shape(y))?)?)
    }
}

impl Infer for Cast {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        ensure!((cx.dtype(x) == DType::Str) == (self.to == DType::Str), "can't cast {} to {}", cx.dtype(x), self.to);
        tensor(self.to, cx.shape(x).clone())
    }
}

impl Infer for Bitcast {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        ensure!(cx.dtype(x) != DType::Str && self.to != DType::Str, "strings have no bit pattern");
        let (from, to) = (cx.dtype(x).size(), self.to.size());
        let mut shape = cx.shape(x).clone();
        match &mut shape {
            Shape::Ranked(dims) if from > to => dims.push((from / to).into()),
            Shape::Ranked(dims) if from < to => drop(unify(&dims.pop().unwrap_or(Dim::ONE), &(to / from).into())?),
            _ => {}
        }
        tensor(self.to, shape)
    }
}

impl Infer for Prelu {
    fn infer(&self, cx: &Context, [x, alpha]: [Value; 2]) -> Result<Types> {
        cx.check_float(x)?;
        tensor(cx.common_dtype(&[x, alpha])?, broadcast(cx.shape(x), cx.shape(alpha))?)
    }
}

impl Infer for Bucketize {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        cx.check_dtype(x, is_number, "numbers")?;
        ensure!(self.boundaries.is_sorted_by(|a, b| a.0 <= b.0), "the boundaries must be sorted");
        tensor(DType::I32, cx.shape(x).clone())
    }
}

/// Operators that map floats of at least some rank to floats of the same shape.
macro_rules! float_maps {
    ($($op:ident $least_rank:literal),*) => {$(
        impl Infer for $op {
            fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
                cx.check_float(x)?;
                cx.check_min_rank(x, $least_rank)?;
                cx.same_as(x)
            }
        }
    )*};
}

float_maps!(Clamp 0, LeakyRelu 0, Gelu 0, Softmax 1, Normalize 1, Lrn 1);
