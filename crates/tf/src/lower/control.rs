//! Calls, branches and loops, and the operators that only pass values on or check them.

use itertools::Itertools;
use litemill_ir::{Graph, LoopPart, Name, Region, Shape, Translate};

use super::prelude::*;

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many("Identity IdentityN RefIdentity", "removed", |cx| Ok(cx.inputs.clone())),
    op("Snapshot StopGradient PreventGradient GuaranteeConst DeepCopy PlaceholderWithDefault", "removed", first_input),
    op("CheckNumerics CheckNumericsV2 Print DebugIdentity DebugIdentityV2 DebugIdentityV3", "dropped", first_input),
    op_many("NoOp Assert PrintV2 ControlTrigger", "dropped", |_| Ok(Values::new())),
    op("EnsureShape", "removed, or RESHAPE", |cx| {
        let ([x], shape) = (cx.take()?, cx.attr::<Shape>("shape")?);
        cx.with_shape(x, &shape)
    }),
    op_many("PartitionedCall StatefulPartitionedCall", "inlined", |cx| {
        let callee = cx.attr("f")?;
        cx.lowerer.call(&mut cx.b, &callee, &cx.inputs)
    })
    .limits("no recursion"),
    op("ToBool", "a comparison", |cx| {
        let [x] = cx.take()?;
        truth(cx, x)
    }),
    op_many("If StatelessIf", "IF", branch),
    op_many("IfRegion", "IF", region_branch),
    op_many("Case StatelessCase", "nested IF", case),
    op_many("CaseRegion", "nested IF", region_case),
    op_many("While StatelessWhile", "WHILE", repeat),
    op_many("WhileRegion", "WHILE", region_repeat),
];

fn first_input(cx: &mut Cx) -> Result<Value> {
    Ok(cx.take_first::<1>()?.0[0])
}

/// TensorFlow's truth: a scalar that is not zero or empty, or any other tensor that has elements.
fn truth(b: &mut Builder, x: Value) -> Result<Value> {
    let zero = b.zero(b.dtype(x))?;
    match b.rank(x) {
        Some(0) if b.dtype(x) == DType::Bool => Ok(x),
        Some(0) => b.emit(x.not_equal(zero)),
        Some(_) => b.emit(Expr::product(b.size_exprs(x)?).greater(0)),
        None => {
            let (shape, flat) = (b.shape_of(x)?, b.reshape(x, [-1])?);
            let is_set = b.emit(flat.not_equal(zero))?;
            let any_is_set = b.reduce_all(Reduction::Any, is_set)?;
            b.emit(shape.size(0).equal(0).select(any_is_set, flat.size(0).greater(0)))
        }
    }
}

fn branch(cx: &mut Cx) -> Result<Values> {
    let ([condition], arguments) = cx.take_first()?;
    let (then, otherwise): (Name, Name) = (cx.attr("then_branch")?, cx.attr("else_branch")?);
    let condition = truth(cx, condition)?;
    cx.b.if_else(condition, |b, holds| cx.lowerer.call(b, if holds { &then } else { &otherwise }, &arguments))
}

fn region_branch(cx: &mut Cx) -> Result<Values> {
    let [condition] = cx.take()?;
    let &[then, otherwise] = cx.regions(cx.node) else { bail!("expected two regions") };
    let condition = truth(cx, condition)?;
    cx.b.if_else(condition, |b, holds| cx.lowerer.region(b, if holds { then } else { otherwise }, &[]))
}

fn case(cx: &mut Cx) -> Result<Values> {
    let ([index], arguments) = cx.take_first()?;
    let branches: Vec<Name> = cx.attr("branches")?;
    let index = cx.as_scalar(index)?;
    cx.b.case(index, branches.len(), |b, at| cx.lowerer.call(b, &branches[at], &arguments))
}

fn region_case(cx: &mut Cx) -> Result<Values> {
    let ([index], branches) = (cx.take()?, cx.regions(cx.node).to_vec());
    let index = cx.as_scalar(index)?;
    cx.b.case(index, branches.len(), |b, at| cx.lowerer.region(b, branches[at], &[]))
}

fn repeat(cx: &mut Cx) -> Result<Values> {
    let (test, body): (Name, Name) = (cx.attr("cond")?, cx.attr("body")?);
    let source = cx.function(&body)?.body;
    build_loop(&mut cx.b, &cx.inputs, source, |b, part, values| {
        cx.lowerer.call(b, if part == LoopPart::Test { &test } else { &body }, values)
    })
}

fn region_repeat(cx: &mut Cx) -> Result<Values> {
    let &[test, body] = cx.regions(cx.node) else { bail!("expected two regions") };
    build_loop(&mut cx.b, &cx.inputs, body, |b, part, values| {
        cx.lowerer.region(b, if part == LoopPart::Test { test } else { body }, values)
    })
}

/// A loop that carries only what its `source` body changes, so that the rest keep their constants from the start.
fn build_loop(
    b: &mut Builder,
    initial: &[Value],
    source: Region,
    mut lower: impl FnMut(&mut Builder, LoopPart, &[Value]) -> Result<Values>,
) -> Result<Values> {
    let (given, yielded) = (b.arguments(source), b.yielded(source));
    let counts = [given.len(), yielded.len()];
    ensure!(counts == [initial.len(); 2], "its body must take and give {} values", initial.len());
    let changed = (0..initial.len()).filter(|&slot| without_identities(b, yielded[slot]) != given[slot]).collect_vec();
    let pick = |all: &[Value]| changed.iter().map(|&slot| all[slot]).collect::<Values>();
    let spread = |carried: &[Value]| {
        let mut all = Values::from(initial);
        changed.iter().zip(carried).for_each(|(&slot, &value)| all[slot] = value);
        all
    };
    let results =
        b.loop_from_parts(&pick(initial), |b, part, carried| match (part, &lower(b, part, &spread(carried))?[..]) {
            (LoopPart::Body, next) => Ok(pick(next)),
            (LoopPart::Test, &[condition]) => Ok([truth(b, condition)?][..].into()),
            (LoopPart::Test, conditions) => bail!("its condition gives {} values", conditions.len()),
        })?;
    Ok(spread(&results))
}

fn without_identities(g: &Graph, mut value: Value) -> Value {
    while let Some((op, operands)) = g.def::<Foreign>(value)
        && let ("tf.Identity", &[source]) = (&*op.name, &operands[..])
    {
        value = source;
    }
    value
}
