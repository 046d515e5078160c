"""`litemill inspect`, and its report in a real browser."""

import json
import shutil
from collections import Counter

import flatbuffers
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from harness import Converted, floats, frozen, litemill, trace
from playwright.sync_api import expect, sync_playwright

MARKUP = "</script><script>window.ran=1</script><!--<img src=x onerror='window.ran=1'>&amp;\x1b[31m"


def saved(folder, function, *inputs, shapes=None):
    """The path of `function` as a frozen graph, and the arguments that name its inputs and outputs."""
    graph, *arguments = frozen(trace(function, inputs, shapes=shapes))
    (folder / "model.pb").write_bytes(graph.SerializeToString())
    return folder / "model.pb", *arguments


def succeed(*arguments):
    done = litemill(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def inspect(*arguments):
    return json.loads(succeed("inspect", "--json", *arguments))


def edited(path, edit):
    """Rewrites the .tflite file at `path` after `edit` has changed its tables."""
    model, builder = schema.ModelT.InitFromPackedBuf(path.read_bytes()), flatbuffers.Builder()
    edit(model)
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


def network(x):
    x = tf.nn.relu(tf.nn.conv2d(x, floats(3, 3, 3, 16), 1, "SAME", name="first"))
    x = tf.nn.depthwise_conv2d(x, floats(3, 3, 16, 1), [1, 2, 2, 1], "SAME", name="second")
    return tf.sin(tf.matmul(tf.reshape(x, [-1, 256]), floats(256, 10) / 400, name="last"))


@pytest.fixture
def model(tmp_path):
    return saved(tmp_path, network, floats(1, 8, 8, 3))


@pytest.fixture
def converted(model, tmp_path):
    succeed("convert", *model, "-o", tmp_path / "model.tflite")
    return tmp_path / "model.tflite"


@pytest.fixture
def int8(tmp_path):
    np.savez(tmp_path / "samples.npz", x0=floats(16, 8, 8, 3))
    return "--quantize", "int8", "--calibration", tmp_path / "samples.npz"


def test_figures_agree_with_a_count_by_hand(model):
    found = inspect(*model)
    layers = {layer["operator"]: layer for layer in found["file"]["subgraphs"][0]["layers"]}
    work = {"CONV_2D": 64 * 16 * 27, "DEPTHWISE_CONV_2D": 16 * 16 * 9, "FULLY_CONNECTED": 2560}
    assert {name: layer["multiply_adds"] for name, layer in layers.items() if layer["multiply_adds"]} == work
    assert found["file"]["multiply_adds"] == sum(work.values())
    assert layers["CONV_2D"]["constant_bytes"] == 4 * (27 * 16 + 16)
    assert found["file"]["peak_activation_bytes"] == 4 * (64 * 16 + 16 * 16)
    assert found["source_operators"]["Conv2D"] == 1
    assert [(it["name"], it["dtype"], it["shape"]) for it in found["signatures"][0]["outputs"]] == [
        ("y0", "float32", [1, 10])
    ]


@pytest.mark.parametrize(
    ("function", "shapes", "expected"),
    [
        (lambda x, y: tf.matmul(x, y, transpose_a=True), [(2, 5, 3), (2, 5, 7)], 2 * 3 * 5 * 7),
        (lambda x: tf.nn.conv2d_transpose(x, floats(3, 3, 5, 2), [1, 8, 8, 5], 2), [(1, 4, 4, 2)], 16 * 90),
        (lambda x: tf.nn.conv3d(x, floats(2, 2, 2, 3, 4), [1] * 5, "VALID"), [(1, 3, 3, 3, 3)], 8 * 96),
    ],
)
def test_multiply_adds(tmp_path, function, shapes, expected):
    assert inspect(*saved(tmp_path, function, *(floats(*it) for it in shapes)))["file"]["multiply_adds"] == expected


def test_multiply_adds_are_those_of_one_call(tmp_path):
    function = trace(lambda x: x @ floats(4, 5), [floats(1, 4)])
    tf.saved_model.save(tf.Module(), tmp_path, {"a": function, "b": function})
    assert inspect(tmp_path)["file"]["multiply_adds"] == 20


def test_a_source_model_shows_the_file_that_it_converts_to(model, converted):
    planned, read = inspect(*model), inspect(converted)
    assert (planned["file"], planned["signatures"]) == (read["file"], read["signatures"])
    assert read["source_operators"] is None
    assert read["file"]["bytes"] == converted.stat().st_size
    counts = Counter({it["operator"]: it["count"] for it in read["file"]["operators"]})
    assert counts == Converted(converted.read_bytes()).operators


def test_a_file_of_tensorflows_converter(tmp_path):
    concrete = trace(network, [floats(1, 8, 8, 3)], shapes=[[None, 8, 8, 3]])
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete])
    converter.optimizations, converter.target_spec.supported_types = [tf.lite.Optimize.DEFAULT], [tf.float16]
    (tmp_path / "theirs.tflite").write_bytes(converter.convert())
    found = inspect(tmp_path / "theirs.tflite")
    assert found["signatures"][0]["inputs"][0]["shape"] == [None, 8, 8, 3]
    [dense] = [it for it in found["file"]["subgraphs"][0]["layers"] if it["operator"] == "FULLY_CONNECTED"]
    assert (dense["precision"], dense["constant_bytes"]) == ("float32 with float16 weights", 2 * 2560)
    assert found["file"]["peak_activation_bytes"] == 4 * (64 * 16 + 16 * 16)
    assert "Open sizes count as 1" in succeed("inspect", tmp_path / "theirs.tflite")


