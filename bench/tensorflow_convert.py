"""Converts one model with TensorFlow's converter, and prints the seconds that took without importing TensorFlow."""

import argparse
import signal
import time
from pathlib import Path

import numpy as np
import tensorflow as tf


def quantize(converter: tf.lite.TFLiteConverter, mode: str, calibration: Path | None) -> None:
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if mode == "int16x8":
        wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, tf.lite.OpsSet.TFLITE_BUILTINS]
    if calibration:
        arrays = dict(np.load(calibration))
        count = len(next(iter(arrays.values())))
        converter.representative_dataset = lambda: (
            {name: x[at : at + 1] for name, x in arrays.items()} for at in range(count)
        )


def export_stablehlo(model: Path, output: Path) -> float:
    from tensorflow.compiler.mlir.tensorflow_to_stablehlo.python import pywrap_tensorflow_to_stablehlo as exporter

    began = time.perf_counter()
    output.write_bytes(exporter.savedmodel_to_stablehlo(input_path=str(model)))
    return time.perf_counter() - began


def freeze(model: Path, output: Path, to: str) -> float:
    """Freezes the default signature, optimises it with Grappler, and writes it as a GraphDef or a SavedModel."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
    from tensorflow.python.grappler.tf_optimizer import OptimizeGraph

    v1 = tf.compat.v1
    began = time.perf_counter()
    loaded = tf.saved_model.load(str(model))
    frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"], lower_control_flow=False)
    meta_graph = v1.train.export_meta_graph(graph_def=frozen.graph.as_graph_def(), graph=frozen.graph)
    meta_graph.collection_def["train_op"].node_list.value.extend(end.name for end in frozen.inputs + frozen.outputs)
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.extend(["constfold", "arithmetic", "dependency", "function"])
    graph = OptimizeGraph(config, meta_graph)
    if to == "graphdef":
        output.write_bytes(graph.SerializeToString())
    else:
        with tf.Graph().as_default() as imported, v1.Session() as session:
            tf.import_graph_def(graph, name="")
            inputs, outputs = (
                {end.op.name: imported.get_tensor_by_name(end.name) for end in ends}
                for ends in (frozen.inputs, frozen.outputs)
            )
            v1.saved_model.simple_save(session, str(output), inputs, outputs)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--inputs", default="")
    parser.add_argument("--outputs", default="")
    parser.add_argument("--quantize", choices=["float16", "dynamic", "int8", "int16x8"])
    parser.add_argument("--calibration", type=Path)
    parser.add_argument("--to", choices=["tflite", "stablehlo", "graphdef", "saved-model"], default="tflite")
    parser.add_argument("--patience", type=int, default=0, metavar="SECONDS", help="when to give up; 0 for never")
    options = parser.parse_args()
    signal.alarm(options.patience)
    if options.to == "stablehlo":
        print(export_stablehlo(options.model, options.output))
        return
    if options.to != "tflite":
        print(freeze(options.model, options.output, options.to))
        return
    # Touching them loads the modules that TensorFlow imports lazily, which should not be timed either.
    from_saved_model = tf.lite.TFLiteConverter.from_saved_model
    from_frozen_graph = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph
    load_keras = tf.keras.models.load_model if options.model.suffix in (".keras", ".h5") else None

    began = time.perf_counter()
    if options.model.is_dir():
        converter = from_saved_model(str(options.model))
    elif load_keras:
        converter = tf.lite.TFLiteConverter.from_keras_model(load_keras(options.model, compile=False))
    else:
        converter = from_frozen_graph(str(options.model), options.inputs.split(","), options.outputs.split(","))
    if options.quantize:
        quantize(converter, options.quantize, options.calibration)
    options.output.write_bytes(converter.convert())
    print(time.perf_counter() - began)


if __name__ == "__main__":
    main()
