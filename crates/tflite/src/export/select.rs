//! Picks the builtin for a node, with its operands, options and version, or says why there is none.

use itertools::Itertools;
use litemill_ir::ops::*;
use litemill_ir::quant::Quantization;
use litemill_ir::{DType, Error, Graph, Node, Result, Tensor, Value, Values, bail, ensure};

use super::body::tensor_type;
use super::kernel::{WAY_OUT, builtin_of, data_slots, kernel_type, no_kernel, version};
use super::layers::activation;
use super::shapes::broadcast_rank;
use crate::schema::{self as s, BuiltinOperator as B, BuiltinOptions, TensorType};
use crate::table::{Feature, Version, row};

pub(super) enum Operand {
    Value(Value),
    Constant(Tensor),
    /// What this `Dequantize` reads.
    Stored(Value),
    Bias(Tensor, Quantization),
    Absent,
}

impl Operand {
    pub fn scalar(number: usize) -> Self {
        Self::Constant(Tensor::scalar(int(number)))
    }

    pub fn vector(numbers: impl IntoIterator<Item = i32>) -> Self {
        Self::Constant(Tensor::vector(numbers.into_iter().collect()))
    }

    fn axes(axes: &[usize]) -> Self {
        Self::vector(axes.iter().copied().map(int))
    }
}

/// An axis, count or size as the file holds it. Attributes and tensors' sizes are checked to fit.
pub(super) fn int(number: usize) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}

/// One operator of the file.
pub(super) struct Selection {
    pub builtin: B,
    pub version: Version,
    pub operands: Vec<Operand>,
    /// The node's results, or those of later nodes whose work it does too.
    pub results: Values,
    pub options: BuiltinOptions,
    /// For an integer kernel, how it stores the float results that nothing reads.
    pub unused_results: Option<Quantization>,
}

/// A selection in the making. It starts as the node's builtin on the node's operands.
pub(super) struct Draft<'g> {
    pub g: &'g Graph,
    pub node: Node,
    pub dtype: DType,
    pub builtin: B,
    pub operands: Vec<Operand>,
    pub results: Values,
    pub features: Vec<Feature>,
}

pub(super) fn select(g: &Graph, node: Node) -> Result<Selection> {
    draft(g, node).map_err(|error| error.help(WAY_OUT))
}

fn draft(g: &Graph, node: Node) -> Result<Selection> {
    let (Some(builtin), Some(dtype)) = (builtin_of(g, node), kernel_type(g, node)) else {
        return Err(no_builtin(g, node));
    };
    version(builtin, dtype, &[])?;
    let operands = g.operands(node).iter().copied().map(Operand::Value).collect();
    let mut draft = Draft { g, node, dtype, builtin, operands, results: g.results(node).into(), features: Vec::new() };
    let options = draft.options()?;
    let Draft { builtin, operands, results, mut features, .. } = draft;

    let rank = match g.kind(node).is_elementwise() {
        true => broadcast_rank(g, g.operands(node)),
        false => {
            g.operands(node)[data_slots(g, node)].iter().chain(g.results(node)).filter_map(|&value| g.rank(value)).max()
        }
    };
    if let Some(rank) = rank {
        let limit = row(builtin).max_rank;
        ensure!(rank <= limit, "LiteRT's {builtin} takes tensors up to rank {limit}, not {rank}");
        features.push(Feature::Rank(rank));
    }
    let mut needed = version(builtin, dtype, &features)?;
    if let Op::Cast(Cast { to }) = g.op(node) {
        needed = needed.join(version(builtin, *to, &[])?);
    }
    Ok(Selection { builtin, version: needed, operands, results, options, unused_results: None })
}

fn no_builtin(g: &Graph, node: Node) -> Error {
    let name = match g.op(node) {
        Op::Unary(unary) => unary.function.to_string(),
        Op::Binary(binary) => binary.function.to_string(),
        op => op.kind().to_string(),
    };
    match kernel_type(g, node) {
        Some(dtype) if g.kind(node).is_foldable() => no_kernel(&format!("`{name}`"), dtype),
        _ => Error::new(format!("LiteRT has no builtin for `{name}`")),
    }
}

