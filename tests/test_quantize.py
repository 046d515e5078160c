"""Quantized files run on LiteRT with the kernels that were asked for, and are as accurate as the summary says."""

import os
import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from harness import LITEMILL, Converted, convert, floats, frozen, integers, litemill, refusal, trace

TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


def decibels(reference, actual):
    reference, actual = np.asarray(reference, np.float64), np.asarray(actual, np.float64)
    return 10 * np.log10(np.square(reference).sum() / max(np.square(actual - reference).sum(), 1e-300))


def weights(*shape, seed=0):
    return floats(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape[:-1])))


def float_operators(converted):
    """The operators that read or write a float, other than those that convert."""
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    return {
        names[converted.model.operatorCodes[op.opcodeIndex].builtinCode]
        for graph in converted.model.subgraphs
        for op in graph.operators or []
        if any(at >= 0 and TYPES[graph.tensors[at].type] == "float32" for at in [*op.inputs, *op.outputs])
    } - {"QUANTIZE", "DEQUANTIZE"}


def stored_types(converted):
    """The types of the constants that have a thousand elements or more."""
    tensors = [tensor for graph in converted.model.subgraphs for tensor in graph.tensors]
    return {TYPES[tensor.type] for tensor in tensors if tensor.buffer and np.prod(tensor.shape) >= 1000}


class Case:
    """A function of inputs `x0`, `x1`… with samples of them, whose first axis is the batch."""

    def __init__(self, folder, function, *samples, shapes=None):
        self.folder, self.samples = folder, samples
        self.concrete = trace(function, [x[:1] for x in samples], shapes=shapes)
        graph, *self.arguments = frozen(self.concrete)
        self.model, self.data = folder / "model.pb", folder / "data.npz"
        self.model.write_bytes(graph.SerializeToString())
        np.savez(self.data, **{f"x{at}": x for at, x in enumerate(samples)})

    def quantize(self, mode, *arguments, calibrated=True):
        """The converted file, with what the command printed as `summary`."""
        data, output = ["--calibration", self.data] if calibrated else [], self.folder / "model.tflite"
        done = litemill("convert", self.model, "-o", output, *self.arguments, "--quantize", mode, *data, *arguments)
        assert done.returncode == 0, done.stderr
        converted = Converted(output.read_bytes())
        converted.summary = done.stdout
        return converted

    def refused(self, *arguments):
        return refusal(self.model, *self.arguments, *arguments)

    def calls(self):
        return ([x[None] for x in row] for row in zip(*self.samples, strict=True))

    def ratio(self, converted):
        """Of the first output on LiteRT against TensorFlow's."""
        expected = [self.concrete(*map(tf.constant, call))[0] for call in self.calls()]
        return decibels(expected, [converted.run(*call)[0] for call in self.calls()])


def reported(converted):
    return float(re.search(r"y0 (?:(-?[\d.]+) dB|exact)", converted.summary)[1] or "inf")


def smooth_images(count):
    return tf.image.resize(floats(count, 4, 4, 8), [12, 12]).numpy() + 1


def network(x):
    y = tf.nn.relu(tf.nn.conv2d(x, weights(3, 3, 8, 32), 1, "SAME") + floats(32))
    y = y + tf.nn.relu6(tf.nn.depthwise_conv2d(y, weights(7, 7, 32, 1) * 4, [1, 1, 1, 1], "SAME"))
    y = tf.reshape(tf.nn.avg_pool2d(y, 6, 6, "VALID"), [-1, 128])
    return y @ weights(128, 32) + floats(32, seed=1)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return Case(tmp_path_factory.mktemp("classifier"), network, smooth_images(32))


@pytest.mark.parametrize(
    ("mode", "least", "stored", "is_integer"),
    [
        ("float16", 60, {"float16"}, False),
        ("dynamic", 38, {"int8"}, False),
        ("weight-only", 45, {"int8"}, False),
        ("int8", 32, {"int8"}, True),
        ("int16x8", 45, {"int8"}, True),
        ("int4", 25, {"int8", "int4"}, False),
    ],
)
def test_each_mode_is_as_accurate_as_it_reports(classifier, mode, least, stored, is_integer):
    converted = classifier.quantize(mode)
    ratio = classifier.ratio(converted)
    assert ratio > least
    assert abs(reported(converted) - ratio) < 1.5
    assert stored_types(converted) == stored
    assert (not float_operators(converted)) == is_integer


