//! The operators that the sweep tries, each at the edges where a builtin might differ from it.

use itertools::iproduct;
use litemill_ir::ops::*;
use litemill_ir::{Builder, DType, Float, Name, Result, Tensor, Value, Values, Variable};

use crate::Fill::*;
use crate::Operand::{self, *};
use crate::{Case, DTYPES, geometry};

pub struct Cases {
    all: Vec<Case>,
    /// The types that the cases added from now on are tried in.
    pub dtypes: &'static [DType],
}

impl Cases {
    pub fn op(&mut self, name: impl ToString, op: impl Into<Op>, operands: impl Into<Vec<Operand>>) {
        let op = op.into();
        self.many(name, operands, move |b, operands| b.apply_many(op.clone(), operands));
    }

    pub fn one(
        &mut self,
        name: impl ToString,
        operands: impl Into<Vec<Operand>>,
        build: impl Fn(&mut Builder, &[Value]) -> Result<Value> + 'static,
    ) {
        self.many(name, operands, move |b, operands| Ok(Values::from_slice(&[build(b, operands)?])));
    }

    fn many(
        &mut self,
        name: impl ToString,
        operands: impl Into<Vec<Operand>>,
        build: impl Fn(&mut Builder, &[Value]) -> Result<Values> + 'static,
    ) {
        self.all.push(Case {
            name: name.to_string(),
            dtypes: self.dtypes,
            operands: operands.into(),
            build: Box::new(build),
        });
    }
}

pub fn data(shape: &[i32]) -> Operand {
    Data(shape.into(), Any)
}

pub fn small(shape: &[i32]) -> Operand {
    Data(shape.into(), Whole(0, 5))
}

pub fn ints(numbers: &[i32]) -> Operand {
    Given(Tensor::vector(numbers.to_vec()))
}

fn longs(numbers: &[i64]) -> Operand {
    Given(Tensor::vector(numbers.to_vec()))
}

fn int(number: i32) -> Operand {
    Given(Tensor::scalar(number))
}

fn pairs(rows: &[[i32; 2]]) -> Operand {
    Given(Tensor::new(&[rows.len(), 2], rows.concat()).expect("the rows have two numbers"))
}

fn indices(dtype: DType, shape: &[i32], first: i64, last: i64) -> Operand {
    Typed(dtype, shape.into(), Whole(first, last))
}

pub fn all() -> Vec<Case> {
    let mut cases = Cases { all: Vec::new(), dtypes: &[] };
    for add in [unary, binary, layout, slices, indexing, reductions, layers, geometry::windows, geometry::random] {
        cases.dtypes = &DTYPES;
        add(&mut cases);
    }
    cases.all
}

fn unary(c: &mut Cases) {
    use UnaryFn::*;
    for function in
        [Abs, Neg, Sign, Square, Exp, Sin, Cos, Tanh, Floor, Ceil, Round, Sigmoid, Elu, HardSwish, Not, Real, Imag]
    {
        c.op(function, function, [data(&[-3, 7])]);
    }
    for function in [Sqrt, Rsqrt, Log] {
        c.op(function, function, [Data(vec![-3, 7], Positive)]);
    }
    for function in [IsNan, IsInf, IsFinite, Sign] {
        c.op(format!("{function}_special"), function, [Data(vec![40], Special)]);
    }
    for (at, (min, max)) in
        [(0.0, f64::INFINITY), (0.0, 6.0), (-1.0, 1.0), (0.0, 1.0), (-0.5, 2.0), (f64::NEG_INFINITY, 1.0)]
            .into_iter()
            .enumerate()
    {
        c.op(format!("clamp_{at}"), Clamp { min: Float(min), max: Float(max) }, [data(&[-9])]);
    }
    for to in DTYPES {
        c.op(format!("cast_to_{to}"), Cast { to }, [Data(vec![30], Positive)]);
    }
    for to in [DType::I8, DType::U16, DType::I32, DType::I64] {
        c.one(format!("bitcast_to_{to}"), [small(&[3, 16])], move |b, x| {
            let rows = b.reshape(x[0], [-1, (to.size() / b.dtype(x[0]).size()).max(1) as i64])?;
            b.apply(Bitcast { to }, &[rows])
        });
    }
    c.op("tanh_rank_7", Tanh, [data(&[-2, 1, 2, 1, -2, 1, 3])]);
    c.op("leaky_relu", LeakyRelu { alpha: Float(-1.5) }, [data(&[-9])]);
    c.op("gelu", Gelu { approximate: false }, [data(&[-9])]);
    c.op("gelu_approximate", Gelu { approximate: true }, [data(&[-9])]);
    c.op("bucketize", Bucketize { boundaries: [-1.0, 2.0, 2.0, 4.5].map(Float).into() }, [small(&[-20])]);
    c.one("shape", [data(&[-2, 3])], |b, x| b.shape_of(x[0]));
    c.one("range_of_whole_steps", [Data(vec![], Whole(5, 9))], |b, limit| {
        let dtype = b.dtype(limit[0]);
        let operands = [b.scalar(dtype, 1.0)?, limit[0], b.scalar(dtype, 2.0)?];
        b.apply(Range {}, &operands)
    });
    c.op("range", Range {}, [Data(vec![], Whole(1, 3)), Data(vec![], Whole(20, 30)), Data(vec![], Whole(2, 4))]);
}

