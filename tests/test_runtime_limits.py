"""Models at the edges of what LiteRT's kernels, its memory planner and the file format can do."""

import json
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness import ROOT, assert_close, check, convert, floats, frozen, integers, refused, trace


def saved(tmp_path, root, **signatures):
    tf.saved_model.save(root, tmp_path, signatures=signatures)
    return convert(tmp_path)


def signature(function, **specs):
    return tf.function(function, autograph=False).get_concrete_function(**specs)


def stored_bytes(converted):
    return sum(len(buffer.data) for buffer in converted.model.buffers if buffer.data is not None)


def test_outputs_that_are_inputs_constants_or_repeats():
    def function(x, words):
        y = x + 1
        return x, y, y, tf.constant([1, 2]), tf.constant([1, 2]), words, tf.shape(x), tf.shape(x)

    converted = check(function, floats(2, 3), [b"a"], also=[(floats(4, 5), [b"b", b"c"])])
    assert [detail["name"] for detail in converted.interpreter.get_output_details()] == [f"y{at}" for at in range(8)]


def test_unknown_rank():
    check(lambda x: tf.nn.relu(x * 2 + 1), floats(3), also=[(floats(2, 1, 4),)], shapes=[None])


def test_versions_are_the_lowest_that_work():
    def versions(converted):
        (metadata,) = converted.model.metadata
        runtime = bytes(converted.model.buffers[metadata.buffer].data).rstrip(b"\0")
        return [code.version for code in converted.model.operatorCodes], runtime

    assert versions(check(tf.add, floats(3), floats(3))) == ([1], b"1.5.0")
    assert versions(check(tf.add, *[integers(0, 9, 3, dtype=np.int64)] * 2)) == ([4], b"2.6.0")


def test_signatures_share_transformed_weights(tmp_path):
    root = tf.Module()
    root.w = tf.Variable(floats(128, 96))
    x = tf.TensorSpec([2, 128])
    plain, squashed = (signature(lambda x, f=f: {"y": f(x @ root.w)}, x=x) for f in (tf.identity, tf.tanh))
    converted = saved(tmp_path, root, plain=plain, squashed=squashed)
    assert stored_bytes(converted) < 1.1 * root.w.numpy().nbytes
    assert_close(converted.call("squashed", x=floats(2, 128))["y"], np.tanh(floats(2, 128) @ root.w.numpy()))


def test_file_is_the_same_on_any_number_of_threads(monkeypatch):
    def function(x):
        for seed in range(12):
            x = tf.tanh(x @ floats(100, 100, seed=seed))
        return x

    model, contents = frozen(trace(function, [floats(1, 100)])), set()
    for threads in "1", "5":
        monkeypatch.setenv("RAYON_NUM_THREADS", threads)
        contents.add(convert(*model).content)
    assert len(contents) == 1


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_reshaped_tensor_is_not_overwritten_while_it_is_needed(dtype):
    def function(x):
        shared = tf.abs(x) + x
        return tf.maximum(tf.reshape(tf.reshape(shared, [-1]) * x[0, 0], [3, 4])[1], shared[:, :1])

    x = integers(2, 9, 2, 6).astype(dtype)
    converted = check(function, x)
    assert converted.operators["SHAPE"] == 1
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    plain = Interpreter(model_content=converted.content, experimental_op_resolver_type=resolver)
    assert_close(plain.get_signature_runner()(x0=x)["y0"], function(x).numpy())


@pytest.mark.parametrize("bounds", [slice(0, 4), slice(-4, None), slice(3, None), slice(0, 0)])
def test_slice_of_open_size_is_clamped(bounds):
    check(lambda x: x[:, bounds] * 2, floats(2, 6), also=[(floats(2, 2),), (floats(2, 5),)])


def test_picking_rows_takes_one_operator():
    assert check(lambda x: x[1], floats(3, 4)).operators == {"STRIDED_SLICE": 1}
    assert check(lambda x: tf.unstack(x, axis=1), floats(2, 3)).operators == {"UNPACK": 1}


def test_branch_gives_shapes_repeats_and_inputs():
    def function(x, flag):
        def then():
            y = x * 2
            return tf.shape(y), y, y

        return tf.cond(flag, then, lambda: (tf.shape(x) * 2, x, x + 1))

    converted = check(function, floats(2), True, also=[(floats(3), False), (floats(4), True)])
    assert converted.operators["IF"] == 1


def test_loop_swaps_its_values_and_uses_one_from_outside():
    def function(a, b, scale, count):
        return tf.while_loop(lambda i, *_: i < count, lambda i, a, b, c: (i + 1, b, a, c * scale + a), (0, a, b, a))[1:]

    first, *others = [[*(floats(3, seed=seed) for seed in range(3)), np.int32(count)] for count in (3, 0, 2)]
    assert check(function, *first, also=others).operators["WHILE"] == 1


