//! Adds the steps of one graph or function to the IR.

use std::collections::hash_map::Entry;

use litemill_ir::ops::Foreign;
use litemill_ir::{
    Attr, Attrs, Builder, DType, Error, Name, Origin, Region, Result, Shape, Tensor, Type, Value, Values, bail, ensure,
};
use rustc_hash::FxHashMap;

use super::attributes::RESOURCE_TYPE;
use super::{Importer, Operator, is_placeholder};
use crate::dataflow::{Block, Cond, Loop, NodeId, Port, Reached, Step};
use crate::proto::{AttrEntry, Constant, NodeDef};
use crate::registry::OpFacts;
use crate::restore::Resource;

pub struct Emitter<'a, 'm> {
    importer: &'a mut Importer<'m>,
    reached: &'a Reached<'a>,
    function: Option<Name>,
    arguments: Values,
    /// The results of each node, from the last time that it was added.
    results: Vec<Values>,
    /// The handles of reference variables, with their element types. Most ops read one without saying so.
    references: FxHashMap<Value, DType>,
    /// By op, attributes and the number of outputs read. Most nodes are like an earlier one.
    operators: FxHashMap<(&'a str, &'a [AttrEntry], usize), Operator<'m>>,
}

impl<'a, 'm> Emitter<'a, 'm> {
    pub fn new(
        importer: &'a mut Importer<'m>,
        reached: &'a Reached<'a>,
        function: Option<Name>,
        arguments: Values,
    ) -> Self {
        let results = reached.body.nodes.iter().map(|_| Values::new()).collect();
        Self {
            importer,
            reached,
            function,
            arguments,
            results,
            references: FxHashMap::default(),
            operators: FxHashMap::default(),
        }
    }

    /// Adds the steps of `block`, and gives its results.
    pub fn block(&mut self, b: &mut Builder, block: &Block) -> Result<Values> {
        for step in &block.steps {
            match step {
                &Step::Node(id) => {
                    let origin = self.origin(id);
                    b.set_origin(origin.clone());
                    self.results[id] = self.node(b, id).map_err(|error| error.at(&origin))?;
                }
                &Step::Forward(id, position) => {
                    let value = self.value(self.reached.input(id, position)?)?;
                    self.results[id] = Values::from_elem(value, self.reached.outputs_read[id]);
                    if self.results[id].len() > 1 && self.definition(id).op.ends_with("Merge") {
                        self.results[id][1] = index(b, position);
                    }
                }
                Step::If(cond) => self.cond(b, &cond.0, &cond.1)?,
                Step::While(found) => self.while_loop(b, &found.0, &found.1)?,
            }
        }
        block.results.iter().map(|&port| self.read(b, port)).collect()
    }

