//! Runs a graph before and after its passes, and compares the values.

use litemill_ir::eval::Interpreter;
use litemill_ir::kernels::{self, Distribution, Generator};
use litemill_ir::tensor::{Bytes, Complex64};
use litemill_ir::{DType, Dim, Function, Graph, Result, Tensor, Type, ensure};

use crate::{Outcome, directives};

/// The attribute of a function without inputs that holds its right results.
const EXPECTED: &str = "test.expected";
const FUEL: u64 = 100_000;

/// What the directives of a part, or else of the file's first comment, ask for.
pub struct Settings {
    pub is_evaluated: bool,
    tolerance: Option<f64>,
    /// For each run, the sizes that open axes get: the first for a last axis, the second for the one before, and so on.
    sizes: Vec<Vec<usize>>,
}

impl Settings {
    pub fn read(part: &str, header: &str) -> Outcome<Self> {
        let setting = |name| [part, header].iter().find_map(|text| directives(text, name).pop());
        if setting("NO-EVAL") == Some("") {
            return Err("NO-EVAL needs its reason".into());
        }
        let run = |sizes: &str| sizes.split('x').rev().map(str::parse).collect::<Result<_, _>>();
        let sizes = setting("SIZES").unwrap_or("1 3 8 2x4x6x5").split_whitespace().map(run).collect::<Result<_, _>>();
        let tolerance = setting("TOLERANCE").map(str::parse).transpose();
        Ok(Self {
            is_evaluated: setting("NO-EVAL").is_none(),
            tolerance: tolerance.map_err(|error| format!("TOLERANCE: {error}"))?,
            sizes: sizes.map_err(|error| format!("SIZES: {error}"))?,
        })
    }
}

/// Checks each entry of `after` against its expected results or against `before`, and says how many were checked.
pub fn compare(before: &Graph, after: &Graph, settings: &Settings) -> Outcome<usize> {
    let mut checked = 0;
    let mut unlabelled = Vec::new();
    for function in before.functions().iter().filter(|function| function.is_entry()) {
        match function.attributes.optional::<Vec<Tensor>>(EXPECTED).map_err(|error| error.to_string())? {
            Some(expected) => {
                let found = call(after, &mut interpreter(after), function, &[]);
                agree(&expected, found, settings).map_err(|cause| format!("@{}: {cause}", function.name))?;
                checked += 1;
            }
            None if settings.is_evaluated => unlabelled.push(function),
            None => {}
        }
    }
    compare_runs(before, after, &unlabelled, settings).map(|()| checked + unlabelled.len())
}

fn compare_runs(before: &Graph, after: &Graph, functions: &[&Function], settings: &Settings) -> Outcome {
    let mut has_run = vec![false; functions.len()];
    let mut refusals = vec![String::new(); functions.len()];
    let mut random = Generator::new(0);
    for sizes in &settings.sizes {
        // Variables last from call to call, so each entry sees what it and the others stored before.
        let mut both = [before, after].map(interpreter);
        for (spread, rank) in [(Spread::Signed, 2), (Spread::Small, 4), (Spread::Positive, 1)] {
            for (index, function) in functions.iter().enumerate() {
                let types = before.arguments(function.body).iter().map(|&argument| before.ty(argument));
                let inputs: Vec<_> = types.map(|ty| spread.input(ty, rank, sizes, &mut random)).collect();
                match call(before, &mut both[0], function, &inputs) {
                    Ok(expected) => {
                        let found = call(after, &mut both[1], function, &inputs);
                        agree(&expected, found, settings)
                            .map_err(|cause| format!("@{}: {cause}\nfor the inputs {inputs:?}", function.name))?;
                        has_run[index] = true;
                    }
                    Err(error) => {
                        refusals[index] = error.to_string();
                        both = [before, after].map(interpreter);
                    }
                }
            }
        }
    }
    has_run.iter().position(|has_run| !has_run).map_or(Ok(()), |index| {
        let (name, refusal) = (&functions[index].name, &refusals[index]);
        Err(format!("@{name} ran on no input: {refusal}\ngive `// SIZES:` that fit, or `// NO-EVAL:` and the reason"))
    })
}

fn interpreter(graph: &Graph) -> Interpreter<'_> {
    Interpreter::new(graph).with_fuel(FUEL)
}

