//! Floats other than float32, which the runtime can cast and move but has no arithmetic for.
//!
//! Each such operator is computed in float32, and its result is cast back for whoever needs the original type. The
//! next operator takes the float32 result directly, so only the casts that the model itself holds still round.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, OnFailure, Rewriter, replace};
use litemill_ir::{Builder, DType, Error, Graph, Node, Region, Result, Tensor, Value, Values, require, rule};
use rustc_hash::FxHashMap;

use super::site::{as_int32, holds, only_moves, within_type};
use crate::export::kernel::DEMOTE;

/// floor(float64(a) / float64(b))  →  float64(floor_div(a, b)), and likewise a ceiling and a cast to integers.
fn rounded_integer_ratio(g: &Graph, root: Value) -> Option<Edit> {
    let node = g.node_of(root)?;
    let (ratio, operands) = g.def::<Binary>(g.operands(node)[0])?;
    require!(ratio.function == BinaryFn::Div && ratio.activation.is_none() && g.dtype(operands[0]) == DType::F64);
    let integer = |operand: Value| match g.def::<Cast>(operand) {
        Some((_, [source])) => holds(DType::I32, g.dtype(source)).then_some(source),
        None => g.splat(operand).filter(|&number| f64::from(number as i32) == number).map(|_| operand),
    };
    let (x, y, to) = (integer(operands[0])?, integer(operands[1])?, g.dtype(root));
    let rounding = g.op(node).get::<Unary>().map(|unary| unary.function);
    require!(matches!(rounding, Some(UnaryFn::Floor | UnaryFn::Ceil)) || to.is_integer());
    replace(move |b| {
        let (x, y) = (as_int32(b, x)?, as_int32(b, y)?);
        let quotient = match rounding {
            Some(UnaryFn::Floor) => x.floor_div(y),
            Some(_) => x.floor_div(y) + x.floor_mod(y).not_equal(0).cast(DType::I32),
            None => x / y,
        };
        b.emit(quotient.cast(to))
    })
}

/// How near float32 comes to a stray float64 value: one that is made of constants and narrower types alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Nearness {
    /// It is a float32.
    Exact,
    /// It is intact, and float32 would round it.
    Intact,
    /// It was computed in float32, to within a few roundings. A sum could cancel it down to those.
    Rounded,
    /// As `Rounded`, but it may have overflowed where float64 would not, so nothing may scale it back.
    Final,
}

/// Computes float16 and bfloat16 in float32, and float64 where that is faithful or `demote_float64` allows it.
pub(super) fn compute_in_float32(graph: &mut Graph, demote_float64: bool) -> Result<()> {
    let dtypes =
        || graph.all_nodes().into_iter().flat_map(|node| graph.results(node)).map(|&result| graph.dtype(result));
    if dtypes().any(|dtype| dtype == DType::F64) {
        Rewriter::new(&[rule!(rounded_integer_ratio: Unary | Cast)], OnFailure::Report).run(graph)?;
    }
    let mut pass = Pass { demote_float64, ..Pass::default() };
    let failures = graph.all_nodes().into_iter().filter_map(|node| {
        let origin = graph.origin(node).clone();
        pass.visit(graph, node).err().map(|error| error.at(&origin))
    });
    Error::collect(failures)
}

#[derive(Default)]
struct Pass {
    demote_float64: bool,
    /// The float32 result that each of our own casts was made from.
    computed: FxHashMap<Value, Value>,
    /// The cast to float32 that a region has of any other value.
    converted: FxHashMap<(Value, Region), Value>,
    nearness: FxHashMap<Value, Nearness>,
}

/// The type that stands in for `dtype`, if it needs one.
fn stand_in(dtype: DType) -> Option<DType> {
    match dtype {
        DType::F16 | DType::BF16 | DType::F64 => Some(DType::F32),
        DType::C128 => Some(DType::C64),
        _ => None,
    }
}