def test_obstacles_of_every_step_are_listed_together(tmp_path):
    def function(x, wide):
        return tf.linalg.svd(x, compute_uv=False, name="values"), tf.exp(wide, name="precise")

    arguments = saved(tmp_path, function, floats(3, 3), np.ones(3))
    found = inspect(*arguments)
    assert {(it["operator"], it["node"]) for it in found["obstacles"]} == {("Svd", "values"), ("Exp", "precise")}
    assert found["signatures"][0]["inputs"][1]["dtype"] == "float64"
    assert "What stops its conversion" in succeed("inspect", *arguments)
    assert inspect(*arguments, "--allow-flex")["obstacles"] == []


def test_damaged_files_are_refused(converted):
    content = converted.read_bytes()
    for edit in [
        lambda model: setattr(model.subgraphs[0].operators[0], "inputs", [999]),
        lambda model: setattr(model.subgraphs[0].operators[0], "opcodeIndex", 99),
        lambda model: setattr(model.subgraphs[0].tensors[0], "buffer", 99),
        lambda model: setattr(model.signatureDefs[0], "subgraphIndex", 1),
    ]:
        converted.write_bytes(content)
        edited(converted, edit)
        done = litemill("inspect", converted)
        assert (done.returncode, "damaged" in done.stderr) == (1, True), done.stderr


def test_a_report_replaces_neither_model(model, converted, tmp_path):
    before = converted.read_bytes()
    assert litemill("inspect", converted, "--report", converted).returncode == 1
    assert litemill("convert", *model, "-o", converted, "--report", converted).returncode == 1
    assert litemill("convert", *model, "-o", "new", "--report", "./new", cwd=tmp_path).returncode == 1
    assert litemill("convert", *model, "-o", tmp_path / "new", "--report", tmp_path / "no/page.html").returncode == 1
    assert converted.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.pb", "model.tflite"]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions(shell):
    assert "allow-flex" in succeed("completions", shell)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "the report's tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def report(browser, tmp_path):
    """Runs a command with `--report`, and opens the page, which must raise no error and ask for no other file."""
    path, page, complaints = tmp_path / "report.html", browser.new_page(offline=True), []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))

    def opened(*arguments):
        succeed(*arguments, "--report", path)
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert not complaints


def test_the_report_of_a_quantized_model(report, model, int8, tmp_path):
    page = report("convert", *model, *int8, "--keep-float", "last", "-o", tmp_path / "model.tflite")
    expect(page.locator("#float")).to_contain_text("FULLY_CONNECTED")
    expect(page.locator("#float")).not_to_contain_text("CONV_2D")
    assert page.locator("#error circle").count() >= 3
    page.locator("#size table button").first.click()
    expect(page.locator("#details")).to_contain_text("2.56 k multiply-adds")
    page.locator(".node", has_text="DEPTHWISE_CONV_2D").click()
    expect(page.locator("#details")).to_contain_text("padding: SAME stride_w: 2")


def test_the_report_of_a_model_that_does_not_convert(report, tmp_path):
    page = report("inspect", *saved(tmp_path, lambda x: tf.linalg.svd(x, compute_uv=False), floats(3, 3)))
    expect(page.locator("#obstacles")).to_contain_text("Svd")


def test_names_stay_text(report, converted):
    def rename(model):
        model.signatureDefs[0].signatureKey = model.subgraphs[0].name = model.description = MARKUP
        model.operatorCodes[0].builtinCode, model.operatorCodes[0].customCode = schema.BuiltinOperator.CUSTOM, MARKUP
        for tensor in model.subgraphs[0].tensors:
            tensor.name = MARKUP

    edited(converted, rename)
    page = report("inspect", converted.rename(converted.with_name("<img src=x>")))
    page.fill("#search", "</script>")
    for part in ["#details", "#signatures", "#size", "#operators"]:
        assert MARKUP in page.text_content(part)
    assert (page.evaluate("window.ran"), page.locator("img").count(), page.locator("script").count()) == (None, 0, 2)
    assert "\x1b" not in succeed("inspect", converted.with_name("<img src=x>"))


def test_a_graph_of_a_thousand_operators(report, tmp_path):
    def deep(x):
        for at in range(250):
            x = tf.add(x, tf.sin(x) * tf.cos(x), f"block{at}")
        return x

    page = report("inspect", *saved(tmp_path, deep, floats(4)))
    boxes = page.locator(".node rect").evaluate_all("all => all.map(it => it.getBoundingClientRect().toJSON())")
    x, y = (np.array([box[side] for box in boxes]) for side in "xy")
    overlaps = (abs(x - x[:, None]) < boxes[0]["width"]) & (abs(y - y[:, None]) < boxes[0]["height"])
    assert overlaps.sum() == len(boxes) == 1002

    page.fill("#search", "block200")
    expect(page.locator("#matches")).to_have_text("1 of 1")
    selected = page.locator(".node.selected")
    expect(selected).to_be_in_viewport()
    before = selected.bounding_box()
    page.mouse.move(before["x"] - 150, before["y"])
    page.mouse.down()
    page.mouse.move(before["x"] - 150, before["y"] + 60, steps=3)
    page.mouse.up()
    assert selected.bounding_box()["y"] == pytest.approx(before["y"] + 60, abs=2)
    page.get_by_role("button", name="+").click()
    assert selected.bounding_box()["width"] == pytest.approx(before["width"] * 1.4, rel=0.02)
