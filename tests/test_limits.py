"""What `docs/limits.md` states: a small file that describes a huge job costs little memory and time."""

import io
import json
import subprocess
import tarfile
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from harness import LITEMILL, convert, frozen, trace
from test_tflite_input import by_tensorflow, packed

CAPS = ["prlimit", f"--data={2 << 30}", "--cpu=20"]
COMMANDS = ["convert {} -o out.bin", "run {} -o out.npz", "verify {0} {0}", "inspect {}"]
T = "tensor<f32>"
PLACEHOLDER = """versions { producer: 1000 } node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape {} } } }"""


def capped(command, path):
    """The exit status, and all that was said."""
    words = [*CAPS, LITEMILL, *command.format(path.name).split()]
    done = subprocess.run(words, cwd=path.parent, capture_output=True, text=True, timeout=300, check=False)
    return done.returncode, done.stderr + done.stdout


def assert_refused(path, cause, commands=COMMANDS):
    for command in commands:
        status, said = capped(command, path)
        # For `inspect`, what stops a conversion is a finding and no failure.
        assert status in ((0, 1) if command.startswith("inspect") else (1,)) and cause in said, (command, status, said)


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def graph_def(calls):
    """A graph that calls `f0`, where `calls[i]` lists the functions that `fi` calls one after the other."""

    def function(at, callees):
        values = ["x", *(f"n{step}:y:0" for step in range(len(callees)))]
        nodes = [f'node_def {{ name: "n{i}" op: "f{to}" input: "{values[i]}" }}' for i, to in enumerate(callees)]
        ends = 'input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT }'
        result = f'ret {{ key: "y" value: "{values[-1]}" }}'
        return f'function {{ signature {{ name: "f{at}" {ends} }} {" ".join(nodes)} {result} }}'

    functions = " ".join(function(at, callees) for at, callees in enumerate(calls))
    return f'{PLACEHOLDER} node {{ name: "y" op: "f0" input: "x" }} library {{ {functions} }}'


def module(calls):
    """As `graph_def`, in StableHLO."""

    def function(at, callees):
        lines = [f"%{i + 1} = func.call @f{to}(%{i}) : ({T}) -> {T}" for i, to in enumerate(callees)]
        lines += [f"%y = stablehlo.negate %{len(callees)} : {T}", f"return %y : {T}"]
        return f"func.func {'private' * (at > 0)} @f{at}(%0: {T}) -> {T} {{\n" + "\n".join(lines) + "\n}"

    return "\n".join(function(at, callees) for at, callees in enumerate(calls))


def tflite(calls):
    """As `graph_def`, with a branch for each call."""
    model = schema.ModelT.InitFromPackedBuf(by_tensorflow(tf.logical_not, [True]))
    model.operatorCodes[0].builtinCode = model.operatorCodes[0].deprecatedBuiltinCode = schema.BuiltinOperator.IF
    model.signatureDefs, tensor = [], model.subgraphs[0].tensors[0]

    def call(step, to):
        options = schema.IfOptionsT(thenSubgraphIndex=to, elseSubgraphIndex=to)
        kind = schema.BuiltinOptions.IfOptions
        return schema.OperatorT(
            inputs=[step, step], outputs=[step + 1], builtinOptionsType=kind, builtinOptions=options
        )

    model.subgraphs = [
        schema.SubGraphT([tensor] * (len(to) + 1), [0], [len(to)], [call(*each) for each in enumerate(to)])
        for to in calls
    ]
    return packed(model)


DOUBLING = [*([at + 1] * 2 for at in range(50)), []]
DEEP = [*([at + 1] for at in range(3000)), []]


@pytest.mark.parametrize(
    ("name", "write", "calls", "cause"),
    [
        ("model.pbtxt", graph_def, DOUBLING, "limit of 4000000 nodes"),
        ("model.pbtxt", graph_def, DEEP, "more than 200 deep"),
        ("model.pbtxt", graph_def, [[1], [0, 0]], "calls itself"),
        ("model.pbtxt", graph_def, [list(range(12))] * 12, "calls itself"),
        ("model.mlir", module, DOUBLING, "limit of 4000000 nodes"),
        ("model.mlir", module, DEEP, "more than 200 deep"),
        ("model.mlir", module, [[1], [0, 0]], "recursion"),
        ("model.tflite", tflite, DOUBLING, "limit of work"),
        ("model.tflite", tflite, DEEP, "more than 200 deep"),
        ("model.tflite", tflite, [[1], [0, 0]], "recursive"),
    ],
)
def test_calls_that_multiply_nest_or_recurse(tmp_path, name, write, calls, cause):
    # Inspecting a .tflite file follows no call.
    commands = [*COMMANDS[: 3 if write is tflite else 4], "opt {} --lower-stablehlo --lower-tf --inline"]
    assert_refused(written(tmp_path / name, write(calls)), cause, commands[: 1 if "work" in cause else None])


