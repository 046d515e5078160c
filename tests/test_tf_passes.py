"""Passes on TensorFlow's dialects, against TensorFlow's own on graphs that it built. It parses all that we print."""

import re
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, convert, floats, litemill
from tensorflow.python import pywrap_mlir

v1 = tf.compat.v1
on_host = v1.tpu.outside_compilation
upstream = tf.mlir.experimental.run_pass_pipeline
# These compute nothing, and each side keeps another number of them.
FILLERS = {"tf.Const", "tf.Identity", "tf.NoOp", "tf.ToBool", "tf.TPUCompilationResult", "tf_executor.yield"}


def opt(text, *passes):
    done = litemill("opt", "-", *(f"-{name}" for name in passes), input=text)
    assert done.returncode == 0, done.stderr
    return done.stdout


def ours(text, *passes):
    """Our result, as TensorFlow prints it once it has parsed and verified it."""
    return upstream(opt(text, *passes), "")


def operators(text):
    names = re.findall(r'(?:^\s*|= |wraps )"?(tf(?:_executor|_device)?\.\w+)', text, re.MULTILINE)
    return Counter(name for name in names if name not in FILLERS)


def outline(text):
    """The operators in order, each with how deep it stands."""
    found = re.findall(r'^( *)(?:%[^=]+ = )?"?(tf(?:_device)?\.\w+)', text, re.MULTILINE)
    return [(len(indent), name) for indent, name in found if name not in FILLERS]


def result_types(text):
    found = re.findall(r'"(tf\.\w+)".* -> (.*)$', text, re.MULTILINE)
    return Counter(pair for pair in found if pair[0] not in FILLERS)


def imported(function, *shapes):
    concrete = tf.function(function, autograph=False).get_concrete_function(*map(tf.TensorSpec, shapes))
    return tf.mlir.experimental.convert_function(concrete, pass_pipeline="")


def imported_replicas(step):
    with tf.Graph().as_default() as graph:
        variable = v1.get_variable("v", [2], use_resource=True)
        inputs = [[v1.placeholder(tf.float32, [2], f"x{r}")] for r in range(2)]
        for r, (y,) in enumerate(v1.tpu.replicate(lambda x: step(x, variable), inputs)):
            tf.identity(y, f"y{r}")
    feeds = ["x0", "x1"], ["DT_FLOAT"] * 2, ["2", "2"]
    return pywrap_mlir.import_graphdef(graph.as_graph_def(), "", False, *feeds, ["y0", "y1"])


def clustered(step, *passes):
    return ours(imported_replicas(step), "tf-executor-graph-pruning", "tf-tpu-cluster-formation", *passes)


@pytest.fixture(scope="module")
def control_flow():
    total = tf.Variable([1.0, 2.0])

    def function(x):
        total.assign_add(x)
        y = tf.cond(tf.reduce_sum(x) > 0, lambda: x * total, lambda: tf.nn.leaky_relu(x))
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.sin(y)), (0, y))[1]

    return imported(function, [2])


@pytest.fixture(scope="module")
def layers():
    def function(x):
        y = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, tf.ones([3, 3, 2, 4]), 1, "VALID")), 2, 2, "SAME")
        return tf.argmax(tf.matmul(tf.reshape(y, [2, -1]), tf.range(72.0)[:, None][::2]), 1)

    return imported(function, [2, 8, 8, 2])


def test_text_passes_through_unchanged(control_flow):
    assert ours(control_flow) == upstream(control_flow, "").replace("*x!tf_type.resource", "!tf_type.resource")


@pytest.mark.parametrize("name", ["tf-executor-island-coarsening", "tf-executor-to-functional-conversion"])
def test_islands(control_flow, name):
    assert operators(ours(control_flow, name)) == operators(upstream(control_flow, f"func.func({name})"))


def test_splitting_orders_the_same_effects():
    a, b = tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0])

    def function(x):
        a.assign(x)
        b.assign_add(x)
        a.assign_sub(x)
        return a.read_value()

    def waiting(text):
        return sorted(re.findall(r'island\(%\S+\) wraps "(tf\.\w+VariableOp)', text))

    merged = upstream(imported(function, [2]), "func.func(tf-executor-island-coarsening)")
    mine, theirs = ours(merged, "tf-executor-break-up-islands"), upstream(merged, "tf-executor-break-up-islands")
    # TensorFlow adds an island with a NoOp that waits for the last writes.
    assert operators(mine) + Counter(["tf_executor.island"]) == operators(theirs)
    assert waiting(mine) == waiting(theirs) == ["tf.AssignSubVariableOp", "tf.ReadVariableOp"]


