//! Lowers the `tfl` operators of a graph that has those of other dialects too, each as a subgraph of its own.

use itertools::Itertools;
use litemill_ir::ops::Foreign;
use litemill_ir::tensor::MappedFile;
use litemill_ir::{Builder, Graph, Node, OpKind, Result, Type, Value, Values};
use litemill_mlir::stablehlo::Quantized;

use super::{Frame, NO_VALUE, Transcript, Writer, is_given};

fn name(g: &Graph, node: Node) -> &str {
    g.op(node).get::<Foreign>().map_or("", |op| &op.name)
}

/// Whether `g` has operators that [`from_dialect`](super::from_dialect) does not take.
pub fn is_mixed(g: &Graph) -> bool {
    let is_taken = |node| {
        matches!(g.kind(node), OpKind::Yield | OpKind::Const | OpKind::Call) || name(g, node).starts_with("tfl.")
    };
    !g.all_nodes().into_iter().all(|node| is_taken(node) || name(g, node) == "tf.Const")
}

/// The `tfl` operators that no other holds, and the constants that they may need to see.
fn sites(g: &Graph) -> Vec<Node> {
    let owners = |node| std::iter::successors(Some(node), |&node| g.owner(g.parent(node)?)).skip(1);
    let is_tfl = |node| name(g, node).starts_with("tfl.");
    let is_wanted = |node| g.results(node).iter().flat_map(|&result| g.uses(result)).any(|usage| is_tfl(usage.node));
    let is_site = |&node: &Node| match name(g, node) {
        NO_VALUE => false,
        "tf.Const" => is_wanted(node),
        _ => is_tfl(node),
    };
    g.all_nodes().into_iter().filter(is_site).filter(|&node| !owners(node).any(is_tfl)).collect()
}

/// The values that the subgraph of `node` takes.
fn inputs(g: &Graph, node: Node) -> Vec<Value> {
    g.inputs(node).into_iter().filter(|&value| is_given(g, value)).unique().collect()
}

/// Replaces each `tfl` operator of `g` with core ones. `map` makes a file of bytes.
pub fn lower_in_place(g: &mut Graph, map: impl Fn(&[u8]) -> Result<MappedFile>) -> Result<()> {
    let (mut writer, mut calls) = (Writer::new(g), Vec::new());
    for node in sites(g) {
        let (given, results) = (inputs(g, node), g.results(node));
        let fill = |writer: &mut Writer, frame: &mut Frame| writer.node(frame, node);
        let number = writer.framed(&given, results, fill).map_err(|error| error.at(g.origin(node)))?;
        calls.push((node, number, given));
    }
    let transcript: Transcript = writer.finish();
    let file = map(&transcript.bytes)?;
    for argument in g.functions().iter().flat_map(|function| g.arguments(function.body)).copied().collect_vec() {
        if let Some((shape, element)) = Quantized::of(g.ty(argument)) {
            g.set_type(argument, Type::tensor(element.storage(), shape));
        }
    }
    let mut lowered = litemill_ir::Mapping::default();
    let built = crate::import::with_subgraphs(&file, |call| {
        for (node, number, given) in calls {
            let results = call(&mut Builder::before(g, node), number, &lowered.get_all(&given))?;
            let old = Values::from(g.results(node));
            lowered.insert_all(&old, &results);
            old.into_iter().zip(results).for_each(|(old, new)| g.replace_uses(old, new));
            g.erase(node);
        }
        Ok(())
    });
    built.map_err(|error| transcript.locate(&error))?;
    let is_spent =
        |&node: &Node| name(g, node).starts_with("tfl.") && g.results(node).iter().all(|&it| g.uses(it).is_empty());
    g.all_nodes().into_iter().filter(is_spent).collect_vec().into_iter().for_each(|node| g.erase(node));
    Ok(())
}
