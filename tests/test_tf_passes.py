"""Passes on TensorFlow's dialects, against TensorFlow's own on graphs that it built. It parses all that we print."""

import re
from collections import Counter

import pytest
import tensorflow as tf
from harness import litemill
from tensorflow.python import pywrap_mlir

v1 = tf.compat.v1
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
    found = re.findall(r'^( *)(?:%\S+ = )?"?(tf(?:_device)?\.\w+)', text, re.MULTILINE)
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


def test_the_bridge():
    marked = imported_replicas(lambda x, _: v1.tpu.outside_compilation(tf.sin, v1.tpu.cross_replica_sum(x * 2)) + x)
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