fn binary(c: &mut Cases) {
    use {BinaryFn::*, Comparison::*};
    let shapes: [(&str, &[i32], &[i32]); 6] = [
        ("", &[-6, 9], &[-6, 9]),
        ("_scalar", &[-7], &[]),
        ("_rank_5", &[2, 1, 3, 1, -2], &[2, 1, 2, 1]),
        ("_rank_7", &[-2, 2, 1, 1, 3, 2, 1], &[2, 3, 1, 2]),
        ("_alternating", &[2, 1, 2, 1, 2, 1, -2], &[2, 1, 2, 1, 2, 1]),
        ("_rank_9", &[2, 1, 2, 1, 2, 1, 2, 1, 2], &[2, 1, 2, 1, 2, 1, 2, 1]),
    ];
    for (suffix, x, y) in shapes {
        let all = [Add, Sub, Mul, Div, Rem, FloorDiv, FloorMod, Max, Min, SquaredDifference, Atan2, And, Or, Xor];
        for function in all.into_iter().filter(|function| x.len() < 9 || matches!(function, Sub | Atan2)) {
            c.op(format!("{function}{suffix}"), function, [data(x), data(y)]);
        }
        if x.len() < 9 {
            c.op(format!("pow{suffix}"), Pow, [Data(x.into(), Positive), small(y)]);
            c.op(format!("less{suffix}"), Lt, [data(x), data(y)]);
            c.op(format!("prelu{suffix}"), Prelu {}, [data(x), data(y)]);
        }
        c.op(format!("select{suffix}"), Select {}, [Typed(DType::Bool, y.into(), Any), data(x), data(x)]);
    }
    for comparison in [Eq, Ne, Lt, Le, Gt, Ge] {
        c.op(comparison, comparison, [small(&[-5, 6]), small(&[6])]);
    }
    for function in [ShiftLeft, ShiftRight] {
        c.op(function, function, [data(&[400]), Data(vec![400], Whole(-2, 66))]);
    }
    c.one("pow_constant", [data(&[-9])], |b, x| b.emit(x[0].pow(5)));
    c.one("div_constant", [data(&[-40])], |b, x| b.emit(x[0].floor_div(8)));
    c.op("prelu_channels", Prelu {}, [data(&[-2, 3, 3, 4]), Weights(vec![4])]);
    for (function, activation) in [(Sub, Activation::Relu), (Mul, Activation::Relu6), (Max, Activation::Relu1)] {
        c.op(format!("{function}_{activation}"), Binary { function, activation }, [small(&[9]), small(&[9])]);
    }
}

