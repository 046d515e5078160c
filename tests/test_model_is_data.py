"""A model reaches no file outside its folder, and its names stay text."""

import io
import shutil
import tarfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from graphs import save_functions, session, v1
from harness import convert, floats, litemill, refusal
from test_state import LINE_NUMBER, WHOLE_LINE, vocabulary_model

WORDS = np.array([b"b", b"c"])


@pytest.fixture
def private(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/words.txt").write_text("c\nb\n")
    return tmp_path / "private/words.txt"


@pytest.fixture
def model(tmp_path):
    module = vocabulary_model(tmp_path, b"a\nb\n", WHOLE_LINE, tf.int64, LINE_NUMBER)
    signature = (lambda x: module.table.lookup(x), tf.TensorSpec([2], tf.string))
    return save_functions(module, tmp_path / "model", serving_default=signature)


def test_a_path_in_a_graph_is_read_only_from_a_folder_that_is_named(private, tmp_path):
    with session() as opened:
        source = tf.lookup.TextFileInitializer(str(private), tf.string, WHOLE_LINE, tf.int64, LINE_NUMBER)
        tf.identity(v1.lookup.StaticHashTable(source, -1).lookup(v1.placeholder(tf.string, [2])), "y")
        graph = opened.graph_def
    assert "outside the model's folder" in refusal(graph, "--outputs", "y")
    assert list(convert(graph, "--outputs", "y", "--assets", private.parent).run(WORDS)[0]) == [1, 0]

    np.save(tmp_path / "words.npy", WORDS)
    for folder, status in [(private.parent, 0), (tmp_path / "elsewhere", 1)]:
        folder.mkdir(exist_ok=True)
        (folder / "model.pb").write_bytes(graph.SerializeToString())
        for command in (["run", "--data", tmp_path / "words.npy", "-o", tmp_path / "out.npz"], ["opt", "--lower-tf"]):
            assert litemill(*command, folder / "model.pb", "--outputs", "y").returncode == status


def test_an_asset_s_name_can_t_lead_outside(model):
    graph = model / "saved_model.pb"
    graph.write_bytes(graph.read_bytes().replace(b"words.txt", b"../../a.b"))
    assert "outside the model's folder" in refusal(model)


def test_an_asset_s_link_can_t_lead_outside(model, private, tmp_path):
    (model / "assets/words.txt").unlink()
    (model / "assets/words.txt").symlink_to(private)
    assert "outside the model's folder" in refusal(model)
    assert "words.txt is missing" in refusal(shutil.make_archive(tmp_path / "model", "gztar", model))

    # In a cache of models, the graph is such a link too.
    (model / "saved_model.pb").rename(private.with_name("blob"))
    (model / "saved_model.pb").symlink_to(private.with_name("blob"))
    assert list(convert(model).run(WORDS)[0]) == [1, 0]


def test_a_keras_folder_s_link_can_t_lead_outside(private, tmp_path):
    layer = keras.layers.StringLookup()
    layer.adapt(WORDS)
    keras.Sequential([keras.Input((2,), dtype="string"), layer]).save(tmp_path / "model", zipped=False)
    convert(tmp_path / "model")
    [vocabulary] = (tmp_path / "model").rglob("vocabulary.txt")
    vocabulary.rename(private)
    vocabulary.symlink_to(private)
    assert "outside the model's folder" in refusal(tmp_path / "model")


def test_an_archive_writes_through_no_link(private, tmp_path):
    with tarfile.open(tmp_path / "model.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(private.parent)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("link/words.txt"), io.BytesIO())
    refusal(tmp_path / "model.tar")
    assert private.read_text() == "c\nb\n"


def test_names_can_t_steer_a_terminal_or_enter_c_source(tmp_path):
    with session() as opened:
        tf.matmul(v1.placeholder(tf.float32, [1, 64], "NAME_x"), floats(64, 64), name="NAME_y")
        graph = opened.graph_def
    steering = "\x1b[2J\x9b\u202e\r\a*/"
    for node in graph.node:
        node.name = node.name.replace("NAME", steering)
        node.input[:] = [name.replace("NAME", steering) for name in node.input]
    (tmp_path / "model.pb").write_bytes(graph.SerializeToString())
    graph.node[-1].op = steering
    (tmp_path / "unknown.pb").write_bytes(graph.SerializeToString())
    np.save(tmp_path / "x.npy", floats(1, 64))

    for command in [
        "convert model.pb --quantize int8 --calibration x.npy --target micro -o model.cc",
        "convert model.pb --target gpu",
        "convert unknown.pb",
        "convert unknown.pb --allow-custom-ops --target micro -o unknown.cc",
        "convert model.pb --inputs other",
        "inspect model.tflite",
        "inspect model.tflite --json",
        "inspect unknown.pb",
        "run model.pb --data x.npy -o y.npz",
        "verify model.pb model.tflite",
        "opt unknown.pb --print-locations",
        "opt model.tflite --print-locations",
        "convert model.pb --to stablehlo -o /dev/stdout",
    ]:
        done = litemill(*command.split(), cwd=tmp_path)
        said = done.stdout + done.stderr
        assert "[2J" in said and said.replace("\n", "").isprintable(), (command, said)
    assert not any("[2J" in path.read_text() for path in [*tmp_path.glob("*.cc"), *tmp_path.glob("*.h")])
