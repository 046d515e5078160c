"""Races litemill against TensorFlow on StableHLO: jax2tf models to .tflite, and SavedModels to StableHLO."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from race import HERE, Model, find_models, median_cost, print_row, race_all, run, times


def race_export(model: Model, litemill: Path, runs: int, scratch: Path) -> list[float | None]:
    """The seconds of `cp`, of our text and our artifact, and of TensorFlow's bytecode. Each includes writing it."""
    copied = scratch / "copy"
    costs = [median_cost(["cp", "-R", model.path, copied], copied, runs)]
    for file in (scratch / "litemill.mlir", scratch / "litemill.mlirbc"):
        costs.append(median_cost([litemill, "convert", model.path, "--to", "stablehlo", "-o", file], file, runs))
    theirs = scratch / "tensorflow.mlirbc"
    done = run([sys.executable, HERE / "tensorflow_convert.py", model.path, theirs, "--to", "stablehlo"])
    return [*(cost.seconds if cost else None for cost in costs), float(done[1].split()[-1]) if done else None]


def race_exports(models: Sequence[Model], litemill: Path, runs: int) -> None:
    """TensorFlow's `savedmodel_to_stablehlo` gives bytecode, so the gain is over our artifact."""
    print_row(["model", "`cp`", "litemill, text", "litemill, artifact", "TensorFlow, bytecode", "gain"])
    print_row([":--", *["--:"] * 5])
    gains = []
    for model in models:
        with tempfile.TemporaryDirectory() as scratch:
            *_, ours, theirs = seconds = race_export(model, litemill, runs, Path(scratch))
        gain = theirs / ours if ours and theirs else None
        gains += [gain] if gain else []
        print_row([model.name, *(f"{took * 1e3:,.0f} ms" if took else "fails" for took in seconds), times(gain)])
    for title, combine in (("geometric mean", statistics.geometric_mean), ("worst", min)) if gains else ():
        print_row([f"**{title}**", *[""] * 4, f"**{times(combine(gains))}**"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="more SavedModels to export")
    parser.add_argument("--runs", type=int, default=5, help="runs of litemill to take the median of")
    parser.add_argument("--patience", type=int, default=600, metavar="SECONDS", help="when to stop a conversion")
    parser.add_argument("--litemill", type=Path, default=HERE.parent / "target/release/litemill")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        saved = subprocess.run(
            [sys.executable, HERE / "jax_models.py", folder], capture_output=True, text=True, check=False
        )
        if saved.returncode:
            sys.exit(saved.stderr)
        models = list(find_models(folder))
        race_all([model for model in models if model.name.startswith("jax")], options)

        print("\nExport to StableHLO.\n")
        more = [model for given in options.folders for model in find_models(given) if model.path.is_dir()]
        race_exports(models + more, options.litemill, options.runs)


if __name__ == "__main__":
    main()
