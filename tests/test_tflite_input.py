"""A .tflite file as input comes out computing the same on LiteRT, and keeps what it came with."""

import io
import zipfile

import flatbuffers
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from harness import Converted, assert_close, convert, floats, litemill, refusal, trace

X = floats(1, 8, 8, 4)
FILTER, MATRIX = floats(3, 3, 4, 32), floats(32, 64)


def network(x):
    x = tf.nn.relu(tf.nn.conv2d(x, FILTER, 2, "SAME") + floats(32))
    return tf.tanh(tf.reduce_mean(x, [1, 2]) @ MATRIX / 20)


def by_tensorflow(function, *calls, **settings):
    """The file that TensorFlow's converter makes of `function`."""
    converter = tf.lite.TFLiteConverter.from_concrete_functions([trace(function, *calls)], tf.Module())
    for name, value in settings.items():
        setattr(converter.target_spec if name.startswith("supported") else converter, name, value)
    return converter.convert()


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "in.tflite").write_bytes(content)
        return tmp_path / "in.tflite"

    return save


@pytest.fixture(scope="module")
def plain():
    return by_tensorflow(network, [X])


def evaluated(path, *inputs):
    np.savez(path.with_name("in.npz"), *inputs)
    done = litemill("run", path, "--data", path.with_name("in.npz"), "-o", path.with_name("out.npz"))
    assert done.returncode == 0, done.stderr
    return list(np.load(path.with_name("out.npz")).values())


def counting(x):
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * 2 + x), (0, x))[1]


FUNCTIONS = {
    "network": network,
    "slices": lambda x: [x[0, ::-2, 1:, None], x[..., -1], tf.unstack(x, axis=3)[2], tf.split(x, [3, -1], 1)[1]],
    "indices": lambda x: [tf.argmax(x, -1), *tf.math.top_k(x, 2), tf.gather(x, [3, 0], axis=2), tf.where(x > 1)],
    "images": lambda x: [tf.image.resize(x, [5, 11]), tf.nn.avg_pool(x, 3, 2, "SAME"), tf.nn.depth_to_space(x, 2)],
    "spectrum": lambda x: tf.abs(tf.signal.rfft2d(x, [4, 8])),
    "loop": counting,
    "branch": lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x + 1, lambda: x * x),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_float_operators_convert_and_run(name, saved):
    calls = [[X], [floats(2, 8, 8, 4)]]
    path = saved(by_tensorflow(FUNCTIONS[name], *calls))
    before, after = Converted(path.read_bytes()), convert(path)
    for call in calls:
        for want, got, ours in zip(before.run(*call), after.run(*call), evaluated(path, *call), strict=True):
            assert_close(got, want)
            assert_close(ours, want)


def samples():
    return ([floats(1, 8, 8, 4, seed=seed)] for seed in range(8))


MODES = {
    "hybrid": {},
    "float16": {"supported_types": [tf.float16]},
    "int8": {"representative_dataset": samples},
    "int8_outputs": {"representative_dataset": samples, "inference_output_type": tf.int8},
    "16x8": {
        "representative_dataset": samples,
        "supported_ops": [tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8],
    },
}


@pytest.mark.parametrize("mode", MODES)
def test_a_quantized_file_keeps_its_kernels_and_results(mode, saved):
    path = saved(by_tensorflow(network, [X], optimizations=[tf.lite.Optimize.DEFAULT], **MODES[mode]))
    before, after = Converted(path.read_bytes()), convert(path)
    [want], [got], [ours] = before.run(X), after.run(X), evaluated(path, X)
    if mode == "float16":
        assert after.operators["DEQUANTIZE"] == before.operators["DEQUANTIZE"]
        assert_close(got, want)
    else:
        assert after.operators == before.operators
        np.testing.assert_array_equal(got, want)
    grid = before.interpreter.get_output_details()[0]["quantization"]
    assert after.interpreter.get_output_details()[0]["quantization"] == grid
    # Our kernels compute in float, so they may end a step or two of 1/128 away.
    np.testing.assert_allclose(ours.astype(float), want, atol=2 if mode == "int8_outputs" else 2 / 128)


