//! Finds long short-term memory layers, and makes each one `Lstm` operator.

mod composite;
mod gates;
mod sequence;

use litemill_ir::rewrite::Rule;
use litemill_ir::{Builder, Result, Tensor, Value, rule};

use composite::lstm_cell_function;
use sequence::lstm_loop;

/// One rule needs composites that are not inlined yet, and the other canonical loops whose lists are not lowered yet.
pub const RULES: &[Rule] = &[rule!(lstm_cell_function: Composite), rule!(lstm_loop: While)];

/// What an `Lstm` takes for an operand that it does without.
fn absent(b: &mut Builder) -> Result<Value> {
    Ok(b.tensor(Tensor::new::<f32>(&[0], Vec::new())?))
}
