"""Damaged and mistaken .tflite, StableHLO, calibration and recipe files are refused with their name and cause."""

import numpy as np
import pytest
from harness import ROOT, floats, litemill
from test_bad_input import LFS_POINTER

EXAMPLE = ROOT / "examples/digits"
MODELS, DATA, RECIPE = ["in.tflite", "in.mlir", "in.mlirbc"], ["in.npz", "in.npy"], "in.toml"


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    """The content of each file, by its name."""
    folder = tmp_path_factory.mktemp("intact")
    for name in MODELS:
        litemill("convert", EXAMPLE, "-o", folder / name, "--to", "stablehlo" if "mlir" in name else "tflite")
    np.savez(folder / "in.npz", image=np.abs(floats(2, 8, 8, 1)))
    np.save(folder / "in.npy", np.abs(floats(2, 8, 8, 1)))
    (folder / RECIPE).write_text("quantize = 'dynamic'\n[[layer]]\nmatch = 'Conv|conv'\nprecision = 'float16'\n")
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def attempt(tmp_path):
    """Converts with a file of this name and content, and gives the error, which must leave the earlier output."""

    def attempt(name, content):
        path, output = tmp_path / name, tmp_path / "out"
        if content is not None:
            path.write_bytes(content)
        output.write_bytes(b"earlier")
        flags = ["--quantize", "int8", "--calibration"] if name in DATA else ["--recipe"]
        done = litemill("convert", *([] if name in MODELS else [EXAMPLE, *flags]), path, "-o", output)
        assert (done.returncode, output.read_bytes() == b"earlier") in [(0, False), (1, True)], done.stderr
        assert {*tmp_path.iterdir()} <= {path, output}
        return done.stderr

    return attempt


@pytest.mark.parametrize("name", [*MODELS, *DATA, RECIPE])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (LFS_POINTER, "git lfs pull"),
        (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        (bytes(5000), "nothing but zeros"),
        ("module {}".encode("utf-16"), "UTF-16"),
    ],
    ids=["missing", "pointer", "page", "zeros", "utf-16"],
)
def test_what_stands_in_a_file_s_place_is_named(attempt, name, content, cause):
    error = attempt(name, content)
    assert name in error and cause in error, error


@pytest.mark.parametrize(
    ("name", "other", "cause"),
    [
        *[(name, None, "is empty") for name in (*MODELS, *DATA)],
        *[(name, "in.tflite", "is a model, not") for name in (*DATA, RECIPE)],
        ("in.tflite", "in.npy", "is a NumPy array"),
        ("in.tflite", "in.npz", "image.npy in "),
        ("in.npz", RECIPE, "no .npy or .npz file"),
        (RECIPE, "in.npy", "line 1 is damaged"),
    ],
)
def test_a_file_that_is_mistaken_for_another(attempt, intact, name, other, cause):
    error = attempt(name, intact.get(other, b""))
    assert name in error and cause in error, error


@pytest.mark.parametrize("name", [*MODELS, *DATA])
def test_a_cut_anywhere_is_named(attempt, intact, name):
    # A .tflite file ends in up to 15 bytes of padding.
    for length in np.random.default_rng(0).integers(16, len(intact[name]) - 16, 12):
        error = attempt(name, intact[name][:length])
        assert name in error and ("truncated" in error or "the end of the text" in error), error


@pytest.mark.parametrize(("name", "cause"), [("in.mlir", "not in UTF-8"), (RECIPE, "line 3"), ("in.npz", "checksum")])
def test_a_flipped_bit_is_named_where_the_format_can_show_it(attempt, intact, name, cause):
    content = bytearray(intact[name])
    content[len(content) // 2] ^= 0x80
    assert cause in attempt(name, bytes(content))


@pytest.mark.parametrize("name", [*MODELS, *DATA, RECIPE])
def test_a_flipped_bit_anywhere_is_no_crash(attempt, intact, name):
    random, errors = np.random.default_rng(0), []
    assert attempt(name, intact[name]) == ""
    for _ in range(30):
        content = bytearray(intact[name])
        # Most of a file is numbers, in which no flip shows.
        content[random.integers(min(len(content), 1000))] ^= 1 << random.integers(8)
        errors.append(attempt(name, bytes(content)))
    assert any(errors)
