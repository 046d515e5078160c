"""JAX programs, exported as StableHLO and compared with XLA's answers."""

import io
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import assert_close, convert, floats, integers, litemill, refusal
from jax import export, lax
from jax.experimental import jax2tf
from jax.interpreters.mlir import make_ir_context
from jax.scipy import special
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

NHWC = ("NHWC", "HWIO", "NHWC")
EDGES = np.array([np.nan, -np.inf, np.inf, -0.0, 0.0, 0.5, -0.5, 1.5, 2.5, 0.49999997, 3e9, -3e9, 200.7], np.float32)
TIES = np.array([[2, 1, 2, np.nan, -0.0, 0, 1, -np.inf], [0, 0, 0, 1, np.inf, np.nan, -1, 1]], np.float32)


def exported(function, inputs, shapes=None, **options):
    scope = export.SymbolicScope()
    shapes = [export.symbolic_shape(shape, scope=scope) for shape in shapes] if shapes else map(np.shape, inputs)
    specs = [jax.ShapeDtypeStruct(shape, np.asarray(x).dtype) for shape, x in zip(shapes, inputs, strict=True)]
    return export.export(jax.jit(function), **options)(*specs)


def on_content(action, content, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.mlir")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return action(path, *arguments)


def compare(converted, function, *calls):
    for call in calls:
        for got, want in zip(converted.run(*call), jax.tree.leaves(jax.jit(function)(*call)), strict=True):
            assert_close(got, want)
    return converted


def check(function, *inputs, shapes=None, also=(), **options):
    """Converts the artifact, and both the exported text and the text with CHLO that JAX first makes."""
    program = exported(function, inputs, shapes, **options)
    for text in [program.mlir_module()] + (
        [] if shapes else [jax.jit(function, keep_unused=True).lower(*inputs).as_text()]
    ):
        compare(on_content(convert, text), function, inputs, *also)
    return compare(on_content(convert, program.mlir_module_serialized), function, inputs, *also)


def convolve(filter_shape, strides, padding, layout=NHWC, **options):
    w = floats(*filter_shape, seed=1)
    return lambda x: lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=layout, **options)


def transposed(size, stride, padding):
    return lambda x: lax.conv_transpose(x, floats(size, size, 4, 3), (stride, stride), padding)


