//! Writes a model for each core operator in each type and form, for `tests/test_kernels.py` to run on LiteRT.
//!
//! `sweep FOLDER` fills the folder with .tflite files, and prints a line of JSON for each kernel of the table and for
//! each model: its inputs with the evaluator's results, or why it was refused.

mod cases;
mod geometry;

use std::path::Path;

use itertools::Itertools;
use litemill_ir::ops::Bitcast;
use litemill_ir::tensor::Complex32;
use litemill_ir::{Builder, DType, Function, Graph, Result, Role, Shape, Tensor, Type, Value, Values};
use litemill_tflite::{Options, export, legalise, table};

/// The numbers that fill an operand.
#[derive(Clone, Copy)]
enum Fill {
    /// Integers of every magnitude, never zero, and floats near zero.
    Any,
    /// Whole numbers from the first to the last.
    Whole(i64, i64),
    Positive,
    /// Floats with NaN, zeros and infinities among them.
    Special,
}

#[derive(Clone)]
enum Operand {
    /// Of the type under test. A size of `-n` is `n`, and grows from call to call where sizes are open.
    Data(Vec<i32>, Fill),
    /// The same, but a constant unless operands come at run time.
    Weights(Vec<i32>),
    /// Of a type of its own.
    Typed(DType, Vec<i32>, Fill),
    /// A constant, unless operands come at run time.
    Given(Tensor),
}

type Build = Box<dyn Fn(&mut Builder, &[Value]) -> Result<Values>>;

struct Case {
    name: String,
    dtypes: &'static [DType],
    operands: Vec<Operand>,
    build: Build,
}

/// How much of a model is known before it runs.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Form {
    Fixed,
    OpenSizes,
    /// Every size of the data is open, the channels too.
    AllOpen,
    /// The open sizes are 0 in the last call, which must not give what the first one left behind.
    Emptied,
    Unranked,
    RunTimeOperands,
}

impl Form {
    /// What is added to the open sizes in each call.
    fn growths(self) -> &'static [isize] {
        match self {
            Self::Fixed | Self::RunTimeOperands => &[0],
            Self::OpenSizes | Self::AllOpen | Self::Unranked => &[0, 2, 1],
            Self::Emptied => &[0, isize::MIN],
        }
    }
}

const DTYPES: [DType; 16] = {
    use DType::*;
    [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128, Str]
};

/// SplitMix64.
fn scrambled(number: u64) -> u64 {
    let mixed = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb)
}

fn filled(dtype: DType, shape: &[usize], fill: Fill, seed: u64) -> Result<Tensor> {
    let random = (0..shape.iter().product::<usize>() as u64).map(|index| scrambled(seed << 32 | index));
    let fraction = |bits: u64| ((bits >> 40) % 256) as f64 / 64.0 + 1.0 / 64.0;
    let signed = |bits: u64| if bits >> 20 & 1 == 0 { fraction(bits) } else { -fraction(bits) };
    let special = |bits: u64| {
        *[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0].get((bits >> 24) as usize % 8).unwrap_or(&signed(bits))
    };
    let integer = |bits: u64| {
        let width = 8 * dtype.size() as u64;
        Some((bits as i64) >> (64 - width + (bits >> 8) % width / 2 * (bits >> 16 & 1) * 2))
            .filter(|&n| n != 0 && n != -1)
            .unwrap_or(7)
    };
    match (dtype, fill) {
        (DType::Str, _) => {
            Tensor::from_strings(shape, random.map(|bits| "ab".repeat(1 + (bits >> 30) as usize % 5).into()).collect())
        }
        (DType::Bool, _) => Tensor::from_i64s(dtype, shape, random.map(|bits| (bits >> 30 & 1) as i64)),
        (DType::C64, Fill::Any) => Tensor::new(
            shape,
            random.map(|bits| Complex32::new(signed(bits) as f32, signed(bits << 9) as f32)).collect(),
        ),
        (_, Fill::Whole(first, last)) => {
            Tensor::from_i64s(dtype, shape, random.map(|bits| first + (bits >> 30) as i64 % (last - first + 1)))
        }
        _ if dtype.is_integer() => Tensor::from_i64s(dtype, shape, random.map(integer)),
        (_, Fill::Positive) => Tensor::from_f64s(dtype, shape, random.map(fraction)),
        (_, Fill::Special) => Tensor::from_f64s(dtype, shape, random.map(special)),
        (_, Fill::Any) => Tensor::from_f64s(dtype, shape, random.map(signed)),
    }
    .map_err(Into::into)
}

