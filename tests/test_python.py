"""The Python package: the same scripts through `tf.lite` and `litemill`, and the plain API."""

import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import keras
import litemill
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import ROOT, Converted, assert_close, convert, floats, frozen, trace
from keras_harness import randomise

EXAMPLE = ROOT / "examples/digits"
IMAGES = np.abs(floats(24, 8, 8, 1)) / 2


def samples():
    return ([image[None]] for image in IMAGES)


def plain(lite, converter):
    pass


def dynamic(lite, converter):
    converter.optimizations = [lite.Optimize.DEFAULT]


def half(lite, converter):
    converter.optimizations = [lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = [tf.float16]


def integer(lite, converter):
    converter.optimizations = {lite.Optimize.DEFAULT}
    converter.representative_dataset = lambda: ({"image": tf.constant(image[None])} for image in IMAGES)


def integer_only(lite, converter):
    converter.optimizations = [lite.Optimize.OPTIMIZE_FOR_SIZE]
    converter.representative_dataset = lite.RepresentativeDataset(samples)
    converter.target_spec.supported_ops = [lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type, converter.inference_output_type = tf.uint8, tf.int8


def integer_input(lite, converter):
    converter.optimizations = [lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: (("serving_default", {"image": image[None]}) for image in IMAGES)
    converter.inference_input_type = tf.int8
    converter._experimental_disable_per_channel = True


def wide_activations(lite, converter):
    converter.optimizations, converter.representative_dataset = [lite.Optimize.DEFAULT], samples
    converter.target_spec.supported_ops = [lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8]


def tutorial(lite, converter):
    converter.target_spec.supported_ops = [lite.OpsSet.TFLITE_BUILTINS, lite.OpsSet.SELECT_TF_OPS]
    converter._experimental_lower_tensor_list_ops = False
    converter.experimental_enable_resource_variables = converter.experimental_new_converter = True


def through_both(make, configure=plain):
    results = []
    for lite in (litemill, tf.lite):
        converter = make(lite.TFLiteConverter)
        configure(lite, converter)
        results.append(Converted(converter.convert()))
    return results


def interface(converted):
    """For each signature, the types and shapes of its inputs and outputs by name."""
    runners = {
        key: converted.interpreter.get_signature_runner(key) for key in converted.interpreter.get_signature_list()
    }
    return {
        key: [
            {name: (detail["dtype"], detail["shape_signature"].tolist()) for name, detail in details.items()}
            for details in (runner.get_input_details(), runner.get_output_details())
        ]
        for key, runner in runners.items()
    }


def real_results(converted, **inputs):
    """Calls the default signature with real numbers, whatever its types."""
    runner = converted.interpreter.get_signature_runner("serving_default")
    for name, detail in runner.get_input_details().items():
        scale, zero = detail["quantization"]
        inputs[name] = np.round(inputs[name] / scale + zero).astype(detail["dtype"]) if scale else inputs[name]
    results = runner(**inputs)
    grids = {name: detail["quantization"] for name, detail in runner.get_output_details().items()}
    return {name: (y.astype(np.float32) - grids[name][1]) * (grids[name][0] or 1) for name, y in results.items()}


@pytest.mark.parametrize(
    ("configure", "tolerance"),
    [(plain, 1e-4), (tutorial, 1e-4), (half, 1e-2), (dynamic, 0.05), (wide_activations, 0.05)]
    + [(configure, 0.15) for configure in (integer, integer_only, integer_input)],
)
def test_a_saved_model_script_gives_the_same_interface_and_results(configure, tolerance):
    ours, theirs = through_both(lambda converter: converter.from_saved_model(str(EXAMPLE)), configure)
    assert interface(ours) == interface(theirs)
    got, want = (real_results(converted, image=IMAGES[:4])["probabilities"] for converted in (ours, theirs))
    assert_close(got, want, tolerance)


def functional(library):
    class Twice(library.layers.Layer):
        def call(self, x):
            return tf.sin(x) * 2

    zed, abc = library.Input((3,), name="zed"), library.Input((3,), name="Abc")
    outputs = [library.layers.Dense(2, name="y")(Twice()(zed)), library.layers.Dense(5, name="p")(abc)]
    return library.Model([zed, abc], outputs)


def sequential(library):
    return library.Sequential([library.Input((3,)), library.layers.Dense(2), library.layers.Dropout(0.5)])


def subclassed(library):
    class Model(library.Model):
        def __init__(self):
            super().__init__()
            self.dense = library.layers.Dense(2)

        def call(self, x):
            return self.dense(x)

    (model := Model())(floats(2, 3))
    return model


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("build", [functional, sequential, subclassed])
def test_a_live_keras_model_gives_the_same_interface_and_results(build, library):
    randomise(model := build(library))
    ours, theirs = through_both(lambda converter: converter.from_keras_model(model))
    assert interface(ours) == interface(theirs)
    inputs = {name: floats(2, 3, seed=at) for at, name in enumerate(interface(ours)["serving_default"][0])}
    for name, want in theirs.call(**inputs).items():
        assert_close(ours.call(**inputs)[name], want)
    ordered = [floats(2, 3, seed=at) for at in range(len(inputs))]
    expected = tf.nest.flatten(model(ordered if len(ordered) > 1 else ordered[0]))
    for got, want in zip(ours.run(*ordered), expected, strict=True):
        assert_close(got, want)


def test_a_live_model_keeps_its_vocabulary():
    model = keras.Sequential([keras.Input((2,), dtype="int64"), keras.layers.IntegerLookup(vocabulary=[7, 5])])
    assert Converted(litemill.convert(model)).run(np.int64([[5, 3]]))[0].tolist() == [[2, 0]]


def test_concrete_functions_share_state_and_keep_their_order():
    class Counter(tf.Module):
        def __init__(self):
            self.total = tf.Variable([1.0, 2.0])

        @tf.function(input_signature=[tf.TensorSpec([2])])
        def add(self, x):
            return {"total": self.total.assign_add(x)}

        @tf.function(input_signature=[tf.TensorSpec([2]), tf.TensorSpec([2])])
        def mix(self, z, a):
            return z * self.total, a

    module = Counter()
    functions = [module.add.get_concrete_function(), module.mix.get_concrete_function()]
    ours, theirs = through_both(lambda converter: converter.from_concrete_functions(functions, module))
    assert interface(ours) == interface(theirs)
    ours.call("add", x=np.float32([1, 1]))
    assert ours.call("mix", z=np.float32([2, 2]), a=floats(2))["output_0"].tolist() == [4, 6]

    alone = Converted(litemill.TFLiteConverter.from_concrete_functions(functions[1:]).convert())
    assert [y.tolist() for y in alone.run(np.float32([2, 2]), np.float32([7, 8]))] == [[2, 4], [7, 8]]


@pytest.fixture
def frozen_graph(tmp_path):
    graph, *_ = frozen(trace(lambda x: x @ floats(3, 2) * floats(2), [floats(1, 3)], shapes=[[None, 3]]))
    (tmp_path / "model.pb").write_bytes(graph.SerializeToString())
    return str(tmp_path / "model.pb")


def test_a_frozen_graph_takes_the_first_version_s_arguments(frozen_graph):
    made = [
        lite.TFLiteConverter.from_frozen_graph(frozen_graph, ["x0"], ["y0"], {"x0": [4, 3]})
        for lite in (litemill, tf.compat.v1.lite)
    ]
    ours, theirs = (Converted(converter.convert()) for converter in made)
    assert ours.interpreter.get_input_details()[0]["shape"].tolist() == [4, 3]
    assert_close(ours.run(floats(4, 3))[0], theirs.run(floats(4, 3))[0])
    made[0]._experimental_disable_fuse_mul_and_fc = True
    assert "MUL" in Converted(made[0].convert()).operators


def test_the_other_constructors_take_tensorflow_s_arguments(tmp_path):
    x, w = floats(2, 3), floats(3, 4)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        given = tf.compat.v1.placeholder(tf.float32, [2, 3], "given")
        made = tf.unstack(given @ tf.compat.v1.get_variable("w", initializer=w))[1]
        session.run(tf.compat.v1.global_variables_initializer())
        content = litemill.TFLiteConverter.from_session(session, [given], [made]).convert()
    assert_close(Converted(content).run(x)[0], x[1] @ w)

    model = tf_keras.Sequential([tf_keras.Input((3,), name="given"), tf_keras.layers.Dense(4)])
    model.save(tmp_path / "model.h5")
    content = litemill.TFLiteConverter.from_keras_model_file(tmp_path / "model.h5", None, {"given": [2, 3]}).convert()
    assert Converted(content).interpreter.get_input_details()[0]["shape_signature"].tolist() == [2, 3]
    assert_close(Converted(content).run(x)[0], model(x))

    content = litemill.TFLiteConverter.experimental_from_jax([lambda a, b: a @ b], [[("x", x), ("w", w)]]).convert()
    assert_close(*Converted(content).call(x=x, w=w).values(), x @ w)


def test_what_scripts_do_after_converting(capsys):
    content = litemill.convert(trace(lambda x: tf.argmax(tf.cosh(x), 1), [floats(2, 3)]))
    litemill.experimental.Analyzer.analyze(model_content=content, gpu_compatibility=True)
    assert re.search(r"ARG_MAX\(T#\d+, T#\d+\) .*\n +GPU COMPATIBILITY WARNING", capsys.readouterr().out)
    litemill.experimental.Analyzer.analyze(model_content=content)
    printed = capsys.readouterr().out
    assert "Signature 'serving_default'('x0': float32[2,3])" in printed
    assert "GPU" not in printed

    resolver = litemill.experimental.OpResolverType.BUILTIN_REF
    assert litemill.Interpreter(model_content=content, experimental_op_resolver_type=resolver).get_signature_list()
    with pytest.raises(AttributeError, match="keep_float"):
        litemill.experimental.QuantizationDebugger()


def test_every_experimental_setting_of_tensorflow_is_known_and_no_other():
    ours, theirs = (lite.TFLiteConverter.from_saved_model(str(EXAMPLE)) for lite in (litemill, tf.lite))
    for name, default in vars(theirs).items():
        if "experimental" in name:
            setattr(ours, name, default)
    assert ours.convert() == convert(EXAMPLE).content
    with pytest.raises(AttributeError, match="did you mean `optimizations`"):
        ours.optimisations = []
    with pytest.raises(ValueError, match="dense weights"):
        ours._experimental_sparsify_model = True
    ours.inference_input_type = np.int8
    with pytest.raises(litemill.ConverterError, match="no mode"):
        ours.convert()


def test_the_error_carries_the_failed_operators():
    function = tf.function(lambda x: tf.linalg.svd(x, compute_uv=False, name="values"))
    with pytest.raises(litemill.ConverterError) as raised:
        litemill.convert(function, example_args=[floats(3, 3)])
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.operators == {"Svd": 1}
    assert error.errors[0].node == "values"
    assert "values" in error.errors[0].location


def test_the_options_are_the_command_s_own(tmp_path):
    assert set(litemill.Options.__annotations__) == set(litemill._native.OPTIONS)
    summary = litemill.convert_to_file(
        EXAMPLE, tmp_path / "a", shapes={"image": (1, 8, 8, None)}, quantize="int8", calibration=IMAGES
    )
    assert summary.signatures["serving_default"].inputs == [("image", "float32", [1, 8, 8, 1])]
    assert (summary.size, summary.sqnr["serving_default", "probabilities"] > 20) == (
        (tmp_path / "a").stat().st_size,
        True,
    )
    with pytest.raises(TypeError, match="quantise"):
        litemill.convert(EXAMPLE, quantise="int8")
    with pytest.raises(ValueError, match="int7"):
        litemill.convert(EXAMPLE, quantize="int7")
    assert litemill.inspect(EXAMPLE)["signatures"][0]["key"] == "serving_default"


def test_jax_functions_convert():
    import jax

    def function(x):
        return jax.nn.softmax(x @ floats(3, 4))

    exported = jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), np.float32))
    for content in (litemill.convert(function, example_args=[floats(2, 3)]), litemill.convert(exported)):
        assert_close(Converted(content).run(floats(2, 3))[0], function(floats(2, 3)))


