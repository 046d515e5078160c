//! Turns core operators into StableHLO's, which [`litemill_mlir::write`] then writes.
//!
//! Each operator becomes StableHLO operators or simpler core ones, which are taken further in turn. Constants, `If` and
//! `While` stay as they are. Open sizes are computed with only those operators that StableHLO's shape refinement
//! folds, so that a module can be specialised to its inputs' shapes, as XLA requires.

mod blocks;
mod call_module;
mod check;
mod collectives;
mod elementwise;
mod emit;
mod indexing;
mod layers;
mod layout;
mod quantized;
mod reductions;
mod signature;

pub use call_module::serialise_modules;
use collectives::collective_to_stablehlo;
use litemill_ir::rewrite::{Edit, OnFailure, Rewriter, Rule, replace_all};
use litemill_ir::{require, rule};
use litemill_passes::decompose::{self, EMPTY_RULES};
use prelude::*;
pub use quantized::integer_kernel;
pub(crate) use signature::NAME;

mod prelude {
    pub(super) use itertools::{Itertools, izip};
    pub(super) use litemill_ir::ops::*;
    pub(super) use litemill_ir::{
        AttrValue, Attrs, Builder, DType, Dim, Error, Expr, Graph, Name, Node, Op, OpKind, Result, Shape, Type, Value,
        Values, bail, ensure, exprs,
    };

    pub(super) use super::emit::*;
}

/// Replaces the operators of each signature with StableHLO's, and names the first one `main`. With `demote_float64`,
/// the special functions that have no float64 form are computed in float32.
///
/// # Errors
/// Lists every node that has no StableHLO form.
pub fn export(graph: &mut Graph, demote_float64: bool) -> Result<()> {
    signature::make_functions(graph)?;
    graph.erase_all_dead();
    let mut errors = check::types(graph);
    let demotion: &[Rule] = if demote_float64 { &[rule!(special_in_float32: Unary)] } else { &[] };
    let rules = [
        EMPTY_RULES,
        demotion,
        &[rule!(halves_in_float32), rule!(collective_to_stablehlo: Foreign), rule!(to_stablehlo)],
    ]
    .concat();
    errors.extend(Rewriter::new(&rules, OnFailure::Report).run(graph).err());
    if errors.is_empty() {
        // Shapes go last, so that single sizes can be read past them until then.
        Rewriter::new(&[rule!(shape_from_sizes: ShapeOf), rule!(to_stablehlo)], OnFailure::Report).run(graph)?;
        litemill_passes::share_sizes(graph);
    }
    errors.extend(check::sizes(graph));
    Error::collect(errors)
}

fn in_float32(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (op, x, dtype) = (g.op(node).clone(), g.operands(node)[0], g.dtype(root));
    litemill_ir::rewrite::replace(move |b| b.emit(Expr::apply(op, [x.cast(DType::F32)]).cast(dtype)))
}

fn special_in_float32(g: &Graph, root: Value) -> Option<Edit> {
    require!(g.dtype(root) == DType::F64 && elementwise::is_fitted(g.def::<Unary>(root)?.0.function));
    in_float32(g, root)
}

/// Sums and long formulas would lose most of a 16-bit float's digits.
fn halves_in_float32(g: &Graph, root: Value) -> Option<Edit> {
    require!(matches!(g.dtype(root), DType::F16 | DType::BF16));
    require!(match g.op(g.node_of(root)?) {
        Op::Unary(op) => decompose::special_function(op.function).is_some(),
        Op::Reduce(_) | Op::Cumulative(_) | Op::Pool(_) => true,
        Op::Softmax(_) | Op::Normalize(_) | Op::Lrn(_) | Op::Gelu(_) => true,
        _ => false,
    });
    in_float32(g, root)
}

fn shape_from_sizes(g: &Graph, root: Value) -> Option<Edit> {
    let (_, [x]) = g.def::<ShapeOf>(root)?;
    litemill_ir::rewrite::replace(move |b| {
        let sizes = (0..b.known_rank(x)?).map(|axis| size(b, x, axis)).collect::<Result<Values>>()?;
        b.pack(&sizes, 0)
    })
}

