"""What litemill assumes of TensorFlow's operators agrees with TensorFlow's own registry."""

import re
import runpy

import tensorflow as tf
from harness import ROOT
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

REGISTRY = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())).op
TYPES = {"I32": tf.int32, "I64": tf.int64, "F32": tf.float32, "C64": tf.complex64}


def test_the_table_of_operators_is_the_registry_s():
    tool = runpy.run_path(str(ROOT / "tools/derive_tf_ops.py"))
    table = {line.partition("\t")[0]: line for line in tool["TABLE"].read_text().splitlines()}
    shared = [op for op in REGISTRY if op.name in table]
    assert len(shared) > 1000
    assert [tool["row"](op) for op in shared] == [table[op.name] for op in shared]


def literal(text):
    """The value of a Rust literal, or `None` for another expression."""
    if number := re.fullmatch(r"(?:Float\()?(-?[\d.]+(?:e-?\d+)?)(?:[iuf]\d+|usize)?\)?", text):
        return float(number[1])
    if text.startswith("DType::"):
        return TYPES[text.removeprefix("DType::")].as_datatype_enum
    return text.strip('"').encode() if text.startswith('"') else {"true": True, "false": False}.get(text)


def test_a_stripped_attribute_gets_tensorflow_s_default():
    """Each default that a file of lowerings spells out must be that of an operator which the file names."""
    uses = re.compile(
        r'(?:attr_or|text_or|cast_to_attr)\((?:\w+, )?"(\w+)", ([^,()]+(?:\([^()]*\))?)\)|flag\("(\w+)"\)'
    )
    checked, wrong = 0, []
    for file in (ROOT / "crates/tf/src/lower").rglob("*.rs"):
        source = file.read_text()
        named = set(re.findall(r"\w+", source))
        attributes = [it for op in REGISTRY if op.name in named for it in op.attr if it.HasField("default_value")]
        for name, text, flag in uses.findall(source):
            ours = False if flag else literal(text)
            values = [it.default_value for it in attributes if it.name == (name or flag)]
            theirs = [getattr(value, value.WhichOneof("value")) for value in values]
            if ours is not None and theirs:
                checked += 1
                if not any(it == ours or (isinstance(it, float) and abs(it - ours) < 1e-6 * abs(it)) for it in theirs):
                    wrong.append((file.name, name or flag, ours, theirs))
    assert checked > 80
    assert not wrong