def test_verify_runs_the_real_runtimes_and_notices_another_model():
    model = sequential(keras)
    content = litemill.convert(model)
    verification = litemill.verify(model, content, floats(5, 3))
    assert (bool(verification), verification.runtimes) == (True, ("TensorFlow", "LiteRT"))
    randomise(model)
    assert not litemill.verify(model, content)


def test_other_threads_run_and_ctrl_c_stops_a_calibration(request):
    # A shell's background jobs start with the signal ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    model = keras.Sequential([keras.Input((64, 64, 8)), *(keras.layers.Conv2D(64, 3) for _ in range(8))])
    content, image = litemill.convert(model), floats(1, 64, 64, 8)
    converter = litemill.TFLiteConverter(content)
    converter.optimizations = [litemill.Optimize.DEFAULT]

    def dataset():
        yield from [[image]] * 1000
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()

    converter.representative_dataset = dataset
    with pytest.raises(KeyboardInterrupt):
        converter.convert()
    assert converter.summary is None


def in_fresh_process(code):
    return subprocess.run([sys.executable, "-c", code, EXAMPLE], capture_output=True, text=True, check=True).stdout


def test_converting_a_path_imports_no_framework():
    code = (
        "import sys, litemill; litemill.convert(sys.argv[1]); print({'tensorflow', 'keras', 'jax'} & set(sys.modules))"
    )
    assert in_fresh_process(code) == "set()\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_thousand_conversions_do_not_grow_the_process():
    code = """if True:
        import sys, litemill
        def pages(count):
            for _ in range(count):
                litemill.convert(sys.argv[1])
            return int(open('/proc/self/statm').read().split()[1])
        print(-pages(100) + pages(1000))"""
    assert int(in_fresh_process(code)) * os.sysconf("SC_PAGE_SIZE") < 2 << 20


def test_the_installed_commands(frozen_graph, tmp_path):
    def run(command, *arguments):
        return subprocess.run(
            [Path(sys.executable).with_name(command), *arguments],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            check=False,
        )

    assert run("litemill", "convert", EXAMPLE).returncode == 0
    assert (tmp_path / "digits.tflite").read_bytes() == convert(EXAMPLE).content
    assert [
        run("litemill", *arguments).returncode for arguments in (["convert", "missing"], ["convert"], ["--help"])
    ] == [1, 2, 0]

    flags = [f"--graph_def_file={frozen_graph}", "--output_file=b.tflite", "--input_arrays=x0", "--output_arrays=y0"]
    assert run("tflite_convert", *flags, "--input_shapes=4,3", "--enable_v1_converter").returncode == 0
    assert Converted((tmp_path / "b.tflite").read_bytes()).interpreter.get_input_details()[0]["shape"].tolist() == [
        4,
        3,
    ]
    refused = run("tflite_convert", *flags, "--mean_values=128")
    assert (refused.returncode, "--calibration" in refused.stderr) == (2, True)
