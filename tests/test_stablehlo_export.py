"""`convert --to stablehlo`: jaxlib verifies the text and reads the artifacts, and XLA gives TensorFlow's answers."""

import re

import jax
import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, convert, floats, frozen, integers, litemill, trace
from jax.extend import backend
from jax.interpreters.mlir import dtype_to_ir_type, make_ir_context
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import stablehlo

stablehlo.register_stablehlo_passes()


def jax_context():
    """JAX's own lacks the `quant` dialect until it has read an artifact."""
    context = make_ir_context()
    stablehlo.deserialize_portable_artifact(context, stablehlo.serialize_portable_artifact_str("module {}", "1.0.0"))
    return context


def saved(folder, concrete):
    """The command's arguments for the frozen form of a traced function."""
    graph, *arguments = frozen(concrete)
    (folder / "model.pb").write_bytes(graph.SerializeToString())
    return folder / "model.pb", *arguments


def export(output, *arguments):
    """The text of the module, as jaxlib prints it once it has read and verified the file."""
    done = litemill("convert", "--to", "stablehlo", "-o", output, *arguments)
    assert done.returncode == 0, done.stderr
    with jax_context() as context:
        if output.suffix == ".mlir":
            return str(ir.Module.parse(output.read_text()))
        return str(stablehlo.deserialize_portable_artifact(context, output.read_bytes()))


def on_xla(text, *inputs):
    with jax_context(), ir.Location.unknown():
        types = ",".join(str(ir.RankedTensorType.get(x.shape, dtype_to_ir_type(x.dtype))) for x in inputs)
        refine = f"stablehlo-refine-arguments{{types='{types}'}},stablehlo-refine-shapes"
        passes = [refine, "func.func(stablehlo-canonicalize-dynamism)"] if "?" in text else []
        passes += ["func.func(stablehlo-legalize-quant-to-math,chlo-legalize-to-stablehlo)"] if "!quant" in text else []
        module = ir.Module.parse(text)
        passmanager.PassManager.parse(f"builtin.module({','.join(passes)})").run(module.operation)
        text = str(module)
    client = backend.get_backend("cpu")
    with jax.enable_x64():
        program = client.compile_and_load(text, client.devices()[:1], backend.get_compile_options(1, 1))
        return [np.asarray(y) for y in program.execute([jax.device_put(x) for x in inputs])]


def assert_runs(text, concrete, inputs, tolerance=1e-4):
    for got, want in zip(on_xla(text, *inputs), concrete(*map(tf.constant, inputs)), strict=True):
        assert_close(got, want.numpy(), tolerance)


