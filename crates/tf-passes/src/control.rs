//! Branches and loops, with functions or with regions.

use itertools::Itertools;
use litemill_ir::{Attr, Builder, DType, Graph, Name, Node, Region, Result, Tensor, Type, Value, Values};
use rustc_hash::FxHashMap;

use crate::effects::bring_together;
use crate::functions::{self, function_body, outline};
use crate::ops::*;

/// The operators with functions.
pub(crate) const FUNCTIONAL: [&str; 3] = ["tf.If", "tf.Case", "tf.While"];

/// The attributes that describe an operator's functions, operands or results, and go stale when those change.
pub(crate) const DESCRIPTIONS: [&str; 14] = [
    "then_branch",
    "else_branch",
    "branches",
    "cond",
    "body",
    "T",
    "Tcond",
    "Tin",
    "Tout",
    "output_shapes",
    "_output_shapes",
    "_read_only_resource_inputs",
    "_then_func_name",
    "_else_func_name",
];

/// The bodies of the functions of a functional `node`, in the order of its region form's regions.
pub(crate) fn parts(g: &Graph, node: Node) -> Result<Vec<Region>> {
    let names: Vec<Name> = match name(g, node) {
        name if name.ends_with("If") => vec![attr(g, node, "then_branch")?, attr(g, node, "else_branch")?],
        name if name.ends_with("While") => vec![attr(g, node, "cond")?, attr(g, node, "body")?],
        _ => attr(g, node, "branches")?,
    };
    names.iter().map(|name| function_body(g, node, name)).collect()
}

/// Gives each `tf.If`, `tf.Case` and `tf.While` regions that hold copies of its functions.
pub fn to_regions(g: &mut Graph) -> Result<()> {
    crate::executor::to_functional(g)?;
    let named = functions::named_functions(g);
    for region in functions::callees_first(g)? {
        for node in g.walk(region).into_iter().filter(|&node| FUNCTIONAL.contains(&name(g, node))).collect_vec() {
            functions::check_growth(g)?;
            node_to_regions(g, node)?;
        }
    }
    functions::drop_orphans(g, &named);
    Ok(())
}

fn node_to_regions(g: &mut Graph, node: Node) -> Result<()> {
    let op = op_with(&format!("{}Region", name(g, node)), attrs(g, node).without(&DESCRIPTIONS));
    let (is_loop, is_case) = (*op.name == *WHILE, *op.name == *CASE);
    let (given, types, parts) = (Values::from(g.operands(node)), g.general_types(g.results(node)), parts(g, node)?);
    let mut b = Builder::before(g, node);
    let mut regions = Vec::new();
    for (at, &part) in parts.iter().enumerate() {
        let carried = if is_loop { b.general_types(b.arguments(part)) } else { Vec::new() };
        regions.push(b.new_region(carried, |b, carried| {
            let results = b.inline(part, if is_loop { carried } else { &given[1..] })?;
            Ok(if is_loop && at == 0 { results.iter().map(|&test| truth(b, node, test)).collect() } else { results })
        })?);
    }
    let operands = match () {
        () if is_loop => given,
        () if is_case => given[..1].into(),
        () => [truth(&mut b, node, given[0])][..].into(),
    };
    let made = b.foreign(op, &operands, &regions, types);
    replace(g, node, &Values::from(g.results(made)));
    Ok(())
}

/// A region's condition is a boolean scalar, while a function's may be any tensor. It is made where `node` runs.
fn truth(b: &mut Builder, node: Node, condition: Value) -> Value {
    let (ty, marks) = (Type::scalar(DType::Bool), op_with("tf.ToBool", device_marks(b, node)));
    if *b.ty(condition) == ty { condition } else { add_one(b, marks, &[condition], ty) }
}

/// Replaces each `Case` with branches that halve its range, in region form.
pub(crate) fn cases_to_branches(g: &mut Graph) -> Result<()> {
    fn choose(b: &mut Builder, node: Node, index: Value, first: usize, branches: &[Region]) -> Result<Values> {
        let (low, high) = branches.split_at(branches.len() / 2);
        if low.is_empty() {
            return b.inline(high[0], &[]);
        }
        let middle = first + low.len();
        let mut half = |first, half| b.new_region([], |b, _| choose(b, node, index, first, half));
        let regions = [half(first, low)?, half(middle, high)?];
        let is_low = compare(b, "tf.Less", index, middle as i32);
        let op = op(IF, [("is_stateless", Attr::Bool(flag(b, node, "is_stateless")))]);
        let branch = b.foreign(op, &[is_low], &regions, b.general_types(b.results(node)));
        Ok(b.results(branch).into())
    }
    fn compare(b: &mut Builder, comparison: &str, index: Value, bound: i32) -> Value {
        let bound = constant(b, Tensor::scalar(bound));
        add_one(b, op(comparison, []), &[index, bound], Type::scalar(DType::Bool))
    }

    if !all_named(g, &["tf.Case"]).is_empty() {
        to_regions(g)?;
    }
    for node in all_named(g, &[CASE]).into_iter().rev() {
        let (given, branches, b) = (g.operands(node)[0], g.regions(node).to_vec(), &mut Builder::before(g, node));
        // Any index that is out of range takes the last branch.
        let (is_negative, last) = (compare(b, "tf.Less", given, 0), constant(b, Tensor::scalar(i32::MAX)));
        let index = add_one(b, op("tf.SelectV2", []), &[is_negative, last, given], Type::scalar(DType::I32));
        let results = choose(b, node, index, 0, &branches)?;
        replace(g, node, &results);
    }
    Ok(())
}

