//! The `tf_saved_model` dialect, in which a model's variables are global tensors that are bound to arguments.

use itertools::Itertools;
use litemill_ir::{Attr, AttrValue, Attrs, Builder, Error, Graph, Name, Result, Role, Tensor, Type, Variable};
use litemill_mlir::SAVED_MODEL_SYMBOLS;
use rustc_hash::FxHashMap;

use crate::functions::{End, Signature, unused_name};
use crate::ops::*;

/// Makes variables of global tensors, and initialisers of the session's. Entries keep their real inputs, under their keys.
pub(crate) fn bind(g: &mut Graph) -> Result<()> {
    let symbols: Vec<Attrs> = g.attributes().optional(SAVED_MODEL_SYMBOLS)?.unwrap_or_default();
    g.set_attributes(g.attributes().without(&[SAVED_MODEL_SYMBOLS, "tf_saved_model.semantics"]));
    let mut tensors = FxHashMap::<Name, Tensor>::default();
    for (kind, attributes) in symbols.iter().flat_map(Attrs::iter) {
        let attributes = Attrs::from_attr(attributes).unwrap_or_default();
        if kind.ends_with(".global_tensor") {
            tensors.extend(attributes.optional("sym_name")?.zip(attributes.optional("value")?));
        }
        for initialiser in attributes.optional::<Vec<Name>>("initializers")?.unwrap_or_default() {
            g.set_role(&initialiser, Role::Init)?;
        }
    }
    for function in g.functions().to_vec() {
        let (body, first) = (function.body, g.first(function.body).unwrap_or(end(g, function.body)));
        let described: Vec<Attrs> = function.attributes.optional("arg_attrs")?.unwrap_or_default();
        let mut kept = vec![true; g.arguments(body).len()];
        for (at, (attributes, argument)) in described.iter().zip(g.arguments(body).to_vec()).enumerate() {
            let Some(symbol) = attributes.optional::<Name>("tf_saved_model.bound_input")? else { continue };
            let initial = tensors.get(&symbol).cloned().filter(|_| is_resource(g, argument)).ok_or_else(|| {
                Error::new(format!("`@{}` is bound to `@{symbol}`, which is no tensor with a value", function.name))
                    .help("give litemill the SavedModel itself")
            })?;
            let ty = declared_contents(g.ty(argument)).unwrap_or(Type::of(&initial));
            let handle = op(HANDLE, ["shared_name", "symbol"].map(|key| (key, text(&symbol))));
            let handle = add_one(&mut Builder::before(g, first), handle, &[], resource_type(&ty));
            g.replace_uses(argument, handle);
            g.variables_mut().insert(symbol, Variable { ty, initial: Some(initial) });
            kept[at] = false;
        }
        if function.attributes.get("tf_saved_model.exported_names").is_some() {
            g.keep_arguments(body, &kept);
            if function.is_entry() {
                let mut signature = Signature::of(&function)?;
                signature.inputs = keyed(signature.inputs.into_iter().zip(kept).filter(|it| it.1).map(|it| it.0));
                signature.outputs = keyed(signature.outputs.into_iter());
                signature.store(g)?;
            }
            let own = g.function(&function.name)?.attributes.iter().filter(|it| !it.0.starts_with("tf_saved_model."));
            g.set_function_attributes(&function.name, own.cloned().collect())?;
        }
    }
    // TensorFlow casts a handle to forget what its variable holds.
    for cast in all_named(g, &["tf.Cast"]) {
        if let &[handle] = g.operands(cast)
            && is_resource(g, handle)
        {
            replace(g, cast, &[handle]);
        }
    }
    Ok(())
}

/// `ends`, each named by its key in the signature, if it has one.
fn keyed(ends: impl Iterator<Item = End>) -> Vec<End> {
    let mut named = Vec::new();
    for End { name, attributes } in ends {
        let path = match attributes.get("tf_saved_model.index_path") {
            Some(Attr::List(steps)) => steps.iter().filter_map(Name::from_attr).join("_"),
            _ => String::new(),
        };
        let given = attributes.optional::<Name>("tf._user_specified_name").ok().flatten().unwrap_or(name);
        let name = unused_name(&named, if path.is_empty() { &given } else { &path });
        named.push(End { name, attributes: Attrs::default() });
    }
    named
}