def arithmetic(x, n):
    special = [tf.math.erf, tf.math.lgamma, tf.asinh, tf.tan, tf.nn.softplus, tf.nn.elu, tf.nn.gelu, tf.nn.relu6]
    whole = [n // -3, n % -3, abs(n), tf.bitwise.right_shift(n, 40), tf.cast(n, tf.uint8) // 7]
    z = tf.complex(x, x * x)
    mask = tf.constant([True, False, True, True, False, False, True, False, True])[:, None, None]
    return [f(x) for f in special], whole, x % 0.3, tf.math.conj(z) / z, tf.where(mask, x, x[:1]), x + floats(2, 1, 1)


def layout(x, n):
    return [
        x[::-2, 1:-1],
        x[n[0] % 2],
        tf.reshape(x, [-1, 2]),
        tf.reshape(x[:, :0], [1, 0, -1]),
        tf.tile(x, [2, 3]),
        tf.pad(x, [[1, 2], [2, 0]], "REFLECT"),
        tf.pad(x, [[1, 2], [2, 0]], constant_values=3),
        tf.split(x, [1, -1], 1),
        tf.stack([x, -x], 1),
        tf.range(2, tf.size(x), 3),
        tf.slice(x, [n[0] % 2, 0], [1, -1]),
        tf.linalg.set_diag(x, tf.linalg.diag_part(x) * 2),
        tf.reverse_sequence(x, n % 4, 1),
    ]


def indexing(x, n):
    return [
        tf.gather(x, n % 3, axis=1),
        tf.gather(x, n % 3, batch_dims=1),
        tf.gather_nd(x, tf.stack([n % 2, n % 3], 1)),
        tf.scatter_nd(n[:, None] % 4, x, [4, tf.shape(x)[1]]),
        tf.math.unsorted_segment_max(x, n % 5 - 1, 6),
        tf.one_hot(n, 5, axis=0),
        tuple(tf.math.top_k(tf.round(x), 3)),
    ]


def reductions(x, n):
    return [
        tf.reduce_mean(x, 0, keepdims=True),
        tf.reduce_mean(n),
        tf.reduce_any(x > 1, 1),
        tf.argmin(tf.round(x), 1),
        tf.cumsum(x, 1, exclusive=True),
        tf.math.cumprod(x, 0, reverse=True),
        tf.nn.log_softmax(x),
        tf.nn.l2_normalize(x, 1),
        tf.matmul(x[None], tf.stack([x, x * x]), transpose_a=True),
    ]


def images(x, n):
    x = x[None, :, :, None] * floats(4)
    sizes = tf.shape(x)
    return [
        tf.nn.relu(tf.nn.conv2d(x, floats(3, 3, 4, 5), 2, "SAME") + floats(5)),
        tf.nn.depthwise_conv2d(x, floats(2, 2, 4, 2), [1] * 4, "SAME", dilations=[2, 2]),
        tf.nn.conv2d_transpose(x, floats(3, 3, 2, 4), [1, 2 * sizes[1], 2 * sizes[2] - 1, 2], 2),
        tf.nn.avg_pool2d(x, 3, 2, "SAME"),
        tf.nn.max_pool2d(x, 2, 1, "VALID"),
        tf.image.resize(x, [5, 7]),
        tf.image.resize(x, sizes[1:3] * 2, "nearest"),
        tf.nn.depth_to_space(x, 2),
        tf.nn.local_response_normalization(x, 1),
    ]


def control_flow(x, n):
    scanned = tf.scan(lambda state, row: tf.tanh(state + row), x)
    chosen = tf.cond(n[0] > 0, lambda: x * 2, lambda: x - scanned)
    return tf.while_loop(lambda i, y: i < n[1], lambda i, y: (i + 1, y * 0.5 + x), (-9, chosen))


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("function", [arithmetic, layout, indexing, reductions, images, control_flow])
def test_xla_gives_tensorflows_answers(tmp_path, function, is_open):
    calls = [(floats(3, 4), integers(-9, 9, 3)), (floats(6, 8), integers(-9, 9, 6))][: 1 + is_open]
    concrete = trace(function, *calls)
    model = saved(tmp_path, concrete)
    text = export(tmp_path / "model.mlir", *model)
    assert ("?" in text) == is_open
    assert_runs(text, concrete, calls[-1])
    assert_runs(export(tmp_path / "model.mlirbc", *model), concrete, calls[0])


def test_suppression_keeps_the_same_boxes(tmp_path):
    def suppress(boxes, scores):
        kept, count = tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes,
            scores=scores,
            max_output_size=9,
            iou_threshold=0.1,
            score_threshold=-0.5,
            pad_to_max_output_size=True,
        )
        return kept, count

    inputs = floats(12, 4), floats(12)
    concrete = trace(suppress, inputs)
    assert_runs(export(tmp_path / "model.mlir", *saved(tmp_path, concrete)), concrete, inputs)


def dense_layers(x):
    return tf.nn.relu(x @ floats(128, 256) + floats(256)) @ floats(256, 64)


@pytest.mark.parametrize("version", ["0.9.0", "1.0.0", "1.17.0"])
def test_large_weights_reach_jaxlib_and_come_back(tmp_path, version):
    x = floats(2, 128)
    concrete, artifact = trace(dense_layers, [x]), tmp_path / "model.mlirbc"
    assert_runs(export(artifact, *saved(tmp_path, concrete), "--stablehlo-version", version), concrete, [x])
    assert f"StableHLO_v{version}".encode() in artifact.read_bytes()[:32]
    assert_close(convert(artifact).call(x0=x)["y0"], dense_layers(x))


def test_an_open_size_is_read_once(tmp_path):
    concrete = trace(lambda x: tf.nn.softmax(dense_layers(x) + floats(64)), [floats(2, 128)], [floats(3, 128)])
    text = export(tmp_path / "model.mlir", *saved(tmp_path, concrete))
    assert text.count("get_dimension_size") == 1
    assert_runs(text, concrete, [floats(3, 128)])


