//! Local rewrites: a rule looks at a graph without changing it, and may answer with an edit.
//!
//! ```
//! use litemill_ir::ops::{Unary, UnaryFn};
//! use litemill_ir::rewrite::{Edit, Rule, replace_with};
//! use litemill_ir::{Graph, Value, require, rule};
//!
//! /// -(-x)  →  x
//! fn double_negation(g: &Graph, root: Value) -> Option<Edit> {
//!     let (outer, [inner]) = g.def::<Unary>(root)?;
//!     let (inner, [x]) = g.def::<Unary>(inner)?;
//!     require!(outer.function == UnaryFn::Neg && inner.function == UnaryFn::Neg);
//!     replace_with(x)
//! }
//!
//! const RULES: &[Rule] = &[rule!(double_negation: Unary)];
//! assert_eq!(RULES[0].name(), "double-negation");
//! ```

mod driver;

pub use driver::{OnFailure, Rewriter};

use crate::{Builder, Graph, OpKind, Result, Value, Values};

/// Builds, just before the root, the values that replace its results.
pub struct Edit(Box<Build>);

type Build = dyn FnOnce(&mut Builder) -> Result<Values>;

/// Replaces the root's one result.
pub fn replace(build: impl FnOnce(&mut Builder) -> Result<Value> + 'static) -> Option<Edit> {
    replace_all(|b| Ok([build(b)?].into_iter().collect()))
}

/// Replaces the root's one result with a value that exists.
pub fn replace_with(value: Value) -> Option<Edit> {
    replace(move |_| Ok(value))
}

/// Replaces each of the root's results.
pub fn replace_all(build: impl FnOnce(&mut Builder) -> Result<Values> + 'static) -> Option<Edit> {
    Some(Edit(Box::new(build)))
}

/// Leaves a rule, or any function that returns an `Option`, unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr) => {{
        let holds: bool = $condition;
        if !holds {
            return None;
        }
    }};
}

/// A rewrite, and the operators that it starts from. Write one with [`rule!`](crate::rule).
#[derive(Clone, Copy)]
pub struct Rule {
    /// The name of `find`.
    pub function_name: &'static str,
    /// The kinds of node that it is tried on; all, if there are none.
    pub roots: &'static [OpKind],
    /// Takes the root's first result.
    pub find: fn(&Graph, Value) -> Option<Edit>,
}

impl Rule {
    /// The name that users know it by.
    pub fn name(&self) -> String {
        self.function_name.replace('_', "-")
    }
}

/// `rule!(function: Conv | Dense)` tries `function` on those kinds of node, and `rule!(function)` on all.
#[macro_export]
macro_rules! rule {
    ($function:ident $(: $($root:ident)|+)?) => {
        $crate::rewrite::Rule {
            function_name: stringify!($function),
            roots: &[$($($crate::OpKind::$root),+)?],
            find: $function,
        }
    };
}
