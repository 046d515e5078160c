//! Adds the steps of one graph or function to the IR.

use std::collections::hash_map::Entry;

use litemill_ir::ops::Foreign;
use litemill_ir::{Attr, Builder, DType, Error, Name, Origin, Result, Shape, Tensor, Type, Value, Values, ensure};
use rustc_hash::FxHashMap;

use super::attributes::RESOURCE_TYPE;
use super::blocks::{Built, Emit};
use super::{Importer, Operator, is_placeholder};
use crate::dataflow::{NodeId, Port, Reached};
use crate::proto::{AttrEntry, Constant, NodeDef};
use crate::registry::OpFacts;
use crate::restore::Resource;

pub struct Emitter<'a, 'm> {
    importer: &'a mut Importer<'m>,
    reached: &'a Reached<'a>,
    function: Option<Name>,
    built: Built<'a>,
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
        Self {
            importer,
            reached,
            function,
            built: Built::new(reached, arguments),
            references: FxHashMap::default(),
            operators: FxHashMap::default(),
        }
    }

    fn definition(&self, id: NodeId) -> &'a NodeDef {
        &self.reached.body.nodes[id]
    }

    fn foreign(&mut self, b: &mut Builder, id: NodeId) -> Result<Values> {
        let (node, reached) = (self.definition(id), self.reached);
        let resource = Resource::of(&node.op);
        let Operator { op, mut types, facts } = match resource {
            Some(kind) => self.resource(b, id, kind)?,
            None => self.operator(id)?,
        };
        let operand = |(position, &port)| match facts.is_some_and(|facts| facts.takes_reference(position)) {
            true => self.built.value(port),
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
}

impl<'a> Emit<'a> for Emitter<'a, '_> {
    fn built(&mut self) -> &mut Built<'a> {
        &mut self.built
    }

    fn origin(&mut self, id: NodeId) -> Origin {
        let node = self.definition(id);
        Origin::new(&*node.name, self.importer.intern(&node.op), self.function.clone())
    }

    /// The tensor at `port`: for a reference variable, what it holds now.
    fn read(&mut self, b: &mut Builder, port: Port) -> Result<Value> {
        let value = self.built.value(port)?;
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
            "Identity" | "RefIdentity"
                if self.references.contains_key(&self.built.value(self.reached.input(id, 0)?)?) =>
            {
                self.built.value(self.reached.input(id, 0)?)?
            }
            _ if is_placeholder(node) => {
                return Err(Error::new("the outputs need this placeholder, but it is not an input")
                    .help(format!("add `{}` to --inputs", node.name)));
            }
            _ => return self.foreign(b, id),
        };
        Ok(Values::from_slice(&[only]))
    }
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
