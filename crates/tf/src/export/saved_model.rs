//! The `saved_model.pb` of a SavedModel. Weights are constants as long as they fit, and an init op sets variables.

use litemill_ir::{Attr, Attrs, Error, Graph, Result, Role, Type};

use super::wire::Message;
use super::writer::{Scope, Writer, type_attr, type_number};
use super::{MAX_BYTES, Plan};
use crate::node_def;

/// The signature, and its output, through which loaders find what to run first.
const INIT: &str = "__saved_model_init_op";

const SHRINK: &str = "cut the graph with `--outputs`, or choose fewer signatures with `--signature`";

/// Lays out the entries of a raised graph as the signatures of a SavedModel with the tag `serve`.
pub fn saved_model(g: &Graph) -> Result<Plan<'_>> {
    let frozen = lay_out(g, false)?;
    if frozen.message.len() <= MAX_BYTES { Ok(frozen) } else { lay_out(g, true)?.checked(SHRINK) }
}

fn lay_out(g: &Graph, has_checkpoint: bool) -> Result<Plan<'_>> {
    let (mut writer, mut main) = (Writer::new(g), Scope::default());
    writer.has_checkpoint = has_checkpoint;
    let mut meta_graph = Message::default().nested(1, Message::default().text(4, "serve"));
    for function in g.functions() {
        let Role::Entry { inputs, outputs } = &function.role else { continue };
        let mut signature = Message::default();
        main.last_effect = None;
        for (key, &value) in inputs.iter().zip(g.arguments(function.body)) {
            let name = writer.names.fresh(&format!("{}_{key}", function.name));
            writer.placeholder(&mut main, &name, value)?;
            signature = signature.entry(1, key, tensor_info(&name, g.ty(value))?);
        }
        writer.region(&mut main, function.body)?;
        for (key, &value) in outputs.iter().zip(g.yielded(function.body)) {
            let name = writer.names.fresh(&format!("{}/{key}", function.name));
            writer.identity(&mut main, &name, &[value])?;
            signature = signature.entry(2, key, tensor_info(&name, g.ty(value))?);
        }
        meta_graph = meta_graph.entry(5, &function.name, signature.text(3, "tensorflow/serving/predict"));
    }
    if !writer.variables.is_empty() {
        meta_graph = initialise(&mut writer, &mut main, meta_graph)?;
    }
    if !writer.weights.is_empty() {
        meta_graph = writer.saver(&mut main, meta_graph)?;
    }
    let meta_graph = meta_graph.nested(2, writer.finish(main));
    Ok(Plan::new(writer, Message::default().number(1, 1).nested(2, meta_graph)))
}

/// A `VariableDef`: its handle, its initialiser, its snapshot, and that it is a resource.
pub(super) fn variable_def(handle: &str, assign: &str, read: &str) -> Message {
    Message::default().text(1, &format!("{handle}:0")).text(2, assign).text(3, &format!("{read}:0")).number(5, 1)
}

fn tensor_info(node: &str, ty: &Type) -> Result<Message> {
    let shape = Message::of(&node_def::shape(&ty.shape));
    Ok(Message::default().text(1, &format!("{node}:0")).number(2, type_number(ty)?).nested(3, shape))
}

/// Adds the init op. The variables are listed as local ones, so that each load gets its own and needs no checkpoint.
fn initialise(writer: &mut Writer, main: &mut Scope, meta_graph: Message) -> Result<Message> {
    let (mut definitions, mut assignments) = (Message::default(), Vec::new());
    for (name, handle) in &writer.variables {
        let variable = writer.g.variable(name)?;
        let typed = Attrs::from_iter([("dtype", type_attr(&variable.ty))]);
        let [initial, assign, read] =
            ["initial", "assign", "read"].map(|it| writer.names.fresh(&format!("{handle}/{it}")));
        let value = variable
            .initial
            .clone()
            .ok_or_else(|| Error::new(format!("the variable `{name}` has no initial value")))?;
        main.add(&initial, "Const", Vec::new(), &typed.with("value", Attr::Tensor(value.into())))?;
        main.add(&assign, "AssignVariableOp", vec![handle.clone(), initial], &typed)?;
        main.add(&read, "ReadVariableOp", vec![handle.clone()], &typed)?;
        definitions.push(1, variable_def(handle, &assign, &read));
        assignments.push(format!("^{assign}"));
    }
    let init = writer.names.fresh("init");
    main.add(&init, "NoOp", assignments, &Attrs::default())?;
    let signature = Message::default().entry(2, INIT, Message::default().text(1, &init));
    Ok(meta_graph.entry(4, "local_variables", Message::default().nested(2, definitions)).entry(5, INIT, signature))
}
