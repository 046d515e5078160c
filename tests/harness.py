"""Builds models with TensorFlow, converts them with the `litemill` command, and runs them on the real LiteRT.

Most tests need only `check`, which compares a function's converted form with TensorFlow's own answers.
"""

import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

ROOT = Path(__file__).resolve().parent.parent
LITEMILL = Path(os.environ.get("LITEMILL", ROOT / "target/debug/litemill")).resolve()
TOLERANCE = 1e-4


def floats(*shape, seed=0):
    """Normal float32 numbers that depend only on the shape and the seed."""
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(low, high, *shape, dtype=np.int32, seed=0):
    return np.random.default_rng([seed, *shape]).integers(low, high, shape).astype(dtype)


def litemill(*arguments, **options):
    """Runs the command, and gives its `CompletedProcess`."""
    return subprocess.run([LITEMILL, *arguments], capture_output=True, text=True, timeout=120, check=False, **options)


def convert(model, *arguments):
    """The converted form of the model at a path, or of a GraphDef."""
    done, content = _convert(model, arguments)
    assert done.returncode == 0, done.stderr
    return Converted(content)


def refusal(model, *arguments):
    """The error for a model, given as to `convert`, that must be refused."""
    done, content = _convert(model, arguments)
    assert (done.returncode, content) == (1, None), done.stderr
    return done.stderr


def _convert(model, arguments):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.tflite")
        if isinstance(model, tf.compat.v1.GraphDef):
            graph, model = model, Path(folder, "model.pb")
            model.write_bytes(graph.SerializeToString())
        done = litemill("convert", model, "-o", output, *arguments)
        return done, output.read_bytes() if output.exists() else None


class Converted:
    """A .tflite file on one interpreter, so that state carries over from call to call."""

    def __init__(self, content):
        self.content = content
        self.model = schema.ModelT.InitFromPackedBuf(content)
        self.interpreter = Interpreter(model_content=content, num_threads=1)

    @property
    def operators(self):
        """How often each operator occurs, by builtin name or custom code."""
        builtins = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
        names = [(code.customCode or b"").decode() or builtins[code.builtinCode] for code in self.model.operatorCodes]
        return Counter(names[op.opcodeIndex] for graph in self.model.subgraphs for op in graph.operators or [])

    def run(self, *inputs):
        """Calls the default signature by position, and gives the list of its outputs."""
        interpreter, inputs = self.interpreter, [np.asarray(value) for value in inputs]
        details = interpreter.get_input_details()
        for detail, value in zip(details, inputs, strict=True):
            if tuple(detail["shape"]) != value.shape:
                interpreter.resize_tensor_input(detail["index"], value.shape)
        interpreter.allocate_tensors()
        for detail, value in zip(details, inputs, strict=True):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        # The binding can't fetch a tensor without elements.
        return [
            np.empty(detail["shape"], detail["dtype"])
            if 0 in detail["shape"]
            else interpreter.get_tensor(detail["index"])
            for detail in interpreter.get_output_details()
        ]

    def call(self, signature="serving_default", /, **inputs):
        """Calls a signature by name, and gives the dict of its outputs."""
        return self.interpreter.get_signature_runner(signature)(**{name: np.asarray(x) for name, x in inputs.items()})


def assert_close(got, want, tolerance=TOLERANCE):
    """Shapes and types are equal, and floats agree within `tolerance` of the largest expected value."""
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape
    if want.dtype.kind in "OSU":
        assert got.astype("S").tolist() == want.astype("S").tolist()
        return
    assert got.dtype == want.dtype
    if want.dtype.kind in "fc":
        scale = max(float(np.abs(want[np.isfinite(want)]).max(initial=0)), 1e-2)
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)
    else:
        np.testing.assert_array_equal(got, want)


def trace(function, *calls, shapes=None):
    """Traces `function` for `calls`, which are lists of inputs. Sizes that differ among them are left open."""
    specs = []
    for at, values in enumerate(zip(*calls, strict=True)):
        tensors = [tf.constant(value) for value in values]
        sizes = zip(*(tensor.shape for tensor in tensors), strict=False)
        shape = shapes[at] if shapes else [size[0] if len(set(size)) == 1 else None for size in sizes]
        specs.append(tf.TensorSpec(shape, tensors[0].dtype, f"x{at}"))

    def named(*inputs):
        return [tf.identity(y, f"y{at}") for at, y in enumerate(tf.nest.flatten(function(*inputs)))]

    return tf.function(named, autograph=False).get_concrete_function(*specs)


def frozen(concrete):
    """The GraphDef of what `trace` gave, and the arguments that name its inputs and outputs."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    inputs = [spec.name for spec in concrete.structured_input_signature[0]]
    outputs = [f"y{at}" for at in range(len(concrete.outputs))]
    if concrete.captured_inputs:
        concrete = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    arguments = ["--outputs", ",".join(outputs), *(["--inputs", ",".join(inputs)] if inputs else [])]
    return concrete.graph.as_graph_def(), *arguments


def check(function, *inputs, also=(), shapes=None, arguments=(), tolerance=TOLERANCE):
    """Converts `function`, and compares it with TensorFlow on `inputs`, then on each list of inputs in `also`.

    Sizes that differ among the calls are open; `shapes` gives each input's shape instead. Returns the `Converted`.
    """
    calls = [inputs, *also]
    concrete = trace(function, *calls, shapes=shapes)
    converted = convert(*frozen(concrete), *arguments)
    for call in calls:
        expected = concrete(*map(tf.constant, call))
        for got, want in zip(converted.run(*call), expected, strict=True):
            assert_close(got, want.numpy(), tolerance)
    return converted


def check_open(function, *inputs, also=(), **options):
    """`check`s with fixed sizes, and then with every size open, which is when `also` applies."""
    check(function, *inputs, **options)
    return check(function, *inputs, also=also, shapes=[[None] * np.ndim(x) for x in inputs], **options)


def refused(function, *inputs, shapes=None, arguments=()):
    """The error for a `function` that must be refused."""
    return refusal(*frozen(trace(function, inputs, shapes=shapes)), *arguments)