def test_a_sparse_file_stays_sparse(saved):
    weights = MATRIX * (floats(32, 64, seed=1) > 1.2)
    x = floats(1, 32)
    path = saved(by_tensorflow(lambda x: x @ weights, [x], optimizations=[tf.lite.Optimize.EXPERIMENTAL_SPARSITY]))
    after = convert(path)
    assert any(tensor.sparsity for tensor in after.model.subgraphs[0].tensors)
    assert_close(after.run(x)[0], x @ weights)
    assert_close(evaluated(path, x)[0], x @ weights)


def test_an_lstm_keeps_its_state_from_call_to_call(saved):
    def tensor(shape, data=None, is_variable=False):
        buffers.append(schema.BufferT(data=None if data is None else data.view(np.uint8).ravel()))
        tensors.append(
            schema.TensorT(shape=shape, name=f"t{len(tensors)}", buffer=len(buffers) - 1, isVariable=is_variable)
        )
        return len(tensors) - 1

    def gates(*shape):
        return [tensor(shape, floats(*shape, seed=len(tensors))) for _ in range(4)]

    tensors, buffers = [], [schema.BufferT()]
    inputs = [tensor([2, 3, 4]), *gates(5, 4), *gates(5, 5), -1, -1, -1, *gates(5), -1, -1]
    inputs += [tensor([2, 5], is_variable=True), tensor([2, 5], is_variable=True)]
    lstm = schema.OperatorT(inputs=inputs, outputs=[tensor([2, 3, 5])])
    lstm.builtinOptionsType = schema.BuiltinOptions.UnidirectionalSequenceLSTMOptions
    lstm.builtinOptions = schema.UnidirectionalSequenceLSTMOptionsT(schema.ActivationFunctionType.TANH)
    graph = schema.SubGraphT(tensors=tensors, inputs=inputs[:1], outputs=lstm.outputs, operators=[lstm])
    code = schema.OperatorCodeT(deprecatedBuiltinCode=schema.BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM)
    path = saved(packed(schema.ModelT(version=3, operatorCodes=[code], subgraphs=[graph], buffers=buffers)))

    x, data, outputs = floats(2, 3, 4), path.with_name("x.npy"), [path.with_name(f"{n}.npz") for n in range(2)]
    np.save(data, x)
    assert litemill("run", path, "--data", data, "-o", outputs[0], "--data", data, "-o", outputs[1]).returncode == 0
    before, after = Converted(path.read_bytes()), convert(path)
    wanted = [before.run(x)[0] for _ in outputs]
    assert not np.allclose(*wanted, atol=1e-3)
    for want, output in zip(wanted, outputs, strict=True):
        assert_close(after.run(x)[0], want)
        assert_close(*np.load(output).values(), want)
    assert "LSTM computes in float" in refusal(path, "--integer-only", "--calibration", data)


def test_metadata_attached_files_and_names_survive(plain, saved):
    model = schema.ModelT.InitFromPackedBuf(plain)
    model.buffers.append(schema.BufferT(data=np.frombuffer(b"a description", np.uint8)))
    model.metadata.append(schema.MetadataT(name="TFLITE_METADATA", buffer=len(model.buffers) - 1))
    path = saved(packed(model))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    before, after = Converted(plain), convert(path)
    kept = {entry.name: bytes(after.model.buffers[entry.buffer].data) for entry in after.model.metadata}
    assert kept[b"TFLITE_METADATA"] == b"a description"
    assert zipfile.ZipFile(io.BytesIO(after.content)).read("labels.txt") == b"cat\ndog\n"
    assert after.interpreter.get_output_details()[0]["name"] == before.interpreter.get_output_details()[0]["name"]
    assert_close(after.run(X)[0], before.run(X)[0])


