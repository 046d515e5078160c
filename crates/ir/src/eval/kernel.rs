//! The kernel of each operator.

use crate::{Op, Result, Tensor, bail};

/// Computes an operator that [is foldable](crate::OpKind::is_foldable).
pub fn apply(op: &Op, args: &[Tensor]) -> Result<Vec<Tensor>> {
    bail!("`{}` has no kernel for {args:?}", op.kind())
}