fn layout(c: &mut Cases) {
    c.one("variable", [data(&[-2, 3])], |b, x| {
        // The evaluator has no state, and a variable should give back what it was given.
        if b.is_const(x[0]) {
            return Ok(x[0]);
        }
        let (variable, ty) = (Name::from("v"), b.ty(x[0]).without_symbols());
        b.graph_mut().variables_mut().insert(variable.clone(), Variable { ty, initial: None });
        b.apply_many(AssignVar { variable: variable.clone() }, x)?;
        b.apply(ReadVar { variable }, &[])
    });
    c.op("expand_one_dim", ExpandDims { axes: vec![1] }, [data(&[-2, -3])]);
    c.op("reshape", Reshape {}, [data(&[-2, 6]), longs(&[3, -1])]);
    c.op("reshape_to_scalar", Reshape {}, [data(&[1, 1]), ints(&[])]);
    c.op("expand_dims", ExpandDims { axes: vec![0, 2] }, [data(&[-2, -3])]);
    c.op("squeeze", Squeeze { axes: vec![1] }, [data(&[-2, 1, -3])]);
    c.op("squeeze_rank_9", Squeeze { axes: vec![1, 8] }, [data(&[-2, 1, -3, 1, 1, 1, 1, 2, 1])]);
    for permutation in [
        vec![2, 0, 1],
        vec![4, 3, 2, 1, 0],
        vec![5, 3, 1, 4, 2, 0],
        vec![5, 6, 0, 1, 4, 2, 3],
        vec![7, 5, 3, 1, 6, 4, 2, 0],
    ] {
        let shape = [-2, 3, 2, 2, 1 + permutation.len() as i32 / 8, 2, 2, 2];
        c.op(
            format!("transpose_rank_{}", permutation.len()),
            Transpose { permutation: permutation.clone() },
            [data(&shape[..permutation.len()])],
        );
    }
    c.op("dynamic_transpose", DynamicTranspose {}, [data(&[-2, 3, 4]), longs(&[2, 0, 1])]);
    c.op("broadcast", Broadcast {}, [data(&[3, 1]), ints(&[2, 3, 4])]);
    c.op("broadcast_scalar", Broadcast {}, [data(&[]), longs(&[2, 3])]);
    c.op("broadcast_rank_9", Broadcast {}, [data(&[2, 1, 3, 1]), ints(&[2, 1, 1, 1, 1, 2, 2, 3, 2])]);
    c.op("broadcast_shapes", BroadcastShapes {}, [Data(vec![3], Whole(2, 2)), Data(vec![4], Whole(1, 2))]);
    c.op("tile", Tile {}, [data(&[-2, 3]), ints(&[2, 3])]);
    c.op("concat", Concat { axis: 1 }, [data(&[-2, 3]), data(&[-2, 0]), data(&[-2, -1])]);
    c.op("concat_rank_7", Concat { axis: 2 }, [data(&[-2, 1, 2, 1, 2, 1, 3]), data(&[-2, 1, -1, 1, 2, 1, 3])]);
    c.many("split_rank_7", [data(&[-2, 1, 2, 1, 2, 1, 4])], |b, x| b.split(x[0], 6, 2));
    c.op("expand_dims_rank_7", ExpandDims { axes: vec![3] }, [data(&[-2, -3, 1, 2, 1, 2])]);
    c.op("concat_of_six", Concat { axis: 0 }, vec![data(&[-1, 2]); 6]);
    c.op("split", Split { axis: 1, count: 3 }, [data(&[-2, -6]), ints(&[1, -1, 2])]);
    c.op("split_with_empty", Split { axis: 0, count: 3 }, [data(&[4, 2]), longs(&[3, 0, 1])]);
    c.many("split_evenly", [data(&[-2, 6])], |b, x| b.split(x[0], 1, 3));
    c.many("unpack", [data(&[-2, 3, 2])], |b, x| b.unpack(x[0], 1, 3));
    c.op("pack", Pack { axis: 1 }, [data(&[-2, 3]), data(&[-2, 3])]);
    c.op("pack_of_one", Pack { axis: 1 }, [data(&[-2, -3])]);
    for (rank, value) in iproduct!([2, 5, 6], [false, true]) {
        let amounts = [[1, 2], [0, 1], [0, 0], [1, 0], [0, 0], [2, 0]];
        let operands = [data(&[-2, 3, 1, 2, 2, 2][..rank]), pairs(&amounts[..rank]), Weights(vec![])];
        c.one(format!("pad_rank_{rank}_{value}"), operands, move |b, x| {
            let value = if value { x[2] } else { b.zero(b.dtype(x[0]))? };
            b.apply(Pad {}, &[x[0], x[1], value])
        });
    }
    c.op("pad_of_empty", Pad {}, [data(&[0, 2]), pairs(&[[1, 1], [0, 1]]), data(&[])]);
    for mode in [MirrorMode::Reflect, MirrorMode::Symmetric] {
        c.op(format!("mirror_pad_{mode}"), MirrorPad { mode }, [data(&[-3, 4]), pairs(&[[2, 1], [0, 3]])]);
    }
    c.op("dilate", Dilate { factors: vec![2, 1, 3] }, [data(&[-2, 2, -3]), data(&[])]);
    c.op("reverse", Reverse { axes: vec![0, 2, 3] }, [data(&[-2, 2, 3, 2])]);
    c.op("reverse_rank_9", Reverse { axes: vec![7, 8] }, [data(&[-2, 1, 1, 1, 1, 1, 1, 3, 2])]);
    c.op("reverse_sequence", ReverseSequence { axis: 0, batch_axis: 1 }, [data(&[-4, 3, 2]), longs(&[0, 4, 2])]);
    for (count, rank) in [(1, 2), (1, 3), (1, 4), (2, 4), (3, 5)] {
        let (blocks, margins) = (ints(&[2, 3, 2][..count]), pairs(&[[1, 1], [2, 1], [0, 2]][..count]));
        c.op(
            format!("space_to_batch_{count}_of_{rank}"),
            SpaceToBatch {},
            [data(&[-2, 4, 3, 2, 2][..rank]), blocks.clone(), margins.clone()],
        );
        c.op(
            format!("batch_to_space_{count}_of_{rank}"),
            BatchToSpace {},
            [data(&[12, -2, 2, 3, 2][..rank]), blocks, margins],
        );
    }
    c.op("space_to_depth", SpaceToDepth { block: 2 }, [data(&[-1, 4, 2, 3])]);
    c.op("depth_to_space", DepthToSpace { block: 2 }, [data(&[-1, -2, 3, 8])]);
}