def test_rounding_without_data_beats_the_nearest_and_data_beats_both(tmp_path):
    kernel = weights(3, 3, 8, 32)
    case = Case(tmp_path, lambda x: tf.nn.conv2d(x, kernel, 1, "VALID"), smooth_images(16))
    step = np.abs(kernel).max((0, 1, 2)) / 127
    exact, nearest = (tf.nn.conv2d(case.samples[0], w, 1, "VALID") for w in (kernel, np.round(kernel / step) * step))
    balanced = case.ratio(case.quantize("weight-only", calibrated=False))
    assert balanced > decibels(exact, nearest) + 4
    assert case.ratio(case.quantize("weight-only")) > balanced


def test_the_file_does_not_depend_on_the_number_of_threads(classifier):
    arguments = [*classifier.arguments, "--quantize", "int8", "--calibration", classifier.data, "--min-sqnr", "42"]
    command = [LITEMILL, "convert", classifier.model, "-o", "/dev/stdout", *arguments]
    files = {
        subprocess.run(command, capture_output=True, check=True, env={**os.environ, "RAYON_NUM_THREADS": n}).stdout
        for n in "13"
    }
    assert len(files) == 1


@pytest.mark.parametrize(
    ("mode", "io_type"), [("int8", "int8"), ("int8", "uint8"), ("int16x8", "int16"), ("int8", "int16")]
)
def test_integer_inputs_and_outputs(classifier, mode, io_type):
    converted = classifier.quantize(mode, "--io-type", io_type)
    (taken,), (given,) = converted.interpreter.get_input_details(), converted.interpreter.get_output_details()
    assert taken["dtype"] == given["dtype"] == np.dtype(io_type)
    assert all(TYPES[tensor.type] != "float32" for tensor in converted.model.subgraphs[0].tensors)
    x, limits = classifier.samples[0][:1], np.iinfo(io_type)
    stored = np.clip(np.round(x / taken["quantization"][0]) + taken["quantization"][1], limits.min, limits.max)
    y = (converted.run(stored.astype(io_type))[0].astype(np.float32) - given["quantization"][1]) * given[
        "quantization"
    ][0]
    assert decibels(network(x), y) > 30


@pytest.mark.parametrize("mode", ["int8", "dynamic"])
def test_per_tensor_gives_one_scale(classifier, mode):
    converted = classifier.quantize(mode, "--per-tensor")
    assert {
        len(tensor.quantization.scale) for tensor in converted.model.subgraphs[0].tensors if tensor.quantization
    } == {1}
    assert classifier.ratio(converted) > 30


def grouped(x):
    return tf.concat([tf.nn.conv2d(part, weights(3, 3, 4, 4), 1, "SAME") for part in tf.split(x, 2, 3)], 3)


