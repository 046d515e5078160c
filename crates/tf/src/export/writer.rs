//! Turns the nodes of a raised graph into `NodeDef`s.

use std::collections::BTreeMap;

use litemill_ir::ops::Foreign;
use litemill_ir::{
    Attr, AttrValue, Attrs, DType, Error, Graph, Kind, Name, Node, Op, Region, Result, Type, Value, bail,
};
use rustc_hash::FxHashMap;

use super::checkpoint::Weight;
use super::names::Names;
use super::wire::Message;
use crate::node_def;
use crate::proto::{self, AttrEntry, NameAttrList, NodeDef, TensorProto, VersionDef, data_type};
use crate::registry::OpFacts;

/// The version of the `GraphDef` format that TensorFlow 2.12 writes.
const PRODUCER: i32 = 1395;
/// A constant up to this size is repeated in each function that uses it, where shape inference can see it.
const SMALL_BYTES: usize = 256;
/// If there is a checkpoint, it holds the constants above this size.
const STORED_BYTES: usize = 1 << 16;

/// What the main graph and its functions share.
pub(super) struct Writer<'g> {
    pub g: &'g Graph,
    pub names: Names,
    /// The `FunctionDefLibrary`.
    pub library: Message,
    pub operators: BTreeMap<String, usize>,
    /// The node that gives each variable's handle.
    pub variables: BTreeMap<Name, String>,
    /// Whether large constants become variables, and those that have.
    pub has_checkpoint: bool,
    pub weights: Vec<Weight>,
    /// The first constant that is computed as each is. Signatures each have their own copy of the weights.
    originals: FxHashMap<Value, Value>,
}

/// The main graph, or one function.
#[derive(Default)]
pub(super) struct Scope {
    /// The `GraphDef` or `FunctionDef` so far.
    pub message: Message,
    pub is_function: bool,
    /// How an input spells each value.
    pub tensors: FxHashMap<Value, String>,
    /// The next node with an effect waits for this one.
    pub last_effect: Option<String>,
}

impl Scope {
    fn push(&mut self, node: Message) {
        self.message.push(if self.is_function { 3 } else { 1 }, node);
    }

    pub fn add(&mut self, name: &str, op: &str, input: Vec<String>, attributes: &Attrs) -> Result<NodeDef> {
        let attr = attributes.iter().map(|(key, attribute)| entry(key, attribute)).collect::<Result<_>>()?;
        let node = NodeDef { name: name.into(), op: op.into(), input, attr };
        self.push(Message::of(&node));
        Ok(node)
    }

    /// The input that makes a node wait for every effect so far.
    pub fn after_effects(&self) -> Option<String> {
        self.last_effect.as_ref().map(|name| format!("^{name}"))
    }

    /// How an input spells output `index` of `node`. Functions go by the names that the operator gives its outputs.
    fn spell(&self, node: &NodeDef, index: usize) -> Result<String> {
        match (self.is_function, OpFacts::builtin(&node.op)) {
            (false, _) if index == 0 => Ok(node.name.clone()),
            (false, _) => Ok(format!("{}:{index}", node.name)),
            (true, Some(facts)) => {
                facts.output_at(index, node).map(|(output, at)| format!("{}:{output}:{at}", node.name))
            }
            (true, None) => bail!("a custom operator can't be written inside a branch or a loop"),
        }
    }
}

fn entry(key: &str, attribute: &Attr) -> Result<AttrEntry> {
    let value = match attribute {
        Attr::Symbol(name) => {
            let func = Some(NameAttrList { name: name.to_string(), ..Default::default() });
            Some(proto::AttrValue { func, ..Default::default() })
        }
        _ => node_def::value(attribute),
    };
    Ok(AttrEntry::new(
        key,
        &value.ok_or_else(|| Error::new(format!("TensorFlow has no form for the attribute `{key}`")))?,
    ))
}

/// The attribute that names the type of a tensor or a handle.
pub(super) fn type_attr(ty: &Type) -> Attr {
    match &ty.kind {
        Kind::Opaque(name) => Attr::Opaque(name.clone()),
        _ => Attr::Type(ty.dtype),
    }
}