impl Pass {
    fn visit(&mut self, g: &mut Graph, node: Node) -> Result<()> {
        let values = || g.operands(node).iter().chain(g.results(node)).map(|&value| g.dtype(value));
        let is_constant = g.results(node).first().is_some_and(|&result| g.is_const(result));
        if is_constant || values().all(|dtype| stand_in(dtype).is_none()) {
            return Ok(());
        }
        let is_double = values().any(|dtype| dtype.real() == DType::F64);
        let kind = g.kind(node);
        let is_plain_reshape = kind.is_reshape() && !is_double && !self.computed.contains_key(&g.operands(node)[0]);
        let computes = !is_plain_reshape
            && (kind.is_foldable() || matches!(kind, OpKind::Random | OpKind::Multinomial))
            && !matches!(kind, OpKind::Cast | OpKind::Bitcast | OpKind::ShapeOf | OpKind::Dequantize);
        if let Some((&Cast { to }, [x])) = g.get::<Cast>(node)
            && let Some(&computed) = self.computed.get(&x).filter(|_| to == DType::F32)
        {
            g.replace_uses(g.results(node)[0], computed);
            return Ok(());
        }
        let nearness = match is_double && !self.demote_float64 {
            true => self.judge(g, node, computes)?,
            false => computes.then_some(Nearness::Rounded),
        };
        nearness.map_or(Ok(()), |nearness| self.demote(g, node, nearness))
    }

    fn demote(&mut self, g: &mut Graph, node: Node, nearness: Nearness) -> Result<()> {
        let (mut op, operands, old) =
            (g.op(node).clone(), Values::from(g.operands(node)), Values::from(g.results(node)));
        if let Op::Random(random) = &mut op {
            random.dtype = DType::F32;
        }
        let mut b = Builder::before(g, node);
        let operands =
            operands.into_iter().map(|operand| self.converted(&mut b, operand)).collect::<Result<Values>>()?;
        let segments = op.get::<SegmentReduce>().map(|segments| (segments.reduction, b.dtype(old[0])));
        let mut results = b.apply_many(op, &operands)?;
        if let Some((reduction, dtype)) = segments {
            results[0] = within_type(&mut b, results[0], reduction, dtype)?;
        }
        for (old, computed) in old.into_iter().zip(results) {
            let new = b.cast(computed, b.dtype(old))?;
            if new != computed {
                self.computed.insert(new, computed);
                self.nearness.insert(new, nearness);
            }
            b.graph_mut().replace_uses(old, new);
        }
        g.erase(node);
        Ok(())
    }

    fn converted(&mut self, b: &mut Builder, value: Value) -> Result<Value> {
        let (key, Some(dtype)) = ((value, b.region()), stand_in(b.dtype(value))) else { return Ok(value) };
        if let Some(&known) = self.computed.get(&value).or(self.converted.get(&key)) {
            return Ok(known);
        }
        // A way through float64 changes nothing but the cost.
        let source =
            b.def::<Cast>(value).filter(|_| b.dtype(value) == DType::F64).map_or(value, |(_, [source])| source);
        let converted = b.cast(source, dtype)?;
        self.converted.insert(key, converted);
        Ok(converted)
    }

    fn nearness_of(&self, g: &Graph, value: Value) -> Option<Nearness> {
        if let Some(&known) = self.nearness.get(&value) {
            return Some(known);
        }
        require!(g.dtype(value) == DType::F64);
        if g.is_const(value) {
            let numbers = g.evaluate(value).ok()?.to_f64s().ok()?;
            let of_number = |number: f64| match number as f32 {
                near if f64::from(near) == number || number.is_nan() => Some(Nearness::Exact),
                near => near.is_normal().then_some(Nearness::Intact),
            };
            return numbers.into_iter().try_fold(Nearness::Exact, |worst, number| Some(worst.max(of_number(number)?)));
        }
        let from = g.dtype(g.def::<Cast>(value)?.1[0]);
        require!(from != DType::C128);
        Some(if from.is_integer() && from.size() > 2 { Nearness::Intact } else { Nearness::Exact })
    }

