"""The indexing, sparse and linear-algebra operators that decompose into builtins."""

import numpy as np
import pytest
import tensorflow as tf
from harness import check, check_open, floats, integers, refused
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2

raw = tf.raw_ops
i32, i64, f32 = np.int32, np.int64, np.float32
BOTH = [False, True]


@pytest.mark.parametrize("dtype", [f32, i32, i64])
def test_segments_may_be_empty(dtype):
    def reduce(x, ids):
        kinds = ["sum", "prod", "max", "min"]
        unsorted = [getattr(tf.math, f"unsorted_segment_{kind}")(x, ids[::-1] - 1, 6) for kind in kinds]
        return unsorted, [getattr(tf.math, f"segment_{kind}")(x, ids) for kind in [*kinds, "mean"]]

    x = (floats(6, 2) * 9).astype(dtype)
    check_open(reduce, x, i64([0, 0, 2, 2, 2, 5]), also=[[x[:0], i64([])]])


def test_gathered_segments_and_their_gradients():
    def reduce(x, indices, ids):
        kinds = [tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n]
        results = [kind(x, indices, ids, count) for kind in kinds for count in [None, 6]]
        return results, [tf.gradients(y * y, x) for y in results[::2]]

    check_open(reduce, floats(4, 3), i32([3, 0, 0, 1, 2]), i32([0, 0, 0, 3, 3]))


def test_counts():
    def count(x, weights):
        ragged = tf.RaggedTensor.from_row_lengths(x[0], [2, 0, 4])
        return [
            tf.math.bincount(x, maxlength=4),
            tf.math.bincount(x, weights, minlength=9),
            tf.math.bincount(x, weights, axis=-1),
            tf.math.bincount(x, axis=-1, binary_output=True, dtype=tf.int64),
            tf.math.bincount(ragged, axis=-1),
            tf.math.bincount(tf.sparse.from_dense(x), axis=-1),
            tf.histogram_fixed_width(weights, [-1.0, 1.5], 7),
            tf.histogram_fixed_width(x, [1, 5], 4),
        ]

    check_open(count, integers(0, 7, 3, 6), floats(3, 6))


@pytest.mark.parametrize("dtype", [f32, i64])
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_scatters_with_repeated_indices(depth, dtype):
    def scatter(*operands):
        return [getattr(tf, f"tensor_scatter_nd_{kind}")(*operands) for kind in ["update", "add", "sub", "max", "min"]]

    x, indices = (floats(3, 2, 4) * 9).astype(dtype), integers(0, 2, 2, 3, depth, dtype=i64)
    updates = (floats(2, 3, *x.shape[depth:], seed=1) * 9).astype(dtype)
    check(scatter, x, indices, updates)
    check(scatter, x, indices, updates, also=[[x[:2], indices[:0], updates[:0]]])


def test_scatters_keep_infinities_and_booleans():
    x = f32([-np.inf, 1, np.inf, np.nan])
    check(lambda x: [tf.tensor_scatter_nd_max(x, [[1]], [2.0]), tf.tensor_scatter_nd_update(x, [[3]], [2.0])], x)
    check(lambda x: tf.tensor_scatter_nd_update(x, [[1], [0]], [True, False]), x < 0)


def test_updates_of_rows_and_slices():
    def update(x, rows):
        in_place = [
            op(x=x + at, i=[2, 0], v=rows)
            for at, op in enumerate([raw.InplaceUpdate, raw.InplaceAdd, raw.InplaceSub], 1)
        ]
        bounds = {"begin": [-1, 1], "end": [0, 2], "strides": [-2, 1], "end_mask": 1, "shrink_axis_mask": 2}
        return in_place, raw.TensorStridedSliceUpdate(input=x, value=rows[:, 0], **bounds)

    check_open(update, floats(4, 3), floats(2, 3))


def test_partition_and_stitch():
    def deal(x, parts):
        pieces = tf.dynamic_partition(x, parts, 4)
        places = tf.dynamic_partition(tf.reshape(tf.range(tf.size(parts)), tf.shape(parts)), parts, 4)
        return pieces, tf.dynamic_stitch(places, pieces), tf.dynamic_stitch([1, [[0, 1]]], [x[0, 0], x[1:2, :2]])

    check_open(deal, floats(2, 3, 2), integers(0, 3, 2, 3))