@pytest.mark.parametrize("flag", ["--inline", "--tf-inline"])
def test_each_pass_that_inlines_counts_first(tmp_path, flag):
    assert_refused(written(tmp_path / "model.mlir", module(DOUBLING)), "4000000 nodes", ["opt {} " + flag])


@pytest.mark.parametrize(("name", "write"), [("model.pbtxt", graph_def), ("model.mlir", module)])
def test_calls_just_within_the_limit_of_nesting_convert(tmp_path, name, write):
    calls = [*DEEP[:198], []]
    assert convert(written(tmp_path / name, write(calls))).run(np.float32(2))[0] == (-2 if write is module else 2)


def test_nested_loops(tmp_path):
    body = f"%y40 = stablehlo.negate %x40 : {T}"
    for at in reversed(range(40)):
        body = f"""%y{at}:2 = stablehlo.while(%x{at + 1} = %x{at}, %p{at + 1} = %p{at}) : {T}, tensor<i1>
            cond {{ stablehlo.return %p{at + 1} : tensor<i1> }}
            do {{ {body}\nstablehlo.return %y{at + 1}, %p{at + 1} : {T}, tensor<i1> }}"""
    text = f"func.func @main(%x0: {T}, %p0: tensor<i1>) -> {T} {{ {body}\nreturn %y0 : {T} }}"
    assert_refused(written(tmp_path / "model.mlir", text), "limit of work", COMMANDS[:1])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("model.pbtxt", "node { " + "a { " * 100_000),
        ("model.mlir", "module attributes {a = " + "[" * 100_000),
        ("model.mlir", "module { " + '"a.b"() ({ ' * 100_000),
        ("model.mlir", "func.func @f(%x: " + "tuple<" * 100_000 + ">" * 100_000 + ") { " + "module {" * 100_000),
    ],
    ids=["messages", "lists", "regions", "types"],
)
def test_text_that_nests(tmp_path, name, text):
    assert_refused(written(tmp_path / name, text), "nest", [*COMMANDS, "opt {}"])


def keras_file(path, change):
    """A Keras file whose configuration is what `change` makes of that of a model without weights."""
    x = keras.Input((2,), name="x")
    layer = keras.layers.ReLU(name="layer")
    keras.Model(x, layer(layer(x))).save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["config.json"] = change(members["config.json"].decode())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def nested(wrap):
    def change(text):
        layer = json.loads(text)
        for _ in range(30):
            layer = wrap(json.loads(text), layer)
        return json.dumps(layer)

    return change


def called_twice(outer, inner):
    layers = outer["config"]["layers"]
    layers[1] = {**inner, "name": "layer", "inbound_nodes": layers[1]["inbound_nodes"]}
    return outer


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (nested(called_twice), "limit of 4000000 nodes"),
        (nested(lambda _, inner: {"class_name": "Bidirectional", "config": {"layer": inner}}), "nests one"),
        (lambda _: "[" * 100_000, "recursion limit"),
        (lambda text: text + " " * (300 << 20), "expands"),
    ],
    ids=["calls", "wrappers", "json", "spaces"],
)
def test_keras_files(tmp_path, change, cause):
    assert_refused(keras_file(tmp_path / "model.keras", change), cause)


def huge_graph_def(size):
    dims = f"dim {{ size: {size} }}" * 2
    return f"""{PLACEHOLDER} node {{ name: "c" op: "Const" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
        attr {{ key: "value" value {{ tensor {{ dtype: DT_FLOAT tensor_shape {{ {dims} }} float_val: 2 }} }} }} }}
        node {{ name: "y" op: "AddV2" input: "x" input: "c" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}"""


def huge_module(size):
    ty = f"tensor<{size}x{size}xf32>"
    return f"""func.func @main(%x: {T}) -> {ty} {{ %c = stablehlo.constant dense<2.0> : {ty}
        %b = stablehlo.broadcast_in_dim %x, dims = [] : ({T}) -> {ty}
        %y = stablehlo.add %b, %c : {ty}\nreturn %y : {ty} }}"""


