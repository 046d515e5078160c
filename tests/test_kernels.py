"""Every core operator, in every type and form, gives the evaluator's results on LiteRT; and every kernel is tried.

The models run on the newest release and on the oldest that we support.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as schema

ROOT = Path(__file__).resolve().parent.parent
BUILTINS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
# These need state, regions or chance, so tests against TensorFlow run them: most are in `test_runtime_limits.py`.
RUN_ELSEWHERE = {
    *("IF", "WHILE", "CALL_ONCE", "CUSTOM", "VAR_HANDLE", "HASHTABLE", "HASHTABLE_IMPORT", "HASHTABLE_FIND"),
    *("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL", "NON_MAX_SUPPRESSION_V5"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
}
# The runtime may stop on these, but not give other numbers: an open size of 0, and for an unranked tensor, a rank above
# 6 or one that its kernel lacks.
MAY_STOP = re.compile(
    r"-Emptied$|^matmul_of_empty-.*-(AllOpen|Unranked)$"
    r"|(rank_[789]|alternating|^(softmax|normalize).*_2|^dense_3"
    r"|^lrn_|_1_of_[24]|^scatter_nd_element|^segment_one_id|^non_zero_scalar|^dynamic_sum).*-Unranked$"
)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    command = ["cargo", "run", "--quiet", "--example", "sweep", folder]
    index = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
    (folder / "index.jsonl").write_text(index)
    return folder, [json.loads(line) for line in index.splitlines()]


@pytest.mark.parametrize("python", [sys.executable, ROOT / ".venv/oldest-runtime/bin/python"], ids=["newest", "oldest"])
def test_results_are_the_evaluators(sweep, python):
    folder, entries = sweep
    command = [python, ROOT / "tests/run_sweep.py", folder]
    assert sum("calls" in entry for entry in entries) > 5000
    faults = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [fault for fault in faults if " gave " in fault or not MAY_STOP.search(fault.split()[0])] == []


def test_only_strings_and_double_or_complex_numbers_are_refused(sweep):
    refused = [entry for entry in sweep[1] if "refusal" in entry]
    assert all("help:" in entry["refusal"] for entry in refused)
    refused = [entry for entry in refused if "--shape" not in entry["refusal"] or entry["form"] != "Unranked"]
    expected = {"string", "float64", "complex64", "complex128"}
    assert [entry for entry in refused if entry["dtype"] not in expected and "128" not in entry["case"]] == [
        entry for entry in refused if entry["name"] == "cast_to_float64-uint64-Fixed"
    ]


def test_every_kernel_of_the_table_is_run(sweep):
    folder, entries = sweep
    untried = {(entry["builtin"], entry["dtype"]) for entry in entries if "builtin" in entry}
    for entry in (entry for entry in entries if "calls" in entry):
        model = schema.Model.GetRootAs((folder / f"{entry['name']}.tflite").read_bytes())
        codes = (BUILTINS[model.OperatorCodes(at).BuiltinCode()] for at in range(model.OperatorCodesLength()))
        if not any((builtin, entry["dtype"]) in untried for builtin in codes):
            continue
        graph, dtype = model.Subgraphs(0), getattr(schema.TensorType, entry["dtype"].upper())
        for operator in map(graph.Operators, range(graph.OperatorsLength())):
            inputs = [operator.Inputs(at) for at in range(operator.InputsLength())]
            tensors = inputs + [operator.Outputs(at) for at in range(operator.OutputsLength())]
            if any(graph.Tensors(tensor).Type() == dtype for tensor in tensors if tensor >= 0):
                untried.discard((BUILTINS[model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()], entry["dtype"]))
    assert sorted(kernel for kernel in untried if kernel[0] not in RUN_ELSEWHERE) == []
