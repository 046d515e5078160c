//! Adds StableHLO operators, picking the static or the dynamic form by what is known of the sizes.

use litemill_ir::Region;
use litemill_passes::decompose::combiner;

use super::prelude::*;

/// An operator's attributes, in the flat form of [`litemill_mlir::stablehlo`].
macro_rules! attrs {
    ($($name:ident: $value:expr),* $(,)?) => {
        Attrs::from_iter::<Vec<(&str, litemill_ir::Attr)>>(vec![$((stringify!($name), $value.to_attr())),*])
    };
}
pub(super) use attrs;

/// Adds `stablehlo.NAME`, whose results have `types`.
pub(super) fn hlo_node(
    b: &mut Builder,
    name: &str,
    operands: &[Value],
    attributes: Attrs,
    regions: &[Region],
    types: Vec<Type>,
) -> Values {
    let op = Foreign { name: format!("stablehlo.{name}").into(), attributes, has_effect: name == "rng" };
    let node = b.foreign(op, operands, regions, types);
    b.results(node).into()
}

/// Adds `stablehlo.NAME` with one result and no region.
pub(super) fn hlo(b: &mut Builder, name: &str, operands: &[Value], attributes: Attrs, ty: &Type) -> Result<Value> {
    Ok(hlo_node(b, name, operands, attributes, &[], vec![ty.clone()])[0])
}

/// Adds `stablehlo.NAME` with a region that joins two elements as `reduction` does.
pub(super) fn hlo_reducing(
    b: &mut Builder,
    name: &str,
    reduction: Reduction,
    operands: &[Value],
    attributes: Attrs,
    ty: &Type,
) -> Result<Value> {
    let (function, scalars) = (combiner(for_type(reduction, ty.dtype)), vec![Type::scalar(ty.dtype); 2]);
    let region = b.new_region(scalars, |b, pair| b.apply_many(function, pair))?;
    Ok(hlo_node(b, name, operands, attributes, &[region], vec![ty.clone()])[0])
}

/// `reduction`, or the logical one that it comes to on booleans.
pub(super) fn for_type(reduction: Reduction, dtype: DType) -> Reduction {
    match (dtype, reduction) {
        (DType::Bool, Reduction::Sum | Reduction::Max) => Reduction::Any,
        (DType::Bool, Reduction::Prod | Reduction::Min) => Reduction::All,
        _ => reduction,
    }
}

/// The name without its dialect, if `node` is a StableHLO operator.
pub(super) fn hlo_name(g: &Graph, node: Node) -> Option<&str> {
    g.op(node).get::<Foreign>()?.name.strip_prefix("stablehlo.")
}

/// The operands of the `stablehlo.NAME` that computes `value`.
pub(super) fn hlo_operands<'g>(g: &'g Graph, value: Value, name: &str) -> Option<&'g [Value]> {
    g.node_of(value).filter(|&node| hlo_name(g, node) == Some(name)).map(|node| g.operands(node))
}

pub(super) fn dims(ty: &Type) -> &[Dim] {
    ty.shape.dims().unwrap_or_default()
}

/// The int32 size of `x` along `axis`.
pub(super) fn size(b: &mut Builder, x: Value, axis: usize) -> Result<Value> {
    match b.size(x, axis) {
        Some(size) => b.emit(size),
        None => hlo(b, "get_dimension_size", &[x], attrs![dimension: axis], &Type::scalar(DType::I32)),
    }
}

/// The int32 scalar that `formula` comes to, and what is known of it.
pub(super) fn evaluated(b: &mut Builder, formula: Expr) -> Result<(Value, Dim)> {
    let value = b.emit(formula)?;
    Ok((value, b.scalar_dim(value)))
}

/// The elements of a small integer tensor, saturated to int32.
pub(super) fn entries(b: &mut Builder, x: Value) -> Result<Vec<Expr>> {
    let number = |number: i64| Expr::Int(number.clamp(Slice::START, Slice::END));
    if let Some(numbers) = b.ints(x) {
        return Ok(numbers.into_iter().map(number).collect());
    }
    let Some(count) = b.shape(x).element_count() else { return Err(super::check::depends_on_values()) };
    let (known, flat) = (b.elements(x).unwrap_or_default(), b.reshape(x, [count])?);
    let entry = |at: usize| match known.get(at) {
        Some(&Dim::Fixed(fixed)) => Ok(number(fixed)),
        dim => {
            let entry = b.element(flat, at)?;
            let fits = b.dtype(x) == DType::I32 || dim.is_some_and(Dim::is_known);
            let entry = if fits { entry.into() } else { entry.maximum(Slice::START).minimum(Slice::END) };
            b.emit(entry.cast(DType::I32)).map(Expr::Value)
        }
    };
    (0..count).map(entry).collect()
}

/// The elements of `shape`, which gives the sizes of `ty`; numbers where those are fixed.
pub(super) fn result_sizes(b: &mut Builder, shape: Value, ty: &Type) -> Result<Vec<Expr>> {
    if let Some(sizes) = ty.shape.sizes() {
        return Ok(sizes.into_iter().map_into().collect());
    }
    Ok(izip!(dims(ty), entries(b, shape)?).map(|(dim, entry)| dim.fixed().map_or(entry, Expr::Int)).collect())
}

