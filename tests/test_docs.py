"""The examples in the README and the manual run as they are written, and their links lead somewhere."""

import os
import pathlib
import re
import runpy
import shutil
import subprocess
from importlib.util import find_spec

import jax
import keras
import litemill
import numpy as np
import pytest
import tensorflow as tf
from harness import LITEMILL, ROOT, frozen, trace

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
IMAGES = np.load(ROOT / "examples/digits.npz")["image"]
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def keras_model():
    return keras.Sequential([keras.Input((8, 8, 1), name="image"), keras.layers.Flatten(), keras.layers.Dense(32)])


def write_graph(path, graph):
    path.write_bytes(graph.SerializeToString())


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """The files that the examples take a user to have."""
    folder = tmp_path_factory.mktemp("stand-ins")
    for name in ("my_model", "examples/digits"):
        shutil.copytree(ROOT / "examples/digits", folder / name)
    for name in ("samples.npz", "examples/digits.npz"):
        shutil.copy(ROOT / "examples/digits.npz", folder / name)
    np.savez(folder / "in.npz", image=IMAGES[0])
    keras_model().save(folder / "model.keras")
    subprocess.run([LITEMILL, "convert", "my_model", "-o", "model.tflite"], cwd=folder, check=True)

    write_graph(folder / "graph.pb", frozen(trace(lambda x: tf.nn.relu(x * 2), [IMAGES]))[0])
    for name in ("graph.mlir", "model.mlir"):
        (folder / name).write_bytes(subprocess.check_output([LITEMILL, "opt", folder / "graph.pb"]))
    with tf.Graph().as_default() as graph:
        audio, rate = tf.audio.decode_wav(tf.compat.v1.placeholder(tf.string, []), name="decoded")
        tf.reduce_mean(audio * tf.cast(rate, tf.float32), name="scores")
    write_graph(folder / "frozen.pb", graph.as_graph_def())
    detect = tf.function(lambda x: {"boxes": x + 1, "scores": x * 2}, input_signature=[tf.TensorSpec([4])])
    tf.saved_model.save(tf.Module(), folder / "detector", {"detect": detect})

    write_graph(folder / "step.pb", runpy.run_path(str(ROOT / "examples/replicas.py"))["training_graph"]())
    return folder


def shell(command):
    path = f"{LITEMILL.parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "HOME": os.getcwd()}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", command], capture_output=True, env=environment, check=False)
    assert done.returncode == 0, f"{command}\n{done.stderr.decode()}"


def run_commands(text):
    """Runs the lines that call litemill, but for a summary of its usage, and for what an absent `jq` would read."""
    for line in text.replace("\\\n", " ").splitlines():
        if re.match(r"(mkdir .*&& )?litemill (?!\w+ MODEL)", line):
            shell(line if shutil.which("jq") else line.partition("| jq")[0])


@pages
def test_the_examples_run(page, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    for language, text in blocks(page):
        if language in ("sh", ""):
            run_commands(text)
        elif language == "toml":
            (tmp_path / "work/recipe.toml").write_text(text)
            shell("litemill convert examples/digits --recipe recipe.toml")
        elif language == "mlir":
            name = "mish.mlir" if "mish" in text else "example.mlir"
            (tmp_path / "work" / name).write_text(text)
            shell(f"litemill opt {name}")
        elif language == "python" and ("transformers" not in text or find_spec("transformers")):
            model = jax.numpy.tanh if "jax" in text else keras_model()
            names = {"jax": jax, "np": np, "pathlib": pathlib, "litemill": litemill, "model": model}
            (tmp_path / "example.py").write_text(text)
            runpy.run_path(str(tmp_path / "example.py"), names)


@pages
def test_the_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "code", prose)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
