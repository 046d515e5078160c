//! Builds scheduled blocks, with a region for each part of a conditional or a loop.

use litemill_ir::ops::Foreign;
use litemill_ir::{Attrs, Builder, Error, Origin, Region, Result, Shape, Tensor, Type, Value, Values, bail};

use crate::dataflow::{Block, Cond, Loop, NodeId, Port, Reached, Step};

/// The values that nodes have been given so far.
pub struct Built<'a> {
    pub reached: &'a Reached<'a>,
    arguments: Values,
    /// The results of each node, from the last time that it was added.
    results: Vec<Values>,
}

impl<'a> Built<'a> {
    pub fn new(reached: &'a Reached<'a>, arguments: Values) -> Self {
        Self { reached, arguments, results: reached.body.nodes.iter().map(|_| Values::new()).collect() }
    }

    pub fn value(&self, port: Port) -> Result<Value> {
        match port {
            Port::Argument(position) => Ok(self.arguments[position]),
            Port::Output(id, index) => self.results[id].get(index).copied().ok_or_else(|| {
                let name = &self.reached.body.nodes[id].name;
                Error::new(format!("output {index} of the node `{name}` is read, but there is none"))
            }),
        }
    }
}

/// A way to add single nodes. The provided methods arrange them.
pub trait Emit<'a> {
    fn built(&mut self) -> &mut Built<'a>;

    fn origin(&mut self, id: NodeId) -> Origin;

    /// Adds a node that is no control flow, and gives its results.
    fn node(&mut self, b: &mut Builder, id: NodeId) -> Result<Values>;

    /// The tensor at `port`.
    fn read(&mut self, b: &mut Builder, port: Port) -> Result<Value>;

    /// Adds the steps of `block`, and gives its results.
    fn block(&mut self, b: &mut Builder, block: &Block) -> Result<Values> {
        let reached = self.built().reached;
        for step in &block.steps {
            match step {
                &Step::Node(id) => {
                    let origin = self.origin(id);
                    b.set_origin(origin.clone());
                    self.built().results[id] = self.node(b, id).map_err(|error| error.at(&origin))?;
                }
                &Step::Forward(id, position) => {
                    let value = self.built().value(reached.input(id, position)?)?;
                    let mut results = Values::from_elem(value, reached.outputs_read[id]);
                    if results.len() > 1 && reached.body.nodes[id].op.ends_with("Merge") {
                        results[1] = index(b, position);
                    }
                    self.built().results[id] = results;
                }
                Step::If(cond) => self.cond(b, &cond.0, &cond.1)?,
                Step::While(found) => self.while_loop(b, &found.0, &found.1)?,
            }
        }
        block.results.iter().map(|&port| self.read(b, port)).collect()
    }

    fn cond(&mut self, b: &mut Builder, cond: &Cond, blocks: &[Block]) -> Result<()> {
        let selector = self.read(b, cond.selector)?;
        let outputs_read = &self.built().reached.outputs_read;
        // A `Merge` also tells which of its inputs it took.
        let indexed = || cond.merges.iter().filter(|(merge, _)| outputs_read[*merge] > 1);
        let branch = |side: usize| {
            b.new_region([], |b, _| {
                let mut results = self.block(b, &blocks[side])?;
                results.extend(indexed().map(|(_, positions)| index(b, positions[side])));
                Ok(results)
            })
        };
        let mut regions = (0..blocks.len()).map(branch).collect::<Result<Vec<_>>>()?;
        if !cond.is_numbered {
            regions.reverse();
        }
        let name = if cond.is_numbered { "tf.CaseRegion" } else { "tf.IfRegion" };
        let results = structured(b, name, self.origin(cond.merges[0].0), &[selector], &regions);
        let all = &mut self.built().results;
        for (&(merge, _), &result) in cond.merges.iter().zip(&results) {
            all[merge] = Values::from_slice(&[result]);
        }
        indexed().zip(&results[cond.merges.len()..]).for_each(|(&(merge, _), &index)| all[merge].push(index));
        Ok(())
    }

    fn while_loop(&mut self, b: &mut Builder, found: &Loop, blocks: &[Block; 2]) -> Result<()> {
        let initial: Values =
            found.variables.iter().map(|variable| self.read(b, variable.initial)).collect::<Result<_>>()?;
        let mut part = |block| {
            b.new_region(general_types(b, &initial), |b, arguments| {
                for (variable, &argument) in found.variables.iter().zip(arguments) {
                    self.built().results[variable.merge] = Values::from_slice(&[argument]);
                }
                self.block(b, block)
            })
        };
        let regions = [part(&blocks[0])?, part(&blocks[1])?];
        let Some(first_exit) = found.first_exit() else { bail!("a loop has no exit") };
        let results = structured(b, "tf.WhileRegion", self.origin(first_exit), &initial, &regions);
        for (variable, &result) in found.variables.iter().zip(&results) {
            variable.exits.iter().for_each(|&exit| self.built().results[exit] = Values::from_slice(&[result]));
        }
        Ok(())
    }
}

/// Adds the op `name`, which has the results of its last region.
fn structured(b: &mut Builder, name: &str, origin: Origin, operands: &[Value], regions: &[Region]) -> Values {
    let has_effect = regions.iter().flat_map(|&region| b.nodes(region)).any(|node| b.has_effect(node));
    let types = general_types(b, regions.last().map_or(&[], |&region| b.yielded(region)));
    b.set_origin(origin);
    let op = Foreign { name: name.into(), attributes: Attrs::default(), has_effect };
    let added = b.foreign(op, operands, regions, types);
    b.results(added).into()
}

fn general_types(b: &Builder, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| Type { shape: Shape::Unranked, ..b.ty(value).clone() }).collect()
}

fn index(b: &mut Builder, position: usize) -> Value {
    b.tensor(Tensor::scalar(position as i32))
}
