"""A stand-in for `tf.lite.TFLiteConverter`. It only translates settings; `api.py` converts."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .api import Summary, convert_with_summary
from .options import Options
from .settings import Fixed, OpsSet, Optimize, RepresentativeDataset, Strict, TargetSpec, type_name
from .tracing import Functions, exported_with_names

_Shapes = Mapping[str, Sequence[int | None] | None]

_INT16X8 = OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
_NO_DUMPS = "`litemill opt --print-after-all` prints the graph after each pass"
_USE_CALIBRATION = "give a `representative_dataset`, from which litemill measures the ranges"


class TFLiteConverter(Strict):
    """Converts a model as `tf.lite.TFLiteConverter` does. Make one with a `from_...` method."""

    optimizations: Iterable[Any] = ()
    representative_dataset: RepresentativeDataset | Callable[[], Iterable[Any]] | None = None
    target_spec = TargetSpec()
    inference_input_type: Any = "float32"
    inference_output_type: Any = "float32"
    allow_custom_ops = False
    post_training_quantize = False
    _experimental_disable_per_channel = False
    _experimental_disable_per_channel_quantization_for_dense_layers = False
    _experimental_disable_fuse_mul_and_fc = False
    _experimental_full_integer_quantization_bias_type: Any = None

    options: Options = {}  # noqa: RUF012  (each converter gets its own)
    """litemill's own options, such as `min_sqnr` or `target`. They win over the settings above."""
    summary: Summary | None = None
    """What the last `convert()` made."""

    # These choose among TensorFlow's own implementations, or work around their limits. Any value gives a right model.
    experimental_new_converter = True
    experimental_new_quantizer = True
    experimental_new_dynamic_range_quantizer = True
    experimental_enable_resource_variables = True
    experimental_lower_to_saved_model = True
    exclude_conversion_metadata = False
    unfold_batchmatmul = False
    legalize_custom_tensor_list_ops = False
    canonicalizing_inf_as_min_max_float = True
    model_origin_framework: Any = None
    drop_control_dependency = True
    reorder_across_fake_quant = False
    change_concat_input_ranges = False
    _experimental_new_quantizer = True
    _experimental_lower_tensor_list_ops = True
    _experimental_default_to_single_batch_in_tensor_list_ops = False
    _experimental_unfold_large_splat_constant = False
    _experimental_fold_fp16_resource_casts = True
    _experimental_enable_dynamic_update_slice = False
    _experimental_enable_composite_direct_lowering = True
    _experimental_guarantee_all_funcs_one_use = False
    _experimental_allow_all_select_tf_ops = False
    _experimental_use_buffer_offset = False
    _experimental_low_bit_qat = False
    _experimental_unsafe_fuse_dynamic_shaped_broadcast = False
    _experimental_unsafe_single_batch_rank_reduction = False

    # These would change the result in a way that litemill does not offer.
    _experimental_calibrate_only = Fixed(False, because="`summary.sqnr` has the error that was measured")
    _experimental_sparsify_model = Fixed(False, because="litemill writes dense weights")
    _experimental_preserve_assert_op = Fixed(False, because="LiteRT has no builtin for assertions")
    _experimental_variable_quantization = Fixed(False, because="variables that are written stay float")
    _experimental_reduce_type_precision = Fixed(False, because="choose int4 with `options['quantize']`")
    _experimental_tf_quantization_mode = Fixed(None, because="use `litemill.convert(to='graphdef', quantize=...)`")
    _experimental_quantization_options = Fixed(None, because="choose precision by layer with `options['recipe']`")
    _experimental_qdq_conversion_mode = Fixed(None, "NONE", because="a model's own ranges are always used")
    _experimental_strict_qdq = Fixed(False, because="a model's own ranges are always used")
    experimental_use_stablehlo_quantizer = Fixed(False, because="litemill has one quantizer, for every format")
    experimental_stablehlo_quantizer_config = Fixed(None, because="litemill has one quantizer, for every format")
    inference_type = Fixed("float32", because=f"set `inference_input_type`, and {_USE_CALIBRATION}")
    quantized_input_stats = Fixed(None, because=_USE_CALIBRATION)
    default_ranges_stats = Fixed(None, because=_USE_CALIBRATION)
    serialize_debug_metadata = Fixed(False, because="the file holds no debug information")
    ir_dump_dir = Fixed(None, because=_NO_DUMPS)
    dump_graphviz_dir = Fixed(None, because="`options['report']` writes a page with a picture of the graph")

    _model: Any = None
    _selection: Options = {}  # noqa: RUF012

    def __init__(self, model: Any, selection: Options | None = None) -> None:
        self._model, self._selection = model, selection or {}
        self.optimizations, self.target_spec, self.options = set(), TargetSpec(), {}

    @classmethod
    def from_saved_model(
        cls,
        saved_model_dir: str | os.PathLike[str],
        signature_keys: Iterable[str] | None = None,
        tags: Iterable[str] | None = None,
    ) -> TFLiteConverter:
        """Converts the given signatures of a SavedModel, or all of them."""
        return cls(saved_model_dir, {"signatures": _names(signature_keys), "tags": _names(tags)})

    @classmethod
    def from_keras_model(cls, model: Any) -> TFLiteConverter:
        """Converts a live Keras 3 or tf-keras model, or the path of a `.keras` or `.h5` file."""
        return cls(model)

    @classmethod
    def from_concrete_functions(cls, funcs: Sequence[Any], trackable_obj: Any = None) -> TFLiteConverter:
        """Converts each function to a signature of its name, or a single one to `serving_default`."""
        if not funcs or not all(hasattr(function, "captured_inputs") for function in funcs):
            raise ValueError("give a list of concrete functions: call `get_concrete_function` on each `tf.function`")
        return cls(Functions(list(funcs), trackable_obj))

    @classmethod
    def from_frozen_graph(
        cls,
        graph_def_file: str | os.PathLike[str],
        input_arrays: Iterable[str],
        output_arrays: Iterable[str],
        input_shapes: _Shapes | None = None,
    ) -> TFLiteConverter:
        """Converts the part of a frozen graph between the named tensors."""
        return cls(graph_def_file, _cut(input_arrays, output_arrays, input_shapes))

    @classmethod
    def from_keras_model_file(
        cls,
        model_file: str | os.PathLike[str],
        input_arrays: Iterable[str] | None = None,
        input_shapes: _Shapes | None = None,
        output_arrays: Iterable[str] | None = None,
        custom_objects: Mapping[str, Any] | None = None,
    ) -> TFLiteConverter:
        """Converts a Keras file, as in TensorFlow 1."""
        if custom_objects:
            raise ValueError("load the model with its `custom_objects`, and give it to `from_keras_model`")
        return cls(model_file, _cut(input_arrays, output_arrays, input_shapes))

    @classmethod
    def from_session(cls, sess: Any, input_tensors: Sequence[Any], output_tensors: Sequence[Any]) -> TFLiteConverter:
        """Converts the part of a TensorFlow 1 session's graph between the tensors, with its variables as they are now."""
        import tensorflow as tf

        ends = [tensor.op.name for tensor in output_tensors]
        graph = tf.compat.v1.graph_util.convert_variables_to_constants(sess, sess.graph.as_graph_def(True), ends)
        inputs, outputs = ([it.name.removesuffix(":0") for it in side] for side in (input_tensors, output_tensors))
        return cls(graph, _cut(inputs, outputs, None))

    @classmethod
    def experimental_from_jax(
        cls, serving_funcs: Sequence[Callable[..., Any]], inputs: Sequence[Sequence[tuple[str, Any]]]
    ) -> TFLiteConverter:
        """Converts one JAX function, for a name and an example of each of its arguments."""
        if len(serving_funcs) != 1 or len(inputs) != 1:
            raise ValueError("give one function, and one list of its inputs")
        return cls(exported_with_names(serving_funcs[0], dict(inputs[0])))

    def convert(self) -> bytes:
        """The .tflite file. Other threads run meanwhile.

        Raises `ConverterError` if the model can't be converted, and `ValueError` if the settings contradict each other.
        """
        content, self.summary = convert_with_summary(self._model, self._translated())
        return content

    def _translated(self) -> Options:
        ops = {OpsSet(getattr(op, "value", op)) for op in self.target_spec.supported_ops}
        options: Options = {
            **self._selection,
            **self._quantization(ops),
            "allow_flex": OpsSet.SELECT_TF_OPS in ops,
            "allow_custom_ops": bool(self.allow_custom_ops),
            "disabled_rules": ["scale-into-dense"] if self._experimental_disable_fuse_mul_and_fc else [],
        }
        if "GPU" in self.target_spec.experimental_supported_backends:
            options["target"] = "gpu"
        return {**options, **self.options}

    def _quantization(self, ops: set[OpsSet]) -> Options:
        optimizations = {Optimize(getattr(choice, "value", choice)) for choice in self.optimizations}
        if Optimize.EXPERIMENTAL_SPARSITY in optimizations:
            raise ValueError("litemill writes dense weights: leave out `Optimize.EXPERIMENTAL_SPARSITY`")
        types = {type_name(dtype) for dtype in self.target_spec.supported_types}
        if unknown := types - {"float32", "float16", "int8", "int16"}:
            raise ValueError(f"`supported_types` can't hold {', '.join(sorted(unknown))}")
        has_float_ops = bool(ops & {OpsSet.TFLITE_BUILTINS, OpsSet.SELECT_TF_OPS, OpsSet.EXPERIMENTAL_STABLEHLO_OPS})
        asks_for_integers = bool(ops & {OpsSet.TFLITE_BUILTINS_INT8, _INT16X8}) or types == {"int8"}
        dataset: Any = getattr(self.representative_dataset, "input_gen", self.representative_dataset)

        options: Options = {}
        if not (optimizations or self.post_training_quantize):
            if asks_for_integers and not has_float_ops:
                raise ValueError("integer operators need `optimizations = [Optimize.DEFAULT]`")
        elif "float16" in types and "int8" not in types:
            options["quantize"] = "float16"
        elif dataset is not None or asks_for_integers:
            options["quantize"] = "int16x8" if _INT16X8 in ops else "int8"
            options["integer_only"] = asks_for_integers and (types == {"int8"} or not has_float_ops)
            if dataset is not None:
                options["calibration"] = dataset()
        else:
            options["quantize"] = "dynamic"
        if "quantize" in options and options["quantize"] != "float16":
            by_tensor = self._experimental_disable_per_channel_quantization_for_dense_layers
            options["per_tensor"] = bool(self._experimental_disable_per_channel or by_tensor)
        if self._experimental_full_integer_quantization_bias_type is not None:
            wanted, written = type_name(self._experimental_full_integer_quantization_bias_type), "int32"
            if wanted != ("int64" if _INT16X8 in ops else written):
                raise ValueError("biases are int32 with int8 activations, and int64 with int16 ones")
        if (name := type_name(self.inference_input_type or "float32")) != "float32":
            options["input_type"] = name
        if (name := type_name(self.inference_output_type or "float32")) != "float32":
            options["output_type"] = name
        return options


def _cut(inputs: Iterable[str] | None, outputs: Iterable[str] | None, shapes: _Shapes | None) -> Options:
    given = {name: shape for name, shape in (shapes or {}).items() if shape is not None}
    return {"inputs": _names(inputs), "outputs": _names(outputs), "shapes": given}


def _names(names: Iterable[str] | None) -> list[str]:
    """A set has no order, so it is sorted to give the same file each time."""
    if isinstance(names, str):
        return [names]
    return sorted(names) if isinstance(names, (set, frozenset)) else list(names or ())
