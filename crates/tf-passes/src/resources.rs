//! Turns reads and writes of variables into values that flow through a cluster or an entry.

use std::collections::BTreeMap;

use itertools::Itertools;
use litemill_ir::tensor::Bool;
use litemill_ir::{Attr, Attrs, Builder, Graph, Name, Node, Region, Result, Tensor, Type, Value, Values};

use crate::control::{self, DESCRIPTIONS};
use crate::effects::{READERS, State, variable_of};
use crate::functions::{self, End, Signature, unused_name};
use crate::ops::*;

/// What each variable holds at some point, by its handle.
type Contents = BTreeMap<Value, Value>;

/// The type of what the variable `handle` holds, unless nothing shows that it is a variable.
pub(crate) fn contents_type(g: &Graph, handle: Value) -> Option<Type> {
    let shown = |node: Node| match name(g, node) {
        READ | "tf.ResourceGather" => g.results(node).first().copied(),
        ASSIGN | "tf.AssignAddVariableOp" | "tf.AssignSubVariableOp" => g.operands(node).get(1).copied(),
        _ => None,
    };
    let used = || g.uses(handle).iter().find_map(|usage| shown(usage.node)).map(|value| unranked(g, value));
    declared_contents(g.ty(handle)).or_else(used).filter(|_| is_resource(g, handle))
}

pub(crate) fn is_written(g: &Graph, handle: Value) -> bool {
    g.uses(handle).iter().any(|usage| !READERS.contains(&name(g, usage.node)))
}

/// Makes every operator use a variable's one handle directly: an argument, or a node at its function's start.
pub(crate) fn expose_handles(g: &mut Graph) -> Result<()> {
    functions::inline(g)?;
    control::to_regions(g)?;
    for region in functions::bodies(g) {
        let (mut handles, mut hoisted) = (BTreeMap::new(), Vec::new());
        for node in g.walk(region) {
            match name(g, node) {
                HANDLE => match *handles.entry(variable_of(g, node)).or_insert(node) {
                    first if first == node => hoisted.push(node),
                    first => replace(g, node, &Values::from(g.results(first))),
                },
                IDENTITY | "tf.IdentityN" | "tf.Cast" if g.operands(node).len() == g.results(node).len() => {
                    let kept = forward(g, node, Values::from(g.operands(node)).into_iter().map(Some));
                    g.keep_operands(node, &kept);
                    if !kept.contains(&true) {
                        g.erase(node);
                    }
                }
                _ => {}
            }
        }
        hoisted.into_iter().rev().for_each(|node| move_before(g, &[node], g.first(region).unwrap_or(node)));
        g.walk(region).into_iter().rev().for_each(|node| stop_carrying(g, node));
    }
    Ok(())
}

/// Drops each result of `node` that is a handle with a known source, and says which results are kept.
fn forward(g: &mut Graph, node: Node, sources: impl Iterator<Item = Option<Value>>) -> Vec<bool> {
    let mut kept = Vec::new();
    for (result, source) in Values::from(g.results(node)).into_iter().zip(sources) {
        let source = source.filter(|_| is_resource(g, result));
        source.into_iter().for_each(|source| g.replace_uses(result, source));
        kept.push(source.is_none());
    }
    if kept.contains(&false) {
        g.keep_results(node, &kept);
        set_attrs(g, node, |own| own.without(&DESCRIPTIONS));
    }
    kept
}

