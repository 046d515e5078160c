"""The kinds of input that once crashed or stalled a target of `fuzz/`."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from harness import convert
from test_limits import assert_refused, written
from test_tflite_input import by_tensorflow, packed


@pytest.fixture
def addition():
    return schema.ModelT.InitFromPackedBuf(by_tensorflow(tf.add, [np.float32(1)] * 2))


def test_a_builtin_that_is_newer_than_the_table_of_kernels_is_carried(addition, tmp_path):
    [code], [operator] = addition.operatorCodes, addition.subgraphs[0].operators
    code.builtinCode, code.deprecatedBuiltinCode = schema.BuiltinOperator.STABLEHLO_ADD, 127
    operator.builtinOptionsType, operator.builtinOptions = 0, None
    assert convert(written(tmp_path / "model.tflite", packed(addition))).operators == {"STABLEHLO_ADD": 1}


def test_a_huge_state(addition, tmp_path):
    graph = addition.subgraphs[0]
    state, graph.inputs, addition.signatureDefs = graph.tensors[graph.inputs[1]], graph.inputs[:1], []
    state.isVariable, state.shape = True, [1 << 30]
    assert_refused(written(tmp_path / "model.tflite", packed(addition)), "limit of", ["run {} -o out.npz"])
