//! Quantized tensors, and what a target's kernels ask of them.
//!
//! A quantized value is a plain integer tensor, and the `Quantize` that makes it or the `Dequantize` that reads it says
//! what it means. Every other operator stays in float32, and a target picks its kernel from the surroundings:
//!
//! | Graph | Kernel |
//! |---|---|
//! | `Quantize(op(Dequantize(x), …))` | integer; a layer's bias may be any constant |
//! | `layer(RoundDynamic(x), Dequantize(w), bias)`, `Gather(Dequantize(table), rows)` | hybrid |
//! | `op(…, Dequantize(w), …)` | float, on weights that are stored small |

pub use litemill_kernels::{Granularity, Quantization, Rounding, Storage};

use crate::ops::{Dequantize, Quantize};
use crate::{Attr, AttrValue, Attrs, Builder, DType, Graph, Result, Tensor, Value};

/// The name of a `Composite` that rounds its one operand to a grid in float arithmetic, as models do in training. Its
/// attribute `grid` is the [`Quantization`] that does the same, if there is one.
pub const FAKE_QUANT: &str = "litemill.fake_quant";

/// How an integer kernel ties the scales and zero points of its operands and results.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scales {
    /// All are the same.
    Shared,
    /// Each has its own, but no operand's scale is more than `max_ratio` times the result's.
    Free { max_ratio: f32 },
    /// The result has these.
    Result { scale: f32, zero_point: i64 },
    /// The operands are an input, symmetric int8 weights with a scale for each index of `axis`, and a bias. The scales
    /// of the first two multiply to the bias's, which is at most `max_ratio` times the result's.
    Layer { axis: usize, max_ratio: f32 },
    /// An `Lstm`: the hidden state shares the grid of the output, the cell state is int16 in steps of a power of two
    /// from 2⁻¹⁵ to 2⁻⁹, and each gate's weights have one scale.
    Recurrent,
}

/// A target's way to compute a node on integers.
#[derive(Debug, Clone, PartialEq)]
pub struct IntegerKernel {
    /// The positions of the operands that it takes quantized. A layer's bias is not among them.
    pub slots: Vec<usize>,
    pub scales: Scales,
    pub flaw: Option<Flaw>,
}

/// How an integer kernel is worse than computing in float and rounding the result.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flaw {
    /// It first rounds its operand to multiples of this.
    OperandStep(f32),
    /// At these sizes it must not be used, since it could do this.
    Unsound(&'static str),
}

impl Flaw {
    pub fn is_unsound(self) -> bool {
        matches!(self, Self::Unsound(_))
    }
}

impl Graph {
    /// The stored tensor behind `value` and its meaning, if `value` is a `Dequantize`.
    pub fn dequantized(&self, value: Value) -> Option<(Value, &Quantization)> {
        self.def::<Dequantize>(value).map(|(op, [stored])| (stored, &op.from))
    }

    /// The result and the meaning of the `Quantize` that is the only user of `value`.
    pub fn only_quantized(&self, value: Value) -> Option<(Value, &Quantization)> {
        let user = self.uses(value).first().filter(|_| self.has_one_use(value))?.node;
        self.op(user).get::<Quantize>().map(|op| (self.results(user)[0], &op.to))
    }
}

impl Builder<'_> {
    /// Stores each element of `x` as the nearest point of the grid `to`.
    pub fn quantize(&mut self, x: Value, to: Quantization) -> Result<Value> {
        self.apply(Quantize { to, rounding: Rounding::Nearest }, &[x])
    }

    pub fn dequantize(&mut self, stored: Value, from: Quantization) -> Result<Value> {
        self.apply(Dequantize { from }, &[stored])
    }

    /// What [`quantize`](Self::quantize) gives, for a target that has no kernel for it.
    pub fn quantize_by_arithmetic(&mut self, x: Value, to: &Quantization) -> Result<Value> {
        if to.storage == Storage::Float16 {
            return self.cast(x, DType::F16);
        }
        let ([scales, zero_points], (least, greatest)) = (grid(self, x, to)?, to.storage.range());
        // The greatest int32 rounds up as a float, and would overflow on its way back.
        let high = if greatest > 1 << f32::MANTISSA_DIGITS { (greatest as f32).next_down() } else { greatest as f32 };
        self.emit(((x / scales).round() + zero_points).clamped(least as f64, high.into()).cast(to.storage.dtype()))
    }

    /// What [`dequantize`](Self::dequantize) gives, for a target that has no kernel for it.
    pub fn dequantize_by_arithmetic(&mut self, x: Value, from: &Quantization) -> Result<Value> {
        let [scales, zero_points] = grid(self, x, from)?;
        self.emit((x.cast(DType::F32) - zero_points) * scales)
    }
}

/// The scales and zero points of `x` as float constants that broadcast against it.
fn grid(b: &mut Builder, x: Value, meaning: &Quantization) -> Result<[Value; 2]> {
    let (shape, repeats) = match meaning.granularity {
        Granularity::Tensor => (Vec::new(), 1),
        Granularity::Axis(axis) => ([vec![meaning.scales.len()], vec![1; b.known_rank(x)? - axis - 1]].concat(), 1),
        Granularity::Blocks(size) => {
            ((0..b.known_rank(x)?).map(|axis| b.known_size(x, axis)).collect::<Result<_>>()?, size)
        }
    };
    let grids =
        meaning.grids().flat_map(|(scale, zero_point)| std::iter::repeat_n((scale, zero_point as f32), repeats));
    let (scales, zero_points) = grids.unzip();
    Ok([b.tensor(Tensor::new(&shape, scales)?), b.tensor(Tensor::new(&shape, zero_points)?)])
}

impl AttrValue for Quantization {
    fn to_attr(&self) -> Attr {
        let granularity = match self.granularity {
            Granularity::Tensor => None,
            Granularity::Axis(axis) => Some(("axis", axis.to_attr())),
            Granularity::Blocks(size) => Some(("block", size.to_attr())),
        };
        let entries = [
            ("storage", self.storage.to_attr()),
            ("scales", Tensor::vector(self.scales.to_vec()).to_attr()),
            ("zero_points", Tensor::vector(self.zero_points.to_vec()).to_attr()),
        ];
        Attr::Dict(entries.into_iter().chain(granularity).collect())
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        let entries = Attrs::from_attr(attr)?;
        let granularity = match (entries.optional("axis").ok()?, entries.optional("block").ok()?) {
            (None, None) => Granularity::Tensor,
            (Some(axis), None) => Granularity::Axis(axis),
            (None, Some(size)) => Granularity::Blocks(size),
            (Some(_), Some(_)) => return None,
        };
        Some(Self {
            storage: entries.required("storage").ok()?,
            granularity,
            scales: entries.required::<Tensor>("scales").ok()?.values().ok()?.into(),
            zero_points: entries.required::<Tensor>("zero_points").ok()?.to_i64s().ok()?.into(),
        })
    }
}