def test_loop_grows_a_tensor_from_nothing():
    def function(row, count):
        shapes = (tf.TensorShape([]), tf.TensorShape([None, 2]))

        def grow(i, rows):
            return i + 1, tf.concat([rows * 2, row], 0)

        return tf.while_loop(lambda i, _: i < count, grow, (0, tf.zeros([0, 2])), shapes)[1]

    check(function, floats(1, 2), np.int32(3), also=[(floats(1, 2), np.int32(count)) for count in (1, 4)])


def test_variable_and_table_start_once(tmp_path):
    root = tf.Module()
    root.total = tf.Variable([10], dtype=tf.int64, shape=[None])
    root.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], np.int64([1, 2])), -1)

    def append(words):
        return {"all": root.total.assign(tf.concat([root.total, root.table.lookup(words)], 0))}

    converted = saved(tmp_path, root, serving_default=signature(append, words=tf.TensorSpec([None], tf.string)))
    assert converted.call(words=[b"b"])["all"].tolist() == [10, 2]
    assert converted.call(words=[b"?", b"a"])["all"].tolist() == [10, 2, -1, 1]


def test_random_numbers():
    def function(logits):
        return tf.random.uniform([4000]), tf.random.normal([4000]), tf.random.categorical(logits, 4000)

    logits = np.log(np.float32([[0.25, 0.75]]))
    uniform, normal, classes = convert(*frozen(trace(function, [logits]))).run(logits)
    assert [uniform.mean(), normal.mean(), normal.std(), classes.mean()] == pytest.approx([0.5, 0, 1, 0.75], abs=0.1)


def test_non_max_suppression():
    corners = np.abs(floats(12, 2))
    check(
        lambda boxes, scores: tf.image.non_max_suppression(boxes, scores, 6, 0.3),
        np.hstack([corners, corners + 1]),
        floats(12),
    )


@pytest.mark.parametrize("operator", [tf.math.floordiv, tf.truncatediv, tf.math.floormod, tf.truncatemod])
def test_division_of_int64(operator):
    x = np.int64([2**63 - 1, -(2**63), 2**62 + 12345, -7, 7, 10**18 + 1])
    check(operator, x, np.int64([1, 3, -(2**31) - 1, 2, -2, 10**9 + 7]))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.uint32, np.int64])
def test_integers_wrap(dtype):
    x = np.array([np.iinfo(dtype).max, np.iinfo(dtype).min, 100, 3], dtype)
    check(lambda x, y: (x * y + x, x & y, x | y, tf.bitwise.left_shift(x, y % 7), x < y), x, x[::-1].copy())


def test_float_floor_division_rounds_the_quotient_first():
    check(tf.math.floordiv, np.float32([1, 7, -7]), np.float32([0.1, 2, 2]))


def test_sign_keeps_nan_and_tiny_doubles():
    check(tf.sign, np.float32([np.nan, -2, 0, 3]))
    check(tf.sign, np.float64([np.nan, -1e-300, 0, 1e300]))


def test_half_model_keeps_its_types_and_casts_only_at_its_edges():
    x = floats(2, 3).astype(np.float16)
    assert check(lambda x: tf.tanh(x * x + x), x, tolerance=2e-3).operators["CAST"] == 2


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_explicit_cast_rounds(dtype):
    check(lambda x: tf.cast(tf.cast(x * 3, dtype), tf.float32) - x * 3, floats(50) * 100, tolerance=1e-6)


def test_stray_float64_is_demoted():
    check(lambda x: tf.cast(tf.cast(x, tf.float64) * np.pi, tf.float32), floats(5))
    check(lambda a, b: a / b, integers(1, 99, 5), integers(1, 9, 5))


def test_rounded_ratio_of_large_integers_is_exact():
    a, b = np.int32([2**31 - 1, -(2**30) - 1, 7]), np.int32([3, 2, -2])
    check(lambda a, b: [tf.cast(f(a / b), tf.int32) for f in (tf.floor, tf.math.ceil, tf.identity)], a, b)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.cast((tf.cast(x, tf.float64) + 1e10) - 1e10, tf.float32),
        lambda x: tf.cast(tf.cast(x, tf.float64) * 0.7, tf.int32),
        lambda x: tf.cast(tf.sqrt(tf.square(tf.cast(x, tf.float64))), tf.float32),
    ],
    ids=["cancels", "truncates", "overflows"],
)
def test_float64_that_matters_is_refused(function):
    assert "--demote-float64" in refused(function, floats(4))


def test_float64_model_converts_on_request():
    x = floats(4).astype(np.float64)
    assert "--demote-float64" in refused(tf.add, x, x)
    check(lambda x, y: x * y + x, x, x, arguments=["--demote-float64"])


def test_all_illegal_nodes_are_reported_at_once():
    error = refused(
        lambda a, b: (tf.concat([a, b], 0, name="joined"), tf.stack([a, b], name="stacked")), [b"a"], [b"b"]
    )
    assert all(word in error for word in ("joined", "stacked", "string", "help:"))


