#!/usr/bin/env python3
"""Time `litemill convert --to FORMAT` on each model in some folders, and print a Markdown table."""

import argparse
import re
import tempfile
from pathlib import Path

from race import HERE, MEGABYTE, Model, find_models, median_cost, print_row


def cell(model: Model, to: str, litemill: Path, runs: int) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "output")
        cost = median_cost([litemill, "convert", model.path, "-o", output, "--to", to, *model.arguments], output, runs)
    return f"{cost.seconds * 1e3:,.0f} ms, {cost.peak_bytes / MEGABYTE:,.0f} MB" if cost else "fails"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--to", nargs="+", default=["tflite", "graphdef", "saved-model"], metavar="FORMAT")
    parser.add_argument("--only", default="", metavar="REGEX", help="models whose name matches")
    parser.add_argument("--runs", type=int, default=7, help="runs to take the median of")
    parser.add_argument("--litemill", type=Path, default=HERE.parent / "target/release/litemill")
    options = parser.parse_args()
    print("Time and peak memory of a whole conversion.\n")
    print_row(["model", *options.to])
    print_row([":--", *["--:"] * len(options.to)])
    for folder in options.folders:
        for model in find_models(folder):
            if re.search(options.only, model.name):
                print_row([model.name, *(cell(model, to, options.litemill, options.runs) for to in options.to)])


if __name__ == "__main__":
    main()