/// The Python binding has no bfloat16, so a model takes and gives its bits.
fn outside_type(dtype: DType) -> DType {
    if dtype == DType::BF16 { DType::U16 } else { dtype }
}

impl Case {
    fn tensors(&self, dtype: DType, growth: isize) -> Result<Vec<Tensor>> {
        let sizes = |shape: &[i32]| {
            shape
                .iter()
                .map(|&n| (n.unsigned_abs() as usize).saturating_add_signed(if n < 0 { growth } else { 0 }))
                .collect_vec()
        };
        let tensor = |(operand, seed): (&Operand, u64)| match operand {
            Operand::Data(shape, fill) => filled(dtype, &sizes(shape), *fill, seed),
            Operand::Weights(shape) => filled(dtype, &sizes(shape), Fill::Any, seed),
            Operand::Typed(dtype, shape, fill) => filled(*dtype, &sizes(shape), *fill, seed),
            Operand::Given(tensor) => Ok(tensor.clone()),
        };
        self.operands.iter().zip(0..).map(tensor).collect()
    }

    /// The shape of each operand that is an input of the model.
    fn input_shapes(&self, tensors: &[Tensor], form: Form) -> Vec<Option<Shape>> {
        let shape = |(operand, tensor): (&Operand, &Tensor)| match operand {
            Operand::Data(shape, _) | Operand::Typed(_, shape, _) => Some(match form {
                Form::Fixed | Form::RunTimeOperands => tensor.shape().into(),
                Form::OpenSizes | Form::Emptied => shape.iter().map(|&size| usize::try_from(size).ok()).collect(),
                Form::AllOpen => Shape::of_rank(shape.len()),
                Form::Unranked => Shape::Unranked,
            }),
            Operand::Weights(_) | Operand::Given(_) if form != Form::RunTimeOperands => None,
            _ => Some(tensor.shape().into()),
        };
        self.operands.iter().zip(tensors).map(shape).collect()
    }

    fn graph(&self, tensors: &[Tensor], shapes: &[Option<Shape>]) -> Result<Graph> {
        let mut graph = Graph::new();
        let body = graph.add_region([]);
        let mut b = Builder::at_end(&mut graph, body);
        let mut operands = Vec::new();
        for (tensor, shape) in tensors.iter().zip(shapes) {
            let to = tensor.dtype();
            let input =
                shape.clone().map(|shape| b.graph_mut().add_argument(body, Type::tensor(outside_type(to), shape)));
            operands.push(match input {
                Some(input) if to == DType::BF16 => b.apply(Bitcast { to }, &[input])?,
                Some(input) => input,
                None => b.tensor(tensor.clone()),
            });
        }
        let mut results = (self.build)(&mut b, &operands)?;
        for result in &mut results {
            if b.dtype(*result) == DType::BF16 {
                *result = b.cast(*result, DType::F32)?;
            }
        }
        b.finish(&results);
        let names = |prefix: &str, count: usize| (0..count).map(|at| format!("{prefix}{at}").into()).collect();
        let role = Role::Entry { inputs: names("x", b.arguments(body).len()), outputs: names("y", results.len()) };
        graph.add_function(Function { name: "main".into(), role, body, attributes: Default::default() })?;
        Ok(graph)
    }

