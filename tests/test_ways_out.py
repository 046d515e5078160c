"""Nodes without a builtin form, kept as Flex or custom operators."""

import subprocess

import numpy as np
import tensorflow as tf
from flatbuffers import flexbuffers
from graphs import save_functions, session, v1
from harness import ROOT, assert_close, convert, floats, frozen, refusal, trace

RUN_WITH_FLEX = """
import sys, numpy as np, tensorflow as tf
runner = tf.lite.Interpreter(sys.argv[1]).get_signature_runner()
np.savez(sys.argv[3], **runner(**np.load(sys.argv[2])))
"""


def custom_options(converted):
    (options,) = [op.customOptions for op in converted.model.subgraphs[0].operators if op.customOptions is not None]
    return flexbuffers.Loads(options.tobytes())


def test_flex_runs_only_the_nodes_that_have_no_builtin_form(tmp_path):
    def function(x):
        text = tf.strings.as_string(tf.tanh(x), precision=2)
        buckets = tf.strings.to_hash_bucket_strong(text, 50, [3, 2**40])
        return tf.linalg.svd(x + 1, compute_uv=False) * 2, buckets + 1

    x = floats(3, 4)
    model = frozen(trace(function, [x]))
    assert "--allow-flex" in refusal(*model)
    converted = convert(*model, "--allow-flex")
    flex = {name for name in converted.operators if name.startswith("Flex")}
    assert flex == {"FlexAsString", "FlexStringToHashBucketStrong", "FlexSvd"}

    paths = [tmp_path / name for name in ("model.tflite", "inputs.npz", "outputs.npz")]
    paths[0].write_bytes(converted.content)
    np.savez(paths[1], x0=x)
    subprocess.run([ROOT / ".venv/old-tensorflow/bin/python", "-c", RUN_WITH_FLEX, *paths], check=True)
    for name, want in zip(("y0", "y1"), function(x), strict=True):
        assert_close(np.load(paths[2])[name], want)


def test_a_node_whose_type_has_no_kernel_goes_to_flex_with_its_shape():
    converted = convert(*frozen(trace(tf.exp, [np.float64([1, 2])])), "--allow-flex")
    graph = converted.model.subgraphs[0]
    assert (converted.operators, list(graph.tensors[graph.outputs[0]].shape)) == ({"FlexExp": 1}, [2])


def test_an_unknown_operator_keeps_its_attributes_as_a_custom_one():
    with session() as opened:
        tf.negative(tf.nn.leaky_relu(v1.placeholder(tf.float32, [2]), 0.25, "mine"))
        graph = opened.graph_def
    node = next(node for node in graph.node if node.name == "mine")
    node.op = "Mine"
    node.attr["sizes"].list.i.extend([2, 3])
    node.attr["_note"].s = b"TensorFlow's own"
    assert "Mine" in refusal(graph, "--allow-flex")
    converted = convert(graph, "--allow-custom-ops")
    assert converted.operators == {"Mine": 1, "NEG": 1}
    assert custom_options(converted) == {"T": 0, "alpha": 0.25, "sizes": [2, 3]}


def marked(name, **options):
    kinds = {bool: "b", int: "i", float: "f"}
    entries = [f'attr {{ key: "{key}" value {{ {kinds[type(x)]}: {x} }} }}' for key, x in options.items()]
    return tf.function(experimental_implements=" ".join([f'name: "{name}"', *entries]))


def test_a_function_marked_as_fusable_becomes_its_operator(tmp_path):
    fused = marked("Fused", tfl_fusable_op=True, steps=3)(lambda x: tf.reduce_sum(tf.exp(x), 1))
    converted = convert(save_functions(tf.Module(), tmp_path, run=(lambda x: fused(x), tf.TensorSpec([2, 5]))))
    assert (converted.operators, custom_options(converted)) == ({"Fused": 1}, {"steps": 3})
    assert list(converted.interpreter.get_output_details()[0]["shape"]) == [2]


def test_the_detection_post_process_runs_on_the_stock_runtime(tmp_path):
    @marked(
        "TFLite_Detection_PostProcess",
        max_detections=2,
        max_classes_per_detection=1,
        num_classes=2,
        nms_score_threshold=0.1,
        nms_iou_threshold=0.5,
        **{f"{axis}_scale": 1.0 for axis in "xyhw"},
    )
    def stand_in(boxes, scores, anchors):
        return tuple(tf.constant(0.0) for _ in range(4))

    anchors = [[0.5, 0.5, 1, 1], [0.5, 0.55, 1, 1], [5, 5, 2, 2]]
    specs = tf.TensorSpec([1, 3, 4], name="boxes"), tf.TensorSpec([1, 3, 2], name="scores")
    save_functions(
        tf.Module(), tmp_path, run=(lambda boxes, scores: stand_in(boxes, scores, tf.constant(anchors)), *specs)
    )
    given = np.float32([[[0.9, 0], [0.8, 0], [0, 0.7]]])
    boxes, classes, scores, count = convert(tmp_path).run(np.zeros([1, 3, 4], np.float32), given)
    assert_close(boxes, np.float32([[[0, 0, 1, 1], [4, 4, 6, 6]]]))
    assert_close(scores, np.float32([[0.9, 0.7]]))
    assert (classes.tolist(), count.tolist()) == ([[0, 1]], [2])
