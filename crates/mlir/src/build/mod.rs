//! Builds a graph from generic operations: its symbols here, and its functions' bodies in `body`.

mod body;

use itertools::Itertools;
use litemill_ir::{
    Attr, Attrs, Error, Function, Graph, Name, Result, Role, Table, Tensor, Type, Variable, bail, ensure, order,
};
use rustc_hash::FxHashMap;

use crate::spelling::{INIT, INPUTS, OUTPUTS, SAVED_MODEL_SYMBOLS, default_outputs};
use crate::syntax::{Block, File, Operation};

/// Adds the symbols of `file` to `graph`.
pub(crate) fn build(graph: &mut Graph, file: &File) -> Result<()> {
    let declarations = match &file.operations[..] {
        [Operation { name, regions, .. }] if name == "builtin.module" && regions.len() == 1 => &regions[0].operations,
        operations => operations,
    };
    let first = graph.functions().len();
    let (saved, own): (Vec<_>, Vec<_>) = declarations.iter().partition(|it| it.name.starts_with("tf_saved_model."));
    if !saved.is_empty() {
        let listed = |it: &&Operation| Attr::Dict(Attrs::default().with(&it.name, Attr::Dict(attributes_of(it))));
        graph.set_attributes(
            graph.attributes().with(SAVED_MODEL_SYMBOLS, Attr::List(saved.iter().map(listed).collect())),
        );
    }
    for declaration in own {
        declare(graph, declaration).map_err(|error| file.locate(declaration.offset, error))?;
    }
    let functions = declarations.iter().filter(|declaration| declaration.name == "func.func").collect_vec();
    for index in callees_first(&graph.functions()[first..], &functions, file)? {
        let (function, body) = (functions[index], graph.functions()[first + index].body);
        body::build(graph, file, function, body).map_err(|error| file.locate(function.offset, error))?;
    }
    Ok(())
}

fn attributes_of(operation: &Operation) -> Attrs {
    operation.attributes.iter().cloned().collect()
}

fn declare(graph: &mut Graph, operation: &Operation) -> Result<()> {
    let attributes = attributes_of(operation);
    let name = || attributes.required::<Name>("sym_name");
    let is_new = match (&*operation.name, &operation.regions[..], operation.result_types.as_deref()) {
        ("func.func", [block], _) => {
            let role = role(&attributes, block)?;
            let body = graph.add_region(block.arguments.iter().map(|(_, ty)| ty.clone()));
            let structural = ["sym_name", "sym_visibility", "function_type", INPUTS, OUTPUTS, INIT];
            let own = attributes.iter().filter(|(key, _)| !structural.contains(&&**key)).cloned().collect();
            return graph.add_function(Function { name: name()?, role, body, attributes: own });
        }
        ("mill.variable", [], Some([ty])) => {
            let initial: Option<Tensor> = attributes.optional("initial")?;
            let fits = initial.as_ref().is_none_or(|initial| ty.is_compatible(&Type::of(initial)));
            ensure!(fits, "the initial value is not a {ty}");
            graph.variables_mut().insert(name()?, Variable { ty: ty.clone(), initial }).is_none()
        }
        ("mill.table", [], _) => {
            let table = Table { keys: attributes.required("keys")?, values: attributes.required("values")? };
            let fits = table.keys.rank() == 1 && table.keys.shape() == table.values.shape();
            ensure!(fits, "a table's keys and values are vectors of one length");
            graph.tables_mut().insert(name()?, table).is_none()
        }
        // A mesh of devices says nothing about values.
        ("sdy.mesh", ..) => return Ok(()),
        (other, ..) => bail!("expected a function, a variable with its type or a table, found `{other}`"),
    };
    ensure!(is_new, "`@{}` is declared twice", name()?);
    Ok(())
}

fn role(attributes: &Attrs, block: &Block) -> Result<Role> {
    if attributes.optional(INIT)? == Some(true) {
        return Ok(Role::Init);
    } else if attributes.optional::<Name>("sym_visibility")?.is_some_and(|visibility| &*visibility != "public") {
        return Ok(Role::Internal);
    }
    let from_tensorflow = attributes.optional::<Attrs>("tf.entry_function")?.unwrap_or_default();
    let names = |ours: &str, theirs: &str, default: Vec<Name>| {
        let joined = from_tensorflow.optional::<Name>(theirs)?.filter(|joined| !joined.is_empty());
        // A SavedModel's variables are further arguments, which it does not name.
        let joined = joined.filter(|_| attributes.get("tf_saved_model.exported_names").is_none());
        let given = attributes.optional(ours)?.or(joined.map(|joined| joined.split(',').map(Name::from).collect()));
        let names: Vec<Name> = given.unwrap_or_else(|| default.clone());
        ensure!(names.len() == default.len(), "{} names don't fit {} {theirs}", names.len(), default.len());
        Ok(names)
    };
    let returned = block.operations.last().filter(|last| crate::dialect::is_terminator(&last.name));
    Ok(Role::Entry {
        inputs: names(INPUTS, "inputs", block.arguments.iter().map(|(name, _)| name.to_string().into()).collect())?,
        outputs: names(OUTPUTS, "outputs", default_outputs(returned.map_or(0, |last| last.operands.len())))?,
    })
}

/// The functions' positions, each after those that it calls: a call's types are inferred from its callee's body.
fn callees_first(declared: &[Function], functions: &[&Operation], file: &File) -> Result<Vec<usize>> {
    fn find_callees(operation: &Operation, found: &mut Vec<Name>) {
        if body::core_name(operation) == Some("call") {
            found.extend(attributes_of(operation).required::<Name>("callee").ok());
        }
        operation.regions.iter().flat_map(|block| &block.operations).for_each(|inner| find_callees(inner, found));
    }

    let positions: FxHashMap<&Name, usize> = declared.iter().map(|function| &function.name).zip(0..).collect();
    let needs = |function: &&Operation| {
        let mut callees = Vec::new();
        find_callees(function, &mut callees);
        callees.iter().filter_map(|name| positions.get(name).copied()).collect()
    };
    order::topological(&functions.iter().map(needs).collect_vec(), |position| position)
        .map_err(|stuck| file.locate(functions[stuck].offset, Error::new("this function leads to recursion")))
}