def test_shape_inference(layers):
    plain = upstream(layers, "func.func(tf-executor-to-functional-conversion)")
    assert "*x" in plain
    assert result_types(ours(plain, "tf-shape-inference")) == result_types(upstream(plain, "tf-shape-inference"))


def test_the_standard_pipeline(layers):
    assert result_types(ours(layers, "tf-standard-pipeline")) == result_types(upstream(layers, "tf-standard-pipeline"))


def test_regions_and_back(control_flow):
    plain = upstream(control_flow, "tf-standard-pipeline")
    regions = ours(plain, "tf-functional-control-flow-to-regions")
    theirs = outline(upstream(plain, "tf-functional-control-flow-to-regions,inline"))
    # TensorFlow casts the loop's operand to the shape that its body declares.
    assert outline(regions) == [entry for entry in theirs if entry[1] != "tf.Cast"]
    back = "tf-region-control-flow-to-functional"
    assert operators(ours(regions, back)) == operators(upstream(regions, back))


def test_tfg_and_back(control_flow):
    tfg = ours(control_flow, "tf-executor-to-tfg")
    assert "tfg.func" in tfg
    assert operators(ours(tfg, "tfe-legalize-tfg")) == operators(control_flow)


@pytest.mark.parametrize(
    "step",
    [
        lambda x, _: on_host(tf.sin, v1.tpu.cross_replica_sum(x * 2)) + x,
        lambda x, _: tf.cond(x[0] > 0, lambda: on_host(tf.sin, x * 2) + x, lambda: -x) * 3,
        lambda x, _: tf.while_loop(lambda y: y[0] < 3, lambda y: [on_host(tf.exp, y * 2) + x], [x])[0],
    ],
    ids=["straight", "branch", "loop"],
)
def test_the_bridge(step):
    marked = imported_replicas(step)
    bridge = "tf-replicated-clustering-bridge-v2"
    # TensorFlow also moves the cluster's operators into a function.
    theirs = operators(upstream(marked, bridge).replace("cluster_func", "cluster"))
    assert operators(ours(marked, bridge)) == theirs + Counter(["tf_device.return"])


def test_lifting_variables():
    source = clustered(lambda x, v: v.assign_add(x) * x)
    decomposed = ours(source, "tf-device-decompose-resource-ops")
    assert outline(decomposed) == outline(upstream(source, "func.func(tf-device-decompose-resource-ops)"))
    mine, theirs = ours(decomposed, "tf-resource-op-lifting"), upstream(decomposed, "tf-resource-op-lifting")
    assert operators(mine) == operators(theirs)
    for text in mine, theirs:
        assert text.index("ReadVariableOp") < text.index("tf_device.cluster") < text.index("AssignVariableOp")


def test_merging_branches():
    def step(x, _):
        holds = tf.reduce_sum(x) > 0
        return tf.cond(holds, lambda: tf.sin(x), lambda: x) + tf.cond(holds, lambda: tf.cos(x), lambda: -x)

    source = clustered(step, "tf-shape-inference", "tf-fold")
    mine = operators(ours(source, "tf-merge-control-flow"))
    assert mine == operators(upstream(source, "tf-merge-control-flow"))
    assert (operators(source)["tf.IfRegion"], mine["tf.IfRegion"]) == (2, 1)


def test_replicas_become_islands():
    source = clustered(lambda x, _: tf.sin(x))
    passes = ["tf-functional-to-executor-conversion", "tf-executor-split-into-island-per-op", "tf-replicate-to-island"]
    assert operators(ours(source, *passes)) == operators(upstream(source, f"func.func({','.join(passes)})"))


def test_a_reduced_dataset_becomes_the_same_loop():
    def function(x):
        return tf.data.Dataset.range(5).reduce(x, lambda total, element: total + tf.cast(element, tf.float32))

    # TensorFlow rewrites only a reduction that is marked for a device.
    plain = upstream(imported(function, [2]), "tf-standard-pipeline")
    marked = plain.replace("f._tf_data_function", '_xla_compile_device_type = "TPU", f._tf_data_function')
    name = "tf-decompose-reduce-dataset"
    assert operators(ours(marked, name, "tf-inline")) == operators(upstream(marked, f"func.func({name}),inline"))


