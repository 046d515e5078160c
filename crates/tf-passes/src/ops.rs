//! Reading, making and moving foreign operators.

use itertools::Itertools;
use litemill_ir::ops::Foreign;
use litemill_ir::{
    Attr, AttrValue, Attrs, Builder, Error, Graph, Kind, Name, Node, Region, Result, Shape, Tensor, Type, Use, Value,
    Values,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub const CONST: &str = "tf.Const";
pub const IDENTITY: &str = "tf.Identity";
pub const HANDLE: &str = "tf.VarHandleOp";
pub const READ: &str = "tf.ReadVariableOp";
pub const ASSIGN: &str = "tf.AssignVariableOp";
pub const CALL: &str = "tf.StatefulPartitionedCall";
pub const IF: &str = "tf.IfRegion";
pub const CASE: &str = "tf.CaseRegion";
pub const WHILE: &str = "tf.WhileRegion";
pub const GRAPH: &str = "tf_executor.graph";
pub const ISLAND: &str = "tf_executor.island";
pub const CLUSTER: &str = "tf_device.cluster";
pub const LAUNCH: &str = "tf_device.launch";
pub const REPLICATE: &str = "tf_device.replicate";
pub const PARALLEL: &str = "tf_device.parallel_execute";

/// Returns an error that names `node`, unless the condition holds.
macro_rules! require {
    ($g:expr, $node:expr, $condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::ops::fault($g, $node, format!($($message)*)));
        }
    }};
}
pub(crate) use require;

pub fn fault(g: &Graph, node: Node, message: impl Into<String>) -> Error {
    Error::new(message).at(g.origin(node))
}

pub fn foreign(g: &Graph, node: Node) -> Option<&Foreign> {
    g.op(node).get()
}

/// The operator's name with its dialect, or nothing for a core or erased one.
pub fn name(g: &Graph, node: Node) -> &str {
    foreign(g, node).map_or("", |op| &op.name)
}

pub fn attrs(g: &Graph, node: Node) -> Attrs {
    foreign(g, node).map(|op| op.attributes.clone()).unwrap_or_default()
}

pub fn attr<T: AttrValue>(g: &Graph, node: Node, key: &str) -> Result<T> {
    attrs(g, node).required(key).map_err(|error| error.at(g.origin(node)))
}

pub fn optional<T: AttrValue>(g: &Graph, node: Node, key: &str) -> Option<T> {
    T::from_attr(foreign(g, node)?.attributes.get(key)?)
}

pub fn flag(g: &Graph, node: Node, key: &str) -> bool {
    optional(g, node, key) == Some(true)
}

pub fn text(text: &str) -> Attr {
    Name::from(text).to_attr()
}

pub fn op<'k>(name: &str, attributes: impl IntoIterator<Item = (&'k str, Attr)>) -> Foreign {
    op_with(name, attributes.into_iter().collect())
}

/// Passes ask [`Effects`](crate::effects::Effects) what an operator does, so none is marked as pure.
pub fn op_with(name: &str, attributes: Attrs) -> Foreign {
    Foreign { name: name.into(), attributes, has_effect: true }
}

/// `attributes`, and those that TensorFlow needs of a call even if they are empty.
pub fn with_call_defaults(attributes: Attrs) -> Attrs {
    let complete = |own: Attrs, key| if own.get(key).is_some() { own } else { own.with(key, text("")) };
    ["config", "config_proto", "executor_type"].into_iter().fold(attributes, complete)
}

pub fn set_attrs(g: &mut Graph, node: Node, change: impl FnOnce(&Attrs) -> Attrs) {
    if let Some(op) = foreign(g, node) {
        g.set_foreign(node, op_with(&op.name, change(&op.attributes)));
    }
}

/// Every node of one of these operators, each before those that it holds.
pub fn all_named(g: &Graph, names: &[&str]) -> Vec<Node> {
    g.all_nodes().into_iter().filter(|&node| names.contains(&name(g, node))).collect()
}

/// The node that computes `value`, if it is one of these operators.
pub fn made_by(g: &Graph, value: Value, names: &[&str]) -> Option<Node> {
    g.node_of(value).filter(|&node| names.contains(&name(g, node)))
}

