//! The functions of one float that the runtime has no kernel for.

use litemill_ir::ops::Unary;
use litemill_ir::rewrite::{Edit, Rule, replace};
use litemill_ir::{DType, Graph, Value, require, rule};
use litemill_passes::decompose::special_function;

pub(super) const RULES: &[Rule] = &[rule!(expand_special_function: Unary)];

fn expand_special_function(g: &Graph, root: Value) -> Option<Edit> {
    let (unary, [x]) = g.def::<Unary>(root)?;
    let formula = special_function(unary.function)?;
    require!(g.dtype(x) == DType::F32);
    replace(move |b| formula(b, x).and_then(|y| b.emit(y)))
}