BOTH = {
    "add": lambda x: x + tf.reverse(x, [1]) * 0.01,
    "sub": lambda x: floats(8) - x,
    "mul": lambda x: x * tf.reverse(x, [2]),
    "square, negate, divide": lambda x: -tf.square(x) / 3,
    "constant of a higher rank": lambda x: np.full([1] * 5, 3, np.float32) - x,
    "maximum": lambda x: tf.maximum(x, tf.reverse(x, [1]) * 3),
    "mean": lambda x: tf.reduce_mean(x, [1, 2]),
    "reduce_max": lambda x: tf.reduce_max(x, 3),
    "relu": tf.nn.relu,
    "relu6": lambda x: tf.nn.relu6(x * 4 + tf.reverse(x, [1])),
    "leaky_relu": tf.nn.leaky_relu,
    "abs": tf.abs,
    "sigmoid": tf.sigmoid,
    "tanh": tf.tanh,
    "tanh beside sigmoid": lambda x: tf.concat([tf.tanh(x), tf.sigmoid(x), x], 3),
    "sum of powers of two": lambda x: tf.tanh(tf.tanh(x) + tf.sigmoid(x)),
    "softmax": tf.nn.softmax,
    "pad": lambda x: tf.pad(x + 5, [[0, 0], [1, 2], [0, 1], [0, 0]]),
    "pad with a value": lambda x: tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], constant_values=9.0),
    "mirror_pad": lambda x: tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], "REFLECT"),
    "split with a part unused": lambda x: tf.split(x, [3, 1, 4], 3)[2],
    "unstack and stack": lambda x: tf.stack(tf.unstack(x, axis=3)[::-1], 1),
    "slice and transpose": lambda x: tf.transpose(x[:, 1::2, 3], [0, 2, 1]),
    "gather": lambda x: tf.gather(x, [3, 0, 3], axis=2),
    "max_pool": lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"),
    "bilinear": lambda x: tf.image.resize(x, [17, 9]),
    "nearest": lambda x: tf.image.resize(x, [24, 24], "nearest"),
    "matmul": lambda x: tf.matmul(x, x, transpose_b=True),
    "dense without a bias": lambda x: x @ weights(8, 5),
    "grouped": grouped,
    "transposed": lambda x: tf.nn.conv2d_transpose(x, weights(3, 3, 5, 8), [1, 24, 24, 5], 2) + floats(5),
    "dead channel with a bias": lambda x: x @ (weights(8, 3) * np.float32([1, 0, 1e-9])) + np.float32([0, 3, -2]),
}
INT8_ONLY = {
    "exp": tf.exp,
    "log": lambda x: tf.math.log(tf.abs(x) + 1),
    "rsqrt": lambda x: tf.math.rsqrt(tf.abs(x) + 1),
    "sum": lambda x: tf.reduce_sum(x, 3),
    "squared_difference": lambda x: tf.math.squared_difference(x, tf.reverse(x, [1])),
    "gelu": tf.nn.gelu,
    "elu": tf.nn.elu,
    "hard_swish": lambda x: x * tf.nn.relu6(x + 3) / 6,
    "prelu": lambda x: tf.nn.relu(x) - floats(8) * tf.nn.relu(-x),
    "clip": lambda x: tf.clip_by_value(x, -1, 1),
    "log_softmax": tf.nn.log_softmax,
    "l2_normalize": lambda x: tf.math.l2_normalize(x, -1),
    "space_to_depth": lambda x: tf.nn.depth_to_space(tf.nn.space_to_depth(x, 3)[:, ::-1], 3),
    "tile": lambda x: tf.tile(x, [1, 2, 1, 1]),
}


@pytest.mark.parametrize(
    ("name", "mode"), [*((name, "int8") for name in BOTH | INT8_ONLY), *((name, "int16x8") for name in BOTH)]
)
def test_integer_kernel(tmp_path, name, mode):
    case = Case(tmp_path, (BOTH | INT8_ONLY)[name], smooth_images(4))
    converted = case.quantize(mode, "--integer-only")
    assert not float_operators(converted)
    assert converted.run(case.samples[0][:1])[0].shape == case.concrete.outputs[0].shape
    ratio = case.ratio(converted)
    assert ratio > (28 if mode == "int8" else 40)
    assert min(reported(converted), 70) - ratio < 1.5


def test_a_result_that_is_always_nearly_zero_still_runs(tmp_path):
    samples = np.abs(floats(8, 8)) * np.arange(8, dtype=np.float32)[:, None]
    case = Case(tmp_path, lambda x: tf.nn.relu(x @ np.full((8, 4), -1, np.float32) + 1e-6), samples)
    converted = case.quantize("int8", "--integer-only", "--min-sqnr=-100")
    assert not float_operators(converted)
    assert np.abs(converted.run(samples[1:2])[0]).max() < 1e-3


@pytest.mark.parametrize(
    "masked",
    [lambda scores, keep: scores + (1 - keep) * -1e9, lambda scores, keep: tf.where(keep > 0.5, scores, -2.4e38)],
    ids=["added", "selected"],
)
def test_a_mask_sets_no_scale(tmp_path, masked):
    keep = np.float32(np.arange(16) < integers(4, 16, 24, 1))
    case = Case(tmp_path, lambda x, keep: tf.nn.softmax(masked(x @ weights(16, 16), keep)), floats(24, 16), keep)
    converted = case.quantize("int8")
    assert "raised" not in converted.summary
    assert "SOFTMAX" not in float_operators(converted)
    assert case.ratio(converted) > 25


