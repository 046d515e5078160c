"""The values that `TFLiteConverter` is configured with, under `tf.lite`'s names."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable
from typing import Any


class Optimize(enum.Enum):
    DEFAULT = "DEFAULT"
    """Quantize, as far as the other settings allow."""
    OPTIMIZE_FOR_SIZE = "OPTIMIZE_FOR_SIZE"
    OPTIMIZE_FOR_LATENCY = "OPTIMIZE_FOR_LATENCY"
    EXPERIMENTAL_SPARSITY = "EXPERIMENTAL_SPARSITY"
    """Refused: litemill writes dense weights."""


class OpsSet(enum.Enum):
    TFLITE_BUILTINS = "TFLITE_BUILTINS"
    SELECT_TF_OPS = "SELECT_TF_OPS"
    """Allows Flex operators. They are used only for nodes that have no builtin form."""
    TFLITE_BUILTINS_INT8 = "TFLITE_BUILTINS_INT8"
    EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8 = (
        "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8"
    )
    EXPERIMENTAL_STABLEHLO_OPS = "EXPERIMENTAL_STABLEHLO_OPS"
    """StableHLO is always lowered to ordinary builtins, so this means the same as `TFLITE_BUILTINS`."""


class RepresentativeDataset:
    """Calibration samples: `input_gen()` yields lists or dicts of inputs, or `(signature_key, dict)` pairs."""

    def __init__(self, input_gen: Callable[[], Iterable[Any]]) -> None:
        self.input_gen = input_gen


class Strict:
    """An object whose attributes are all declared, so that a misspelt setting is never ignored."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not hasattr(type(self), name):
            import difflib

            near = difflib.get_close_matches(name, dir(type(self)), n=1)
            guess = f"; did you mean `{near[0]}`?" if near else ""
            raise AttributeError(f"{type(self).__name__} has no setting `{name}`{guess}")
        super().__setattr__(name, value)


class Fixed:
    """A setting that litemill has no choice for. It takes any of the `accepted` values, and refuses others."""

    def __init__(self, *accepted: Any, because: str) -> None:
        self.accepted, self.because = accepted, because

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else vars(instance).get(self.name, self.accepted[0])

    def __set__(self, instance: object, value: Any) -> None:
        if not any(value == accepted or (not value and not accepted) for accepted in self.accepted):
            raise ValueError(f"`{self.name}` can't be {value!r}: {self.because}")
        vars(instance)[self.name] = value


class TargetSpec(Strict):
    """What the target device can run."""

    supported_ops: Iterable[Any] = ()
    supported_types: Iterable[Any] = ()
    experimental_supported_backends: Iterable[str] = ()
    """`["GPU"]` converts for the GPU delegate."""
    experimental_select_user_tf_ops = Fixed(None, because="set `allow_custom_ops` to keep operators of your own")
    _experimental_custom_op_registerers = Fixed(None, because="litemill calibrates with its own kernels")
    _experimental_supported_accumulation_type: Any = None

    def __init__(
        self,
        supported_ops: Iterable[Any] | None = None,
        supported_types: Iterable[Any] | None = None,
        experimental_select_user_tf_ops: Iterable[str] | None = None,
        experimental_supported_backends: Iterable[str] | None = None,
    ) -> None:
        self.supported_ops = {OpsSet.TFLITE_BUILTINS} if supported_ops is None else supported_ops
        self.supported_types = set() if supported_types is None else supported_types
        self.experimental_select_user_tf_ops = experimental_select_user_tf_ops
        self.experimental_supported_backends = experimental_supported_backends or set()


def type_name(dtype: Any) -> str:
    """NumPy's name for a TensorFlow or NumPy type."""
    import numpy as np

    name: str = dtype if isinstance(dtype, str) else getattr(dtype, "name", None) or np.dtype(dtype).name
    return name
