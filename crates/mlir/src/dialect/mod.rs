//! The dialects that have a syntax of their own. Any other's operations must be in generic form.

mod func;
mod mill;
pub mod stablehlo;
mod tensorflow;
pub(crate) mod tfg;
mod tfr;
mod tfrt;

use litemill_ir::{Error, Result};

use crate::parse::Parser;
use crate::syntax::Operation;

/// Reads what follows an operation's name, up to its location, and fills in the generic form.
pub(crate) type Syntax = for<'a> fn(&mut Parser<'a>, &mut Operation<'a>) -> Result<()>;

/// A dialect's prefix, with the syntax of each operation name after it.
type Dialect = (&'static str, fn(&str) -> Option<Syntax>);

const DIALECTS: &[Dialect] = &[
    ("builtin.", func::builtin_syntax),
    ("func.", func::syntax),
    ("mill.", mill::syntax),
    ("stablehlo.", stablehlo::syntax::syntax),
    ("chlo.", stablehlo::syntax::syntax),
    ("mhlo.", stablehlo::syntax::syntax),
    ("tf_executor.", tensorflow::executor_syntax),
    ("tf_device.", tensorflow::device_syntax),
    ("tfl.", |_| Some(tensorflow::tfl_operator)),
    ("tfg.", tfg::syntax),
    ("tfr.", tfr::syntax),
    ("arith.", tfr::arith_syntax),
    ("scf.", tfr::scf_syntax),
    ("shape.", tfr::shape_syntax),
    ("tfrt.", tfrt::syntax),
    ("tfrt_fallback_async.", tfrt::fallback_syntax),
    ("sdy.", stablehlo::syntax::shardy_syntax),
];

/// `name` with its dialect, which MLIR lets a few operations leave out.
pub(crate) fn qualified(name: &str) -> String {
    match name {
        "module" => "builtin.module".into(),
        "func" | "call" | "return" => format!("func.{name}"),
        _ => name.into(),
    }
}

pub(crate) fn syntax_of(name: &str) -> Result<Syntax> {
    DIALECTS.iter().find_map(|(prefix, syntax)| syntax(name.strip_prefix(prefix)?)).ok_or_else(|| {
        Error::new(format!("the syntax of `{name}` is unknown"))
            .help(format!("write it in generic form: \"{name}\"(operands) {{attributes}} : (types) -> types"))
    })
}

/// Whether an operation only ends its region and gives the results, as `mill.yield` does.
pub(crate) fn is_terminator(name: &str) -> bool {
    matches!(name.split_once('.'), Some((_, "return" | "yield" | "Yield" | "fetch")))
}
