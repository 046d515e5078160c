//! To and from TFG, the dialect that mirrors a GraphDef: one node for each operator, each with a control token.

use itertools::Itertools;
use litemill_ir::{Attr, Attrs, Builder, Graph, Name, Node, Result, Type, Value, Values};
use litemill_mlir::{TFG_CONTROL, TFG_DEVICE, TFG_NAME};
use rustc_hash::FxHashSet;

use crate::dataflow::{SINK, SOURCE, sink_of};
use crate::executor::{self, island};
use crate::ops::*;

pub(crate) const TFG_GRAPH: &str = "tfg.graph";

/// The nodes that are operators of the executor dialect itself.
const DATAFLOW: [&str; 9] = [
    "Switch",
    "_SwitchN",
    "Merge",
    "Enter",
    "Exit",
    "LoopCond",
    "ControlTrigger",
    "NextIteration.Source",
    "NextIteration.Sink",
];

/// Turns each TFG graph and function into an executor graph.
pub fn to_executor(g: &mut Graph) -> Result<()> {
    let graphs = all_named(g, &[TFG_GRAPH]);
    for &graph in &graphs {
        g.set_foreign(graph, op(GRAPH, []));
        body(g, g.regions(graph)[0]).into_iter().for_each(|node| node_to_executor(g, node));
    }
    if graphs.is_empty() {
        return Ok(());
    }
    crate::verify(g)?;
    crate::normalise::normalise(g)
}

fn node_to_executor(g: &mut Graph, node: Node) {
    let kind = name(g, node).trim_start_matches("tfg.").to_owned();
    let mut attributes = attrs(g, node).without(&[TFG_NAME, TFG_DEVICE]);
    if let Some(device) = optional::<Name>(g, node, TFG_DEVICE) {
        attributes = attributes.with("device", text(&device));
    }
    let (token, count) = (executor::token(g, node), g.results(node).len() - 1);
    if DATAFLOW.contains(&&*kind) {
        g.set_type(token, control());
        g.set_foreign(node, op_with(&format!("tf_executor.{kind}"), attributes));
        return match name(g, node) {
            SOURCE => link_halves(g, node),
            SINK => g.keep_results(node, &[false]),
            _ => {}
        };
    }
    let (controls, data): (Vec<Value>, Vec<Value>) = g.operands(node).iter().partition(|&&it| *g.ty(it) == control());
    let types = g.general_types(&g.results(node)[..count]);
    let inner = Builder::before(g, node).foreign(op_with(&format!("tf.{kind}"), attributes), &data, &[], types);
    let island = island(g, &[inner], &Values::from(g.results(inner)), &controls, node);
    replace(g, node, &Values::from(g.results(island)));
}

/// Gives `source` the result that ties it to its sink, before its token. In TFG, its value does that.
fn link_halves(g: &mut Graph, source: Node) {
    let (link, token) = (executor::token(g, source), g.add_result(source, control()));
    g.replace_uses(link, token);
    g.set_type(link, Type::opaque("!tf_executor.token"));
    sink_of(g, source).into_iter().for_each(|sink| g.set_operand(sink, 0, link));
}

/// Turns each function into a TFG one. Regions become functions, and islands are split.
pub fn from_executor(g: &mut Graph) -> Result<()> {
    crate::saved_model::bind(g)?;
    crate::present::initialise(g)?;
    let is_whole = |graph| {
        let region = g.parent(graph).filter(|&region| g.owner(region).is_none());
        region.is_some_and(|it| body(g, it) == [graph] && g.yielded(it) == g.results(graph))
    };
    if !all_named(g, &[GRAPH]).into_iter().all(is_whole) {
        executor::to_functional(g)?;
    }
    crate::control::to_functional(g)?;
    executor::from_functional(g)?;
    executor::split(g)?;
    for graph in all_named(g, &[GRAPH]) {
        // As when they are read, the sinks come last.
        let (region, mut names) = (g.regions(graph)[0], FxHashSet::default());
        move_before(g, &g.nodes(region).filter(|&node| name(g, node) == SINK).collect_vec(), end(g, region));
        for node in body(g, region) {
            node_from_executor(g, node, &mut names)?;
        }
        g.set_foreign(graph, op(TFG_GRAPH, []));
    }
    name_ends(g)
}

fn node_from_executor(g: &mut Graph, node: Node, names: &mut FxHashSet<String>) -> Result<()> {
    let inner = g.regions(node).first().and_then(|&region| g.first(region)).unwrap_or(node);
    let kind = name(g, inner).split_once('.').filter(|(dialect, kind)| *dialect == "tf" || DATAFLOW.contains(kind));
    let Some((_, kind)) = kind else {
        return Err(fault(g, inner, "TFG has no node for this operator"));
    };
    let is_plain = g.regions(node).iter().all(|&region| g.yielded(region) == g.results(inner));
    require!(g, inner, g.regions(inner).is_empty() && is_plain, "TFG has no node for this operator");
    let mut node_name = Some(g.origin(inner).name())
        .filter(|name| !name.is_empty())
        .unwrap_or(kind.trim_end_matches(".Source"))
        .to_owned();
    while !names.insert(node_name.clone()) {
        node_name = format!("{node_name}_{}", names.len());
    }

    let mut types = g.general_types(g.results(node));
    types.truncate(if name(g, node) == SOURCE { 1 } else { types.len().saturating_sub(1) });
    let mut attributes = full_attrs(g, inner).without(&["device"]);
    if kind == "While" && attributes.get("parallel_iterations").is_none() {
        attributes = attributes.with("parallel_iterations", Attr::Int(10));
    }
    attributes = attributes.with(TFG_NAME, text(&node_name));
    if let Some(device) = optional::<Name>(g, inner, "device").filter(|device| !device.is_empty()) {
        attributes = attributes.with(TFG_DEVICE, text(&device));
    }
    let op = op_with(&format!("tfg.{kind}"), if name(g, node) == SINK { Attrs::default() } else { attributes });
    let operands = [inner, node].into_iter().dedup().flat_map(|node| g.operands(node)).copied().collect_vec();
    types.push(Type::opaque(TFG_CONTROL));
    let mut results = add(&mut Builder::before(g, node), op, &operands, types);
    if name(g, node) == SOURCE {
        results.insert(0, results[0]);
    }
    replace(g, node, &results);
    Ok(())
}

/// Gives each argument and result the `tfg.name` that a FunctionDef needs.
fn name_ends(g: &mut Graph) -> Result<()> {
    for function in g.functions().to_vec() {
        let mut attributes = function.attributes;
        let counts = [g.arguments(function.body).len(), g.yielded(function.body).len()];
        for ((key, prefix), count) in [("arg_attrs", "input"), ("res_attrs", "output")].into_iter().zip(counts) {
            let given: Vec<Attrs> = attributes.optional(key)?.unwrap_or_default();
            let named = (0..count).map(|at| match given.get(at).cloned().unwrap_or_default() {
                own if own.get("tfg.name").is_some() => Attr::Dict(own),
                own => Attr::Dict(own.with("tfg.name", text(&format!("{prefix}_{at}")))),
            });
            attributes = attributes.with(key, Attr::List(named.collect()));
        }
        g.set_function_attributes(&function.name, attributes)?;
    }
    Ok(())
}
