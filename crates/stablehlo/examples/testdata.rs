//! Runs the programs of StableHLO's `testdata` folder on the evaluator, and judges each by its own checks.
//!
//! `cargo run -p litemill-stablehlo --example testdata -- FOLDER...` fails if a program that StableHLO's own
//! interpreter passes gives a wrong result, or if more than one file in twenty does not pass.

use std::path::PathBuf;
use std::process::ExitCode;

use itertools::Itertools;
use litemill_ir::eval::Interpreter;
use litemill_ir::kernels::unary;
use litemill_ir::ops::{Foreign, UnaryFn};
use litemill_ir::{
    Builder, Error, Function, Graph, Mapping, Name, Node, Result, Role, Tensor, Translate, Value, Values, bail,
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
        let Some(op) = b.op(node).get::<Foreign>().cloned() else { return self.copy(b, node, operands) };
        let name = op.attributes.optional("call_target_name")?.unwrap_or(op.name);
        if !name.starts_with("check.") {
            return self.copy(b, node, operands);
        }
        self.pairs.extend_from_slice(operands);
        if name.ends_with("_const") {
            self.pairs.push(b.tensor(op.attributes.required("value")?));
        }
        self.names.push(name);
        Ok(operands.into())
    }
}

/// How the first module in `text` that fails its checks does so.
fn run_all(text: &str) -> Result<Option<String>> {
    let modules = Source::new("the file", text).split().into_iter().map(|part| run(litemill_mlir::parse(part)?));
    // A wrong module counts even if another is refused.
    let (failures, errors): (Vec<_>, Vec<_>) = modules.filter_map(Result::transpose).partition_result();
    failures.into_iter().next().map_or_else(|| Error::collect(errors).map(|()| None), |why| Ok(Some(why)))
}

fn run(mut graph: Graph) -> Result<Option<String>> {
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
    failures.filter_map(Result::transpose).next().transpose()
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
                "check.eq" | "check.expect_almost_eq_const" => (a - b).abs() <= 1e-4,
                _ => false,
            }
    };
    let failure = itertools::izip!(x.to_f64s()?, y.to_f64s()?, ordinals(x), ordinals(y)).find(|pair| !passes(pair));
    Ok(failure.map(|(a, b, i, j)| format!("{check}: {a} and {b} are {} floats apart", (i - j).abs())))
}

fn main() -> std::io::Result<ExitCode> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for folder in std::env::args_os().skip(1) {
        paths.extend(std::fs::read_dir(folder)?.map_ok(|entry| entry.path()).collect::<Result<Vec<_>, _>>()?);
    }
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mlir"));
    let (mut wrong, mut disabled, mut refused) = (0, 0, 0);
    for path in paths.iter().sorted() {
        let text = std::fs::read_to_string(path)?;
        let (count, verdict, why) = match run_all(&text) {
            Ok(None) => continue,
            Ok(Some(why)) if text.starts_with("// RUN-DISABLED") => (&mut disabled, "disabled", why),
            Ok(Some(why)) => (&mut wrong, "wrong", why),
            Err(error) => (&mut refused, "refused", error.diagnostics()[0].message.clone()),
        };
        *count += 1;
        println!("{verdict} {}: {why}", path.file_name().unwrap_or_default().display());
    }
    let failed = wrong + disabled + refused;
    println!(
        "{} of {} pass; {wrong} wrong, {disabled} miss a check that StableHLO has disabled, {refused} refused",
        paths.len() - failed,
        paths.len()
    );
    Ok(if wrong == 0 && failed * 20 <= paths.len() && !paths.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
