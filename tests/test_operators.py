"""The common operators, with the attributes, layouts and run-time operands that models rarely combine."""

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, check, convert, floats, frozen, integers, refused, trace

raw = tf.raw_ops

INDICES = [
    np.s_[1],
    np.s_[-1, ..., -2],
    np.s_[None, 1:, None, ::-1],
    np.s_[..., None],
    np.s_[::-2, -100:2, 100:0:-1],
    np.s_[:, 0, None, 1::2],
    np.s_[2:1],
]


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_indexing_with_fixed_and_open_sizes(index):
    check(lambda x: x[index], floats(3, 4, 5))
    check(lambda x: x[index], floats(3, 4, 5), also=[[floats(2, 1, 2)]])


def test_indices_given_at_run_time_may_be_negative():
    def index(x, i, j):
        return x[i], x[1, i, None, j:], x[:, ::j, i]

    check(index, floats(3, 4, 5), np.int32(-1), np.int32(-2), also=[[floats(3, 4, 5), np.int32(2), np.int32(3)]])


def test_bounds_beyond_int32_are_clamped():
    check(lambda x: tf.strided_slice(x, np.int64([-(2**40)]), np.int64([2**40]), np.int64([2])), floats(5))


EQUATIONS = {
    "ab,bc->ca": [(2, 3), (3, 4)],
    "abc,cde->abde": [(2, 3, 4), (4, 2, 3)],
    "aecd,abcd->acbe": [(2, 3, 2, 4), (2, 5, 2, 4)],
    "...ij,...jk->...ik": [(2, 1, 3, 4), (5, 4, 2)],
    "i,j->ji": [(2,), (3,)],
    "i,i->": [(3,), (3,)],
    "abx,bcy->ac": [(2, 3, 2), (3, 4, 2)],
    "iji->j": [(3, 2, 3)],
    "ij->iji": [(2, 3)],
    "...a->a...": [(2, 3, 4)],
}


@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(equation):
    inputs = [floats(*shape, seed=at) for at, shape in enumerate(EQUATIONS[equation])]

    def einsum(*operands):
        return raw.Einsum(inputs=operands, equation=equation)

    check(einsum, *inputs)
    check(einsum, *inputs, shapes=[[None] * x.ndim for x in inputs])


ALONG_AXIS = {
    "argmax": lambda x, axis: tf.argmax(x, axis),
    "concat": lambda x, axis: tf.concat([x, 2 * x], axis),
    "cumsum": lambda x, axis: tf.cumsum(x, axis, exclusive=True),
    "expand_dims": tf.expand_dims,
    "gather": lambda x, axis: tf.gather(x, [1, 0, 1], axis=axis),
    "mean": lambda x, axis: tf.reduce_mean(x, axis),
    "reverse": lambda x, axis: tf.reverse(x, [axis]),
    "split": lambda x, axis: tf.split(x, 2, axis),
}


@pytest.mark.parametrize("name", ALONG_AXIS)
def test_an_axis_given_at_run_time(name):
    x = floats(2, 4, 6)
    check(ALONG_AXIS[name], x, np.int32(0), also=[[x, np.int32(-1)], [x, np.int32(1)]])


UNRANKED = {
    "arithmetic": lambda x: tf.nn.softmax(tf.nn.relu(x) * 2 + floats(4)),
    "convolution": lambda x: tf.nn.conv2d(x, floats(1, 1, 4, 2), 1, "SAME"),
    "expand_dims": lambda x: tf.expand_dims(x, -2),
    "flatten": lambda x: tf.reshape(x, [tf.shape(x)[0], -1]),
    "rank": lambda x: (tf.rank(x), tf.size(x)),
    "reduce": lambda x: (tf.reduce_sum(x), tf.reduce_max(x, -1), tf.reduce_mean(x, 0)),
    "squeeze": lambda x: (tf.squeeze(x), tf.squeeze(x, [-3])),
}


@pytest.mark.parametrize("name", UNRANKED)
def test_inputs_of_unknown_rank(name):
    check(UNRANKED[name], floats(2, 1, 3, 4), shapes=[None])


def test_squeeze_without_axes_drops_open_sizes_that_turn_out_to_be_one():
    check(tf.squeeze, floats(2, 1, 3), also=[[floats(1, 1, 3)]])


