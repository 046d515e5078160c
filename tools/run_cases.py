"""Checks that `litemill run` gives the expected outputs for every case of some suites that converts.

A suite is a folder of cases, or an archive of one. A case is a folder with a model, `case.json` and `io.npz`.
"""

import argparse
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

SELECTION_FLAGS = ("--inputs", "--outputs", "--shape", "--signature", "--tags")
REFUSED = "refused"


def difference(got: Any, want: Any, tolerance: float) -> str | None:
    """How `got` differs. Floats may be off by `tolerance` times the largest expected value."""
    if got.shape != want.shape or (got.dtype != want.dtype and want.dtype.kind != "S"):
        return f"{got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
    if want.dtype.kind in "fc":
        scale = max(float(np.abs(want[np.isfinite(want)]).max(initial=0)), 1e-2)
        same = np.isclose(got, want, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
    else:
        same = np.asarray(got == want)
    return None if same.all() else f"{got[~same].flat[0]} for {want[~same].flat[0]}"


def selection(arguments: list[str]) -> list[str]:
    """Those of a case's arguments for `convert` that `run` takes too."""
    return [part for pair in pairwise(arguments) if pair[0] in SELECTION_FLAGS for part in pair]


def fault(options: argparse.Namespace, case: Path) -> str | None:
    """What is wrong with running `case`, if anything."""
    spec, arrays = json.loads((case / "case.json").read_text()), np.load(case / "io.npz")
    with tempfile.TemporaryDirectory() as folder:
        scratch, model = Path(folder), case / spec["model"]
        converted = scratch / "model.tflite"
        convert = [options.litemill, "convert", model, "-o", converted, *spec["args"]]
        if options.converted and subprocess.run(convert, capture_output=True, check=False).returncode == 1:
            return REFUSED
        command = [options.litemill, "run", *([converted] if options.converted else [model, *selection(spec["args"])])]
        for n, call in enumerate(spec["calls"]):
            inputs = [arrays[f"{n}.in.{i}"] for i in range(len(call["inputs"]))]
            if call["signature"]:
                np.savez(scratch / f"in{n}.npz", **dict(zip(call["inputs"], inputs, strict=True)))
                command += ["--call", call["signature"]]
            else:
                np.savez(scratch / f"in{n}.npz", *inputs)
            command += ["--data", scratch / f"in{n}.npz", "-o", scratch / f"out{n}.npz"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            is_refused = subprocess.run(convert, capture_output=True, check=False).returncode == 1
            return REFUSED if is_refused else " ".join(done.stderr.split())[:200] or "it died"
        for n, call in enumerate(spec["calls"]):
            outputs = np.load(scratch / f"out{n}.npz")
            names = call["outputs"] if call["signature"] else outputs.files
            if len(names) != len(call["outputs"]):
                return f"{len(names)} outputs, expected {len(call['outputs'])}"
            for i, name in enumerate(names):
                if found := difference(outputs[name], arrays[f"{n}.out.{i}"], spec["tolerance"]):
                    return f"call {n}, output {name}: {found}"
    return None


def passes(options: argparse.Namespace, suite: Path) -> bool:
    with tempfile.TemporaryDirectory() as unpacked:
        root = suite if suite.is_dir() else Path(unpacked)
        if not suite.is_dir():
            with tarfile.open(suite) as archive:
                archive.extractall(root, filter="data")
        cases = [spec.parent for spec in sorted(root.rglob("case.json"))]
        cases = [case for case in cases if re.search(options.only, str(case.relative_to(root)))]
        with ThreadPoolExecutor(4) as pool:
            faults = list(pool.map(partial(fault, options), cases))
    wrong = {case: found for case, found in zip(cases, faults, strict=True) if found not in (None, REFUSED)}
    for case, found in wrong.items():
        print(f"{case.relative_to(root)}: {found}")
    print(f"{suite.name}: {faults.count(None)} right, {len(wrong)} wrong, {faults.count(REFUSED)} that don't convert")
    return None in faults and not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path)
    parser.add_argument("--litemill", default="target/release/litemill")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases whose path matches")
    parser.add_argument("--converted", action="store_true", help="run the converted file instead of the source")
    options = parser.parse_args()
    verdicts = [passes(options, suite) for suite in options.suites]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