fn slices(c: &mut Cases) {
    const END: i32 = Slice::END as i32;
    let bounds = [
        (1, 3, 1),
        (0, 100, 1),
        (-100, -1, 1),
        (0, 0, 1),
        (3, 1, 1),
        (0, 5, 1),
        (-5, END, 1),
        (4, END, 1),
        (1, END, 2),
        (END, -END, -1),
        (-2, 0, -2),
    ];
    for (at, (begin, end, step)) in bounds.into_iter().enumerate() {
        c.op(
            format!("slice_{at}"),
            Slice {},
            [data(&[-2, -4, 3]), ints(&[0, begin, 1]), ints(&[END, end, 9]), ints(&[1, step, 1])],
        );
    }
    c.op("slice_of_batch", Slice {}, [data(&[-2, 5]), ints(&[0, -3]), ints(&[END, 9]), ints(&[1, 1])]);
    c.op("slice_int64", Slice {}, [data(&[-5]), longs(&[i64::MIN + 1]), longs(&[1 << 40]), longs(&[2])]);
    c.op(
        "slice_rank_7",
        Slice {},
        [
            data(&[-2, 2, 3, 1, 2, 2, 4]),
            ints(&[0, 0, 1, 0, 0, END, 0]),
            ints(&[END, 2, 9, 1, 2, -END, 4]),
            ints(&[1, 1, 1, 1, 1, -1, 2]),
        ],
    );
    c.one("slice_one_row", [data(&[-3, -4]), ints(&[-2, 0]), ints(&[-1, END])], |b, x| {
        let row = b.slice(x[0], x[1], x[2], [1, 1])?;
        b.squeeze(row, [0])
    });
    c.op("dynamic_slice", DynamicSlice {}, [data(&[-3, -4]), longs(&[1, 1]), ints(&[-1, 2])]);
    c.op(
        "dynamic_slice_rank_6",
        DynamicSlice {},
        [data(&[-3, 1, 2, 2, 2, 4]), ints(&[1, 0, 0, 0, 1, 1]), ints(&[-1, 1, 2, -1, 1, 2])],
    );
    c.op("update_slice", UpdateSlice {}, [data(&[-3, 4]), data(&[2, 2]), ints(&[5, -1])]);
    c.op("update_slice_int64", UpdateSlice {}, [data(&[-3, 4]), data(&[1, 2]), longs(&[1, 1 << 40])]);
    c.op("update_scalar", UpdateSlice {}, [data(&[]), data(&[]), ints(&[])]);
}

