"""The reported ratio holds on LiteRT where its kernels are coarse, and where one step or one more call changes much."""

import re

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness import Converted, floats, litemill
from test_quantize import Case, decibels, float_operators, reported, weights


def without_xnnpack(converted):
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    converted.interpreter = Interpreter(model_content=converted.content, experimental_op_resolver_type=resolver)
    return converted


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
@pytest.mark.parametrize("only", [[], ["--integer-only"]], ids=["mixed", "integers"])
@pytest.mark.parametrize(("size", "has_kernel"), [([301, 7], False), ([24, 48], True)])
def test_a_resize_does_not_shift_the_image(tmp_path, mode, only, size, has_kernel):
    case = Case(tmp_path, lambda x: tf.image.resize(x, size), floats(4, 12, 12, 3))
    converted = without_xnnpack(case.quantize(mode, *only))
    ratio = case.ratio(converted)
    assert ratio > 33
    assert min(reported(converted), 70) - ratio < 1.5
    assert bool(float_operators(converted)) == (not only and not has_kernel)
    assert bool(converted.operators["RESIZE_BILINEAR"]) == (has_kernel or not only)


def test_an_integer_resize_of_open_sizes_must_be_known_not_to_shift(tmp_path):
    x, shapes = floats(4, 12, 12, 3), [[1, None, None, 3]]
    doubled = Case(tmp_path, lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 2), x, shapes=shapes)
    assert not float_operators(doubled.quantize("int8", "--integer-only"))
    fitted = Case(tmp_path, lambda x: tf.image.resize(x, [301, 7]), x, shapes=shapes)
    assert "could shift the image" in fitted.refused("--calibration", fitted.data, "--integer-only")


def test_the_coarse_operand_of_an_int16_tanh_is_reported(tmp_path):
    case = Case(tmp_path, tf.tanh, floats(8, 256) / 100)
    converted = case.quantize("int16x8")
    assert abs(reported(converted) - case.ratio(converted)) < 1.5


def test_coordinates_stay_float_and_pixels_do_not(tmp_path):
    def crop(image, box):
        return tf.image.crop_and_resize(image @ weights(3, 3), box, [0], [8, 8])

    boxes = np.sort(np.random.default_rng(0).random((16, 2, 2), np.float32), 1).reshape(16, 4)
    case = Case(tmp_path, crop, floats(16, 6, 6, 3), boxes)
    converted = case.quantize("int8")
    assert "raised" not in converted.summary
    assert "FULLY_CONNECTED" not in float_operators(converted)
    ratio = case.ratio(converted)
    assert ratio > 28
    assert abs(reported(converted) - ratio) < 1.5


def test_decisions_that_another_kernel_would_take_otherwise_are_reported(tmp_path):
    def route(x):
        scores = tf.nn.leaky_relu(x, 1.3) @ weights(4, 4)
        return tf.one_hot(tf.argmax(scores, -1), 4) @ weights(4, 4, seed=1)

    case, gaps = Case(tmp_path, route, floats(1, 64, 4)), []
    for seed in range(20, 28):
        case.samples = (floats(1, 64, 4, seed=seed),)
        np.savez(case.data, x0=case.samples[0])
        converted = case.quantize("int8", "--min-sqnr", "0")
        gaps.append(reported(converted) - case.ratio(converted))
    assert max(gaps) < 6


@pytest.fixture
def tally(tmp_path):
    """One signature adds to a total, and the other multiplies by it."""
    module = tf.Module()
    module.total = tf.Variable(np.ones(16, np.float32))
    spec = [tf.TensorSpec([16])]
    add = tf.function(lambda x: {"y": module.total.assign_add(x)}, input_signature=spec)
    scale = tf.function(lambda x: {"y": x * module.total}, input_signature=spec)
    tf.saved_model.save(module, tmp_path / "model", {"add": add, "scale": scale})
    return tmp_path / "model"


def quantized(model, data, *arguments):
    output = model.with_suffix(".tflite")
    done = litemill("convert", model, "-o", output, "--quantize", "int8", "--calibration", data, *arguments)
    assert done.returncode == 0, done.stderr
    return Converted(output.read_bytes()), done.stdout


def test_a_total_may_outgrow_the_samples(tally, tmp_path):
    x = np.abs(floats(4, 16))
    np.save(tmp_path / "x.npy", x)
    converted, _ = quantized(tally, tmp_path / "x.npy")
    for _ in range(50):
        converted.call("add", x=x[0])
    assert decibels(x[1] * (1 + 50 * x[0]), converted.call("scale", x=x[1])["y"]) > 35


def test_calls_that_share_state_are_calibrated_in_the_order_given(tally, tmp_path):
    x, calls = np.abs(floats(16)), ["add", "add", "add", "scale"]
    (tmp_path / "data").mkdir()
    for at, signature in enumerate(calls):
        np.savez(tmp_path / f"data/{at}.npz", **{f"{signature}/x": x})
    converted, summary = quantized(tally, tmp_path / "data", "--integer-only")
    last = [converted.call(signature, x=x)["y"] for signature in calls][-1]
    assert abs(float(re.search(r"scale/y ([\d.]+)", summary)[1]) - decibels(x * (1 + 3 * x), last)) < 3


@pytest.mark.parametrize("reduce", [tf.reduce_mean, tf.reduce_sum])
def test_a_reduction_is_right_after_one_size_shrank_while_another_grew(tmp_path, reduce):
    def function(x):
        return reduce(x @ weights(8, 8, seed=1), 1) @ weights(8, 8)

    case = Case(tmp_path, function, floats(32, 4, 8, 8), shapes=[[None, None, None, 8]])
    converted = case.quantize("int8")
    assert float_operators(converted) & {"MEAN", "SUM"}
    for x in [floats(3, 1, 5, 8) / 2, floats(2, 4, 3, 8) / 2, floats(3, 1, 5, 8) / 2]:
        assert decibels(function(x), converted.run(x)[0]) > 20
    assert "`--shape`" in case.refused("--calibration", case.data, "--integer-only")
    assert not float_operators(case.quantize("int8", "--integer-only", "--shape", "x0=?,4,8,8"))


def test_a_convolution_is_hybrid_only_if_its_input_grows_with_its_batch(tmp_path):
    kernel, x = weights(3, 3, 8, 32), floats(2, 6, 6, 8)
    case = Case(tmp_path, lambda x: tf.nn.conv2d(x, kernel, 1, "SAME"), x, shapes=[[None, None, None, 8]])
    for shape, widened in [("?,?,?,8", 1), ("1,?,?,8", 0), ("?,6,6,8", 0)]:
        converted = case.quantize("dynamic", "--shape", f"x0={shape}", calibrated=False)
        assert converted.operators["DEQUANTIZE"] == widened
        assert case.ratio(converted) > 35
