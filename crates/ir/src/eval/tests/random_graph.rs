//! Graphs of random operators. Operands are drawn loosely, so the kernels also meet many that don't fit.

use litemill_kernels::Generator;
use rustc_hash::FxHashMap;
use strum::VariantArray;

use crate::eval::apply;
use crate::ops::*;
use crate::{Builder, DType, Dim, Float, Graph, Region, Shape, Tensor, Type, Value};

pub struct RandomGraph {
    pub body: Region,
    /// What each value is for one set of inputs.
    pub samples: FxHashMap<Value, Tensor>,
}

pub fn random_tensor(random: &mut Generator, dtype: DType, shape: &[usize]) -> Tensor {
    Tensor::from_i64s(dtype, shape, (0..shape.iter().product()).map(|_| random.below(3) as i64)).unwrap()
}

/// A range from a float's bits would have a billion elements.
pub fn apply_if_cheap(op: &Op, operands: &[Tensor]) -> Option<Vec<Tensor>> {
    let is_far = op.kind() == OpKind::Range && operands[0].splat().is_none_or(|start| start.abs() > 100.0);
    if is_far { None } else { apply(op, operands).ok() }
}

impl RandomGraph {
    pub fn build(random: &mut Generator, attempts: usize) -> (Graph, Self) {
        let mut g = Graph::new();
        let body = g.add_region([]);
        let mut maker =
            Maker { b: Builder::at_end(&mut g, body), random, samples: FxHashMap::default(), pool: Vec::new() };
        for dtype in [DType::F32, DType::F32, DType::I32] {
            let shape = maker.several_up_to(4, |maker| maker.pick(&[0, 1, 1, 2, 2, 3, 4, 4, 4, 6]));
            let dims = shape.iter().map(|&size| if maker.flag() { Dim::Unknown } else { size.into() }).collect();
            let declared = if maker.random.below(10) == 0 { Shape::Unranked } else { dims };
            let input = maker.b.graph_mut().add_argument(body, Type::tensor(dtype, declared));
            maker.samples.insert(input, random_tensor(maker.random, dtype, &shape));
            maker.pool.push(input);
        }
        for _ in 0..attempts {
            let x = maker.pick(&maker.pool.clone());
            let (op, operands) = maker.operator(x);
            let results = maker.add(op, &[&[x], &operands[..]].concat());
            maker.pool.extend(results.into_iter().filter(|result| maker.samples[result].len() < 500));
        }
        let samples = maker.samples;
        (g, Self { body, samples })
    }
}

struct Maker<'a> {
    b: Builder<'a>,
    random: &'a mut Generator,
    samples: FxHashMap<Value, Tensor>,
    pool: Vec<Value>,
}

