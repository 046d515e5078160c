"""Saves the models that `stablehlo.py` races on: a JAX CNN and transformer through jax2tf, and a Keras MobileNetV2."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import keras
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf

Array = Any
Weights = Callable[[str, tuple[int, ...]], Array]


def resnet18(weights: Weights, image: Array) -> Array:
    def conv(name: str, x: Array, size: int, channels: int, stride: int = 1) -> Array:
        kernel, layout = weights(name, (size, size, x.shape[-1], channels)), ("NHWC", "HWIO", "NHWC")
        x = jax.lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", dimension_numbers=layout)
        mean, variance, scale, offset = (weights(f"{name}/{part}", (channels,)) for part in "mvso")
        return (x - mean) * (jax.lax.rsqrt(variance + 1.0) * (scale + 1.0)) + offset

    x = jax.nn.relu(conv("stem", image, 7, 64, 2))
    x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    for at, channels in enumerate([64, 64, 128, 128, 256, 256, 512, 512]):
        stride = 1 if channels == x.shape[-1] else 2
        y = conv(f"{at}/second", jax.nn.relu(conv(f"{at}/first", x, 3, channels, stride)), 3, channels)
        x = jax.nn.relu(y + (x if stride == 1 else conv(f"{at}/shortcut", x, 1, channels, stride)))
    return jax.nn.softmax(x.mean((1, 2)) @ weights("head", (512, 1000)) + weights("head/bias", (1000,)))


def encoder(weights: Weights, tokens: Array) -> Array:
    """The sizes of MiniLM, with a smaller vocabulary."""
    layers, width, heads = 6, 384, 12

    def dense(name: str, x: Array, outputs: int) -> Array:
        return x @ weights(name, (x.shape[-1], outputs)) + weights(f"{name}/bias", (outputs,))

    def norm(name: str, x: Array) -> Array:
        x = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * (weights(name, (width,)) + 1.0) + weights(f"{name}/bias", (width,))

    x = weights("words", (8192, width))[tokens] + weights("places", (tokens.shape[1], width))
    for at in range(layers):
        q, k, v = (dense(f"{at}/{part}", x, width).reshape(*tokens.shape, heads, -1) for part in "qkv")
        attention = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k) / q.shape[-1] ** 0.5)
        mixed = jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape)
        x = norm(f"{at}/attended", x + dense(f"{at}/out", mixed, width))
        x = norm(f"{at}/fed", x + dense(f"{at}/down", jax.nn.gelu(dense(f"{at}/up", x, 4 * width)), width))
    return x


def save(model: Callable[[Weights, Array], Array], example: Array, folder: Path) -> None:
    """The weights become the SavedModel's variables."""
    random, drawn = np.random.default_rng(0), {}

    def draw(name: str, shape: tuple[int, ...]) -> Array:
        drawn[name] = random.standard_normal(shape, np.float32) * np.float32(0.02)
        return jnp.asarray(drawn[name])

    jax.eval_shape(lambda x: model(draw, x), example)
    converted = jax2tf.convert(lambda given, x: model(lambda name, _: given[name], x), with_gradient=False)
    module = tf.Module()
    module.weights = [tf.Variable(value) for value in drawn.values()]
    serve = tf.function(lambda x: converted(dict(zip(drawn, module.weights, strict=True)), x), autograph=False)
    tf.saved_model.save(module, str(folder), serve.get_concrete_function(tf.TensorSpec(example.shape, example.dtype)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    save(resnet18, np.zeros((1, 224, 224, 3), np.float32), folder / "jax_cnn")
    save(encoder, np.zeros((1, 128), np.int32), folder / "jax_transformer")
    image = tf.TensorSpec((1, 224, 224, 3))
    keras.applications.MobileNetV2(weights=None).export(str(folder / "keras_mobilenet_v2"), input_signature=[image])


if __name__ == "__main__":
    main()
