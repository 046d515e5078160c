//! One spelling for what the importer and TensorFlow's text say in several.

use litemill_ir::{
    Attr, AttrValue, Builder, DType, Graph, Node, Op, OpKind, Region, Result, Shape, Tensor, Type, Values,
};

use crate::ops::*;

pub fn normalise(g: &mut Graph) -> Result<()> {
    // Users come first, so that a constant sees which of them have become foreign.
    for node in g.all_nodes().into_iter().rev() {
        match g.op(node) {
            Op::Foreign(_) => respell(g, node),
            _ => raise(g, node),
        }
    }
    // Such a declaration says no more than its handles do, unless core operators use it.
    if !g.all_nodes().into_iter().any(|node| matches!(g.kind(node), OpKind::ReadVar | OpKind::AssignVar)) {
        g.variables_mut().retain(|_, variable| variable.initial.is_some());
    }
    Ok(())
}

fn respell(g: &mut Graph, node: Node) {
    let (mut name, mut attributes) = (name(g, node).to_owned(), attrs(g, node));
    match &*name {
        "tf.StatelessIf" | "tf.StatelessCase" | "tf.StatelessWhile" => {
            (name, attributes) = (name.replace("Stateless", ""), attributes.with("is_stateless", Attr::Bool(true)));
        }
        "tf.If" | "tf.Case" | "tf.While" | IF | CASE | WHILE => {
            attributes = attributes.with("is_stateless", Attr::Bool(flag(g, node, "is_stateless")));
            let condition = match &*name {
                IF | CASE => g.operands(node).first(),
                WHILE => g.regions(node).first().and_then(|&test| g.yielded(test).first()),
                _ => None,
            };
            if let Some(&condition) = condition.filter(|&&it| g.ty(it).is_tensor() && g.rank(it).is_none()) {
                g.set_type(condition, Type::scalar(g.dtype(condition)));
            }
        }
        "tf.TensorListReserve" | "tf.EmptyTensorList" => {
            if let Some(dtype) = optional::<DType>(g, node, "element_dtype")
                && *g.ty(g.results(node)[0]) == Type::opaque("!tf_type.variant")
            {
                let element = litemill_mlir::type_name(&Type::tensor(dtype, Shape::Unranked));
                g.set_type(g.results(node)[0], Type::opaque(format!("!tf_type.variant<{element}>")));
            }
        }
        CALL => attributes = with_call_defaults(attributes),
        HANDLE => {
            if let Some(dtype) = optional::<DType>(g, node, "dtype") {
                let shape = optional(g, node, "shape").unwrap_or(Shape::Unranked);
                g.set_type(g.results(node)[0], resource_type(&Type::tensor(dtype, shape)));
            }
        }
        _ if !name.starts_with("tf.") => return,
        _ => {}
    }
    g.set_foreign(node, op_with(&name, attributes));
}

/// Turns calls, and the core operators that the importer makes of constants, into `tf` ones.
fn raise(g: &mut Graph, node: Node) {
    let is_tensorflows = |g: &Graph, user| name(g, user).starts_with("tf") || g.kind(user) == OpKind::Yield;
    let (operands, results) = (Values::from(g.operands(node)), Values::from(g.results(node)));
    let (core, types) = (g.op(node).clone(), g.general_types(&results));
    let is_wanted = results.iter().flat_map(|&result| g.uses(result)).all(|usage| is_tensorflows(g, usage.node));
    let mut b = Builder::before(g, node);
    let raised = match core {
        Op::Call(call) => {
            let attributes = with_call_defaults([("f", Attr::Symbol(call.callee))].into_iter().collect());
            add(&mut b, op_with(CALL, attributes), &operands, types)
        }
        _ if !is_wanted => return,
        Op::Const(constant) => add(&mut b, op(CONST, [("value", constant.value.to_attr())]), &[], types),
        Op::Broadcast(_) => add(&mut b, op("tf.BroadcastTo", []), &operands, types),
        Op::Reshape(_) => add(&mut b, op("tf.Reshape", []), &operands, types),
        Op::Concat(concat) => {
            let axis = constant(&mut b, Tensor::scalar(concat.axis as i32));
            add(&mut b, op("tf.ConcatV2", []), &[&operands[..], &[axis]].concat(), types)
        }
        _ => return,
    };
    replace(g, node, &raised);
}

/// Gives the operators that only hand on what their regions yield exactly those types.
pub fn match_yields(g: &mut Graph) {
    fn visit(g: &mut Graph, region: Region) {
        for node in body(g, region) {
            let regions = g.regions(node).to_vec();
            regions.iter().for_each(|&inner| visit(g, inner));
            let copies = match name(g, node) {
                GRAPH | ISLAND | CLUSTER | LAUNCH | PARALLEL | crate::tfg::TFG_GRAPH => 1,
                REPLICATE => optional(g, node, "n").unwrap_or(1),
                _ => continue,
            };
            let types = regions.iter().flat_map(|&inner| g.general_types(g.yielded(inner)));
            let types: Vec<_> = types.flat_map(|ty| vec![ty; copies]).collect();
            Values::from(g.results(node)).into_iter().zip(types).for_each(|(result, ty)| g.set_type(result, ty));
        }
    }
    crate::functions::bodies(g).into_iter().for_each(|region| visit(g, region));
}