CONVOLUTIONS = {
    "depthwise": (convolve((3, 3, 1, 8), (2, 1), "SAME", feature_group_count=4), "DEPTHWISE_CONV_2D"),
    "cropping": (convolve((2, 3, 4, 5), (1, 2), [(-1, 2), (1, -2)], rhs_dilation=(2, 1)), "CONV_2D"),
    "layout": (convolve((3, 2, 5, 2), (1, 1), "SAME", ("CWHN", "WIOH", "HCNW")), "CONV_2D"),
    "batch groups": (convolve((2, 2, 4, 6), (1, 1), "VALID", batch_group_count=2), "CONV_2D"),
    "spread groups": (
        convolve((3, 3, 2, 4), (2, 1), [(2, 2), (4, 0)], lhs_dilation=(2, 3), feature_group_count=2),
        "CONV_2D",
    ),
    "transposed": (transposed(3, 2, "SAME"), "TRANSPOSE_CONV"),
    "transposed valid": (transposed(4, 2, "VALID"), "TRANSPOSE_CONV"),
    "transposed with gaps": (transposed(2, 3, "SAME"), "TRANSPOSE_CONV"),
    "transposed and cropped": (transposed(3, 2, [(-1, 3), (2, 0)]), "TRANSPOSE_CONV"),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolutions(name):
    function, builtin = CONVOLUTIONS[name]
    assert builtin in check(function, floats(2, 6, 7, 4)).operators


@pytest.mark.parametrize(
    ("method", "size", "builtin"),
    [
        ("nearest", (10, 18), "RESIZE_NEAREST_NEIGHBOR"),
        ("bilinear", (10, 12), "RESIZE_BILINEAR"),
        ("bilinear", (13, 7), "RESIZE_BILINEAR"),
        ("nearest", (3, 4), None),
        ("bilinear", (3, 4), None),
        ("cubic", (8, 9), None),
        ("lanczos3", (4, 11), None),
    ],
)
def test_resizing(method, size, builtin):
    converted = check(lambda x: jax.image.resize(x, (2, *size, 3), method), floats(2, 5, 6, 3))
    assert builtin is None or converted.operators == {builtin: 1}


def test_special_functions():
    def functions(x, p):
        odd = [
            special.erf,
            special.erfc,
            special.i0e,
            special.i1e,
            jnp.cbrt,
            jnp.arcsinh,
            jnp.sinh,
            jnp.arctan,
            jnp.expm1,
        ]
        unit = [special.erfinv, special.gammaln, special.digamma, special.ndtri, jnp.arccos, jnp.arctanh, jnp.log1p]
        pairs = (
            special.zeta(p + 2, p * 3),
            special.polygamma(2, p + 1),
            special.gammainc(p + 1, abs(x)),
            jnp.arctan2(x, p),
        )
        return [f(x) for f in odd], [f(p) for f in unit], pairs, special.i1e(x * 20)

    check(functions, floats(16) * 2, np.linspace(0.05, 0.95, 16, dtype=np.float32))


def test_floats_at_the_edges():
    def functions(x):
        casts = [x.astype(dtype) for dtype in (jnp.int32, jnp.int8, jnp.uint8, jnp.uint32, bool)]
        bits = [
            jnp.where(jnp.isnan(x), 0, y).view(jnp.int32) for y in (lax.reduce_precision(x, 5, 3), jnp.nextafter(x, 1))
        ]
        return casts, lax.round(x), jnp.round(x), jnp.argmax(x[::-1]), jnp.argmin(x[1:]), bits

    check(functions, EDGES)


def test_extremes_keep_nan():
    check(lambda x, y: (jnp.maximum(x, y), jnp.minimum(x, y), jnp.sign(x)), EDGES, EDGES[::-1].copy())
    check(lambda x: (x.max(0), x.min(1), lax.cummax(x, 1), lax.cummin(x, 1, reverse=True)), TIES)


def test_negation_turns_a_zero():
    def functions(x):
        beyond_one = (x + 2).astype(jnp.complex64)
        return lax.top_k(-x, 3)[1], jnp.signbit(-x), 1 / -x, jnp.arcsin(beyond_one), jnp.arccosh(beyond_one)

    check(functions, np.array([0, -0.0, 1, 0, -5], np.float32))


def test_hyperbolic_functions():
    check(lambda x: (jnp.sinh(x), jnp.cosh(x)), EDGES)
    x, z = floats(3, 5) * 3, np.complex64(floats(3, 5, seed=1) * 3 + 1j * floats(3, 5, seed=2))
    inverses = jnp.arcsin, jnp.arccos, jnp.arcsinh, jnp.arccosh, jnp.arctanh
    check(lambda x, z: (jnp.sinh(x), jnp.cosh(x), [f(z * scale) for f in inverses for scale in (1, 0.01, 100)]), x, z)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int8, np.uint16])
def test_integers_at_the_edges(dtype):
    def functions(x, y):
        shifts = [f(x, y) for f in (lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic)]
        return lax.div(x, y), lax.rem(x, y), x * y + x, shifts, lax.clz(x), lax.population_count(x), x & ~y, jnp.sort(x)

    info = np.iinfo(dtype)
    values = np.array([info.min, info.max, 0, 1, -1, 7, -7, info.bits, info.bits - 1]).astype(dtype)
    check(functions, np.repeat(values, len(values)), np.tile(values, len(values)))


