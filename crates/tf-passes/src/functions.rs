//! Calls between functions, and the ends of entries.

use itertools::Itertools;
use litemill_ir::limits::{self, Budget};
use litemill_ir::{
    Attr, AttrValue, Attrs, Builder, Error, Function, Graph, Name, Node, Region, Result, Role, Value, Values, bail,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ops::*;

/// The operators that only call their one function.
pub(crate) const CALLS: [&str; 4] = [CALL, "tf.PartitionedCall", "tf.LegacyCall", "tf_device.cluster_func"];

/// Functions may refer to each other this deep, since inlining may nest a region for each.
const MAX_DEPTH: usize = 64;

pub(crate) fn bodies(g: &Graph) -> Vec<Region> {
    g.functions().iter().map(|function| function.body).collect()
}

/// The body of the function that the call `node` names.
pub(crate) fn callee(g: &Graph, node: Node) -> Result<Region> {
    let name: Name = attr(g, node, if name(g, node).starts_with("tf_device.") { "func" } else { "f" })?;
    function_body(g, node, &name)
}

pub(crate) fn function_body(g: &Graph, node: Node, name: &str) -> Result<Region> {
    g.function(name).map(|function| function.body).map_err(|error| error.at(g.origin(node)))
}

/// The bodies of all functions, each after those that it names.
pub(crate) fn callees_first(g: &Graph) -> Result<Vec<Region>> {
    fn height(g: &Graph, body: Region, depth: usize, heights: &mut FxHashMap<Region, usize>) -> Result<usize> {
        if let Some(&known) = heights.get(&body) {
            return Ok(known);
        }
        let mut highest = 0;
        for node in g.walk(body) {
            for name in g.callees(node) {
                let below = if depth < MAX_DEPTH {
                    height(g, function_body(g, node, name)?, depth + 1, heights)?
                } else {
                    MAX_DEPTH
                };
                require!(g, node, below < MAX_DEPTH, "functions recurse, or nest more than {MAX_DEPTH} deep");
                highest = highest.max(below + 1);
            }
        }
        heights.insert(body, highest);
        Ok(highest)
    }
    let mut heights = FxHashMap::default();
    bodies(g).into_iter().try_for_each(|body| height(g, body, 0, &mut heights).map(drop))?;
    Ok(bodies(g).into_iter().sorted_by_key(|body| heights[body]).collect())
}

pub(crate) fn check_growth(g: &Graph) -> Result<()> {
    limits::check_nodes(g.node_capacity())
}

/// Replaces each call with a copy of its function, which takes on the call's device marks.
pub fn inline(g: &mut Graph) -> Result<()> {
    crate::executor::to_functional(g)?;
    Budget::of(g, bodies(g))?;
    let named = named_functions(g);
    for region in callees_first(g)? {
        for call in g.walk(region).into_iter().filter(|&node| CALLS.contains(&name(g, node))).collect_vec() {
            check_growth(g)?;
            let (source, operands, previous) = (callee(g, call)?, Values::from(g.operands(call)), g.previous(call));
            let results = Builder::before(g, call).inline(source, &operands)?;
            let marks = device_marks(g, call);
            let copies = std::iter::successors(g.previous(call), |&node| g.previous(node));
            let copies = copies.take_while(|&node| Some(node) != previous).collect_vec();
            for ((key, mark), &copy) in marks
                .iter()
                .filter(|_| name(g, call).starts_with("tf."))
                .collect_vec()
                .into_iter()
                .cartesian_product(&copies)
            {
                set_attrs(g, copy, |own| own.with(key, own.get(key).unwrap_or(mark).clone()));
            }
            replace(g, call, &results);
        }
    }
    drop_orphans(g, &named);
    Ok(())
}

pub(crate) fn named_functions(g: &Graph) -> FxHashSet<Name> {
    g.all_nodes().into_iter().flat_map(|node| g.callees(node)).cloned().collect()
}

/// Drops those of the private functions that were `named` which nothing leads to any more.
pub(crate) fn drop_orphans(g: &mut Graph, named: &FxHashSet<Name>) {
    let is_root = |function: &&Function| function.role != Role::Internal || !named.contains(&function.name);
    let mut pending = g.functions().iter().filter(is_root).map(|function| function.name.clone()).collect_vec();
    let mut reached = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if let (Ok(function), true) = (g.function(&name), reached.insert(name.clone())) {
            pending.extend(g.walk(function.body).into_iter().flat_map(|node| g.callees(node)).cloned());
        }
    }
    g.retain_functions(|function| reached.contains(&function.name));
}