    fn definition(&self, id: NodeId) -> &'a NodeDef {
        &self.reached.body.nodes[id]
    }

    fn origin(&mut self, id: NodeId) -> Origin {
        let node = self.definition(id);
        Origin::new(&*node.name, self.importer.intern(&node.op), self.function.clone())
    }

    fn value(&self, port: Port) -> Result<Value> {
        match port {
            Port::Argument(position) => Ok(self.arguments[position]),
            Port::Output(id, index) => self.results[id].get(index).copied().ok_or_else(|| {
                Error::new(format!(
                    "output {index} of the node `{}` is read, but there is none",
                    self.definition(id).name
                ))
            }),
        }
    }

    /// The tensor at `port`: for a reference variable, what it holds now.
    fn read(&mut self, b: &mut Builder, port: Port) -> Result<Value> {
        let value = self.value(port)?;
        let Some(&dtype) = self.references.get(&value) else { return Ok(value) };
        let attributes = [("dtype", Attr::Type(dtype))].into_iter().collect();
        let read = Foreign { name: self.importer.intern("tf.ReadVariableOp"), attributes, has_effect: true };
        let node = b.foreign(read, &[value], &[], [Type::tensor(dtype, Shape::Unranked)]);
        Ok(b.results(node)[0])
    }

    fn node(&mut self, b: &mut Builder, id: NodeId) -> Result<Values> {
        let node = self.definition(id);
        if let Some(path) = self.importer.assets.get(&id).filter(|_| self.function.is_none()) {
            return Ok(Values::from_slice(&[b.tensor(Tensor::from_strings(&[], vec![path.clone()])?)]));
        }
        let only = match &*node.op {
            "NoOp" | "ControlTrigger" => return Ok(Values::new()),
            "Const" | "HostConst" => constant(b, node.constant()?)?,
            "PlaceholderWithDefault" => self.read(b, self.reached.input(id, 0)?)?,
            // This shares the variable's memory, so its users see what is assigned before they run.
            "Identity" | "RefIdentity" if self.references.contains_key(&self.value(self.reached.input(id, 0)?)?) => {
                self.value(self.reached.input(id, 0)?)?
            }
            _ if is_placeholder(node) => {
                return Err(Error::new("the outputs need this placeholder, but it is not an input")
                    .help(format!("add `{}` to --inputs", node.name)));
            }
            _ => return self.foreign(b, id),
        };
        Ok(Values::from_slice(&[only]))
    }

    fn foreign(&mut self, b: &mut Builder, id: NodeId) -> Result<Values> {
        let (node, reached) = (self.definition(id), self.reached);
        let resource = Resource::of(&node.op);
        let Operator { op, mut types, facts } = match resource {
            Some(kind) => self.resource(b, id, kind)?,
            None => self.operator(id)?,
        };
        let operand = |(position, &port)| match facts.is_some_and(|facts| facts.takes_reference(position)) {
            true => self.value(port),
            false => self.read(b, port),
        };
        let operands: Values = reached.edges[id].data.iter().enumerate().map(operand).collect::<Result<_>>()?;

        let of_variable = resource == Some(Resource::Variable)
            || operands.first().is_some_and(|operand| self.references.contains_key(operand));
        let mut referenced = None;
        if (of_variable || resource.is_some())
            && facts.is_some_and(OpFacts::gives_reference)
            && let Some(first) = types.first_mut()
        {
            referenced = of_variable.then_some(first.dtype);
            *first = Type::opaque(RESOURCE_TYPE);
        }
        let added = b.foreign(op, &operands, &[], types);
        self.references.extend(referenced.map(|dtype| (b.results(added)[0], dtype)));
        Ok(b.results(added).into())
    }

    fn operator(&mut self, id: NodeId) -> Result<Operator<'m>> {
        let (node, outputs_read) = (self.definition(id), self.reached.outputs_read[id]);
        Ok(match self.operators.entry((&node.op, &node.attr, outputs_read)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(self.importer.operator(node, outputs_read)?).clone(),
        })
    }

    /// The operator for a variable or a table, which names its symbol.
    fn resource(&mut self, b: &mut Builder, id: NodeId, kind: Resource) -> Result<Operator<'m>> {
        let (node, outputs_read) = (self.definition(id), self.reached.outputs_read[id]);
        let key = self.function.is_none().then_some((id, outputs_read));
        if let Some(known) = key.and_then(|key| self.importer.resources.get(&key)) {
            return Ok(known.clone());
        }
        let mut made = self.importer.operator(node, outputs_read)?;
        let symbol = self.importer.symbol(b.graph_mut(), node, self.function.as_deref(), kind)?;
        made.op.attributes = made.op.attributes.with("symbol", Attr::Str(symbol.to_string().into()));
        made.op.has_effect = false;
        self.importer.resources.extend(key.map(|key| (key, made.clone())));
        Ok(made)
    }

    fn cond(&mut self, b: &mut Builder, cond: &Cond, blocks: &[Block]) -> Result<()> {
        let selector = self.read(b, cond.selector)?;
        let outputs_read = &self.reached.outputs_read;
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
        let results = self.structured(b, name, cond.merges[0].0, &[selector], &regions);
        for (&(merge, _), &result) in cond.merges.iter().zip(&results) {
            self.results[merge] = Values::from_slice(&[result]);
        }
        indexed().zip(&results[cond.merges.len()..]).for_each(|(&(merge, _), &index)| self.results[merge].push(index));
        Ok(())
    }

    fn while_loop(&mut self, b: &mut Builder, found: &Loop, blocks: &[Block; 2]) -> Result<()> {
        let initial: Values =
            found.variables.iter().map(|variable| self.read(b, variable.initial)).collect::<Result<_>>()?;
        let mut part = |block| {
            b.new_region(general_types(b, &initial), |b, arguments| {
                for (variable, &argument) in found.variables.iter().zip(arguments) {
                    self.results[variable.merge] = Values::from_slice(&[argument]);
                }
                self.block(b, block)
            })
        };
        let regions = [part(&blocks[0])?, part(&blocks[1])?];
        let Some(first_exit) = found.first_exit() else { bail!("a loop has no exit") };
        let results = self.structured(b, "tf.WhileRegion", first_exit, &initial, &regions);
        for (variable, &result) in found.variables.iter().zip(&results) {
            variable.exits.iter().for_each(|&exit| self.results[exit] = Values::from_slice(&[result]));
        }
        Ok(())
    }

    /// Adds the op `name`, which stands for the node `id` and has the results of its last region.
    fn structured(
        &mut self,
        b: &mut Builder,
        name: &str,
        id: NodeId,
        operands: &[Value],
        regions: &[Region],
    ) -> Values {
        let has_effect = regions.iter().flat_map(|&region| b.nodes(region)).any(|node| b.has_effect(node));
        let types = general_types(b, regions.last().map_or(&[], |&region| b.yielded(region)));
        b.set_origin(self.origin(id));
        let added = b.foreign(
            Foreign { name: name.into(), attributes: Attrs::default(), has_effect },
            operands,
            regions,
            types,
        );
        b.results(added).into()
    }
}

fn general_types(b: &Builder, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| Type { shape: Shape::Unranked, ..b.ty(value).clone() }).collect()
}

fn index(b: &mut Builder, position: usize) -> Value {
    b.tensor(Tensor::scalar(position as i32))
}

/// A value that repeats many times is broadcast, so that a few bytes in the file stay a few bytes.
fn constant(b: &mut Builder, constant: Constant) -> Result<Value> {
    const MAX_WRITTEN_OUT: usize = 1024;
    let (repeats, Constant { shape, leading }) = (constant.repeats(), &constant);
    if repeats <= MAX_WRITTEN_OUT {
        return Ok(b.tensor(constant.into_tensor()?));
    }
    ensure!(shape.iter().all(|&size| i32::try_from(size).is_ok()), "a constant of the shape {shape:?} is too large");
    let last = b.tensor(leading.flat_slice(leading.len() - 1..leading.len())?.reshaped(&[])?);
    if leading.len() == 1 {
        return b.broadcast(last, &shape[..]);
    }
    let parts = [b.tensor(leading.clone()), b.broadcast(last, [repeats])?];
    let flat = b.concat(&parts, 0)?;
    b.reshape(flat, &shape[..])
}
