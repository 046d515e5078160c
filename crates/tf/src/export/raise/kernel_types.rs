//! The element types that TensorFlow's CPU kernels lack, and the wider ones that stand in for them.

use DType::*;

use super::prelude::*;

/// Whether the kernel for `op` takes a first operand of `dtype`, which has `rank`.
fn has_kernel(op: &Op, dtype: DType, rank: usize) -> bool {
    let (is_inexact, is_index) = (dtype.is_float() || dtype.is_complex(), matches!(dtype, I32 | I64));
    match op {
        Op::Unary(Unary { function: UnaryFn::Erfinv }) | Op::Fft(_) => !matches!(dtype, F16 | BF16),
        Op::Unary(Unary { function: UnaryFn::Lgamma | UnaryFn::Digamma }) => dtype != BF16,
        Op::Binary(Binary { function, .. }) => match function {
            BinaryFn::And | BinaryFn::Or | BinaryFn::Xor => true,
            BinaryFn::Rem => is_index || dtype.is_unsigned_integer() || matches!(dtype, F32 | F64),
            BinaryFn::Pow => is_inexact || dtype.is_signed_integer(),
            BinaryFn::SquaredDifference => is_inexact || is_index,
            _ => dtype != Bool,
        },
        Op::Compare(Compare { comparison }) => dtype != Bool || matches!(comparison, Comparison::Eq | Comparison::Ne),
        Op::Range(_) | Op::Bucketize(_) => is_index || matches!(dtype, F32 | F64),
        Op::MatMul(_) | Op::Dense(_) => is_inexact || is_index,
        Op::Conv(_) | Op::ConvTranspose(_) => dtype.is_float() || (dtype == I32 && rank <= 4),
        Op::Pool(_) if rank > 4 => dtype == F32,
        Op::Pool(Pool { function: PoolFn::Average, .. }) => dtype.is_float(),
        Op::Pool(_) | Op::Resize(_) => !matches!(dtype, Bool | U32 | U64 | Str | C64 | C128),
        Op::Lrn(_) => dtype == F32,
        Op::Tile(_) => dtype != U16,
        Op::Reduce(Reduce { reduction, .. }) | Op::DynamicReduce(DynamicReduce { reduction, .. }) => {
            dtype != Bool || matches!(reduction, Reduction::All | Reduction::Any)
        }
        Op::SpaceToBatch(_) | Op::BatchToSpace(_) | Op::TopK(_) | Op::SegmentReduce(_) | Op::Cumulative(_) => {
            dtype != Bool
        }
        _ => true,
    }
}

/// Computes `op` in the narrowest type that has a kernel and holds all its values, unless its own has one.
pub(super) fn widen(cx: &mut Site, op: &Op) -> Option<Result<Values>> {
    let first = *cx.operands.first()?;
    let (dtype, rank) = (cx.dtype(first), cx.rank(first).unwrap_or(0));
    (!has_kernel(op, dtype, rank)).then(|| {
        let wider: &[DType] = match dtype {
            F16 | BF16 => &[F32],
            Bool | I8 | U8 | I16 | U16 => &[I32, F32],
            // Products and powers wrap alike in either sign.
            U32 | U64 => &[I64],
            _ => &[],
        };
        let Some(&wide) = wider.iter().find(|&&wide| has_kernel(op, wide, rank)) else {
            bail!("TensorFlow has no kernel for its `{}` on {dtype}", op.kind())
        };
        let mut operands = cx.operands.clone();
        for operand in &mut operands {
            if cx.dtype(*operand) == dtype {
                *operand = cx.cast(*operand, wide)?;
            }
        }
        let results = cx.apply_many(op.clone(), &operands)?;
        results.into_iter().zip(&cx.types).map(|(result, ty)| cx.b.cast(result, ty.dtype)).collect()
    })
}
