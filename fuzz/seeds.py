"""Fills `fuzz/corpus` from the project's own tests: the file tests, and the models that some pytest files convert."""

import hashlib
import io
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
TESTS = "operators rare_operators control_flow frozen_graphs saved_models state keras_layers keras_models tflite_input"
SEPARATOR = b"\n--next file--\n"
MAX_BYTES = 100_000
INDEX, DATA = "variables/variables.index", "variables/variables.data-00000-of-00001"
RECIPE = b"quantize = 'dynamic'\nper-tensor = true\nmin-sqnr = 30\n[[layer]]\nmatch = 'a.*b'\nprecision = 'float16'\n"


def add(target: str, *files: bytes) -> None:
    content = SEPARATOR.join(files)
    if len(content) <= MAX_BYTES:
        path = ROOT / "fuzz/corpus" / target / hashlib.sha1(content).hexdigest()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def add_conversion(target: str, model: Path, *flags: str) -> None:
    import harness

    command = [harness.LITEMILL, "convert", model, "-o", "/dev/stdout", *flags]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode == 0:
        add(target, done.stdout)


def add_protobuf(content: bytes, message: Any, *others: bytes) -> None:
    """In both encodings, unless `content` is already text, or damaged."""
    from google.protobuf.message import DecodeError

    try:
        add("protobuf_text", str(message.FromString(content)).encode(), *others)
        add("protobuf", content, *others)
    except DecodeError:
        add("protobuf_text", content, *others)


def add_saved_model(folder: Path) -> None:
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    graph = (folder / "saved_model.pb").read_bytes()
    index, data = ((folder / name).read_bytes() if (folder / name).exists() else b"" for name in (INDEX, DATA))
    if data:
        # The footer starts with where the only block of entries and its checksum end, as a varint.
        low, high = index[-48:-46]
        end = low if low < 128 else low - 128 + 128 * high
        add("checkpoint", index, graph, data)
        add("checkpoint", index[: end - 4], graph, data)
    assets = [path.read_bytes() for path in folder.glob("assets/*") if path.is_file()]
    if assets:
        model = SavedModel.FromString(graph)
        for asset in model.meta_graphs[0].asset_file_def:
            asset.filename = "vocabulary"
        graph = model.SerializeToString()
        add("small", b"v" + assets[0], graph, index, data)
    add_protobuf(graph, SavedModel, index, data, *assets[:1])


def add_model(model: Path) -> None:
    from tensorflow.core.framework.graph_pb2 import GraphDef

    if (model / "saved_model.pb").is_file():
        add_saved_model(model)
    elif not model.is_file():
        return
    elif model.suffix == ".keras" and zipfile.is_zipfile(model):
        with zipfile.ZipFile(model) as archive:
            add("keras", *map(archive.read, ["config.json", "metadata.json", "model.weights.h5"]))
        if len(model.read_bytes()) % 8 == 0:
            add("keras", model.read_bytes())
    elif model.suffix in (".pb", ".pbtxt"):
        add_protobuf(model.read_bytes(), GraphDef)
    elif model.suffix in (".h5", ".tflite"):
        add("keras" if model.suffix == ".h5" else "tflite", model.read_bytes())
    add_conversion("tflite", model)
    add_conversion("mlir_text", model, "--to", "stablehlo")
    add_conversion("mlir_bytecode", model, "--to", "stablehlo", "--stablehlo-version", "1.0.0")


def add_file_tests(scratch: Path) -> None:
    for path in sorted(ROOT.glob("tests/mlir/*/*.mlir")):
        text = path.read_text()
        for part in text.split("// -----"):
            module = re.sub(r"(?m)^\s*//.*\n", "", part)
            for command in re.findall(r"// RUN:[^|\n]*", text):
                add("mlir_text", f"{command.strip()}\n{module}".encode())
            add("mlir_text", module.encode())
            (scratch / "part.mlir").write_text(module)
            add_conversion("tflite", scratch / "part.mlir")


def add_small_ones() -> None:
    for equation in ["ij,jk->ik;23;34", "...ii->...i;?22", "a...b,b...->...a;21?3;345"]:
        add("small", b"e" + equation.encode())
    add("small", b"r" + RECIPE)
    for array in [np.ones((3, 2), "<f4"), np.ones((3, 2), ">f8", "F"), np.array(["é", "ab"]), np.array([b"a"])]:
        for kind, save in [(b"n", np.save), (b"z", np.savez), (b"z", np.savez_compressed)]:
            save(content := io.BytesIO(), array)
            add("small", kind + content.getvalue())
    graph = b'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1/model.pbtxt", graph)
    add("small", b"a" + content.getvalue())
    for mode in ("w", "w:gz"):
        with tarfile.open(fileobj=(content := io.BytesIO()), mode=mode) as tar:
            member = tarfile.TarInfo("a/model.pbtxt")
            member.size = len(graph)
            tar.addfile(member, io.BytesIO(graph))
        add("small", b"a" + content.getvalue())


class Recorder:
    """A pytest plugin that adds each model that a test converts."""

    def pytest_collection(self) -> None:
        import harness

        command = harness.litemill

        def recording(*arguments: Any, **options: Any) -> Any:
            if arguments[0] == "convert":
                add_model(Path(arguments[1]))
            return command(*arguments, **options)

        harness.litemill = recording


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT / "tests"))
    status = pytest.main(["-q", *(f"{ROOT}/tests/test_{name}.py" for name in TESTS.split())], [Recorder()])
    with tempfile.TemporaryDirectory() as folder:
        add_file_tests(Path(folder))
    add_small_ones()
    sys.exit(status)
