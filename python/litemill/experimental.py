"""Stands in for `tf.lite.experimental`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .api import inspect
from .options import StrPath

_USE_REPORT = (
    "set `converter.options = {'report': 'report.html'}` for each layer's error; litemill raises the noisiest layers "
    "by itself, and `keep_float` takes a denylist"
)
_WAYS_OUT = {
    "QuantizationDebugger": _USE_REPORT,
    "QuantizationDebugOptions": _USE_REPORT,
    "authoring": "`litemill.inspect(function)['obstacles']` lists what would stop a conversion",
}


class Analyzer:
    @staticmethod
    def analyze(
        model_path: StrPath | None = None, model_content: bytes | None = None, gpu_compatibility: bool = False
    ) -> None:
        """Prints a .tflite file's operators, tensors and signatures, and if asked what the GPU delegate won't take."""
        if not (model_path or model_content):
            raise ValueError("give `model_path` or `model_content`")
        model = model_path or model_content
        print(*_describe(inspect(model, target="gpu") if gpu_compatibility else inspect(model)), sep="\n")


def _describe(inspection: dict[str, Any]) -> Iterator[str]:
    def numbers(tensors: list[int]) -> str:
        return ", ".join(f"T#{number}" for number in tensors)

    def typed(tensor: dict[str, Any]) -> str:
        sizes = ["*"] if tensor["shape"] is None else ["?" if size is None else str(size) for size in tensor["shape"]]
        return f"{tensor['name']!r}: {tensor['dtype']}[{','.join(sizes)}]"

    file, fit = inspection["file"], inspection["fit"]
    misses = {(miss["subgraph"], miss["position"]): miss["reason"] for miss in fit["misses"]} if fit else {}
    is_for_gpu = bool(fit) and fit["target"] == "gpu"
    for at, graph in enumerate(file["subgraphs"]):
        yield f"Subgraph#{at} {graph['name']!r}({numbers(graph['inputs'])}) -> [{numbers(graph['outputs'])}]"
        for position, layer in enumerate(graph["layers"]):
            yield f"  Op#{position} {layer['operator']}({numbers(layer['inputs'])}) -> [{numbers(layer['outputs'])}]"
            if is_for_gpu and (at, position) in misses:
                yield f"    GPU COMPATIBILITY WARNING: {fit['runtime']} {misses[at, position]}"
        for number, tensor in enumerate(graph["tensors"]):
            yield f"  T#{number} {typed(tensor)}" + (f", {size} bytes" if (size := tensor["stored_bytes"]) else "")
    for signature in inspection["signatures"]:
        inputs, outputs = (", ".join(map(typed, signature[side])) for side in ("inputs", "outputs"))
        yield f"Signature {signature['key']!r}({inputs}) -> {outputs}"
    if is_for_gpu:
        yield f"Operators that the GPU delegate does not take: {len(misses)}"
    yield f"Model size: {file['bytes']} bytes, of which {file['constant_bytes']} are constants"


def of_litert(name: str) -> Any:
    """What LiteRT's interpreter module has under `name`. It is loaded only now, since it is optional and slow."""
    try:
        from ai_edge_litert import interpreter
    except ModuleNotFoundError as error:
        raise ImportError(f"litemill's `{name}` is LiteRT's: pip install ai-edge-litert") from error
    return getattr(interpreter, name)


def __getattr__(name: str) -> Any:
    if name in ("OpResolverType", "load_delegate"):
        return of_litert(name)
    way_out = f": {_WAYS_OUT[name]}" if name in _WAYS_OUT else ""
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}{way_out}")
