"""The forms that are chosen for speed give TensorFlow's numbers on the real LiteRT."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from harness import check, floats


@pytest.mark.parametrize(
    ("window", "stride", "padding", "parts"),
    [
        ((7, 7), 1, "SAME", 3),
        ((9, 9), 1, "SAME", 4),
        ((2, 31), 1, "SAME", 4),
        ((6, 6), 1, "SAME", 2),
        ((7, 7), 2, "VALID", 3),
    ],
)
def test_a_large_depthwise_window_is_split(window, stride, padding, parts):
    def layer(x):
        return tf.nn.relu(tf.nn.depthwise_conv2d(x, floats(*window, 8, 1), [1, stride, stride, 1], padding) + floats(8))

    small = floats(1, 2, 3, 8) if padding == "SAME" else floats(1, 7, 8, 8)
    assert check(layer, floats(2, 12, 33, 8), also=[[small]]).operators["DEPTHWISE_CONV_2D"] == parts


def test_a_depth_multiplier_is_split():
    def layer(x):
        return tf.nn.depthwise_conv2d(x, floats(3, 3, 8, 2), [1] * 4, "SAME") + floats(16)

    assert check(layer, floats(1, 16, 16, 8), also=[[floats(3, 16, 16, 8)]]).operators["DEPTHWISE_CONV_2D"] == 2


@pytest.mark.parametrize("window", [2, 3, 4, 5])
@pytest.mark.parametrize("other", [(2, 16, 16, 3), (2, 1, 5, 3)], ids=["open_batch", "open_sizes"])
def test_a_transposed_convolution_with_open_sizes_stays_with_the_delegate(window, other):
    layer = keras.layers.Conv2DTranspose(4, window, 2, "same", activation="relu", bias_initializer="normal")
    layer.build((None, None, None, 3))
    operators = check(layer, floats(1, 16, 16, 3), also=[[floats(*other)]]).operators
    assert (operators["CONV_2D"], operators["TRANSPOSE_CONV"], operators["SHAPE"]) == (4, 0, 0)


def test_a_volume_is_convolved_plane_by_plane():
    def layer(x):
        return tf.nn.conv3d(x, floats(3, 3, 3, 2, 4), [1] * 5, "SAME")

    assert check(layer, floats(1, 4, 16, 16, 2), also=[[floats(2, 4, 16, 16, 2)]]).operators["CONV_2D"] == 3


def test_a_quantized_model_is_not_tuned():
    def layer(x):
        return tf.nn.depthwise_conv2d(x, floats(7, 7, 32, 1), [1] * 4, "SAME")

    converted = check(layer, floats(1, 16, 16, 32), arguments=["--quantize", "float16"], tolerance=1e-2)
    assert converted.operators["DEPTHWISE_CONV_2D"] == 1


def test_a_residual_block_computes_only_the_pixels_that_a_stride_reads():
    def block(x):
        inner = tf.nn.relu(tf.nn.conv2d(x, floats(3, 3, 4, 4), 1, "SAME"))
        return tf.nn.conv2d(tf.nn.relu(x + inner), floats(1, 1, 4, 6), 2, "VALID")

    converted = check(block, floats(1, 8, 9, 4), also=[[floats(2, 1, 4, 4)]])
    assert converted.operators["DEPTHWISE_CONV_2D"] == 1


def test_a_long_sequence_is_written_in_blocks():
    layer = keras.layers.GRU(128, return_sequences=True)
    layer.build((2, 36, 4))
    assert check(layer, floats(2, 36, 4), also=[[floats(2, 36, 4, seed=1)]]).operators["WHILE"] == 2


def test_the_inverse_root_of_zero_is_infinite():
    x = np.float32([0, 4, np.inf, -1, 1e-30])
    assert check(tf.math.rsqrt, x).operators["RSQRT"] == 0
    assert check(lambda x: tf.math.rsqrt(x * x + 1e-6), x).operators["RSQRT"] == 1


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
@pytest.mark.parametrize("other", [(2, 32, 32, 4), (2, 4, 3, 4)], ids=["open_batch", "open_sizes"])
def test_mirrored_padding_is_joined_on(mode, other):
    def pad(x):
        return tf.pad(x, [[0, 0], [3, 1], [0, 2], [0, 0]], mode)

    assert check(pad, floats(1, 32, 32, 4), also=[[floats(*other)]]).operators["MIRROR_PAD"] == 0


@pytest.mark.parametrize(("begin_mask", "end_mask"), [(0, 0), (1, 2), (3, 3)])
def test_a_slice_with_run_time_steps_keeps_its_bounds_whole(begin_mask, end_mask):
    def sliced(x, *bounds):
        return tf.strided_slice(x, *bounds, begin_mask=begin_mask, end_mask=end_mask)

    x, calls = floats(4, 5, 2), [([1, 4], [3, 0], [1, -2]), ([3, 1], [0, 5], [-1, 3]), ([-1, -1], [-9, -4], [-2, -1])]
    first, *others = [[x, *map(np.int32, bounds)] for bounds in calls]
    assert check(sliced, *first, also=others).operators["GATHER"] == 0


def test_mish_is_short_and_keeps_the_digits_of_its_tail():
    x = np.float32([-1e4, -80, -40, -17, -5, -0.1, 0, 1e-6, 0.7, 9, 100, 1e12])
    converted = check(lambda x: x * tf.tanh(tf.nn.softplus(x)), floats(x.size))
    exact = x * np.tanh(np.logaddexp(0, x.astype(np.float64)))
    np.testing.assert_allclose(converted.run(x)[0], exact, rtol=2e-6, atol=1e-37)
    assert converted.operators.total() == 6


@pytest.mark.parametrize("other", [(2, 16, 16, 32), (2, 1, 3, 32)], ids=["open_batch", "open_sizes"])
def test_a_group_norm_works_on_whole_pixels(other):
    def normed(x):
        x = tf.reshape(tf.nn.conv2d(x, floats(1, 1, 32, 32), 1, "SAME"), [-1, tf.shape(x)[1], tf.shape(x)[2], 8, 4])
        mean, variance = tf.nn.moments(x, [1, 2, 4], keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + 1e-3)

    assert check(normed, floats(1, 16, 16, 32), also=[[floats(*other)]]).operators["MEAN"] == 4


@pytest.mark.parametrize(("widths", "layers"), [((4, 4), 1), ((1, 4, 3), 1), ((64, 64, 64), 3)])
def test_narrow_layers_on_one_input_are_merged(widths, layers):
    def heads(x):
        filters = (floats(1, 1, 64, width, seed=seed) for seed, width in enumerate(widths))
        return [tf.sigmoid(tf.nn.conv2d(x, w, 1, "SAME") + w[0, 0, 0]) for w in filters]

    assert check(heads, floats(1, 6, 6, 64), also=[[floats(2, 3, 5, 64)]]).operators["CONV_2D"] == layers


def test_the_gates_of_a_cell_are_merged():
    def cell(steps):
        def step(state, x):
            keep, new = (state @ floats(16, 16, seed=seed) + x for seed in range(2))
            return tf.sigmoid(keep) * state + tf.tanh(new)

        return tf.foldl(step, steps, tf.zeros([1, 16]))

    assert check(cell, floats(5, 1, 16)).operators["FULLY_CONNECTED"] == 1


def test_a_batch_norm_after_a_concatenation_goes_into_its_layers():
    def block(x):
        joined = tf.concat([tf.nn.conv2d(x, floats(size, size, 3, size + 1), 1, "SAME") for size in (1, 3)], -1)
        return tf.nn.relu(joined * floats(6) + floats(6, seed=1))

    assert check(block, floats(1, 5, 5, 3)).operators == {"CONV_2D": 2, "CONCATENATION": 1}


def test_a_smoothing_pool_takes_the_fewer_channels():
    def branch(x):
        return tf.nn.relu(tf.nn.conv2d(tf.nn.avg_pool2d(x, 3, 1, "SAME"), floats(1, 1, 32, 8), 1, "SAME") + floats(8))

    graph = check(branch, floats(1, 12, 12, 32)).model.subgraphs[0]
    assert [graph.tensors[operator.outputs[0]].shape[-1] for operator in graph.operators] == [8, 8]


def test_one_dimensional_convolutions_are_reshaped_only_at_the_ends():
    def network(x):
        x = tf.nn.conv1d(x, floats(1, 2, 4), 1, "VALID")
        for seed in range(2):
            causal = tf.pad(x, [[0, 0], [2, 0], [0, 0]])
            values, gates = tf.split(tf.nn.conv1d(causal, floats(3, 4, 8, seed=seed), 1, "VALID"), 2, -1)
            x += tf.tanh(values) * tf.sigmoid(gates)
        return tf.concat([x, x * floats(4)], 1)

    operators = check(network, floats(1, 9, 2), also=[[floats(2, 4, 2)]]).operators
    assert operators["EXPAND_DIMS"] + operators["SQUEEZE"] + operators["RESHAPE"] == 2


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.bool_])
@pytest.mark.parametrize("index", [[1], [1, 3], [0, 3, 2]])
def test_one_block_of_a_cache_is_written_in_place(index, dtype):
    def write(cache, at, block):
        return tf.tensor_scatter_nd_update(cache, at, block)

    small, large = (np.abs(floats(2, length, 3)).round().astype(dtype) for length in (4, 6))
    calls = [[cache, np.int32([index]), np.ones((1, *cache.shape[len(index) :]), dtype)] for cache in (small, large)]
    assert check(write, *calls[0], also=calls[1:]).operators["DYNAMIC_UPDATE_SLICE"] == 1


@pytest.mark.parametrize(("rows", "sorts"), [(9, 0), (900, 1)])
def test_the_last_of_repeated_indices_wins(rows, sorts):
    converted = check(tf.tensor_scatter_nd_update, floats(rows, 2), np.int32([[3], [0], [3], [8], [0]]), floats(5, 2))
    assert converted.operators["TOPK_V2"] == sorts
