//! Operators that rearrange elements.

use itertools::Itertools;

use super::*;
use crate::ops::*;

impl Infer for Reshape {
    fn infer(&self, cx: &Context, [x, shape]: [Value; 2]) -> Result<Types> {
        let Some(mut dims) = cx.int_vector(shape)? else { return cx.like(x, Shape::Unranked) };
        let total = cx.dims(x).map_or(Dim::Unknown, Dim::product);
        let misfit =
            |dims: &Dims| Error::new(format!("can't reshape {} to [{}]", cx.shape(x), dims.iter().format(",")));
        let wildcards = dims.iter().filter(|dim| dim.fixed() == Some(-1)).count();
        let open = dims.iter().positions(|dim| matches!(dim, Dim::Fixed(-1) | Dim::Unknown)).collect_vec();
        let rest = Dim::product(dims.iter().enumerate().filter(|(axis, _)| !open.contains(axis)).map(|(_, dim)| dim));
        let solved = match (&open[..], total.fixed(), rest.fixed()) {
            _ if wildcards > 1 => return Err(misfit(&dims)),
            ([], Some(total), Some(rest)) if total != rest => return Err(misfit(&dims)),
            ([_], Some(total), Some(rest)) if rest > 0 && total % rest != 0 => return Err(misfit(&dims)),
            ([_], _, Some(rest)) => total.floor_div(rest),
            // A size given at run time is free if the others multiply to zero, which a -1 would not allow.
            ([_], Some(0), None) => Dim::Unknown,
            ([_], _, None) if wildcards == 1 => total.exact_div(&rest).unwrap_or(Dim::Unknown),
            _ => Dim::Unknown,
        };
        for axis in open {
            dims[axis] = solved.clone();
        }
        cx.like(x, Shape::Ranked(dims))
    }
}

impl Infer for ExpandDims {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        check_ascending(&self.axes, cx.rank(x).map(|rank| rank + self.axes.len()))?;
        cx.resized(x, |dims| {
            self.axes.iter().for_each(|&axis| dims.insert(axis, Dim::ONE));
            Ok(())
        })
    }
}

impl Infer for Squeeze {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        check_ascending(&self.axes, cx.rank(x))?;
        cx.resized(x, |dims| {
            self.axes.iter().rev().try_for_each(|&axis| unify(&dims.remove(axis), &Dim::ONE).map(drop))
        })
    }
}

impl Infer for Transpose {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        let order = &self.permutation;
        ensure!(order.iter().copied().sorted().eq(0..order.len()), "{order:?} is not a permutation");
        let dims = cx.dims_of_rank(x, order.len())?;
        cx.like(x, order.iter().map(|&axis| &dims[axis]).collect())
    }
}

impl Infer for DynamicTranspose {
    fn infer(&self, cx: &Context, [x, permutation]: [Value; 2]) -> Result<Types> {
        cx.int_vector(permutation)?;
        cx.like(x, cx.rank_from(x, permutation).map_or(Shape::Unranked, Shape::of_rank))
    }
}

impl Infer for Broadcast {
    fn infer(&self, cx: &Context, [x, shape]: [Value; 2]) -> Result<Types> {
        let target = cx.shape_from(shape)?;
        let fitted = target.unify(&broadcast(cx.shape(x), &target)?);
        cx.like(x, fitted.ok_or_else(|| Error::new(format!("can't broadcast {} to {target}", cx.shape(x))))?)
    }
}

impl Infer for BroadcastShapes {
    fn infer(&self, cx: &Context, [a, b]: [Value; 2]) -> Result<Types> {
        cx.check_index(a)?;
        let length = cx.dims_of_rank(a, 1)?[0].maximum(&cx.dims_of_rank(b, 1)?[0]);
        tensor(cx.common_dtype(&[a, b])?, Shape::from_iter([length]))
    }
}

impl Infer for Tile {
    fn infer(&self, cx: &Context, [x, multiples]: [Value; 2]) -> Result<Types> {
        let Some(rank) = cx.rank_from(x, multiples) else { return cx.same_as(x) };
        let multiples = cx.int_vector_of(multiples, rank)?;
        cx.like(x, cx.dims_of_rank(x, rank)?.iter().zip(multiples).map(|(dim, times)| dim * times).collect())
    }
}

impl Infer for Concat {
    fn infer(&self, cx: &Context, parts: crate::Values) -> Result<Types> {
        let dtype = cx.common_dtype(&parts)?;
        let Some(rank) = parts.iter().find_map(|&part| cx.rank(part)) else { return tensor(dtype, Shape::Unranked) };
        check_axis(self.axis, rank)?;
        let mut dims = cx.dims_of_rank(parts[0], rank)?;
        for &part in &parts[1..] {
            for (axis, (dim, size)) in dims.iter_mut().zip(cx.dims_of_rank(part, rank)?).enumerate() {
                *dim = if axis == self.axis { &*dim + size } else { unify(dim, &size)? };
            }
        }
        tensor(dtype, Shape::Ranked(dims))
    }
}

impl Infer for Split {
    fn infer(&self, cx: &Context, [x, sizes]: [Value; 2]) -> Result<Types> {
        ensure!((1..=Self::MAX_PARTS).contains(&self.count), "a split has 1 to {} parts", Self::MAX_PARTS);
        let sizes = cx.int_vector_of(sizes, self.count)?;
        let Some(dims) = cx.dims(x) else { return Ok(smallvec![cx.ty(x).clone(); self.count]) };
        check_axis(self.axis, dims.len())?;
        let is_rest = |size: &Dim| size.fixed() == Some(-1);
        let given = sizes.iter().filter(|size| !is_rest(size)).fold(Dim::ZERO, |sum, size| sum + size);
        match sizes.iter().filter(|size| is_rest(size)).count() {
            0 => drop(unify(&given, &dims[self.axis])?),
            count => ensure!(count == 1, "only one size of a split can be -1"),
        }
        let part = |size: &Dim| {
            let mut dims = Dims::from(dims);
            dims[self.axis] = if is_rest(size) { &dims[self.axis] - &given } else { size.clone() };
            Type::tensor(cx.dtype(x), Shape::Ranked(dims))
        };
        Ok(sizes.iter().map(part).collect())
    }
}

