"""Saves a live TensorFlow, Keras or JAX object in a form that the converter reads.

Each framework is imported only for an object of its own, so it is loaded already.
"""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

DEFAULT_SIGNATURE = "serving_default"


class Functions(NamedTuple):
    """TensorFlow's concrete functions, and the object that owns their variables and tables."""

    functions: Sequence[Any]
    owner: Any = None


class Saved(NamedTuple):
    """A model on disk, and the order of its inputs and outputs where the file does not keep it."""

    path: str
    order: Mapping[str, list[str]] = {}


@contextmanager
def saved(model: Any, example_args: Sequence[Any] | None = None) -> Iterator[Saved]:
    """`model` as a file, which lasts as long as the context."""
    if isinstance(model, (str, os.PathLike)):
        yield Saved(os.fspath(model))
        return
    with tempfile.TemporaryDirectory(prefix="litemill-") as folder:
        yield _save(model, example_args, Path(folder, "model"))


def _save(model: Any, example_args: Sequence[Any] | None, path: Path) -> Saved:
    if isinstance(model, (bytes, bytearray, memoryview)):
        path.write_bytes(model)
        return Saved(str(path))
    if _is_instance(model, "tensorflow", "compat.v1.GraphDef"):
        return _save(model.SerializeToString(), None, path)
    if _is_instance(model, "jax", "export.Exported"):
        return _save_exported(model, path)
    if _is_instance(model, "keras", "layers.Layer") or _is_instance(model, "tf_keras", "layers.Layer"):
        return _save_keras(model, example_args, path)
    if _is_instance(model, "tensorflow", "types.experimental.ConcreteFunction"):
        return _save_functions(Functions([model]), path)
    if _is_instance(model, "tensorflow", "types.experimental.PolymorphicFunction"):
        return _save_functions(Functions([model.get_concrete_function(*_specs(example_args or ()))]), path)
    if isinstance(model, Functions):
        return _save_functions(model, path)
    if hasattr(model, "signatures") or _is_instance(model, "tensorflow", "Module"):
        sys.modules["tensorflow"].saved_model.save(model, str(path), dict(getattr(model, "signatures", {})) or None)
        return Saved(str(path))
    if callable(model) and "jax" in sys.modules:
        if example_args is None:
            raise TypeError("a JAX function needs `example_args`: arrays or `jax.ShapeDtypeStruct`s")
        import jax

        return _save_exported(jax.export.export(jax.jit(model), platforms=["cpu"])(*example_args), path)
    raise TypeError(f"can't convert a {type(model).__name__}: give a path, or a Keras, TensorFlow or JAX model")


def _is_instance(value: Any, package: str, class_name: str) -> bool:
    found: Any = sys.modules.get(package)
    for name in class_name.split("."):
        found = getattr(found, name, None)
    return found is not None and isinstance(value, found)


def exported_with_names(function: Callable[..., Any], examples: Mapping[str, Any]) -> Any:
    """A JAX function, exported so that its positional arguments have the names that `examples` has for them."""
    import inspect

    import jax

    def named(*arguments: Any) -> Any:
        return function(*arguments)

    # JAX names the arguments after the signature's parameters, which must be identifiers.
    names = [re.sub(r"\W|^(?=\d)", "_", name) for name in examples]
    signature = inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names])
    vars(named)["__signature__"] = signature
    return jax.export.export(jax.jit(named), platforms=["cpu"])(*examples.values())


def _save_exported(exported: Any, path: Path) -> Saved:
    path.write_bytes(exported.mlir_module_serialized)
    return Saved(str(path))


def _specs(examples: Any) -> Any:
    import tensorflow as tf

    def spec(example: Any) -> Any:
        return example if isinstance(example, tf.TensorSpec) else tf.TensorSpec.from_tensor(tf.constant(example))

    return tf.nest.map_structure(spec, examples)