@pytest.mark.parametrize("mode", ["dynamic", "int8", "int4"])
def test_a_tied_table_has_a_scale_for_each_row_and_is_stored_once(tmp_path, mode):
    table = floats(512, 64) * np.float32(10.0) ** -integers(0, 4, 512, 1).astype(np.float32)

    def tied(ids):
        shared = tf.constant(table)
        rows = tf.gather(shared, ids)
        return [rows, tf.matmul(rows, shared, transpose_b=True)]

    case = Case(tmp_path, tied, integers(0, 512, 16, 6, dtype=np.int64), shapes=[[None, None]])
    converted = case.quantize(mode, *(["--min-sqnr", "0"] if mode == "int8" else []), calibrated=mode == "int8")
    assert converted.operators["EMBEDDING_LOOKUP"] == 1
    assert (
        sum(buffer.data is not None and len(buffer.data) >= table.size // 2 for buffer in converted.model.buffers) == 1
    )
    rows = converted.run(np.arange(512).reshape(2, 256))[0].reshape(table.shape)
    assert min(map(decibels, table, rows)) > (14 if mode == "int4" else 35)


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    """One channel inside is a thousand times the others, and is then dropped."""

    def function(x):
        y = tf.nn.relu(tf.matmul(x, weights(32, 32), name="sound"))
        y = tf.matmul(y, weights(32, 32, seed=1) * np.float32([3000] + [1] * 31), name="loud")
        return tf.matmul(tf.tanh(y[:, 1:]), weights(31, 40), name="last")

    return Case(tmp_path_factory.mktemp("fragile"), function, floats(64, 32))


def test_the_damaging_layers_are_raised_and_named(fragile):
    converted = fragile.quantize("int8")
    assert fragile.ratio(converted) > 20
    raised = "".join(line for line in converted.summary.splitlines() if line.startswith("raised"))
    assert "loud" in raised
    assert "sound" not in raised
    assert "last" not in raised


def test_noise_is_refused_in_integers_unless_it_is_allowed(fragile):
    error = fragile.refused("--calibration", fragile.data, "--integer-only")
    assert "`y0` is noise" in error
    assert fragile.ratio(fragile.quantize("int8", "--integer-only", "--min-sqnr=-20")) < 6


def test_a_miss_is_reported_in_integers(classifier):
    assert "misses the target of 70 dB" in classifier.quantize("int8", "--integer-only", "--min-sqnr", "70").summary


def test_an_operator_without_an_integer_kernel_stays_float_or_is_named(tmp_path):
    case = Case(tmp_path, lambda x: tf.sin(x @ weights(8, 8), name="wave") @ weights(8, 4), floats(16, 8))
    assert float_operators(case.quantize("int8")) == {"SIN"}
    assert "node `wave`" in case.refused("--calibration", case.data, "--io-type", "int8")


def test_a_model_is_calibrated_up_to_a_flex_operator(tmp_path):
    def function(x):
        return tf.linalg.svd(tf.matmul(x, weights(8, 8), name="last"), compute_uv=False)

    case, output = Case(tmp_path, function, floats(16, 8)), tmp_path / "model.tflite"
    arguments = ["--allow-flex", "--io-type", "int8", "--calibration", case.data]
    done = litemill("convert", case.model, "-o", output, *case.arguments, *arguments)
    assert "(x0: int8[1,8]) -> y0: float32" in done.stdout, done.stderr
    assert float(re.search(r"samples: last ([\d.]+) dB", done.stdout)[1]) > 35


def test_layers_are_chosen_by_name_or_by_recipe(fragile, tmp_path):
    kept = fragile.quantize("dynamic", "--keep-float", "sound|loud", calibrated=False)
    assert stored_types(kept) == {"float32", "int8"}
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('quantize = "dynamic"\n[[layer]]\nmatch = "^last$"\nprecision = "float16"\n')
    assert stored_types(convert(fragile.model, *fragile.arguments, "--recipe", recipe)) == {"float16", "int8"}
    assert "no layer's name matches `lost`" in fragile.refused("--quantize", "dynamic", "--keep-float", "lost")


@pytest.mark.parametrize("mode", ["dynamic", "int8", "int16x8"])
def test_a_loop_is_quantized_inside(tmp_path, mode):
    def recur(x):
        def step(at, state):
            return at + 1, tf.tanh(state @ weights(32, 32) + x)

        return tf.while_loop(lambda at, _: at < 5, step, [0, x])[1]

    case = Case(tmp_path, recur, floats(16, 32))
    converted = case.quantize(mode)
    assert converted.operators["WHILE"] == 1
    assert stored_types(converted) == {"int8"}
    assert mode == "dynamic" or not float_operators(converted)
    assert case.ratio(converted) > 28


@pytest.fixture(scope="module", params=[1, None], ids=["fixed batch", "open batch"])
def lstm(request, tmp_path_factory):
    tf.keras.utils.set_random_seed(0)
    layer = tf.keras.layers.LSTM(24, return_sequences=True)
    layer.build([None, 6, 16])
    return Case(tmp_path_factory.mktemp("lstm"), layer, floats(16, 6, 16), shapes=[[request.param, 6, 16]])


@pytest.mark.parametrize("fused", [["--fuse-lstm"], []], ids=["fused", "loop"])
@pytest.mark.parametrize(("mode", "stored"), [("float16", "float16"), ("dynamic", "int8"), ("int8", "int8")])
def test_lstm(lstm, fused, mode, stored):
    converted = lstm.quantize(mode, *fused, *(["--integer-only"] if mode == "int8" else []))
    assert converted.operators["UNIDIRECTIONAL_SEQUENCE_LSTM"] == len(fused)
    matrices = [
        it for graph in converted.model.subgraphs for it in graph.tensors if it.buffer and np.prod(it.shape) >= 384
    ]
    assert {TYPES[matrix.type] for matrix in matrices} == {stored}
    ratio = lstm.ratio(converted)
    assert ratio > 28
    assert abs(reported(converted) - ratio) < 1.5


def test_signatures_have_their_own_samples_and_share_weights(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(weights(64, 64))
    near = tf.function(lambda x: {"y": x @ module.w}, input_signature=[tf.TensorSpec([1, 64])])
    far = tf.function(lambda x: {"y": tf.nn.relu(x @ module.w)}, input_signature=[tf.TensorSpec([1, 64])])
    tf.saved_model.save(module, tmp_path / "model", {"near": near, "far": far})
    x, data = floats(32, 64), tmp_path / "data.npz"
    np.savez(data, **{"near/x": x})
    arguments = [tmp_path / "model", "--quantize", "int8", "--calibration", data]
    assert "no sample of `x` for the signature `far`" in refusal(*arguments)
    np.savez(data, **{"x": x, "far/x": x * 100})
    converted = convert(*arguments)
    assert sum(buffer.data is not None and len(buffer.data) == 64 * 64 for buffer in converted.model.buffers) == 1
    assert decibels(near(x[:1])["y"], converted.call("near", x=x[:1])["y"]) > 30
    assert decibels(far(x[:1] * 100)["y"], converted.call("far", x=x[:1] * 100)["y"]) > 30


def test_signatures_that_are_alike_are_calibrated_once(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(weights(64, 64))
    first, second = (tf.function(lambda x: {"y": x @ module.w}, input_signature=[tf.TensorSpec([1, 64])]) for _ in "12")
    tf.saved_model.save(module, tmp_path / "model", {"first": first, "second": second})
    x, output = floats(32, 64), tmp_path / "model.tflite"
    np.save(tmp_path / "x.npy", x)
    done = litemill(
        "convert", tmp_path / "model", "-o", output, "--quantize", "int8", "--calibration", tmp_path / "x.npy"
    )
    assert re.search(r"of 32 samples: first/y ([\d.]+) dB, second/y \1 dB", done.stdout), done.stderr
    assert decibels(second(x[:1])["y"], Converted(output.read_bytes()).call("second", x=x[:1])["y"]) > 30


def test_data_in_every_form_gives_the_same_file(classifier, tmp_path):
    (x,) = classifier.samples
    np.save(tmp_path / "plain.npy", x)
    np.savez_compressed(tmp_path / "wide.npz", x0=np.asfortranarray(x.astype(">f8")))
    np.savez(tmp_path / "batched.npz", x[:, None])
    (tmp_path / "folder").mkdir()
    for at, sample in enumerate(x):
        np.save(tmp_path / f"folder/{at:02}.npy", sample)
    expected = classifier.quantize("int8").content
    for name in ["plain.npy", "wide.npz", "batched.npz", "folder"]:
        assert classifier.quantize("int8", "--calibration", tmp_path / name, calibrated=False).content == expected, name


def with_nan(x):
    x = x.copy()
    x[5, 1, 2, 3] = np.nan
    return x


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (lambda x: {"image": x}, "found `image`\nhelp: `serving_default` takes `x0`"),
        (
            lambda x: {"x0": x[..., :3]},
            "sample 0 of `x0`: expected shape [1,12,12,8], found an array of shape [32,12,12,3]",
        ),
        (lambda x: {"x0": x.astype(np.uint8)}, "sample 0 of `x0`: expected float32, found uint8"),
        (lambda x: {"x0": with_nan(x)}, "sample 5 of `x0`: expected finite float32 numbers, found NaN"),
        (lambda x: {"x0": x[:0]}, "there is no sample of `x0`"),
        (lambda x: {"x0": np.array([None])}, "not numbers or strings"),
    ],
)
def test_bad_data_is_refused(classifier, tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays(classifier.samples[0]))
    error = classifier.refused("--quantize", "int8", "--calibration", tmp_path / "bad.npz")
    assert "bad.npz" in error
    assert message in error


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--quantize", "int8"], "--calibration"),
        (["--per-tensor"], "no mode"),
        (["--quantize", "dynamic", "--io-type", "int8"], "no layer to be dynamic"),
        (["--quantize", "dynamic", "--min-sqnr", "30"], "needs samples"),
    ],
)
def test_options_that_cannot_be_met_are_refused(classifier, arguments, message):
    assert message in classifier.refused(*arguments)


