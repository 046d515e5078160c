//! Elementwise arithmetic written as formulas: `b.emit((x.abs() + 1.0).log() * x.sign())`.

use super::Builder;
use crate::ops::*;
use crate::{DType, Graph, Result, Tensor, Value, Values};

/// A formula over values, which [`Builder::emit`] turns into nodes. A number takes the type of the values beside it;
/// with none, it is int32 or float32. A formula that is used twice is emitted twice, so emit a shared part first.
#[derive(Debug, Clone)]
pub enum Expr {
    Value(Value),
    Int(i64),
    Float(f64),
    /// The int32 size of a value along an axis.
    Size(Value, usize),
    Apply(Box<Op>, Vec<Expr>),
}

impl Expr {
    pub fn apply<const N: usize>(op: impl Into<Op>, operands: [Expr; N]) -> Self {
        Self::Apply(Box::new(op.into()), operands.into())
    }

    /// The product of `factors`, which is 1 if there are none.
    pub fn product(factors: impl IntoIterator<Item = Self>) -> Self {
        factors.into_iter().reduce(|a, b| a * b).unwrap_or(Self::Int(1))
    }

    /// The number that a formula over integers and fixed sizes comes to.
    pub fn fixed(&self, g: &Graph) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Size(value, axis) => g.dims(*value)?.get(*axis)?.fixed(),
            Self::Apply(op, operands) => {
                let (Op::Binary(Binary { function, .. }), [a, b]) = (&**op, &operands[..]) else { return None };
                let (a, b) = (a.fixed(g)?, b.fixed(g)?);
                match function {
                    BinaryFn::Add => a.checked_add(b),
                    BinaryFn::Sub => a.checked_sub(b),
                    BinaryFn::Mul => a.checked_mul(b),
                    BinaryFn::FloorDiv if b > 0 => Some(a.div_euclid(b)),
                    _ => None,
                }
            }
            Self::Value(_) | Self::Float(_) => None,
        }
    }

    fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_))
    }
}

