//! Runs the programs of StableHLO's `testdata` folder on the evaluator, and judges each by its own checks.
//!
//! `cargo run -p litemill-stablehlo --example testdata -- FOLDER...` fails if a result is wrong, or if more than one
//! program in twenty is refused or misses its check by rounding.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use itertools::Itertools;
use litemill_ir::eval::Interpreter;
use litemill_ir::kernels::unary;
use litemill_ir::ops::{Foreign, UnaryFn};
use litemill_ir::{
    Builder, DType, Function, Graph, Mapping, Name, Node, Result, Role, Tensor, Translate, Value, Values, bail,
};
use litemill_mlir::Source;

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

/// How a program fails its checks.
struct Failure {
    /// Whether no element is off by more than a few roundings of the largest, as summing in another order makes it.
    is_rounding: bool,
    why: String,
}

/// The worst failure among the modules in the file at `path`.
fn run_file(path: &Path) -> Result<Option<Failure>> {
    let text = std::fs::read_to_string(path).map_err(|error| litemill_source::unreadable(path, &error))?;
    let modules = Source::new("the file", &text).split().into_iter().map(|part| run(litemill_mlir::parse(part)?));
    Ok(worst(modules.collect::<Result<Vec<_>>>()?))
}

fn worst(failures: impl IntoIterator<Item = Option<Failure>>) -> Option<Failure> {
    failures.into_iter().flatten().min_by_key(|failure| failure.is_rounding)
}

fn run(mut graph: Graph) -> Result<Option<Failure>> {
    let Some(main) = graph.functions().iter().find(|function| function.is_entry()).cloned() else {
        bail!("it has no entry")
    };
    let mut checks = Checks::default();
    let body = Builder::at_end(&mut graph, main.body).new_region([], |b, _| {
        checks.region(b, main.body, &[])?;
        Ok(checks.pairs.clone())
    })?;
    if checks.names.is_empty() {
        bail!("it checks nothing");
    }
    let role =
        Role::Entry { inputs: Vec::new(), outputs: (0..checks.pairs.len()).map(|at| at.to_string().into()).collect() };
    graph.set_role(&main.name, Role::Internal)?;
    graph.add_function(Function { name: "checked".into(), role, body, ..main })?;
    litemill_stablehlo::lower(&mut graph)?;
    let results = Interpreter::new(&graph).call("checked", &[])?;
    let failures = checks.names.iter().zip(results.iter().tuples()).map(|(name, (x, y))| difference(name, x, y));
    Ok(worst(failures.collect::<Result<Vec<_>>>()?))
}

/// Each float's place among all those of its type.
fn ordinals(x: &Tensor) -> impl Iterator<Item = i128> {
    x.bytes().chunks(x.dtype().size()).map(|bytes| {
        let (bits, sign) =
            (bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i128::from(byte)), 1 << (8 * bytes.len() - 1));
        if bits < sign { bits } else { sign - bits }
    })
}

fn difference(check: &str, x: &Tensor, y: &Tensor) -> Result<Option<Failure>> {
    if (x.dtype(), x.shape()) != (y.dtype(), y.shape()) || !x.dtype().real().is_float() {
        return Ok((x != y).then(|| Failure { is_rounding: false, why: format!("{x:?} is not {y:?}") }));
    } else if x.dtype().is_complex() {
        let of_part = |part| difference(check, &unary(part, x)?, &unary(part, y)?);
        return Ok(worst([of_part(UnaryFn::Real)?, of_part(UnaryFn::Imag)?]));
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
    let failures =
        itertools::izip!(x.to_f64s()?, y.to_f64s()?, ordinals(x), ordinals(y)).filter(|element| !passes(element));
    let largest = y.to_f64s()?.into_iter().filter(|b| b.is_finite()).fold(0.0, |largest, b| b.abs().max(largest));
    let epsilon = match x.dtype() {
        DType::F64 => f64::EPSILON,
        DType::F32 => f32::EPSILON.into(),
        _ => 0.0,
    };
    Ok(worst(failures.map(|(a, b, i, j)| {
        let why = format!("{check}: {a} and {b} are {} floats apart", (i - j).abs());
        Some(Failure { is_rounding: check != "check.expect_eq" && (a - b).abs() <= 16.0 * epsilon * largest, why })
    })))
}

fn main() -> std::io::Result<ExitCode> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for folder in std::env::args_os().skip(1) {
        paths.extend(std::fs::read_dir(folder)?.map_ok(|entry| entry.path()).collect::<Result<Vec<_>, _>>()?);
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mlir"));
    let (mut wrong, mut inexact, mut refused) = (0, 0, 0);
    for path in paths.iter().sorted() {
        let (count, verdict, why) = match run_file(path) {
            Ok(None) => continue,
            Ok(Some(Failure { is_rounding: true, why })) => (&mut inexact, "inexact", why),
            Ok(Some(Failure { why, .. })) => (&mut wrong, "wrong", why),
            Err(error) => (&mut refused, "refused", error.diagnostics()[0].message.clone()),
        };
        *count += 1;
        println!("{verdict} {}: {why}", path.file_name().unwrap_or_default().display());
    }
    let failed = wrong + inexact + refused;
    println!("{} of {} pass; {wrong} wrong, {inexact} inexact, {refused} refused", paths.len() - failed, paths.len());
    Ok(if wrong == 0 && failed * 20 <= paths.len() && !paths.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
