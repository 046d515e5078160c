"""`--target`, against TFLite Micro, TensorFlow's GPU analyzer and XNNPACK."""

import json
import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import ROOT, assert_close, check, convert, floats, frozen, integers, litemill, refusal, refused, trace
from micro import decibels, invoke, load, used_arena

MICRO, GPU = ("--target", "micro"), ("--target", "gpu")


def fit(converted, tmp_path, target):
    (tmp_path / "fit.tflite").write_bytes(converted.content)
    done = litemill("inspect", tmp_path / "fit.tflite", "--json", "--target", target)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["fit"]


def check_on_micro(function, *inputs):
    """Compares with TensorFlow on LiteRT, and then twice on Micro."""
    converted = check(function, *inputs, arguments=MICRO)
    interpreter, expected = load(converted.content), tf.nest.flatten(function(*map(tf.constant, inputs)))
    for _ in range(2):
        for got, want in zip(invoke(interpreter, inputs, len(expected)), expected, strict=True):
            assert_close(got, want.numpy())
    return converted


X, ROW, IDS = floats(2, 3, 4), floats(2, 6), integers(-7, 7, 2, 5)
FOR_BOTH = {
    "one hot": (lambda ids: (tf.one_hot(ids, 4), tf.one_hot(ids, 3, 2.0, -1.0, axis=1)), IDS),
    "rank 5": (lambda x: tf.reshape(tf.transpose(tf.reshape(x, [2, 3, 2, 1, 2]), [0, 2, 1, 3, 4]) * 2, [4, 6]), X),
    "broadcast": (lambda x: (tf.broadcast_to(x, [3, 2, 6]), tf.tile(x, [2, 3])), ROW),
    "slices": (lambda x: (x[1], x[:, 1:4], x[:, ::2], tf.pad(x, [[1, 0], [2, 1]]), tf.unstack(x)), ROW),
    "lookup": (lambda ids: tf.gather(floats(7, 3), ids), abs(IDS) % 7),
    "select": (lambda x: tf.where(x > 0, x, x[:1] * 2), ROW),
    "norms": (lambda x: (tf.nn.log_softmax(x), tf.nn.l2_normalize(x, -1)), X),
    "activations": (lambda x: (tf.nn.gelu(x), tf.nn.gelu(x, True), tf.clip_by_value(x, -1, 1)), X),
}
FOR_MICRO = {
    "many parts": (lambda x: tf.concat([x * float(at) for at in range(2, 25)], 1), ROW),
    "integers": (lambda n: (-n, abs(n), tf.sign(n), n // 3, n % -3, tf.where(n < 0, n + 7, n)), IDS),
    "reductions": (lambda x, n: (tf.reduce_prod(x, [1, 2]), tf.reduce_sum(n, 1), tf.reduce_max(n)), X, IDS),
    "booleans": (lambda n: (tf.reduce_any(n > 4, 0), tf.transpose(tf.cast(n, tf.bool))), IDS),
    "positions": (lambda x: tf.cast(tf.argmax(x, 1), tf.int32), X),
    "loop": (lambda x: tf.scan(lambda state, row: tf.tanh(state + row), x), floats(9, 4)),
}


@pytest.mark.parametrize("name", FOR_BOTH | FOR_MICRO)
def test_equivalents_for_micro(name):
    check_on_micro(*(FOR_BOTH | FOR_MICRO)[name])


ANALYZE = """
import sys, tensorflow as tf
for path in sys.argv[1:]:
    tf.lite.experimental.Analyzer.analyze(model_path=path, gpu_compatibility=True)
"""


def analyzer_misses(files, tmp_path):
    """For each file, the operators that the analyzer warns of."""
    paths = [tmp_path / f"{at}.tflite" for at in range(len(files))]
    for path, converted in zip(paths, files, strict=True):
        path.write_bytes(converted.content)
    printed = subprocess.check_output([ROOT / ".venv/old-tensorflow/bin/python", "-c", ANALYZE, *paths], text=True)
    return [re.findall(r"Op#\d+ (\w+)\(.*\n *GPU COMPATIBILITY WARNING", part) for part in printed.split("\n=== ")]


def test_equivalents_for_the_gpu(tmp_path):
    files = [check(*case, arguments=GPU) for case in FOR_BOTH.values()]
    for converted in files:
        assert fit(converted, tmp_path, "gpu")["misses"] == []
        assert all(tensor.shape is None or len(tensor.shape) <= 4 for tensor in converted.model.subgraphs[0].tensors)
    plain = check(lambda x: (tf.argmax(x, 1), x[1], x[:, 1:4], tf.nn.log_softmax(x), tf.tanh(x)), ROW)
    missed = [miss["operator"] for miss in fit(plain, tmp_path, "gpu")["misses"]]
    assert {"ARG_MAX", "LOG_SOFTMAX"} <= set(missed)
    assert analyzer_misses([plain, *files], tmp_path) == [missed] + [[]] * len(files)


def test_cpu_misses_are_what_xnnpack_leaves(tmp_path):
    def function(x, n):
        return tf.nn.softmax(tf.cumsum(tf.tanh(x), 1)), x[:, ::2], x[:, 1:4], n + 1, tf.reduce_max(x, 1)

    converted = check(function, ROW, IDS)
    operators = converted.interpreter._get_ops_details()
    writers = {tensor: op for op in operators if op["op_name"] != "DELEGATE" for tensor in op["outputs"]}
    for delegate in (op for op in operators if op["op_name"] == "DELEGATE"):
        inside = list(delegate["outputs"])
        while inside:
            if (tensor := inside.pop()) not in delegate["inputs"] and tensor in writers:
                inside.extend(writers.pop(tensor)["inputs"])
    missed = sorted(miss["operator"] for miss in fit(converted, tmp_path, "cpu")["misses"])
    assert missed == sorted(op["op_name"] for op in writers.values()) == ["ADD", "CUMSUM", "STRIDED_SLICE"]


@pytest.mark.parametrize("target", [GPU, MICRO])
def test_shapes_are_fixed(target):
    check(tf.tanh, floats(1, 3), shapes=[[None, 3]], arguments=target)
    assert "--shape x0=1,N,4" in refused(tf.tanh, X, shapes=[[None, None, 4]], arguments=target)
    converted = check(tf.tanh, X, shapes=[[None, None, 4]], arguments=(*target, "--shape", "x0=2,3,4"))
    assert converted.interpreter.get_output_details()[0]["shape_signature"].tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (lambda x: tf.math.top_k(x, 2)[0], (), "TOPK_V2: TFLite Micro has no such operator"),
        (lambda x: tf.argmax(x, 1), (), "only int32 positions"),
        (lambda x: tf.linalg.svd(x, compute_uv=False), ("--allow-flex", "--allow-custom-ops"), "FlexSvd"),
        (tf.tanh, ("--quantize", "dynamic"), "--quantize int8"),
    ],
)
def test_what_micro_lacks_is_refused(function, arguments, words):
    assert words in refused(function, ROW, arguments=(*MICRO, *arguments))


