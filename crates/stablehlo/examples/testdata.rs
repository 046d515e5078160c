//! Runs the programs of StableHLO's `testdata` folder on the evaluator, and judges each by its own checks.
//!
//! `cargo run -p litemill-stablehlo --example testdata -- FOLDER...` fails if a result is wrong, or if more than one
//! program in twenty is refused.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use itertools::Itertools;
use litemill_ir::eval::Interpreter;
use litemill_ir::kernels::unary;
use litemill_ir::ops::{Foreign, UnaryFn};
use litemill_ir::{
    Builder, Function, Graph, Mapping, Name, Node, Result, Role, Tensor, Translate, Value, Values, bail,
};

/// Copies a function without its checks, and keeps what they compare.
#[derive(Default)]
struct Checks {
    mapping: Mapping,
    names: Vec<Name>,
    pairs: Values,
}

impl Translate for Checks {
    fn mapping(&mut self) -> &mut Mapping {
        &mut self.mapping
    }

    fn node(&mut self, b: &mut Builder, node: Node, operands: &[Value]) -> Result<Values> {
        let target = b.op(node).get::<Foreign>().and_then(|op| op.attributes.required::<Name>("call_target_name").ok());
        let Some(name) = target.filter(|name| name.starts_with("check.")) else { return self.copy(b, node, operands) };
        self.names.push(name);
        self.pairs.extend_from_slice(operands);
        Ok(operands.into())
    }
}

/// How the program at `path` fails its checks, if it does.
fn run(path: &Path) -> Result<Option<String>> {
    let mut graph = Graph::new();
    litemill_mlir::read_into(&mut graph, &path.to_string_lossy(), &litemill_source::map(path)?.bytes(), "")?;
    let (main, mut checks) = (graph.function("main")?.clone(), Checks::default());
    let body = Builder::at_end(&mut graph, main.body).new_region([], |b, _| {
        checks.region(b, main.body, &[])?;
        Ok(checks.pairs.clone())
    })?;
    if checks.names.is_empty() {
        bail!("it checks nothing");
    }
    let role =
        Role::Entry { inputs: Vec::new(), outputs: (0..checks.pairs.len()).map(|at| at.to_string().into()).collect() };
    graph.set_role("main", Role::Internal)?;
    graph.add_function(Function { name: "checked".into(), role, body, ..main })?;
    litemill_stablehlo::lower(&mut graph)?;
    let results = Interpreter::new(&graph).call("checked", &[])?;
    checks
        .names
        .iter()
        .zip(results.iter().tuples())
        .find_map(|(name, (x, y))| difference(name, x, y).transpose())
        .transpose()
}

/// Each float's place among all those of its type.
fn ordinals(x: &Tensor) -> impl Iterator<Item = i128> {
    x.bytes().chunks(x.dtype().size()).map(|bytes| {
        let (bits, sign) =
            (bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i128::from(byte)), 1 << (8 * bytes.len() - 1));
        if bits < sign { bits } else { sign - bits }
    })
}

fn difference(check: &str, x: &Tensor, y: &Tensor) -> Result<Option<String>> {
    if (x.dtype(), x.shape()) != (y.dtype(), y.shape()) || !x.dtype().real().is_float() {
        return Ok((x != y).then(|| format!("{x:?} is not {y:?}")));
    } else if x.dtype().is_complex() {
        let of_part = |part| difference(check, &unary(part, x)?, &unary(part, y)?);
        return Ok(of_part(UnaryFn::Real)?.or(of_part(UnaryFn::Imag)?));
    }
    let passes = |&(a, b, i, j): &(f64, f64, i128, i128)| {
        a == b
            || a.is_nan() && b.is_nan()
            || match check {
                "check.expect_close" => a.is_finite() && b.is_finite() && (i - j).abs() <= 3,
                "check.expect_almost_eq" => (a - b).abs() <= 1e-3,
                "check.eq" => (a - b).abs() <= 1e-4,
                _ => false,
            }
    };
    let failure =
        itertools::izip!(x.to_f64s()?, y.to_f64s()?, ordinals(x), ordinals(y)).find(|element| !passes(element));
    Ok(failure.map(|(a, b, i, j)| format!("{check}: {a} and {b} are {} floats apart", (i - j).abs())))
}

fn main() -> std::io::Result<ExitCode> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for folder in std::env::args_os().skip(1) {
        paths.extend(std::fs::read_dir(folder)?.map_ok(|entry| entry.path()).collect::<Result<Vec<_>, _>>()?);
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mlir"));
    let (mut wrong, mut refused) = (0, 0);
    for path in paths.iter().sorted() {
        let (count, verdict, why) = match run(path) {
            Ok(None) => continue,
            Ok(Some(why)) => (&mut wrong, "wrong", why),
            Err(error) => (&mut refused, "refused", error.diagnostics()[0].message.clone()),
        };
        *count += 1;
        println!("{verdict} {}: {why}", path.file_name().unwrap_or_default().display());
    }
    println!("{} of {} pass, {wrong} wrong, {refused} refused", paths.len() - wrong - refused, paths.len());
    Ok(if wrong == 0 && refused * 20 <= paths.len() && !paths.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
