//! Brings any of TensorFlow's dialects to the form that the importer makes, which lowers to the core operators.

use itertools::Itertools;
use litemill_ir::ops::Foreign;
use litemill_ir::{Builder, Graph, Name, Node, Result, Tensor, Values, Variable};

use crate::effects::{Effects, State, erase_unused, variable_of};
use crate::functions::Signature;
use crate::ops::*;
use crate::resources::{contents_type, expose_handles, is_written};
use crate::{bridge, executor, quantized, saved_model};

/// Leaves only `tf` operators that run on one device, with replicas side by side.
///
/// An entry then takes the contents of each variable that was an argument, and also gives those that it writes.
pub fn flatten(g: &mut Graph) -> Result<()> {
    executor::prune(g)?;
    executor::to_functional(g)?;
    saved_model::bind(g)?;
    quantized::to_integers(g)?;
    bridge::run_on_one_device(g)?;
    variable_arguments(g)?;
    erase_unused(g)?;
    for node in g.all_nodes() {
        spell_out(g, node)?;
    }
    Ok(())
}

fn variable_arguments(g: &mut Graph) -> Result<()> {
    let entries = Signature::of_entries(g)?;
    if entries.iter().flat_map(|entry| g.arguments(entry.body)).any(|&argument| is_resource(g, argument)) {
        expose_handles(g)?;
    }
    for mut signature in entries {
        let (region, end) = (signature.body, end(g, signature.body));
        for (at, argument) in g.arguments(region).iter().copied().enumerate().collect_vec() {
            let Some(ty) = contents_type(g, argument) else { continue };
            let (is_written, handle_type) = (is_written(g, argument), resource_type(&ty));
            let mut b = Builder::before(g, g.first(region).unwrap_or(end));
            let handle = add_one(&mut b, op(HANDLE, []), &[], handle_type);
            b.graph_mut().replace_uses(argument, handle);
            b.graph_mut().set_type(argument, ty.clone());
            add(&mut b, op(ASSIGN, []), &[handle, argument], []);
            if is_written {
                let contents = add_one(&mut Builder::before(g, end), op(READ, []), &[handle], ty);
                let name = signature.inputs[at].name.clone();
                signature.add_output(g, &name, contents);
            }
        }
        signature.store(g)?;
    }
    Ok(())
}

/// Adds to a `tf` operator what its text leaves out, and what the importer would have.
fn spell_out(g: &mut Graph, node: Node) -> Result<()> {
    let Some(own) = foreign(g, node).filter(|own| own.name.starts_with("tf.")).cloned() else { return Ok(()) };
    if let Some(tensor) = optional::<Tensor>(g, node, "value").filter(|_| *own.name == *CONST) {
        let value = Builder::before(g, node).tensor(tensor);
        replace(g, node, &[value]);
        return Ok(());
    }
    let results = Values::from(g.results(node));
    let mut attributes = full_attrs(g, node);
    let symbol = || match variable_of(g, node) {
        State::Named(name) => name,
        _ => Name::from(format!("anonymous_{}", node.index())),
    };
    if litemill_tf::dialect::is_table(&own) {
        attributes = attributes.with("symbol", text(&symbol()));
    } else if *own.name == *HANDLE {
        let symbol = symbol();
        let ty = contents_type(g, results[0]).ok_or_else(|| fault(g, node, "its type must say what it holds"))?;
        attributes = attributes.with("symbol", text(&symbol));
        g.variables_mut().entry(symbol).or_insert(Variable { ty, initial: None });
    }
    let name = if &*own.name == "tf.LegacyCall" { CALL.into() } else { own.name };
    g.set_foreign(node, Foreign { name, attributes, has_effect: !Effects::of(g, node).are_none() });
    Ok(())
}