fn indexing(c: &mut Cases) {
    use DType::{I32, I64, U8, U32};
    c.op("gather_vector", Gather { axis: 0, batch_dims: 0 }, [data(&[-5]), indices(I64, &[-2, 3], 0, 4)]);
    c.op("gather", Gather { axis: 1, batch_dims: 0 }, [data(&[-2, 4, 3]), indices(U8, &[], 0, 3)]);
    c.op("gather_batched", Gather { axis: 2, batch_dims: 1 }, [data(&[-2, 2, 4]), indices(I32, &[-2, 3], 0, 3)]);
    c.op("gather_nd", GatherNd {}, [data(&[3, -3, 2]), indices(U32, &[-4, 2], 0, 2)]);
    c.op("gather_nd_element", GatherNd {}, [data(&[3, -3]), indices(I64, &[2], 0, 2)]);
    c.op("scatter_nd", ScatterNd {}, [indices(I64, &[-5, 1], 0, 2), data(&[-5, 2]), longs(&[4, 2])]);
    c.op("scatter_nd_element", ScatterNd {}, [indices(I32, &[2], 0, 1), data(&[]), ints(&[3, 2])]);
    c.op("scatter_nd_nothing", ScatterNd {}, [indices(I32, &[0, 1], 0, 1), data(&[0]), ints(&[3])]);
    for reduction in [Reduction::Sum, Reduction::Prod, Reduction::Max, Reduction::Min] {
        c.op(
            format!("segment_{reduction}"),
            SegmentReduce { reduction },
            [data(&[-3, 2, 2]), indices(I64, &[-3, 2], -1, 2), int(4)],
        );
    }
    c.op("segment_one_id", SegmentReduce { reduction: Reduction::Sum }, [data(&[-3]), indices(I32, &[], 0, 1), int(2)]);
    c.op("one_hot", OneHot { axis: 1 }, [indices(I32, &[-3, 2], -1, 4), int(4), data(&[]), data(&[])]);
    c.op("one_hot_int64", OneHot { axis: 1 }, [longs(&[1, (1 << 32) + 1]), int(3), data(&[]), data(&[])]);
    c.op("non_zero", NonZero {}, [Data(vec![-3, 4], Whole(0, 1))]);
    c.op("non_zero_scalar", NonZero {}, [Data(vec![], Whole(1, 1))]);
    c.op("unique", Unique {}, [small(&[-12])]);
    c.op("top_k", TopK {}, [data(&[-2, -9]), int(4)]);
    c.op("top_k_ties", TopK {}, [small(&[-20]), Given(Tensor::scalar(9i64))]);
    c.op("set_diag", SetDiag {}, [data(&[-2, 3, 4]), data(&[-2, 3])]);
}

