"""Converts models with `--target micro`, in float and in int8, and runs each twice in a row on TFLite Micro.

A float model must give the results in its `io.npz`, and an int8 one must come within 20 dB of them. Without a
`calibration.npz`, the recorded inputs calibrate it. It exits 1 if a model is refused or wrong, if its second run differs
from its first, or if the arena estimate is more than 15% from what the interpreter uses.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from race import HERE, Model, find_models, print_row
from tflite_micro.python.tflite_micro.runtime import Interpreter

Arrays = list[NDArray[Any]]

SMALL_MODELS = r"(mlperf_\w+|malaria_gru|digits|lstm|lstm_keras2)$"
LEAST_DECIBELS = 20.0
ARENA_TOLERANCE = 0.15


def load(content: bytes) -> Any:
    return Interpreter.from_bytes(content, arena_size=1 << 26)


def used_arena(interpreter: Any) -> int:
    """What the interpreter has allocated, which it tells only standard error."""
    with tempfile.TemporaryFile() as log, os.fdopen(os.dup(2)) as original:
        os.dup2(log.fileno(), 2)
        try:
            interpreter.print_allocations()
        finally:
            os.dup2(original.fileno(), 2)
        log.seek(0)
        return int(re.findall(rb"Arena allocation total (\d+) bytes", log.read())[0])


def invoke(interpreter: Any, inputs: Sequence[NDArray[Any]], output_count: int) -> Arrays:
    for at, value in enumerate(inputs):
        interpreter.set_input(np.asarray(value, order="C"), at)
    interpreter.invoke()
    return [interpreter.get_output(at).copy() for at in range(output_count)]


def invoke_in_batches(interpreter: Any, inputs: Arrays, output_count: int) -> Arrays:
    count = len(inputs[0]) // interpreter.get_input_details(0)["shape"][0]
    batches = zip(*(np.split(value, count) for value in inputs), strict=True)
    results = [invoke(interpreter, batch, output_count) for batch in batches]
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def decibels(got: NDArray[Any], want: NDArray[Any]) -> float:
    noise = np.square(got - want, dtype=np.float64).sum()
    return float(10 * np.log10(np.square(want, dtype=np.float64).sum() / noise)) if noise else np.inf


def judge(litemill: Path, model: Model, case: Path, mode: str, folder: Path) -> list[str]:
    """The cells of one row. The last says what is wrong, or "right"."""
    spec, recorded = json.loads((case / "case.json").read_text()), np.load(case / "io.npz")
    calls = [
        [[recorded[f"{n}.{side}.{at}"] for at in range(len(call[side + "puts"]))] for side in ("in", "out")]
        for n, call in enumerate(spec["calls"])
    ]
    samples = case / "calibration.npz"
    if not samples.exists():
        samples, by_input = folder / "samples.npz", zip(*(inputs for inputs, _ in calls), strict=True)
        named: dict[str, Any] = dict(zip(spec["calls"][0]["inputs"], map(np.concatenate, by_input), strict=True))
        np.savez(samples, **named)
    command = [str(litemill), "convert", str(model.path), *model.arguments, "--target", "micro"]
    command += ["--quantize", mode, "--calibration", str(samples)] if mode != "float" else []
    done = subprocess.run([*command, "-o", folder / "model.tflite"], capture_output=True, text=True, check=False)
    if done.returncode:
        return ["", "", "", "", "", "refused: " + " ".join(done.stderr.split())]

    content = (folder / "model.tflite").read_bytes()
    interpreter = load(content)
    first, second = (
        [got for inputs, outputs in calls for got in invoke_in_batches(interpreter, inputs, len(outputs))]
        for _ in range(2)
    )
    pairs = list(zip(first, (want for _, outputs in calls for want in outputs), strict=True))
    ratio = decibels(*(np.concatenate([array.ravel() for array in side]) for side in zip(*pairs, strict=True)))
    tolerance = spec["tolerance"]
    is_close = all(np.allclose(got, want, tolerance, tolerance * np.abs(want).max()) for got, want in pairs)
    estimate, used = int(re.findall(r"arena: about (\d+) bytes", done.stdout)[0]), used_arena(interpreter)
    faults = {
        "wrong": not is_close if mode == "float" else ratio < LEAST_DECIBELS,
        "second run differs": not all(map(np.array_equal, first, second)),
        "estimate is off": abs(estimate / used - 1) > ARENA_TOLERANCE,
    }
    verdict = ", ".join(fault for fault, holds in faults.items() if holds) or "right"
    return [f"{len(content):,}", f"{ratio:.1f}", f"{estimate:,}", f"{used:,}", f"{estimate / used - 1:+.1%}", verdict]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="where to look for models with a case.json")
    parser.add_argument("--only", default=SMALL_MODELS, help="a pattern for the models' names")
    parser.add_argument("--litemill", type=Path, default=HERE.parent / "target/release/litemill")
    arguments = parser.parse_args()
    models = [model for folder in arguments.folders for model in find_models(folder)]
    headings = ["model", "mode", "file bytes", "dB", "arena estimate", "arena used", "off by", "verdict"]
    print_row(headings)
    print_row(["---"] * len(headings))
    verdicts = []
    with tempfile.TemporaryDirectory() as folder:
        for model in models:
            if model.case and re.match(arguments.only, model.case.name):
                for mode in ("float", "int8"):
                    cells = judge(arguments.litemill, model, model.case, mode, Path(folder))
                    print_row([model.name, mode, *cells])
                    verdicts.append(cells[-1])
    return int(set(verdicts) != {"right"})


if __name__ == "__main__":
    sys.exit(main())