@pytest.mark.parametrize("dtype", [jnp.int4, jnp.uint4, jnp.float8_e4m3fn, jnp.float8_e5m2])
def test_narrow_types(dtype):
    bits = 8 if jnp.issubdtype(dtype, jnp.floating) else 4
    every = np.arange(2**bits, dtype=np.uint8).view(dtype)

    def functions(x, k):
        y = x.astype(dtype)
        results = y, k.astype(dtype), y + y, jnp.asarray(every).reshape(4, -1).T, jnp.asarray(every[-9:])
        # Each magnitude is compared on its own, by its bits.
        return [jnp.nan_to_num(z.astype(jnp.float32), nan=0.3).view(jnp.int32) for z in results]

    numbers = np.sort(every.astype(np.float32))
    ties = (numbers[1:] + numbers[:-1]) / 2
    check(functions, np.float32([*EDGES, 464, 465, 61439, 61440, *ties, *numbers * 1.01]), integers(-99, 99, 30))


def test_sorts_keep_ties_in_order():
    def functions(x, k):
        by_two = lax.sort((k, x, jnp.cumsum(k, 1)), num_keys=2)
        return (
            jnp.sort(x),
            jnp.argsort(x),
            jnp.argsort(x, 0, descending=True),
            by_two,
            lax.top_k(x, 5),
            jnp.median(k, 1),
        )

    check(functions, TIES, integers(0, 2, 2, 8))


def test_slices_are_clamped():
    def functions(x, i, j):
        windows = jax.vmap(lambda row, at: lax.dynamic_slice(row, (at,), (3,)))(x, jnp.array([i, j, 1, i + j]))
        return (
            lax.dynamic_slice(x, (i, j), (2, 3)),
            lax.dynamic_update_slice(x, -x[:2, :2], (j, i)),
            windows,
            x[i],
            x[:, j],
        )

    x = floats(4, 5)
    check(functions, x, np.int32(1), np.int32(2), also=[(x, np.int32(i), np.int32(j)) for i, j in [(9, -9), (-1, 4)]])


def test_gathers():
    def functions(x, i):
        numbers = lax.GatherDimensionNumbers((0, 2), (1,), (2, 0))
        general = lax.gather(x, jnp.stack([i, i[::-1]], -1), numbers, (2, 1, 3), mode="clip")
        along = jnp.take_along_axis(x, jnp.broadcast_to(i[:, None], (3, 6, 5)), 1, mode="clip")
        return x[i, :, i], x[:, i[:, None], i], jnp.take(x, i, 2), general, along, x[i[:0]]

    check(functions, floats(3, 4, 5), np.array([0, 2, -1, 7, -9, 1], np.int32))


@pytest.mark.parametrize("method", ["set", "add", "multiply", "min", "max"])
def test_scatters_drop_what_is_out_of_range(method):
    def functions(x, i, u):
        def at(x, index, update):
            return getattr(x.at[index], method)(update, mode="drop")

        each = jax.vmap(at, (0, None, 1))(x, i, u)
        whole = at(x.astype(jnp.int32), (i, i[::-1]), i)
        return (
            at(x, (slice(None), i), u.T),
            at(x, (slice(1, 3), i), u.T[:2]),
            at(x, i[0], 2.0),
            at(x, i[2], 2.0),
            each,
            whole,
        )

    # Which of two values that are set at one place wins is unspecified.
    check(functions, floats(4, 6) * 3, np.array([3, 0, 9, 1 if method == "set" else 3, -9], np.int32), floats(5, 4))


def test_scatter_of_any_function_and_of_extremes():
    def functions(x, i):
        return (
            x.at[i].apply(jnp.tanh),
            jax.ops.segment_max(jnp.where(x > 0, x, -jnp.inf), i, 6),
            (x > 0).at[i].max(x < 1),
        )

    check(functions, floats(5), np.array([1, 1, 4, 0, 7], np.int32))


