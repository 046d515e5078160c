"""Quantizes models with litemill and with TensorFlow's converter, and judges both on LiteRT against the float model.

A model takes part if `calibration.npz` and `evaluation.npz` lie beside its `case.json`. Only the first is shown to the
converters. It exits 1 if litemill misses one of its targets for `int8` or `dynamic`.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from race import HERE, MEGABYTE, Model, find_models, median_cost, print_row, run

MODES = ["float16", "dynamic", "int8", "int16x8", "int4"]
CALIBRATED = {"int8", "int16x8", "int4"}
# For each mode, the least median gain in decibels and the least gain in conversion time.
TARGETS = {"int8": (4.0, 2.0), "dynamic": (2.0, 25.0)}


@dataclass(frozen=True)
class Entrant:
    """What one converter made, and how long it took."""

    seconds: float
    file_bytes: int
    latency: float
    decibels: float
    top_1: float


@dataclass(frozen=True)
class Result:
    name: str
    mode: str
    ours: Entrant | None
    theirs: Entrant | None
    # What litemill says of its own file, less what LiteRT gives on the same samples.
    report_error: float | None


COLUMNS: dict[str, Callable[[Entrant], str]] = {
    "signal to noise, dB": lambda entrant: f"{entrant.decibels:.1f}",
    "top-1 agreement": lambda entrant: f"{entrant.top_1:.1%}",
    "MB": lambda entrant: f"{entrant.file_bytes / MEGABYTE:.3g}",
    "latency, ms": lambda entrant: f"{entrant.latency * 1e3:.3g}",
    "conversion, s": lambda entrant: f"{entrant.seconds:.3g}",
}


def outputs(file: Path, data: Path) -> np.ndarray | None:
    """The first output of the file for each sample, unless it can't run."""
    arrays = dict(np.load(data))
    try:
        interpreter = Interpreter(model_path=str(file), num_threads=1)
        runner = interpreter.get_signature_runner(max(interpreter.get_signature_list(), key="serving_default".__eq__))
        samples = (
            {name: x[None] for name, x in zip(arrays, row, strict=True)} for row in zip(*arrays.values(), strict=True)
        )
        return np.array([next(iter(runner(**sample).values())) for sample in samples], np.float64)
    except (RuntimeError, ValueError):
        return None


def decibels(reference: np.ndarray, actual: np.ndarray) -> float:
    return float(10 * np.log10(np.square(reference).sum() / np.square(actual - reference).sum()))


def tensorflow_seconds(model: Model, arguments: Sequence[str | Path], file: Path) -> float | None:
    """Converts into `file`, unless an earlier run has."""
    record = file.with_suffix(".json")
    if not record.exists():
        done = run([sys.executable, HERE / "tensorflow_convert.py", model.path, file, *model.arguments, *arguments])
        record.write_text(json.dumps(done and float(done[1].split()[-1])))
    seconds: float | None = json.loads(record.read_text())
    return seconds


def compare(model: Model, case: Path, options: argparse.Namespace, scratch: Path) -> Iterator[Result]:
    calibration, evaluation = case / "calibration.npz", case / "evaluation.npz"
    plain, ours = scratch / "float.tflite", scratch / "litemill.tflite"
    convert = [options.litemill, "convert", model.path, *model.arguments, "-o"]
    run([*convert, plain])
    reference, seen = outputs(plain, evaluation), outputs(plain, calibration)
    if reference is None or seen is None:
        sys.exit(f"{model.name} does not run in float")

    def judge(file: Path, seconds: float | None, latency: float | None) -> Entrant | None:
        if not (seconds and latency) or (actual := outputs(file, evaluation)) is None:
            return None
        top_1 = float((actual.argmax(-1) == reference.argmax(-1)).mean())
        return Entrant(seconds, file.stat().st_size, latency, decibels(reference, actual), top_1)

    for mode in options.modes:
        arguments: list[str | Path] = ["--quantize", mode]
        arguments += ["--calibration", calibration] if mode in CALIBRATED else []
        theirs = (options.cache or scratch) / f"{model.name.replace('/', '-')}-{mode}.tflite"
        their_seconds = None if mode == "int4" else tensorflow_seconds(model, arguments, theirs)
        done = run([*convert, ours, *arguments])
        cost = done and (median_cost([*convert, ours, *arguments], ours, options.runs) if options.runs else done[0])
        timed = run([sys.executable, HERE / "latency.py", ours, theirs, "--case", case])
        latencies = json.loads(timed[1]) if timed else [None, None]
        reported = done and re.search(r"(-?[\d.]+) dB", done[1])
        actual = outputs(ours, calibration) if reported else None
        error = float(reported[1]) - decibels(seen, actual) if reported and actual is not None else None
        entrants = judge(ours, cost.seconds if cost else None, latencies[0]), judge(theirs, their_seconds, latencies[1])
        yield Result(model.name, mode, *entrants, error)


def misses(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        if not result.ours:
            yield f"{result.name} does not run as {result.mode}"
        elif abs(result.report_error or 0) > 1.5:
            yield f"the ratio reported for {result.name} as {result.mode} is more than 1.5 dB off"
    for mode, (least_gain, least_speed) in TARGETS.items():
        pairs = [(it.name, it.ours, it.theirs) for it in results if it.mode == mode and it.ours and it.theirs]
        if pairs and statistics.median(ours.decibels - theirs.decibels for _, ours, theirs in pairs) < least_gain:
            yield f"{mode} gains less than {least_gain} dB in the median"
        for name, ours, theirs in pairs:
            faults = {
                "is under 20 dB": ours.decibels < 20,
                "is more than 0.5 dB worse": ours.decibels < theirs.decibels - 0.5,
                "is more than 5% larger": ours.file_bytes > 1.05 * theirs.file_bytes,
                "runs more than 10% slower": ours.latency > 1.1 * theirs.latency,
                f"converts less than {least_speed:.0f}x as fast": ours.seconds * least_speed > theirs.seconds,
            }
            yield from (f"{name} as {mode} {fault}" for fault, holds in faults.items() if holds)


def row(result: Result) -> list[str]:
    pairs = (" / ".join(show(it) if it else "none" for it in (result.ours, result.theirs)) for show in COLUMNS.values())
    return [result.name, result.mode, *pairs, "" if result.report_error is None else f"{result.report_error:+.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="models whose name matches")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--runs", type=int, default=3, help="further runs of litemill to take the median time of")
    parser.add_argument("--cache", type=Path, help="a folder that keeps TensorFlow's files and times for later runs")
    parser.add_argument("--litemill", type=Path, default=HERE.parent / "target/release/litemill")
    options = parser.parse_args()
    models = [
        model for folder in options.folders for model in find_models(folder) if re.search(options.only, model.name)
    ]
    cases = [(model, model.case) for model in models if model.case and (model.case / "evaluation.npz").exists()]
    if not cases:
        sys.exit("found no model with evaluation data")

    print("Each pair is litemill / TensorFlow.\n")
    print_row(["model", "mode", *COLUMNS, "reported less true, dB"])
    print_row([":--", ":--", *["--:"] * (len(COLUMNS) + 1)])
    results = []
    for model, case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            for result in compare(model, case, options, Path(scratch)):
                results.append(result)
                print_row(row(result))
    sys.exit("\n".join(misses(results)) or None)


if __name__ == "__main__":
    main()
