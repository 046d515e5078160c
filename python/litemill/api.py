"""The plain way to convert and inspect a model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from .options import Options, Samples, StrPath, native
from .tracing import saved

if TYPE_CHECKING:
    from typing import Unpack


class TensorSpec(NamedTuple):
    name: str
    dtype: str
    shape: list[int | None] | None
    """`None` for an unknown rank, and within it for an open size."""


class Signature(NamedTuple):
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]


class Summary(NamedTuple):
    """What a conversion made. It prints as the command's last lines do."""

    signatures: dict[str, Signature]
    operators: dict[str, int]
    size: int
    sqnr: dict[tuple[str, str], float]
    """For each signature and output, the signal-to-noise ratio in dB, if calibration data was there to measure on."""
    text: str

    def __str__(self) -> str:
        return self.text


def convert(model: Any, *, example_args: Sequence[Any] | None = None, **options: Unpack[Options]) -> bytes:
    """The converted file. Other threads run meanwhile.

    `model` is the path or the bytes of anything that `litemill convert` takes, a Keras model, a TensorFlow function,
    module or GraphDef, a `jax.export.Exported`, or a JAX function. `example_args` are arrays or specs to trace a
    function with. Raises `ConverterError` if the model can't be converted faithfully.
    """
    return convert_with_summary(model, options, example_args)[0]


def convert_with_summary(
    model: Any, options: Options, example_args: Sequence[Any] | None = None
) -> tuple[bytes, Summary]:
    with prepared(model, options, example_args) as arguments:
        content, described = _native.convert(*arguments)
    return content, _summary(described)


def convert_to_file(
    model: Any, output: StrPath, *, example_args: Sequence[Any] | None = None, **options: Unpack[Options]
) -> Summary:
    """As `convert`, but into a file, with little memory. A failure leaves what was there."""
    with prepared(model, options, example_args) as (path, keywords, samples):
        return _summary(_native.convert_to_file(path, os.fspath(output), keywords, samples))


def inspect(model: Any, *, example_args: Sequence[Any] | None = None, **options: Unpack[Options]) -> dict[str, Any]:
    """What `litemill inspect --json` prints: signatures, operators, costs, and what would stop a conversion."""
    import json

    with prepared(model, options, example_args) as arguments:
        inspection: dict[str, Any] = json.loads(_native.inspect(*arguments))
    return inspection


@contextmanager
def prepared(
    model: Any, options: Options, example_args: Sequence[Any] | None
) -> Iterator[tuple[str, list[tuple[str, list[str]]], Samples | None]]:
    """The arguments for the native functions."""
    with saved(model, example_args) as (path, order):
        yield path, *native({**order, **{name: value for name, value in options.items() if value is not None}})


def _summary(described: dict[str, Any]) -> Summary:
    if described["misses_target"]:
        warnings.warn(f"the quantized model is noisier than `min_sqnr` asks:\n{described['text']}", stacklevel=4)
    signatures = {
        key: Signature(*([TensorSpec(*spec) for spec in specs] for specs in sides))
        for key, *sides in described["signatures"]
    }
    sqnr = {(signature, output): decibels for signature, output, decibels in described["sqnr"]}
    return Summary(signatures, described["operators"], described["size"], sqnr, described["text"])
