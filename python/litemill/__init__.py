"""Converts TensorFlow, Keras and JAX models to .tflite files for the stock LiteRT runtime.

`convert` is the plain way in. `TFLiteConverter` and its settings stand in for `tf.lite`'s.
"""

from typing import Any

from . import experimental
from ._native import __version__
from .api import Summary, convert, convert_to_file, inspect
from .converter import TFLiteConverter
from .errors import ConverterError, Failure
from .options import Options
from .settings import OpsSet, Optimize, RepresentativeDataset, TargetSpec
from .verification import Verification, verify

__all__ = [
    "ConverterError",
    "Failure",
    "OpsSet",
    "Optimize",
    "Options",
    "RepresentativeDataset",
    "Summary",
    "TFLiteConverter",
    "TargetSpec",
    "Verification",
    "__version__",
    "convert",
    "convert_to_file",
    "experimental",
    "inspect",
    "verify",
]


def __getattr__(name: str) -> Any:
    """Scripts for `tf.lite` also run what they convert, so `Interpreter` is LiteRT's, loaded when first named."""
    if name != "Interpreter":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return experimental.of_litert(name)
