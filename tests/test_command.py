"""The `litemill convert` command as its users see it: names, messages, exit statuses and files."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from harness import LITEMILL, ROOT, Converted, assert_close, convert, floats, frozen, litemill, trace

EXAMPLE = ROOT / "examples/digits"


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "my digits")


def test_the_example_converts_and_agrees_with_tensorflow_at_any_batch_size(tmp_path):
    done = litemill("convert", EXAMPLE, cwd=tmp_path)
    lines = done.stdout.splitlines()
    assert (done.returncode, done.stderr) == (0, "")
    assert lines[0] == "serving_default(image: float32[?,8,8,1]) -> probabilities: float32[?,10]"
    assert lines[1] == "5 operators: 2 CONV_2D, 1 FULLY_CONNECTED, 1 RESHAPE, 1 SOFTMAX"
    assert lines[2].startswith("wrote digits.tflite: ")

    converted, source = Converted((tmp_path / "digits.tflite").read_bytes()), tf.saved_model.load(str(EXAMPLE))
    for image in (np.abs(floats(1, 8, 8, 1)), np.abs(floats(5, 8, 8, 1))):
        expected = source.signatures["serving_default"](image=tf.constant(image))["probabilities"]
        assert_close(converted.call(image=image)["probabilities"], expected)


@pytest.mark.parametrize("path", [".", "saved_model.pb"])
def test_a_path_that_names_nothing_takes_its_folder_s_name(model, path):
    assert litemill("convert", path, cwd=model).returncode == 0
    assert (model / "my digits.tflite").is_file()


@pytest.mark.parametrize(
    "arguments", [[], [EXAMPLE, "--shape", "image"], [EXAMPLE, "--nonsense"], [EXAMPLE, "--disable-rule", "nonsense"]]
)
def test_wrong_usage_exits_with_2(arguments, tmp_path):
    assert litemill("convert", *arguments, cwd=tmp_path).returncode == 2
    assert not list(tmp_path.iterdir())


def test_a_missing_model_exits_with_1(tmp_path):
    done = litemill("convert", "nowhere", cwd=tmp_path)
    assert done.returncode == 1
    assert "nowhere" in done.stderr


def test_a_late_failure_leaves_the_earlier_file_and_nothing_else(model, tmp_path):
    weights = model / "variables/variables.data-00000-of-00001"
    weights.write_bytes(bytes(byte ^ 1 for byte in weights.read_bytes()))
    output = tmp_path / "out/model.tflite"
    output.parent.mkdir()
    output.write_bytes(b"earlier")

    done = litemill("convert", model, "-o", output)
    assert done.returncode == 1
    assert "checksum" in done.stderr
    assert list(output.parent.iterdir()) == [output]
    assert output.read_bytes() == b"earlier"


@pytest.mark.parametrize("part", ["saved_model.pb", "variables/variables.index"])
def test_the_model_is_never_overwritten(model, part):
    done = litemill("convert", model, "-o", model / part)
    assert done.returncode == 1
    assert "part of the model" in done.stderr
    assert (model / part).read_bytes() == (EXAMPLE / part).read_bytes()


def test_an_output_that_can_t_be_written_is_named(tmp_path):
    for output in (tmp_path, tmp_path / "missing/model.tflite"):
        done = litemill("convert", EXAMPLE, "-o", output)
        assert done.returncode == 1
        assert f"can't write {output}" in done.stderr


def test_the_output_goes_through_a_link_and_to_a_pipe(tmp_path):
    expected, target, link = convert(EXAMPLE).content, tmp_path / "target.tflite", tmp_path / "link.tflite"
    target.touch(0o640)
    link.symlink_to(target)
    assert litemill("convert", EXAMPLE, "-o", link).returncode == 0
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, expected, 0o640)

    piped = subprocess.run([LITEMILL, "convert", EXAMPLE, "-o", "/dev/stdout"], capture_output=True, check=True)
    assert piped.stdout == expected


def test_the_file_is_the_same_on_any_number_of_threads(tmp_path):
    def layers(x):
        for seed in range(6):
            x = tf.nn.relu(x @ floats(128, 128, seed=seed) * floats(128))
        return x

    graph, *arguments = frozen(trace(layers, [floats(1, 128)]))
    (tmp_path / "model.pb").write_bytes(graph.SerializeToString())
    contents = set()
    for threads in ("1", "2", "7"):
        litemill("convert", "model.pb", *arguments, cwd=tmp_path, env={**os.environ, "RAYON_NUM_THREADS": threads})
        contents.add((tmp_path / "model.tflite").read_bytes())
        (tmp_path / "model.tflite").unlink()
    assert len(contents) == 1


def test_a_rule_can_be_turned_off():
    model = frozen(trace(lambda x: x @ floats(4, 3) * floats(3), [floats(2, 4)]))
    assert convert(*model).operators == {"FULLY_CONNECTED": 1}
    assert convert(*model, "--disable-rule", "scale-into-dense").operators == {"FULLY_CONNECTED": 1, "MUL": 1}


def test_opt_prints_a_model_as_text_that_it_reads_back(tmp_path):
    assert litemill("opt", EXAMPLE, "--lower-tf", "-o", tmp_path / "digits.mlir").returncode == 0
    assert litemill("opt", tmp_path / "digits.mlir").stdout == (tmp_path / "digits.mlir").read_text()