/// Also checks that every tensor on the way has the type that the graph claims for it.
fn call(g: &Graph, interpreter: &mut Interpreter, function: &Function, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    interpreter.observe(&function.name, inputs, &mut |value, tensor| {
        ensure!(g.ty(value).is_compatible(&Type::of(tensor)), "a {} is in fact a {}", g.ty(value), Type::of(tensor));
        Ok(())
    })
}

/// Which numbers an input holds. Between them, most functions find some that are valid indices, divisors or sizes.
#[derive(Clone, Copy)]
enum Spread {
    Signed,
    Small,
    Positive,
}

impl Spread {
    /// `rank` is for a type that has none.
    fn input(self, ty: &Type, rank: usize, sizes: &[usize], random: &mut Generator) -> Tensor {
        let dims = ty.shape.dims().map_or(vec![Dim::Unknown; rank], <[Dim]>::to_vec);
        let mut shape: Vec<_> =
            dims.iter().rev().zip(sizes.iter().cycle()).map(|(dim, &open)| dim.size().unwrap_or(open)).collect();
        shape.reverse();
        let count = shape.iter().product::<usize>() * if ty.dtype.is_complex() { 2 } else { 1 };
        let drawn = random.floats(Distribution::Uniform, DType::F64, &[count]).unwrap().to_f64s().unwrap();
        let (least, span) = match self {
            _ if ty.dtype == DType::Bool => (0.0, 2.0),
            Self::Signed if ty.dtype.is_unsigned_integer() => (0.0, 200.0),
            Self::Signed => (-8.0, 16.0),
            Self::Small if ty.dtype.real().is_float() => (-1.0, 2.0),
            Self::Small => (0.0, 2.0),
            Self::Positive => (1.0, 3.0),
        };
        let numbers = drawn.into_iter().map(|fraction| least + span * fraction);
        match ty.dtype {
            DType::Str => {
                let letter = |number: f64| Bytes::from(vec![b'a' + number.abs() as u8]);
                Tensor::from_strings(&shape, numbers.map(letter).collect())
            }
            dtype if dtype.real().is_float() => {
                Tensor::from_f64s(dtype.real(), &[count], numbers).and_then(|parts| parts.reinterpreted(dtype, &shape))
            }
            dtype => Tensor::from_i64s(dtype, &shape, numbers.map(|number| number.floor() as i64)),
        }
        .unwrap()
    }
}

fn agree(expected: &[Tensor], found: Result<Vec<Tensor>>, settings: &Settings) -> Outcome {
    let found = found.map_err(|error| format!("fails after the passes: {error}"))?;
    if expected.len() != found.len() {
        return Err(format!("has {} results, not {}", found.len(), expected.len()));
    }
    for (index, (expected, found)) in expected.iter().zip(&found).enumerate() {
        if let Some(difference) = difference(expected, found, settings.tolerance) {
            return Err(format!("result {index} {difference}\nexpected {expected:?}\n   found {found:?}"));
        }
    }
    Ok(())
}

/// Floats may differ by `tolerance` times the larger of 1 and their size. All else must be equal, NaN and ∞ included.
fn difference(expected: &Tensor, found: &Tensor, tolerance: Option<f64>) -> Option<String> {
    let dtype = expected.dtype().real();
    if Type::of(expected) != Type::of(found) || !dtype.is_float() {
        return (expected != found).then(|| "differs".into());
    }
    let tolerance = tolerance.unwrap_or(match dtype {
        DType::BF16 => 2e-2,
        DType::F16 => 4e-3,
        DType::F32 => 1e-4,
        _ => 1e-9,
    });
    let is_close = |a: f64, b: f64, size: f64| {
        if a.is_finite() { (a - b).abs() <= tolerance * size.max(1.0) } else { a == b || a.is_nan() && b.is_nan() }
    };
    let [expected, found] = [expected, found].map(|tensor| kernels::cast(tensor, DType::C128).unwrap());
    let [expected, found] = [&expected, &found].map(|tensor| tensor.values::<Complex64>().unwrap());
    let mut pairs = expected.iter().zip(found.iter()).enumerate();
    let (at, (a, b)) = pairs.find(|(_, (a, b))| !is_close(a.re, b.re, a.norm()) || !is_close(a.im, b.im, a.norm()))?;
    let shown = |z: &Complex64| if a.im == 0.0 && b.im == 0.0 { z.re.to_string() } else { z.to_string() };
    Some(format!("has {} for {} at element {at}", shown(b), shown(a)))
}