/// `size`, or `rest` if that is -1.
pub(super) fn or_rest(b: &mut Builder, size: Expr, rest: impl FnOnce() -> Expr) -> Result<Expr> {
    let (size, dim) = evaluated(b, size)?;
    Ok(match dim.fixed() {
        Some(-1) => rest(),
        _ if dim.is_non_negative() => size.into(),
        _ => size.less(0).select(rest(), size),
    })
}

/// A vector of `sizes`, and the type of a tensor that has them.
fn sized(b: &mut Builder, dtype: DType, sizes: Vec<Expr>) -> Result<(Value, Type)> {
    let (sizes, dims): (Vec<_>, Vec<_>) = sizes.into_iter().map(|size| evaluated(b, size)).try_collect()?;
    ensure!(dims.iter().all(|dim| dim.fixed().is_none_or(|size| size >= 0)), "a size is negative");
    let number_or_value = |(size, dim): (Value, &Dim)| dim.fixed().map_or(size.into(), Expr::Int);
    let vector = b.vector(izip!(sizes, &dims).map(number_or_value).collect_vec())?;
    Ok((vector, Type::tensor(dtype, Shape::from_iter(dims))))
}

/// Adds `stablehlo.NAME` if `sizes` are fixed, and else `stablehlo.dynamic_NAME`, which takes them as its last operand.
pub(super) fn hlo_sized(
    b: &mut Builder,
    name: &str,
    operands: &[Value],
    attributes: Attrs,
    dtype: DType,
    sizes: Vec<Expr>,
) -> Result<Value> {
    let (sizes, ty) = sized(b, dtype, sizes)?;
    if ty.shape.sizes().is_some() {
        return hlo(b, name, operands, attributes, &ty);
    }
    hlo(b, &format!("dynamic_{name}"), &[operands, &[sizes]].concat(), attributes, &ty)
}

/// Broadcasts as NumPy does. Unlike the core operator, it never makes a constant grow.
pub(super) fn stretch(b: &mut Builder, x: Value, sizes: Vec<Expr>) -> Result<Value> {
    let (axes, dtype) = ((sizes.len().saturating_sub(b.known_rank(x)?)..sizes.len()).collect_vec(), b.dtype(x));
    hlo_sized(b, "broadcast_in_dim", &[x], attrs![broadcast_dimensions: axes], dtype, sizes)
}

/// The int32 tensor of `sizes` whose elements are their own positions along `axis`.
pub(super) fn positions(b: &mut Builder, sizes: Vec<Expr>, axis: usize) -> Result<Value> {
    hlo_sized(b, "iota", &[], attrs![iota_dimension: axis], DType::I32, sizes)
}

/// The sizes that `operands` broadcast to, known as `result`, but for their `spared` last axes.
pub(super) fn common_sizes(g: &Graph, operands: &[Value], result: &[Dim], spared: usize) -> Vec<Expr> {
    let size = |axis: usize| {
        let own = |&x: &Value| {
            let dims = g.dims(x)?;
            let axis = (axis + dims.len()).checked_sub(result.len())?;
            (!dims[axis].is_one()).then(|| (x.size(axis), &dims[axis]))
        };
        let candidates = || operands.iter().filter_map(own);
        let wider = |rest: Expr, size: Expr| size.clone().equal(1).select(rest, size);
        (result[axis].fixed().map(Expr::Int))
            .or_else(|| candidates().find(|(_, dim)| **dim == result[axis]).map(|(size, _)| size))
            .or_else(|| candidates().map(|(size, _)| size).reduce(wider))
            .unwrap_or(Expr::Int(1))
    };
    (0..result.len() - spared).map(size).collect()
}

/// What goes before, after and between the elements of one axis. The first two may be negative.
pub(super) type Margins = (Expr, Expr, usize);

pub(super) fn no_margins() -> Margins {
    (Expr::Int(0), Expr::Int(0), 0)
}

/// `x` with the scalar `value` in its `margins`.
pub(super) fn pad(b: &mut Builder, x: Value, value: Value, margins: Vec<Margins>) -> Result<Value> {
    let padded = |(axis, (low, high, gap)): (usize, &Margins)| {
        let gaps = if *gap == 0 { Expr::Int(0) } else { (x.size(axis) - 1).maximum(0) * *gap };
        x.size(axis) + gaps + low.clone() + high.clone()
    };
    let dtype = b.dtype(x);
    let (_, ty) = sized(b, dtype, margins.iter().enumerate().map(padded).collect())?;
    let (low, high, gaps): (Vec<_>, Vec<_>, Vec<_>) = margins.into_iter().multiunzip();
    let (low, high) = (b.vector(low)?, b.vector(high)?);
    if let (Some(low), Some(high)) = (b.ints(low), b.ints(high)) {
        let attributes = attrs![edge_padding_low: low, edge_padding_high: high, interior_padding: gaps];
        return hlo(b, "pad", &[x, value], attributes, &ty);
    }
    let gaps = b.vector(gaps)?;
    hlo(b, "dynamic_pad", &[x, value, low, high, gaps], attrs![], &ty)
}

/// A vector as a tensor of `rank` whose other axes broadcast.
pub(super) fn along(b: &mut Builder, vector: Value, axis: usize, rank: usize) -> Result<Value> {
    b.expand_dims(vector, 1..rank - axis)
}
