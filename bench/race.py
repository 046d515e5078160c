"""Races litemill against TensorFlow's converter and against `cp`, on every model in some folders.

A model is a SavedModel, or a frozen graph beside a `case.json` whose `args` name its inputs and outputs.
This process imports nothing large, since a child's peak memory starts from its parent's.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MEGABYTE = 1e6


@dataclass(frozen=True)
class Model:
    name: str
    path: Path
    arguments: list[str]
    case: Path | None


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Entrant:
    """What one converter took and made."""

    cost: Cost
    file_bytes: int
    latency: float | None


@dataclass(frozen=True)
class Result:
    name: str
    copy: Cost
    ours: Entrant | None
    theirs: Entrant | None
    # Whether TensorFlow's converter was stopped for taking too long.
    is_stopped: bool

    def ratio(self, measure: Callable[[Entrant], float | None]) -> float | None:
        """TensorFlow's figure over litemill's."""
        ours, theirs = (entrant and measure(entrant) for entrant in (self.ours, self.theirs))
        return theirs / ours if ours and theirs else None


MEASURES: dict[str, tuple[Callable[[Entrant], float | None], Callable[[float], str]]] = {
    "time": (lambda entrant: entrant.cost.seconds, lambda seconds: f"{seconds * 1e3:,.0f} ms"),
    "peak memory": (lambda entrant: entrant.cost.peak_bytes, lambda size: f"{size / MEGABYTE:,.0f} MB"),
    "file size": (lambda entrant: entrant.file_bytes, lambda size: f"{size / MEGABYTE:,.2f} MB"),
    "latency": (lambda entrant: entrant.latency, lambda seconds: f"{seconds * 1e3:,.3f} ms"),
}


def find_models(folder: Path) -> Iterator[Model]:
    def name(path: Path) -> str:
        return str(path.relative_to(folder)) if path != folder else folder.name

    cases = [file.parent for file in sorted(folder.rglob("case.json"))]
    for case in cases:
        spec = json.loads((case / "case.json").read_text())
        yield Model(name(case), case / spec["model"], spec["args"], case)
    for file in sorted(folder.rglob("saved_model.pb")):
        if not any(file.is_relative_to(case) for case in cases):
            yield Model(name(file.parent), file.parent, [], None)


def run(command: Sequence[str | Path]) -> tuple[Cost, str] | None:
    """The cost of a command and what it printed, unless it fails."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as child:
        printed = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return None if status else (Cost(time.perf_counter() - began, peak_bytes), printed)


def median_cost(command: Sequence[str | Path], output: Path, runs: int) -> Cost | None:
    """Each run writes `output` afresh. The first only warms the page cache."""
    costs = []
    for _ in range(runs + 1):
        shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
        if not (done := run(command)):
            return None
        costs.append(done[0])
    return Cost(statistics.median(cost.seconds for cost in costs[1:]), max(cost.peak_bytes for cost in costs))


def race(model: Model, options: argparse.Namespace, scratch: Path) -> Result:
    litemill, runs = options.litemill, options.runs
    copied, ours, theirs = scratch / "copy", scratch / "litemill.tflite", scratch / "tensorflow.tflite"
    copy = median_cost(["cp", "-R", model.path, copied], copied, runs)
    if not copy:
        sys.exit(f"can't copy {model.path}")
    our_cost = median_cost([litemill, "convert", model.path, "-o", ours, *model.arguments], ours, runs)
    their_command: list[str | Path] = [sys.executable, HERE / "tensorflow_convert.py", model.path, theirs]
    deadline = time.perf_counter() + options.patience
    converted = run([*their_command, f"--patience={options.patience}", *model.arguments])
    is_stopped = not converted and time.perf_counter() > deadline
    their_cost = converted and Cost(float(converted[1].split()[-1]), converted[0].peak_bytes)

    files = [file for file, cost in ((ours, our_cost), (theirs, their_cost)) if cost]
    case = [f"--case={model.case}"] if model.case else []
    timed = run([sys.executable, HERE / "latency.py", *files, *case])
    latencies = dict(zip(files, json.loads(timed[1]), strict=True)) if timed else {}

    def entrant(cost: Cost | None, file: Path) -> Entrant | None:
        return Entrant(cost, file.stat().st_size, latencies.get(file)) if cost else None

    return Result(model.name, copy, entrant(our_cost, ours), entrant(their_cost, theirs), is_stopped)


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.2f}x"


def row(result: Result) -> list[str]:
    cells = [result.name, f"{result.copy.seconds * 1e3:,.0f} ms"]
    absences = "fails", "stopped" if result.is_stopped else "fails"
    for measure, show in MEASURES.values():
        figures = (measure(entrant) if entrant else None for entrant in (result.ours, result.theirs))
        pair = (show(figure) if figure else word for figure, word in zip(figures, absences, strict=True))
        cells += [" / ".join(pair), times(result.ratio(measure))]
    return cells


def summary_row(results: Sequence[Result], title: str, combine: Callable[[list[float]], float]) -> list[str]:
    cells = [f"**{title}**", ""]
    for measure, _ in MEASURES.values():
        ratios = [ratio for result in results if (ratio := result.ratio(measure))]
        cells += ["", f"**{times(combine(ratios))}**" if ratios else ""]
    return cells


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def race_all(models: Sequence[Model], options: argparse.Namespace) -> None:
    print(
        f"{platform.machine()}, {os.cpu_count()} cores. Each pair is litemill / TensorFlow, then their inverse ratio.\n"
    )
    print_row(["model", "`cp`", *(title for name in MEASURES for title in (name, "gain"))])
    print_row([":--", *["--:"] * (1 + 2 * len(MEASURES))])
    results = []
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            results.append(race(model, options, Path(scratch)))
        print_row(row(results[-1]))
    print_row(summary_row(results, "geometric mean", statistics.geometric_mean))
    print_row(summary_row(results, "worst", min))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="models whose name matches")
    parser.add_argument("--runs", type=int, default=7, help="runs of litemill and cp to take the median of")
    parser.add_argument("--patience", type=int, default=600, metavar="SECONDS", help="when to stop TensorFlow")
    parser.add_argument("--litemill", type=Path, default=HERE.parent / "target/release/litemill")
    options = parser.parse_args()
    models = [
        model for folder in options.folders for model in find_models(folder) if re.search(options.only, model.name)
    ]
    if not models:
        sys.exit("found no model")
    race_all(models, options)


if __name__ == "__main__":
    main()
