"""SavedModels: where they are found, how their weights are restored, and which signatures are taken."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from graphs import check_saved, names, save_functions, save_session, session, v1
from harness import assert_close, convert, floats, litemill, refusal

X, W = floats(2, 70), floats(70, 90)
ROWS = tf.TensorSpec([None, 70], name="x")


def dense(path, weights=W, options=None):
    module = tf.Module()
    module.w = tf.Variable(weights)
    return save_functions(module, path, options, serving_default=(lambda x: {"y": x @ module.w}, ROWS))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return dense(tmp_path_factory.mktemp("saved") / "model")


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    module = tf.Module()
    module.w = tf.Variable(W)
    return save_functions(
        module,
        tmp_path_factory.mktemp("several"),
        encode=(lambda x: {"code": x @ module.w}, ROWS),
        serving_default=(lambda x: [x * float(n) for n in range(12)], ROWS),
        score=(lambda x: {"score": tf.tanh(x @ module.w)}, ROWS),
    )


@pytest.mark.parametrize("form", ["zip", "gztar", "tar"])
@pytest.mark.parametrize("inside", [".", "model"])
def test_an_archive_is_the_same_model(model, form, inside, tmp_path):
    archive = shutil.make_archive(tmp_path / "any", form, model if inside == "." else model.parent, inside)
    assert convert(archive).content == convert(model).content


def test_the_graph_s_file_stands_for_its_folder(model):
    assert convert(model / "saved_model.pb").content == convert(model).content


def test_the_highest_version_is_served(model, tmp_path):
    dense(tmp_path / "9", -W)
    shutil.copytree(model, tmp_path / "10")
    assert_close(convert(tmp_path).run(X)[0], X @ W)


def test_a_variable_is_pieced_together_from_shards(tmp_path):
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=5000)
    path = dense(tmp_path, options=tf.saved_model.SaveOptions(experimental_sharding_callback=policy))
    assert len(list(path.glob("variables/*.data-*"))) > 2
    assert_close(convert(path).run(X)[0], X @ W)


def test_every_signature_is_taken_and_they_share_weights(several):
    converted = check_saved(several, *[(key, {"x": X}) for key in ("encode", "score", "serving_default")])
    assert [entry.signatureKey for entry in converted.model.signatureDefs] == [b"serving_default", b"encode", b"score"]
    assert names(converted) == [["x"], [f"output_{n}" for n in range(12)]]
    assert len(converted.content) < 1.5 * W.nbytes


def test_signatures_and_their_outputs_can_be_chosen(several):
    assert list(convert(several, "--signature", "score").interpreter.get_signature_list()) == ["score"]
    assert names(convert(several, "--outputs", "output_3,output_1")) == [["x"], ["output_3", "output_1"]]
    assert "`serving_default`, `encode`, `score`" in refusal(several, "--signature", "decode")


def test_call_stands_in_for_a_signature(tmp_path):
    class Model(tf.Module):
        def __init__(self):
            self.first, self.second = tf.Variable(W, name="w"), tf.Variable(-2 * W, name="w")
            self.shift = tf.constant(floats(90))
            self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([3, 5], [0.5, 4.0]), 1.0)

        @tf.function
        def __call__(self, x, kind, training=False):
            y = (x @ self.second + self.shift) * self.table.lookup(kind) + x @ self.first
            return {"y": y * 0 if training else y, "kind": kind + 1}

    module = Model()
    for training in (True, False):
        module.__call__.get_concrete_function(ROWS, tf.TensorSpec([], tf.int32), training)
    tf.saved_model.save(module, str(tmp_path), signatures={})
    converted = convert(tmp_path)
    assert names(converted) == [["kind", "x"], ["kind", "y"]]
    assert_close(converted.call(x=X, kind=np.int32(5))["y"], module(X, tf.constant(5))["y"])


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("as_text", [False, True])
def test_tensorflow_1_variables_come_from_the_keys_that_the_saver_uses(use_resource, as_text, tmp_path):
    with session() as opened:
        x = v1.placeholder(tf.float32, [None, 70])
        parts = v1.fixed_size_partitioner(4, axis=1)
        w = v1.get_variable("w", [70, 90], partitioner=parts, use_resource=use_resource)
        a, b = (v1.get_variable(name, [90], use_resource=use_resource) for name in "ab")
        y = x @ tf.convert_to_tensor(w) * a + b
        opened.run(v1.global_variables_initializer())
        saver = v1.train.Saver({"a": b, "b": a, "w": w}, sharded=True)
        save_session(opened, tmp_path, {"predict": ({"x": x}, {"y": y})}, saver=saver, as_text=as_text)
        assert_close(convert(tmp_path).call("predict", x=X)["y"], opened.run(y, {x: X}))


def test_tags_must_match_as_a_set(tmp_path):
    with session() as opened:
        x = v1.placeholder(tf.float32, [2, 70])
        save_session(opened, tmp_path, {"predict": ({"x": x}, {"y": -x})}, tags=["serve", "gpu"])
    assert "`gpu,serve`" in refusal(tmp_path)
    assert_close(convert(tmp_path, "--tags", "serve,gpu").run(X)[0], -X)


def test_a_signature_that_parses_examples_is_left_out_unless_it_is_asked_for(tmp_path):
    with session() as opened:
        records = v1.placeholder(tf.string, [None])
        x = tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([70], tf.float32)})["x"]
        signatures = {"predict": ({"x": x}, {"y": -x}), "regress": ({"inputs": records}, {"y": -x})}
        path = save_session(opened, tmp_path / "model", signatures)
    assert "regress is left out" in litemill("convert", path, "-o", tmp_path / "out.tflite").stdout
    assert_close(convert(path).call("predict", x=X)["y"], -X)
    assert "ParseExample" in refusal(path, "--signature", "regress")


def test_signatures_are_twins_only_if_all_that_they_call_is_alike(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(np.zeros(70, np.float32))

    def signature(factor):
        @tf.function
        def step(x):
            return tf.tanh(x * factor)

        def run(x):
            _, x = tf.while_loop(lambda n, _: n > 0, lambda n, x: (n - 1, step(x)), (tf.shape(x)[0], x))
            return {"y": module.total.assign_add(tf.reduce_sum(x, 0))}

        return run

    functions = {"first": signature(2.0), "other": signature(3.0), "twin": signature(2.0)}
    converted = convert(save_functions(module, tmp_path, **{key: (run, ROWS) for key, run in functions.items()}))
    assert [it.signatureKey for it in converted.model.signatureDefs] == [b"first", b"other", b"twin"]
    for key, rows in [("twin", 2), ("first", 3), ("other", 1), ("twin", 4), ("first", 1)]:
        x = floats(rows, 70)
        assert_close(converted.call(key, x=x)["y"], functions[key](tf.constant(x))["y"].numpy())