def test_the_first_select_picks_rows_of_a_square():
    check(lambda c, x: raw.Select(condition=c, x=x, y=-x), np.array([True, False, True]), floats(3, 3))


CHANNELS_FIRST = {
    "conv": lambda x, at, layout: tf.nn.conv2d(
        x, floats(3, 2, 4, 8), at(1, 2, 1, 1), at([0, 0], [2, 0], [1, 3], [0, 0]), layout
    ),
    "depthwise": lambda x, at, layout: tf.nn.depthwise_conv2d(x, floats(3, 3, 4, 2), [1] * 4, "SAME", layout, [2, 1]),
    "transposed": lambda x, at, layout: tf.nn.conv2d_transpose(
        x, floats(3, 3, 2, 4), at(1, 11, 8, 2), at(1, 2, 1, 1), "SAME", layout
    ),
    "pool": lambda x, at, layout: tf.nn.avg_pool2d(x, at(1, 3, 2, 1), at(1, 2, 1, 1), "SAME", layout),
    "bias": lambda x, at, layout: tf.nn.bias_add(x, floats(4), layout),
    "depth_to_space": lambda x, at, layout: tf.nn.depth_to_space(x, 2, layout),
    "batch_norm": lambda x, at, layout: tf.compat.v1.nn.fused_batch_norm(
        x, floats(4), floats(4, seed=1), data_format=layout
    )[0],
}


@pytest.mark.parametrize("name", CHANNELS_FIRST)
def test_channels_first_equals_channels_last(name):
    # TensorFlow has no CPU kernels for most of these in NCHW.
    layer, x = CHANNELS_FIRST[name], floats(1, 6, 8, 4)
    expected = layer(x, lambda *entries: list(entries), "NHWC").numpy()
    x = x.transpose(0, 3, 1, 2)
    converted = convert(*frozen(trace(lambda x: layer(x, lambda n, h, w, c: [n, c, h, w], "NCHW"), [x])))
    assert_close(converted.run(x)[0], expected.transpose(0, 3, 1, 2))


def test_batch_norm_in_training_gives_its_running_moments():
    def normalise(x):
        moments = {"mean": floats(3, seed=2), "variance": floats(3, seed=3) ** 2}
        return raw.FusedBatchNormV3(
            x=x, scale=floats(3), offset=floats(3, seed=1), exponential_avg_factor=0.3, **moments
        )[:3]

    check(normalise, floats(2, 2, 2, 3), also=[[floats(1, 3, 1, 3)]])


def test_grouped_convolution_and_pooling_over_channels():
    check(lambda x: tf.nn.conv2d(x, floats(2, 2, 2, 6), 1, "VALID"), floats(1, 4, 4, 6))
    check(lambda x: raw.MaxPool(input=x, ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID"), floats(1, 2, 2, 6))


def test_divisions_by_zero_that_are_defined():
    x, y = np.float32([0, 0, 1, -2, np.inf]), np.float32([0, 3, 0, 4, 0])
    check(lambda x, y: [tf.math.divide_no_nan(x, y), tf.math.multiply_no_nan(x, y), tf.math.xdivy(x, y)], x, y)


def test_integer_divisions_round_as_tensorflow_does():
    x, y = integers(-20, 20, 30), np.int32([3, -3, 7] * 10)
    check(lambda x, y: [x // y, x % y, tf.truncatediv(x, y), tf.truncatemod(x, y)], x, y)


def test_all_unsupported_operators_are_listed_at_once():
    def decompose(x):
        return tf.linalg.svd(tf.linalg.svd(x)[1] + 1, compute_uv=False), tf.linalg.eigh(x)[0]

    error = refused(decompose, floats(3, 3))
    assert "Svd (2 nodes)" in error
    assert "SelfAdjointEigV2" in error
    assert "AddV2" not in error
    assert "--allow-flex" in error


def test_an_unsupported_operator_that_only_feeds_a_dropped_check_is_no_error():
    def checked(x):
        with tf.control_dependencies([tf.debugging.assert_positive(tf.linalg.svd(x, compute_uv=False))]):
            return x + 1

    assert check(checked, floats(3, 3)).operators == {"ADD": 1}
