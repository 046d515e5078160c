"""A full disk, a closed pipe, a signal or a careless path: a clear error, nothing lost, and no stray file."""

import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from harness import LITEMILL, ROOT, convert, floats, frozen, litemill, trace

EXAMPLE = ROOT / "examples/digits"
# Each ends in the name of what it writes.
WRITERS = [
    "convert model -o out.tflite",
    "convert model -o out.cc",
    "convert model --to stablehlo -o out.mlir",
    "convert model --to stablehlo -o out.mlirbc",
    "convert model --to graphdef -o out.pb",
    "convert model -o /dev/null --report out.html",
    "inspect model --report out.html",
    "run model --data data.npz -o out.npz",
    "opt model -o out.mlir",
]
PRINTERS = ["inspect model", "inspect model --json", "opt model", "verify model model.tflite", "completions bash"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with a model in three forms, its data, and the folder for temporary files."""
    shutil.copytree(EXAMPLE, tmp_path / "model")
    shutil.make_archive(tmp_path / "model", "zip", EXAMPLE)
    (tmp_path / "model.tflite").write_bytes(convert(EXAMPLE).content)
    np.savez(tmp_path / "data.npz", image=np.abs(floats(16, 8, 8, 1)))
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(folder, cause, *command):
    before = contents(folder)
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr
    assert contents(folder) == before


@pytest.mark.parametrize("command", [*WRITERS, "convert model --to saved-model -o out", "convert model.zip -o out.bin"])
def test_a_full_disk_loses_nothing(folder, command):
    if "." in (output := command.split()[-1]):
        (folder / output).write_text("earlier")
    assert_refused(folder, "File too large", "prlimit", "--fsize=100", LITEMILL, *command.split())


@pytest.mark.parametrize("command", [*PRINTERS, "convert model -o /dev/stdout"])
def test_a_closed_pipe_is_a_failure_only_for_a_model_and_a_full_device_for_all(folder, command):
    def run(stdout):
        done = subprocess.run([LITEMILL, *command.split()], stdout=stdout, stderr=subprocess.PIPE, check=False)
        os.close(stdout)
        return done.returncode, done.stderr.decode()

    reader, writer = os.pipe()
    os.close(reader)
    status, error = run(writer)
    assert (status, error) == (0, "") if command in PRINTERS else (status, "Broken pipe" in error) == (1, True)
    status, error = run(os.open("/dev/full", os.O_WRONLY))
    assert (status, "No space left" in error) == (1, True)


def stalled(folder, command, *prefix):
    """The process, which waits for a reader of `pipe` while it has temporary files."""
    process = subprocess.Popen([*prefix, LITEMILL, *command.split()], stderr=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 60
    while not any(name.startswith(".litemill-") for _, _, names in os.walk(folder) for name in names):
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            pytest.fail(process.communicate()[1])
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize(
    "command",
    [
        "convert model.zip -o model.tflite --report pipe",
        "convert model --to saved-model -o out --report pipe",
        "run model.zip --data data.npz -o pipe --data data.npz -o out.npz",
    ],
)
def test_a_signal_leaves_nothing(folder, command, number):
    os.mkfifo("pipe")
    before, process = contents(folder), stalled(folder, command, "env", "--default-signal")
    process.send_signal(number)
    assert (process.communicate(timeout=60)[1], process.returncode) == ("error: interrupted\n", -number)
    assert contents(folder) == before


def test_a_signal_that_is_ignored_stays_so(folder):
    os.mkfifo("pipe")
    process = stalled(folder, "convert model -o out.tflite --report pipe", "env", "--ignore-signal=HUP")
    process.send_signal(signal.SIGHUP)
    assert (folder / "pipe").read_bytes()
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)


def test_a_model_that_is_cut_short_while_it_is_mapped_is_named_as_the_cause(folder):
    graph, *arguments = frozen(trace(lambda x: x @ floats(256, 256), [floats(1, 256)]))
    (folder / "large.pb").write_bytes(graph.SerializeToString())
    np.save("data.npy", floats(2, 256))
    os.mkfifo("pipe.npy")
    command = [LITEMILL, "convert", "large.pb", *arguments, "--quantize", "int8", "--calibration", "pipe.npy"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    with open("pipe.npy", "wb") as pipe:
        os.truncate("large.pb", 0)
        pipe.write((folder / "data.npy").read_bytes())
    assert ("was cut short" in process.communicate(timeout=60)[1], process.returncode) == (True, 1)
    assert not [*folder.glob(".litemill-*"), *folder.glob("large.tflite")]


@pytest.mark.parametrize("command", WRITERS)
def test_no_output_replaces_the_model_through_a_link(folder, command):
    (folder / command.split()[-1]).symlink_to("model/variables/variables.index")
    assert_refused(folder, "part of the model", LITEMILL, *command.split())


@pytest.mark.parametrize(
    "command",
    [
        "convert model.tflite",
        "convert model.zip -o model/../model.zip",
        "convert model -o model/saved_model.pb",
        "convert model -o blob",
        "convert model/saved_model.pb -o model/variables/variables.index",
        "convert alone -o alone/model.tflite",
        "convert model --quantize int8 --calibration data.npz -o data.npz",
        "convert model --recipe recipe.toml -o recipe.toml",
        "convert model --recipe recipe.toml --report data.npz",
        "convert model --decompose recipe.toml -o recipe.toml",
        "run model --data data.npz -o ./data.npz",
    ],
)
def test_no_output_replaces_an_input(folder, command):
    # As a cache of models keeps its files.
    (folder / "model/saved_model.pb").rename("blob")
    (folder / "model/saved_model.pb").symlink_to("../blob")
    (folder / "recipe.toml").write_text("quantize = 'int8'\ncalibration = 'data.npz'")
    (folder / "alone").mkdir()
    shutil.copy("model.tflite", "alone")
    assert_refused(folder, "name another file", LITEMILL, *command.split())


def test_an_earlier_output_in_the_model_s_folder_is_replaced(folder):
    assert [litemill("convert", "model", "-o", "model/out.tflite").returncode for _ in range(2)] == [0, 0]
