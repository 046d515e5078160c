//! Adds and multiplies by constants, reordered so that the constants fold.

use litemill_ir::ops::*;
use litemill_ir::rewrite::{Edit, replace};
use litemill_ir::{Expr, Graph, Shape, Value, require};

use super::step::{MAX_SCALE, MAX_SHIFT, Step};
use crate::constants::{is_private, magnitude};
use crate::matching::{binary, feeds_step_function, is_wide_float, with_constant};

/// Of two offsets further apart than this, the smaller is an epsilon, which their sum would round away.
const MAX_SHIFT_RATIO: f64 = 1e3;

/// A constant formula, and a bound on its magnitude.
type Bounded = (Expr, f64);

/// `±x * scale + shift`, built up step by step.
struct Affine {
    is_negated: bool,
    scale: Option<Bounded>,
    shift: Option<Bounded>,
    /// Integers wrap, so every order gives the same.
    is_exact: bool,
    /// The shape that the constants broadcast to.
    shape: Shape,
    /// The most elements that the folded constants may have.
    budget: usize,
}

impl Affine {
    fn new(g: &Graph, value: Value) -> Option<Self> {
        const FREE_ELEMENTS: usize = 1024;
        let is_exact = g.dtype(value).is_signed_integer();
        require!(is_exact || is_wide_float(g, value));
        let (shape, budget) = (Shape::scalar(), FREE_ELEMENTS);
        Some(Self { is_negated: false, scale: None, shift: None, is_exact, shape, budget })
    }

    /// Adds a step, unless that would change the rounding by much or make a large constant.
    fn then(&mut self, g: &Graph, step: Step) -> Option<()> {
        if let Step::From(_) | Step::Negate = step {
            self.is_negated ^= true;
            self.shift = self.shift.take().map(|(shift, most)| (-shift, most));
        }
        let Some(constant) = step.constant() else { return Some(()) };
        self.shape = self.shape.broadcast(g.shape(constant))?;
        self.budget = self.budget.max(g.shape(constant).element_count()?);
        require!(is_private(g, constant) && self.shape.element_count()? <= self.budget);
        let most = if self.is_exact { 1.0 } else { magnitude(g, constant)? };
        if let Step::Scale(_) = step {
            let scaled = |(formula, bound): Bounded| (formula * constant, bound * most);
            self.scale = Some(self.scale.take().map_or((constant.into(), most), scaled));
            self.shift = self.shift.take().map(scaled);
        } else {
            let summed = |(formula, bound): Bounded| {
                let is_comparable = bound.max(most) <= MAX_SHIFT_RATIO * bound.min(most);
                (self.is_exact || is_comparable).then(|| (formula + constant, bound + most))
            };
            self.shift = Some(self.shift.take().map_or(Some((constant.into(), most)), summed)?);
        }
        let is_moderate = |&(_, most): &Bounded| (1.0 / MAX_SCALE..=MAX_SCALE).contains(&most);
        let is_benign = self.scale.iter().chain(&self.shift).all(is_moderate) && is_moderate(&(constant.into(), most));
        is_benign.then_some(())
    }

    fn keeps_digits(&self, g: &Graph, result: Value) -> bool {
        let is_small = self.shift.as_ref().is_none_or(|&(_, most)| most <= MAX_SHIFT && !feeds_edge(g, result));
        self.is_exact || (is_small && !feeds_step_function(g, result))
    }

    fn operator_count(&self) -> usize {
        1 + usize::from(self.scale.is_some() && self.shift.is_some())
    }

    fn applied_to(self, x: Expr) -> Expr {
        match (self.scale, self.shift, self.is_negated) {
            (Some((scale, _)), shift, is_negated) => {
                let scaled = x * if is_negated { -scale } else { scale };
                shift.into_iter().fold(scaled, |scaled, (shift, _)| scaled + shift)
            }
            (None, Some((shift, _)), true) => shift - x,
            (None, Some((shift, _)), false) => x + shift,
            (None, None, true) => -x,
            (None, None, false) => x,
        }
    }
}

/// Whether `value` goes into a function whose domain ends, where a sum that just missed zero or one would give NaN.
fn feeds_edge(g: &Graph, value: Value) -> bool {
    use UnaryFn::*;
    g.uses(value).iter().any(|usage| match g.op(usage.node) {
        Op::Unary(unary) => matches!(unary.function, Sqrt | Rsqrt | Log | Log1p | Asin | Acos | Acosh | Atanh | Erfinv),
        op => op.get::<Binary>().is_some_and(|binary| binary.function == BinaryFn::Pow),
    })
}

/// (x * a) * b  →  x * (a * b), (x * a + b) * c  →  x * (a * c) + b * c, and every such run that gets shorter.
pub fn merge_constants(g: &Graph, root: Value) -> Option<Edit> {
    const MAX_STEPS: usize = 3;
    let earlier = |&(x, _): &(Value, Step)| Step::of(g, x).filter(|_| g.has_one_use(x));
    let last = Step::of(g, root).filter(|last| earlier(last).is_some())?;
    let steps: Vec<(Value, Step)> = std::iter::successors(Some(last), earlier).take(MAX_STEPS).collect();
    (2..=steps.len()).find_map(|count| {
        let mut affine = Affine::new(g, root)?;
        steps[..count].iter().rev().try_for_each(|&(_, step)| affine.then(g, step))?;
        require!(affine.operator_count() < count && affine.keeps_digits(g, root));
        let formula = affine.applied_to(steps[count - 1].0.into());
        replace(move |b| b.emit(formula))
    })
}

/// (x + a) + (y + b)  →  (x + y) + (a + b), and so for products.
pub fn constants_together(g: &Graph, root: Value) -> Option<Edit> {
    let (function, step): (_, fn(Value) -> Step) = match binary(g, root, BinaryFn::Add) {
        Some(_) => (BinaryFn::Add, Step::Shift),
        None => (BinaryFn::Mul, Step::Scale),
    };
    let side = |value| with_constant(g, value, function).filter(|_| g.has_one_use(value));
    let [left, right] = binary(g, root, function)?;
    let ((x, first), (y, second)) = (side(left)?, side(right)?);
    let mut affine = Affine::new(g, root)?;
    [first, second].into_iter().try_for_each(|constant| affine.then(g, step(constant)))?;
    require!(affine.keeps_digits(g, root));
    let formula = affine.applied_to(Expr::apply(function, [x.into(), y.into()]));
    replace(move |b| b.emit(formula))
}
