"""Frozen graphs: their encodings, the choice of inputs and outputs, and TensorFlow 1's control flow."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from graphs import check_graph, names, session, v1
from harness import assert_close, convert, floats, refusal
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

X = floats(2, 3)


@pytest.fixture(scope="module")
def graph():
    with session() as opened:
        late, early = (v1.placeholder(tf.float32, [None, 3], name) for name in ("in_10", "in_2"))
        scale = v1.placeholder_with_default(2.0, [], "scale")
        hidden = tf.multiply(early, floats(3), "hidden")
        values, _ = tf.math.top_k(hidden, 2, name="top")
        tf.multiply(values, scale, "out_10")
        tf.add(late, hidden, "out_2")
        return opened.graph_def


def test_by_default_placeholders_and_sinks_are_taken_in_natural_order(graph):
    converted = convert(graph)
    assert names(converted) == [["in_2", "in_10"], ["out_2", "out_10"]]
    total, top = converted.run(X, X + 1)
    assert_close(total, X + 1 + X * floats(3))
    assert_close(top, -2 * np.sort(-X * floats(3))[:, :2])


def test_names_keep_the_order_given(graph):
    converted = convert(graph, "--inputs", "in_10:0,scale,in_2", "--outputs", "top:1,out_10,out_2")
    assert names(converted) == [["in_10", "scale", "in_2"], ["top:1", "out_10", "out_2"]]


def test_outputs_alone_take_the_placeholders_that_they_need(graph):
    assert names(convert(graph, "--outputs", "out_10")) == [["in_2"], ["out_10"]]


def test_a_cut_has_its_tensor_s_type_and_the_shape_given(graph):
    converted = convert(graph, "--inputs", "top:1,top", "--outputs", "top:1,out_10", "--shape", "top=?,5")
    indices, values = converted.interpreter.get_input_details()
    assert (indices["dtype"], list(values["shape_signature"])) == (np.int32, [-1, 5])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--outputs", "hiden"], ["`hiden`", "did you mean `hidden`"]),
        (["--inputs", "image"], ["`image`", "`in_2`, `in_10`"]),
        (["--outputs", "top:2"], ["out of range", "2 outputs"]),
        (["--inputs", "in_2", "--outputs", "out_2"], ["add `in_10` to --inputs"]),
        (["--inputs", "in_2,in_2:0", "--outputs", "out_10"], ["`in_2`", "twice"]),
        (["--shape", "in_2=1,4"], ["[?,3]", "[1,4]"]),
        (["--shape", "hidden=1,3"], ["`hidden`", "not an input"]),
    ],
)
def test_a_wrong_choice_is_explained(graph, arguments, words):
    error = refusal(graph, *arguments)
    assert all(word in error for word in words), error


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: text,
        lambda text: "\ufeff# A comment.\n" + text.replace("\n", "\r\n").rstrip(),
        lambda text: text + 'debug_info { files: "a}.py" } a_field_of_tomorrow: [1, 2]',
    ],
)
def test_text_gives_the_same_file_as_binary(graph, respell, tmp_path):
    (tmp_path / "any name").write_bytes(respell(text_format.MessageToString(graph)).encode())
    assert convert(tmp_path / "any name").content == convert(graph).content


def test_an_old_graph_s_empty_shape_is_unknown():
    with session() as opened:
        tf.negative(v1.placeholder(tf.float32, [], "x"))
        graph = opened.graph_def
    assert "can't be [2,3]" in refusal(graph, "--shape", "x=2,3")
    graph.versions.producer = 21
    assert_close(convert(graph, "--shape", "x=2,3").run(X)[0], -X)


def test_a_short_list_of_values_is_continued_and_stays_small():
    with session() as opened:
        x = v1.placeholder(tf.float32, [], "x")
        constants = [v1.constant(values, shape=[300, 400]) for values in (1.5, [1.0, 2.0, 3.0])]
        converted = check_graph(opened, [x], [x * constant for constant in constants], [np.float32(2)])
    assert len(converted.content) < 4000


def nested_conds(x, n):
    def positive():
        shared = tf.exp(x)
        return tf.cond(n > 2, lambda: shared + 1, lambda: shared * x), shared

    return tf.cond(n > 0, positive, lambda: (x, tf.ones_like(x)))


def chained_conds_on_one_predicate(x, n):
    positive = n > 0
    for step in range(3):
        x = tf.tanh(tf.cond(positive, lambda x=x, step=step: x + step, lambda x=x: x * 2))
    return x


def nested_loops(x, n):
    def outer(i, total):
        return i + 1, tf.while_loop(lambda j, _: j < i, lambda j, y: (j + 1, y * 0.5 + x), (0, total))[1]

    return tf.while_loop(lambda i, _: i < n, outer, (0, x))


def cond_in_loop_in_cond(x, n):
    def step(i, y):
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: y + x, lambda: y * 3)

    return tf.cond(n > 0, lambda: tf.while_loop(lambda i, _: i < n, step, (0, x))[1], lambda: -x)


def guarded_by_assertions(x, n):
    def step(i, y):
        with tf.control_dependencies([tf.debugging.Assert(i < 100, [y])]):
            return i + 1, y * 2

    with tf.control_dependencies([tf.debugging.Assert(n < 100, [x])]):
        return tf.while_loop(lambda i, _: i < n, step, (0, x))[1]


def numbered_branches(x, n):
    return tf.switch_case(n, [lambda: x + 1, lambda: x * 2, lambda: tf.zeros_like(x), lambda: -x])


CONTROL_FLOW = [
    nested_conds,
    chained_conds_on_one_predicate,
    nested_loops,
    cond_in_loop_in_cond,
    guarded_by_assertions,
    numbered_branches,
]
CALLS = [[X, np.int32(n)] for n in (-1, 0, 1, 2, 4)]


@pytest.mark.parametrize("function", CONTROL_FLOW)
def test_tensorflow_1_control_flow(function):
    with session() as opened:
        inputs = [v1.placeholder(tf.float32, [2, 3]), v1.placeholder(tf.int32, [])]
        check_graph(opened, inputs, tf.nest.flatten(function(*inputs)), *CALLS)


@pytest.mark.parametrize("function", CONTROL_FLOW)
def test_control_flow_that_freezing_lowered(function):
    traced = tf.function(function, autograph=False).get_concrete_function(*map(tf.constant, CALLS[0]))
    lowered = convert_variables_to_constants_v2(traced, lower_control_flow=True)
    with session() as opened:
        ends = [tensor.name for tensor in lowered.inputs + lowered.outputs]
        ends = v1.import_graph_def(lowered.graph.as_graph_def(), return_elements=ends, name="")
        assert "Merge" in {node.op for node in opened.graph_def.node}
        check_graph(opened, ends[:2], ends[2:], *CALLS)


def test_effects_in_lowered_branches_and_loops_keep_their_order():
    def function(x, n):
        held = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2, 3], shared_name="held")

        def change(formula):
            before = tf.raw_ops.ReadVariableOp(resource=held, dtype=tf.float32)
            tf.raw_ops.AssignVariableOp(resource=held, value=formula(before))

        def step(i):
            tf.cond(i > 1, lambda: change(lambda y: y * 2), lambda: change(lambda y: y + 1))
            return [i + 1]

        tf.raw_ops.AssignVariableOp(resource=held, value=x)
        tf.while_loop(lambda i: i < n, step, [0])
        return tf.raw_ops.ReadVariableOp(resource=held, dtype=tf.float32)

    test_control_flow_that_freezing_lowered(function)


def test_a_branch_behind_an_unfed_flag_is_dropped_with_all_that_it_needs():
    with session() as opened:
        x, training = v1.placeholder(tf.float32, [2, 3]), v1.placeholder_with_default(False, [])
        noise, mean = v1.placeholder(tf.float32, [2, 3]), v1.Variable(X, use_resource=False)
        y = tf.cond(training, lambda: v1.assign(mean, x) + noise, lambda: tf.tanh(x))
        converted = convert(opened.graph_def, "--inputs", x.name, "--outputs", y.name)
    assert converted.operators == {"TANH": 1}


def test_a_merge_tells_which_input_it_took():
    with session() as opened:
        x, flag = v1.placeholder(tf.float32, [2, 3]), v1.placeholder(tf.bool, [])
        off, on = tf.raw_ops.Switch(data=x, pred=flag)
        check_graph(opened, [x, flag], list(tf.raw_ops.Merge(inputs=[on + 1, -off])), [X, True], [X, False])


def test_an_output_inside_a_branch_is_refused():
    with session() as opened:
        _, on = tf.raw_ops.Switch(data=v1.placeholder(tf.float32, [2]), pred=v1.placeholder(tf.bool, []))
        tf.negative(on, "inside")
        assert "`inside`" in refusal(opened.graph_def, "--outputs", "inside")