def test_weights_keep_their_layout_when_scales_are_folded_into_them(tmp_path):
    def layers(x):
        return dense_layers(x * floats(128)) * floats(64)

    concrete = trace(layers, [floats(2, 128)])
    text = export(tmp_path / "model.mlir", *saved(tmp_path, concrete))
    assert "128x256xf32" in text and "256x64xf32" in text and "transpose" not in text
    assert_runs(text, concrete, [floats(2, 128)])


@pytest.mark.parametrize("suffix", [".mlir", ".mlirbc"])
@pytest.mark.parametrize(("mode", "tolerance"), [("dynamic", 0.03), ("int8", 0.06), ("int4", 0.3)])
def test_quantizing_gives_uniform_types(tmp_path, mode, tolerance, suffix):
    samples = floats(64, 128)
    np.save(tmp_path / "samples.npy", samples)
    concrete = trace(dense_layers, [samples[:1]])
    options = ["--quantize", mode, *(["--calibration", tmp_path / "samples.npy"] if mode == "int8" else [])]
    text = export(tmp_path / f"model{suffix}", *saved(tmp_path, concrete), *options)
    assert len(re.findall(r"stablehlo.constant.*!quant.uniform<i8", text)) >= 2
    assert ("uniform_quantize" in text) == (mode == "int8")
    assert_runs(text, concrete, [samples[:1]], tolerance)


def test_written_variables_pass_in_and_out(tmp_path):
    model = tf.Module()
    model.total, model.step = tf.Variable([1.0, 2.0], name="total"), tf.Variable(0.5, name="step")

    def accumulate(x):
        for _ in tf.range(3):
            if model.total[0] < 4:
                model.total.assign_add(x * model.step)
        return {"y": model.total * 2}

    model.serve = tf.function(accumulate, input_signature=[tf.TensorSpec([2])])
    tf.saved_model.save(model, tmp_path / "model", model.serve)
    text = export(tmp_path / "model.mlirbc", tmp_path / "model")
    assert "litemill.initial_value = dense<[1.000000e+00, 2.000000e+00]>" in text
    assert text.count("litemill.variable") == 2
    x, total = np.float32([1.5, -1]), np.float32([1, 2])
    for _ in range(2):
        y, total = on_xla(text, x, total)
        assert_close(y, model.serve(x)["y"])
        assert_close(total, model.total.numpy())


def test_what_has_no_form_is_listed_with_counts(tmp_path):
    concrete = trace(lambda x, n: [tf.unique(x)[0], tf.unique(-x)[0], tf.zeros([n])], [floats(4), np.int32(2)])
    done = litemill("convert", "--to", "stablehlo", "-o", tmp_path / "model.mlir", *saved(tmp_path, concrete))
    assert done.returncode == 1 and not (tmp_path / "model.mlir").exists()
    assert "Unique (2 nodes)" in done.stderr and "Fill: " in done.stderr


def test_an_unknown_operator_is_refused_in_the_formats_own_terms(tmp_path):
    concrete = trace(lambda x: [tf.linalg.svd(x)[0], tf.linalg.svd(-x)[0]], [floats(3, 3)])
    done = litemill("convert", "--to", "stablehlo", "-o", tmp_path / "model.mlir", *saved(tmp_path, concrete))
    assert done.returncode == 1 and "Svd (2 nodes)" in done.stderr and "StableHLO" in done.stderr
    assert "LiteRT" not in done.stderr and "--allow-flex" not in done.stderr


def test_export_and_serialising_are_passes(tmp_path):
    inputs = floats(3, 4), integers(-9, 9, 3)
    concrete = trace(indexing, inputs)
    model = saved(tmp_path, concrete)
    assert_runs(litemill("opt", *model, "--lower-tf", "--export-stablehlo").stdout, concrete, inputs)
    serialised = litemill("opt", *model, "--lower-tf", "--serialise-xla").stdout
    assert serialised.count('"tf.XlaCallModule"') == 1 and "mill.gather" not in serialised
    again = litemill("opt", "-", "--deserialise-xla", "--lower-tf", "--export-stablehlo", input=serialised)
    assert_runs(again.stdout, concrete, inputs)