fn to_stablehlo(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    require!(!matches!(g.kind(node), OpKind::Foreign | OpKind::If | OpKind::While | OpKind::ShapeOf));
    require!(g.operands(node).iter().chain(g.results(node)).all(|&value| check::unfit_type(g.ty(value)).is_none()));
    let (op, operands) = (g.op(node).clone(), Values::from(g.operands(node)));
    let types = g.results(node).iter().map(|&result| g.ty(result).clone()).collect_vec();
    replace_all(move |b| build(b, op, &operands, &types))
}

/// What `op` becomes, whose results have `types`.
fn build(b: &mut Builder, mut op: Op, operands: &[Value], types: &[Type]) -> Result<Values> {
    let ty = &types[0];
    if let Some(activation) = op.activation_mut().map(std::mem::take).filter(|activation| !activation.is_none()) {
        let result = b.apply(op, operands)?;
        return Ok([decompose::activated(b, result, activation)?][..].into());
    }
    let result = match (&op, operands) {
        (Op::Range(_), &[start, limit, step]) => layout::range(b, [start, limit, step], ty),
        (Op::Random(op), &[shape]) => blocks::random(b, op.distribution, shape, ty),
        (Op::Multinomial(op), &[logits, count]) => blocks::multinomial(b, op, logits, count),

        (Op::Unary(op), &[x]) => elementwise::unary(b, op.function, x, ty),
        (Op::Binary(op), &[x, y]) => elementwise::binary(b, op.function, [x, y], ty),
        (Op::Compare(op), &[x, y]) => elementwise::compare(b, op.comparison, [x, y], ty),
        (Op::Select(_), _) => elementwise::broadcasting(b, "select", operands, attrs![], ty),
        (Op::Clamp(op), &[x]) => elementwise::clamp(b, x, [op.min.0, op.max.0]),
        (Op::Cast(_), &[x]) => elementwise::cast(b, x, ty),
        (Op::Bitcast(_), &[x]) => elementwise::bitcast(b, x, ty),
        (Op::LeakyRelu(op), &[x]) => b.emit(x.greater(0.0).select(x, x * op.alpha.0)),
        (Op::Prelu(_), &[x, alpha]) => b.emit(x.greater(0.0).select(x, x * alpha)),
        (Op::Gelu(op), &[x]) => elementwise::gelu(b, x, op.approximate),
        (Op::Bucketize(op), &[x]) => elementwise::bucketize(b, x, op),

        (Op::Reshape(_), &[x, shape]) => layout::reshape(b, x, shape, ty),
        (Op::ExpandDims(op), &[x]) => layout::expand_dims(b, x, &op.axes),
        (Op::Squeeze(op), &[x]) => layout::squeeze(b, x, &op.axes),
        (Op::Transpose(op), _) => hlo(b, "transpose", operands, attrs![permutation: op.permutation], ty),
        (Op::Broadcast(_), &[x, shape]) => result_sizes(b, shape, ty).and_then(|sizes| stretch(b, x, sizes)),
        (Op::BroadcastShapes(_), &[x, y]) => layout::broadcast_shapes(b, [x, y]),
        (Op::Tile(_), &[x, multiples]) => layout::tile(b, x, multiples),
        (Op::Concat(op), _) => hlo(b, "concatenate", operands, attrs![dimension: op.axis], ty),
        (Op::Split(op), &[x, sizes]) => return layout::split(b, x, sizes, op.axis, types),
        (Op::Pack(op), _) => layout::pack(b, operands, op.axis),
        (Op::Slice(_), &[x, begin, end, step]) => layout::slice(b, x, [begin, end, step], ty),
        (Op::DynamicSlice(_), &[x, begin, size]) => layout::block(b, x, [begin, size], ty),
        (Op::UpdateSlice(_), &[x, update, begin]) => layout::update_slice(b, x, update, begin),
        (Op::Pad(_), &[x, amounts, value]) => layout::pad_edges(b, x, amounts, value),
        (Op::MirrorPad(op), &[x, amounts]) => indexing::mirror_pad(b, x, amounts, op.mode),
        (Op::Dilate(op), &[x, value]) => layout::dilate(b, x, value, &op.factors),
        (Op::Reverse(op), _) => hlo(b, "reverse", operands, attrs![dimensions: op.axes], ty),
        (Op::ReverseSequence(op), &[x, lengths]) => indexing::reverse_sequence(b, op, x, lengths),
        (Op::SpaceToBatch(_) | Op::BatchToSpace(_), &[x, block, amounts]) => {
            decompose::move_blocks(b, op.kind(), [x, block, amounts])
        }
        (Op::SpaceToDepth(op), &[x]) => layout::space_to_depth(b, x, op.block),
        (Op::DepthToSpace(op), &[x]) => layout::depth_to_space(b, x, op.block),

        (Op::Gather(op), &[x, indices]) => indexing::gather(b, op, x, indices, ty),
        (Op::GatherNd(_), &[x, indices]) => indexing::gather_nd(b, x, indices, ty),
        (Op::ScatterNd(_), &[indices, updates, shape]) => indexing::scatter_nd(b, [indices, updates, shape], ty),
        (Op::SegmentReduce(op), &[x, ids, count]) => indexing::segment_reduce(b, op.reduction, [x, ids, count], ty),
        (Op::OneHot(op), &[indices, depth, on, off]) => indexing::one_hot(b, op.axis, [indices, depth, on, off]),
        (Op::TopK(_), &[x, k]) => return reductions::top_k(b, x, k),
        (Op::SetDiag(_), &[x, diagonal]) => indexing::set_diag(b, x, diagonal),
        (Op::TableFind(op), &[keys, default]) => indexing::table_find(b, &op.table, keys, default),

        (Op::Reduce(op), &[x]) => reductions::reduce(b, op, x, ty),
        (Op::ArgReduce(op), &[x]) => reductions::arg_reduce(b, op, x),
        (Op::Cumulative(op), &[x]) => reductions::cumulative(b, op, x),
        (Op::Pool(op), &[x]) => reductions::pool(b, op, x),

        (Op::MatMul(op), &[x, y]) => layers::matmul(b, op, [x, y], ty),
        (Op::Dense(_), &[x, w, bias]) => layers::dense(b, [x, w, bias], ty),
        (Op::Conv(op), &[x, w, bias]) => layers::conv(b, op, [x, w, bias], ty),
        (Op::ConvTranspose(op), &[x, w, bias, shape]) => layers::conv_transpose(b, op, [x, w, bias, shape], ty),
        (Op::Fft(op), &[x]) => layers::fft(b, op, x, ty),

        (Op::Softmax(op), &[x]) => blocks::softmax(b, x, op.log),
        (Op::Normalize(op), &[x]) => decompose::normalize(b, x, op.kind, op.epsilon.0),
        (Op::Lrn(op), &[x]) => blocks::lrn(b, op, x),
        (Op::Resize(op), &[x, size]) => blocks::resize(b, op, x, size),
        (Op::Lstm(op), _) => return blocks::lstm(b, op, operands),
        (Op::Nms(_), _) => return blocks::nms(b, operands),

        (Op::Quantize(op), &[x]) => quantized::quantize(b, x, &op.to),
        (Op::Dequantize(op), &[x]) => quantized::dequantize(b, x, &op.from),
        (Op::RoundDynamic(_), &[x]) => Ok(x),

        (Op::NonZero(_) | Op::Unique(_) | Op::DynamicTranspose(_) | Op::DynamicReduce(_), _) => {
            Err(check::depends_on_values())
        }
        _ => bail!("`{}` must be lowered or inlined first", op.kind()),
    };
    Ok([result?][..].into())
}
