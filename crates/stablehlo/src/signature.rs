//! Makes signatures of a module's public functions, with the names, order and shapes that are asked for.

use itertools::Itertools;
use litemill_ir::ops::{Call, Foreign};
use litemill_ir::{
    Attr, AttrValue, Attrs, Builder, Error, Function, Graph, Name, Result, Role, Shape, Type, Value, Values, bail,
    ensure,
};
use litemill_mlir::ARGUMENT_NAMES;
use litemill_mlir::stablehlo::Quantized;
use litemill_source::{Selection, positions};

use crate::export::NAME;

/// The signature that a module's only public function becomes, if that is `main`.
const DEFAULT_KEY: &str = "serving_default";

pub(crate) fn select(graph: &mut Graph, selection: &Selection) -> Result<()> {
    ensure!(selection.tags.is_empty(), "only a SavedModel has tags, and this is an MLIR module");
    // JAX leaves the reducers and comparators of its custom calls public.
    let called =
        |node| graph.op(node).get::<Foreign>()?.attributes.optional::<Vec<Name>>("called_computations").ok()?;
    for name in graph.all_nodes().into_iter().filter_map(called).flatten().unique().collect_vec() {
        graph.set_role(&name, Role::Internal)?;
    }
    let public = graph.functions().iter().filter(|function| function.is_entry());
    let public = public.sorted_by_key(|function| &*function.name != "main").cloned().collect_vec();
    if public.is_empty() {
        return Err(Error::new("the module has no public function").help("make the function to convert public"));
    }
    let has_default = public.len() == 1 && &*public[0].name == "main" && graph.function(DEFAULT_KEY).is_err();
    let keys = if has_default { vec![DEFAULT_KEY.into()] } else { public.iter().map(|it| it.name.clone()).collect() };
    let chosen = positions(&keys, &selection.signatures, "signature")?;
    let is_cut = !selection.inputs.is_empty() || !selection.outputs.is_empty();
    ensure!(chosen.len() == 1 || !is_cut, "`--inputs` and `--outputs` need one `--signature`");

    let mut entries = Vec::new();
    let mut known_inputs = Vec::new();
    for at in chosen {
        entries.push(Function { name: keys[at].clone(), ..entry(graph, &public[at], selection, &mut known_inputs)? });
    }
    positions(&known_inputs, &selection.shapes.iter().map(|(name, _)| name.clone()).collect_vec(), "input")?;
    public.iter().try_for_each(|function| graph.set_role(&function.name, Role::Internal))?;
    let replaced = |name: &Name| has_default && &**name == "main" || entries.iter().any(|entry| entry.name == *name);
    graph.retain_functions(|function| !replaced(&function.name));
    entries.into_iter().try_for_each(|entry| graph.add_function(entry))
}

/// A copy of `function` that takes and gives what `selection` says.
fn entry(graph: &mut Graph, function: &Function, selection: &Selection, known: &mut Vec<Name>) -> Result<Function> {
    let Role::Entry { inputs, outputs } = &function.role else { bail!("`{}` is not public", function.name) };
    let parameters = Values::from(graph.arguments(function.body));
    // A module for several platforms computes the same on each, so the first will do.
    let has_platform =
        annotation(function, "arg_attrs", 0, "jax.global_constant").as_deref() == Some("_platform_index");
    let first = usize::from(has_platform).min(parameters.len());
    let inputs = improved(&inputs[first..], "arg", |at| argument_name(graph, function, first + at));
    let outputs = improved(outputs, "output_", |at| {
        ["jax.result_info", NAME].iter().find_map(|key| annotation(function, "res_attrs", at, key))
    });
    known.extend(inputs.iter().cloned());

    let (taken, given) =
        (positions(&inputs, &selection.inputs, "input")?, positions(&outputs, &selection.outputs, "output")?);
    ensure!(taken.len() == inputs.len(), "`--inputs` must name each of {}", inputs.join(", "));
    let types = taken.iter().map(|&at| input_type(graph.ty(parameters[first + at]), &inputs[at], selection));
    let types = types.collect::<Result<Vec<_>>>()?;
    let body = Builder::at_end(graph, function.body).new_region(types, |b, arguments| {
        let platform = parameters[..first].iter().map(|&index| b.zero(b.dtype(index)));
        let mut ordered = platform.collect::<Result<Values>>()?;
        ordered.extend(taken.iter().zip(arguments).sorted().map(|(_, &argument)| argument));
        let results = b.inline(function.body, &ordered)?;
        Ok(given.iter().map(|&at| results[at]).collect())
    })?;
    let pick = |names: &[Name], positions: &[usize]| positions.iter().map(|&at| names[at].clone()).collect();
    let role = Role::Entry { inputs: pick(&inputs, &taken), outputs: pick(&outputs, &given) };
    Ok(Function { name: function.name.clone(), role, body, attributes: Attrs::default() })
}