def _save_functions(model: Functions, path: Path) -> Saved:
    import tensorflow as tf

    functions, owner = model
    keys = [DEFAULT_SIGNATURE] if len(functions) == 1 else [function.graph.name for function in functions]
    if len(set(keys)) != len(keys):
        raise ValueError(f"each function becomes the signature of its name, so the names must differ: {keys}")
    root = tf.Module()
    root.weights = [variable for function in functions for variable in function.variables]
    # Saving the owner traces all of its functions again, so it is included only for its tables and assets.
    handles = {id(variable.handle) for variable in root.weights}
    captured = (tensor for function in functions for tensor in function.captured_inputs)
    if any(tensor.dtype in (tf.resource, tf.string) and id(tensor) not in handles for tensor in captured):
        root.owner = owner
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(path), dict(zip(keys, functions, strict=True)), options)
    return Saved(str(path), _order(functions[0]) if len(functions) == 1 else {})


def _order(function: Any) -> dict[str, list[str]]:
    """The names that a function's inputs and outputs have in its signature, in the function's own order."""
    import tensorflow as tf

    arguments = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
    inputs = [argument.op.get_attr("_user_specified_name").decode() for argument in arguments]
    outputs = function.structured_outputs
    if not isinstance(outputs, Mapping):
        outputs = [f"output_{at}" for at in range(len(tf.nest.flatten(outputs)))]
    return {"inputs": inputs if len(set(inputs)) == len(inputs) else [], "outputs": list(outputs)}


def _save_keras(model: Any, example_args: Sequence[Any] | None, path: Path) -> Saved:
    is_keras_2 = _is_instance(model, "tf_keras", "layers.Layer") or sys.modules["keras"].__version__ < "3"
    if not is_keras_2 and sys.modules["keras"].backend.backend() != "tensorflow":
        # Another backend's layers can't be traced by TensorFlow, but the built-in ones are read from a file.
        file = path.with_suffix(".keras")
        model.save(file)
        return Saved(str(file))
    import tensorflow as tf

    arguments = _specs(example_args) if example_args is not None else _keras_arguments(model, is_keras_2)
    # `tf.lite` names a Keras 2 model's outputs after their layers, and a Keras 3 model's by their keys or numbers.
    layer_names = getattr(model, "output_names", None) if is_keras_2 else None
    names: list[str] = []

    def call(*inputs: Any) -> dict[str, Any]:
        outputs = model(*tf.nest.pack_sequence_as(arguments, inputs), training=False)
        if isinstance(outputs, Mapping) and not layer_names and not any(map(tf.nest.is_nested, outputs.values())):
            names[:] = outputs
            return dict(outputs)
        flat = tf.nest.flatten(outputs)
        names[:] = layer_names or [f"output_{at + is_keras_2}" for at in range(len(flat))]
        return dict(zip(names, flat, strict=True))

    function = tf.function(call).get_concrete_function(*tf.nest.flatten(arguments))
    written = _save_functions(Functions([function], model), path)
    return Saved(written.path, {**written.order, "outputs": names})


def _keras_arguments(model: Any, is_keras_2: bool) -> list[Any]:
    """Specs for the positional arguments that a built Keras model is called with."""
    import tensorflow as tf

    if inputs := getattr(model, "inputs", None):
        names = model.input_names if is_keras_2 else [tensor.name for tensor in inputs]
        specs = [tf.TensorSpec(x.shape, x.dtype, name) for x, name in zip(inputs, names, strict=True)]
        structure = getattr(model, "_nested_inputs" if is_keras_2 else "_inputs_struct", None)
        return [tf.nest.pack_sequence_as(inputs[0] if structure is None else structure, specs)]
    if is_keras_2 and (saved_spec := model.save_spec()):
        return list(saved_spec[0])
    if shapes := getattr(model, "_build_shapes_dict", None):

        def spec(shape: Any, name: str) -> Any:
            if isinstance(shape, Mapping):
                return {key: spec(inner, key) for key, inner in shape.items()}
            if any(isinstance(inner, (tuple, list, Mapping)) for inner in shape):
                return [spec(inner, f"{name}_{at}" if at else name) for at, inner in enumerate(shape)]
            return tf.TensorSpec((None, *shape[1:]) if shape else (), model.input_dtype, name)

        return [spec(shape, f"args_{at}") for at, shape in enumerate(shapes.values())]
    raise ValueError("the model's input shapes are unknown: call it once, or give `example_args` to `litemill.convert`")