macro_rules! conversions {
    ($($type:ty => $convert:expr),*) => {$(
        impl From<$type> for Expr {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    Value => Expr::Value,
    f64 => Expr::Float,
    i64 => Expr::Int,
    i32 => |number: i32| Expr::Int(number.into()),
    usize => |number: usize| Expr::Int(number.try_into().unwrap_or(i64::MAX))
}

macro_rules! formulas {
    (unary $unary:tt binary $binary:tt infix $infix:tt) => {
        formulas!(@for Value, $unary $binary $infix);
        formulas!(@for Expr, $unary $binary $infix);
    };
    (@for $type:ty,
        {$($unary:ident $unary_op:ident),*}
        {$($binary:ident $binary_op:expr),*}
        {$($trait:ident $method:ident $infix_op:ident),*}
    ) => {
        impl $type {
            $(pub fn $unary(self) -> Expr {
                Expr::apply(UnaryFn::$unary_op, [self.into()])
            })*

            $(pub fn $binary(self, other: impl Into<Expr>) -> Expr {
                Expr::apply($binary_op, [self.into(), other.into()])
            })*

            pub fn cast(self, to: DType) -> Expr {
                Expr::apply(Cast { to }, [self.into()])
            }

            /// Between two float bounds.
            pub fn clamped(self, min: f64, max: f64) -> Expr {
                Expr::apply(Clamp { min: crate::Float(min), max: crate::Float(max) }, [self.into()])
            }

            /// `then` where this holds, and `otherwise` elsewhere.
            pub fn select(self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
                Expr::apply(Select {}, [self.into(), then.into(), otherwise.into()])
            }
        }

        impl std::ops::Neg for $type {
            type Output = Expr;
            fn neg(self) -> Expr {
                Expr::apply(UnaryFn::Neg, [self.into()])
            }
        }

        impl std::ops::Not for $type {
            type Output = Expr;
            fn not(self) -> Expr {
                Expr::apply(UnaryFn::Not, [self.into()])
            }
        }

        $(
            impl<T: Into<Expr>> std::ops::$trait<T> for $type {
                type Output = Expr;
                fn $method(self, other: T) -> Expr {
                    Expr::apply(BinaryFn::$infix_op, [self.into(), other.into()])
                }
            }

            impl std::ops::$trait<$type> for f64 {
                type Output = Expr;
                fn $method(self, other: $type) -> Expr {
                    Expr::from(self).$method(other)
                }
            }
        )*
    };
}

formulas! {
    unary {
        abs Abs, sign Sign, square Square, sqrt Sqrt, rsqrt Rsqrt, exp Exp, expm1 Expm1, log Log, log1p Log1p, sin Sin,
        cos Cos, tanh Tanh, floor Floor, ceil Ceil, round Round, sigmoid Sigmoid, real Real, imag Imag, conj Conj
    }
    binary {
        minimum BinaryFn::Min, maximum BinaryFn::Max, pow BinaryFn::Pow, floor_div BinaryFn::FloorDiv,
        floor_mod BinaryFn::FloorMod, atan2 BinaryFn::Atan2, with_imag BinaryFn::Complex,
        equal Comparison::Eq, not_equal Comparison::Ne, less Comparison::Lt, at_most Comparison::Le,
        greater Comparison::Gt, at_least Comparison::Ge
    }
    infix { Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor }
}

impl Value {
    /// The int32 size along `axis`, which is a constant if the size is fixed.
    pub fn size(self, axis: usize) -> Expr {
        Expr::Size(self, axis)
    }

    /// The polynomial in this value whose `coefficients` start with the constant term.
    pub fn polynomial(self, coefficients: &[f64]) -> Expr {
        let terms = coefficients.iter().rev().map(|&coefficient| Expr::from(coefficient));
        terms.reduce(|sum, coefficient| self * sum + coefficient).unwrap_or(Expr::Float(0.0))
    }
}

/// A `Vec<Expr>` of numbers, values and formulas: `b.reshape(x, exprs![x.size(0), -1])`.
#[macro_export]
macro_rules! exprs {
    ($($item:expr),* $(,)?) => { vec![$($crate::Expr::from($item)),*] };
}

impl Builder<'_> {
    pub fn emit(&mut self, formula: impl Into<Expr>) -> Result<Value> {
        self.emit_as(formula.into(), None)
    }

    /// The floats `x` after `activation`.
    pub fn activated(&mut self, x: Value, activation: Activation) -> Result<Value> {
        let (min, max) = activation.bounds();
        if activation.is_none() { Ok(x) } else { self.emit(x.clamped(min, max)) }
    }

    fn emit_as(&mut self, formula: Expr, number_type: Option<DType>) -> Result<Value> {
        if let Some(number) = formula.fixed(self) {
            let dtype = number_type.filter(|_| formula.is_number()).unwrap_or(DType::I32);
            let fits = dtype != DType::I32 || i32::try_from(number).is_ok();
            crate::ensure!(fits, "{number} is too large for a size or an index");
            return Ok(self.tensor(Tensor::from_i64s(dtype, &[], [number])?));
        }
        match formula {
            Expr::Value(value) => Ok(value),
            Expr::Int(number) => self.scalar(number_type.unwrap_or(DType::I32), number as f64),
            Expr::Float(number) => self.scalar(number_type.unwrap_or(DType::F32), number),
            Expr::Size(value, axis) => {
                let shape = self.shape_of(value)?;
                self.element(shape, axis)
            }
            Expr::Apply(op, operands) => {
                let first_data = usize::from(op.kind() == OpKind::Select);
                let emitted = operands.into_iter().map(|operand| match operand.is_number() {
                    true => Ok(operand),
                    false => self.emit_as(operand, None).map(Expr::Value),
                });
                let operands = emitted.collect::<Result<Vec<_>>>()?;
                let beside = operands.iter().skip(first_data).find_map(|operand| match operand {
                    Expr::Value(value) => Some(self.dtype(*value)),
                    _ => None,
                });
                let operands = operands.into_iter().map(|operand| self.emit_as(operand, beside));
                let operands = operands.collect::<Result<Values>>()?;
                self.apply(*op, &operands)
            }
        }
    }
}
