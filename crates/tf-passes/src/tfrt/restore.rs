//! From the fallback form back to `tf` operators, which is how that form is evaluated.
//!
//! It takes nothing from the order of the text. An operator runs only when a result or a chain asks for it, and with
//! the attributes that its kernel was created with, so a missing link or a wrong key changes the values.

use litemill_ir::ops::Foreign;
use litemill_ir::{
    Attr, Attrs, Builder, DType, Function, Graph, Name, Node, Region, Result, Role, Shape, Tensor, Type, Value, Values,
    bail, ensure,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::*;
use crate::ops::{CALL, CONST, WHILE, add, all_named, attr, attrs, name, op, op_with};

type Kernels = FxHashMap<i64, Attrs>;

/// Turns every function in fallback form into one of `tf` operators.
pub fn restore(g: &mut Graph) -> Result<()> {
    verify(g)?;
    let kernel = |node| Ok((attr(g, node, "op_key")?, attr(g, node, "op_attrs")?));
    let kernels: Kernels = all_named(g, &[CREATE]).into_iter().map(kernel).collect::<Result<_>>()?;
    let functions: Vec<_> = g.functions().iter().filter(|function| &*function.name != INIT).cloned().collect();
    let restored = functions.into_iter().map(|it| function(g, it, &kernels)).collect::<Result<Vec<_>>>()?;
    g.retain_functions(|_| false);
    restored.into_iter().try_for_each(|function| g.add_function(function))
}

fn is_data(g: &Graph, value: Value) -> bool {
    *g.ty(value) != chain() && *g.ty(value) != Type::opaque(ALLOCATOR)
}

fn data(g: &Graph, values: &[Value]) -> Values {
    values.iter().copied().filter(|&value| is_data(g, value)).collect()
}

/// For a tensor of which the text says nothing. Lowering infers every type afresh.
fn untyped() -> Type {
    Type::tensor(DType::F32, Shape::Unranked)
}

fn recorded(attributes: &Attrs, key: &str) -> Result<Option<Vec<Type>>> {
    let Some(spelled) = attributes.optional::<Vec<Name>>(key)? else { return Ok(None) };
    spelled
        .iter()
        .filter(|ty| &***ty != ALLOCATOR)
        .map(|ty| litemill_mlir::parse_type(ty))
        .collect::<Result<_>>()
        .map(Some)
}

fn function(g: &mut Graph, function: Function, kernels: &Kernels) -> Result<Function> {
    let (arguments, yielded) = (data(g, g.arguments(function.body)), data(g, g.yielded(function.body)));
    let types = match recorded(&function.attributes, ARGUMENT_TYPES)? {
        Some(types) => types,
        None if function.is_entry() && !arguments.is_empty() => bail!("`@{}` lacks `{ARGUMENT_TYPES}`", function.name),
        None => vec![untyped(); arguments.len()],
    };
    if types.len() != arguments.len() {
        bail!("`{ARGUMENT_TYPES}` of `@{}` does not fit its arguments", function.name);
    }
    let named = |names: &[Name], values: &[Value]| {
        names.iter().zip(values).filter(|(_, it)| is_data(g, **it)).map(|it| it.0.clone()).collect()
    };
    let role = match &function.role {
        Role::Entry { inputs, outputs } => Role::Entry {
            inputs: named(inputs, g.arguments(function.body)),
            outputs: named(outputs, g.yielded(function.body)),
        },
        other => other.clone(),
    };
    let body = g.add_region(types);
    let mut values: FxHashMap<Value, Value> = arguments.into_iter().zip(g.arguments(body).iter().copied()).collect();
    let mut b = Builder::at_end(g, body);
    for node in on_demand(&b, function.body) {
        let (operands, results) = (data(&b, b.operands(node)), data(&b, b.results(node)));
        let operands: Values = operands.iter().map(|operand| values[operand]).collect();
        b.set_origin(b.origin(node).clone());
        let restored =
            operator(&mut b, node, &operands, results.len(), kernels).map_err(|error| error.at(b.origin(node)))?;
        values.extend(results.into_iter().zip(restored));
    }
    b.finish(&yielded.iter().map(|result| values[result]).collect::<Values>());
    let attributes = function.attributes.iter().filter(|(key, _)| &**key != ARGUMENT_TYPES).cloned().collect();
    Ok(Function { role, body, attributes, ..function })
}

/// The nodes that the results of `region` need, each after its operands. Chains are followed last.
fn on_demand(g: &Graph, region: Region) -> Vec<Node> {
    let sources = |values: &[Value]| {
        values.iter().filter_map(|&value| g.node_of(value)).map(|node| (node, false)).collect::<Vec<_>>()
    };
    let (mut order, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), sources(g.yielded(region)));
    while let Some((node, is_ready)) = pending.pop() {
        if is_ready {
            order.push(node);
        } else if seen.insert(node) {
            pending.push((node, true));
            pending.extend(sources(g.operands(node)));
        }
    }
    order
}

fn call(callee: Name) -> Foreign {
    op(CALL, [("f", Attr::Symbol(callee))])
}

fn operator(b: &mut Builder, node: Node, operands: &[Value], count: usize, kernels: &Kernels) -> Result<Values> {
    let callee = |key| attr::<Name>(b, node, key);
    let restored = match name(b, node) {
        "tfrt.new.chain" | "tfrt.merge.chains" | CREATE | PREDICATE => return Ok(operands.into()),
        CONSTANT => op_with(CONST, attrs(b, node)),
        "tfrt.call" if &*callee("callee")? == INIT => return Ok(Values::new()),
        "tfrt.call" => call(callee("callee")?),
        "tfrt.cond" => op(
            "tf.If",
            [("then_branch", Attr::Symbol(callee("a_true_fn")?)), ("else_branch", Attr::Symbol(callee("b_false_fn")?))],
        ),
        "tfrt.while" => {
            // The condition is carried last, where a trip gives it.
            let (trip, initial) = (call(callee("body_fn")?), [&operands[1..], &operands[..1]].concat());
            let types: Vec<Type> = initial.iter().map(|&value| crate::ops::unranked(b, value)).collect();
            let test = b.new_region(types.clone(), |_, carried| Ok(carried[count..].into()))?;
            let body = b.new_region(types.clone(), |b, carried| Ok(add(b, trip, &carried[..count], types.clone())))?;
            let repeated = b.foreign(op(WHILE, []), &initial, &[test, body], types);
            return Ok(b.results(repeated).into());
        }
        other if other.starts_with(EXECUTE) => {
            op_with(&callee("op_name")?, kernels[&attr::<i64>(b, node, "op_key")?].clone())
        }
        _ => bail!("it is not in fallback form"),
    };
    let types = match recorded(&attrs(b, node), RESULT_TYPES)? {
        _ if *restored.name == *CONST => vec![Type::of(&restored.attributes.required::<Tensor>("value")?)],
        Some(types) => types,
        None => {
            let dtype = operands.first().map_or(DType::F32, |&first| b.dtype(first));
            let registered = litemill_tf::dialect::result_types(&restored, dtype, count).ok();
            registered.filter(|types| types.len() == count).unwrap_or_else(|| vec![untyped(); count])
        }
    };
    ensure!(types.len() == count, "`{RESULT_TYPES}` does not fit its results");
    Ok(add(b, restored, operands, types))
}
