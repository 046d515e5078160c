"""Runs what the `sweep` example wrote on LiteRT, with and without XNNPACK, and prints each fault as a line.

It needs only NumPy and LiteRT, so that it can run on the oldest runtime too: `run_sweep.py FOLDER [PATTERN]`.
"""

import json
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RESOLVERS = {"xnnpack": OpResolverType.AUTO, "plain": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES}
# The evaluator rounds each step to a short float, where LiteRT keeps float32.
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2}
SECONDS_PER_MODEL = 5


def array(dtype: str, shape: list[int], data: str) -> np.ndarray:
    flat = np.array(data.split(), "S") if dtype == "string" else np.frombuffer(bytes.fromhex(data), dtype)
    return flat.reshape(shape)


def agree(got: np.ndarray, want: np.ndarray, tolerance: float) -> bool:
    if want.dtype.kind == "S":
        got = got.astype(want.dtype)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return False
    if want.dtype.kind not in "fc":
        return np.array_equal(got, want)
    scale = float(np.abs(want[np.isfinite(want)]).max(initial=1))
    return np.allclose(got, want, rtol=tolerance, atol=tolerance * scale, equal_nan=True)


def check(folder: Path, model: dict[str, Any], resolver: OpResolverType) -> None:
    interpreter = Interpreter(str(folder / f"{model['name']}.tflite"), experimental_op_resolver_type=resolver)
    for number, call in enumerate(model["calls"]):
        inputs = list(zip(interpreter.get_input_details(), (array(*x) for x in call["inputs"]), strict=True))
        for detail, value in inputs:
            if tuple(detail["shape"]) != value.shape:
                interpreter.resize_tensor_input(detail["index"], value.shape)
        interpreter.allocate_tensors()
        for detail, value in inputs:
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        for detail, want in zip(interpreter.get_output_details(), (array(*y) for y in call["outputs"]), strict=True):
            # The binding can't fetch a tensor without elements.
            is_empty = 0 in detail["shape"]
            got = (
                np.empty(detail["shape"], want.dtype)
                if is_empty
                else np.asarray(interpreter.get_tensor(detail["index"]))
            )
            if not agree(got, want, TOLERANCES.get(model["dtype"], 1e-5)):
                raise ValueError(f"call {number} gave {got.shape} {got.flat[:6]} for {want.shape} {want.flat[:6]}")


def main(folder: Path, pattern: str) -> None:
    entries = map(json.loads, (folder / "index.jsonl").read_text().splitlines())
    runs = [
        (model, name)
        for model in entries
        if "calls" in model and re.search(pattern, model["name"])
        for name in RESOLVERS
    ]
    # A kernel may abort or hang, so a child does the work, and notes how far it is for the next one to go on from there.
    reached = np.memmap(folder / f"reached-{os.getpid()}", np.int64, "w+", shape=1)
    while reached[0] < len(runs):
        if os.fork() == 0:
            for model, name in runs[reached[0] :]:
                signal.alarm(SECONDS_PER_MODEL)
                try:
                    check(folder, model, RESOLVERS[name])
                except (RuntimeError, ValueError) as error:
                    print(model["name"], name, *str(error).split(), flush=True)
                reached[0] += 1
            os._exit(0)
        if os.wait()[1]:
            model, name = runs[reached[0]]
            print(model["name"], name, "killed or hung the runtime", flush=True)
            reached[0] += 1


if __name__ == "__main__":
    main(Path(sys.argv[1]), "".join(sys.argv[2:]))