def test_roll_by_constants_and_by_inputs():
    def roll(x, shift, axis):
        return tf.roll(x, [1, -7, 2], [0, -1, 0]), tf.roll(x, shift, 1), tf.roll(x, shift, axis)

    check_open(roll, floats(4, 3, 5), i64(-4), i32(-1), also=[[floats(2, 0, 1), i64(3), i32(0)]])


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, i64])
def test_counting_bits(dtype):
    check_open(lambda x: raw.PopulationCount(x=x), integers(-(2**62), 2**62, 3, 5, dtype=dtype))


def test_index_arithmetic():
    def compute(order, dims):
        return tf.math.invert_permutation(order), tf.unravel_index(order * 5, dims), tf.unravel_index(order[0], dims)

    check(compute, i64([2, 0, 3, 1]), i64([2, 3, 4]))


@pytest.mark.parametrize("length", [1, 7, 100])
def test_search_in_sorted_rows(length):
    rows, sought = np.sort(integers(0, 20, 2, length)).astype(f32), integers(-1, 22, 2, 9).astype(f32)
    check_open(lambda *x: [tf.searchsorted(*x, side, tf.int64) for side in ["left", "right"]], rows, sought)


def test_distinct_values():
    def distinct(x):
        by_axis = [raw.UniqueWithCountsV2(x=x, axis=[axis], out_idx=tf.int64) for axis in [0, -1]]
        return by_axis, tf.unique_with_counts(x[0]), raw.ListDiff(x=x[0], y=x[1, :1]), raw.ListDiff(x=x[0], y=x[0, :0])

    check_open(distinct, integers(0, 2, 6, 3))


def test_whole_strings():
    words = np.array([b"to", b"be", b"or", b"to"])
    check(lambda x: [tf.unique_with_counts(x), tf.roll(x, 1, 0), raw.ListDiff(x=x, y=[b"be"])], words)


def test_values_on_the_edges_of_a_histogram():
    def count(x, n):
        spread = [tf.histogram_fixed_width(x, [-1.0, 1.0], bins) for bins in [1, 10, 200]]
        return spread, tf.histogram_fixed_width(n, [-3, 90], 31), tf.histogram_fixed_width(x, [x[5], x[-6]], 7)

    check(count, f32(np.arange(-101, 102) / 100), np.arange(-101, 102, dtype=i32))


def test_ranks_with_ties():
    def rank(x, targets):
        nth = [raw.NthElement(input=x, n=1, reverse=reverse) for reverse in BOTH]
        return nth, tf.math.in_top_k(targets, x, 2), raw.LinSpace(start=x[0, 0], stop=9.0, num=targets[0])

    check_open(rank, integers(0, 4, 5, 6).astype(f32), i32([5, 0, 7, -1, 2]), also=[[floats(1, 2), i32([1])]])


def test_cumulative_logsumexp():
    def scan(x):
        flags = [(exclusive, reverse) for exclusive in BOTH for reverse in BOTH]
        return [tf.maximum(tf.math.cumulative_logsumexp(x, axis % 2, *flags[axis]), -1e3) for axis in range(4)]

    check_open(scan, floats(5, 9) * 60)


@pytest.mark.parametrize(("merge", "blank"), [(True, -1), (False, 1)])
def test_greedy_ctc_decoding(merge, blank):
    def decode(x, lengths):
        return raw.CTCGreedyDecoder(inputs=x, sequence_length=lengths, merge_repeated=merge, blank_index=blank)

    check_open(decode, floats(9, 3, 3), i32([9, 0, 5]), also=[[floats(2, 1, 3), i32([0])]])


def test_ragged_tensors():
    def ragged(x, lengths):
        rows = tf.RaggedTensor.from_row_lengths(x, lengths, validate=False)
        by_ids = tf.RaggedTensor.from_value_rowids(x, rows.value_rowids(), 5, validate=False)
        nested = tf.RaggedTensor.from_row_splits(rows, [0, 1, 1, 4], validate=False)
        sparse, picked = nested.to_sparse(), tf.gather(nested, [[2, 0], [1, 2]])
        dense = [rows.to_tensor([7.0, 8.0]), by_ids.to_tensor(), nested.to_tensor(-1.0, shape=[2, None, 2, 2])]
        ranges = [tf.ragged.range(lengths), tf.ragged.range(3.0, x[:, 0], -0.75)]
        parts = [[y.flat_values, *y.nested_row_splits] for y in [picked, *ranges]]
        return dense, parts, sparse.indices, sparse.values, sparse.dense_shape

    check(ragged, floats(6, 2), i64([1, 0, 3, 2]), also=[[floats(2, 2), i64([0, 2, 0, 0])]])