def test_a_graphdef_is_read(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.nn.leaky_relu(v1.placeholder(tf.float32, [2, 2000], "x") + tf.ones([2000]), 0.5, "y")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    done = litemill("opt", tmp_path / "graph.pb", "-tf-shape-inference")
    assert result_types(upstream(done.stdout, ""))["tf.LeakyRelu", "tensor<2x2000xf32>"] == 1


def graph_with_v1_control_flow():
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            x = v1.placeholder(tf.float32, [2], "x")

            def step(i, y):
                return i + 1, tf.cond(i > 0, lambda: tf.sin(y * x), lambda: y + 1)

            tf.identity(tf.while_loop(lambda i, _: i < 3, step, (0, x))[1], "y")
    finally:
        v1.enable_control_flow_v2()
    return graph.as_graph_def()


def run_text(folder, text, *inputs):
    (folder / "module.mlir").write_text(text)
    return convert(folder / "module.mlir").run(*inputs)


@pytest.mark.parametrize(
    "passes",
    [
        ["tf-standard-pipeline"],
        ["tf-executor-island-coarsening", "tf-executor-break-up-islands"],
        ["tf-executor-to-tfg"],
        ["tfl-legalize-tf"],
    ],
)
def test_switch_and_merge_keep_their_values(tmp_path, passes):
    text = pywrap_mlir.import_graphdef(graph_with_v1_control_flow(), "", False, ["x"], ["DT_FLOAT"], ["2"], ["y"])
    assert "NextIteration.Source" in text
    x = floats(2)
    [y] = run_text(tmp_path, (opt if passes[0].startswith("tfl") else ours)(text, *passes), x)
    assert_close(y, np.sin(np.sin((x + 1) * x) * x))


def test_pruning_keeps_the_same_control_flow():
    text = pywrap_mlir.import_graphdef(graph_with_v1_control_flow(), "", False, ["x"], ["DT_FLOAT"], ["2"], ["y"])
    name = "tf-executor-graph-pruning"
    assert operators(ours(text, name)) == operators(upstream(text, f"func.func({name})")) != operators(text)


def test_gpu_fusion():
    def block(x, side):
        def norm(x):
            return v1.nn.fused_batch_norm(x, floats(4), floats(4), floats(4), floats(4) ** 2, is_training=False)[0]

        return tf.nn.relu(norm(tf.nn.relu(norm(x))) + side)

    plain = upstream(imported(block, [1, 3, 3, 4], [1, 3, 3, 4]), "tf-standard-pipeline")
    mine, theirs = ours(plain, "tf-gpu-op-fusion"), upstream(plain, "func.func(tf-gpu-op-fusion)")
    assert outline(mine) == outline(theirs) == [(4, "tf._FusedBatchNormEx")] * 2
    for text in mine, theirs:
        assert [len(operands.split(",")) for operands in re.findall(r'NormEx"\((.*?)\)', text)] == [5, 6]


@pytest.mark.parametrize(
    ("name", "pipeline"),
    [("tf-stablehlo", "tf-stablehlo"), ("xla-legalize-tf", "xla-legalize-tf,hlo-legalize-to-stablehlo")],
)
def test_legalising_for_xla(name, pipeline):
    def function(x):
        y = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, floats(3, 3, 2, 4), 1, "VALID")), 2, 2, "SAME")
        return tf.reduce_sum(tf.tanh(tf.reshape(y, [2, -1]) @ floats(36, 5)), 1)

    def work(text):
        """The operators that compute, in order, and the types of the input and the output."""
        found = re.findall(r"stablehlo\.(convolution|dot|maximum|reduce_window|reduce|tanh)", upstream(text, ""))
        return found, re.findall(r"@\w+\(%\w+: (tensor<\w+>).*-> \(?(tensor<\w+>)", text)

    plain = upstream(imported(function, [2, 8, 8, 2]), "tf-standard-pipeline")
    mine = work(opt(plain, name))
    assert mine == work(upstream(plain, pipeline))
    assert mine[0][0] == "convolution" and mine[1] == [("tensor<2x8x8x2xf32>", "tensor<2xf32>")]


class Tally(tf.Module):
    def __init__(self):
        self.total = tf.Variable([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([2])], autograph=False)
    def add(self, x):
        sums = tf.scan(lambda total, element: total + element, self.total.assign_add(x))
        return {"sums": sums}


