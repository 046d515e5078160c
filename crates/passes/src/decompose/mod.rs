//! Core operators in terms of simpler ones, for the targets that lack them.

mod blocks;
mod empty;
mod special;
mod tables;
mod window;

pub use blocks::move_blocks;
pub use empty::RULES as EMPTY_RULES;
use litemill_ir::ops::*;
use litemill_ir::{Builder, Expr, Result, Value};
pub use special::{Formula, special_function};
pub use tables::{integer_keys, search, value_or_default};
pub use window::{Slide, ones_over, pad_image, slides};

/// `x` after `activation`, in any real type.
pub fn activated(b: &mut Builder, x: Value, activation: Activation) -> Result<Value> {
    let (min, max) = activation.bounds();
    match b.dtype(x).integer_range() {
        _ if activation.is_none() => Ok(x),
        Some((least, _)) => {
            let x = x.maximum(min.max(least as f64));
            b.emit(if max.is_finite() { x.minimum(max) } else { x })
        }
        None => b.emit(x.clamped(min, max)),
    }
}

/// The operator that joins two elements in `reduction`; for a mean, that of its sum.
pub fn combiner(reduction: Reduction) -> BinaryFn {
    match reduction {
        Reduction::Sum | Reduction::Mean => BinaryFn::Add,
        Reduction::Prod => BinaryFn::Mul,
        Reduction::Max => BinaryFn::Max,
        Reduction::Min => BinaryFn::Min,
        Reduction::All => BinaryFn::And,
        Reduction::Any => BinaryFn::Or,
    }
}

/// How many elements axes of these `sizes` hold.
pub fn product(sizes: &[Expr]) -> Expr {
    Expr::product(sizes.iter().cloned())
}

/// The end of a layer whose product is `x`.
pub fn biased(b: &mut Builder, x: Value, bias: Value, activation: Activation) -> Result<Value> {
    if b.splat(bias) == Some(0.0) {
        activated(b, x, activation)
    } else {
        b.apply(Binary { function: BinaryFn::Add, activation }, &[x, bias])
    }
}

fn reduce_last_axis(b: &mut Builder, reduction: Reduction, x: Value) -> Result<Value> {
    if let Some(rank) = b.rank(x) {
        return b.reduce(reduction, x, [rank - 1], true);
    }
    let last = b.vector([-1])?;
    b.apply(DynamicReduce { reduction, keep_dims: true }, &[x, last])
}

/// `Normalize`, spelled out.
pub fn normalize(b: &mut Builder, x: Value, kind: NormKind, epsilon: f64) -> Result<Value> {
    let (x, reduction) = match kind {
        NormKind::L2 => (x, Reduction::Sum),
        NormKind::Layer => {
            let mean = reduce_last_axis(b, Reduction::Mean, x)?;
            (b.emit(x - mean)?, Reduction::Mean)
        }
    };
    let squares = b.emit(x.square())?;
    let spread = reduce_last_axis(b, reduction, squares)?;
    b.emit(x * if kind == NormKind::L2 { spread.maximum(epsilon) } else { spread + epsilon }.rsqrt())
}
