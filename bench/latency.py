"""Times .tflite files of one model on LiteRT, on one thread, and prints each one's median seconds as JSON.

The files take turns, so that a change in the machine's speed affects all alike. One that can't run gives null.
"""

from __future__ import annotations

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

SECONDS, LEAST_ROUNDS = 2.0, 15


def prepare(file: Path, case: Path | None) -> Callable[[], object]:
    """A call of the file on the case's first inputs, or else on ones."""
    interpreter = Interpreter(model_path=str(file), num_threads=1)
    call: dict[str, Any] = json.loads((case / "case.json").read_text())["calls"][0] if case else {"signature": None}
    if case:
        arrays = np.load(case / "io.npz")
        inputs = [arrays[f"0.in.{at}"] for at in range(len(call["inputs"]))]
    else:
        inputs = [np.ones(detail["shape"], detail["dtype"]) for detail in interpreter.get_input_details()]
    if call["signature"]:
        return partial(
            interpreter.get_signature_runner(call["signature"]), **dict(zip(call["inputs"], inputs, strict=True))
        )

    feeds = [(detail["index"], value) for detail, value in zip(interpreter.get_input_details(), inputs, strict=True)]
    for index, value in feeds:
        interpreter.resize_tensor_input(index, value.shape)
    interpreter.allocate_tensors()

    def invoke() -> None:
        for index, value in feeds:
            interpreter.set_tensor(index, value)
        interpreter.invoke()

    return invoke


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--case", type=Path, help="a folder with case.json and io.npz")
    options = parser.parse_args()

    calls = {}
    for file in options.files:
        try:
            call = prepare(file, options.case)
            call()
        except (RuntimeError, ValueError):
            continue
        calls[file] = call

    seconds: dict[Path, list[float]] = {file: [] for file in calls}
    deadline, rounds = time.perf_counter() + SECONDS, 0
    while calls and (rounds < LEAST_ROUNDS or time.perf_counter() < deadline):
        for file, call in calls.items():
            began = time.perf_counter()
            call()
            seconds[file].append(time.perf_counter() - began)
        rounds += 1
    print(json.dumps([statistics.median(seconds[file]) if file in seconds else None for file in options.files]))


if __name__ == "__main__":
    main()
