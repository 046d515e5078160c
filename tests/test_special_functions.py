"""Functions that LiteRT has no kernel for: special functions, complex numbers and Fourier transforms."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness import check, convert, floats, frozen, trace

MAGNITUDES = np.concatenate(
    [np.geomspace(1e-30, 1e30, 241), np.linspace(0.01, 12, 600), 1 - np.geomspace(1e-7, 0.1, 40)]
)
EDGES = [0, 1, 2, 3, 40, 80, 89, 1.0000001, 1.001, np.inf, np.nan]
ARGUMENTS = np.float32([*MAGNITUDES, *EDGES, *-MAGNITUDES, *np.negative(EDGES)])


def everywhere(x):
    return np.ones_like(x, bool)


# Each function, and the arguments at which float32 and the oracle let its relative error be small.
FUNCTIONS = {
    "expm1": everywhere,
    "log1p": everywhere,
    "softplus": everywhere,
    "tan": lambda x: ~(abs(x) > 1.5),
    "asin": everywhere,
    "acos": everywhere,
    "atan": everywhere,
    "sinh": everywhere,
    "cosh": everywhere,
    "asinh": everywhere,
    "acosh": everywhere,
    "atanh": everywhere,
    "erf": everywhere,
    "erfc": everywhere,
    "erfinv": lambda x: ~((abs(x) < 1e-9) & (x != 0)),
    "ndtri": everywhere,
    "bessel_i0": lambda x: abs(x) < 85,
    "bessel_i0e": np.isfinite,
    "bessel_i1": lambda x: abs(x) < 85,
    "bessel_i1e": np.isfinite,
    "lgamma": lambda x: ~((x < -2) & (x > -8)),
    "digamma": lambda x: ~((abs(x - 1.46) < 0.05) | ((x < -0.2) & (x != np.round(x)))),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_function_has_a_small_relative_error(name):
    function, x = getattr(tf.math, name), ARGUMENTS[FUNCTIONS[name](ARGUMENTS)]
    converted = convert(*frozen(trace(function, [x])))
    with np.errstate(over="ignore"):
        # TensorFlow's float64 kernels are the more accurate, but its float64 erf(∞) is NaN.
        want = np.where(np.isinf(x), function(x), function(x.astype(np.float64)).numpy().astype(np.float32))
    for kernels in [OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES]:
        converted.interpreter = Interpreter(model_content=converted.content, experimental_op_resolver_type=kernels)
        # The plain arithmetic kernels stop at the greatest float.
        got, want = (np.clip(y, -1e37, 1e37) for y in [converted.run(x)[0], want])
        assert x[~np.isclose(got, want, rtol=1e-5, atol=1e-36, equal_nan=True)].tolist() == []


def test_special_functions_near_their_roots_and_in_half_precision():
    x = np.linspace(-7.9, 7.9, 80, dtype=np.float32)
    check(lambda x: [tf.math.lgamma(x), tf.math.digamma(x), tf.tan(x)], x, also=[[x[:0]]], tolerance=1e-5)
    check(lambda x: [tf.math.erf(x), tf.atan(x), tf.math.softplus(x)], x.astype(np.float16), tolerance=2e-3)


def test_truncated_normal_numbers():
    (x,) = convert(*frozen(trace(lambda size: tf.random.truncated_normal([size]), [1]))).run(np.int32(20_000))
    assert 1.99 < abs(x).max() <= 2.0001
    np.testing.assert_allclose([x.mean(), x.std()], [0, 0.8796], atol=0.04)


def complexes(*shape, seed=0):
    return floats(*shape, seed=seed) + np.complex64(1j) * floats(*shape, seed=seed + 100)


def test_complex_functions():
    names = (
        "negative conj square exp expm1 log log1p sqrt rsqrt sin cos tan sinh cosh tanh sigmoid reciprocal abs angle"
    )
    check(
        lambda z: [getattr(tf.math, name)(z) for name in names.split()] + [tf.raw_ops.Sign(x=z)],
        complexes(3, 4),
        also=[[complexes(1, 4)]],
    )


def test_complex_arithmetic_broadcasts():
    def arithmetic(x, y):
        real = tf.cast(tf.math.real(y), tf.complex64)
        return x + y, x - y, x * y, x / y, x**y, x * real, x / real, x == y, x != x[0], tf.math.squared_difference(x, y)

    check(arithmetic, complexes(3, 4), complexes(4))


def test_complex_data_moves_and_sums():
    def move(z):
        moved = [tf.transpose(z), z[::-1, 1:], tf.pad(z, [[1, 0], [0, 2]]), tf.gather(z, [2, 0]), tf.stack([z, -z], 1)]
        summed = [tf.reduce_mean(z, 0), tf.cumsum(z, 1), tf.matmul(z, z, adjoint_b=True), tf.cast(z, tf.float32)]
        return moved, summed, tf.split(z, 2, 1), tf.where(tf.math.real(z) > 0, z, 0), tf.reshape(z * z, [-1])

    check(move, complexes(3, 4), also=[[complexes(5, 4)]])


def test_infinite_parts_stay_apart():
    converted = convert(*frozen(trace(tf.complex, [floats(2), floats(2)], shapes=[None, None])))
    (z,) = converted.run(np.float32([1, np.inf]), np.float32([np.inf, 2]))
    assert (z.real.tolist(), z.imag.tolist()) == ([1, np.inf], [np.inf, 2])


@pytest.mark.parametrize("length", [1, 2, 3, 8, 45, 64, 97, 400, 2 * 53, 1024, 4099])
def test_fourier_transforms_of_any_length(length):
    def transform(z):
        real = tf.signal.rfft(tf.math.real(z))
        return tf.signal.fft(z), tf.signal.ifft(z), real, tf.signal.irfft(z, [length])

    converted = check(transform, complexes(2, length), also=[[complexes(1, length)]])
    assert len(converted.content) < 60_000 + 200 * length


@pytest.mark.parametrize("lengths", [[4, 8], [3, 8], [8, 5], [2, 1], [2, 4, 6], [3, 2, 4]], ids=str)
def test_fourier_transforms_on_several_axes(lengths):
    fft, ifft, rfft, irfft = (getattr(tf.signal, f"{name}{len(lengths)}d") for name in ["fft", "ifft", "rfft", "irfft"])
    check(lambda z: [fft(z), ifft(z), rfft(tf.math.real(z), lengths), irfft(z, lengths)], complexes(2, 3, 5, 6))


def test_signal_processing_with_an_open_length():
    def there_and_back(x):
        spectrum = tf.signal.stft(x, 50, 20, fft_length=60)
        return tf.abs(spectrum), tf.signal.inverse_stft(spectrum, 50, 20, fft_length=60), tf.signal.dct(x[:, :12])

    check(there_and_back, floats(2, 200), also=[[floats(2, 131)]])


def test_fourier_transforms_of_open_length():
    def transform(z):
        real = [tf.signal.rfft(tf.math.real(z)), tf.signal.rfft2d(tf.math.imag(z), tf.shape(z) + [1, -1])]
        return tf.signal.fft(z), tf.signal.ifft2d(z), real, tf.signal.irfft(z), tf.signal.irfft2d(z, tf.shape(z))

    check(transform, complexes(3, 10), also=[[complexes(1, 2)], [complexes(2, 5001)]])