def fake(x, low, high):
    return tf.quantization.fake_quant_with_min_max_vars(x, np.float32(low), np.float32(high))


def fake_weights(w):
    reach = np.abs(w).max(tuple(range(w.ndim - 1)))
    return tf.quantization.fake_quant_with_min_max_vars_per_channel(w, -reach, reach, narrow_range=True)


def signed(x, reach, narrow=False):
    return tf.quantization.quantize_and_dequantize_v2(x, -reach, reach, range_given=True, narrow_range=narrow)


def trained_network(x):
    y = tf.nn.conv2d(fake(x, -2, 4), fake_weights(weights(3, 3, 8, 16)), 1, "SAME")
    y = fake(tf.nn.relu(y * floats(16) + floats(16, seed=1)), 0, 6)
    y = fake(tf.concat([tf.nn.max_pool2d(y, 6, 6, "VALID"), fake(y[:, :2, :2] - y[:, 2:4, :2], -3, 3)], 3), -3, 6)
    return signed(tf.reshape(y, [1, 128]) @ signed(weights(128, 10), 0.3, narrow=True), 8.0)


def test_a_trained_model_becomes_integer_operators_with_its_ranges(tmp_path):
    case = Case(tmp_path, trained_network, smooth_images(8))
    converted = convert(case.model, *case.arguments)
    assert not float_operators(converted)
    for (x,) in case.calls():
        np.testing.assert_allclose(converted.run(x)[0], trained_network(x), atol=1.01 * 8 / 127)
    narrowed = convert(case.model, *case.arguments, "--io-type", "int8")
    assert narrowed.interpreter.get_input_details()[0]["quantization"] == (pytest.approx(6 / 255), -43)
    assert not narrowed.operators["DEQUANTIZE"]
    assert not convert(case.model, *case.arguments, "--disable-rule", "trained-ranges").operators["QUANTIZE"]


@pytest.mark.parametrize(("mode", "arguments"), [("int8", ["--integer-only"]), ("dynamic", []), ("float16", [])])
def test_open_groups_and_reductions_over_open_axes(tmp_path, mode, arguments):
    def function(image, steps):
        pooled = tf.reduce_mean(steps, 1) + tf.reduce_max(steps, 1)
        return tf.nn.conv2d(image, weights(3, 3, 2, 64), 1, "SAME") + floats(64) + pooled

    shapes = [[1, 6, 6, None], [1, None, 64]]
    case = Case(tmp_path, function, floats(16, 6, 6, 4), floats(16, 5, 64), shapes=shapes)
    assert case.ratio(case.quantize(mode, *arguments, calibrated=mode == "int8")) > 25
