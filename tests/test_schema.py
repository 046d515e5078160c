"""Our declaration of the .tflite schema has the numbers of the one that LiteRT ships."""

import inspect
import re
from pathlib import Path

import pytest
from ai_edge_litert import schema_py_generated as litert

SCHEMA = Path(__file__).parents[1] / "crates/tflite/src/schema"
UNIONS = ("BuiltinOptions", "BuiltinOptions2", "QuantizationDetails", "SparseIndexVector")
WRITERS = {
    "bool": "Bool",
    "i8": "Int8",
    "i32": "Int32",
    "u32": "Uint32",
    "i64": "Int64",
    "u64": "Uint64",
    "f32": "Float32",
}


def declarations(file, pattern):
    return re.findall(pattern, re.sub(r"//.*", "", (SCHEMA / file).read_text()), re.DOTALL)


ENUMERATIONS = declarations("enums.rs", r"(\w+): (\w+) \{(.*?)\}")
OPTIONS = declarations("options.rs", r"(\d+) => \w+\((\w+)\) \{(.*?)\}")
TABLES = declarations("mod.rs", r"(\w+) \{(\s*\d.*?)\}") + [(name, body) for _, name, body in OPTIONS]


def test_every_declaration_is_found():
    assert len(ENUMERATIONS) >= 5
    assert len(OPTIONS) == (SCHEMA / "options.rs").read_text().count("=>")
    assert {"Model", "Tensor", "Buffer", "TensorMap"} <= {name for name, _ in TABLES}


@pytest.mark.parametrize(("name", "scalar", "body"), ENUMERATIONS, ids=[name for name, *_ in ENUMERATIONS])
def test_enumeration(name, scalar, body):
    ours = {member: int(number) for member, number in re.findall(r"(\w+) = (\d+)", body)}
    assert ours
    assert ours == {member: getattr(getattr(litert, name), member) for member in ours}


def test_option_tags():
    ours = {name: int(tag) for tag, name, _ in OPTIONS}
    assert ours == {name: tag for union in UNIONS for name, tag in vars(getattr(litert, union)).items() if name in ours}


@pytest.mark.parametrize(("table", "body"), TABLES, ids=[name for name, _ in TABLES])
def test_table(table, body):
    scalars = {name: scalar for name, scalar, _ in ENUMERATIONS}
    fields = re.findall(r"(\d+) (?:r#)?(\w+): ([\w<>]+)(?: = ([\w:]+))?", body)
    assert len(fields) == body.count(": ")
    for slot, field, kind, default in fields:
        adder = f"{table}Add{field.title().replace('_', '')}"
        if kind in UNIONS:
            adder, writer = adder + "Type", "Uint8"
        else:
            writer = WRITERS.get(scalars.get(kind, kind), "UOffsetTRelative")
        if default == "true":
            default = 1
        elif "::" in default:
            enumeration, member = default.split("::")
            default = getattr(getattr(litert, enumeration), member)
        theirs = re.search(r"Prepend(\w+)Slot\((\d+), .*, (\S+)\)", inspect.getsource(getattr(litert, adder)))
        assert (theirs[1], theirs[2], float(theirs[3])) == (writer, slot, float(default or 0)), field
