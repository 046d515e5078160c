//! The passes and checks that `--target` adds.

use itertools::Itertools;
use litemill_inspect::{Fit, Miss};
use litemill_ir::ops::Lstm;
use litemill_ir::{Builder, Error, Graph, Origin, Result, Role, Shape, Type, ensure};
use litemill_tflite::schema::{Model, Tensor, TensorType};

use crate::formats::Plan;
use crate::manager::PassManager;
use crate::{Options, Target};

/// Brings the signatures of a graph as it was read within the target's limits.
pub(crate) fn fix_signatures(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    // Micro knows no signatures, and runs only the default one.
    if manager.options.target == Some(Target::Micro) && manager.options.signatures.is_empty() {
        let entries = graph.functions().iter().filter(|function| function.is_entry());
        for name in entries.skip(1).map(|function| function.name.clone()).collect_vec() {
            graph.set_role(&name, Role::Internal)?;
        }
    }
    fix_shapes(graph)
}

/// Makes each input's open first size 1, and refuses any other open size.
fn fix_shapes(graph: &mut Graph) -> Result<()> {
    let mut failures = Vec::new();
    for function in graph.functions().to_vec() {
        let Role::Entry { inputs, .. } = &function.role else { continue };
        let given = graph.general_types(graph.arguments(function.body));
        let fixed = inputs.iter().zip(&given).map(|(name, ty)| with_one_batch(name, ty));
        let (types, errors): (Vec<_>, Vec<_>) = fixed.partition_result();
        failures.extend(errors);
        if failures.is_empty() && types != given {
            let copy = |b: &mut Builder, arguments: &[_]| b.inline(function.body, arguments);
            let body = Builder::at_end(graph, function.body).new_region(types, copy)?;
            graph.replace_body(&function.name, body)?;
        }
    }
    Error::collect(failures)
}

fn with_one_batch(name: &str, ty: &Type) -> Result<Type> {
    let sizes =
        ty.shape.dims().map(|dims| dims.iter().enumerate().map(|(axis, dim)| dim.size().or((axis == 0).then_some(1))));
    if let Some(sizes) = sizes.clone().and_then(|sizes| sizes.collect::<Option<Vec<_>>>()) {
        return Ok(Type { shape: sizes.into_iter().map(Some).collect::<Shape>(), ..ty.clone() });
    }
    let example =
        sizes.map_or("SIZES".into(), |sizes| sizes.map(|size| size.map_or("N".into(), |it| it.to_string())).join(","));
    Err(Error::new(format!("the target needs fixed shapes, but the input `{name}` is {ty}"))
        .help(format!("give its sizes with `--shape {name}={example}`")))
}

/// Fuses LSTM layers if that is asked for. For Micro it is tried anyway, and kept if Micro has a kernel for each.
pub(crate) fn fuse_lstm(graph: &mut Graph, manager: &mut PassManager) -> Result<()> {
    if manager.options.fuse_lstm {
        manager.run(graph, &["lstm"])?;
    } else if manager.options.target == Some(Target::Micro) {
        let mut fused = graph.clone();
        manager.run(&mut fused, &["lstm"])?;
        let is_plain = |(_, [_, _, cell, weights, .., projection, scales]): (&Lstm, [_; 8])| {
            let has_four_gates = fused.size(weights, 0) == fused.size(cell, 1).map(|cells| 4 * cells);
            has_four_gates && fused.size(projection, 0) == Some(0) && fused.size(scales, 0) == Some(0)
        };
        if fused.all_nodes().into_iter().filter_map(|node| fused.get::<Lstm>(node)).all(is_plain) {
            *graph = fused;
        }
    }
    Ok(())
}

/// How `plan` suits the target, if there is one. What a delegate misses still runs, but what Micro misses is refused.
pub(crate) fn checked_fit(plan: &dyn Plan, options: &Options) -> Result<Option<Fit>> {
    let Some(target) = options.target.filter(|_| !options.to.is_tensorflows()) else { return Ok(None) };
    let tables = plan.tables().ok_or_else(|| Error::new("`--target` is only for LiteRT and TensorFlow"))?;
    let fit = Fit::new(&tables, target);
    if target == Target::Micro {
        check_micro(&fit, tables.model, options)?;
    }
    Ok(Some(fit))
}

fn check_micro(fit: &Fit, model: &Model, options: &Options) -> Result<()> {
    let signature_count = model.signature_defs.len();
    // An input that nothing reads, or a constant output, belongs to no operator.
    let is_string = |tensor: &&Tensor| tensor.r#type == TensorType::STRING;
    if let Some(tensor) = model.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors).find(is_string) {
        let error = Error::new(format!("TFLite Micro has no strings, and `{}` is one", tensor.name));
        return Err(error.help("leave that part out with `--inputs` or `--outputs`"));
    }
    let one_signature = || {
        ensure!(signature_count == 1, "TFLite Micro runs one signature, and the model has {signature_count}");
        Ok(())
    };
    let is_registered_by_user =
        |miss: &Miss| options.allow_custom_ops && miss.is_custom && !miss.operator.starts_with("Flex");
    let misses = fit.misses.iter().filter(|miss| !is_registered_by_user(miss)).map(|miss| {
        let help = match miss.is_custom {
            true => "`--allow-custom-ops` keeps a custom operator, for a kernel that you register",
            false => "change that layer, or leave it out with `--inputs` or `--outputs`",
        };
        Error::new(&miss.reason).help(help).at(&Origin::new(&*miss.name, &*miss.operator, None))
    });
    Error::collect(misses.chain(one_signature().err().map(|error: Error| error.help("choose one with `--signature`"))))
}