fn input_type(declared: &Type, name: &str, selection: &Selection) -> Result<Type> {
    let Some((_, sizes)) = selection.shapes.iter().find(|(input, _)| input == name) else {
        return Ok(declared.without_symbols());
    };
    ensure!(Quantized::of(declared).is_none(), "the input `{name}` is quantized, and can't be given a shape");
    let (own, given) = (declared.without_symbols().shape, sizes.iter().copied().collect::<Shape>());
    if own.unify(&given).as_ref() != Some(&given) || !declared.is_tensor() {
        return Err(Error::new(format!("the input `{name}` has the shape {own}, and can't take {given}")).help(
            "StableHLO builds fixed sizes into its operators: export it with the sizes wanted, or symbolic ones",
        ));
    }
    Ok(Type::tensor(declared.dtype, given))
}

/// The text under `key` for argument or result number `at`.
fn annotation(function: &Function, list: &str, at: usize, key: &str) -> Option<Name> {
    let Attr::List(items) = function.attributes.get(list)? else { return None };
    let Attr::Dict(entries) = items.get(at)? else { return None };
    entries.optional(key).ok()?
}

/// What JAX calls an argument. With symbolic sizes, only the function that `main` wraps has the names.
fn argument_name(graph: &Graph, function: &Function, at: usize) -> Option<Name> {
    let own = |function: &Function, at: usize| {
        let Attr::List(names) = function.attributes.get(ARGUMENT_NAMES)? else { return None };
        Name::from_attr(names.get(at)?).filter(|name| !name.is_empty())
    };
    let argument: Value = graph.arguments(function.body)[at];
    let wrapped = || {
        graph.uses(argument).iter().find_map(|usage| {
            let callee = &graph.op(usage.node).get::<Call>().filter(|call| call.callee.starts_with("_wrapped"))?.callee;
            own(graph.function(callee).ok()?, usage.slot as usize)
        })
    };
    let annotated = ["jax.arg_info", NAME].iter().find_map(|key| annotation(function, "arg_attrs", at, key));
    annotated.or_else(|| own(function, at)).or_else(wrapped)
}

/// `names`, with those that only number a value after `stem` replaced by `better` ones, unless two would then be equal.
fn improved(names: &[Name], stem: &str, better: impl Fn(usize) -> Option<Name>) -> Vec<Name> {
    let improve = |(at, name): (usize, &Name)| {
        let is_number = name.strip_prefix(stem).is_some_and(|number| number.parse::<usize>().is_ok());
        let better = better(at).filter(|_| is_number).map(|path| identifier(&path)).filter(|name| !name.is_empty());
        better.unwrap_or_else(|| name.clone())
    };
    let improved = names.iter().enumerate().map(improve).collect_vec();
    if improved.iter().all_unique() { improved } else { names.into() }
}

/// A path such as `params['dense'][0]` as a keyword argument, `params_dense_0`. A result with a key goes by that alone.
fn identifier(path: &str) -> Name {
    let path = path.strip_prefix("result['").or(path.strip_prefix("result.")).unwrap_or(path);
    let words = path.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).join("_");
    if words.starts_with(|c: char| c.is_ascii_digit()) { format!("result_{words}").into() } else { words.into() }
}
