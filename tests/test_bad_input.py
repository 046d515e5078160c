"""Damaged and mistaken input is refused with its cause, and never crashes the converter."""

import io
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from graphs import save_functions, session, v1
from harness import floats, litemill, refusal

GRAPH, INDEX, DATA = "saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"


def save(path, outputs):
    module = tf.Module()
    module.kernel = tf.Variable(floats(8, outputs), name="kernel")
    return save_functions(module, path, serving_default=(lambda x: x @ module.kernel, tf.TensorSpec([1, 8])))


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    return save(tmp_path_factory.mktemp("intact"), 8)


@pytest.fixture
def model(intact, tmp_path):
    return shutil.copytree(intact, tmp_path / "model")


@pytest.fixture
def graph():
    with session() as opened:
        x = v1.placeholder(tf.float32, [2], "x")
        looped = tf.while_loop(lambda y: y[0] < 9, lambda y: tf.cond(y[1] > 0, lambda: y + 1, lambda: y * 2), [x])
        tf.tanh(tf.add(looped, floats(2), "sum"), "y")
        return opened.graph_def


def flip(content):
    return content[:20] + bytes([content[20] ^ 1]) + content[21:]


@pytest.mark.parametrize(
    ("part", "damage", "cause"),
    [
        *[(part, lambda content: content[:100], "truncated") for part in (GRAPH, INDEX, DATA)],
        *[(part, lambda _: LFS_POINTER, "git lfs pull") for part in (GRAPH, INDEX, DATA)],
        *[(part, flip, "checksum") for part in (INDEX, DATA)],
        *[(part, lambda _: None, "missing") for part in (INDEX, DATA)],
        (GRAPH, lambda _: b"", "empty"),
        (GRAPH, lambda content: content.replace(b"\n", b"\r\n"), "damaged"),
    ],
)
def test_a_damaged_file_is_named(model, part, damage, cause):
    content = damage((model / part).read_bytes())
    (model / part).unlink()
    if content is not None:
        (model / part).write_bytes(content)
    error = refusal(model)
    assert part in error and cause in error, error


def test_another_model_s_weights_are_refused(model, tmp_path):
    shutil.copytree(save(tmp_path / "other", 3) / "variables", model / "variables", dirs_exist_ok=True)
    error = refusal(model)
    assert "float32[8,8]" in error and "float32[8,3]" in error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        (b"\x08\x07\x12\x07pytorch\x3a\x00", "ONNX"),
        (b'node { name: "x"\n op: ', "truncated at line 2"),
        (b'node { name: "x" }\nnode { attr { value { i: 1.5 } } }', "line 2"),
        (b"node { " + b"a { " * 100_000, "nesting"),
        (bytes(range(255, 0, -1)), "not a valid"),
    ],
    ids=["html", "onnx", "cut", "mistyped", "deep", "noise"],
)
def test_a_file_that_is_no_model_is_told_for_what_it_is(content, cause, tmp_path):
    (tmp_path / "model.pb").write_bytes(content)
    assert cause in refusal(tmp_path / "model.pb")


def test_a_training_checkpoint_is_recognised_by_any_of_its_parts(tmp_path):
    with session() as opened:
        opened.run(v1.Variable(1.0).initializer)
        v1.train.Saver().save(opened, str(tmp_path / "step"))
    for part in ("", "step.meta", "step.index", "checkpoint"):
        assert "training checkpoint" in refusal(tmp_path / part)


def test_an_archive_s_member_can_t_escape(tmp_path):
    target = tmp_path / "escaped"
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr(f"../../../../../../..{target}", "text")
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo(str(target)), io.BytesIO())
    assert all("outside" in refusal(tmp_path / name) for name in ("model.zip", "model.tar.gz"))
    assert not target.exists()


@pytest.mark.parametrize(("source", "cause"), [("y", "cycle"), ("gone", "`gone`"), ("sum/y:3", "output 3")])
def test_a_wrong_edge_is_named(graph, source, cause):
    next(node for node in graph.node if node.name == "sum").input[1] = source
    assert cause in refusal(graph, "--outputs", "y")


def test_a_repeated_name_is_named(graph):
    graph.node.add(name="sum", op="NoOp")
    assert "more than one node named `sum`" in refusal(graph)


def assert_no_crash(path):
    done = litemill("convert", path, "-o", path.parent / "out.tflite")
    assert done.returncode in (0, 1), done.stderr


def test_rewired_control_flow_never_crashes(graph, tmp_path):
    random = np.random.default_rng(0)
    for _ in range(150):
        changed = type(graph).FromString(graph.SerializeToString())
        node, other = (changed.node[at] for at in random.integers(len(changed.node), size=2))
        if node.input and random.random() < 0.7:
            node.input[random.integers(len(node.input))] = random.choice(["{}", "{}:1", "^{}"]).format(other.name)
        else:
            node.op = other.op
        (tmp_path / "model.pb").write_bytes(changed.SerializeToString())
        assert_no_crash(tmp_path / "model.pb")


def test_changed_bytes_never_crash(model):
    random, content = np.random.default_rng(0), np.frombuffer((model / GRAPH).read_bytes(), np.uint8)
    for _ in range(150):
        changed = content.copy()
        changed[random.integers(len(changed), size=3)] = random.integers(128, size=3)
        (model / GRAPH).write_bytes(changed.tobytes())
        assert_no_crash(model)
