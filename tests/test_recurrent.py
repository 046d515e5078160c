"""Recurrent layers give Keras's answers on LiteRT, as loops and with `--fuse-lstm`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import assert_close, check, convert, floats, frozen, integers, trace

FUSED = "UNIDIRECTIONAL_SEQUENCE_LSTM"
FUSE = ["--fuse-lstm"]
both_keras = pytest.mark.parametrize("layers", [keras.layers, tf_keras.layers], ids=["keras3", "keras2"])


def randomise(layer):
    """Biases start as zeros and ones, which would hide a mistake in their order."""
    layer.set_weights([floats(*weight.shape, seed=at) * 0.5 for at, weight in enumerate(layer.get_weights())])


def check_layer(layer, *calls, call=None, fused):
    """Compares `layer` with its conversions without and with `--fuse-lstm`, which must fuse so many layers."""
    call = call or (lambda layer, x: layer(x))
    call(layer, *map(tf.constant, calls[0]))
    randomise(layer)
    graph = frozen(trace(lambda *inputs: call(layer, *inputs), *calls))
    looped, whole = convert(*graph), convert(*graph, *FUSE)
    assert (looped.operators[FUSED], whole.operators[FUSED]) == (0, fused)
    # The first call comes again, and must not see what the others left.
    for inputs in (*calls, calls[0]):
        expected = tf.nest.flatten(call(layer, *map(tf.constant, inputs)))
        for converted in (looped, whole):
            for got, want in zip(converted.run(*inputs), expected, strict=True):
                assert_close(got, want.numpy())
    return looped, whole


FIXED = [[floats(2, 5, 3)]]
OPEN = [[floats(2, 5, 3)], [floats(70, 2, 3)], [floats(1, 1, 3)]]


@both_keras
@pytest.mark.parametrize(
    ("options", "calls", "fused"),
    [
        ({}, FIXED, 1),
        ({}, OPEN, 1),
        ({"return_sequences": True, "return_state": True}, OPEN, 1),
        ({"go_backwards": True, "return_state": True, "use_bias": False}, FIXED, 1),
        ({"implementation": 1, "return_sequences": True}, FIXED, 1),
        ({"activation": "relu"}, FIXED, 0),
        ({"recurrent_activation": "hard_sigmoid"}, FIXED, 0),
    ],
    ids=["plain", "open", "states", "backwards", "gate-by-gate", "relu", "hard-sigmoid"],
)
def test_lstm(layers, options, calls, fused):
    _, whole = check_layer(layers.LSTM(4, **options), *calls, fused=fused)
    assert whole.operators["WHILE"] == 1 - fused


@both_keras
@pytest.mark.parametrize("name", ["GRU", "SimpleRNN"])
def test_other_cells(layers, name):
    check_layer(getattr(layers, name)(4, return_sequences=True, return_state=True), *OPEN, fused=0)


@both_keras
def test_initial_states(layers):
    def call(layer, x, hidden, cell):
        return layer(x, initial_state=[hidden, cell])

    calls = [[floats(batch, steps, 3), floats(batch, 4), floats(batch, 4, seed=1)] for batch, steps in [(2, 3), (9, 4)]]
    looped, _ = check_layer(layers.LSTM(4, return_sequences=True, return_state=True), *calls, call=call, fused=1)
    assert "PAD" not in looped.operators


@both_keras
def test_bidirectional(layers):
    check_layer(layers.Bidirectional(layers.LSTM(4, return_sequences=True)), *OPEN, fused=2)


@both_keras
@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_masks(layers, name):
    layer = layers.Bidirectional(getattr(layers, name)(4, return_sequences=name == "LSTM"))
    calls = [[floats(batch, steps, 3), integers(0, 3, batch, steps) > 0] for batch, steps in [(3, 6), (2, 4)]]
    check_layer(layer, *calls, call=lambda layer, x, mask: layer(x, mask=mask), fused=0)


def test_batch_size_that_depends_on_the_data():
    def call(layer, x):
        return layer(tf.boolean_mask(x, x[:, 0, 0] > -1))

    check_layer(keras.layers.LSTM(4, return_state=True), [floats(3, 2, 3)], [floats(500, 2, 3)], call=call, fused=1)


def test_time_major():
    check_layer(tf_keras.layers.LSTM(4, time_major=True, return_sequences=True), *OPEN, fused=1)


@both_keras
def test_convolutional_lstm(layers):
    calls = [[floats(1, 3, 5, 5, 2)], [floats(2, 2, 5, 5, 2)]]
    check_layer(layers.ConvLSTM2D(2, 3, return_sequences=True), *calls, fused=0)


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_gradient_of_a_layer(tmp_path, name):
    module = tf.Module()
    module.layer = layer = getattr(tf_keras.layers, name)(4, return_sequences=True, activation="softsign")
    layer.build((None, 5, 3))

    @tf.function(input_signature=[tf.TensorSpec([None, 5, 3])], autograph=False)
    def serve(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(layer(x) ** 2)
        return dict(zip(["x", "kernel", "recurrent", "bias"], tape.gradient(loss, [x, *layer.weights]), strict=True))

    tf.saved_model.save(module, tmp_path, serve)
    converted = convert(tmp_path)
    for x in (floats(2, 5, 3), floats(3, 5, 3)):
        got = converted.call(x=x)
        for key, want in serve(x).items():
            assert_close(got[key], want.numpy())


@pytest.mark.parametrize("masked", [False, True], ids=["whole", "masked"])
@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_layer_saved_on_a_gpu(monkeypatch, name, masked):
    layer = getattr(keras.layers, name)(4, return_sequences=True, return_state=True, zero_output_for_mask=True)
    layer.build((None, None, 3))
    randomise(layer)
    calls = [[floats(len(ends), 4, 3), np.arange(4) < np.array(ends)[:, None]] for ends in ([4, 2], [1, 3, 4])]

    def call(x, mask):
        return layer(x, mask=mask if masked else None)

    with monkeypatch.context() as gpu:
        gpu.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)
        gpu.setattr(tf.sysconfig, "get_build_info", lambda: {"is_cuda_build": True, "is_rocm_build": False})
        graph, *arguments = frozen(trace(call, *calls))
    assert "CudnnRNNV3" in {node.op for node in graph.node}
    converted = convert(graph, *arguments, *FUSE)
    assert converted.operators[FUSED] == (name == "LSTM" and not masked)
    for inputs in calls:
        for got, want in zip(converted.run(*inputs), call(*map(tf.constant, inputs)), strict=True):
            assert_close(got, want.numpy())


def test_lstm_inside_a_loop():
    calls = [[floats(3, 2, 4, 3)], [floats(1, 2, 4, 3)]]
    layer = keras.layers.LSTM(4)
    layer.build((2, 4, 3))
    check_layer(layer, *calls, call=lambda layer, x: tf.map_fn(layer, x), fused=1)


@pytest.mark.parametrize("arguments", [[], FUSE], ids=["loop", "fused"])
def test_stateful_lstm(tmp_path, arguments):
    module = tf.Module()
    module.layer = layer = tf_keras.layers.LSTM(4, stateful=True)
    layer.build((2, 3, 3))
    randomise(layer)
    serve = tf.function(lambda x: {"y": layer(x)}, input_signature=[tf.TensorSpec([2, 3, 3])], autograph=False)
    tf.saved_model.save(module, tmp_path, serve)
    converted = convert(tmp_path, *arguments)
    assert converted.operators[FUSED] == len(arguments)
    for seed in range(3):
        x = floats(2, 3, 3, seed=seed)
        assert_close(converted.call(x=x)["y"], serve(x)["y"].numpy())


def test_hand_written_cell_with_coupled_gates_clip_and_projection():
    weights, bias, projection = floats(5, 12), floats(12), floats(4, 2)

    def step(state, x):
        candidate, forget, output = tf.split(tf.concat([x, state[0]], 1) @ weights + bias, 3, 1)
        forget = tf.sigmoid(forget + 1)
        cell = tf.clip_by_value(forget * state[1] + (1 - forget) * tf.tanh(candidate), -0.5, 0.5)
        return (tf.sigmoid(output) * tf.tanh(cell)) @ projection, cell

    converted = check(
        lambda x: tf.scan(step, x, (tf.ones([2, 2]), tf.ones([2, 4])))[0], floats(6, 2, 3), arguments=FUSE
    )
    assert converted.operators[FUSED] == 1


@pytest.mark.parametrize("coupled", [False, True], ids=["four-gates", "coupled"])
@pytest.mark.parametrize("normalised", [False, True], ids=["projected", "normalised"])
def test_marked_cell(coupled, normalised):
    gates, outputs = 4 - coupled, 4 if normalised else 2
    name = "LayerNormalized" * normalised + "LSTMCellSimple" + ",CoupleInputForgetGates" * coupled

    @tf.function(experimental_implements=name, autograph=False)
    def cell(x, weights, bias, projection, *scales):
        sums = tf.reshape(tf.concat([x, tf.zeros([2, outputs])], 1) @ weights, [2, gates, 4])
        if scales:
            mean, variance = tf.nn.moments(sums, [2], keepdims=True)
            sums = (sums - mean) * tf.math.rsqrt(variance + 1e-8) * tf.reshape(scales[0], [gates, 4])
        candidate, first, *_, output = tf.unstack(sums + tf.reshape(bias, [gates, 4]), axis=1)
        state = (1 - tf.sigmoid(first) if coupled else tf.sigmoid(first)) * tf.tanh(candidate)
        hidden = tf.sigmoid(output) * tf.tanh(state)
        return hidden if normalised else hidden @ projection

    operands = [floats(3 + outputs, gates * 4), floats(gates * 4)]
    operands += [floats(0), floats(gates * 4, seed=1)] if normalised else [floats(4, outputs)]
    for arguments in ([], FUSE):
        x = floats(2, 3)
        converted = check(lambda x: cell(x, *map(tf.constant, operands)), x, also=[[x]], arguments=arguments)
        assert converted.operators[FUSED] == len(arguments)


@pytest.mark.parametrize(
    ("name", "options", "fused"),
    [("BlockLSTM", {"cell_clip": 0.7}, 1), ("BlockLSTMV2", {}, 1), ("BlockLSTMV2", {"use_peephole": True}, 0)],
)
def test_block_lstm(name, options, fused):
    peepholes = {key: floats(4, seed=at) for at, key in enumerate(["wci", "wcf", "wco"])}

    def block(x, steps):
        states = {"cs_prev": floats(2, 4), "h_prev": floats(2, 4, seed=1)}
        run = getattr(tf.raw_ops, name)
        return run(seq_len_max=steps, x=x, w=floats(7, 16), b=floats(16), **states, **peepholes, **options)

    x = floats(5, 2, 3)
    check(lambda x, steps: block(x, steps)[1::5], x, np.int64(3), also=[[x, np.int64(0)]])
    assert check(lambda x: block(x, 5)[6], x, arguments=FUSE).operators[FUSED] == fused


def test_block_cells():
    def cells(x, hidden, cell):
        peepholes = {key: floats(4, seed=at) for at, key in enumerate(["wci", "wcf", "wco"])}
        lstm = tf.raw_ops.LSTMBlockCell(
            x=x, cs_prev=cell, h_prev=hidden, w=floats(7, 16), b=floats(16), use_peephole=True, **peepholes
        )
        gru = tf.raw_ops.GRUBlockCell(
            x=x, h_prev=hidden, w_ru=floats(7, 8), w_c=floats(7, 4), b_ru=floats(8), b_c=floats(4)
        )
        return *lstm, *gru

    check(cells, floats(2, 3), floats(2, 4), floats(2, 4, seed=1) * 4)
