"""Gradients, losses and simulated quantization, which training on the device needs."""

import numpy as np
import pytest
import tensorflow as tf
from harness import check, check_open, floats, integers

raw = tf.raw_ops
f32 = np.float32


def with_gradients(function):
    """`function`, and the gradient for each of its inputs of a sum that weighs each result differently."""

    def both(*inputs):
        results = tf.nest.flatten(function(*inputs))
        gradients = [tf.gradients(y, inputs, tf.sin(y * 3 + 1)) for y in results]
        return results, [tf.convert_to_tensor(g) for g in tf.nest.flatten(gradients) if g is not None]

    return both


def test_activations():
    signed = [tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.elu, tf.nn.selu, tf.nn.softplus, tf.nn.softsign]
    positive = [tf.sigmoid, tf.tanh, tf.sqrt, tf.math.rsqrt, tf.math.reciprocal]
    function = with_gradients(lambda x: [f(x) for f in signed] + [f(abs(x) + 0.5) for f in positive])
    check(function, f32([-7, -1, -0.1, 0, 0.3, 2, 6, 8]))


@pytest.mark.parametrize("shapes", [[(3, 4), (4,)], [(3, 1), (1, 4)], [(1, 4), (1, 4)], [(2, 1, 4), ()]], ids=str)
def test_broadcasting(shapes):
    x, y = (f32(floats(*shape, seed=seed)) for seed, shape in enumerate(shapes))
    check_open(with_gradients(lambda x, y: [x * y, x - y]), x, y)
    check_open(lambda x, y: raw.BroadcastGradientArgs(s0=tf.shape(x), s1=tf.shape(y)), x, y)


def test_layout():
    def arrange(x):
        mirrored = [tf.pad(x, [[1, 2], [0, 0], [2, 1]], mode) for mode in ["REFLECT", "SYMMETRIC"]]
        return mirrored, x[::-2, None, 1, 1:], tf.concat([x, x[:, :1] * 2], -2), tf.nn.bias_add(x, x[0, 0])

    check_open(with_gradients(arrange), floats(3, 2, 4))


def test_losses():
    def losses(logits, labels):
        sparse = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmax(labels, 1), logits)
        return sparse, raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=tf.nn.softmax(labels))[0]

    check_open(with_gradients(losses), floats(4, 5) * 30, floats(4, 5, seed=1), tolerance=5e-4)


