//! Finds what StableHLO can't express, and the sizes that specialising a module could not settle.

use rustc_hash::FxHashSet;

use super::prelude::*;

const CUT: &str = "cut the node off with `--inputs` or `--outputs`";

/// The operators on integer constants that StableHLO's shape refinement folds.
const FOLDED: &str = "add and clamp compare concatenate convert divide maximum minimum multiply or remainder reshape \
                      select sign slice subtract";

pub(super) fn depends_on_values() -> Error {
    Error::new("the shape of its result depends on the values of a tensor, and StableHLO's compilers need to know it")
        .help(format!("make that tensor a constant, give the inputs' shapes with `--shape`, or {CUT}"))
}

/// Why StableHLO has no type like `ty`.
pub(super) fn unfit_type(ty: &Type) -> Option<Error> {
    if !ty.is_tensor() || ty.dtype == DType::Str {
        return Some(Error::new("StableHLO has only tensors of numbers, and no strings or handles").help(CUT));
    }
    ty.shape.rank().is_none().then(|| {
        Error::new("StableHLO has no tensors of unknown rank").help("give the inputs' shapes with `--shape NAME=1,2,3`")
    })
}

/// The inputs and core operators whose types StableHLO lacks. One that only hands such a type on is left out.
pub(super) fn types(g: &Graph) -> Vec<Error> {
    let unfit = |values: &[Value]| values.iter().find_map(|&value| unfit_type(g.ty(value)));
    let mut errors = Vec::new();
    for function in g.functions() {
        let litemill_ir::Role::Entry { inputs, .. } = &function.role else { continue };
        let input = |(name, &x): (&Name, &Value)| Some(unfit(&[x])?.context(format!("the input `{name}`")));
        errors.extend(izip!(inputs, g.arguments(function.body)).filter_map(input));
    }
    for node in g.all_nodes() {
        let (constants, computed): (Vec<Value>, Vec<Value>) = g.operands(node).iter().partition(|&&x| g.is_const(x));
        if g.results(node).first().is_some_and(|&result| g.is_const(result)) || unfit(&computed).is_some() {
            continue;
        }
        let error = match g.op(node) {
            Op::Foreign(op) if super::collectives::kind(op).is_none() => {
                Some(Error::new("StableHLO has no operators for it").help(CUT))
            }
            _ => unfit(&constants).or_else(|| unfit(g.results(node))).or_else(|| changing_shape(g, node)),
        };
        errors.extend(error.map(|error| error.at(g.origin(node))));
    }
    errors
}

/// Specialising gives each value of a loop or a branch one shape.
fn changing_shape(g: &Graph, node: Node) -> Option<Error> {
    let (pairs, what) = match (g.kind(node), g.regions(node)) {
        (OpKind::If, &[then, otherwise]) => (vec![[g.yielded(then), g.yielded(otherwise)]], "branch to branch"),
        (OpKind::While, &[_, body]) => {
            (vec![[g.operands(node), g.yielded(body)], [g.arguments(body), g.yielded(body)]], "trip to trip")
        }
        _ => return None,
    };
    let differ = |(a, b): (&Dim, &Dim)| a != b && (a.is_at_most(b) || b.is_at_most(a));
    let changes = |(&a, &b): (&Value, &Value)| izip!(dims(g.ty(a)), dims(g.ty(b))).any(differ);
    pairs.into_iter().any(|[before, after]| izip!(before, after).any(changes)).then(|| {
        Error::new(format!("a value's shape changes from {what}, and StableHLO's compilers need one shape"))
            .help(format!("give the inputs' shapes with `--shape`, or {CUT}"))
    })
}

/// The StableHLO operators whose sizes don't follow from the shapes of the inputs.
pub(super) fn sizes(g: &Graph) -> Vec<Error> {
    let (mut settled, mut errors) = (FxHashSet::<Value>::default(), Vec::new());
    let folded: FxHashSet<&str> = FOLDED.split_whitespace().collect();
    for node in g.all_nodes() {
        let (operands, results) = (g.operands(node), g.results(node));
        let are_settled = |values: &[Value]| values.iter().all(|x| g.is_const(*x) || settled.contains(x));
        let name = hlo_name(g, node).unwrap_or_default();
        let sizes = match (name, operands) {
            ("real_dynamic_slice", &[_, start, limit, _]) => match hlo_operands(g, limit, "add") {
                Some([first, lengths]) if *first == start => std::slice::from_ref(lengths),
                _ => &operands[1..],
            },
            ("dynamic_pad", _) => &operands[2..],
            ("dynamic_reshape" | "dynamic_broadcast_in_dim" | "dynamic_iota" | "dynamic_gather" | "rng", _) => {
                &operands[operands.len().saturating_sub(1)..]
            }
            _ => &[],
        };
        if !are_settled(sizes) {
            errors.push(depends_on_values().at(g.origin(node)));
        }
        let is_whole = |&x: &Value| g.dtype(x).is_integer() || g.dtype(x) == DType::Bool;
        let is_splat = name == "broadcast_in_dim" && g.shape(operands[0]).element_count() == Some(1);
        let folds = (folded.contains(name) || is_splat) && operands.iter().chain(results).all(is_whole);
        // Core operators that are left are reported already, or wait for such a one.
        let is_left = g.kind(node).is_foldable();
        if name == "get_dimension_size" || is_left || folds && are_settled(operands) {
            settled.extend(results);
        }
    }
    errors
}