@pytest.mark.parametrize("shape", [None, [None] * 4], ids=["unranked", "open"])
def test_depthwise_convolution_of_an_unknown_number_of_channels(shape):
    def function(x):
        return tf.nn.depthwise_conv2d(x, floats(3, 3, 4, 2), [1] * 4, [[0, 0], [2, 1], [0, 1], [0, 0]])

    assert check(function, floats(1, 5, 6, 4), shapes=[shape]).operators["DEPTHWISE_CONV_2D"] == 1


def faults_on_oldest_runtime(folder, converted, function, calls):
    """What goes wrong when `converted` makes the `calls` of `function` there, with and without XNNPACK."""

    def encoded(arrays):
        return [[x.dtype.name, x.shape, x.tobytes().hex()] for x in map(np.asarray, arrays)]

    results = (tf.nest.flatten(function(*map(tf.constant, call))) for call in calls)
    pairs = [{"inputs": encoded(call), "outputs": encoded(ys)} for call, ys in zip(calls, results, strict=True)]
    (folder / "index.jsonl").write_text(json.dumps({"name": "model", "dtype": "float32", "calls": pairs}))
    (folder / "model.tflite").write_bytes(converted.content)
    command = [ROOT / ".venv/oldest-runtime/bin/python", ROOT / "tests/run_sweep.py", folder]
    return subprocess.check_output(command, text=True).splitlines()


def check_on_both_runtimes(folder, function, *calls, shapes=None):
    converted = check(function, *calls[0], also=calls[1:], shapes=shapes)
    assert faults_on_oldest_runtime(folder, converted, function, calls) == []
    return converted


@pytest.mark.parametrize("inputs", [1, 2])
def test_number_of_groups_changes_from_call_to_call(tmp_path, inputs):
    def function(x):
        return [tf.nn.conv2d(image, floats(3, 3, inputs, 8), 1, "SAME") for image in (x, tf.abs(x))]

    check_on_both_runtimes(tmp_path, function, *([floats(1, 5, 6, groups * inputs)] for groups in (4, 1, 2)))


@pytest.mark.parametrize("shape", [[2, None, 3], None], ids=["open", "unranked"])
@pytest.mark.parametrize("reduce", [tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min])
def test_reduction_over_an_axis_that_turns_out_empty(tmp_path, reduce, shape):
    calls = ([floats(2, length, 3)] for length in (4, 0, 1))
    check_on_both_runtimes(tmp_path, lambda x: reduce(x, 1), *calls, shapes=[shape])


def test_sum_of_what_a_mask_leaves(tmp_path):
    x = floats(6, 3)
    check_on_both_runtimes(tmp_path, lambda x: tf.reduce_sum(x[x[:, 0] > 0], 0), [x], [-np.abs(x)])


def test_pool_after_a_convolution_needs_no_guard():
    def function(x):
        return tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(x, floats(3, 3, 2, 4), 2, "SAME")), [1, 2])

    converted = check(function, floats(1, 5, 6, 2), also=[(floats(2, 8, 3, 2),)])
    assert converted.operators == {"CONV_2D": 1, "MEAN": 1}


@pytest.mark.parametrize(
    "function",
    [tf.add, tf.subtract, tf.multiply, tf.maximum, lambda x, y: tf.where(x > 0.5, x, y), lambda x, y: x < y],
    ids=["add", "subtract", "multiply", "maximum", "select", "less"],
)
def test_unranked_operands_broadcast_past_the_kernels_ranks(tmp_path, function):
    shapes = [((3,), ()), ((2, 1, 3, 1, 2), (2, 1, 2, 1)), ((2, 2, 1, 3, 2, 1), (2, 3, 1, 2))]
    check_on_both_runtimes(tmp_path, function, *([floats(*x), floats(*y)] for x, y in shapes), shapes=[None, None])


def test_unranked_operands_of_one_shape_stay_as_they_are():
    converted = check(lambda x: tf.maximum(x + 1, tf.tanh(x)), floats(2, 3), shapes=[None])
    assert "RESHAPE" not in converted.operators


def test_unranked_input_above_rank_6_is_an_error_and_corrupts_nothing(tmp_path):
    calls = [floats(3)], [floats(2, 1, 2, 1, 2, 1, 3)]
    converted = convert(*frozen(trace(tf.tanh, *calls, shapes=[None])))
    faults = faults_on_oldest_runtime(tmp_path, converted, tf.tanh, calls)
    assert len(faults) == 2 and all("(DYNAMIC_UPDATE_SLICE) failed to prepare" in fault for fault in faults)


@pytest.mark.parametrize(
    "masked",
    [lambda x: tf.where(x > 0, x, -1e30), lambda x: x + tf.cast(x < 0, tf.float32) * tf.float32.min],
    ids=["selected", "added"],
)
def test_sigmoid_of_a_masked_score(tmp_path, masked):
    assert check_on_both_runtimes(tmp_path, lambda x: tf.sigmoid(masked(x)), [floats(40)]).operators["MAXIMUM"] == 1