def test_windows():
    def functions(x):
        def window(initial, join, *arguments, **options):
            return lax.reduce_window(x, initial, join, *arguments, **options)

        return (
            window(-jnp.inf, lax.max, (1, 1, 3, 2), (1, 1, 2, 2), "SAME"),
            window(jnp.inf, lax.min, (2, 2, 2, 2), (1, 1, 1, 1), "VALID"),
            window(0.0, lax.add, (1, 3, 3, 1), (1, 2, 1, 1), [(0, 0), (2, 1), (0, 2), (0, 0)]),
            window(1.0, lax.mul, (1, 2, 2, 1), (1, 1, 2, 1), "SAME", (1, 2, 1, 1), (1, 1, 2, 1)),
            window(0.5, lax.max, (1, 2, 1, 1), (1, 1, 1, 1), [(0, 0), (3, 1), (0, 0), (0, 0)]),
            lax.cumlogsumexp(x, 2),
            lax.cummin(x, 1, reverse=True),
            jax.grad(
                lambda x: (lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 2, 1), (1, 2, 1, 1), "SAME") ** 2).sum()
            )(x.round()),
        )

    check(functions, floats(2, 5, 6, 3))


def test_reductions_of_any_function():
    def functions(x, k):
        pair = lax.reduce((x, k), (-jnp.inf, 0), lambda a, b: (lax.max(a[0], b[0]), a[1] ^ b[1]), (0, 2))
        return (
            pair,
            lax.reduce(k, -1, lax.bitwise_and, (1,)),
            lax.reduce(x, 0.0, jnp.hypot, (2,)),
            x.argmax(1),
            k.argmin(2),
        )

    check(functions, floats(3, 7, 5), integers(0, 9, 3, 7, 5))


def test_linear_algebra_and_transforms():
    def functions(a, b):
        square = a @ a.mT + jnp.eye(5)
        right = lax.linalg.triangular_solve(square, b.mT, lower=True, transpose_a=True, unit_diagonal=True)
        spectrum = jnp.fft.rfft2(b)
        solved = jnp.linalg.solve(a, b), jnp.linalg.det(a), jnp.linalg.cholesky(square), jnp.linalg.cholesky(-square)
        return solved, right, abs(spectrum), jnp.fft.irfft(spectrum), jnp.fft.ifft(b).imag

    check(functions, floats(2, 5, 5), floats(2, 5, 4))


@pytest.mark.parametrize("shapes", [None, ["b, 5, 3"]])
def test_factorisations(shapes):
    def functions(a):
        square = a @ a.mT + jnp.eye(5)
        oblong = [(jnp.linalg.qr(x), jnp.linalg.qr(x, "complete"), lax.linalg.lu(x)) for x in (a, a.mT)]
        return oblong, jnp.linalg.inv(square), jnp.linalg.cholesky(square), lax.approx_max_k(a, 2)

    check(functions, floats(2, 5, 3), shapes=shapes, also=[(floats(3, 5, 3),)] if shapes else ())


def test_a_window_that_fits_nowhere_gives_nothing():
    check(convolve((9, 2, 4, 3), (1, 1), "VALID"), floats(2, 6, 7, 4))