LAYERS = {
    "strided": (lambda x, w: tf.nn.conv2d(x, w, [2, 3], "SAME"), (3, 2, 4, 5)),
    "padded": (lambda x, w: tf.nn.conv2d(x, w, 1, [[0, 0], [2, 0], [1, 1], [0, 0]]), (3, 3, 4, 2)),
    "depthwise": (lambda x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"), (3, 2, 4, 2)),
    "volume": (lambda x, w: tf.nn.conv3d(x[..., None], w, [1, 2, 1, 2, 1], "VALID"), (2, 3, 2, 1, 3)),
    "pools": (lambda x, w: [pool(x * w, 3, 2, "SAME") for pool in [tf.nn.max_pool2d, tf.nn.avg_pool2d]], (4,)),
    "tied": (lambda x, w: [tf.nn.max_pool2d(x - tf.stop_gradient(x - tf.round(x)), 2, 1, "VALID")], ()),
    "given": (lambda x, w: raw.MaxPoolV2(input=x * w, ksize=[1, 2, 3, 1], strides=[1, 2, 1, 1], padding="SAME"), (4,)),
    "dilation": (lambda x, w: tf.nn.dilation2d(x, w, [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]), (2, 3, 4)),
    "response": (lambda x, w: tf.nn.local_response_normalization(x * w, 1, 0.7, 2.0, 0.6), (4,)),
    "argmax": (lambda x, w: tf.nn.max_pool_with_argmax(x * w, 3, 2, "SAME")[0], (4,)),
    "volume_pools": (
        lambda x, w: [
            pool(tf.nn.relu(x * w)[..., None], 2, 2, "SAME") for pool in [tf.nn.max_pool3d, tf.nn.avg_pool3d]
        ],
        (4,),
    ),
    "batch_norm": (
        lambda x, w: [
            tf.compat.v1.nn.fused_batch_norm(x, w[0], w[1], w[2], tf.exp(w[3]), is_training=is_training)[0]
            for is_training in [False, True]
        ],
        (4, 4),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers(name):
    layer, shape = LAYERS[name]
    w = f32(floats(*shape) / 3)
    check(with_gradients(layer), floats(2, 7, 6, 4), w)
    check(with_gradients(layer), floats(2, 7, 6, 4), w, also=[[floats(1, 4, 5, 4), w]])


@pytest.mark.parametrize("mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str)
def test_resizing(mode):
    def resize(x):
        resized = [
            op(images=x, size=[9, 4], **mode)
            for op in [raw.ResizeBilinear, raw.ResizeNearestNeighbor, raw.ResizeBicubic]
        ]
        return resized, tf.image.resize(x, [3, 8], "lanczos3", antialias=True)

    check_open(with_gradients(resize), floats(2, 5, 7, 2))


@pytest.mark.parametrize(("bits", "narrow"), [(8, False), (3, True)])
def test_fake_quantization(bits, narrow):
    def quantize(x, low, high):
        q, options = tf.quantization, {"num_bits": bits, "narrow_range": narrow}
        return [
            q.fake_quant_with_min_max_args(x, -0.7, 1.3, **options),
            q.fake_quant_with_min_max_vars(x, low[0], high[0], **options),
            q.fake_quant_with_min_max_vars_per_channel(x, low, high, **options),
        ]

    check_open(with_gradients(quantize), floats(9, 4), f32([-1.1, 0, 0.2, -2]), f32([0.9, 0, 1.4, -0.5]))


@pytest.mark.parametrize("axis", [-1, 0])
@pytest.mark.parametrize(("signed", "narrow", "rounding"), [(True, True, "HALF_UP"), (False, False, "HALF_TO_EVEN")])
def test_quantize_and_dequantize(axis, signed, narrow, rounding):
    def quantize(x, low, high):
        bounds = {"input_min": low, "input_max": high} if axis == 0 else {"input_min": low[0], "input_max": high[0]}
        options = {"input": x, "signed_input": signed, "narrow_range": narrow, "axis": axis, "num_bits": 5, **bounds}
        found = raw.QuantizeAndDequantizeV2(round_mode=rounding, **options)
        return found, raw.QuantizeAndDequantizeV3(**options)

    check(quantize, floats(3, 8), f32([-1.1, 0, -3]), f32([0.9, 2, 0.5]))


@pytest.mark.parametrize("dtype", [tf.quint8, tf.qint8, tf.qint16], ids=str)
def test_dequantize(dtype):
    def dequantize(x):
        x, modes = tf.bitcast(x, dtype), ["MIN_COMBINED", "MIN_FIRST", "SCALED"]
        by_row = tf.quantization.dequantize(x, [-3.0, -1.0], [1.0, 2.0], "SCALED", axis=0, narrow_range=True)
        return by_row, [tf.quantization.dequantize(x, -1.3, 2.9, mode) for mode in modes]

    check(dequantize, integers(-(2**15), 2**15, 2, 9, dtype=dtype.name[1:]))


@pytest.mark.parametrize("dtype", [tf.quint8, tf.qint8, tf.qint16], ids=str)
def test_quantize(dtype):
    def quantize(x, low, high):
        results = [
            tf.quantization.quantize(x, low[0], high[0], dtype, "MIN_COMBINED"),
            tf.quantization.quantize(x, low[1], high[1], dtype, "SCALED", "HALF_TO_EVEN", narrow_range=True),
            tf.quantization.quantize(x, low, high, dtype, "SCALED", axis=0),
        ]
        return [[tf.bitcast(y, dtype.name[1:]), least, most] for y, least, most in results]

    check(quantize, floats(2, 12), f32([-1.1, 0.3]), f32([0.9, 2]))