SPARSE_FUNCTIONS = {
    "to_dense": lambda s, x: tf.sparse.to_dense(s, 2.5),
    "transpose": lambda s, x: tf.sparse.transpose(s),
    "reshape": lambda s, x: tf.sparse.reshape(s, [2, -1, 2]),
    "fill": lambda s, x: raw.SparseFillEmptyRows(
        indices=s.indices, values=s.values, dense_shape=s.dense_shape, default_value=3.0
    ),
    "slice": lambda s, x: tf.sparse.slice(s, [1, 1], [9, 2]),
    "split": lambda s, x: tf.sparse.split(s, 3, -1),
    "softmax": lambda s, x: tf.sparse.softmax(s),
    "concat": lambda s, x: tf.sparse.concat(-1, [s, s]),
    "add": lambda s, x: [tf.sparse.add(s, tf.sparse.from_dense(tf.nn.relu(x - 1)), 0.5), tf.sparse.add(s, x)],
    "matmul": lambda s, x: [
        tf.sparse.sparse_dense_matmul(s, x, adjoint_a=True),
        tf.sparse.sparse_dense_matmul(s, x, adjoint_b=True),
    ],
    "scale": lambda s, x: [s * x[0], s / x[:, :1]],
    "reduce": lambda s, x: [tf.sparse.reduce_sum(s, -1), tf.sparse.reduce_max(s, 1, keepdims=True)],
    "embed": lambda s, x: tf.nn.safe_embedding_lookup_sparse(x, s.with_values(s.indices[:, 1]), combiner="sqrtn"),
}


@pytest.mark.parametrize("name", SPARSE_FUNCTIONS)
def test_sparse_tensors(name):
    def apply(mask, x):
        results = SPARSE_FUNCTIONS[name](tf.sparse.from_dense(tf.where(mask, x, 0)), x)
        return tf.nest.flatten(results, expand_composites=True)

    mask = (floats(6, 4, seed=1) > 0) & (np.arange(6)[:, None] % 3 != 0)
    check(apply, mask, floats(6, 4), also=[[mask[:3] & False, floats(3, 4)]])


@pytest.mark.parametrize("align", ["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"])
def test_bands_of_diagonals(align):
    def bands(x):
        results = []
        for k in [0, -1, (-2, 1), (1, 2), (-2, -1)]:
            band = tf.linalg.diag_part(x, k=k, padding_value=9, align=align)
            grown = tf.linalg.diag(band, k=k, padding_value=-1, align=align)
            results += [band, grown, tf.linalg.set_diag(x, -band, k=k, align=align)]
        return results

    check(bands, floats(2, 3, 4))
    check(bands, floats(5, 3))
    check_open(lambda x: tf.linalg.diag_part(x, k=(-1, 2), align=align), floats(2, 3, 4))


def test_diagonals_chosen_at_run_time():
    def diagonals(x, k):
        whole = tf.linalg.tensor_diag(x)
        sized = tf.linalg.diag(tf.ensure_shape(x, [None, 4]), k=1, num_rows=4, num_cols=6)
        return (
            tf.linalg.band_part(x, k, -1),
            tf.linalg.band_part(x, 0, k),
            whole,
            tf.linalg.tensor_diag_part(whole),
            sized,
        )

    check_open(diagonals, integers(1, 9, 3, 4), i32(1), also=[[integers(1, 9, 2, 4), i32(-1)]])


