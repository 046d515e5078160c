"""Variables, the init op and hash tables."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import check_graph, check_saved, save_functions, save_session, session, v1
from harness import assert_close, convert, floats, refusal

ROWS = np.array([3, 0, 3], np.int32)
DISTINCT = [[3], [1], [0]]
WHOLE_LINE, LINE_NUMBER = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER


def check_calls(module, path, function, *inputs):
    """Calls `function` on each of `inputs` in turn, so that its state carries over."""
    first = tf.constant(inputs[0])
    spec = tf.TensorSpec([None] * len(first.shape) if first.dtype != tf.float32 else first.shape, first.dtype, "x")
    save_functions(module, path, serving_default=(function, spec))
    return check_saved(path, *[("serving_default", {"x": x}) for x in inputs])


def test_signatures_share_the_variables_that_they_write_and_freeze_the_rest(tmp_path):
    module = tf.Module()
    module.total, module.scale = tf.Variable([1.0, 2.0]), tf.Variable(3.0)

    def add(x):
        before = module.total.read_value()
        module.total.assign_add(x * module.scale)
        return {"before": before, "after": module.total.read_value()}

    def halve(x):
        (last,) = tf.while_loop(lambda y: y[0] > x[0], lambda y: [module.total.assign(y / 2)], [module.total + 0])
        return {"total": module.total.read_value(), "last": last}

    spec, x = tf.TensorSpec([2], name="x"), {"x": np.float32([1, 5])}
    save_functions(module, tmp_path, add=(add, spec), get=(lambda x: x * module.total, spec), halve=(halve, spec))
    converted = check_saved(tmp_path, *[(key, x) for key in ("get", "add", "add", "get", "halve", "get")])
    options = [op.builtinOptions for graph in converted.model.subgraphs for op in graph.operators]
    assert len({option.sharedName for option in options if hasattr(option, "sharedName")}) == 1


UPDATES = {
    "assign_sub": lambda v, x: v.assign_sub(x[0] + tf.zeros_like(v)),
    "scatter_add": lambda v, x: v.scatter_add(tf.IndexedSlices(x, ROWS)),
    "scatter_sub": lambda v, x: v.scatter_sub(tf.IndexedSlices(x, ROWS)),
    "scatter_mul": lambda v, x: v.scatter_mul(tf.IndexedSlices(x, ROWS)),
    "scatter_div": lambda v, x: v.scatter_div(tf.IndexedSlices(x, ROWS)),
    "scatter_min": lambda v, x: v.scatter_min(tf.IndexedSlices(x, ROWS)),
    "scatter_update": lambda v, x: v.scatter_update(tf.IndexedSlices(x, ROWS)),
    "scatter_a_scalar": lambda v, x: v.scatter_add(tf.IndexedSlices(x[0, 0], ROWS[None])),
    "scatter_nd_update": lambda v, x: v.scatter_nd_update(DISTINCT, x),
    "scatter_nd_max": lambda v, x: v.scatter_nd_max(DISTINCT, x),
    "slice": lambda v, x: v[3:0:-1].assign(x),
}


@pytest.mark.parametrize("update", UPDATES)
def test_updates(update, tmp_path):
    module = tf.Module()
    module.v = tf.Variable(floats(5, 2))

    def step(x):
        UPDATES[update](module.v, x)
        return [module.v.read_value(), module.v.sparse_read(ROWS), module.v.gather_nd([[3, 1]])]

    check_calls(module, tmp_path, step, floats(3, 2), floats(3, 2, seed=1))


ADAM = {"beta1_power": 0.8, "lr": 0.1, "beta1": 0.9, "beta2": 0.95, "epsilon": 0.01}
RMS = {"lr": 0.1, "rho": 0.9, "momentum": 0.5, "epsilon": 0.01}
OPTIMISERS = [
    ("GradientDescent", [], {"alpha": 0.1}),
    *[
        (name, ["accum"], {"lr": 0.1, "momentum": 0.9, "use_nesterov": nesterov})
        for name in ("Momentum", "KerasMomentum")
        for nesterov in (False, True)
    ],
    ("Adagrad", ["accum"], {"lr": 0.1, "update_slots": False}),
    ("AdagradV2", ["accum"], {"lr": 0.1, "epsilon": 0.01}),
    ("Adadelta", ["accum", "accum_update"], {"lr": 0.1, "rho": 0.9, "epsilon": 0.01}),
    ("RMSProp", ["ms", "mom"], RMS),
    ("CenteredRMSProp", ["mg", "ms", "mom"], RMS),
    *[("Adam", ["m", "v"], {**ADAM, "beta2_power": 0.7, "use_nesterov": nesterov}) for nesterov in (False, True)],
    ("AdamWithAmsgrad", ["m", "v", "vhat"], {**ADAM, "beta2_power": 0.7}),
    ("AdaMax", ["m", "v"], ADAM),
]


@pytest.mark.parametrize(("name", "slots", "settings"), OPTIMISERS)
def test_optimiser_steps(name, slots, settings, tmp_path):
    module = tf.Module()
    module.held = {slot: tf.Variable(np.full(4, 0.3 + at / 10, np.float32)) for at, slot in enumerate(["var", *slots])}

    def step(x):
        handles = {slot: variable.handle for slot, variable in module.held.items()}
        gradient = {"delta" if name == "GradientDescent" else "grad": x}
        getattr(tf.raw_ops, f"ResourceApply{name}")(**handles, **settings, **gradient)
        return {slot: variable.read_value() for slot, variable in module.held.items()}

    check_calls(module, tmp_path, step, floats(4), floats(4, seed=1))


def test_reference_variables_are_updated_inside_tensorflow_1_control_flow(tmp_path):
    with session() as opened:
        n, count = v1.placeholder(tf.int32, []), v1.Variable(10, use_resource=False)

        def step(i):
            added = tf.cond(i > 0, lambda: v1.assign_add(count, i), lambda: v1.assign_sub(count, 7))
            with tf.control_dependencies([added]):
                return i + 1

        with tf.control_dependencies(tf.while_loop(lambda i: i < n, step, [0], parallel_iterations=1)):
            y = count.read_value() * 2
        opened.run(count.initializer)
        converted = convert(save_session(opened, tmp_path, {"serving_default": ({"n": n}, {"y": y})}))
        for value in np.int32([0, 4, 2]):
            assert_close(converted.run(value)[0], opened.run(y, {n: value}))


def test_the_init_op_runs_after_the_checkpoint_is_restored(tmp_path):
    with session() as opened:
        x, saved = v1.placeholder(tf.float32, [2]), v1.Variable([1.0, 2.0])
        derived = v1.Variable([0.0, 0.0], collections=[])
        opened.run(saved.initializer)
        signatures = {"serving_default": ({"x": x}, {"y": x * derived})}
        save_session(opened, tmp_path / "fixed", signatures, main_op=derived.assign(saved * 3).op)
        v1.get_default_graph().clear_collection("saved_model_main_op")
        save_session(opened, tmp_path / "random", signatures, main_op=derived.assign(tf.random.normal([2])).op)
    converted = convert(tmp_path / "fixed")
    assert converted.operators == {"MUL": 1}
    assert converted.run(np.float32([1, 1]))[0].tolist() == [3, 6]
    assert "not constant" in refusal(tmp_path / "random")


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_graph_s_variable_must_be_assigned_before_it_is_read(use_resource):
    with session() as opened:
        x, variable = v1.placeholder(tf.float32, [2], "x"), v1.Variable([1.0, 2.0], use_resource=use_resource)
        tf.identity(variable.assign_add(x), "unfrozen")
        with tf.control_dependencies([variable.assign(x * 2)]):
            y = variable.read_value() + 1
        assert "freeze" in refusal(opened.graph_def, "--outputs", "unfrozen")
        check_graph(opened, [x], [y], [floats(2)], [floats(2, seed=1)])


WORDS = np.array([b"b", b"", b"caf\xc3\xa9", b"a", b"unknown"], object)
KEYS = {
    "strings": WORDS,
    "scattered": np.int64([2**40, -5, 2**62, 7, 8]),
    "consecutive": np.int32([0, -1, 2, 1, 2**31 - 1]),
}


@pytest.mark.parametrize(
    ("keys", "value_type"),
    [
        *[("strings", dtype) for dtype in (tf.int64, tf.int32, tf.float32, tf.bool, tf.string)],
        *[("scattered", dtype) for dtype in (tf.int64, tf.float32, tf.string)],
        *[("consecutive", dtype) for dtype in (tf.int32, tf.string)],
    ],
)
def test_static_tables(keys, value_type, tmp_path):
    keys, numbers = KEYS[keys], tf.constant([5, 0, -3, 9, 4])
    values = tf.strings.as_string(numbers) if value_type == tf.string else tf.cast(numbers, value_type)
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys[:4], values[:4]), values[4])
    queries = np.stack([keys[::-1], keys if keys.dtype == object else keys - 1])
    check_calls(module, tmp_path, lambda x: [module.table.lookup(x), module.table.size()], queries, queries[:1, :2])


@pytest.mark.parametrize("row_shape", [(), (3,)])
@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("dense", [False, True])
def test_mutable_tables_hold_what_the_checkpoint_does(dense, count, row_shape, tmp_path):
    module, tables, default = tf.Module(), tf.lookup.experimental, floats(*row_shape, seed=1)
    module.table = (
        tables.DenseHashTable(tf.int64, tf.float32, default, empty_key=-1, deleted_key=-2, initial_num_buckets=16)
        if dense
        else tables.MutableHashTable(tf.int64, tf.float32, default)
    )
    module.table.insert(np.int64([50, 4, 900, 17][: count + 1]), floats(count + 1, *row_shape))
    module.table.remove(np.int64([50]))
    check_calls(module, tmp_path, lambda x: [module.table.lookup(x), module.table.size()], np.int64([17, 50, 4, 0]))


def test_a_signature_that_changes_a_table_is_refused(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def remember(x):
        module.table.insert(tf.constant([1], tf.int64), tf.constant([2], tf.int64))
        return module.table.lookup(x)

    save_functions(module, tmp_path, serving_default=(remember, tf.TensorSpec([1], tf.int64)))
    assert "changes the table" in refusal(tmp_path)


def vocabulary_model(folder, content, key_index, value_type, value_index, **options):
    (folder / "words.txt").write_bytes(content)
    module = tf.Module()
    source = tf.lookup.TextFileInitializer(
        str(folder / "words.txt"), tf.string, key_index, value_type, value_index, **options
    )
    module.table = tf.lookup.StaticHashTable(source, tf.constant(-1, value_type))
    return module


@pytest.mark.parametrize(
    ("content", "columns", "options"),
    [
        (b"a\nb\ncaf\xc3\xa9\n", (WHOLE_LINE, tf.int64, LINE_NUMBER), {}),
        (b"a\r\nb \r\ncaf\xc3\xa9", (WHOLE_LINE, tf.int64, LINE_NUMBER), {"value_index_offset": 2}),
        (b"un\rknown\na\r\r\nb\r\n\r", (WHOLE_LINE, tf.int64, LINE_NUMBER), {}),
        (b"\xef\xbb\xbfa\nb\n", (WHOLE_LINE, tf.int64, LINE_NUMBER), {}),
        (b"a\nb\ncaf\xc3\xa9\n\n", (WHOLE_LINE, tf.int64, LINE_NUMBER), {"vocab_size": 2}),
        (b"7\ta\n -8 \tb\textra\n7\ta\n9\t\n", (1, tf.int64, 0), {"value_index_offset": 2}),
        (b"a\t7\nb\t-8\n", (0, tf.int32, 1), {"value_index_offset": 2}),
        (b"a,1e-2\nb,.5\n", (0, tf.float32, 1), {"delimiter": ","}),
    ],
)
def test_vocabulary_files_give_tensorflow_s_table(content, columns, options, tmp_path):
    module = vocabulary_model(tmp_path, content, *columns, **options)
    check_calls(module, tmp_path / "model", lambda x: module.table.lookup(x), WORDS)


def test_tables_survive_being_loaded_and_saved_again(tmp_path):
    module = vocabulary_model(tmp_path, b"a\nb\n", WHOLE_LINE, tf.int64, LINE_NUMBER)
    module.others = [tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1) for _ in range(2)]
    for table, number in zip(module.others, np.int64([5, 6]), strict=True):
        table.insert([b"a"], [number])
    tables = [module.table, *module.others]
    module.find = tf.function(lambda x: [table.lookup(x) for table in tables], [tf.TensorSpec([None], tf.string)])
    tf.saved_model.save(module, str(tmp_path / "first"))
    outer = tf.Module()
    outer.inner = tf.saved_model.load(str(tmp_path / "first"))
    converted = check_calls(outer, tmp_path / "second", lambda x: outer.inner.find(x), WORDS)
    assert [found[3] for found in converted.run(WORDS)] == [0, 5, 6]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "words.txt is missing"),
        (b"", "file is empty"),
        (b"a\n\nb\n", "line 2 is empty"),
        (b"a\nb\na\n", "entries 1 and 3"),
    ],
)
def test_a_vocabulary_that_tensorflow_can_t_load_is_refused(content, cause, tmp_path):
    module = vocabulary_model(tmp_path, b"a\n", WHOLE_LINE, tf.int64, LINE_NUMBER)
    signature = (lambda x: module.table.lookup(x), tf.TensorSpec([1], tf.string))
    path = save_functions(module, tmp_path / "model", serving_default=signature)
    (path / "assets/words.txt").unlink()
    if content is not None:
        (path / "assets/words.txt").write_bytes(content)
    assert cause in refusal(path)