/// Moves the regions of each branch and loop into functions, whose further arguments are what the regions used.
pub fn to_functional(g: &mut Graph) -> Result<()> {
    for node in all_named(g, &[IF, CASE, WHILE]).into_iter().rev() {
        sink_constants(g, node);
        let (kind, captures) = (name(g, node).to_owned(), g.captures(node));
        let (mut attributes, mut names) = (attrs(g, node).without(&DESCRIPTIONS), Vec::new());
        for (at, region) in g.regions(node).to_vec().into_iter().enumerate() {
            let (key, part) = match (&*kind, at) {
                (IF, 0) => ("then_branch", "then"),
                (IF, _) => ("else_branch", "else"),
                (WHILE, 0) => ("cond", "cond"),
                (WHILE, _) => ("body", "body"),
                _ => ("branches", "branch"),
            };
            if key == "cond" {
                let (end, test) = (end(g, region), g.yielded(region)[0]);
                g.set_operands(end, &[test]);
            }
            let name = Attr::Symbol(outline(g, &format!("{kind}_{part}"), region, &captures, key == "body")?);
            names.push(name.clone());
            attributes = attributes.with(key, if kind == CASE { Attr::List(names.clone()) } else { name });
        }
        let carried = if kind == WHILE { &captures[..] } else { &[] };
        let (operands, types) =
            ([g.operands(node), &captures].concat(), g.general_types(&[g.results(node), carried].concat()));
        let op = op_with(kind.trim_end_matches("Region"), attributes);
        let results = add(&mut Builder::before(g, node), op, &operands, types);
        replace(g, node, &results);
    }
    Ok(())
}

/// Branches with more nodes than this between them are left apart, which keeps the pass linear.
const MAX_MERGE_DISTANCE: usize = 1000;

/// Merges the `tf.IfRegion`s of a region that share their condition, where nothing must run between them.
pub fn merge_branches(g: &mut Graph) -> Result<()> {
    let mut pending = functions::bodies(g);
    while let Some(region) = pending.pop() {
        let mut latest: FxHashMap<Value, (Node, usize)> = FxHashMap::default();
        for (at, node) in body(g, region).into_iter().enumerate().filter(|&(_, it)| name(g, it) == IF).collect_vec() {
            let condition = without_identities(g, g.operands(node)[0]);
            let kept = match latest.get(&condition) {
                Some(&(first, since)) if at - since <= MAX_MERGE_DISTANCE && can_merge(g, first, node) => {
                    merge(g, first, node);
                    first
                }
                _ => node,
            };
            latest.insert(condition, (kept, at));
        }
        pending.extend(g.nodes(region).flat_map(|node| g.regions(node)));
    }
    Ok(())
}

/// Whether the two have the same device marks and could be brought together, which they then are.
fn can_merge(g: &mut Graph, first: Node, second: Node) -> bool {
    device_marks(g, first) == device_marks(g, second) && bring_together(g, &[first, second]).is_ok()
}

fn merge(g: &mut Graph, first: Node, second: Node) {
    for (into, from) in g.regions(first).iter().copied().zip(g.regions(second).iter().copied()).collect_vec() {
        for user in g.walk(from) {
            let inner = |&value: &Value| match g.definition(value) {
                litemill_ir::Definition::Result(node, slot) if node == first => g.yielded(into)[slot],
                _ => value,
            };
            let operands: Values = g.operands(user).iter().map(inner).collect();
            g.set_operands(user, &operands);
        }
        let end = end(g, into);
        splice(g, from, end).into_iter().for_each(|value| g.add_operand(end, value));
    }
    let results: Values = g.general_types(g.results(second)).into_iter().map(|ty| g.add_result(first, ty)).collect();
    let is_stateless = Attr::Bool(flag(g, first, "is_stateless") && flag(g, second, "is_stateless"));
    set_attrs(g, first, |own| own.without(&DESCRIPTIONS).with("is_stateless", is_stateless));
    replace(g, second, &results);
}