pub fn without_identities(g: &Graph, mut value: Value) -> Value {
    while let Some(node) = made_by(g, value, &[IDENTITY]) {
        value = g.operands(node)[0];
    }
    value
}

/// The tensor of a `tf.Const`.
pub fn constant_of(g: &Graph, value: Value) -> Option<Tensor> {
    optional(g, made_by(g, without_identities(g, value), &[CONST])?, "value")
}

pub fn type_of(g: &Graph, value: Value) -> Type {
    g.ty(value).without_symbols()
}

/// The type of `value` without its shape.
pub fn unranked(g: &Graph, value: Value) -> Type {
    Type { shape: Shape::Unranked, ..type_of(g, value) }
}

pub fn control() -> Type {
    Type::opaque(litemill_mlir::EXECUTOR_CONTROL)
}

pub fn is_resource(g: &Graph, value: Value) -> bool {
    matches!(&g.ty(value).kind, Kind::Opaque(name) if name.starts_with("!tf_type.resource"))
}

/// The type of a handle of a variable that holds `contents`.
pub fn resource_type(contents: &Type) -> Type {
    Type::opaque(format!("!tf_type.resource<{}>", litemill_mlir::type_name(contents)))
}

/// What the type of a handle says that its variable holds.
pub fn declared_contents(handle: &Type) -> Option<Type> {
    subtype(handle, "!tf_type.resource<")
}

fn subtype(handle: &Type, opening: &str) -> Option<Type> {
    let Kind::Opaque(name) = &handle.kind else { return None };
    litemill_mlir::parse_type(name.strip_prefix(opening)?).ok()
}

pub fn add(b: &mut Builder, op: Foreign, operands: &[Value], types: impl IntoIterator<Item = Type>) -> Values {
    let node = b.foreign(op, operands, &[], types);
    b.results(node).into()
}

pub fn add_one(b: &mut Builder, op: Foreign, operands: &[Value], ty: Type) -> Value {
    add(b, op, operands, [ty])[0]
}

pub fn constant(b: &mut Builder, tensor: Tensor) -> Value {
    add_one(b, op(CONST, [("value", tensor.to_attr())]), &[], Type::of(&tensor))
}

pub fn split(b: &mut Builder, x: Value, axis: i32, count: usize) -> Values {
    let (axis, ty) = (constant(b, Tensor::scalar(axis)), unranked(b, x));
    add(b, op("tf.Split", []), &[axis, x], vec![ty; count])
}

/// Joins `parts`, of which there is at least one.
pub fn concat(b: &mut Builder, parts: &[Value], axis: i32) -> Value {
    if let [only] = parts {
        return *only;
    }
    let (axis, ty) = (constant(b, Tensor::scalar(axis)), unranked(b, parts[0]));
    add_one(b, op("tf.ConcatV2", []), &[parts, &[axis]].concat(), ty)
}

/// Puts `values` in the place of the results of `node`, and erases it.
pub fn replace(g: &mut Graph, node: Node, values: &[Value]) {
    for (old, &new) in Values::from(g.results(node)).into_iter().zip(values) {
        g.replace_uses(old, new);
    }
    g.erase(node);
}

/// Makes the users of `old` that `is_chosen` picks use `new`.
pub fn replace_some_uses(g: &mut Graph, old: Value, new: Value, is_chosen: impl Fn(&Graph, Node) -> bool) {
    for Use { node, slot } in g.uses(old).to_vec() {
        if is_chosen(g, node) {
            g.set_operand(node, slot as usize, new);
        }
    }
}

/// The nodes of `region` before its end.
pub fn body(g: &Graph, region: Region) -> Vec<Node> {
    g.nodes(region).filter(|&node| Some(node) != g.last(region)).collect()
}

/// The `Yield` of a finished region.
pub fn end(g: &Graph, region: Region) -> Node {
    g.last(region).expect("a verified region ends in a yield")
}

/// Moves `nodes` to just before `anchor`.
pub fn move_before(g: &mut Graph, nodes: &[Node], anchor: Node) {
    let region = g.parent(anchor).expect("an anchor is in a region");
    nodes.iter().filter(|&&node| node != anchor).for_each(|&node| g.place(node, region, Some(anchor)));
}