impl Maker<'_> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.below(choices.len())].clone()
    }

    fn any<T: VariantArray + Clone>(&mut self) -> T {
        self.pick(T::VARIANTS)
    }

    fn flag(&mut self) -> bool {
        self.random.below(2) == 0
    }

    fn several<T>(&mut self, count: usize, mut draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..count).map(|_| draw(self)).collect()
    }

    fn several_up_to<T>(&mut self, most: usize, draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let count = self.random.below(most + 2).min(most);
        self.several(count, draw)
    }

    fn axes(&mut self, rank: usize) -> Vec<usize> {
        (0..rank).filter(|_| self.flag()).collect()
    }

    fn steps(&mut self, count: usize) -> Vec<usize> {
        self.several(count, |maker| maker.pick(&[1, 1, 2, 3]))
    }

    fn padding(&mut self, count: usize) -> Padding {
        let explicit = Padding::Explicit(self.several(count, |maker| [(); 2].map(|()| maker.random.below(3))));
        self.pick(&[Padding::Valid, Padding::Same, explicit])
    }

    /// Adds the operator if both its kernel and its inference accept the operands.
    fn add(&mut self, op: Op, operands: &[Value]) -> Vec<Value> {
        let samples: Vec<Tensor> = operands.iter().map(|operand| self.samples[operand].clone()).collect();
        let Some(tensors) = apply_if_cheap(&op, &samples) else { return Vec::new() };
        let results = self.b.apply_many(op, operands).unwrap_or_default();
        for (result, tensor) in results.iter().zip(tensors) {
            // A folded result is an operand or a constant, which must hold what the kernel gave.
            let folded = self.samples.get(result).or(self.b.constant(*result));
            assert!(
                folded.is_none_or(|folded| folded.shape() == tensor.shape() && folded.to_i64s() == tensor.to_i64s())
            );
            self.samples.insert(*result, tensor);
        }
        results.to_vec()
    }

    fn constant(&mut self, tensor: Tensor) -> Value {
        let value = self.b.tensor(tensor.clone());
        self.samples.insert(value, tensor);
        value
    }

    fn filled(&mut self, dtype: DType, shape: &[usize]) -> Value {
        let tensor = random_tensor(self.random, dtype, shape);
        self.constant(tensor)
    }

    /// One of `choices`, or now and then arithmetic on a size that is known only at run time.
    fn int(&mut self, choices: &[i32]) -> Value {
        let (number, source) = (self.pick(choices), self.pick(&self.pool.clone()));
        let (constant, rank) = (self.constant(Tensor::scalar(number)), self.samples[&source].rank());
        // Inference takes for granted that arithmetic on sizes stays within int32.
        if rank == 0 || number.abs() > 8 || self.random.below(4) > 0 {
            return constant;
        }
        let axis = self.random.below(rank) as i32;
        let operands = [self.add(ShapeOf {}.into(), &[source])[0], self.constant(Tensor::scalar(axis))];
        let size = self.add(Gather { axis: 0, batch_dims: 0 }.into(), &operands)[0];
        let function: BinaryFn = self.pick(&BinaryFn::VARIANTS[..10]);
        let computed = self.add(function.into(), &[size, constant]).pop();
        computed.filter(|result| self.samples[result].splat() < Some(8.0) && self.flag()).unwrap_or(size)
    }

    fn ints(&mut self, count: usize, choices: &[i32]) -> Value {
        let parts = self.several(count, |maker| maker.int(choices));
        self.add(Pack { axis: 0 }.into(), &parts).pop().unwrap_or_else(|| self.filled(DType::I32, &[0]))
    }

    fn amounts(&mut self, rows: usize) -> Value {
        let operands = [self.ints(2 * rows, &[0, 0, 1, 2]), self.constant(Tensor::vector(vec![rows as i32, 2]))];
        self.add(Reshape {}.into(), &operands)[0]
    }

    /// An operator for `x`, and its other operands.
    fn operator(&mut self, x: Value) -> (Op, Vec<Value>) {
        const BOUNDS: [i32; 9] = [0, 0, 1, 2, 5, -1, -2, Slice::END as i32, Slice::START as i32];
        let (dtype, shape) = (self.b.dtype(x), self.samples[&x].shape().to_vec());
        let (rank, last) = (shape.len(), shape.last().copied().unwrap_or(1));
        let (axis, axes, spatial) = (self.random.below(rank), self.axes(rank), rank.saturating_sub(2));
        let (other, scalar) = (self.pick(&self.pool.clone()), self.filled(dtype, &[]));
        let (peer, count) = (self.pick(&[x, other]), 1 + self.random.below(3));
        let mut permutation: Vec<usize> = (0..rank).collect();
        permutation.sort_by_cached_key(|_| self.random.bits());
        let (strides, dilations, padding) = (self.steps(spatial), self.steps(spatial), self.padding(spatial));
        let (activation, layout) = (Activation::None, FilterLayout::WindowInOut);
        macro_rules! one_of {
            ($($op:expr $(=> $($operand:expr),+)?;)*) => {{
                let mut choice = 0..self.random.below([$(stringify!($op)),*].len());
                $(if choice.next().is_none() { return ($op.into(), vec![$($($operand),+)?]); })*
                unreachable!()
            }};
        }
        one_of! {
            ShapeOf {};
            ShapeOf {};
            Range {} => self.int(&[0, 3, 5]), self.int(&[1, 2, -1]);
            self.any::<UnaryFn>();
            self.any::<BinaryFn>() => peer;
            self.any::<BinaryFn>() => self.int(&[-3, -1, 1, 2, 3]);
            self.any::<Comparison>() => peer;
            self.any::<Comparison>() => self.int(&[-1, 0, 1]);
            Select {} => other, other;
            Clamp { min: Float(0.0), max: Float(1.0) };
            Cast { to: self.pick(&[DType::Bool, DType::I32, DType::I64, DType::U8, DType::F32, DType::C64]) };
            Bitcast { to: self.pick(&[DType::I16, DType::I32, DType::I64]) };
            Prelu {} => peer;
            Bucketize { boundaries: vec![Float(1.0)] };
            Reshape {} => self.ints(count, &[-1, -1, 1, 2]);
            Reshape {} => self.add(ShapeOf {}.into(), &[peer])[0];
            ExpandDims { axes };
            Squeeze { axes: vec![axis] };
            Transpose { permutation };
            DynamicTranspose {} => self.ints(rank, &[0, 1]);
            Broadcast {} => self.add(ShapeOf {}.into(), &[other])[0];
            BroadcastShapes {} => self.add(ShapeOf {}.into(), &[other])[0];
            Tile {} => self.ints(rank, &[0, 1, 1, 2]);
            Concat { axis } => peer;
            Split { axis, count } => self.ints(count, &[-1, -1, 0, 1, 2]);
            Pack { axis } => peer;
            Slice {} => self.ints(rank, &BOUNDS), self.ints(rank, &BOUNDS), self.ints(rank, &[1, 1, 2, -1, -3]);
            DynamicSlice {} => self.ints(rank, &[0, 0, 1]), self.ints(rank, &[-1, -1, 1, 2]);
            UpdateSlice {} => peer, self.ints(rank, &BOUNDS);
            Pad {} => self.amounts(rank), scalar;
            MirrorPad { mode: self.any() } => self.amounts(rank);
            Dilate { factors: self.steps(rank) } => scalar;
            Reverse { axes };
            ReverseSequence { axis, batch_axis: 0 } => self.filled(DType::I32, &shape[..rank.min(1)]);
            SpaceToBatch {} => self.ints(count, &[1, 2]), self.amounts(count);
            BatchToSpace {} => self.ints(count, &[1, 2]), self.amounts(count);
            SpaceToDepth { block: count };
            DepthToSpace { block: count };
            Gather { axis, batch_dims: self.random.below(2) } => other;
            GatherNd {} => self.filled(DType::I32, &[2, count - 1]);
            ScatterNd {} => self.filled(DType::F32, &shape[..rank.saturating_sub(1)]), self.ints(last, &[3, 4]);
            SegmentReduce { reduction: self.any() } => self.filled(DType::I32, &shape[..axis]), self.int(&[3]);
            OneHot { axis } => self.int(&[0, 2]), scalar, scalar;
            NonZero {};
            Unique {};
            TopK {} => self.int(&[0, 1, 2]);
            SetDiag {} => self.filled(dtype, &shape[..rank.saturating_sub(1)]);
            Reduce { reduction: self.any(), axes, keep_dims: self.flag() };
            DynamicReduce { reduction: self.any(), keep_dims: self.flag() } => self.ints(count - 1, &[0, 1, -1]);
            ArgReduce { extremum: self.any(), axis, dtype: DType::I32 };
            Cumulative { reduction: self.any(), axis, exclusive: self.flag(), reverse: self.flag() };
            Pool { function: self.any(), window: dilations, strides, padding, activation };
            MatMul { transpose_x: self.flag(), transpose_y: self.flag() } => peer;
            Dense { activation } => self.filled(dtype, &[count, last]), scalar;
            Conv { layout, strides, dilations, padding, activation }
                => self.filled(dtype, &[vec![count; spatial], vec![last.div_ceil(count), 6]].concat()), scalar;
            ConvTranspose { layout, strides, dilations, padding, activation }
                => self.filled(dtype, &[vec![count; spatial], vec![last, last]].concat()), scalar,
                    self.add(ShapeOf {}.into(), &[peer])[0];
            Fft { kind: self.any(), lengths: shape[axis..].to_vec() };
            Softmax { log: self.flag() };
            Normalize { kind: self.any(), epsilon: Float(0.5) };
            Resize { interpolation: self.any(), sampling: self.any() } => self.ints(2, &[1, 3]);
        }
    }
}