def test_a_custom_operator_is_kept_as_it_is_but_not_run(saved):
    model = schema.ModelT.InitFromPackedBuf(by_tensorflow(tf.sin, [X]))
    model.operatorCodes = [schema.OperatorCodeT(deprecatedBuiltinCode=32, builtinCode=32, customCode="Mine", version=3)]
    model.subgraphs[0].operators[0].customOptions = np.arange(5, dtype=np.uint8)
    path = saved(packed(model))
    after = convert(path).model
    assert (after.operatorCodes[0].customCode, after.operatorCodes[0].version) == (b"Mine", 3)
    assert list(after.subgraphs[0].operators[0].customOptions) == [0, 1, 2, 3, 4]
    done = litemill("run", path, "-o", path.with_name("out.npz"))
    assert done.returncode == 1
    assert "Mine" in done.stderr and "no kernel" in done.stderr


def test_an_inner_tensor_can_be_an_output(plain, saved):
    graph = schema.ModelT.InitFromPackedBuf(plain).subgraphs[0]
    after = convert(saved(plain), "--outputs", graph.tensors[graph.operators[0].outputs[0]].name.decode())
    assert_close(after.run(X)[0], tf.nn.relu(tf.nn.conv2d(X, FILTER, 2, "SAME") + floats(32)).numpy())


def test_a_float_file_can_be_quantized(plain, saved):
    after = convert(saved(plain), "--quantize", "dynamic")
    assert len(after.content) < len(plain) / 2
    assert_close(after.run(X)[0], Converted(plain).run(X)[0], 0.05)


def test_the_summary_lists_what_quantizing_left_alone(saved, tmp_path):
    path, output = saved(by_tensorflow(network, [X], optimizations=[tf.lite.Optimize.DEFAULT])), tmp_path / "out.tflite"
    summary = litemill("convert", path, "-o", output, "--quantize", "float16").stdout
    assert "quantized, stateful, sparse or custom: 1 CONV_2D, 1 FULLY_CONNECTED\n" in summary
    assert "left as" not in litemill("convert", path, "-o", output).stdout


def test_a_truncated_file_is_named_as_such(plain, saved):
    for length in (8, 100, len(plain) // 2, len(plain) - 20):
        assert "truncated" in refusal(saved(plain[:length]))


def test_a_subgraph_that_calls_itself_is_refused(saved):
    model = schema.ModelT.InitFromPackedBuf(by_tensorflow(lambda x: tf.cond(x > 0, lambda: x + 1, lambda: -x), [1.0]))
    [branch] = [op for op in model.subgraphs[0].operators if isinstance(op.builtinOptions, schema.IfOptionsT)]
    branch.builtinOptions.thenSubgraphIndex = 0
    assert "recursive" in refusal(saved(packed(model)))


@pytest.mark.parametrize("side", ["inputs", "outputs"])
def test_an_operator_that_lacks_a_tensor_is_no_crash(saved, tmp_path, side):
    model = schema.ModelT.InitFromPackedBuf(by_tensorflow(tf.add, [X, X]))
    setattr(model.subgraphs[0].operators[0], side, [-1, -1])
    done = litemill("run", saved(packed(model)), "-o", tmp_path / "out.npz")
    assert (done.returncode, "ADD" in done.stderr) == (1, True)
    assert litemill("convert", tmp_path / "in.tflite", "-o", tmp_path / "out.tflite").returncode in (0, 1)


def test_damage_never_crashes(saved, tmp_path):
    content, random = by_tensorflow(lambda x: counting(x[:, 1:, ::2]), [X]), np.random.default_rng(0)
    statuses = set()
    for _ in range(100):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(8, len(content), 2)] = random.choice([0, 1, 7, 127, 255], 2)
        statuses.add(litemill("convert", saved(damaged.tobytes()), "-o", tmp_path / "out.tflite").returncode)
    assert statuses == {0, 1}
