"""Races litemill against TensorFlow on StableHLO: jax2tf models to .tflite, and SavedModels to StableHLO."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from race import HERE, Model, find_models, median_cost, print_row, race_all, run, times


def race_export(model: Model, litemill: Path, runs: int, scratch: Path) -> list[str]:
    """TensorFlow's `savedmodel_to_stablehlo` gives bytecode, so the gain is over our artifact."""
    seconds = []
    for file in (scratch / "litemill.mlir", scratch / "litemill.mlirbc"):
        cost = median_cost([litemill, "convert", model.path, "--to", "stablehlo", "-o", file], file, runs)
        seconds.append(cost and cost.seconds)
    theirs = scratch / "tensorflow.mlirbc"
    done = run([sys.executable, HERE / "tensorflow_convert.py", model.path, theirs, "--to", "stablehlo"])
    seconds.append(done and float(done[1].split()[-1]))
    gain = seconds[2] / seconds[1] if seconds[1] and seconds[2] else None
    return [model.name, *(f"{took * 1e3:,.0f} ms" if took else "fails" for took in seconds), times(gain)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="runs of litemill to take the median of")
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
        race_all([model for model in models if model.name.startswith("jax")], options.litemill, options.runs)

        print("\nExport to StableHLO.\n")
        print_row(["model", "litemill, text", "litemill, artifact", "TensorFlow, bytecode", "gain"])
        print_row([":--", *["--:"] * 4])
        for model in models:
            print_row(race_export(model, options.litemill, options.runs, folder))


if __name__ == "__main__":
    main()