    /// One call as JSON. It fails if the operator is not defined on `dtype`.
    fn call(&self, dtype: DType, form: Form, growth: isize) -> Result<String> {
        let tensors = self.tensors(dtype, growth)?;
        let graph = self.graph(&tensors, &vec![None; tensors.len()])?;
        let results: Vec<_> =
            graph.yielded(graph.functions()[0].body).iter().map(|&result| graph.evaluate(result)).try_collect()?;
        let inputs = tensors.iter().zip(self.input_shapes(&tensors, form)).filter(|(_, shape)| shape.is_some());
        let (inputs, outputs) = (inputs.map(|(tensor, _)| json(tensor)).join(","), results.iter().map(json).join(","));
        Ok(format!(r#"{{"inputs":[{inputs}],"outputs":[{outputs}]}}"#))
    }

    fn model(&self, dtype: DType, form: Form) -> Result<Vec<u8>> {
        let tensors = self.tensors(dtype, 0)?;
        let mut graph = self.graph(&tensors, &self.input_shapes(&tensors, form))?;
        legalise(&mut graph, Options::default())?;
        graph.verify()?;
        export(&graph)?.stream().to_vec()
    }

    fn forms(&self, dtype: DType) -> Vec<Form> {
        let is_open = |operand: &Operand| matches!(operand, Operand::Data(shape, _) | Operand::Typed(_, shape, _) if shape.iter().any(|&n| n < 0));
        let is_constant = |operand: &Operand| matches!(operand, Operand::Weights(_) | Operand::Given(_));
        let has_open_sizes = self.operands.iter().any(is_open);
        // The other types are carried in these.
        let is_plain = matches!(dtype, DType::F32 | DType::I32 | DType::Bool);
        let forms = [
            (Form::Fixed, true),
            (Form::OpenSizes, has_open_sizes),
            (Form::AllOpen, is_plain),
            (Form::Emptied, is_plain && has_open_sizes),
            (Form::Unranked, is_plain),
            (Form::RunTimeOperands, self.operands.iter().any(is_constant)),
        ];
        forms.into_iter().filter_map(|(form, applies)| applies.then_some(form)).collect()
    }
}

fn json(tensor: &Tensor) -> String {
    let data = match tensor.strings() {
        Ok(strings) => strings.iter().map(|string| String::from_utf8_lossy(string)).join(" "),
        Err(_) => tensor.bytes().iter().format_with("", |byte, f| f(&format_args!("{byte:02x}"))).to_string(),
    };
    format!(r#"["{}",{:?},"{data}"]"#, outside_type(tensor.dtype()), tensor.shape())
}

fn main() -> std::io::Result<()> {
    let folder = std::env::args().nth(1).ok_or_else(|| std::io::Error::other("usage: sweep FOLDER"))?;
    for (row, kernel) in table::rows().flat_map(|row| row.kernels.iter().map(move |kernel| (row, kernel))) {
        println!(r#"{{"builtin":"{}","dtype":"{}"}}"#, row.builtin, kernel.dtype);
    }
    for (case, dtype) in cases::all().iter().flat_map(|case| case.dtypes.iter().map(move |&dtype| (case, dtype))) {
        for form in case.forms(dtype) {
            let Ok(calls) =
                form.growths().iter().map(|&growth| case.call(dtype, form, growth)).collect::<Result<Vec<_>>>()
            else {
                continue;
            };
            let name = format!("{}-{dtype}-{form:?}", case.name);
            let outcome = match case.model(dtype, form) {
                Ok(bytes) => {
                    std::fs::write(Path::new(&folder).join(format!("{name}.tflite")), bytes)?;
                    format!(r#""calls":[{}]"#, calls.join(","))
                }
                Err(error) => format!(r#""refusal":{:?}"#, error.to_string()),
            };
            println!(r#"{{"name":"{name}","case":"{}","dtype":"{dtype}","form":"{form:?}",{outcome}}}"#, case.name);
        }
    }
    Ok(())
}
