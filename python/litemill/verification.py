"""Checks a converted file against its source, on the real TensorFlow and LiteRT where they are installed."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from .api import prepared
from .options import Options, StrPath, npy
from .tracing import saved

if TYPE_CHECKING:
    from typing import Unpack

Run = Callable[[str, dict[str, Any], list[str]], Sequence[Any]]
"""Gives the named outputs of a signature for its inputs, which are in order."""


class OutputCheck(NamedTuple):
    signature: str
    name: str
    passed: bool
    sqnr: float
    """The signal-to-noise ratio in dB."""
    max_error: float


class Verification(NamedTuple):
    """How far a converted file is from its source. It is true if every output is close enough."""

    outputs: list[OutputCheck]
    runtimes: tuple[str, str]
    """What ran the source, and what ran the converted file."""
    text: str

    def __bool__(self) -> bool:
        return all(output.passed for output in self.outputs)

    def __str__(self) -> str:
        return self.text


def verify(
    source: Any,
    converted: StrPath | bytes,
    data: Any = None,
    *,
    example_args: Sequence[Any] | None = None,
    **options: Unpack[Options],
) -> Verification:
    """Runs both models on `data`, which is as for `calibration`, or else on seeded random inputs.

    `options` choose the part of `source` that was converted, and `min_sqnr` is what each output must reach.
    """
    options["calibration"] = data
    is_cut = bool(options.get("inputs") or options.get("outputs") or options.get("tags"))
    with prepared(source, options, example_args) as (path, keywords, samples), saved(converted) as (file, _):
        runtimes = [None if is_cut else _tensorflow(path), _litert(file)]
        outputs, names, text = _native.verify(path, file, keywords, samples, *runtimes)
    return Verification([OutputCheck(*output) for output in outputs], names, text)


def _runtime(name: str, run: Run) -> tuple[str, Callable[[str, list[tuple[str, bytes]], list[str]], list[bytes]]]:
    """`run` as the native side calls it, with each array as a .npy file."""
    import numpy as np

    def call(signature: str, inputs: list[tuple[str, bytes]], outputs: list[str]) -> list[bytes]:
        arrays = {name: np.load(io.BytesIO(file)) for name, file in inputs}
        return [npy(np.asarray(result)) for result in run(signature, arrays, outputs)]

    return name, call


def _tensorflow(path: str) -> Any:
    """TensorFlow's way to run a SavedModel's signatures, if it is installed and the model has any."""
    if not find_spec("tensorflow") or not os.path.isfile(os.path.join(path, "saved_model.pb")):
        return None
    import tensorflow as tf

    model = tf.saved_model.load(path)

    def run(signature: str, inputs: dict[str, Any], outputs: list[str]) -> list[Any]:
        results = model.signatures[signature](**{name: tf.constant(array) for name, array in inputs.items()})
        return [results[name].numpy() for name in outputs]

    return _runtime("TensorFlow", run) if model.signatures else None


def _litert(path: str) -> Any:
    if not find_spec("ai_edge_litert"):
        return None
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=path)

    def run(signature: str, inputs: dict[str, Any], outputs: list[str]) -> list[Any]:
        results = interpreter.get_signature_runner(signature)(**inputs)
        return [results[name] for name in outputs]

    return _runtime("LiteRT", run) if interpreter.get_signature_list() else None
