"""Graphs that are marked for four replicas, on four of XLA's host devices."""

import runpy

import numpy as np
import pytest
import tensorflow as tf
from harness import LITEMILL, ROOT, assert_close, floats, litemill, refusal
from tensorflow.python import pywrap_mlir
from tensorflow.python.tpu.ops import tpu_ops

v1 = tf.compat.v1
example = runpy.run_path(str(ROOT / "examples/replicas.py"))
Program, compile_graph = example["Program"], example["compile_graph"]
X = floats(4, 4, 3)


def replicated(step, inputs=lambda: [v1.placeholder(tf.float32, [4, 3], f"x{r}") for r in range(4)]):
    """The graph in which each replica runs `step` on its one of `inputs`, and the names of its outputs."""
    with tf.Graph().as_default() as graph:
        results = v1.tpu.replicate(step, [[x] for x in inputs()])
        names = [tf.identity(y, f"y{r}_{at}").op.name for r, ys in enumerate(results) for at, y in enumerate(ys)]
    return graph.as_graph_def(), names


def test_a_cross_replica_sum():
    def step(x):
        return v1.tpu.outside_compilation(tf.sin, v1.tpu.cross_replica_sum(x * 2)) + x

    module = compile_graph(LITEMILL, *replicated(step))
    assert "mhlo.num_replicas = 4 : i32" in module
    [y] = Program(module)(X)
    assert_close(y, np.sin(2 * X.sum(0)) + X)


@pytest.mark.parametrize("name", ["replica.mlir", "replica.mlirbc"])
def test_groups_and_the_other_collectives(tmp_path, name):
    def step(x):
        pairs = v1.tpu.cross_replica_sum(x, [[0, 2], [1, 3]])
        passed = tpu_ops.collective_permute(x, [[0, 1], [1, 2], [2, 3]])
        return pairs, passed, tpu_ops.all_to_all(x, concat_dimension=1, split_dimension=0, split_count=4)

    graph, outputs = replicated(step)
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    flags = ["--to", "stablehlo", "--outputs", ",".join(outputs)]
    done = litemill("convert", tmp_path / "graph.pb", "-o", tmp_path / name, *flags)
    assert done.returncode == 0, done.stderr
    pairs, passed, swapped = Program((tmp_path / name).read_bytes())(X)
    assert_close(pairs, X + X[[2, 3, 0, 1]])
    assert_close(passed, np.concatenate([np.zeros_like(X[:1]), X[:3]]))
    assert_close(swapped, X.transpose(1, 0, 2).reshape(4, 1, 12))


def test_inputs_that_the_host_computes_and_a_loop():
    def step(x):
        return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, v1.tpu.cross_replica_sum(y) + x), (0, x))[1]

    graph = replicated(step, lambda: tf.unstack(v1.placeholder(tf.float32, X.shape, "x")))
    [y] = Program(compile_graph(LITEMILL, *graph))([X] * 4)
    assert_close(y, 5 * X.sum(0) + X)


def test_a_branch_with_outside_compilation():
    def step(x):
        y = tf.cond(x[0, 0] > 0, lambda: v1.tpu.outside_compilation(tf.sin, x), lambda: -x)
        return v1.tpu.cross_replica_sum(y)

    [y] = Program(compile_graph(LITEMILL, *replicated(step)))(X)
    assert len(set(X[:, 0, 0] > 0)) == 2
    assert_close(y, [np.where(X[:, :1, :1] > 0, np.sin(X), -X).sum(0)] * 4)


def after_tensorflows_bridge(folder, graph, outputs):
    inputs = {node.name: node.attr["shape"].shape.dim for node in graph.node if node.op == "Placeholder"}
    shapes = [",".join(str(dim.size) for dim in dims) for dims in inputs.values()]
    text = pywrap_mlir.import_graphdef(graph, "", False, list(inputs), ["DT_FLOAT"] * len(inputs), shapes, outputs)
    (folder / "in.mlir").write_text(tf.mlir.experimental.run_pass_pipeline(text, "tf-replicated-clustering-bridge-v2"))
    done = litemill("convert", folder / "in.mlir", "-o", folder / "out.mlir", "--to", "stablehlo")
    assert done.returncode == 0, done.stderr
    return (folder / "out.mlir").read_text()


@pytest.mark.parametrize("is_bridged", [False, True])
def test_training_steps_update_the_variable(tmp_path, is_bridged):
    model = example["training_graph"](), [f"loss{r}" for r in range(4)]
    step = Program(after_tensorflows_bridge(tmp_path, *model) if is_bridged else compile_graph(LITEMILL, *model))
    expected = floats(3, 1)
    weights = [expected] * 4
    for seed in range(3):
        x, y = floats(4, 8, 3, seed=seed), floats(4, 8, 1, seed=seed)
        losses, weights = step(x, y, weights)
        error = x @ expected - y
        assert_close(losses, np.square(error).mean((1, 2)))
        expected = expected - 0.25 * 2 * (x * error).mean((0, 1))[:, None]
        assert_close(weights, [expected] * 4)


@pytest.mark.parametrize(
    ("op", "spoil", "message"),
    [
        ("TPUReplicatedInput", lambda node: node.input.pop(), "it needs 4 inputs for 4 replicas, but has 3"),
        ("TPUReplicateMetadata", lambda node: node.attr.pop("_tpu_replicate"), "`_replication_info` is missing"),
        ("Neg", lambda node: setattr(node.attr["_tpu_replicate"], "s", b""), "is empty"),
    ],
)
def test_a_bad_mark_names_its_node(op, spoil, message):
    graph, outputs = replicated(tf.negative)
    [node] = [node for node in graph.node if node.op == op]
    spoil(node)
    error = refusal(graph, "--to", "stablehlo", "--outputs", ",".join(outputs))
    assert message in error
    assert f"node `{node.name}`" in error