fn reductions(c: &mut Cases) {
    use Reduction as R;
    for reduction in [R::Sum, R::Prod, R::Max, R::Min, R::Mean, R::All, R::Any] {
        let fill = |shape: &[i32]| if reduction == R::Mean { Data(shape.into(), Whole(0, 20)) } else { data(shape) };
        c.op(
            format!("reduce_{reduction}"),
            Reduce { reduction, axes: vec![0, 2], keep_dims: false },
            [fill(&[-1, 3, 2])],
        );
        c.op(
            format!("reduce_{reduction}_rank_7"),
            Reduce { reduction, axes: vec![1, 6], keep_dims: true },
            [fill(&[-1, 2, 1, 2, 1, 2, 2])],
        );
        c.op(
            format!("reduce_{reduction}_of_empty"),
            Reduce { reduction, axes: vec![1], keep_dims: false },
            [fill(&[2, 0])],
        );
        if reduction != R::Mean {
            c.op(
                format!("dynamic_{reduction}"),
                DynamicReduce { reduction, keep_dims: false },
                [fill(&[-2, 3, 2]), longs(&[-1, 2])],
            );
            for (exclusive, reverse) in iproduct!([false, true], [false, true]) {
                let op = Cumulative { reduction, axis: 1, exclusive, reverse };
                c.op(format!("cumulative_{reduction}_{exclusive}_{reverse}"), op, [data(&[2, -3, 2])]);
            }
        }
    }
    for (extremum, (axis, dtype)) in
        iproduct!([Extremum::Max, Extremum::Min], [(0, DType::I64), (1, DType::I32), (1, DType::U16)])
    {
        let operand = if dtype == DType::I32 { small(&[-4, 40]) } else { data(&[-4, 5]) };
        c.op(format!("arg_{extremum}_{dtype}"), ArgReduce { extremum, axis, dtype }, [operand]);
    }
}

fn layers(c: &mut Cases) {
    for (transpose_x, transpose_y) in iproduct!([false, true], [false, true]) {
        let op = MatMul { transpose_x, transpose_y };
        c.op(format!("matmul_{transpose_x}_{transpose_y}"), op.clone(), [data(&[-2, 1, 3, 3]), Weights(vec![2, 3, 3])]);
        c.op(
            format!("matmul_rank_7_{transpose_x}_{transpose_y}"),
            op,
            [data(&[-2, 2, 1, 1, 2, 3, 3]), data(&[2, 2, 1, 3, 3])],
        );
    }
    let matmul = MatMul { transpose_x: false, transpose_y: false };
    c.op("matmul_constant_rows", matmul.clone(), [Weights(vec![2, 3]), data(&[-2, 3, -4])]);
    c.op("matmul_alternating", matmul.clone(), [data(&[2, 1, 2, 1, -2, 3]), data(&[2, 1, 2, 3, 4])]);
    c.op("matmul_of_empty", matmul, [data(&[2, 0]), data(&[0, 3])]);
    for (at, shape) in [&[4][..], &[-2, 4], &[-2, -3, 4], &[2, 1, 1, 2, 1, 1, 4]].into_iter().enumerate() {
        let bias = Weights(if at == 1 { vec![] } else { vec![5] });
        c.op(format!("dense_{at}"), Dense { activation: Activation::Relu }, [data(shape), Weights(vec![5, 4]), bias]);
    }
    for (at, shape) in [&[-5][..], &[-2, 2, 2, 5], &[-2, 1, 2, 1, 2, 1, 5]].into_iter().enumerate() {
        for log in [false, true] {
            c.op(format!("softmax_{log}_{at}"), Softmax { log }, [data(shape)]);
        }
        for (kind, epsilon) in [(NormKind::L2, 1e-12), (NormKind::L2, 20.0), (NormKind::Layer, 0.5)] {
            c.op(
                format!("normalize_{kind}_{epsilon}_{at}"),
                Normalize { kind, epsilon: Float(epsilon) },
                [data(shape)],
            );
        }
        c.op(
            format!("lrn_{at}"),
            Lrn { radius: 1, bias: Float(2.0), alpha: Float(0.5), beta: Float(0.75) },
            [data(shape)],
        );
    }
    let samplings = [Sampling::Asymmetric, Sampling::AlignCorners, Sampling::HalfPixel];
    for (interpolation, sampling, size) in
        iproduct!([Interpolation::Nearest, Interpolation::Bilinear], samplings, [[7, 2], [1, 8]])
    {
        c.dtypes = if interpolation == Interpolation::Nearest { &DTYPES } else { &[DType::F16, DType::F32] };
        c.op(
            format!("resize_{interpolation}_{sampling}_{}", size[0]),
            Resize { interpolation, sampling },
            [data(&[-1, -3, 4, 2]), ints(&size)],
        );
    }
    c.op("rfft", Fft { kind: FftKind::RealForward, lengths: vec![2, 8] }, [data(&[-2, 2, 8])]);
}