@pytest.mark.parametrize(
    ("function", "builtins"),
    [
        (jax.nn.elu, {"ELU"}),
        (jax.nn.celu, {"ELU"}),
        (lambda x: jax.nn.elu(x, 0.3), {"ELU", "LEAKY_RELU"}),
        (lambda x: x % 3, {"FLOOR_MOD"}),
        (lambda x: x.view(jnp.int32) % 7, {"BITCAST", "FLOOR_MOD"}),
        (lambda x: x.view(jnp.int32) // 7, {"BITCAST", "FLOOR_DIV"}),
        (lambda x: lax.reduce_window(x, 0.0, lax.add, (1, 3, 2, 1), (1, 2, 1, 1), "SAME"), {"DEPTHWISE_CONV_2D"}),
    ],
)
def test_what_jax_spells_out_is_one_builtin(function, builtins):
    assert set(check(function, floats(2, 5, 6, 8) * 4).operators) == builtins


@pytest.mark.parametrize("algorithm", list(lax.RandomAlgorithm))
def test_bit_generators(algorithm):
    def functions(key):
        return [lax.rng_bit_generator(key, shape, algorithm=algorithm) for shape in [(3, 5), (3, 2, 4)]]

    check(functions, np.array([7, 0xFEDCBA98, 0xFFFFFFFE, 0xFFFFFFFF], np.uint32))


def test_random_keys():
    check(lambda seed: jax.random.normal(jax.random.fold_in(jax.random.key(seed), 3), (2, 3)), np.int32(5))


POLYMORPHIC = {
    "convolution": lambda x: convolve((3, 3, 4, 2), (2, 2), "SAME")(x),
    "transposed": transposed(3, 2, "SAME"),
    "pools": lambda x: [
        lax.reduce_window(x, a, f, (1, 3, 3, 1), (1, 2, 2, 1), "SAME") for a, f in [(0.0, lax.add), (-jnp.inf, lax.max)]
    ],
    "layout": lambda x: (
        jnp.pad(x, 1)[:, 1:, ::2],
        jnp.concatenate([x, x], 1).reshape(-1, 8),
        jnp.roll(x, 1, 2),
        x[:, -1],
    ),
    "order": lambda x: (
        jnp.sort(x, 1),
        jnp.cumsum(x, 2),
        x.argmax(1),
        lax.top_k(x, 2),
        lax.reduce(x, 0.0, jnp.hypot, (1,)),
    ),
    "indices": lambda x: (
        x.at[:, 0].set(1.0),
        x.at[jnp.arange(x.shape[0]) // 2].add(x),
        jnp.take_along_axis(x, x.argsort(2), 2),
    ),
    "products": lambda x: jnp.einsum("bhwc,bkwc->bhk", x, x) / x.shape[2],
    "scan": lambda x: lax.scan(lambda total, row: (total + row, total * row), x[0], x),
    "resize": lambda x: jax.image.resize(x, (x.shape[0], 2 * x.shape[1], 5, 4), "bilinear"),
}


@pytest.mark.parametrize("name", POLYMORPHIC)
def test_polymorphic_shapes(name):
    check(POLYMORPHIC[name], floats(2, 5, 6, 4), shapes=["b, h, w, 4"], also=[(floats(3, 4, 3, 4),)])


def test_a_reducer_is_no_signature(tmp_path):
    def model(x, at):
        return jnp.cumsum(x, 0), lax.dynamic_slice_in_dim(x, at, 2, 1), lax.top_k(x, 0)

    inputs = floats(3, 4), np.int32(1)
    assert list(check(model, *inputs, shapes=["b, 4", ""]).interpreter.get_signature_list()) == ["serving_default"]
    path = tmp_path / "model.mlirbc"
    path.write_bytes(exported(model, inputs, ["b, 4", ""]).mlir_module_serialized)
    done = litemill("convert", path, "--to", "stablehlo", "-o", tmp_path / "model.mlir")
    assert done.returncode == 0, done.stderr


def test_shapes_and_names_can_be_chosen():
    def model(image, extra):
        return {"sum": image + extra["bias"], "size": image.shape[0] * image}

    (b,) = export.symbolic_shape("b")
    spec = jax.ShapeDtypeStruct((2 * b, 3), np.float32)
    content = export.export(jax.jit(model), platforms=["cpu", "tpu"])(spec, {"bias": spec}).mlir_module_serialized
    x, y = floats(4, 3), floats(4, 3, seed=1)
    assert_close(on_content(convert, content).call(image=x, extra_bias=y)["sum"], x + y)
    shapes = "--shape", "image=4,3", "--shape", "extra_bias=4,3"
    fixed = on_content(convert, content, *shapes, "--inputs", "extra_bias,image", "--outputs", "size")
    assert fixed.operators == {"MUL": 1}
    assert_close(fixed.run(y, x)[0], 4 * x)
    assert "Division had remainder 1" in on_content(refusal, content, "--shape", "image=5,3")
    assert "has the shape [?,3]" in on_content(refusal, content, "--shape", "image=4,2")
    assert "the inputs are image, extra_bias" in on_content(refusal, content, "--shape", "x=4,3")


def network(x):
    x = jax.nn.relu(
        (convolve((3, 3, 4, 8), (1, 1), "SAME")(x) - floats(8)) * lax.rsqrt(abs(floats(8))) + floats(8, seed=2)
    )
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    x = lax.reduce_window(x, 0.0, lax.add, (1, 3, 3, 1), (1, 1, 1, 1), "VALID") / 9
    x = jax.nn.gelu(x.mean((1, 2)) @ floats(8, 6) + floats(6), approximate=False)
    return jax.nn.softmax(jax.nn.gelu(x @ floats(6, 5) / 50))


def test_a_network_ends_lean():
    lean = {
        "CONV_2D": 1,
        "MAX_POOL_2D": 1,
        "AVERAGE_POOL_2D": 1,
        "MEAN": 1,
        "FULLY_CONNECTED": 2,
        "GELU": 2,
        "SOFTMAX": 1,
    }
    assert check(network, floats(2, 8, 8, 4)).operators == lean
    assert check(network, floats(2, 8, 8, 4), shapes=["b, 8, 8, 4"], also=[(floats(1, 8, 8, 4),)]).operators == lean


# With two open sizes, a transpose of an axis of size one can't become a constant reshape, and stays.
@pytest.mark.parametrize(("shape", "transposes"), [("3, 5, 2, 4", 4), ("b, 5, 2, 4", 4), ("b, t, 2, 4", 6)])
def test_attention_ends_lean(shape, transposes):
    inputs = [floats(3, 5, 2, 4, seed=seed) for seed in range(3)]
    operators = check(jax.nn.dot_product_attention, *inputs, shapes=[shape] * 3).operators
    assert (operators["BATCH_MATMUL"], operators["SOFTMAX"], operators["REDUCE_MAX"]) == (2, 1, 0)
    assert operators["TRANSPOSE"] <= transposes


def test_every_encoding_gives_the_same_model():
    def model(x, i):
        rows, total = lax.scan(lambda total, row: (total + row, jnp.sort(row)), x[0, 0, 0], x[i, 0, 0])
        return network(x), rows, total, x.at[i].add(1.0) > 0, jnp.where(np.array([True, False, False, True]), x, 0)

    inputs = floats(2, 8, 8, 4), np.array([1, 0, 1], np.int32)
    text = exported(model, inputs).mlir_module()
    versions = "0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.0.0", "1.1.0", "1.6.0", "1.10.0", "1.17.0"
    contents = [stablehlo.serialize_portable_artifact_str(text, version) for version in versions]
    with make_ir_context():
        module = ir.Module.parse(text).operation
        contents.append(module.get_asm(print_generic_op_form=True, enable_debug_info=True))
        for version in range(7):
            module.write_bytecode(buffer := io.BytesIO(), version)
            contents.append(buffer.getvalue())
    first = compare(on_content(convert, "\ufeff" + text.replace("\n", "\r\n")), model, inputs)
    for content in contents:
        assert compare(on_content(convert, content), model, inputs).operators == first.operators


def test_damaged_and_newer_files_are_refused():
    content = exported(network, [floats(1, 8, 8, 4)]).mlir_module_serialized
    assert "newer than litemill knows" in on_content(refusal, content.replace(b"StableHLO_v1.", b"StableHLO_v2."))
    assert "truncated" in on_content(refusal, content[:-20])
    random = np.random.default_rng(0)
    for _ in range(100):
        damaged = bytearray(content)
        damaged[random.integers(len(content))] = random.integers(256)
        done = on_content(lambda path: litemill("convert", path, "-o", path.with_name("out")), bytes(damaged))
        assert done.returncode in (0, 1), done.stderr


def test_all_unknown_operators_are_listed():
    text = exported(lambda x: (jnp.linalg.eigh(x), jnp.linalg.svd(x)), [floats(3, 3)]).mlir_module()
    error = on_content(refusal, text)
    assert "lapack_ssyevd" in error and "lapack_sgesdd" in error


def test_modules_in_a_saved_model(tmp_path):
    def model(w, x):
        return jax2tf.call_tf(
            lambda y: tf.nn.l2_normalize(y, 1),
            call_tf_graph=True,
            output_shape_dtype=jax.ShapeDtypeStruct((x.shape[0], 2), x.dtype),
        )(x @ w)

    module, w = tf.Module(), floats(3, 2)
    module.w = tf.Variable(w)
    inner = jax2tf.convert(model, polymorphic_shapes=[None, "b, 3"], with_gradient=False)
    several = jax2tf.convert(
        jnp.cumsum, polymorphic_shapes=["b, 3"], native_serialization_platforms=["tpu", "cpu"], with_gradient=False
    )
    serve = tf.function(lambda x: {"y": inner(module.w, x), "z": several(x)}, autograph=False)
    tf.saved_model.save(module, tmp_path, serve.get_concrete_function(tf.TensorSpec([None, 3], name="x")))
    converted = convert(tmp_path)
    for x in floats(1, 3), floats(4, 3):
        got = converted.call(x=x)
        assert_close(got["y"], x @ w / np.linalg.norm(x @ w, axis=1, keepdims=True))
        assert_close(got["z"], x.cumsum())


def test_quantized_types_become_integer_kernels():
    x_type, y_type = "tensor<2x3x!quant.uniform<i8:f32, 0.05:3>>", "tensor<2x2x!quant.uniform<i8:f32, 0.1:-5>>"
    w_type, sum_type = (
        "tensor<3x2x!quant.uniform<i8<-127:127>:f32:1, {0.02, 0.04}>>",
        "tensor<2x2x!quant.uniform<i32:f32:1, {0.001, 0.002}>>",
    )
    text = f"""func.func @main(%x: tensor<2x3xf32>) -> tensor<2x2xf32> {{
      %w = stablehlo.constant() {{value = dense<[[10, -20], [30, 40], [-50, 7]]> : tensor<3x2xi8>}} : () -> {w_type}
      %0 = stablehlo.uniform_quantize %x : (tensor<2x3xf32>) -> {x_type}
      %1 = stablehlo.dot_general %0, %w, contracting_dims = [1] x [0] : ({x_type}, {w_type}) -> {sum_type}
      %2 = stablehlo.uniform_quantize %1 : ({sum_type}) -> {y_type}
      %3 = stablehlo.uniform_dequantize %2 : ({y_type}) -> tensor<2x2xf32>
      return %3 : tensor<2x2xf32>
    }}"""
    x, w = floats(2, 3), np.array([[10, -20], [30, 40], [-50, 7]]) * [0.02, 0.04]
    want = np.float32(np.round(np.round(x / 0.05) * 0.05 @ w / 0.1) * 0.1)
    for content in text, stablehlo.serialize_portable_artifact_str(text, "1.10.0"):
        converted = on_content(convert, content)
        assert_close(converted.run(x)[0], want)
        assert converted.operators == {"QUANTIZE": 1, "FULLY_CONNECTED": 1, "DEQUANTIZE": 1}


def test_a_variable_that_is_written_back_unchanged_is_a_constant(tmp_path):
    module = tf.Module()
    module.kept, module.count = tf.Variable(floats(3)), tf.Variable(0.0)
    step = jax2tf.convert(lambda kept, count, x: (kept, count + 1, x * kept + count), with_gradient=False)

    @tf.function(input_signature=[tf.TensorSpec([3], name="x")], autograph=False)
    def serve(x):
        kept, count, y = step(module.kept, module.count, x)
        module.kept.assign(kept)
        module.count.assign(count)
        return y

    tf.saved_model.save(module, tmp_path, serve)
    converted, x = convert(tmp_path), floats(3, seed=1)
    assert converted.operators["READ_VARIABLE"] == 1
    for count in range(3):
        assert_close(converted.run(x)[0], x * floats(3) + count)
