"""`--to graphdef` and `--to saved-model`: what they write runs on TensorFlow, and gives what the source gave."""

import shutil
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, check, floats, frozen, integers, litemill, trace

v1 = tf.compat.v1
raw = tf.raw_ops


def write(folder, model, *arguments, to="graphdef"):
    """Converts a GraphDef or a path, and gives the finished command and the output's path."""
    if isinstance(model, v1.GraphDef):
        graph, model = model, folder / "source.pb"
        model.write_bytes(graph.SerializeToString())
    output = folder / f"output.{to}"
    return litemill("convert", model, "-o", output, "--to", to, *arguments), output


def export(folder, model, *arguments):
    done, output = write(folder, model, *arguments)
    assert done.returncode == 0, done.stderr
    return v1.GraphDef.FromString(output.read_bytes())


def load(folder, model, *arguments):
    done, output = write(folder, model, *arguments, to="saved-model")
    assert done.returncode == 0, done.stderr
    return tf.saved_model.load(str(output))


def run(graph, outputs, feeds):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph, name="")
        return session.run(outputs, feeds)


def run_traced(graph, inputs, count):
    return run(graph, [f"y{at}:0" for at in range(count)], {f"x{at}:0": x for at, x in enumerate(inputs)})


def operators(graph):
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    return Counter(node.op for node in nodes)


def round_trip(folder, function, *inputs, is_open=False, arguments=()):
    concrete = trace(function, inputs, shapes=[[None] * np.ndim(x) for x in inputs] if is_open else None)
    graph, expected = export(folder, *frozen(concrete), *arguments), concrete(*map(tf.constant, inputs))
    for got, want in zip(run_traced(graph, inputs, len(expected)), expected, strict=True):
        assert_close(got, want.numpy())
    return operators(graph)


def running_sums(x):
    return tf.scan(lambda total, row: tf.tanh(total @ floats(12, 12)) + row, x[:, None], tf.zeros([1, 12]))