impl Draft<'_> {
    pub fn value(&self, slot: usize) -> Value {
        self.g.operands(self.node)[slot]
    }

    pub fn needs(&mut self, feature: Feature, is_needed: bool) {
        self.features.extend(is_needed.then_some(feature));
    }

    /// Fails unless the operator is in the one form that its builtin has.
    pub fn expect(&self, holds: bool, form: &str) -> Result<()> {
        ensure!(holds, "LiteRT's {} needs {form}", self.builtin);
        Ok(())
    }

    /// Completes the draft for the node's operator, and gives the builtin's options.
    fn options(&mut self) -> Result<BuiltinOptions> {
        let g = self.g;
        for &slot in int32_slots(g.kind(self.node)) {
            self.expect(g.dtype(self.value(slot)) == DType::I32, "int32 indices and sizes")?;
        }
        Ok(match g.op(self.node) {
            Op::Binary(binary) => return self.binary(binary),
            Op::LeakyRelu(leaky) => s::LeakyReluOptions { alpha: leaky.alpha.0 as f32 }.into(),
            Op::Prelu(_) => {
                self.expect(g.same_shape(self.value(0), self.results[0]), "an input as large as its result")?;
                BuiltinOptions::None
            }
            Op::Gelu(gelu) => s::GeluOptions { approximate: gelu.approximate }.into(),
            Op::Bucketize(bucketize) => {
                s::BucketizeOptions { boundaries: bucketize.boundaries.iter().map(|bound| bound.0 as f32).collect() }
                    .into()
            }
            Op::ShapeOf(_) => s::ShapeOptions { out_type: TensorType::INT32 }.into(),
            &Op::Random(Random { seed, seed2, .. }) => s::RandomOptions { seed, seed2 }.into(),
            &Op::Multinomial(Multinomial { seed, seed2, .. }) => s::RandomOptions { seed, seed2 }.into(),

            Op::ExpandDims(expand) => return self.expand_dims(&expand.axes),
            Op::Squeeze(squeeze) => self.squeeze(&squeeze.axes),
            Op::Transpose(transpose) => self.with(Operand::axes(&transpose.permutation)),
            Op::Broadcast(_) if self.builtin == B::FILL => {
                self.operands.reverse();
                BuiltinOptions::None
            }
            Op::Concat(concat) => s::ConcatenationOptions { axis: int(concat.axis), ..Default::default() }.into(),
            Op::Split(split) => self.split(split),
            Op::Pack(pack) => s::PackOptions { values_count: int(self.operands.len()), axis: int(pack.axis) }.into(),
            Op::Slice(_) => self.slice(),
            Op::UpdateSlice(_) => {
                self.needs(Feature::Int64Indices, g.dtype(self.value(2)) == DType::I64);
                BuiltinOptions::None
            }
            Op::Pad(_) => {
                if g.splat(self.value(2)).is_some_and(|value| value.to_bits() == 0) {
                    self.builtin = B::PAD;
                    self.operands.pop();
                }
                BuiltinOptions::None
            }
            Op::MirrorPad(pad) => {
                let is_reflect = pad.mode == MirrorMode::Reflect;
                s::MirrorPadOptions {
                    mode: if is_reflect { s::MirrorPadMode::REFLECT } else { s::MirrorPadMode::SYMMETRIC },
                }
                .into()
            }
            Op::Reverse(reverse) => {
                self.expect(reverse.axes.iter().tuple_windows().all(|(a, b)| a + 1 == *b), "adjacent axes")?;
                self.with(Operand::axes(&reverse.axes))
            }
            Op::ReverseSequence(reverse) => {
                s::ReverseSequenceOptions { seq_dim: int(reverse.axis), batch_dim: int(reverse.batch_axis) }.into()
            }
            Op::SpaceToBatch(_) | Op::BatchToSpace(_) => {
                self.expect(is_image_with_blocks(g, self.node), "an image with one or two spatial axes")?;
                BuiltinOptions::None
            }
            Op::SpaceToDepth(op) => s::SpaceToDepthOptions { block_size: int(op.block) }.into(),
            Op::DepthToSpace(op) => s::DepthToSpaceOptions { block_size: int(op.block) }.into(),

            Op::Gather(gather) => {
                self.expect(self.dtype != DType::Str || g.rank(self.value(0)) == Some(1), "strings in a vector")?;
                self.needs(Feature::BatchDims, gather.batch_dims > 0);
                s::GatherOptions { axis: int(gather.axis), batch_dims: int(gather.batch_dims) }.into()
            }
            Op::OneHot(one_hot) => s::OneHotOptions { axis: int(one_hot.axis) }.into(),
            Op::Unique(_) => s::UniqueOptions::default().into(),

            Op::Reduce(reduce) => {
                self.operands.push(Operand::axes(&reduce.axes));
                s::ReducerOptions { keep_dims: reduce.keep_dims }.into()
            }
            Op::DynamicReduce(reduce) => s::ReducerOptions { keep_dims: reduce.keep_dims }.into(),
            Op::ArgReduce(arg) => {
                self.expect(matches!(arg.dtype, DType::I32 | DType::I64), "an int32 or int64 result")?;
                self.operands.push(Operand::scalar(arg.axis));
                let output_type = tensor_type(arg.dtype);
                match arg.extremum {
                    Extremum::Max => s::ArgMaxOptions { output_type }.into(),
                    Extremum::Min => s::ArgMinOptions { output_type }.into(),
                }
            }
            &Op::Cumulative(Cumulative { axis, exclusive, reverse, .. }) => {
                self.operands.push(Operand::scalar(axis));
                s::CumsumOptions { exclusive, reverse }.into()
            }
            op => return self.layer(op),
        })
    }

    /// Appends `operand` to a builtin that has no options.
    pub fn with(&mut self, operand: Operand) -> BuiltinOptions {
        self.operands.push(operand);
        BuiltinOptions::None
    }

    fn binary(&self, binary: &Binary) -> Result<BuiltinOptions> {
        let fused_activation_function = activation(binary.activation);
        Ok(match binary.function {
            BinaryFn::Add => s::AddOptions { fused_activation_function, ..Default::default() }.into(),
            BinaryFn::Sub => s::SubOptions { fused_activation_function, ..Default::default() }.into(),
            BinaryFn::Mul => s::MulOptions { fused_activation_function }.into(),
            BinaryFn::Div => s::DivOptions { fused_activation_function }.into(),
            _ if binary.activation.is_none() => BuiltinOptions::None,
            _ => bail!("LiteRT's {} has no activation", self.builtin),
        })
    }
}

