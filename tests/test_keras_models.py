"""Keras files as wholes: nesting, sharing, operators, state, versions, and what is refused."""

import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import assert_close, convert, floats, integers, refusal
from keras_harness import VERSIONS, check_saved, randomise

X, Y = floats(2, 4, 6), floats(2, 4, 6, seed=1)
versions = pytest.mark.parametrize("library", VERSIONS.values(), ids=VERSIONS)
formats = pytest.mark.parametrize("name", ["model.keras", "model.h5"])


def rewritten(path, change, compression=zipfile.ZIP_STORED):
    """A copy of a .keras file whose JSON members `change` has edited."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    documents = {name: json.loads(members[name]) for name in ("config.json", "metadata.json")}
    change(*documents.values())
    with zipfile.ZipFile(copy := path.with_name("rewritten.keras"), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, json.dumps(documents[name]) if name in documents else content)
    return copy


@versions
@formats
def test_nested_shared_and_frozen_layers(library, name, tmp_path):
    layers = library.layers
    inner_input = library.Input((4, 6))
    frozen = layers.Dense(6, trainable=False)(layers.BatchNormalization()(inner_input))
    inner = library.Model(inner_input, layers.Dense(6)(frozen))
    stack, shared = library.Sequential([layers.Dense(6), layers.BatchNormalization(), layers.Dense(6)]), layers.Dense(6)
    second, first = library.Input((4, 6), name="second"), library.Input((4, 6), name="first")
    outputs = [stack(inner(shared(second))), shared(stack(first)), inner(first)]
    model = library.Model([second, first], outputs)
    randomise(model)
    converted = check_saved(model, [X, Y], tmp_path / name)
    assert converted.interpreter.get_signature_list()["serving_default"]["outputs"] == [
        "output_0",
        "output_1",
        "output_2",
    ]
    assert [detail["name"] for detail in converted.interpreter.get_input_details()] == ["second", "first"]


def test_inputs_and_outputs_can_be_ordered_and_shaped(tmp_path):
    a, b = keras.Input((None,), name="a"), keras.Input((None,), name="b")
    keras.Model({"a": a, "b": b}, {"sum": a + b, "difference": a - b}).save(tmp_path / "model.keras")
    converted = convert(tmp_path / "model.keras", "--inputs", "b,a", "--outputs", "difference", "--shape", "a=1,3")
    assert converted.interpreter.get_input_details()[1]["shape_signature"].tolist() == [1, 3]
    assert_close(converted.run(floats(1, 3), floats(1, 3, seed=1))[0], floats(1, 3, seed=1) - floats(1, 3))
    assert "the inputs are a, b" in refusal(tmp_path / "model.keras", "--shape", "c=1")


def keras_operations(x, y):
    ops = keras.ops
    steps = ops.cast(x * 3, "int32")
    return [
        *(2 - x, x / y, x**2, -abs(x), x @ ops.swapaxes(y, 1, 2), x[:, 1, None, ::-2], x[..., -1], (x > y) & (y < 1)),
        *(
            steps // 2,
            steps % 3,
            steps / 2,
            steps + 0.5,
            ops.where(x > 0, 1, y),
            ops.clip(x, -0.5, 0.5),
            ops.round(x, 1),
        ),
        *(
            ops.mean(x, (1, 2), True),
            ops.sum(steps),
            ops.std(x, 1),
            ops.logsumexp(x, -1),
            ops.argmax(x, 1),
            ops.cumsum(x, 2),
        ),
        *(ops.concatenate([x, y], -1), ops.stack([x, y], 1), *ops.split(x, [1, 4], 2), *ops.unstack(x, axis=1)),
        *(
            ops.reshape(x, (-1, 3, 8)),
            ops.transpose(x, (0, 2, 1)),
            ops.expand_dims(x, -2),
            ops.tile(x, (2,)),
            ops.flip(x, 1),
        ),
        *(ops.repeat(x, 2, 1), ops.pad(x, ((0, 0), (1, 2), (0, 1)), constant_values=3), ops.take(x, [-1, 0], 2)),
        *(
            ops.one_hot(steps, 3),
            *ops.top_k(x, 2),
            ops.einsum("bij,bkj->bik", x, y),
            ops.normalize(x),
            ops.ones_like(x),
        ),
        *(ops.gelu(x), ops.leaky_relu(x, 0.1), ops.log_softmax(x, 1), ops.hard_sigmoid(x), ops.sqrt(ops.exp(x))),
    ]


def tensorflow_functions(x, y):
    steps, batch = tf.cast(x * 3, tf.int32), tf.shape(x)[0]
    return [
        *(2 - x, x / y, x**2, -abs(x), tf.matmul(x, y, transpose_b=True), x[:, 1, None, ::-2], x[..., -1], x > y),
        *(steps // 2, tf.where(x > 0, 1.0, y), tf.clip_by_value(x, -0.5, 0.5), tf.maximum(x, [1.0] * 6)),
        *(tf.reduce_mean(x, (1, 2), True), tf.math.reduce_std(x, 1), tf.argmax(x, 1), tf.cumsum(x, 2, reverse=True)),
        *(tf.concat([x, y], -1), tf.stack([x, y], 1), *tf.split(x, [1, -1], 2), tf.squeeze(tf.expand_dims(x, 1), 1)),
        *(tf.reshape(x, (batch, 3, -1)), tf.transpose(x, (0, 2, 1)), tf.pad(x, ((0, 0), (1, 2), (0, 1)), "REFLECT")),
        *(tf.gather(x, [2, 0], axis=2), tf.one_hot(steps, 3), tf.math.l2_normalize(x, -1), tf.zeros_like(steps)),
        *(tf.nn.gelu(x), tf.nn.leaky_relu(x, 0.1), tf.nn.softmax(x, 1), tf.image.resize(x[..., None], (3, 9))),
    ]


@pytest.mark.parametrize(
    ("library", "operations", "name"),
    [(keras, keras_operations, "model.keras"), (tf_keras, tensorflow_functions, "model.h5")],
    ids=VERSIONS,
)
def test_operators_as_layers(library, operations, name, tmp_path):
    inputs = [library.Input((4, 6)), library.Input((4, 6))]
    check_saved(library.Model(inputs, operations(*inputs)), [X, Y], tmp_path / name)


def test_nodes_that_early_tensorflow_2_saved_as_layers(tmp_path):
    x = tf_keras.Input((4, 6))
    attributes = {"T": {"type": "DT_FLOAT"}, "keep_dims": {"b": True}}
    node = {"name": "mean", "op": "Mean", "input": ["x", "axes"], "attr": attributes}
    from tf_keras.src.engine.base_layer import TensorFlowOpLayer

    y = TensorFlowOpLayer(node, "mean", {1: np.int32([1])})([x])
    check_saved(tf_keras.Model(x, y), [X], tmp_path / "model.h5")


@versions
def test_a_stateful_layer_carries_its_state_and_a_given_state_starts_one(library, tmp_path):
    x, state = library.Input((4, 6), batch_size=2), library.Input((3,), batch_size=2)
    outputs = [library.layers.LSTM(3, stateful=True)(x), library.layers.GRU(3)(x, initial_state=state)]
    model = library.Model([x, state], outputs)
    converted = check_saved(model, [X, floats(2, 3)], tmp_path / "model.keras")
    assert_close(converted.run(Y, floats(2, 3))[0], model([Y, floats(2, 3)])[0])


@versions
def test_an_lstm_is_fused_on_request(library, tmp_path):
    model = library.Sequential([library.Input((4, 6), batch_size=2), library.layers.LSTM(3)])
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in check_saved(model, [X], tmp_path / "model.keras", "--fuse-lstm").operators


def test_a_mask_reaches_as_far_as_in_the_version_that_saved_the_model(tmp_path):
    layers, tokens = keras.layers, np.int32([[3, 1, 0, 0]])
    embed, first, second = layers.Embedding(5, 3, mask_zero=True), layers.GRU(3, return_sequences=True), layers.GRU(2)
    model = keras.Sequential([keras.Input((4,), dtype="int32"), embed, first, second])
    randomise(model)
    check_saved(model, [tokens], tmp_path / "model.keras")
    earlier = rewritten(tmp_path / "model.keras", lambda _, metadata: metadata.update(keras_version="3.6.0"))
    assert_close(convert(earlier).run(tokens)[0], second(first(embed(tokens[:, :2]))))


def test_a_compressed_file_with_an_unknown_initializer_converts(tmp_path):
    model = keras.Sequential([keras.Input((4, 6)), keras.layers.Dense(2)])
    model.save(tmp_path / "model.keras")

    def change(config, _):
        config["config"]["layers"][1]["config"]["kernel_initializer"] = {"class_name": "Gone", "config": {"x": np.inf}}

    assert_close(convert(rewritten(tmp_path / "model.keras", change, zipfile.ZIP_DEFLATED)).run(X)[0], model(X))


@pytest.mark.parametrize(("policy", "tolerance"), [("mixed_float16", 1e-2), ("float16", 1e-2)])
def test_half_precision(policy, tolerance, tmp_path):
    layers = [keras.layers.Dense(3, dtype=policy), keras.layers.LayerNormalization(dtype=policy)]
    check_saved(keras.Sequential([keras.Input((4, 6)), *layers]), [X], tmp_path / "model.keras", tolerance=tolerance)


@formats
def test_code_is_refused_by_name_and_never_run(name, tmp_path):
    class Dense(keras.layers.Layer):
        def call(self, x):
            return x * 2

    marker = tmp_path / "ran"
    code = keras.layers.Lambda(
        lambda x, path: open(path, "w").close() or x, arguments={"path": str(marker)}, name="code"
    )
    keras.Sequential([keras.Input((6,)), code]).save(tmp_path / name)
    marker.unlink()
    error = refusal(tmp_path / name)
    assert all(part in error for part in ("Lambda", "`code`", "litemill.convert(model)"))
    assert not marker.exists()

    keras.Sequential([keras.Input((6,)), Dense(name="mine")]).save(tmp_path / name)
    assert "`mine`" in refusal(tmp_path / name)


def test_what_is_random_at_inference_or_quantized_is_refused(tmp_path):
    x = tf_keras.Input((6,))
    tf_keras.Model(x, tf_keras.layers.Dropout(0.5)(x, training=True)).save(tmp_path / "model.h5")
    assert "training=True" in refusal(tmp_path / "model.h5")

    model = keras.Sequential([keras.Input((1,), dtype="int32"), keras.layers.Embedding(3, 2)])
    model(integers(0, 3, 1, 1))
    model.quantize("int8")
    model.save(tmp_path / "model.keras")
    assert "Embedding" in refusal(tmp_path / "model.keras")