@pytest.mark.parametrize("size", [1, 3, 7])
def test_linear_algebra(size):
    def solve(x, right):
        positive = tf.matmul(x, x, transpose_b=True) + tf.eye(size)
        solved = [
            tf.linalg.inv(x),
            tf.linalg.inv(x, True),
            tf.linalg.solve(x, right, True),
            tf.linalg.cholesky(positive),
        ]
        triangles = [tf.linalg.triangular_solve(positive, right[0], lower, turn) for lower in BOTH for turn in BOTH]
        return solved, triangles, tf.linalg.det(x), tf.linalg.slogdet(x), tf.linalg.lu(x)

    x = floats(2, size, size)
    x[0, 0, 0] *= size == 1
    check_open(solve, x, floats(2, size, 2), tolerance=5e-4)


@pytest.mark.parametrize("shape", [(2, 6, 3), (3, 5), (5, 5)], ids=str)
def test_orthogonal_factors_and_least_squares(shape):
    def factor(x, right):
        return tf.linalg.qr(x), tf.linalg.qr(x, True), raw.MatrixSolveLs(matrix=x, rhs=right, l2_regularizer=0.5)

    check(factor, floats(*shape), floats(*shape[:-1], 2))


def test_singular_complex_and_cross():
    check(tf.linalg.det, f32([[0, 1, 2], [0, 3, 4], [0, 5, 7]]))
    z = floats(5, 5) + np.complex64(1j) * floats(5, 5, seed=1)
    check(lambda z: [tf.linalg.inv(z, adjoint=True), tf.linalg.det(z), tf.linalg.slogdet(z)], z)
    check_open(tf.linalg.cross, floats(2, 3), floats(2, 3, seed=1))


def check_xla(function, *inputs):
    """XLA's operators run only when compiled."""
    check(tf.function(function, jit_compile=True, autograph=False), *inputs)


def test_xla_products_and_padding():
    dot = xla_data_pb2.DotDimensionNumbers(
        lhs_contracting_dimensions=[0],
        rhs_contracting_dimensions=[2],
        lhs_batch_dimensions=[2],
        rhs_batch_dimensions=[0],
    )
    conv = xla_data_pb2.ConvolutionDimensionNumbers(
        input_feature_dimension=1,
        input_spatial_dimensions=[2],
        kernel_input_feature_dimension=1,
        kernel_spatial_dimensions=[2],
        output_batch_dimension=2,
        output_spatial_dimensions=[1],
    )

    def compute(x, w):
        convolved = xla.conv(x, w, [2], [[3, -1]], [2], [2], conv, feature_group_count=2, use_v2=True)
        padded = xla.pad(x, 7.0, [1, -1, 0], [-1, 2, -2], [0, 1, 2])
        return xla.dot_general(x, w, dot), convolved, padded, xla.dynamic_slice(x, [5, -1, 2], [2, 2, 3])

    check_xla(compute, floats(3, 4, 6), floats(6, 2, 3))


@pytest.mark.parametrize(
    ("offset", "collapsed", "indexed", "vector", "sizes"),
    [([0, 2], [1], [1, 2], 2, [2, 1, 3]), ([1, 2, 3], [], [2, 0], 0, [2, 3, 2]), ([3, 4], [0], [0], 3, [1, 4, 2])],
)
def test_xla_gather(offset, collapsed, indexed, vector, sizes):
    numbers = xla_data_pb2.GatherDimensionNumbers(
        offset_dims=offset, collapsed_slice_dims=collapsed, start_index_map=indexed, index_vector_dim=vector
    )
    check_xla(lambda x, at: xla.gather(x, at, numbers, sizes), floats(3, 4, 5), integers(-1, 6, 2, 3, 2))


def test_xla_sorting():
    check_xla(lambda x, y: [xla.sort(y), xla.key_value_sort(x, y)], floats(2, 7), integers(-9, 9, 2, 7))


def test_scatters_and_sums_of_fixed_shape_leave_no_dynamic_tensor():
    def scatter(x, ids):
        return tf.tensor_scatter_nd_update(x, ids[:, None], -x), tf.math.unsorted_segment_sum(x, ids - 1, 3)

    assert not any("SEGMENT" in name for name in check(scatter, floats(4, 2), i32([3, 0, 3, 1])).operators)


def test_unstacking_an_empty_tensor():
    check(lambda x: tf.unstack(x, axis=1), floats(2, 4), also=[[floats(0, 4)]])


def test_work_on_text_is_refused_with_a_way_out():
    error = refused(tf.strings.lower, np.array([b"A"]))
    assert "bytes" in error
    assert "--inputs" in error