impl Infer for Pack {
    fn infer(&self, cx: &Context, parts: crate::Values) -> Result<Types> {
        let dtype = cx.common_dtype(&parts)?;
        let mut shape = parts.iter().try_fold(Shape::Unranked, |shape, &part| unify_shapes(&shape, cx.shape(part)))?;
        if let Shape::Ranked(dims) = &mut shape {
            check_axis(self.axis, dims.len() + 1)?;
            dims.insert(self.axis, parts.len().into());
        }
        tensor(dtype, shape)
    }
}

fn padded(cx: &Context, x: Value, amounts: Value) -> Result<Types> {
    let Some(rank) = cx.rank_from(x, amounts) else { return cx.same_as(x) };
    let added = cx.amount_sums(amounts, rank)?;
    cx.like(x, cx.dims_of_rank(x, rank)?.iter().zip(added).map(|(dim, added)| dim + added).collect())
}

impl Infer for Pad {
    fn infer(&self, cx: &Context, [x, amounts, value]: [Value; 3]) -> Result<Types> {
        cx.common_dtype(&[x, value])?;
        cx.check_scalars(&[value])?;
        padded(cx, x, amounts)
    }
}

impl Infer for MirrorPad {
    fn infer(&self, cx: &Context, [x, amounts]: [Value; 2]) -> Result<Types> {
        padded(cx, x, amounts)
    }
}

impl Infer for Dilate {
    fn infer(&self, cx: &Context, [x, value]: [Value; 2]) -> Result<Types> {
        cx.common_dtype(&[x, value])?;
        cx.check_scalars(&[value])?;
        ensure!(!self.factors.contains(&0), "a dilation can't be zero");
        let dilated = |(dim, &factor): (&Dim, &usize)| ((dim - 1) * factor + 1).maximum(&Dim::ZERO);
        cx.like(x, cx.dims_of_rank(x, self.factors.len())?.iter().zip(&self.factors).map(dilated).collect())
    }
}

impl Infer for Reverse {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        check_ascending(&self.axes, cx.rank(x))?;
        cx.same_as(x)
    }
}

impl Infer for ReverseSequence {
    fn infer(&self, cx: &Context, [x, lengths]: [Value; 2]) -> Result<Types> {
        check_ascending(&[self.axis.min(self.batch_axis), self.axis.max(self.batch_axis)], cx.rank(x))?;
        cx.check_index(lengths)?;
        cx.dims_of_rank(lengths, 1)?;
        cx.same_as(x)
    }
}

/// `size / divisor`, which must leave no remainder.
fn divided(size: &Dim, divisor: &Dim) -> Result<Dim> {
    let Some(divisor) = divisor.fixed() else { return Ok(Dim::Unknown) };
    ensure!(divisor > 0 && size.fixed().is_none_or(|size| size % divisor == 0), "{divisor} does not divide {size}");
    Ok(size.floor_div(divisor))
}

/// Changes the batch size by the product of `block`, and each spatial size by its block size and amounts.
fn rebatched(
    cx: &Context,
    [x, block, amounts]: [Value; 3],
    batch: fn(&Dim, &Dim) -> Result<Dim>,
    spatial: fn(&Dim, &Dim, &Dim) -> Result<Dim>,
) -> Result<Types> {
    let Some(block) = cx.int_vector(block)? else {
        return cx.like(x, cx.rank(x).map_or(Shape::Unranked, Shape::of_rank));
    };
    let amounts = cx.amount_sums(amounts, block.len())?;
    cx.check_min_rank(x, block.len() + 1)?;
    cx.resized(x, |dims| {
        dims[0] = batch(&dims[0], &Dim::product(&block))?;
        for (dim, (block, amount)) in dims[1..].iter_mut().zip(block.iter().zip(&amounts)) {
            *dim = spatial(dim, block, amount)?;
        }
        Ok(())
    })
}

impl Infer for SpaceToBatch {
    fn infer(&self, cx: &Context, operands: [Value; 3]) -> Result<Types> {
        rebatched(
            cx,
            operands,
            |batch, blocks| Ok(batch * blocks),
            |size, block, added| divided(&(size + added), block),
        )
    }
}

impl Infer for BatchToSpace {
    fn infer(&self, cx: &Context, operands: [Value; 3]) -> Result<Types> {
        rebatched(cx, operands, divided, |size, block, cropped| Ok(size * block - cropped))
    }
}

impl Infer for SpaceToDepth {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        let (dims, block) = (cx.dims_of_rank(x, 4)?, Dim::from(self.block));
        let (height, width) = (divided(&dims[1], &block)?, divided(&dims[2], &block)?);
        cx.like(x, Shape::from_iter([dims[0].clone(), height, width, &dims[3] * &block * block]))
    }
}

impl Infer for DepthToSpace {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        let (dims, block) = (cx.dims_of_rank(x, 4)?, Dim::from(self.block));
        let depth = divided(&dims[3], &(&block * &block))?;
        cx.like(x, Shape::from_iter([dims[0].clone(), &dims[1] * &block, &dims[2] * &block, depth]))
    }
}
