"""Branches, loops and lists give TensorFlow's answers on LiteRT."""

import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, check, convert, floats, integers, refused
from tensorflow.python.ops import list_ops

v1 = tf.compat.v1
INT = np.int32


def repeat(count, step, *initial, invariants=None):
    """The values after `step(i, *values)` for each `i` below `count`."""
    invariants = invariants and (tf.TensorShape([]), *map(tf.TensorShape, invariants))
    _, *values = tf.while_loop(
        lambda i, *_: i < count,
        lambda i, *values: (i + 1, *tf.nest.flatten(step(i, *values))),
        (tf.constant(0), *initial),
        shape_invariants=invariants,
    )
    return values


def collect(count, element, dtype=tf.float32, **options):
    """A TensorArray of `element(i)` for each `i` below `count`."""
    options.setdefault("size", count)
    return repeat(count, lambda i, array: array.write(i, element(i)), tf.TensorArray(dtype, **options))[0]


def with_counts(x, *numbers):
    return [[x, INT(number)] for number in numbers]


def check_all(function, calls, **options):
    return check(function, *calls[0], also=calls[1:], **options)


def test_values_that_swap_places():
    def rotate(x, n):
        return repeat(n, lambda _, a, b, c: (b, c, a + b), x, x * 2, x * 3)

    check_all(rotate, with_counts(floats(3), 4, 0, 1))


def test_body_gives_constants_captures_and_one_value_twice():
    def settle(x, n):
        return repeat(n, lambda _, a, b, c, d: (tf.ones(3), x, a + c + d, a + c + d), x * 2, x * 3, x * 4, x * 5)

    check_all(settle, with_counts(floats(3), 3, 0, 1))


@pytest.mark.parametrize("start", [0, 1, 2])
def test_tensor_that_grows(start):
    def grow(x, n):
        return repeat(n, lambda _, rows: tf.concat([rows, x[None]], 0), tf.ones([start, 3]), invariants=[[None, 3]])

    check_all(grow, with_counts(floats(3), 3, 0, 1, 5))


def test_tensor_that_shrinks_to_nothing():
    def shrink(x, n):
        return repeat(n, lambda _, rows: rows[1:] * 2, x, invariants=[[None, 3]])

    check_all(shrink, [[floats(rows, 3), INT(n)] for rows, n in [(4, 2), (1, 1), (3, 3), (2, 0)]])


@pytest.mark.parametrize("start", [np.float32(1.5), floats(1), floats(2)], ids=["scalar", "one", "two"])
def test_tensor_that_changes_its_rank(start):
    check_all(
        lambda x, n: repeat(n, lambda _, y: tf.expand_dims(y, 0) * 2, x, invariants=[None]), with_counts(start, 2, 0, 1)
    )


def test_nested_loops_and_branches():
    def nest(x, n):
        def outer(i, total):
            (inner,) = repeat(i, lambda j, y: tf.cond(j % 2 == 0, lambda: y + x, lambda: y * 0.5), total)
            return tf.switch_case(i - 1, [lambda: inner, lambda: -inner, lambda: inner + 1])

        return repeat(n, outer, x)

    check_all(nest, [[floats(rows, 2), INT(n)] for rows, n in [(2, 6), (3, 0), (1, 2)]])


def test_branches_of_different_shapes():
    def pick(x, n):
        return tf.cond(n > 0, lambda: (x[:n], x, 1.0), lambda: (tf.zeros([0, 2]), x, 2.0))

    check_all(pick, with_counts(floats(4, 2), 3, 0, 1))


@pytest.mark.parametrize(
    "conditions",
    [[INT(3), INT(0)], [np.float32(0), np.float32(-0.5)], [np.zeros(2, bool), np.zeros(0, bool)]],
    ids=["integer", "float", "vector"],
)
def test_truth_of_conditions(conditions):
    x = floats(2)
    then, otherwise = (tf.function(f).get_concrete_function(x) for f in (lambda x: x + 1, lambda x: x * 3))

    def branch(x, condition):
        for function in (then, otherwise):
            function.add_to_graph()
        return tf.raw_ops.If(cond=condition, input=[x], Tout=[tf.float32], then_branch=then, else_branch=otherwise)

    check_all(branch, [[x, condition] for condition in conditions])


def test_loops_of_no_trip_or_one_are_removed():
    converted = check(lambda x: repeat(0, lambda _, y: y * 2, x) + repeat(1, lambda _, y: tf.sin(y), x), floats(3))
    assert "WHILE" not in converted.operators


