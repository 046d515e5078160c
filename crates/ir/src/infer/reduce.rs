//! Reductions.

use super::*;
use crate::ops::*;

fn check_reducible(cx: &Context, x: Value, reduction: Reduction) -> Result<()> {
    let (dtype, is_logical) = (cx.dtype(x), matches!(reduction, Reduction::All | Reduction::Any));
    ensure!(dtype != DType::Str && (dtype == DType::Bool) == is_logical, "{dtype} has no reduction `{reduction}`");
    Ok(())
}

impl Infer for Reduce {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        check_reducible(cx, x, self.reduction)?;
        check_ascending(&self.axes, cx.rank(x))?;
        cx.resized(x, |dims| {
            for &axis in self.axes.iter().rev() {
                if self.keep_dims { dims[axis] = Dim::ONE } else { drop(dims.remove(axis)) }
            }
            Ok(())
        })
    }
}

impl Infer for DynamicReduce {
    fn infer(&self, cx: &Context, [x, axes]: [Value; 2]) -> Result<Types> {
        check_reducible(cx, x, self.reduction)?;
        cx.check_index(axes)?;
        let rank = match cx.shape(axes).element_count() {
            _ if self.keep_dims => cx.rank(x),
            Some(count @ (0 | 1)) => cx.rank(x).map(|rank| rank.saturating_sub(count)),
            _ => None,
        };
        cx.like(x, rank.map_or(Shape::Unranked, Shape::of_rank))
    }
}

impl Infer for ArgReduce {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        ensure!(self.dtype.is_integer(), "an index is an integer, not {}", self.dtype);
        cx.check_min_rank(x, self.axis + 1)?;
        let mut shape = cx.shape(x).clone();
        if let Shape::Ranked(dims) = &mut shape {
            dims.remove(self.axis);
        }
        tensor(self.dtype, shape)
    }
}

impl Infer for Cumulative {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        check_reducible(cx, x, self.reduction)?;
        cx.check_min_rank(x, self.axis + 1)?;
        cx.same_as(x)
    }
}
