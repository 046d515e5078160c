"""Layers as TensorFlow and Keras really spell them come out as few operators, with the same numbers."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import check, floats

BOTH = pytest.mark.parametrize("layers", [keras.layers, tf_keras.layers], ids=["keras", "tf_keras"])
IMAGES, OTHER_IMAGES, MORE_IMAGES = floats(1, 9, 8, 4), floats(2, 6, 11, 4), floats(3, 9, 8, 4)
TOKENS, OTHER_TOKENS = floats(2, 5, 8), floats(3, 1, 8)


def operators(stack, x, *others):
    """The operators of a stack of layers with random weights, for the sizes that the inputs share."""

    def model(y):
        for layer in stack:
            y = layer(y)
        return y

    model(tf.constant(x))
    weights = [weight for layer in stack for weight in getattr(layer, "weights", [])]
    for seed, weight in enumerate(weights):
        numbers = floats(*weight.shape, seed=seed)
        weight.assign(np.abs(numbers) + 0.5 if "variance" in weight.name else numbers)
    return check(model, x, also=[[other] for other in others]).operators


@BOTH
def test_a_convolution_takes_in_padding_batch_norm_and_relu(layers):
    stack = [
        layers.Rescaling(0.5),
        layers.ZeroPadding2D(),
        layers.Conv2D(3, 3),
        layers.BatchNormalization(),
        layers.ReLU(6.0),
    ]
    assert operators(stack, IMAGES, OTHER_IMAGES) == {"CONV_2D": 1}


@BOTH
def test_batch_norm_moves_into_the_dense_layer_after_it(layers):
    stack = [layers.BatchNormalization(), layers.Flatten(), layers.Dense(3)]
    assert operators(stack, IMAGES, MORE_IMAGES) == {"RESHAPE": 1, "FULLY_CONNECTED": 1}


@BOTH
def test_dense_layers_over_open_sizes_need_no_reshapes(layers):
    stack = [layers.Dense(6, "gelu"), layers.Dense(4, "relu")]
    assert operators(stack, TOKENS, OTHER_TOKENS) == {"FULLY_CONNECTED": 2, "GELU": 1}


@BOTH
def test_einsum_dense_keeps_its_bias(layers):
    stack = [layers.EinsumDense("abc,cde->abde", (None, 2, 3), "relu", "de")]
    assert operators(stack, TOKENS, floats(2, 7, 8)) == {"FULLY_CONNECTED": 1, "RESHAPE": 1}


@BOTH
def test_layer_norm_leaves_its_gain_and_offset_to_the_next_layer(layers):
    found = operators([layers.LayerNormalization(), layers.Dense(3)], TOKENS, OTHER_TOKENS)
    assert found == {"MEAN": 2, "SUB": 1, "SQUARE": 1, "ADD": 1, "RSQRT": 1, "MUL": 1, "FULLY_CONNECTED": 1}


@BOTH
@pytest.mark.parametrize("padding", ["same", "valid"])
def test_dilated_convolutions_of_open_size(layers, padding):
    assert operators([layers.Conv2D(2, 3, padding=padding, dilation_rate=2)], IMAGES, OTHER_IMAGES) == {"CONV_2D": 1}
    found = operators([layers.SeparableConv2D(2, 3, padding=padding, dilation_rate=2)], IMAGES, OTHER_IMAGES)
    assert found == {"DEPTHWISE_CONV_2D": 1, "CONV_2D": 1}


@BOTH
def test_a_stack_of_causal_convolutions(layers):
    stack = [layers.Conv1D(3, 2, padding="causal", dilation_rate=rate, activation="relu") for rate in (2, 4)]
    found = operators(stack, TOKENS, floats(2, 8, 8))
    assert found.keys() == {"PAD", "RESHAPE", "CONV_2D"}
    assert found["CONV_2D"] == found["PAD"] == 2


@BOTH
def test_prelu(layers):
    assert operators([layers.PReLU(shared_axes=[1, 2])], IMAGES, OTHER_IMAGES) == {"PRELU": 1}


@BOTH
def test_nearest_upsampling(layers):
    assert operators([layers.UpSampling2D((2, 3))], IMAGES, MORE_IMAGES) == {"RESIZE_NEAREST_NEIGHBOR": 1}
    assert operators([layers.UpSampling2D((2, 3))], IMAGES, OTHER_IMAGES)["RESIZE_NEAREST_NEIGHBOR"] == 1


def test_a_channels_first_network_turns_once():
    def convolve(x, seed):
        y = tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), floats(3, 3, 9, 9, seed=seed), 1, "VALID")
        return tf.transpose(y, [0, 3, 1, 2]) * floats(9, 1, 1, seed=seed) + floats(1, 9, 1, 1)

    def block(x):
        padding = [[0, 0], [0, 0], [1, 1], [1, 1]]
        y = tf.nn.relu(convolve(tf.pad(x, padding), 1))
        return tf.reduce_mean(tf.nn.relu(y + convolve(tf.pad(y, padding), 2)), [2, 3])

    assert operators([block], IMAGES, MORE_IMAGES) == {"TRANSPOSE": 1, "CONV_2D": 2, "ADD": 1, "MEAN": 1}


def test_exact_ties_and_infinities_survive():
    whole = np.arange(0, 4900, 49, dtype=np.float32)
    check(lambda x: (tf.floor(x / 49), tf.cast(x / 7 / 7, tf.int32)), whole)
    check(lambda x: (1 / tf.sqrt(x), x**0.5, x**-0.5, x * 0), np.float32([0, 1, np.inf, 4] * 8))