/// Takes the handles that a branch or a loop only hands on out of it.
fn stop_carrying(g: &mut Graph, node: Node) {
    let (regions, operands) = (g.regions(node).to_vec(), Values::from(g.operands(node)));
    let slots = 0..g.results(node).len();
    match name(g, node) {
        IF | CASE | CLUSTER | LAUNCH => {
            let common = |slot: usize| regions.iter().map(|&region| g.yielded(region)[slot]).all_equal_value().ok();
            let is_outer = |value: &Value| g.region_of(*value).is_some_and(|region| !regions.contains(&region));
            let sources = slots.map(|slot| common(slot).filter(is_outer)).collect_vec();
            let kept = forward(g, node, sources.into_iter());
            regions.iter().for_each(|&region| g.keep_operands(end(g, region), &kept));
        }
        WHILE => {
            let is_constant = |slot: usize| g.yielded(regions[1])[slot] == g.arguments(regions[1])[slot];
            let sources = slots.map(|slot| is_constant(slot).then_some(operands[slot])).collect_vec();
            let kept = forward(g, node, sources.into_iter());
            let (test, condition) = (end(g, regions[0]), g.yielded(regions[0])[0]);
            g.set_operands(test, &[condition]);
            g.keep_operands(end(g, regions[1]), &kept);
            g.keep_operands(node, &kept);
            for region in regions {
                for slot in kept.iter().positions(|is_kept| !is_kept) {
                    g.replace_uses(g.arguments(region)[slot], operands[slot]);
                }
                g.keep_arguments(region, &kept);
            }
        }
        _ => {}
    }
}

/// Replaces the reads and writes in `region` of the variables in `contents`, which end up as they are after it.
fn thread(g: &mut Graph, region: Region, contents: &mut Contents, types: &BTreeMap<Value, Type>) -> Result<()> {
    for node in g.nodes(region).collect_vec() {
        let handle = g.operands(node).iter().copied().find(|operand| contents.contains_key(operand));
        match (name(g, node), handle) {
            (READ, Some(handle)) => replace(g, node, &[contents[&handle]]),
            (ASSIGN, Some(handle)) => {
                contents.insert(handle, g.operands(node)[1]);
                g.erase(node);
            }
            ("tf.VarIsInitializedOp", Some(_)) => {
                let holds = constant(&mut Builder::before(g, node), Tensor::scalar(Bool::from(true)));
                replace(g, node, &[holds]);
            }
            (_, Some(_)) => {
                let place = ancestors(g, node).find(|&node| g.origin(node).is_known()).unwrap_or(node);
                return Err(fault(g, place, "it uses a variable other than by reading or assigning all of it")
                    .help("`--tf-device-decompose-resource-ops` rewrites the operators that it lists"));
            }
            _ if !g.regions(node).is_empty() => thread_through(g, node, contents, types)?,
            _ => {}
        }
    }
    Ok(())
}

/// Gives `node` a result for each variable that its regions write.
fn thread_through(g: &mut Graph, node: Node, contents: &mut Contents, types: &BTreeMap<Value, Type>) -> Result<()> {
    let (regions, is_loop) = (g.regions(node).to_vec(), name(g, node) == WHILE);
    let written_in = |g: &Graph, region| {
        let writes = g.walk(region).into_iter().filter(|&inner| name(g, inner) == ASSIGN);
        writes.map(|write| g.operands(write)[0]).filter(|handle| types.contains_key(handle)).collect_vec()
    };
    let written = regions.iter().flat_map(|&region| written_in(g, region)).sorted().dedup().collect_vec();
    let can_yield =
        matches!(name(g, node), IF | CASE | CLUSTER | LAUNCH) || is_loop && written_in(g, regions[0]).is_empty();
    require!(g, node, written.is_empty() || can_yield, "a write of a variable can't be lifted out of it");
    for (at, &region) in regions.iter().enumerate() {
        let mut inner = contents.clone();
        if is_loop {
            inner.extend(written.iter().map(|handle| (*handle, g.add_argument(region, types[handle].clone()))));
        }
        thread(g, region, &mut inner, types)?;
        if !is_loop || at == 1 {
            written.iter().for_each(|handle| g.add_operand(end(g, region), inner[handle]));
        }
    }
    for handle in &written {
        if is_loop {
            g.add_operand(node, contents[handle]);
        }
        contents.insert(*handle, g.add_result(node, types[handle].clone()));
    }
    if !written.is_empty() {
        set_attrs(g, node, |own| own.without(&DESCRIPTIONS));
    }
    Ok(())
}