/// The operands that the builtin for `kind` takes only as int32.
pub(crate) fn int32_slots(kind: OpKind) -> &'static [usize] {
    use OpKind::*;
    match kind {
        Random => &[0],
        Multinomial | Reshape | DynamicTranspose | OneHot | TopK | DynamicReduce | Resize => &[1],
        Nms => &[2],
        ConvTranspose => &[3],
        ScatterNd => &[0, 2],
        // Its kernel reads both as the type of the first.
        DynamicSlice => &[1, 2],
        SpaceToBatch | BatchToSpace | SegmentReduce => &[1, 2],
        Slice => &[1, 2, 3],
        _ => &[],
    }
}

/// Whether a `SpaceToBatch` or `BatchToSpace` has the rank that its builtin needs.
pub(crate) fn is_image_with_blocks(g: &Graph, node: Node) -> bool {
    let [x, block] = [0, 1].map(|slot| g.operands(node)[slot]);
    match (g.rank(x), g.size(block, 0)) {
        (Some(rank), Some(blocks)) => (3..=4).contains(&rank) && blocks + 2 == rank,
        // The runtime checks what is unknown here.
        (rank, blocks) => rank.is_none_or(|rank| (3..=4).contains(&rank)) && blocks.is_none_or(|blocks| blocks <= 2),
    }
}
