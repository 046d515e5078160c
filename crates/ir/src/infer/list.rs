//! Lists of tensors.

use super::*;
use crate::Kind;
use crate::ops::*;

fn list(dtype: DType, shape: Shape, length: Dim, is_unset: bool) -> Result<Types> {
    Ok(smallvec![Type { dtype, shape, kind: Kind::List { length, is_unset } }])
}

impl Context<'_> {
    /// A list's length, and whether no element has been set.
    fn list_state(&self, value: Value) -> Result<(Dim, bool)> {
        let Kind::List { length, is_unset } = &self.ty(value).kind else {
            bail!("expected a list, found {}", self.ty(value))
        };
        Ok((length.clone(), *is_unset))
    }

    fn check_tensor(&self, value: Value) -> Result<()> {
        ensure!(self.ty(value).is_tensor(), "expected a tensor, found {}", self.ty(value));
        Ok(())
    }
}

impl Infer for ListNew {
    fn infer(&self, cx: &Context, [element_shape, length]: [Value; 2]) -> Result<Types> {
        let declared = if cx.rank(element_shape) == Some(1) { cx.int_vector(element_shape)? } else { None };
        let size = |dim: Dim| if dim.fixed() == Some(-1) { Dim::Unknown } else { dim };
        let shape = declared.map_or(Shape::Unranked, |dims| dims.into_iter().map(size).collect());
        list(self.dtype, shape, cx.int_scalar(length)?, true)
    }
}

impl Infer for ListFromTensor {
    fn infer(&self, cx: &Context, [x]: [Value; 1]) -> Result<Types> {
        cx.check_tensor(x)?;
        cx.check_min_rank(x, 1)?;
        match cx.dims(x) {
            Some([length, element @ ..]) => list(cx.dtype(x), element.iter().collect(), length.clone(), false),
            _ => list(cx.dtype(x), Shape::Unranked, Dim::Unknown, false),
        }
    }
}

impl Infer for ListGet {
    fn infer(&self, cx: &Context, [from, index]: [Value; 2]) -> Result<Types> {
        cx.list_state(from)?;
        cx.int_scalar(index)?;
        cx.like(from, cx.shape(from).clone())
    }
}

impl Infer for ListSet {
    fn infer(&self, cx: &Context, [into, index, element]: [Value; 3]) -> Result<Types> {
        let (length, is_unset) = cx.list_state(into)?;
        cx.int_scalar(index)?;
        cx.check_tensor(element)?;
        let (held, given) = (cx.shape(into), cx.shape(element));
        let shape = if is_unset { unify_shapes(given, held)? } else { held.join(given) };
        list(cx.common_dtype(&[into, element])?, shape, length, false)
    }
}

impl Infer for ListResize {
    fn infer(&self, cx: &Context, [from, length]: [Value; 2]) -> Result<Types> {
        list(cx.dtype(from), cx.shape(from).clone(), cx.int_scalar(length)?, cx.list_state(from)?.1)
    }
}

impl Infer for ListLen {
    fn infer(&self, cx: &Context, [of]: [Value; 1]) -> Result<Types> {
        cx.list_state(of)?;
        tensor(DType::I32, Shape::scalar())
    }
}

impl Infer for ListStack {
    fn infer(&self, cx: &Context, [from]: [Value; 1]) -> Result<Types> {
        let (length, _) = cx.list_state(from)?;
        cx.resized(from, |dims| {
            dims.insert(0, length);
            Ok(())
        })
    }
}

impl Infer for ListConcat {
    fn infer(&self, cx: &Context, [from]: [Value; 1]) -> Result<Types> {
        let (length, _) = cx.list_state(from)?;
        cx.check_min_rank(from, 1)?;
        let mut types = cx.resized(from, |dims| {
            dims[0] = &dims[0] * &length;
            Ok(())
        })?;
        types.push(Type::tensor(DType::I32, Shape::from_iter([length])));
        Ok(types)
    }
}
