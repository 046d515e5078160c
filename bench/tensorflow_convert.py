"""Converts one model with TensorFlow's converter, and prints the seconds that took without importing TensorFlow."""

import argparse
import time
from pathlib import Path

import tensorflow as tf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--inputs", default="")
    parser.add_argument("--outputs", default="")
    options = parser.parse_args()
    # Touching them loads the modules that TensorFlow imports lazily, which should not be timed either.
    from_saved_model = tf.lite.TFLiteConverter.from_saved_model
    from_frozen_graph = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph

    began = time.perf_counter()
    if options.model.is_dir():
        converter = from_saved_model(str(options.model))
    else:
        converter = from_frozen_graph(str(options.model), options.inputs.split(","), options.outputs.split(","))
    options.output.write_bytes(converter.convert())
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()
