//! Writes a graph of StableHLO operators for other programs to read: as text, or as a VHLO portable artifact.
//!
//! Besides `stablehlo.*` operators, the graph may hold constants, `If` and `While`, which are written as StableHLO's.
//! Large constants are computed only as they stream out.

mod artifact;
mod entries;
mod text;

use std::collections::BTreeMap;

use litemill_ir::ops::Broadcast;
use litemill_ir::{Attr, Attrs, DType, Error, Function, Graph, Node, Op, Region, Result, Value, bail};
use litemill_stream::Stream;

use crate::stablehlo::{Layout, Quantized, Version};

/// A constant up to this size is computed as the module is laid out, where it may turn out to be a splat.
const SMALL_BYTES: usize = 4 << 10;

/// How a module is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Text,
    /// A portable artifact that this version of StableHLO reads, and every later one.
    Artifact(Version),
}

/// A module that is laid out but not yet written.
pub struct Module<'g> {
    graph: &'g Graph,
    encoding: Encoding,
    stream: Stream<'g>,
}

impl<'g> Module<'g> {
    /// Lays out the functions of `graph`, all of which become public.
    pub fn new(graph: &'g Graph, encoding: Encoding) -> Result<Self> {
        let payloads = match encoding {
            Encoding::Text => text::lay_out(graph)?,
            Encoding::Artifact(version) => artifact::lay_out(graph, version)?,
        };
        Ok(Self { graph, encoding, stream: Stream::new(graph, payloads) })
    }

    /// The version that an artifact is for. Text has none.
    pub fn version(&self) -> Option<Version> {
        if let Encoding::Artifact(version) = self.encoding { Some(version) } else { None }
    }

    /// The file's bytes.
    pub fn stream(&self) -> &Stream<'g> {
        &self.stream
    }

    /// How often each operator occurs, without constants and returns.
    pub fn operator_counts(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        let nodes = self.graph.all_nodes().into_iter().filter(|&node| !is_constant(self.graph, node));
        for name in nodes.filter_map(|node| name_of(self.graph, node).ok()).filter(|&name| name != "return") {
            *counts.entry(name).or_default() += 1;
        }
        counts.into_iter().map(|(name, count)| (name.into(), count)).collect()
    }
}

/// Whether the constant `value` waits until the file is written. Booleans don't, since they are not stored as bytes,
/// nor does what is likely a splat, which is stored as one element.
fn is_streamed(g: &Graph, value: Value) -> bool {
    let repeats_one = |(_, [x, _]): (&Broadcast, [Value; 2])| g.shape(x).element_count() == Some(1);
    let is_splat =
        || g.constant(value).is_some_and(|tensor| tensor.splat().is_some()) || g.def(value).is_some_and(repeats_one);
    g.dtype(value) != DType::Bool && g.ty(value).byte_count() > Some(SMALL_BYTES) && !is_splat()
}

/// One operation of the written module.
struct Operation<'g> {
    layout: &'static Layout,
    attributes: Option<&'g Attrs>,
    /// What a `constant` holds.
    value: Option<Value>,
    operands: &'g [Value],
    results: &'g [Value],
    regions: &'g [Region],
}

impl Operation<'_> {
    fn get(&self, name: &str) -> Option<&Attr> {
        self.attributes?.get(name)
    }
}

fn name_of(g: &Graph, node: Node) -> Result<&str> {
    Ok(match g.op(node) {
        Op::If(_) => "if",
        Op::While(_) => "while",
        Op::Yield(_) => "return",
        Op::Foreign(op) => op.name.strip_prefix("stablehlo.").unwrap_or(&op.name),
        op => bail!("`{}` is no StableHLO operator", op.kind()),
    })
}

/// The constant that `node` only gives a quantized type. Releases differ on how to spell an unsigned one.
fn quantized_constant(g: &Graph, node: Node) -> Option<Value> {
    let (&[stored], &[result]) = (g.operands(node), g.results(node)) else { return None };
    let is_cast =
        g.is_const(stored) && g.dtype(stored).is_signed_integer() && name_of(g, node) == Ok("bitcast_convert");
    (is_cast && Quantized::of(g.ty(result)).is_some()).then_some(stored)
}

fn is_constant(g: &Graph, node: Node) -> bool {
    g.results(node).first().is_some_and(|&result| g.is_const(result)) || quantized_constant(g, node).is_some()
}

/// What `region` is written as. Constants that only serve to compute others are left out.
fn operations(g: &Graph, region: Region) -> Result<Vec<Operation<'_>>> {
    let layout = |name: &str| Layout::of(name).ok_or_else(|| Error::new(format!("`{name}` is no StableHLO operator")));
    let mut operations = Vec::new();
    for node in g.nodes(region) {
        if !is_constant(g, node) {
            operations.push(Operation {
                layout: layout(name_of(g, node)?)?,
                attributes: if let Op::Foreign(op) = g.op(node) { Some(&op.attributes) } else { None },
                value: None,
                operands: g.operands(node),
                results: g.results(node),
                regions: g.regions(node),
            });
            continue;
        }
        for results in g.results(node).chunks(1) {
            if g.uses(results[0]).iter().any(|usage| !is_constant(g, usage.node)) {
                let (layout, value) = (layout("constant")?, quantized_constant(g, node).or(Some(results[0])));
                operations.push(Operation { layout, attributes: None, value, operands: &[], results, regions: &[] });
            }
        }
    }
    Ok(operations)
}

/// How many replicas run the module, if it is meant for replicas.
fn replicas(g: &Graph) -> Result<Option<usize>> {
    g.attributes().optional(crate::NUM_REPLICAS)
}

/// The dictionary of each argument or result of `function`: `list` is `arg_attrs` or `res_attrs`.
fn annotations(function: &Function, list: &str) -> Result<Vec<Attrs>> {
    Ok(function.attributes.optional(list)?.unwrap_or_default())
}