@pytest.mark.parametrize("size", [16_000, 1_000_000])
@pytest.mark.parametrize(("name", "write"), [("model.pbtxt", huge_graph_def), ("model.mlir", huge_module)])
def test_a_huge_constant_of_one_value_stays_a_few_bytes(tmp_path, name, write, size):
    path = written(tmp_path / name, write(size))
    for flags in ["--to stablehlo", "--to graphdef", "--quantize dynamic", ""]:
        status, said = capped("convert {} -o out.bin " + flags, path)
        assert status == 0 and (tmp_path / "out.bin").stat().st_size < 4000, said
    for model in (path, tmp_path / "out.bin"):
        assert [capped(command, model)[0] for command in ("inspect {}", "opt {}")] == [0, 0]
        if size > 16_000:
            np.save(tmp_path / "x.npy", np.float32(1))
            assert_refused(model, "limit of 8 GiB", ["run {} --data x.npy -o out.npz", "verify {} out.bin"])


def test_a_constant_that_must_be_written_out(tmp_path):
    text = "func.func @main() { %c = mill.const dense<1.0> : tensor<16000x16000xf32>\nreturn }"
    assert_refused(written(tmp_path / "model.mlir", text), "limit of 128 MiB", [*COMMANDS, "opt {}"])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + tf.reduce_sum(tf.cast(tf.range(2_000_000_000), tf.float32)),
        lambda x: x + tf.tile([[1.0, 2.0]], [40_000, 20_000]),
        lambda x: x + tf.one_hot([1, 2], 1_000_000_000),
        lambda x: x + tf.pad([1.0], [[0, 2_000_000_000]]),
    ],
    ids=["range", "tile", "one-hot", "pad"],
)
def test_what_would_grow_is_not_folded(tmp_path, function):
    graph, *_ = frozen(trace(function, [np.float32(1)]))
    status, said = capped("convert {} -o out.bin", written(tmp_path / "model.pb", graph.SerializeToString()))
    assert status == 0 and (tmp_path / "out.bin").stat().st_size < 4000, said


def test_a_tflite_tensor_larger_than_its_buffer(tmp_path):
    model = schema.ModelT.InitFromPackedBuf(by_tensorflow(lambda x: x + [1.0, 2.0], [np.float32([1, 2])]))
    for tensor in model.subgraphs[0].tensors:
        tensor.shape = [2_000_000_000] * 2
    assert_refused(written(tmp_path / "model.tflite", packed(model)), "damaged", [*COMMANDS[:3], "opt {}"])


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, chunks in members:
            with archive.open(name, "w", force_zip64=True) as member:
                member.writelines(chunks)
    return path


def test_archives(tmp_path):
    many = [(f"{at}", []) for at in range(10_001)]
    assert_refused(zipped(tmp_path / "many.zip", many), "more than 10000 files", COMMANDS[:1])
    assert_refused(zipped(tmp_path / "deep.zip", [("a/" * 1000 + "b", [])]), "nest more than 32")
    assert_refused(zipped(tmp_path / "large.zip", [("a", [bytes(1 << 20)] * 300)]), "expands", COMMANDS[:1])
    with tarfile.open(tmp_path / "name.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a" * (300 << 20)))
    assert_refused(tmp_path / "name.tar.gz", "expands", COMMANDS[:1])


@pytest.mark.parametrize(
    ("header", "cause"), [(b"\1\0\x64\0" + b"{" * 100, "damaged"), (b"\2\0\xff\xff\xff\xff", "limit of 10000 bytes")]
)
def test_an_array_s_header(tmp_path, header, cause):
    written(tmp_path / "x.npy", b"\x93NUMPY" + header)
    assert_refused(written(tmp_path / "model.pbtxt", graph_def([[]])), cause, ["run {} --data x.npy -o out.npz"])


@pytest.mark.parametrize(
    ("descr", "shape", "megabytes", "cause"),
    [
        ("<f4", (1 << 40, 1 << 40), 0, "limit of 4 GiB"),
        ("<f4", (1 << 29,), 0, "truncated"),
        ("<f4", (300 << 18,), 300, "expands"),
        ("<f4", (1 << 60, 0), 0, "limit of 4 GiB"),
        ("|S0", (1 << 26,), 0, "no width"),
    ],
)
def test_arrays(tmp_path, descr, shape, megabytes, cause):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": descr, "fortran_order": False, "shape": shape})
    zipped(tmp_path / "data.npz", [("x.npy", [header.getvalue(), *[bytes(1 << 20)] * megabytes])])
    commands = ["convert {} --quantize int8 --calibration data.npz", "run {} --data data.npz -o out.npz"]
    assert_refused(written(tmp_path / "model.pbtxt", graph_def([[]])), cause, commands)