def test_micro_has_no_strings():
    assert "no strings" in refused(lambda x: tf.constant("text"), ROW, arguments=MICRO)


def test_micro_runs_one_signature(tmp_path):
    function = trace(tf.tanh, [ROW])
    tf.saved_model.save(tf.Module(), tmp_path, {"a": function, "b": function})
    assert len(convert(tmp_path, *MICRO).model.subgraphs) == 1
    assert "one signature" in refusal(tmp_path, *MICRO, "--signature", "a", "--signature", "b")


def test_operators_are_ordered_for_a_small_arena(tmp_path):
    def branches(x):
        wide = [tf.matmul(x, floats(8, 512, seed=at)) for at in range(6)]
        return tf.add_n([tf.reduce_max(tf.sin(y), 1) for y in wide])

    converted = check_on_micro(branches, floats(16, 8))
    used = used_arena(load(converted.content))
    assert used < 2.5 * 16 * 512 * 4
    assert fit(converted, tmp_path, "micro")["arena_bytes"] == pytest.approx(used, rel=0.15)


@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize("layer", ["LSTM", "GRU"])
def test_recurrent_models(layer, is_quantized, tmp_path):
    tf_keras.utils.set_random_seed(0)
    layers = [tf_keras.layers.Conv1D(8, 3), getattr(tf_keras.layers, layer)(16), tf_keras.layers.Dense(4)]
    model, samples = tf_keras.Sequential([tf_keras.Input([12, 5]), *layers]), floats(32, 12, 5)
    np.savez(tmp_path / "samples.npz", x0=samples)
    int8 = ("--quantize", "int8", "--calibration", tmp_path / "samples.npz") if is_quantized else ()
    converted = convert(*frozen(trace(model, [samples], shapes=[[None, 12, 5]])), *MICRO, *int8)
    assert converted.operators["UNIDIRECTIONAL_SEQUENCE_LSTM"] == (layer == "LSTM")
    interpreter = load(converted.content)
    got = np.concatenate([invoke(interpreter, [sample[None]], 1)[0] for sample in samples])
    assert decibels(got, model(samples).numpy()) > (20 if is_quantized else 100)
    assert fit(converted, tmp_path, "micro")["arena_bytes"] == pytest.approx(used_arena(interpreter), rel=0.15)


def test_the_c_array_compiles_to_the_files_bytes(tmp_path):
    graph, *arguments = frozen(trace(lambda x: tf.tanh(x @ floats(6, 2)), [ROW]))
    (tmp_path / "model.pb").write_bytes(graph.SerializeToString())
    command = ("convert", "model.pb", *arguments, *MICRO, "-o", "2 my-net.cc")
    assert "register: AddFullyConnected, AddTanh" in litemill(*command, cwd=tmp_path).stdout
    (tmp_path / "main.cc").write_text("""
        #include <cstdio>
        #include "2 my-net.h"
        struct Resolver { int AddFullyConnected() { return 0; } int AddTanh() { return 0; } } resolver;
        int main() {
          fwrite(model_2_my_net_tflite, 1, model_2_my_net_tflite_len, stdout);
          return !model_2_my_net_register(resolver) || model_2_my_net_operator_count != 2;
        }""")
    subprocess.run(["c++", "-Wall", "-Werror", "main.cc", "2 my-net.cc"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"]) == convert(graph, *arguments, *MICRO).content

    assert litemill(*command, cwd=tmp_path).returncode == 0
    (tmp_path / "2 my-net.h").write_text("// By hand.")
    assert litemill(*command, cwd=tmp_path).returncode == 1
    assert (tmp_path / "2 my-net.h").read_text() == "// By hand."
