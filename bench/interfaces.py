"""Times the command against the Python call, and Keras files against loading and converting them in TensorFlow.

It converts a small and a large Keras file that it makes, and the models in any folders that it is given.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import litemill
from race import HERE, find_models, median_cost, print_row, run, times

KERAS_MODELS = """
import sys, keras
layers = [keras.layers.Conv2D(16, 3, activation="relu"), keras.layers.Flatten(), keras.layers.Dense(10)]
models = {
    "small": keras.Sequential([keras.Input((28, 28, 1)), *layers]),
    "mobilenet_v2": keras.applications.MobileNetV2(weights=None),
    "resnet50": keras.applications.ResNet50(weights=None),
}
for name, model in models.items():
    for extension in ("keras", "h5"):
        model.save(f"{sys.argv[1]}/{name}.{extension}")
"""


def python_seconds(model: Path, runs: int) -> float:
    seconds = []
    for _ in range(runs + 1):
        began = time.perf_counter()
        litemill.convert(model)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:])


def import_seconds(runs: int) -> float:
    code = "import time, numpy; began = time.perf_counter(); import litemill; print(time.perf_counter() - began)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(runs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=7, help="runs of litemill to take the median of")
    parser.add_argument("--litemill", type=Path, default=HERE.parent / "target/release/litemill")
    options = parser.parse_args()

    print(f"`import litemill` takes {import_seconds(options.runs) * 1e3:.1f} ms beyond NumPy.\n")
    print_row(["model", "command", "Python call", "call / command", "TensorFlow", "gain"])
    print_row([":--", *["--:"] * 5])
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-c", KERAS_MODELS, scratch], check=True, capture_output=True)
        models = {file.name: file for file in sorted(Path(scratch).iterdir())}
        models |= {model.name: model.path for folder in options.folders for model in find_models(folder)}
        output = Path(scratch, "model.tflite")
        for name, path in models.items():
            command = median_cost([options.litemill, "convert", path, "-o", output], output, options.runs)
            if not command:
                sys.exit(f"can't convert {path}")
            call = python_seconds(path, options.runs)
            theirs = path.is_file() and run([sys.executable, HERE / "tensorflow_convert.py", path, output])
            cells = [f"{command.seconds * 1e3:,.1f} ms", f"{call * 1e3:,.1f} ms", f"{call / command.seconds:.2f}"]
            seconds = float(theirs[1].split()[-1]) if theirs else None
            print_row(
                [
                    name,
                    *cells,
                    f"{seconds * 1e3:,.0f} ms" if seconds else "",
                    times(seconds and seconds / command.seconds),
                ]
            )


if __name__ == "__main__":
    main()