def test_a_loop_that_never_runs_does_not_fail():
    def risky(x, n):
        return repeat(n, lambda _, y: y + tf.gather(x, 6 // n), x[0])

    check_all(risky, with_counts(floats(4), 2, 0))


def test_invariant_work_leaves_the_loop():
    converted = check_all(lambda x, n: repeat(n, lambda _, y: y * tf.exp(x), x), with_counts(floats(3), 2, 0))
    assert max(len(graph.operators) for graph in converted.model.subgraphs[1:]) == 2


@pytest.mark.parametrize(
    "dtype", ["float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool", "complex64"]
)
def test_lists_of_each_type(dtype):
    calls = [[integers(0, 3, rows, 2).astype(dtype)] for rows in (3, 1)]
    check_all(lambda x: tf.map_fn(lambda row: row[::-1], x), calls)


def test_map_with_open_sizes_and_no_rows():
    converted = check_all(lambda x: tf.map_fn(tf.tanh, x), [[floats(rows, 3)] for rows in (4, 0, 1)])
    assert "PAD" not in converted.operators


def test_element_sizes_come_from_the_inputs():
    def double(x):
        return tf.map_fn(lambda row: tf.concat([row, row[::2]], 0), x)

    converted = check_all(double, [[floats(2, 3)], [floats(4, 6)]])
    assert "PAD" not in converted.operators


def test_element_sizes_known_only_in_the_loop():
    def windows(x, n):
        return tf.map_fn(lambda row: tf.boolean_mask(row, tf.range(5) < n), x)

    check_all(windows, with_counts(floats(3, 5), 2, 4, 0))


def test_nested_maps():
    def outer(x):
        return tf.map_fn(lambda plane: tf.map_fn(lambda row: tf.cumsum(row) + plane[0], plane), x)

    check_all(outer, [[floats(2, 3, 4)], [floats(3, 1, 2)]])


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_and_fold(reverse):
    def both(x):
        return tf.scan(lambda a, row: a * 0.5 + row, x, reverse=reverse), tf.foldr(lambda a, row: a - 2 * row, x)

    check_all(both, [[floats(4, 2)], [floats(1, 3)]])


def test_only_the_last_element_is_kept():
    def last(x):
        return collect(500, lambda i: x * tf.cast(i, tf.float32)).stack()[-1]

    converted = check(last, floats(4))
    assert max(np.prod(tensor.shape) for graph in converted.model.subgraphs for tensor in graph.tensors) == 4


def test_zero_buffers_are_not_stored():
    converted = check(lambda x: collect(100, lambda i: x + tf.cast(i, tf.float32)).stack(), floats(30))
    assert len(converted.content) < 100 * 30 * 4 / 3


def test_array_that_grows_with_gaps():
    def sparse(x, n):
        array = tf.TensorArray(tf.float32, 1, dynamic_size=True, element_shape=[2])
        (array,) = repeat(n, lambda i, array: array.write(2 * (n - i), x * tf.cast(i, tf.float32)), array)
        return array.stack(), array.size()

    check_all(sparse, with_counts(floats(2), 3, 0, 1))


def test_list_as_a_stack():
    def push_then_pop(x, n):
        stack = list_ops.empty_tensor_list([2], tf.float32)
        (stack,) = repeat(n, lambda i, stack: list_ops.tensor_list_push_back(stack, x + tf.cast(i, tf.float32)), stack)

        def pop(_, stack, total):
            stack, top = list_ops.tensor_list_pop_back(stack, tf.float32)
            return stack, total * 2 + top

        stack, total = repeat(n // 2, pop, stack, x)
        longer = tf.raw_ops.TensorListResize(input_handle=stack, size=n + 1)
        return total, *(list_ops.tensor_list_stack(each, tf.float32) for each in (stack, longer))

    check_all(push_then_pop, with_counts(floats(2), 5, 0, 1, 2))


def test_elements_that_are_read_while_they_are_written():
    def fibonacci(x, n):
        array = tf.TensorArray(tf.float32, n + 2, clear_after_read=False).write(0, x).write(1, x * 2)
        return repeat(n, lambda i, array: array.write(i + 2, array.read(i) + array.read(i + 1)), array)[0].stack()

    check_all(fibonacci, [[floats(2), INT(4)], [floats(3), INT(0)]])


def test_list_written_in_one_branch():
    def positives(x):
        def step(i, array):
            return tf.cond(x[i, 0] > 0, lambda: array.write(array.size(), x[i]), lambda: array)

        array = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[2])
        return repeat(tf.shape(x)[0], step, array)[0].stack()

    check_all(positives, [[floats(7, 2)], [-np.abs(floats(3, 2))]])


def test_elements_of_different_shapes():
    def ragged(x, n):
        array = collect(n, lambda i: x[: (i * 3) % 4], infer_shape=False, element_shape=[None, 2])
        return array.concat(), array.read(n - 1), array.read(0), array.gather([n - 1, n - 1])

    check_all(ragged, with_counts(floats(4, 2), 4, 2, 7))


def test_overwriting_an_element_with_a_smaller_one():
    def overwrite(x, n):
        array = tf.TensorArray(tf.float32, 2, infer_shape=False)
        return array.write(0, x).write(0, x[:n]).stack()

    check_all(overwrite, with_counts(floats(4, 2), 1, 3))


def test_split_and_concat():
    def swap(x, lengths):
        array = tf.TensorArray(tf.float32, 3, infer_shape=False).split(x, lengths)
        return array.write(0, array.read(2)).concat(), array.read(1)

    check_all(swap, [[floats(6, 2), np.array(lengths, INT)] for lengths in ([1, 2, 3], [4, 1, 1], [0, 6, 0])])


def test_scatter_and_gather():
    def shuffle(x, indices):
        array = tf.TensorArray(tf.float32, 5).scatter(indices, x)
        return array.stack(), array.gather(indices[::-1])

    check_all(shuffle, [[floats(3, 2), np.array(indices, INT)] for indices in ([4, 0, 2], [1, 0, 1])])


def test_unset_lists_take_the_shape_that_is_asked_for():
    def zeros(x):
        unset = list_ops.tensor_list_reserve(None, 3, tf.float32)
        return x + list_ops.tensor_list_stack(unset, tf.float32, element_shape=[2])

    def element(x):
        unset = list_ops.tensor_list_reserve(None, 3, tf.float32)
        return list_ops.tensor_list_get_item(unset, 1, tf.float32, element_shape=tf.shape(x))

    check(zeros, floats(3, 2))
    check_all(element, [[floats(3, 2)], [floats(1, 2)]])


def test_lists_keep_their_shape_when_their_writes_never_happen():
    def unwritten(x):
        def step(i, array):
            return tf.cond(i > 0, lambda: array.write(i, x), lambda: array)

        skipped = repeat(1, step, tf.TensorArray(tf.float32, 2))[0]
        return collect(0, lambda _: x, size=2).stack(), skipped.read(1) + x, tf.map_fn(tf.sin, x[None][:0])

    check(unwritten, floats(3))


def test_gradient_through_a_loop():
    def gradient(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            (y,) = repeat(n, lambda _, y: tf.sin(y) * x, x)
        return y, tape.gradient(y, x)

    check_all(gradient, with_counts(floats(3), 3, 0))


def test_gradient_through_lists():
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.scan(lambda a, row: tf.sin(a) * row, x)
            loss = tf.reduce_sum(y * y)
        return tape.gradient(loss, x)

    check_all(gradient, [[floats(4, 2)], [floats(2, 2)]])


def test_loop_that_only_changes_a_variable(tmp_path):
    module = tf.Module()
    module.total = total = tf.Variable(1.0)

    @tf.function(input_signature=[tf.TensorSpec([])], autograph=False)
    def serve(limit):
        def double(unused):
            total.assign(total * 2)
            return [unused]

        tf.while_loop(lambda _: total < limit, double, [0])
        return {"total": total + 0}

    tf.saved_model.save(module, tmp_path, serve)
    converted = convert(tmp_path)
    assert [converted.call(limit=np.float32(limit))["total"] for limit in (5, 3, 100)] == [8, 8, 128]


def test_elements_of_two_ranks_are_refused():
    def mixed(x, n):
        return tf.TensorArray(tf.float32, 2, infer_shape=False).write(0, x).write(1, x[None]).read(n)

    assert "elements of rank 1 and of rank 2" in refused(mixed, floats(2), INT(0))


@pytest.fixture
def tf1():
    """A graph whose loops are Switch and Merge, and whose arrays are TensorArrayV3."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        yield graph
    v1.enable_control_flow_v2()


def test_tensorflow_1_arrays(tf1):
    x, n = v1.placeholder(tf.float32, [None, 2], "x"), v1.placeholder(tf.int32, [], "n")
    grown = collect(n, lambda i: x[: i + 1], size=0, dynamic_size=True, infer_shape=False)
    scattered = tf.TensorArray(tf.float32, 4).scatter([3, 1], x[:2])
    outputs = [tf.scan(tf.add, x), grown.concat(), grown.size(), scattered.gather([1, 3])]
    names = [tf.identity(y, f"y{at}").op.name for at, y in enumerate(outputs)]
    assert "TensorArrayV3" in {op.type for op in tf1.get_operations()}
    converted = convert(tf1.as_graph_def(), "--inputs", "x,n", "--outputs", ",".join(names))
    with v1.Session() as session:
        for inputs in ([floats(4, 2), INT(3)], [floats(2, 2), INT(1)]):
            for got, want in zip(
                converted.run(*inputs), session.run(outputs, {x: inputs[0], n: inputs[1]}), strict=True
            ):
                assert_close(got, want)
