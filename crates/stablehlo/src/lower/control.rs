//! Branches, loops, composites and tuples, and the operators that only pass values on.

use litemill_ir::{Attrs, Graph, LoopPart, Translate, Type};

use super::prelude::*;

const TUPLE: &str = "stablehlo.tuple";
const TOKEN: &str = "!stablehlo.token";

/// A tuple may have this many members, counting those of the tuples within it.
const MAX_MEMBERS: usize = 1 << 16;

pub(super) const LOWERINGS: &[Lowering] = &[
    op_many("if", |cx| {
        let ([condition], [then, otherwise]) = (cx.operands()?, cx.bodies()?);
        cx.b.if_else(condition, |b, holds| cx.lowerer.region(b, if holds { then } else { otherwise }, &[]))
    })
    .on_stored(),
    op_many("case", |cx| {
        let ([index], branches) = (cx.operands()?, cx.regions(cx.node).to_vec());
        // JAX's `cond` makes an index of its condition.
        if let (Some((_, [condition])), &[otherwise, then]) = (cx.def::<Cast>(index), &branches[..])
            && cx.dtype(condition) == DType::Bool
        {
            return cx.b.if_else(condition, |b, holds| cx.lowerer.region(b, if holds { then } else { otherwise }, &[]));
        }
        cx.b.case(index, branches.len(), |b, at| cx.lowerer.region(b, branches[at], &[]))
    })
    .on_stored(),
    op_many("while", |cx| {
        let [test, body] = cx.bodies()?;
        cx.b.loop_from_parts(&cx.inputs, |b, part, carried| {
            let mut results = cx.lowerer.region(b, if part == LoopPart::Test { test } else { body }, carried)?;
            // One token is as good as another, so none needs carrying.
            for (result, &given) in
                results.iter_mut().zip(carried).filter(|(_, given)| *b.ty(**given) == Type::opaque(TOKEN))
            {
                *result = if part == LoopPart::Body { given } else { *result };
            }
            Ok(results)
        })
    })
    .on_stored(),
    op_many("composite", composite).on_stored().suiting_scalars(),
    op_many("optimization_barrier copy sdy.sharding_constraint sdy.reshard builtin.unrealized_conversion_cast", |cx| {
        Ok(cx.inputs.clone())
    })
    .on_stored()
    .suiting_scalars(),
    op("create_token after_all", |cx| Ok(token(cx))).on_stored(),
    op("replica_id partition_id", |cx| cx.zero(DType::U32)),
    op("tuple", |cx| Ok(inert(&mut cx.b, TUPLE, &cx.inputs, Type::opaque("tuple")))).on_stored().suiting_scalars(),
    op("get_tuple_element", |cx| {
        let ([tuple], index) = (cx.operands()?, cx.attr::<usize>("index")?);
        let member = members(cx, tuple).and_then(|members| members.get(index).copied());
        member.ok_or_else(|| litemill_ir::Error::new("a tuple can't be an input, or pass through a branch or a loop"))
    })
    .on_stored()
    .suiting_scalars(),
];

/// A foreign node that stands for a value while it is lowered, and is dead afterwards.
fn inert(b: &mut Builder, name: &str, operands: &[Value], ty: Type) -> Value {
    let node =
        b.foreign(Foreign { name: name.into(), attributes: Attrs::default(), has_effect: false }, operands, &[], [ty]);
    b.results(node)[0]
}

/// Tokens only order effects, and the graph keeps those in order itself.
pub(crate) fn token(b: &mut Builder) -> Value {
    inert(b, "stablehlo.create_token", &[], Type::opaque(TOKEN))
}

fn members(g: &Graph, tuple: Value) -> Option<Values> {
    g.def::<Foreign>(tuple).filter(|(op, _)| &*op.name == TUPLE).map(|(_, members)| members)
}

/// `values`, with each tuple's members in its place.
pub(super) fn without_tuples(g: &Graph, values: &[Value]) -> Result<Values> {
    let (mut pending, mut flat, mut opened) = (values.iter().rev().copied().collect_vec(), Values::new(), 0);
    while let Some(value) = pending.pop() {
        match members(g, value) {
            Some(members) => {
                opened += members.len();
                ensure!(opened <= MAX_MEMBERS, "its results are tuples of more than {MAX_MEMBERS} members");
                pending.extend(members.into_iter().rev());
            }
            None => flat.push(value),
        }
    }
    Ok(flat)
}

/// One of CHLO's operators is lowered as itself, which is leaner than its decomposition. Any other is inlined.
fn composite(cx: &mut Cx) -> Result<Values> {
    let (name, attributes): (Name, Attrs) = (cx.attr("name")?, cx.attr_or_default("composite_attributes")?);
    if let Some(name) = name.strip_prefix("chlo.").filter(|&name| name != "composite")
        && let Ok(results) = cx.b.attempt(|b| cx.lowerer.lower_as(b, cx.node, name, &attributes, &cx.inputs))
    {
        return Ok(results);
    }
    let decomposition: Name = cx.attr("decomposition")?;
    cx.lowerer.call(&mut cx.b, &decomposition, &cx.inputs)
}
