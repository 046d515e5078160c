//! Fuses a batch norm, an optional side input and a ReLU into `_FusedBatchNormEx`, which is one kernel on a GPU.

use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, AttrValue, Builder, DType, Graph, Name, Node, Op, Origin, Result, Shape, Type, Value};

use super::raise::add_tf;

/// `relu(norm + side)`, or `relu(norm)`.
struct Match {
    norm: Node,
    sum: Option<(Node, Value)>,
    relu: Node,
}

fn named<'g>(g: &'g Graph, node: Node, names: &[&str]) -> Option<&'g Foreign> {
    g.op(node).get::<Foreign>().filter(|op| names.contains(&&*op.name))
}

fn only_user(g: &Graph, node: Node) -> Option<Node> {
    let result = *g.results(node).first()?;
    g.has_one_use(result).then(|| g.uses(result)[0].node)
}

/// In training, the GPU's kernel takes only some types and channel counts, so only inference is fused.
fn matched(g: &Graph, norm: Node) -> Option<Match> {
    let op = named(g, norm, &["tf.FusedBatchNorm", "tf.FusedBatchNormV2", "tf.FusedBatchNormV3"])?;
    let (&y, others) = g.results(norm).split_first()?;
    let format = op.attributes.optional::<Name>("data_format").ok()?;
    let is_fusable = op.attributes.get("is_training") == Some(&Attr::Bool(false))
        && format.is_none_or(|format| format.len() == 4)
        && g.operands(norm).len() == 5
        && matches!(g.dtype(y), DType::F32 | DType::F16)
        && others.iter().all(|&other| g.uses(other).is_empty());
    let user = only_user(g, norm).filter(|_| is_fusable)?;
    let (sum, relu) = match named(g, user, &["tf.AddV2", "tf.Add"]) {
        Some(_) => (Some((user, *g.operands(user).iter().find(|&&operand| operand != y)?)), only_user(g, user)?),
        None => (None, user),
    };
    named(g, relu, &["tf.Relu"]).filter(|_| g.results(relu).len() == 1).map(|_| Match { norm, sum, relu })
}

/// The source nodes that [`fuse_for_gpu`] could fuse, which lowering must therefore keep as they are.
pub fn fusable_batch_norms(g: &Graph) -> Vec<Origin> {
    g.all_nodes().into_iter().filter(|&node| matched(g, node).is_some()).map(|node| g.origin(node).clone()).collect()
}

/// Fuses every match among the `tf` operators of `graph`.
pub fn fuse_for_gpu(graph: &mut Graph) -> Result<()> {
    for node in graph.all_nodes() {
        if let Some(found) = matched(graph, node) {
            fuse(graph, found)?;
        }
    }
    Ok(())
}

fn fuse(graph: &mut Graph, Match { norm, sum, relu }: Match) -> Result<()> {
    let Op::Foreign(op) = graph.op(norm).clone() else { return Ok(()) };
    let (mut operands, y) = (graph.operands(norm).to_vec(), graph.results(relu)[0]);
    let mut b = Builder::before(graph, relu);
    if let Some((_, side)) = sum {
        let channels = if op.attributes.optional::<Name>("data_format")?.as_deref() == Some("NCHW") { 1 } else { 3 };
        let Some([x, side]) = of_one_shape(&mut b, [operands[0], side], channels) else { return Ok(()) };
        operands[0] = x;
        operands.push(side);
    }
    let attributes = (op.attributes.with("T", Attr::Type(b.dtype(y))).with("U", Attr::Type(DType::F32)))
        .with("activation_mode", Name::from("Relu").to_attr())
        .with("num_side_inputs", Attr::Int(sum.is_some().into()));
    let moments = std::iter::repeat_n(Type::tensor(DType::F32, Shape::Unranked), 5);
    let types = b.general_types(&[y]).into_iter().chain(moments);
    let fused = b.foreign(Foreign { name: "tf._FusedBatchNormEx".into(), attributes, ..op }, &operands, &[], types);
    graph.replace_uses(y, graph.results(fused)[0]);
    [Some(relu), sum.map(|(sum, _)| sum), Some(norm)].into_iter().flatten().for_each(|node| graph.erase(node));
    Ok(())
}

/// The kernel does not broadcast. Open sizes may differ, so they are broadcast first, which is free when they don't.
fn of_one_shape(b: &mut Builder, pair: [Value; 2], channels: usize) -> Option<[Value; 2]> {
    let [x, side] = pair.map(|value| b.ty(value).without_symbols());
    if x != side || x.shape.rank() != Some(4) {
        return None;
    }
    if x.shape.sizes().is_some() {
        return Some(pair);
    }
    b.size(pair[0], channels)?;
    let sizes = Type::tensor(DType::I32, Shape::from_iter([4usize]));
    let shapes = pair.map(|value| add_tf(b, "Shape T", &[value], [], vec![sizes.clone()])[0]);
    let shape = add_tf(b, "BroadcastArgs T", &shapes, [], vec![sizes])[0];
    Some(pair.map(|value| add_tf(b, "BroadcastTo T Tidx", &[value, shape], [], vec![x.clone()])[0]))
}