def nested_control(x):
    def step(i, y):
        return i + 1, tf.cond(i % 2 == 0, lambda: tf.concat([y, x * floats(90)], 0), lambda: y + 1)

    invariants = [tf.TensorShape([]), tf.TensorShape([None])]
    return tf.while_loop(lambda i, _: i < tf.size(x) // 20, step, [0, x], shape_invariants=invariants)[1]


def spread_depthwise(x, strides, dilation, padding):
    return tf.nn.depthwise_conv2d(x, floats(3, 2, 4, 2), [1, 1, 1, 1], padding, dilations=[dilation] * 2)[:, ::strides]


IMAGE, VOLUME, ROWS = floats(2, 9, 8, 4), floats(1, 5, 6, 7, 2), floats(5, 12)
CASES = {
    "dense": (lambda x: tf.nn.gelu(x @ floats(12, 7) + floats(7)), ROWS),
    "dilated depthwise": (lambda x: [spread_depthwise(x, 2, 3, "SAME"), spread_depthwise(x, 1, 2, "VALID")], IMAGE),
    "constant after a bias": (
        lambda x: tf.nn.conv3d(x, floats(1, 1, 3, 2, 2), [1] * 5, "SAME") + floats(2) - floats(1, 5, 1, 1, 1),
        VOLUME,
    ),
    "padded channels": (
        lambda x: tf.nn.conv2d(tf.pad(x, [[0, 1], [1, 0], [0, 0], [1, 0]]), floats(2, 2, 5, 3), 1, "VALID"),
        IMAGE,
    ),
    "conv1d": (lambda x: tf.nn.conv1d(x[0], floats(3, 4, 5), 2, "SAME"), IMAGE),
    "dilated conv3d": (lambda x: tf.nn.convolution(x, floats(2, 2, 3, 2, 3), 1, "SAME", dilations=[2, 1, 2]), VOLUME),
    "transposed conv": (lambda x: tf.nn.conv2d_transpose(x, floats(3, 3, 5, 4), [2, 18, 16, 5], 2) + floats(5), IMAGE),
    "pools": (
        lambda x: [tf.nn.max_pool2d(x, 3, 2, [[0, 0], [1, 2], [0, 1], [0, 0]]), tf.nn.avg_pool2d(x, 2, 2, "SAME")],
        IMAGE,
    ),
    "running maximum": (lambda x: tf.math.cumulative_logsumexp(x, 1, exclusive=True, reverse=True), ROWS),
    "narrow integers": (lambda x: [x // 3, tf.abs(x), x**2, tf.reduce_max(x, 0)], integers(-9, 9, 3, 4, dtype=np.int8)),
    "signal": (lambda x: tf.signal.irfft(tf.signal.rfft(x, [8]) * 2j), ROWS),
    "suppression": (lambda x: tf.image.non_max_suppression(x[:, :4], x[:, 4], 4, 0.1), floats(30, 5)),
    "scan": (running_sums, ROWS),
    "nested control flow": (nested_control, floats(90)),
}


@pytest.mark.parametrize("is_open", [False, True], ids=["fixed", "open"])
@pytest.mark.parametrize("name", CASES)
def test_values_are_kept(tmp_path, name, is_open):
    function, x = CASES[name]
    round_trip(tmp_path, lambda y: function(tf.ensure_shape(y, [*y.shape[:-1], x.shape[-1]])), x, is_open=is_open)


def test_a_batch_norm_folds_into_its_layer(tmp_path):
    def block(x):
        y = tf.nn.conv2d(x, floats(3, 3, 4, 6), 1, "SAME")
        return tf.nn.relu(
            v1.nn.fused_batch_norm(y, floats(6), floats(6), floats(6), floats(6) ** 2, is_training=False)[0]
        )

    assert set(round_trip(tmp_path, block, IMAGE)) == {"Placeholder", "Const", "Conv2D", "BiasAdd", "Relu", "Identity"}


def test_a_gpu_gets_batch_norm_side_input_and_relu_in_one(tmp_path):
    def block(x, side):
        y = v1.nn.fused_batch_norm(
            x, floats(4), floats(4, seed=1), floats(4, seed=2), floats(4) ** 2, is_training=False
        )[0]
        return tf.nn.relu(y + side)

    inputs = [IMAGE, floats(*IMAGE.shape, seed=1)]
    graph = export(tmp_path, *frozen(trace(block, inputs, shapes=[[None, 9, 8, 4]] * 2)), "--target", "gpu")
    assert (operators(graph)["_FusedBatchNormEx"], operators(graph)["Relu"]) == (1, 0)

    @tf.function(jit_compile=True, autograph=False)
    def compiled(x, side):
        return tf.import_graph_def(graph, {"x0": x, "x1": side}, ["y0:0"])[0]

    assert_close(compiled(*inputs), block(*inputs))


def test_an_operator_without_a_core_form_is_kept(tmp_path):
    assert round_trip(tmp_path, lambda x: tf.strings.upper(x), np.array([b"ab", b"c"]))["StringUpper"] == 1


def test_names_with_an_index_are_kept(tmp_path):
    with tf.Graph().as_default() as source:
        _, second = tf.split(v1.placeholder(tf.float32, [4]), 2, name="halves")
        tf.math.top_k(second * 2, 1, name="best")
    graph = export(tmp_path, source.as_graph_def(), "--inputs", "halves:1", "--outputs", "best:1,halves:1")
    assert [y.tolist() for y in run(graph, ["best:1", "halves:1"], {"halves:1": [1, 5]})] == [[1], [1, 5]]


class Tally(tf.Module):
    def __init__(self):
        self.total, self.weights = tf.Variable([1.0, 2.0]), tf.Variable(floats(64, 64))
        self.ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [3, 5]), -1)

    @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
    def add(self, count):
        before = self.total.read_value()
        for _ in tf.range(count):
            self.total.assign_add(self.weights[count, :2])
        return {"before": before}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def find(self, words):
        return {"ids": self.ids.lookup(words), "rows": tf.gather(self.weights, self.ids.lookup(words) + 1)}


@pytest.fixture(scope="module")
def tally(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("tally"), Tally()
    tf.saved_model.save(model, str(folder), {"add": model.add, "find": model.find})
    return folder


def test_a_saved_model_keeps_its_signatures_and_state(tmp_path, tally):
    first, source, words = load(tmp_path, tally), Tally(), tf.constant(["b", "x", "a"])
    for count in map(tf.constant, [2, 0, 3, 1]):
        assert_close(first.signatures["add"](count=count)["before"], source.add(count)["before"])
        for key, value in source.find(words).items():
            assert_close(first.signatures["find"](words=words)[key], value)
    second = load(tmp_path, tally)
    assert_close(second.signatures["add"](count=tf.constant(1))["before"], np.float32([1, 2]))
    assert_close(first.signatures["add"](count=tf.constant(1))["before"], source.total)
    assert (tmp_path / "output.saved-model/saved_model.pb").stat().st_size < 1.5 * 64 * 64 * 4

    with tf.Graph().as_default(), v1.Session() as session:
        add = v1.saved_model.load(session, ["serve"], str(tmp_path / "output.saved-model")).signature_def["add"]
        calls = [session.run(add.outputs["before"].name, {add.inputs["count"].name: 1}) for _ in range(2)]
    assert_close(calls[1], calls[0] + floats(64, 64)[1, :2])


def test_a_frozen_graph_holds_tables_but_no_state(tmp_path, tally):
    assert run(export(tmp_path, tally, "--signature", "find"), "ids:0", {"words:0": ["b", "x"]}).tolist() == [5, -1]
    done, _ = write(tmp_path, tally, "--signature", "add")
    assert done.returncode == 1 and "--to saved-model" in done.stderr


def test_a_folder_is_left_as_it_was_on_failure(tmp_path, tally):
    done, output = write(tmp_path, tally, "--signature", "missing", to="saved-model")
    assert done.returncode == 1 and not output.exists()
    before = (tally / "saved_model.pb").read_bytes()
    done = litemill("convert", tally, "-o", tally, "--to", "saved-model")
    assert done.returncode == 1 and "other files" in done.stderr
    assert (tally / "saved_model.pb").read_bytes() == before


def test_weights_above_2_gib_go_into_a_checkpoint(tmp_path):
    """The source is small: its one matrix becomes many as it is sliced."""
    weights, x = floats(2048 + 130, 2048) / 64, floats(1, 2048)

    def layers(x):
        matrix = tf.constant(weights)
        return tf.add_n([tf.tanh(x @ matrix[at : at + 2048]) for at in range(130)])

    model = frozen(trace(layers, [x]))
    done, _ = write(tmp_path, *model)
    assert done.returncode == 1 and "2 GiB" in done.stderr and "--to saved-model" in done.stderr
    output = tmp_path / "output.saved-model"
    try:
        [got] = load(tmp_path, *model).signatures["serving_default"](x0=x).values()
        assert (output / "variables/variables.data-00000-of-00001").stat().st_size > 2**31
        assert_close(got, layers(x))
        [got] = load(tmp_path, *frozen(trace(tf.sin, [x]))).signatures["serving_default"](x0=x).values()
        assert [file.name for file in output.iterdir()] == ["saved_model.pb"]
    finally:
        shutil.rmtree(output, ignore_errors=True)


def network(x):
    x = tf.nn.relu6(tf.nn.conv2d(x, floats(3, 3, 4, 32) / 4, 2, "SAME") + floats(32))
    x = tf.nn.depthwise_conv2d(x, floats(3, 3, 32, 1) / 3, [1, 1, 1, 1], "VALID")
    return tf.reshape(x, [-1, 6, 32]) @ floats(32, 40) + floats(40)


@pytest.mark.parametrize(
    ("mode", "written"),
    [
        ("int8", {"UniformQuantize", "UniformQuantizedConvolution", "UniformQuantizedDot", "UniformRequantize"}),
        ("dynamic", {"UniformQuantizedConvolutionHybrid", "UniformQuantizedDotHybrid"}),
        ("float16", {"Cast"}),
    ],
)
def test_quantized_graphs_run_and_read_back(tmp_path, mode, written):
    np.save(tmp_path / "samples.npy", floats(32, 9, 8, 4))
    source, *names = frozen(trace(network, [IMAGE], shapes=[[None, 9, 8, 4]]))
    graph = export(tmp_path, source, *names, "--quantize", mode, "--calibration", tmp_path / "samples.npy")
    assert written <= set(operators(graph))
    want = network(IMAGE).numpy()
    for each in graph, export(tmp_path, graph, *names):
        [got] = run_traced(each, [IMAGE], 1)
        assert 10 * np.log10((want**2).sum() / ((got - want) ** 2).sum()) > 25


def grid(prefix, bits, axis=-1):
    limit = 2 ** (bits - 1)
    names = [f"{prefix}quantization_{name}" for name in ("axis", "min_val", "max_val")]
    return dict(zip(names, [axis, -limit, limit - 1], strict=True))


SCALES, ZEROS = np.float32([0.013, 0.021, 0.034]), np.int32([0, 3, -2])
BY_CHANNEL = {"rhs_scales": SCALES, "rhs_zero_points": ZEROS}
INPUT = {"lhs_scales": 0.031, "lhs_zero_points": 5, **grid("lhs_", 8)}


def stored(x):
    return raw.UniformQuantize(input=x, scales=0.031, zero_points=5, Tout=tf.qint8, **grid("", 8))


def weights(*shape):
    return tf.bitcast(integers(-127, 128, *shape, dtype=np.int8), tf.qint8)


def real(sums, axis):
    return raw.UniformDequantize(
        input=sums, scales=SCALES * 0.031, zero_points=ZEROS, Tout=tf.float32, **grid("", 32, axis)
    )


def dot_add_clip_requantize(x):
    output = {"output_scales": SCALES * 0.031, "output_zero_points": ZEROS, **grid("output_", 32, 1)}
    sums = raw.UniformQuantizedDot(
        lhs=stored(x), rhs=weights(12, 3), Tout=tf.qint32, **INPUT, **BY_CHANNEL, **grid("rhs_", 8, 1), **output
    )
    bias = tf.bitcast(np.int32([100, -2000, 30]), tf.qint32)
    sides = {"lhs_scales": SCALES * 0.031, "lhs_zero_points": ZEROS, **grid("lhs_", 32, 1), **grid("rhs_", 32, 0)}
    sums = raw.UniformQuantizedAdd(lhs=sums, rhs=bias, **sides, **BY_CHANNEL, **output)
    low, high = (tf.bitcast(np.int32([9000, 20000, 15000]) * sign, tf.qint32) for sign in (-1, 1))
    sums = raw.UniformQuantizedClipByValue(
        operand=sums, min=low, max=high, scales=SCALES, zero_points=ZEROS, **grid("", 32, 1)
    )
    narrow = {"output_scales": 0.17, "output_zero_points": -3, **grid("output_", 7)}
    small = raw.UniformRequantize(
        input=sums,
        input_scales=SCALES * 0.031,
        input_zero_points=ZEROS,
        Tout=tf.qint8,
        **grid("input_", 32, 1),
        **narrow,
    )
    return real(sums, 1), raw.UniformDequantize(
        input=small, scales=0.17, zero_points=-3, Tout=tf.float32, **grid("", 8)
    )


def convolutions(x):
    shared = {"rhs": weights(3, 9, 2, 3), **BY_CHANNEL, **grid("rhs_", 8, 0)}
    output = {"output_scales": SCALES * 0.031, "output_zero_points": ZEROS, **grid("output_", 32, 1)}
    sums = raw.UniformQuantizedConvolution(
        lhs=stored(x),
        Tout=tf.qint32,
        padding="SAME",
        window_strides=[2, 1],
        lhs_dilation=[1, 2],
        **INPUT,
        **shared,
        **output,
    )
    padding = {"padding": "EXPLICIT", "explicit_padding": [1, 0, 2, 1], "rhs_dilation": [2, 1]}
    return real(sums, 1), raw.UniformQuantizedConvolutionHybrid(lhs=x, Tout=tf.float32, **padding, **shared)


def hybrid_dot(x):
    return raw.UniformQuantizedDotHybrid(lhs=x, rhs=weights(12, 3), Tout=tf.float32, **BY_CHANNEL, **grid("rhs_", 8, 1))


@pytest.mark.parametrize(
    ("function", "x"), [(dot_add_clip_requantize, ROWS), (convolutions, IMAGE), (hybrid_dot, ROWS)]
)
def test_uniform_operators_are_read_for_either_runtime(tmp_path, function, x):
    check(function, x)
    round_trip(tmp_path, function, x)
