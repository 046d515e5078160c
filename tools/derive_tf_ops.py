#!/usr/bin/env python3
"""Derive crates/tf/src/registry/ops.tsv from the op registry of the installed TensorFlow.

The table has one line for each op, sorted by name so that it can be searched without being parsed. Its columns:

    name        Conv2D
    state       `stateful`, or nothing
    references  the positions of the inputs that take a reference variable
    outputs     `name=type`, where a type is a DataType number or the attribute that holds one;
                `type*N` is a run of as many as the attribute N says, `type[]` an attribute that lists types,
                and `&type` a reference
    defaults    `attribute=number`, for the attributes that the outputs name
    inputs      the type of each, as for outputs, if any names an attribute that the outputs don't
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

TABLE = Path(__file__).resolve().parent.parent / "crates/tf/src/registry/ops.tsv"


def term(arg: op_def_pb2.OpDef.ArgDef) -> str:
    kind = f"{arg.type_list_attr}[]" if arg.type_list_attr else arg.type_attr or str(arg.type)
    return f"{kind}*{arg.number_attr}" if arg.number_attr else kind


def attributes_of(args: Iterable[op_def_pb2.OpDef.ArgDef]) -> set[str]:
    return {name for arg in args for name in (arg.type_attr, arg.number_attr, arg.type_list_attr) if name}


def row(op: op_def_pb2.OpDef) -> str:
    named = {name for arg in op.output_arg for name in (arg.type_attr, arg.number_attr)}
    tell_more = attributes_of(op.input_arg) - attributes_of(op.output_arg)
    defaults = [attr for attr in op.attr if attr.name in named and attr.HasField("default_value")]
    columns = [
        op.name,
        "stateful" if op.is_stateful else "",
        " ".join(str(position) for position, arg in enumerate(op.input_arg) if arg.is_ref),
        " ".join(f"{arg.name}={'&' if arg.is_ref else ''}{term(arg)}" for arg in op.output_arg),
        " ".join(f"{attr.name}={attr.default_value.type or attr.default_value.i}" for attr in defaults),
        " ".join(map(term, op.input_arg)) if tell_more else "",
    ]
    return "\t".join(columns).rstrip()


def main() -> None:
    registry = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    ops = sorted((op for op in registry.op if not op.name.startswith(("_Mkl", "_Onednn"))), key=lambda op: op.name)
    TABLE.write_text("".join(row(op) + "\n" for op in ops))


if __name__ == "__main__":
    main()
