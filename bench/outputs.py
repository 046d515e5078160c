#!/usr/bin/env python3
"""Races `litemill convert --to graphdef` and `--to saved-model` against TensorFlow, on every SavedModel in some folders.

TensorFlow's nearest equivalent loads the model, freezes its default signature and runs Grappler on that.
"""

import argparse
import os
import platform
import re
import statistics
import sys
import tempfile
from pathlib import Path

from race import HERE, MEGABYTE, Cost, Model, find_models, median_cost, print_row, run, times

FORMATS = ["graphdef", "saved-model"]


def race(model: Model, to: str, litemill: Path, runs: int) -> tuple[Cost | None, Cost | None]:
    """What litemill takes, and what TensorFlow takes once it is imported."""
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "litemill"), Path(scratch, "tensorflow")
        cost = median_cost([litemill, "convert", model.path, "-o", ours, "--to", to, *model.arguments], ours, runs)
        done = run([sys.executable, HERE / "tensorflow_convert.py", model.path, theirs, "--to", to])
    return cost, done and Cost(float(done[1].split()[-1]), done[0].peak_bytes)


def gain(ours: Cost | None, theirs: Cost | None) -> float | None:
    return theirs.seconds / ours.seconds if ours and theirs else None


def cells(ours: Cost | None, theirs: Cost | None) -> list[str]:
    seconds = (f"{cost.seconds * 1e3:,.0f} ms" if cost else "fails" for cost in (ours, theirs))
    memory = (f"{cost.peak_bytes / MEGABYTE:,.0f} MB" if cost else "fails" for cost in (ours, theirs))
    return [" / ".join(seconds), times(gain(ours, theirs)), " / ".join(memory)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="models whose name matches")
    parser.add_argument("--runs", type=int, default=7, help="runs of litemill to take the median of")
    parser.add_argument("--litemill", type=Path, default=HERE.parent / "target/release/litemill")
    options = parser.parse_args()
    found = (model for folder in options.folders for model in find_models(folder))
    models = [model for model in found if model.path.is_dir() and re.search(options.only, model.name)]
    if not models:
        sys.exit("found no SavedModel")
    print(f"{platform.machine()}, {os.cpu_count()} cores. Each pair is litemill / TensorFlow.\n")
    print_row(["model", *(title for to in FORMATS for title in (f"`--to {to}`", "gain", "peak memory"))])
    print_row([":--", *["--:"] * 3 * len(FORMATS)])
    gains: dict[str, list[float]] = {to: [] for to in FORMATS}
    for model in models:
        row = [model.name]
        for to in FORMATS:
            ours, theirs = race(model, to, options.litemill, options.runs)
            gains[to].extend(filter(None, [gain(ours, theirs)]))
            row += cells(ours, theirs)
        print_row(row)
    means = (f"**{times(statistics.geometric_mean(each))}**" if each else "" for each in gains.values())
    print_row(["**geometric mean**", *(cell for mean in means for cell in ("", mean, ""))])


if __name__ == "__main__":
    main()
