"""The keyword options, and how they reach the converter. Rust defines and checks them; this only types them."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypedDict

StrPath = str | os.PathLike[str]
Samples = list[tuple[str | None, list[tuple[str, bytes]]]]


class Options(TypedDict, total=False):
    """The flags of `litemill convert`, by the names of the Rust library's fields."""

    to: str
    stablehlo_version: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    shapes: Mapping[str, Sequence[int | None]]
    signatures: Sequence[str]
    tags: Sequence[str]
    assets: StrPath | Sequence[StrPath]
    allow_flex: bool
    allow_custom_ops: bool
    decompose: StrPath | Sequence[StrPath]
    demote_float64: bool
    fuse_lstm: bool
    disabled_rules: Sequence[str]
    report: StrPath
    target: str
    quantize: str
    calibration: StrPath | Mapping[str, Any] | Iterable[Any]
    """A file or folder; an array, or a dict of arrays, whose first axis counts the samples; or the samples themselves."""
    io_type: str
    input_type: str
    output_type: str
    per_tensor: bool
    min_sqnr: float
    integer_only: bool
    keep_float: str | Sequence[str]
    recipe: StrPath


def native(options: Mapping[str, Any]) -> tuple[list[tuple[str, list[str]]], Samples | None]:
    """The options as words, and the calibration samples if they are in memory."""
    options, samples = dict(options), None
    if not isinstance(options.get("calibration"), (str, os.PathLike, type(None))):
        samples = encoded(options.pop("calibration"))
    return [(name, _words(value)) for name, value in options.items()], samples


def _words(value: Any) -> list[str]:
    if value is None or value is False:
        return []
    if isinstance(value, Mapping):
        return [f"{name}={','.join(map(str, sizes))}" for name, sizes in value.items()]
    if isinstance(value, (list, tuple, set, frozenset)):
        return [word for item in value for word in _words(item)]
    return [os.fspath(value) if isinstance(value, os.PathLike) else str(value)]


def calls(data: Any) -> Iterator[tuple[str | None, dict[str, Any] | list[Any]]]:
    """The signature, if one is named, and the inputs of each sample in `data`."""
    import numpy as np

    data = data() if callable(data) else data
    if isinstance(data, Mapping) or hasattr(data, "__array__"):
        arrays = {name: np.asarray(array) for name, array in data.items()} if isinstance(data, Mapping) else {}
        if len({len(array) for array in arrays.values()}) > 1:
            raise ValueError(
                f"the inputs have different numbers of samples: { {k: len(v) for k, v in arrays.items()} }"
            )
        rows = zip(*arrays.values(), strict=True)
        data = [dict(zip(arrays, row, strict=True)) for row in rows] if arrays else list(np.asarray(data))
    for sample in data:
        is_keyed = isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[0], str)
        signature, inputs = sample if is_keyed and isinstance(sample[1], Mapping) else (None, sample)
        if isinstance(inputs, Mapping):
            yield signature, {name: np.asarray(value) for name, value in inputs.items()}
        else:
            yield (
                signature,
                [np.asarray(value) for value in (inputs if isinstance(inputs, (list, tuple)) else [inputs])],
            )


def npy(array: Any) -> bytes:
    """An array as a .npy file, which is how it crosses to the native side."""
    import numpy as np

    file = io.BytesIO()
    np.save(file, array.astype("S") if array.dtype == object else array, allow_pickle=False)
    return file.getvalue()


def encoded(data: Any) -> Samples:
    def named(inputs: dict[str, Any] | list[Any]) -> Iterable[tuple[str, Any]]:
        return inputs.items() if isinstance(inputs, dict) else (("", array) for array in inputs)

    return [(signature, [(name, npy(array)) for name, array in named(inputs)]) for signature, inputs in calls(data)]
