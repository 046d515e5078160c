//! The core operators. `catalog.rs` declares each one once; the macro here derives all generic access to it.

pub use litemill_kernels::{
    Activation, BinaryFn, Comparison, Distribution, Extremum, FftKind, FilterLayout, Interpolation, MirrorMode,
    NormKind, Padding, PoolFn, Reduction, Sampling, UnaryFn,
};

use crate::infer::{Context, Infer, Types};
use crate::{AttrValue, Attrs, DType, Error, Float, Name, Result, Tensor, Value, Values};

/// One variant of [`Op`], as a type of its own.
pub trait OpVariant: Into<Op> {
    /// An array, or [`Values`] if there may be any number.
    type Operands: for<'a> TryFrom<&'a [Value]>;
    const KIND: OpKind;
    fn from_op(op: &Op) -> Option<&Self>;
}

#[derive(Default)]
struct Traits {
    elementwise: bool,
    effect: bool,
    regions: bool,
    any_kind: bool,
}

macro_rules! operand_type {
    (..$rest:ident) => { Values };
    ($($operand:ident),*) => { [Value; <[&str]>::len(&[$(stringify!($operand)),*])] };
}

macro_rules! ops {
    ($(
        $(#[$doc:meta])*
        $op:ident $name:literal ($($operands:tt)*) { $($field:ident: $type:ty),* $(,)? } [$($trait:ident),*];
    )*) => {
        $(
            $(#[$doc])*
            #[doc = concat!("\n\nOperands: `(", stringify!($($operands)*), ")`.")]
            #[derive(Debug, Clone, PartialEq, Eq, Hash)]
            pub struct $op { $(pub $field: $type),* }

            impl From<$op> for Op {
                fn from(op: $op) -> Self {
                    Self::$op(op)
                }
            }

            impl OpVariant for $op {
                type Operands = operand_type!($($operands)*);
                const KIND: OpKind = OpKind::$op;
                fn from_op(op: &Op) -> Option<&Self> {
                    if let Op::$op(op) = op { Some(op) } else { None }
                }
            }
        )*

        /// An operator with its attributes.
        #[derive(Debug, Clone, PartialEq, Eq, Hash)]
        pub enum Op { $($op($op)),* }

        /// An operator without its attributes. It prints and parses as its name in MLIR text.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::EnumCount)]
        pub enum OpKind { $(#[strum(serialize = $name)] $op),* }

        impl OpKind {
            pub(super) fn traits(self) -> Traits {
                match self { $(Self::$op => Traits { $($trait: true,)* ..Traits::default() }),* }
            }
        }

        impl Op {
            pub fn kind(&self) -> OpKind {
                match self { $(Self::$op(_) => OpKind::$op),* }
            }

            /// The attributes in generic form, in the order of their declaration.
            pub fn attributes(&self) -> Vec<(&'static str, crate::Attr)> {
                match self { $(Self::$op($op { $($field),* }) => vec![$((stringify!($field), $field.to_attr())),*]),* }
            }

            pub fn from_attributes(kind: OpKind, attributes: &Attrs) -> Result<Self> {
                Ok(match kind {
                    $(OpKind::$op => Self::$op($op { $($field: attributes.required(stringify!($field))?),* })),*
                })
            }

            pub(crate) fn infer(&self, cx: &Context, operands: &[Value]) -> Result<Types> {
                let miscounted = |names: &str| Error::new(format!("`{}` takes the operands ({names})", self.kind()));
                match self {$(
                    Self::$op(op) => match <$op as OpVariant>::Operands::try_from(operands).ok() {
                        Some(operands) => op.infer(cx, operands),
                        None => Err(miscounted(stringify!($($operands)*))),
                    }
                ),*}
            }
        }
    };
}

mod catalog;
pub use catalog::*;

impl OpKind {
    /// Whether each element of the result depends only on the operands' elements at its place, after broadcasting.
    pub fn is_elementwise(self) -> bool {
        self.traits().elementwise
    }

    /// Whether it only gives its first operand another shape.
    pub fn is_reshape(self) -> bool {
        matches!(self, Self::Reshape | Self::ExpandDims | Self::Squeeze)
    }

    /// Whether it is a function of its tensor operands and attributes alone, which a kernel can compute.
    pub fn is_foldable(self) -> bool {
        let Traits { effect, regions, any_kind, .. } = self.traits();
        !(effect || regions || any_kind || self == Self::TableFind)
    }

    pub(crate) fn has_effect(self) -> bool {
        self.traits().effect
    }

    pub(crate) fn has_regions(self) -> bool {
        self.traits().regions
    }

    pub(crate) fn takes_only_tensors(self) -> bool {
        self == Self::If || !(self.traits().any_kind || self.has_regions())
    }
}

impl Op {
    pub fn get<T: OpVariant>(&self) -> Option<&T> {
        T::from_op(self)
    }

    /// The activation that the operator applies to its result, if it is one that can.
    pub fn activation_mut(&mut self) -> Option<&mut Activation> {
        match self {
            Self::Binary(Binary { activation, .. })
            | Self::Pool(Pool { activation, .. })
            | Self::Dense(Dense { activation })
            | Self::Conv(Conv { activation, .. })
            | Self::ConvTranspose(ConvTranspose { activation, .. }) => Some(activation),
            _ => None,
        }
    }

    /// The activation that the operator applies to its result, if it is one that can.
    pub fn activation(&self) -> Option<Activation> {
        match self {
            Self::Binary(Binary { activation, .. })
            | Self::Pool(Pool { activation, .. })
            | Self::Dense(Dense { activation })
            | Self::Conv(Conv { activation, .. })
            | Self::ConvTranspose(ConvTranspose { activation, .. }) => Some(*activation),
            _ => None,
        }
    }
}

impl Split {
    pub const MAX_PARTS: usize = 1 << 14;
}

impl Slice {
    /// A bound past the last element.
    pub const END: i64 = i32::MAX as i64;
    /// A bound before the first element.
    pub const START: i64 = -Self::END;
}

impl From<BinaryFn> for Op {
    fn from(function: BinaryFn) -> Self {
        Binary { function, activation: Activation::None }.into()
    }
}

impl From<UnaryFn> for Op {
    fn from(function: UnaryFn) -> Self {
        Unary { function }.into()
    }
}

impl From<Comparison> for Op {
    fn from(comparison: Comparison) -> Self {
        Compare { comparison }.into()
    }
}