@pytest.mark.parametrize(
    "read",
    [
        lambda path: tf.mlir.experimental.convert_saved_model(path, "add"),
        lambda path: tf.mlir.experimental.convert_saved_model_v1(path, "serving_default", "serve", True, True),
        lambda path: litemill("opt", path).stdout,
    ],
    ids=["objects", "signatures", "litemill"],
)
@pytest.mark.parametrize("name", ["tf-standard-pipeline", "tf-executor-to-tfg"])
def test_a_saved_model_keeps_its_variables(tmp_path, read, name):
    tally = Tally()
    tf.saved_model.save(tally, tmp_path / "model", signatures=tally.add)
    [sums] = run_text(tmp_path, ours(read(str(tmp_path / "model")), name), np.float32([10, 20]))
    assert_close(sums, np.float32([11, 33]))


def test_quantized_types_are_read_and_printed(tmp_path):
    def function(x):
        grid = {"scales": 0.05, "zero_points": 3, "quantization_min_val": -128, "quantization_max_val": 127}
        stored = tf.raw_ops.UniformQuantize(input=x, Tout=tf.qint8, **grid)
        both = [stored, tf.constant(np.int8([7, -9]), tf.qint8)]
        return tf.add_n([tf.raw_ops.UniformDequantize(input=it, Tout=tf.float32, **grid) for it in both])

    with tf.Graph().as_default() as graph:
        function(v1.placeholder(tf.float32, [2], "x"))
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    for text in imported(function, [2]), litemill("opt", tmp_path / "graph.pb").stdout:
        [y] = run_text(tmp_path, ours(text, "tf-shape-inference"), floats(2))
        assert_close(y, function(floats(2)))


RATES = {"lr": 0.3, "l1": 0.1, "l2": 0.2}
ADAM = {"beta1_power": 0.8, "lr": 0.3, "beta1": 0.9, "beta2": 0.7, "epsilon": 0.01}


@pytest.mark.parametrize(
    ("name", "slots", "settings"),
    [
        ("Adadelta", "accum accum_update", {"lr": 0.3, "rho": 0.9, "epsilon": 0.01}),
        ("CenteredRMSProp", "mg ms mom", {"lr": 0.3, "rho": 0.9, "momentum": 0.5, "epsilon": 4.0}),
        ("AdamWithAmsgrad", "m v vhat", {**ADAM, "beta2_power": 0.6}),
        ("AdaMax", "m v", ADAM),
        ("Ftrl", "accum linear", {**RATES, "lr_power": -0.5}),
        ("FtrlV2", "accum linear", {**RATES, "lr_power": -0.7, "l2_shrinkage": 0.4, "multiply_linear_by_lr": True}),
        ("ProximalAdagrad", "accum", RATES),
    ],
)
def test_a_decomposed_optimiser_takes_tensorflows_step(tmp_path, name, slots, settings):
    starts = {key: np.abs(floats(16, seed=seed)) for seed, key in enumerate(["var", *slots.split()])}
    variables = {key: tf.Variable(start) for key, start in starts.items()}

    def step(gradient):
        for key, variable in variables.items():
            variable.assign(starts[key])
        handles = {key: variable.handle for key, variable in variables.items()}
        getattr(tf.raw_ops, f"ResourceApply{name}")(grad=gradient, **handles, **settings)
        return tf.stack([variable.read_value() for variable in variables.values()])

    text = ours(imported(step, [16]), "tf-standard-pipeline", "tf-device-decompose-resource-ops")
    assert "tf.ResourceApply" not in text
    got, *_ = run_text(tmp_path, text, floats(16, seed=9), *starts.values())
    assert_close(got, step(floats(16, seed=9)))


@pytest.mark.parametrize("mode", [None, "dynamic", "int8"])
def test_a_file_with_state_comes_back_from_the_tfl_dialect(tmp_path, mode):
    layers = [tf.keras.Input([3, 32], 1), tf.keras.layers.LSTM(32), tf.keras.layers.Dense(40)]
    tf.keras.Sequential(layers).save(tmp_path / "model.keras")
    np.save(tmp_path / "samples.npy", floats(8, 3, 32))
    flags = ["--quantize", mode] * bool(mode) + ["--calibration", tmp_path / "samples.npy"] * (mode == "int8")
    original = convert(tmp_path / "model.keras", "--fuse-lstm", *flags)
    (tmp_path / "model.tflite").write_bytes(original.content)
    text = litemill("opt", tmp_path / "model.tflite", "-tfl-legalize-tf").stdout
    assert "tfl.unidirectional_sequence_lstm" in text and ("!quant.uniform" in text) == bool(mode)
    (tmp_path / "module.mlir").write_text(opt(text, "tfl-optimize"))
    again, x = convert(tmp_path / "module.mlir"), floats(1, 3, 32)
    for _ in range(2):
        assert_close(again.run(x)[0], original.run(x)[0])
