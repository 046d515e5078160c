//! Spells what the importer makes of a model as TensorFlow's parser takes it.

use litemill_ir::ops;
use litemill_ir::{Attrs, Builder, Function, Graph, Name, Result, Role, Tensor, Type};
use rustc_hash::FxHashMap;

use crate::ops::*;

/// If `g` is in the `tf` dialect, leaves nothing of litemill's own in it. Its initialiser then sets variables and tables.
pub fn present(g: &mut Graph) -> Result<()> {
    use litemill_ir::OpKind::*;
    // These are the core operators that the importer makes.
    let is_lowered = |node| !matches!(g.kind(node), Foreign | Yield | Const | Broadcast | Concat | Reshape);
    if !crate::has_operators(g, &["tf.", "tfg."]) || g.all_nodes().into_iter().any(is_lowered) {
        return Ok(());
    }
    crate::run(g, |g| {
        initialise(g)?;
        crate::quantized::to_qints(g);
        Ok(())
    })
}

/// Moves the contents of variables and tables into operators of the initialiser.
pub(crate) fn initialise(g: &mut Graph) -> Result<()> {
    let declaration = |node| {
        let (op, ty) = (foreign(g, node)?, type_of(g, *g.results(node).first()?));
        Some((op.attributes.optional("symbol").ok()??, (op.clone(), ty)))
    };
    let handles: FxHashMap<Name, (ops::Foreign, Type)> = g.all_nodes().into_iter().filter_map(declaration).collect();
    let variables = std::mem::take(g.variables_mut()).into_iter();
    let variables = variables.filter_map(|(name, variable)| Some((name, ASSIGN, vec![variable.initial?])));
    let tables = std::mem::take(g.tables_mut()).into_iter();
    let tables = tables.map(|(name, table)| (name, "tf.LookupTableImportV2", vec![table.keys, table.values]));
    let contents: Vec<(Name, &str, Vec<Tensor>)> =
        variables.chain(tables).filter(|it| handles.contains_key(&it.0)).collect();
    if contents.is_empty() {
        return Ok(());
    }
    let body = match g.functions().iter().find(|function| function.role == Role::Init) {
        Some(init) => init.body,
        None => {
            let body = g.add_region([]);
            Builder::at_end(g, body).finish(&[]);
            let name = "__saved_model_init_op".into();
            g.add_function(Function { name, role: Role::Init, body, attributes: Attrs::default() })?;
            body
        }
    };
    let b = &mut Builder::before(g, g.first(body).unwrap_or(end(g, body)));
    for (name, setter, tensors) in contents {
        let (declaration, ty) = handles[&name].clone();
        let mut operands = vec![add_one(b, declaration, &[], ty)];
        operands.extend(tensors.into_iter().map(|tensor| constant(b, tensor)));
        add(b, op(setter, []), &operands, []);
    }
    Ok(())
}