    /// How near the result of the float64 `node` is in float32, or nothing if it stays in float64.
    fn judge(&mut self, g: &Graph, node: Node, computes: bool) -> Result<Option<Nearness>> {
        let doubles = g.operands(node).iter().filter(|&&operand| g.dtype(operand).real() == DType::F64);
        let known: Vec<_> = doubles.map(|&operand| self.nearness_of(g, operand)).collect();
        let op = g.op(node);
        if let Some(given) = known.iter().copied().collect::<Option<Vec<_>>>().filter(|_| computes) {
            if only_moves(op) {
                self.nearness.extend(g.results(node).iter().map(|&result| (result, worst(&given))));
                return Ok(None);
            }
            if let Some(nearness) = after(g, node, &given) {
                return Ok(Some(nearness));
            }
        }
        let is_harmless = match op {
            Op::Cast(cast) => cast.to.real().is_float() && cast.to.real() != DType::F64,
            Op::Yield(_) => g.parent(node).is_some_and(|region| g.owner(region).is_none()),
            op => op.kind() == OpKind::ShapeOf,
        };
        if !is_harmless && known.into_iter().any(|nearness| nearness >= Some(Nearness::Rounded)) {
            return Err(
                Error::new("LiteRT has no float64 arithmetic, and float32 could change this result").help(DEMOTE)
            );
        }
        Ok(None)
    }
}

fn worst(all: &[Nearness]) -> Nearness {
    all.iter().copied().max().unwrap_or(Nearness::Exact)
}

/// How near float32 comes to the result of `node`, given how near it comes to its float64 operands.
fn after(g: &Graph, node: Node, given: &[Nearness]) -> Option<Nearness> {
    use {BinaryFn::*, UnaryFn::*};
    let worst = worst(given);
    let scaled = (worst < Nearness::Final).then_some(Nearness::Rounded);
    let ordered = Some(if worst == Nearness::Intact { Nearness::Rounded } else { worst });
    let of_exact = |result| (worst == Nearness::Exact).then_some(result);
    let operands = g.operands(node);
    // Rounding a constant this small moves a sum by less than the rounding of a result near one.
    let is_slight = |tensor: &Tensor| tensor.to_f64s().is_ok_and(|all| all.iter().all(|number| number.abs() <= 1.0));
    let is_exact_or_slight =
        |(&operand, &nearness)| nearness == Nearness::Exact || g.constant(operand).is_some_and(is_slight);
    match g.op(node) {
        Op::Random(_) => Some(Nearness::Rounded),
        Op::Unary(Unary { function: Neg | Abs | Sign })
        | Op::Binary(Binary { function: Max | Min, .. })
        | Op::Reduce(Reduce { reduction: Reduction::Max | Reduction::Min, .. }) => ordered,
        Op::Clamp(_) => Some(worst.max(Nearness::Rounded)),
        Op::Binary(Binary { function: Mul, .. }) if !operands.iter().any(|&operand| g.is_const(operand)) => {
            scaled.and(Some(Nearness::Final))
        }
        Op::Unary(Unary { function: Square }) => scaled.and(Some(Nearness::Final)),
        Op::Unary(Unary { function: Sqrt | Rsqrt })
        | Op::Binary(Binary { function: Mul | Div, .. })
        | Op::LeakyRelu(_) => scaled,
        Op::Binary(Binary { function: Add | Sub, .. }) => {
            operands.iter().zip(given).all(is_exact_or_slight).then_some(Nearness::Rounded)
        }
        Op::Unary(Unary { function: Floor | Ceil | Round }) | Op::Compare(_) | Op::ArgReduce(_) | Op::TopK(_) => {
            of_exact(Nearness::Exact)
        }
        Op::Unary(Unary { function: Exp | Expm1 | Sinh | Cosh }) | Op::Binary(Binary { function: Pow, .. }) => {
            of_exact(Nearness::Final)
        }
        Op::Unary(_) | Op::Gelu(_) | Op::Softmax(_) => of_exact(Nearness::Rounded),
        _ => None,
    }
}
