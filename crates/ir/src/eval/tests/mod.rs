mod random_graph;

use litemill_kernels::Generator;
use rustc_hash::FxHashMap;

use self::random_graph::{RandomGraph, apply_if_cheap, random_tensor};
use super::Interpreter;
use crate::ops::Comparison;
use crate::{Attrs, Builder, DType, Dim, Function, Graph, Node, OpKind, Result, Role, Tensor, Type, Value, Values};

/// Runs each node that can run when the inputs' open axes have new sizes, and checks all that was inferred of it.
/// Gives how many open sizes and elements were checked.
fn check_inference(g: &Graph, source: &RandomGraph, random: &mut Generator, resizes: bool) -> usize {
    let mut known: FxHashMap<Value, Tensor> = FxHashMap::default();
    let mut symbols: Vec<(Dim, i64)> = Vec::new();
    let mut open = 0;
    let mut check = |value: Value, tensor: &Tensor| {
        let node =
            g.node_of(value).map(|node| (g.op(node), g.operands(node).iter().map(|&x| g.ty(x)).collect::<Vec<_>>()));
        assert!(g.ty(value).is_compatible(&Type::of(tensor)), "{node:?}: {} is {tensor:?}", g.ty(value));
        let sizes =
            g.dims(value).unwrap_or_default().iter().cloned().zip(tensor.shape().iter().map(|&size| size as i64));
        let elements = g.elements(value).into_iter().flat_map(|dims| dims.into_iter().zip(tensor.to_i64s().unwrap()));
        for (dim, actual) in sizes.chain(elements).filter(|(dim, _)| dim.is_known()) {
            match dim.value_given(&symbols) {
                Some(inferred) => assert_eq!(inferred, actual, "{node:?}: {dim:?} in {tensor:?}"),
                None => symbols.push((dim.clone(), actual)),
            }
            open += usize::from(dim.fixed().is_none());
        }
    };
    for &argument in g.arguments(source.body) {
        let mut shape = source.samples[&argument].shape().to_vec();
        for axis in (0..shape.len()).filter(|&axis| resizes && g.size(argument, axis).is_none()) {
            shape[axis] = random.below(7);
        }
        let input =
            if resizes { random_tensor(random, g.dtype(argument), &shape) } else { source.samples[&argument].clone() };
        check(argument, &input);
        known.insert(argument, input);
    }
    for node in g.nodes(source.body) {
        if has_computed_wildcard(g, node, &known) {
            continue;
        }
        let operands: Option<Vec<Tensor>> =
            g.operands(node).iter().map(|operand| known.get(operand).cloned()).collect();
        let Some(results) = operands.and_then(|operands| apply_if_cheap(g.op(node), &operands)) else { continue };
        assert_eq!(results.len(), g.results(node).len());
        for (&value, tensor) in g.results(node).iter().zip(results) {
            check(value, &tensor);
            known.extend((tensor.len() < 10_000).then_some((value, tensor)));
        }
    }
    open
}

/// Inference takes for granted that arithmetic on run-time sizes never gives the -1 that means "the rest", and that
/// such a -1 does not stand beside an open size of zero, where any size would fit.
fn has_computed_wildcard(g: &Graph, node: Node, known: &FxHashMap<Value, Tensor>) -> bool {
    let (OpKind::Reshape | OpKind::DynamicSlice | OpKind::Split, &[.., sizes]) = (g.kind(node), g.operands(node))
    else {
        return false;
    };
    let actual = known.get(&sizes).map_or(Vec::new(), |tensor| tensor.to_i64s().unwrap());
    let is_ambiguous = |size| size == -1 || size == 0 && g.kind(node) == OpKind::Reshape && actual.contains(&-1);
    g.elements(sizes).into_iter().flatten().zip(&actual).any(|(dim, &size)| dim.fixed().is_none() && is_ambiguous(size))
}

#[test]
fn what_is_inferred_is_what_is_evaluated() {
    let (mut kinds, mut open) = (std::collections::BTreeSet::new(), 0);
    for seed in 0..300 {
        let random = &mut Generator::new(seed);
        let (g, source) = RandomGraph::build(random, 80);
        kinds.extend(g.nodes(source.body).map(|node| g.kind(node)));
        open += (0..4).map(|run| check_inference(&g, &source, random, run > 0)).sum::<usize>();
    }
    assert!(kinds.len() >= 50 && open > 10_000, "{open} open sizes in {kinds:?}");
}

fn counter_function(build: impl FnOnce(&mut Builder, &[Value]) -> Result<Values>) -> Graph {
    let mut g = Graph::new();
    let body = g.add_region([Type::scalar(DType::I32)]);
    let arguments = Values::from(g.arguments(body));
    let mut b = Builder::at_end(&mut g, body);
    let results = build(&mut b, &arguments).unwrap();
    b.finish(&results);
    g.add_function(Function { name: "f".into(), role: Role::Internal, body, attributes: Attrs::default() }).unwrap();
    g
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let g = counter_function(|b, x| Ok([(0..30_000).try_fold(x[0], |x, _| b.emit(x + 2))?].into_iter().collect()));
    assert_eq!(Interpreter::new(&g).call("f", &[Tensor::scalar(1)]).unwrap(), [Tensor::scalar(60_001)]);
}

#[test]
fn an_endless_loop_runs_out_of_fuel() {
    let g = counter_function(|b, x| {
        b.while_loop(
            x,
            |b, x| b.apply(Comparison::Eq, &[x[0], x[0]]),
            |b, x| Ok([b.emit(x[0] + 1)?].into_iter().collect()),
        )
    });
    let error = Interpreter::new(&g).with_fuel(100).call("f", &[Tensor::scalar(0)]).unwrap_err();
    assert_eq!(error.to_string(), "the run passed its limit of 100 loop trips and calls");
}
