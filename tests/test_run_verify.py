"""`litemill run` gives TensorFlow's answers, and `litemill verify` tells a faithful file from a changed one."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from harness import assert_close, convert, floats, litemill

WEIGHTS = {name: floats(32, 32, seed=seed) / 6 for seed, name in enumerate(["first", "second", "third"])}
X = floats(3, 32)


class Model(tf.Module):
    def __init__(self):
        self.total = tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([None, 32])], autograph=False)
    def layers(self, x):
        for name, weights in WEIGHTS.items():
            with tf.name_scope(name):
                x = tf.tanh(x @ weights)
        return {"y": x}

    @tf.function(input_signature=[tf.TensorSpec([])], autograph=False)
    def count(self, step):
        return {"total": self.total.assign_add(step)}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    model, folder = Model(), tmp_path_factory.mktemp("source")
    tf.saved_model.save(model, folder, {"serving_default": model.layers, "count": model.count})
    return folder


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def succeeds(*arguments):
    done = litemill(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("x", [X, X.astype(np.float64), X[0]], ids=["exact", "float64", "no_batch"])
def test_run_gives_tensorflows_outputs(source, x):
    np.savez("in.npz", x=x)
    succeeds("run", source, "--data", "in.npz", "-o", "out.npz")
    assert_close(np.load("out.npz")["y"], Model().layers(np.atleast_2d(x).astype(np.float32))["y"].numpy())


def test_state_carries_over_between_calls_of_a_source_and_of_its_file(source):
    np.savez("in.npz", step=1.5)
    succeeds("convert", source, "-o", "model.tflite")
    for model in (source, "model.tflite"):
        succeeds("run", model, "--data", "in.npz", "-o", "1.npz", "--data", "in.npz", "-o", "2.npz")
        assert [np.load(name)["total"] for name in ("1.npz", "2.npz")] == [1.5, 3.0]


@pytest.mark.parametrize(
    ("arrays", "words"),
    [({"z": X}, "takes (x)"), ({"x": floats(3, 5)}, "the input `x`"), ({"x": X > 0}, "expected float32, found bool")],
)
def test_run_says_what_it_expected_and_writes_nothing(source, tmp_path, arrays, words):
    np.savez("in.npz", **arrays)
    done = litemill("run", source, "--data", "in.npz", "-o", "out.npz")
    assert done.returncode == 1
    assert words in done.stderr
    assert not (tmp_path / "out.npz").exists()


def test_verify_passes_a_faithful_file_and_says_whose_kernels_ran(source):
    succeeds("convert", source, "-o", "model.tflite")
    report = succeeds("verify", source, "model.tflite")
    assert "ok serving_default/y" in report and "ok count/total" in report
    assert "not LiteRT's" in report


@pytest.mark.parametrize("layer", WEIGHTS)
def test_verify_names_the_layer_whose_weights_changed(source, tmp_path, layer):
    content, stored = convert(source).content, WEIGHTS[layer].T
    assert content.count(stored.tobytes()) == 1
    (tmp_path / "changed.tflite").write_bytes(content.replace(stored.tobytes(), (stored * np.float32(1.01)).tobytes()))
    done = litemill("verify", source, "changed.tflite")
    assert done.returncode == 1
    assert "FAILED serving_default/y" in done.stdout and "ok count/total" in done.stdout
    assert f"starts at FULLY_CONNECTED `{layer}/" in done.stdout


@pytest.mark.parametrize(("flags", "bar"), [(["float16"], 40), (["dynamic"], 20), (["int8", "--io-type", "int8"], 20)])
def test_verify_suits_its_bar_to_the_precision(source, tmp_path, flags, bar):
    np.savez("data.npz", x=floats(16, 32))
    one = ["--signature", "serving_default"]
    content = convert(source, *one, "--calibration", "data.npz", "--quantize", *flags).content
    (tmp_path / "small.tflite").write_bytes(content)
    command = ["verify", source, "small.tflite", *one, "--data", "data.npz"]
    assert f"16 calls on the given data; each output needs {bar} dB" in succeeds(*command)
    assert litemill(*command, "--min-sqnr", "100").returncode == 1

    weights = max(
        (bytes(it.data) for it in schema.ModelT.InitFromPackedBuf(content).buffers if it.data is not None), key=len
    )
    (tmp_path / "small.tflite").write_bytes(content.replace(weights, weights[64:] + weights[:64]))
    assert "FAILED" in litemill(*command).stdout


def test_verify_refuses_a_file_that_lacks_a_signature(source):
    succeeds("convert", source, "-o", "model.tflite", "--signature", "count")
    done = litemill("verify", source, "model.tflite")
    assert done.returncode == 1
    assert "no signature `serving_default`" in done.stderr
