//! Turns a reduction of a dataset into a loop over an iterator.

use litemill_ir::tensor::Bool;
use litemill_ir::{Attr, Builder, DType, Graph, Node, Result, Shape, Tensor, Type, Value, Values};

use crate::functions;
use crate::ops::*;

/// Replaces each `tf.ReduceDataset` with a `tf.WhileRegion` that calls its function for as long as there are elements.
pub fn reduce_to_loop(g: &mut Graph) -> Result<()> {
    crate::executor::to_functional(g)?;
    all_named(g, &["tf.ReduceDataset"]).into_iter().try_for_each(|node| rewrite(g, node))
}

fn rewrite(g: &mut Graph, node: Node) -> Result<()> {
    let (operands, count) = (Values::from(g.operands(node)), g.results(node).len());
    let parameters = g.general_types(g.arguments(functions::callee(g, node)?));
    let yielded = g.yielded(functions::callee(g, node)?).len();
    let fits = operands.len() > count && parameters.len() >= operands.len() && yielded == count;
    require!(g, node, fits, "its function must take the state, an element and the other arguments, and give the state");
    let (dataset, initial, others) = (operands[0], &operands[1..=count], &operands[count + 1..]);
    let element = &parameters[count..parameters.len() - others.len()];
    let state: Vec<Type> = g.results(node).iter().map(|&result| unranked(g, result)).collect();

    let shape = |ty: &Type| Attr::Shape(Box::new(if ty.is_tensor() { ty.shape.clone() } else { Shape::Unranked }));
    let kind = |ty: &Type| if ty.is_tensor() { Attr::Type(ty.dtype) } else { Attr::Opaque(ty.to_string().into()) };
    let described = [
        ("output_shapes", Attr::List(element.iter().map(shape).collect())),
        ("output_types", Attr::List(element.iter().map(kind).collect())),
    ];
    // The function's work goes to the device that the reduction was marked for, and the iterator stays on the host.
    let is_kept = |key: &str| key == "f" || litemill_tf::dialect::DEVICE_MARKS.contains(&key);
    let call =
        op_with(CALL, with_call_defaults(attrs(g, node).iter().filter(|(key, _)| is_kept(key)).cloned().collect()));
    let (flag, stateful) = (Type::scalar(DType::Bool), ("is_stateless", Attr::Bool(false)));
    let carried = [std::slice::from_ref(&flag), &state].concat();

    let b = &mut Builder::before(g, node);
    let iterator = add_one(b, op("tf.AnonymousIteratorV3", described.clone()), &[], Type::opaque("!tf_type.resource"));
    add(b, op("tf.MakeIterator", []), &[dataset, iterator], []);
    let test = b.new_region(carried.clone(), |_, arguments| Ok(arguments[..1].into()))?;
    let body = b.new_region(carried.clone(), |b, arguments| {
        let next = op("tf.IteratorGetNextAsOptional", described);
        let next = add_one(b, next, &[iterator], Type::opaque("!tf_type.variant"));
        let has_value = add_one(b, op("tf.OptionalHasValue", []), &[next], flag);
        let then = b.new_region([], |b, _| {
            let element = add(b, op("tf.OptionalGetValue", []), &[next], element.to_vec());
            Ok(add(b, call, &[&arguments[1..], &element, others].concat(), state.clone()))
        })?;
        let otherwise = b.new_region([], |_, _| Ok(arguments[1..].into()))?;
        let branch = b.foreign(op(IF, [stateful.clone()]), &[has_value], &[then, otherwise], state.clone());
        Ok([&[has_value], b.results(branch)].concat().into())
    })?;
    let start: Vec<Value> = [&[constant(b, Tensor::scalar(Bool::from(true)))], initial].concat();
    let repeat =
        b.foreign(op(WHILE, [stateful, ("shape_invariant", Attr::Bool(true))]), &start, &[test, body], carried);
    replace(g, node, &Values::from(&g.results(repeat)[1..]));
    Ok(())
}