pub(super) fn type_number(ty: &Type) -> Result<i64> {
    let number = node_def::value(&type_attr(ty)).and_then(|value| value.r#type);
    number.map(i64::from).ok_or_else(|| Error::new(format!("TensorFlow has no type {ty}")))
}

/// Whether `node` only makes a constant, which is written where it is first used.
pub(super) fn is_constant(g: &Graph, node: Node) -> bool {
    g.results(node).first().is_some_and(|&result| g.is_const(result))
}

pub(super) fn is_large_constant(g: &Graph, value: Value) -> bool {
    g.is_const(value) && g.ty(value).byte_count() > Some(SMALL_BYTES)
}

impl<'g> Writer<'g> {
    pub fn new(g: &'g Graph) -> Self {
        let (names, library, operators, variables) = Default::default();
        let originals = if g.functions().len() > 1 { originals(g) } else { FxHashMap::default() };
        Self { g, names, library, operators, variables, has_checkpoint: false, weights: Vec::new(), originals }
    }

    /// The `GraphDef` of the `main` graph and of the functions that it calls.
    pub fn finish(&mut self, main: Scope) -> Message {
        let versions = Message::of(&VersionDef { producer: PRODUCER });
        main.message.nested(2, std::mem::take(&mut self.library)).nested(4, versions)
    }

    pub fn placeholder(&self, scope: &mut Scope, name: &str, value: Value) -> Result<()> {
        let ty = self.g.ty(value);
        let attributes = Attrs::from_iter([("dtype", type_attr(ty)), ("shape", ty.shape.to_attr())]);
        scope.add(name, "Placeholder", Vec::new(), &attributes)?;
        scope.tensors.insert(value, name.into());
        Ok(())
    }

    /// Adds the node `name`, whose outputs are `values` once every effect has happened.
    pub fn identity(&mut self, scope: &mut Scope, name: &str, values: &[Value]) -> Result<()> {
        let mut inputs = self.inputs(scope, values)?;
        inputs.extend(scope.after_effects());
        let (op, types) = match values {
            &[value] => ("Identity", type_attr(self.g.ty(value))),
            _ => ("IdentityN", self.types(values)),
        };
        scope.add(name, op, inputs, &Attrs::from_iter([("T", types)])).map(drop)
    }

    pub fn types(&self, values: &[Value]) -> Attr {
        Attr::List(values.iter().map(|&value| type_attr(self.g.ty(value))).collect())
    }

    pub fn inputs(&mut self, scope: &mut Scope, values: &[Value]) -> Result<Vec<String>> {
        values.iter().map(|&value| self.input(scope, value)).collect()
    }

    fn input(&mut self, scope: &mut Scope, value: Value) -> Result<String> {
        let original = self.originals.get(&value).copied().unwrap_or(value);
        if let Some(known) = scope.tensors.get(&value).or_else(|| scope.tensors.get(&original)) {
            return Ok(known.clone());
        }
        let spelled = self.constant(scope, original)?;
        scope.tensors.insert(original, spelled.clone());
        Ok(spelled)
    }

    fn constant(&mut self, scope: &mut Scope, value: Value) -> Result<String> {
        let (g, ty) = (self.g, self.g.ty(value));
        if self.has_checkpoint && ty.dtype != DType::Str && ty.byte_count() > Some(STORED_BYTES) {
            return self.store(scope, value);
        }
        let source = g.node_of(value).map_or("", |node| g.origin(node).name());
        let name = self.names.fresh(&format!("{source}/const"));
        let node = NodeDef { name, op: "Const".into(), input: Vec::new(), attr: vec![entry("dtype", &type_attr(ty))?] };
        let attribute = match ty.byte_count().filter(|_| is_large_constant(g, value) && ty.dtype != DType::Str) {
            Some(size) => {
                let (dtype, tensor_shape) = (data_type::number(ty.dtype), Some(node_def::shape(&ty.shape)));
                Message::of(&TensorProto { dtype, tensor_shape, ..Default::default() }).elements(4, value, size)
            }
            None => Message::of(&node_def::tensor(&g.evaluate(value)?)),
        };
        scope.push(Message::of(&node).entry(5, "value", Message::default().nested(8, attribute)));
        scope.spell(&node, 0)
    }

    /// Adds the nodes of `region`, whose arguments `scope` must know.
    pub fn region(&mut self, scope: &mut Scope, region: Region) -> Result<()> {
        let g = self.g;
        for node in g.nodes(region).filter(|&node| !is_constant(g, node)) {
            let written = match g.op(node) {
                Op::Yield(_) => Ok(()),
                Op::Foreign(op) => self.foreign(scope, node, op),
                Op::If(_) => self.branch(scope, node),
                Op::While(_) => self.while_loop(scope, node),
                op => Err(Error::new(format!("`{}` has not been raised to TensorFlow's operators", op.kind()))),
            };
            written.map_err(|error| error.at(g.origin(node)))?;
        }
        Ok(())
    }

    fn foreign(&mut self, scope: &mut Scope, node: Node, op: &Foreign) -> Result<()> {
        let Some(name) = op.name.strip_prefix("tf.") else { bail!("TensorFlow has no operator `{}`", op.name) };
        if name != "VarHandleOp" {
            return self.operator(scope, node, name, self.g.operands(node), &op.attributes);
        }
        let variable: Name = op.attributes.required("shared_name")?;
        if !self.variables.contains_key(&variable) {
            let handle = self.names.fresh(&variable);
            scope.add(&handle, name, Vec::new(), &op.attributes.with("shared_name", Name::from(&*handle).to_attr()))?;
            self.variables.insert(variable.clone(), handle);
        }
        scope.tensors.extend(self.g.results(node).iter().map(|&result| (result, self.variables[&variable].clone())));
        Ok(())
    }

    /// Writes `node` as the operator `op`, whose first outputs are its results.
    pub fn operator(
        &mut self,
        scope: &mut Scope,
        node: Node,
        op: &str,
        operands: &[Value],
        attributes: &Attrs,
    ) -> Result<()> {
        let (g, mut inputs) = (self.g, self.inputs(scope, operands)?);
        let name = self.names.fresh(Some(g.origin(node).name()).filter(|name| !name.is_empty()).unwrap_or(op));
        if g.has_effect(node) {
            inputs.extend(scope.after_effects());
            scope.last_effect = Some(name.clone());
        }
        let written = scope.add(&name, op, inputs, attributes)?;
        for (index, &result) in g.results(node).iter().enumerate() {
            let spelled = scope.spell(&written, index)?;
            scope.tensors.insert(result, spelled);
        }
        *self.operators.entry(written.op).or_default() += 1;
        Ok(())
    }
}

fn originals(g: &Graph) -> FxHashMap<Value, Value> {
    let (mut first, mut originals) = (FxHashMap::default(), FxHashMap::default());
    for node in g.all_nodes().into_iter().filter(|&node| is_constant(g, node)) {
        let operands: Vec<Value> = g.operands(node).iter().map(|it| *originals.get(it).unwrap_or(it)).collect();
        let original = *first.entry((g.op(node), operands)).or_insert(node);
        originals.extend(g.results(node).iter().copied().zip(g.results(original).iter().copied()));
    }
    originals
}
