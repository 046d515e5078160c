"""The `tflite_convert` command, with TensorFlow's flags."""

from __future__ import annotations

import argparse
import sys

from .api import convert_to_file
from .errors import ConverterError
from .options import Options

# They choose among TensorFlow's own implementations, and change nothing here.
_MOOT_SWITCHES = (
    "enable_v1_converter experimental_new_converter experimental_new_quantizer drop_control_dependency "
    "reorder_across_fake_quant change_concat_input_ranges"
)
_CALIBRATE = "measure the ranges with `litemill convert --quantize int8 --io-type uint8 --calibration DATA.npz`"
_REFUSED = {
    **dict.fromkeys(("mean_values", "std_dev_values", "default_ranges_min", "default_ranges_max"), _CALIBRATE),
    **dict.fromkeys(("custom_opdefs", "experimental_select_user_tf_ops"), "use --allow_custom_ops alone"),
    **dict.fromkeys(("dump_graphviz_dir", "conversion_summary_dir"), "use `litemill convert --report FILE.html`"),
}
_TYPES = {
    "FLOAT": None,
    "FLOAT32": None,
    "INT8": "int8",
    "UINT8": "uint8",
    "QUANTIZED_UINT8": "uint8",
    "INT16": "int16",
}
_OPS = {"TFLITE_BUILTINS", "SELECT_TF_OPS"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tflite_convert", description="Converts a model to .tflite with litemill.")
    model = parser.add_mutually_exclusive_group(required=True)
    for flag in ("saved_model_dir", "keras_model_file", "graph_def_file"):
        model.add_argument(f"--{flag}", dest="model", metavar="PATH")
    parser.add_argument("--output_file", required=True, metavar="PATH")
    for flag in ("saved_model_tag_set", "saved_model_signature_key", "input_arrays", "output_arrays", "target_ops"):
        parser.add_argument(f"--{flag}", type=lambda names: names.split(","), default=[], metavar="A,B")
    parser.add_argument("--input_shapes", metavar="1,2:3,4", help="a shape for each of --input_arrays")
    parser.add_argument("--output_format", type=str.upper, choices=["TFLITE"])
    for flag in ("inference_type", "inference_input_type"):
        parser.add_argument(f"--{flag}", type=str.upper, choices=_TYPES, help="for a quantization-aware model")
    parser.add_argument("--post_training_quantize", "--quantize_weights", action="store_true")
    parser.add_argument("--quantize_to_float16", action="store_true")
    parser.add_argument("--allow_custom_ops", action="store_true")
    for flag in _MOOT_SWITCHES.split():
        parser.add_argument(f"--{flag}", nargs="?", help=argparse.SUPPRESS)
    for flag in _REFUSED:
        parser.add_argument(f"--{flag}", help=argparse.SUPPRESS)
    return parser


def _options(flags: argparse.Namespace) -> Options:
    for flag, way_out in _REFUSED.items():
        if getattr(flags, flag) is not None:
            raise ValueError(f"--{flag} is not supported: {way_out}")
    if unknown := set(flags.target_ops) - _OPS:
        raise ValueError(f"--target_ops can't hold {', '.join(sorted(unknown))}: {_CALIBRATE}")
    options: Options = {
        "tags": flags.saved_model_tag_set,
        "signatures": flags.saved_model_signature_key,
        "inputs": flags.input_arrays,
        "outputs": flags.output_arrays,
        "allow_flex": "SELECT_TF_OPS" in flags.target_ops,
        "allow_custom_ops": flags.allow_custom_ops,
    }
    if flags.input_shapes is not None:
        shapes = flags.input_shapes.split(":")
        if len(shapes) != len(flags.input_arrays):
            raise ValueError("--input_shapes needs one shape for each of --input_arrays")
        options["shapes"] = {
            name: shape.split(",") for name, shape in zip(flags.input_arrays, shapes, strict=True) if shape
        }
    if flags.quantize_to_float16 and not flags.post_training_quantize:
        raise ValueError("--quantize_to_float16 needs --post_training_quantize")
    if flags.post_training_quantize:
        options["quantize"] = "float16" if flags.quantize_to_float16 else "dynamic"
    if output_type := _TYPES.get(flags.inference_type):
        options["quantize"], options["output_type"] = "int8", output_type
    if input_type := _TYPES.get(flags.inference_input_type or flags.inference_type):
        options["quantize"], options["input_type"] = "int8", input_type
    return options


def main() -> None:
    parser = _parser()
    flags = parser.parse_args()
    try:
        print(convert_to_file(flags.model, flags.output_file, **_options(flags)))
    except ValueError as error:
        parser.error(str(error))
    except ConverterError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