/// Moves the nodes of `region` to before `anchor`, and gives what it yields.
pub fn splice(g: &mut Graph, region: Region, anchor: Node) -> Values {
    move_before(g, &body(g, region), anchor);
    g.yielded(region).into()
}

/// Replaces `node` with the nodes of its regions, one after the other.
pub fn dissolve(g: &mut Graph, node: Node) {
    let results: Values = g.regions(node).to_vec().into_iter().flat_map(|region| splice(g, region, node)).collect();
    replace(g, node, &results);
}

/// `node`, and the nodes that hold it.
pub fn ancestors(g: &Graph, node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(Some(node), |&node| g.owner(g.parent(node)?))
}

pub fn is_within(g: &Graph, node: Node, region: Region) -> bool {
    ancestors(g, node).any(|node| g.parent(node) == Some(region))
}

/// The results of `nodes` that other nodes use.
pub fn escaping(g: &Graph, nodes: &[Node]) -> Vec<Value> {
    let members: FxHashSet<Node> = nodes.iter().copied().collect();
    let is_outside = |usage: &Use| !ancestors(g, usage.node).any(|node| members.contains(&node));
    nodes.iter().flat_map(|&node| g.results(node)).copied().filter(|&it| g.uses(it).iter().any(is_outside)).collect()
}

/// Moves `nodes` into a new operator `op` before `anchor`, whose results take the place of `results`.
pub fn enclose(g: &mut Graph, nodes: &[Node], results: &[Value], op: Foreign, anchor: Node) -> Node {
    let (region, types) = (g.add_region([]), g.general_types(results));
    let mut b = Builder::before(g, anchor);
    nodes.first().into_iter().for_each(|&first| b.set_origin(b.origin(first).clone()));
    let owner = b.foreign(op, &[], &[region], types);
    nodes.iter().for_each(|&node| g.place(node, region, None));
    for (&inner, outer) in results.iter().zip(Values::from(g.results(owner))) {
        replace_some_uses(g, inner, outer, |g, user| !is_within(g, user, region));
    }
    Builder::at_end(g, region).finish(results);
    owner
}

/// Gives each region of `node` its own copy of the constants that it uses from outside.
pub fn sink_constants(g: &mut Graph, node: Node) {
    for region in g.regions(node).to_vec() {
        let (first, mut copies) = (g.first(region).unwrap_or(node), FxHashMap::default());
        for user in g.walk(region) {
            for (slot, value) in g.operands(user).iter().copied().enumerate().collect_vec() {
                if let Some(source) = made_by(g, value, &[CONST]).filter(|&source| !is_within(g, source, region))
                    && let Some(tensor) = optional(g, source, "value")
                {
                    let copy = *copies.entry(value).or_insert_with(|| constant(&mut Builder::before(g, first), tensor));
                    g.set_operand(user, slot, copy);
                    if g.uses(value).is_empty() {
                        g.erase(source);
                    }
                }
            }
        }
    }
}

/// The attributes of `node`, with those that its text leaves to its types.
pub fn full_attrs(g: &Graph, node: Node) -> Attrs {
    let Some(op) = foreign(g, node) else { return Attrs::default() };
    let (operands, results) = (g.general_types(g.operands(node)), g.general_types(g.results(node)));
    let attributes = litemill_tf::dialect::with_derived_attributes(op, &operands, &results);
    let is_made = matches!(&*op.name, "tf.TensorListReserve" | "tf.EmptyTensorList" | "tf.TensorListConcatLists");
    let held = results.first().filter(|_| is_made).and_then(|list| subtype(list, "!tf_type.variant<"));
    match held.filter(|_| attributes.get("element_dtype").is_none()) {
        Some(element) => attributes.with("element_dtype", Attr::Type(element.dtype)),
        None => attributes,
    }
}

/// The attributes that say which cluster `node` is in, and whether its host runs it.
pub fn device_marks(g: &Graph, node: Node) -> Attrs {
    attrs(g, node).iter().filter(|(key, _)| litemill_tf::dialect::DEVICE_MARKS.contains(&&**key)).cloned().collect()
}