/// Reads the variables of each cluster before it, and assigns them after it.
pub fn lift(g: &mut Graph) -> Result<()> {
    expose_handles(g)?;
    for cluster in all_named(g, &[CLUSTER]) {
        let handles = g.captures(cluster).into_iter();
        let types: BTreeMap<_, _> = handles.filter_map(|handle| Some((handle, contents_type(g, handle)?))).collect();
        let mut before = Contents::new();
        for (&handle, ty) in &types {
            // All replicas start from the same contents of a variable that they share.
            let is_shared = |&owner: &Node| name(g, owner) == REPLICATE && g.region_of(handle) != g.parent(cluster);
            let is_beside = |node| node != cluster && g.parent(node) == g.parent(cluster);
            let is_sole_user = !g.uses(handle).iter().any(|usage| ancestors(g, usage.node).any(is_beside));
            let anchor = ancestors(g, cluster).nth(1).filter(is_shared).filter(|_| is_sole_user).unwrap_or(cluster);
            before.insert(handle, add_one(&mut Builder::before(g, anchor), op(READ, []), &[handle], ty.clone()));
        }
        let (mut after, next) = (before.clone(), g.next(cluster).unwrap_or(cluster));
        thread_through(g, cluster, &mut after, &types)?;
        for ((&handle, &read), &value) in before.iter().zip(after.values()) {
            if value != read {
                add(&mut Builder::before(g, next), op(ASSIGN, []), &[handle, value], []);
            }
            if let Some(unused) = g.node_of(read).filter(|_| g.uses(read).is_empty()) {
                g.erase(unused);
            }
        }
    }
    Ok(())
}

/// Makes the contents of each variable of an entry an argument, and what it holds at the end, if written, a result.
pub fn promote(g: &mut Graph) -> Result<()> {
    crate::saved_model::bind(g)?;
    expose_handles(g)?;
    promote_chosen(g, |_, _| true)?;
    crate::present::initialise(g)
}

/// [`promote`] for arguments, and the `tf.VarHandleOp`s that are chosen. Handles must have been exposed.
pub(crate) fn promote_chosen(g: &mut Graph, is_chosen: impl Fn(&Graph, Node) -> bool) -> Result<()> {
    for mut signature in Signature::of_entries(g)? {
        let region = signature.body;
        for node in body(g, region) {
            if name(g, node) == HANDLE && is_chosen(g, node) {
                let name: Name = match variable_of(g, node) {
                    State::Named(name) => name,
                    _ => Some(g.origin(node).name()).filter(|name| !name.is_empty()).unwrap_or("variable").into(),
                };
                let attributes = Attrs::default().with("tf.resource_name", text(&name));
                signature.inputs.push(End { name: unused_name(&signature.inputs, &name), attributes });
                let argument = g.add_argument(region, type_of(g, g.results(node)[0]));
                replace(g, node, &[argument]);
            }
        }
        let arguments = g.arguments(region).iter().copied().enumerate();
        let variables =
            arguments.filter_map(|(at, handle)| Some((at, handle, contents_type(g, handle)?))).collect_vec();
        let types = variables.iter().map(|(_, handle, ty)| (*handle, ty.clone())).collect();
        // Stand-ins keep the contents apart from the handles, which become them only at the end.
        let scratch = g.add_region(variables.iter().map(|(.., ty)| ty.clone()));
        let handles = variables.iter().map(|(_, handle, _)| *handle);
        let initial: Contents = handles.zip(g.arguments(scratch).iter().copied()).collect();
        let mut contents = initial.clone();
        thread(g, region, &mut contents, &types)?;
        for (at, handle, _) in variables.iter().filter(|(_, handle, _)| contents[handle] != initial[handle]) {
            let name = signature.inputs[*at].name.clone();
            let output = Attr::Int(signature.add_output(g, &name, contents[handle]) as i64);
            signature.inputs[*at].attributes = signature.inputs[*at].attributes.with("tf.aliasing_output", output);
        }
        for (_, handle, ty) in variables {
            g.set_type(handle, ty);
            g.replace_uses(initial[&handle], handle);
        }
        signature.store(g)?;
    }
    Ok(())
}
