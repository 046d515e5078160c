"""Builds TensorFlow 1 graphs and SavedModels for the tests of what litemill reads."""

import contextlib

import tensorflow as tf
from harness import assert_close, convert

v1 = tf.compat.v1


@contextlib.contextmanager
def session():
    """A session on a new graph, whose control flow is TensorFlow 1's Switch and Merge."""
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as opened:
            yield opened
    finally:
        v1.enable_control_flow_v2()


def check_graph(opened, inputs, outputs, *calls, arguments=()):
    """Converts the session's graph between two lists of tensors, and compares them on each list of values."""
    names = [",".join(tensor.name for tensor in side) for side in (inputs, outputs)]
    converted = convert(opened.graph_def, "--inputs", names[0], "--outputs", names[1], *arguments)
    for call in calls:
        expected = opened.run(outputs, dict(zip(inputs, call, strict=True)))
        for got, want in zip(converted.run(*call), expected, strict=True):
            assert_close(got, want)
    return converted


def save_session(opened, path, signatures, *, tags=("serve",), as_text=False, **options):
    """Writes a TensorFlow 1 SavedModel. `signatures` maps keys to a dict of inputs and one of outputs."""
    describe = v1.saved_model.build_tensor_info
    definitions = {
        key: v1.saved_model.build_signature_def(*({name: describe(x) for name, x in side.items()} for side in sides))
        for key, sides in signatures.items()
    }
    builder = v1.saved_model.Builder(str(path))
    builder.add_meta_graph_and_variables(opened, list(tags), definitions, **options)
    builder.save(as_text=as_text)
    return path


def save_functions(module, path, options=None, **signatures):
    """Saves `module` with signatures that are each a function, followed by the specs of its arguments."""
    traced = {
        key: tf.function(function, autograph=False).get_concrete_function(*specs)
        for key, (function, *specs) in signatures.items()
    }
    tf.saved_model.save(module, str(path), signatures=traced, options=options)
    return path


def check_saved(path, *calls):
    """Compares each call, a signature's key and a dict of inputs, with the model as TensorFlow loads it."""
    converted, loaded = convert(path), tf.saved_model.load(str(path))
    for key, inputs in calls:
        expected = loaded.signatures[key](**{name: tf.constant(value) for name, value in inputs.items()})
        got = converted.call(key, **inputs)
        assert got.keys() == expected.keys()
        for name, want in expected.items():
            assert_close(got[name], want.numpy())
    return converted


def names(converted):
    """The names of the default signature's inputs and of its outputs, in the file's order."""
    signature, graph = converted.model.signatureDefs[0], converted.model.subgraphs[0]
    sides = [(signature.inputs, graph.inputs), (signature.outputs, graph.outputs)]
    return [
        [{entry.tensorIndex: entry.name.decode() for entry in entries}[tensor] for tensor in tensors]
        for entries, tensors in sides
    ]
