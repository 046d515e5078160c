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