/// Adds a private function that does what `region` does, with `captures` as further arguments, and gives its name.
/// If it `returns_captures`, they are further results too.
pub(crate) fn outline(
    g: &mut Graph,
    wanted: &str,
    region: Region,
    captures: &[Value],
    returns_captures: bool,
) -> Result<Name> {
    let sources = [g.arguments(region), captures].concat();
    let target = g.add_region(g.general_types(&sources));
    let arguments = Values::from(g.arguments(target));
    let renamed: FxHashMap<Value, Value> = sources.into_iter().zip(arguments.iter().copied()).collect();
    g.nodes(region).collect_vec().into_iter().for_each(|node| g.place(node, target, None));
    for node in g.walk(target) {
        let operands: Values = g.operands(node).iter().map(|value| *renamed.get(value).unwrap_or(value)).collect();
        g.set_operands(node, &operands);
    }
    if returns_captures {
        captures.iter().for_each(|capture| g.add_operand(end(g, target), renamed[capture]));
    }
    let mut name = Name::from(wanted);
    while g.function(&name).is_ok() {
        name = format!("{name}_{}", g.functions().len()).into();
    }
    g.add_function(Function { name: name.clone(), role: Role::Internal, body: target, attributes: Attrs::default() })?;
    Ok(name)
}

/// An input or output of an entry.
#[derive(Clone)]
pub(crate) struct End {
    pub name: Name,
    pub attributes: Attrs,
}

/// The names and attributes of an entry's ends, to be changed along with its body.
pub(crate) struct Signature {
    function: Name,
    pub body: Region,
    pub inputs: Vec<End>,
    pub outputs: Vec<End>,
}

impl Signature {
    pub fn of_entries(g: &Graph) -> Result<Vec<Self>> {
        g.functions().iter().filter(|function| function.is_entry()).map(Self::of).collect()
    }

    pub fn of(function: &Function) -> Result<Self> {
        let Role::Entry { inputs, outputs } = &function.role else { bail!("`{}` is not an entry", function.name) };
        let ends = |names: &[Name], key| {
            let mut given = function.attributes.optional::<Vec<Attrs>>(key)?.unwrap_or_default().into_iter();
            let end = |name: &Name| End { name: name.clone(), attributes: given.next().unwrap_or_default() };
            Ok::<Vec<End>, Error>(names.iter().map(end).collect())
        };
        let (inputs, outputs) = (ends(inputs, "arg_attrs")?, ends(outputs, "res_attrs")?);
        Ok(Self { function: function.name.clone(), body: function.body, inputs, outputs })
    }

    /// Adds an output that is called `name`, or something like it if that is taken, and gives its position.
    pub fn add_output(&mut self, g: &mut Graph, name: &str, value: Value) -> usize {
        g.add_operand(end(g, self.body), value);
        self.outputs.push(End { name: unused_name(&self.outputs, name), attributes: Attrs::default() });
        self.outputs.len() - 1
    }

    pub fn store(self, g: &mut Graph) -> Result<()> {
        let names = |ends: &[End]| ends.iter().map(|end| end.name.clone()).collect_vec();
        let (inputs, outputs) = (names(&self.inputs), names(&self.outputs));
        let mut attributes =
            g.function(&self.function)?.attributes.without(&["arg_attrs", "res_attrs", litemill_mlir::ARGUMENT_NAMES]);
        for (key, ends) in [("arg_attrs", &self.inputs), ("res_attrs", &self.outputs)] {
            if ends.iter().any(|end| !end.attributes.is_empty()) {
                attributes =
                    attributes.with(key, Attr::List(ends.iter().map(|end| end.attributes.to_attr()).collect()));
            }
        }
        if let Some(listed) = attributes.optional::<Attrs>("tf.entry_function")? {
            let listed = listed.with("inputs", text(&inputs.join(","))).with("outputs", text(&outputs.join(",")));
            attributes = attributes.with("tf.entry_function", listed.to_attr());
        }
        g.set_function_attributes(&self.function, attributes)?;
        g.set_role(&self.function, Role::Entry { inputs, outputs })
    }
}

/// `wanted`, or something like it if one of `ends` is called so.
pub(crate) fn unused_name(ends: &[End], wanted: &str) -> Name {
    let mut name = wanted.to_owned();
    while ends.iter().any(|end| *end.name == name) {
        name.push('_');
    }
    name.into()
}
