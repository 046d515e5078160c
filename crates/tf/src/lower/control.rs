//! Calls, branches and loops, and the operators that only pass values on or check them.

use litemill_ir::{LoopPart, Name, Shape, Translate};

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
    op_many("If StatelessIf", "IF", branch),
    op_many("IfRegion", "IF", region_branch),
    op_many("Case StatelessCase", "nested IF", case),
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
            let scalar = b.with_rank(x, 0)?;
            truth(b, scalar)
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

fn repeat(cx: &mut Cx) -> Result<Values> {
    let (test, body): (Name, Name) = (cx.attr("cond")?, cx.attr("body")?);
    cx.b.loop_from_parts(&cx.inputs, |b, part, carried| {
        let results = cx.lowerer.call(b, if part == LoopPart::Test { &test } else { &body }, carried)?;
        finish_part(b, part, results)
    })
}

fn region_repeat(cx: &mut Cx) -> Result<Values> {
    let &[test, body] = cx.regions(cx.node) else { bail!("expected two regions") };
    cx.b.loop_from_parts(&cx.inputs, |b, part, carried| {
        let results = cx.lowerer.region(b, if part == LoopPart::Test { test } else { body }, carried)?;
        finish_part(b, part, results)
    })
}

fn finish_part(b: &mut Builder, part: LoopPart, results: Values) -> Result<Values> {
    match part {
        LoopPart::Test => results.into_iter().map(|condition| truth(b, condition)).collect(),
        LoopPart::Body => Ok(results),
    }
}
