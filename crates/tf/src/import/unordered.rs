//! Finds the conditionals and loops among nodes that come from elsewhere than a file, as the importer would.

use bytes::Bytes;
use litemill_ir::{Attrs, Builder, Origin, Result, Value, Values};

use super::blocks::{Built, Emit};
use crate::dataflow::{Body, NodeId, Port, Reached, Roots, outermost, schedule};
use crate::library::Library;
use crate::node_def;
use crate::proto::{AttrEntry, NodeDef};

/// A node's position in its list, and one of its outputs.
pub type Tap = (usize, usize);

/// A node of a graph that may have TensorFlow 1's control flow.
#[derive(Default)]
pub struct Unordered {
    /// Only control flow, `Const` and `Identity` need be told apart.
    pub op: String,
    pub attributes: Attrs,
    pub origin: Origin,
    pub data: Vec<Tap>,
    pub control: Vec<usize>,
}

/// Adds a node that is no control flow, given its position and the values of its data inputs.
pub type AddNode<'a> = &'a mut dyn FnMut(&mut Builder, usize, &[Value]) -> Result<Values>;

/// Adds `nodes` in order, within `tf.IfRegion`s, `tf.CaseRegion`s and `tf.WhileRegion`s, and gives their `results`.
///
/// Of the nodes in a conditional or a loop, only those are added that something outside it needs.
pub fn structure(b: &mut Builder, nodes: &[Unordered], results: &[Tap], add: AddNode) -> Result<Values> {
    let names: Vec<_> = nodes.iter().enumerate().map(|(at, node)| format!("{}#{at}", node.origin.name())).collect();
    let define = |(node, name): (&Unordered, &String)| {
        let data = node.data.iter().map(|&(source, index)| format!("{}:{index}", names[source]));
        let input = data.chain(node.control.iter().map(|&before| format!("^{}", names[before]))).collect();
        let attr = node.attributes.iter().filter_map(|(key, it)| Some(AttrEntry::new(key, &node_def::value(it)?)));
        NodeDef { name: name.clone(), op: node.op.clone(), input, attr: attr.collect() }
    };
    let definitions: Vec<_> = nodes.iter().zip(&names).map(define).collect();
    let library = Library::new(None, Bytes::new())?;
    let body = Body::of_graph(&definitions, &library)?;
    let results: Vec<_> = results.iter().map(|&(node, index)| Port::Output(node, index)).collect();
    let reach = |effects| Reached::new(&body, Roots { results: results.clone(), effects }, &[]);
    let reached = reach(outermost(&reach((0..nodes.len()).collect())?)?)?;
    Adder { built: Built::new(&reached, Values::new()), nodes, add }.block(b, &schedule(&reached)?)
}

struct Adder<'a, 'f> {
    built: Built<'a>,
    nodes: &'a [Unordered],
    add: AddNode<'f>,
}

impl<'a> Emit<'a> for Adder<'a, '_> {
    fn built(&mut self) -> &mut Built<'a> {
        &mut self.built
    }

    fn origin(&mut self, id: NodeId) -> Origin {
        self.nodes[id].origin.clone()
    }

    fn node(&mut self, b: &mut Builder, id: NodeId) -> Result<Values> {
        let operands = self.built.reached.edges[id].data.iter().map(|&port| self.built.value(port));
        (self.add)(b, id, &operands.collect::<Result<Values>>()?)
    }

    fn read(&mut self, _: &mut Builder, port: Port) -> Result<Value> {
        self.built.value(port)
    }
}
