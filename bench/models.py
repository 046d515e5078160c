"""Builds SavedModels of many kinds, with seeded random weights, for `race.py`: `models.py FOLDER [--only REGEX]`.

Each model gets a folder with `saved_model`, and a `case.json` and `io.npz` that hold one call with TensorFlow's results.
"""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

Tensor = Any
Inputs = dict[str, np.ndarray]
Builder = Callable[[np.random.Generator], tuple[keras.Model, Inputs]]

BUILDERS: dict[str, Builder] = {}


def builder(function: Builder) -> Builder:
    BUILDERS[function.__name__] = function
    return function


def normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal((1, *shape), np.float32)


def attend(x: Tensor, memory: Tensor | None = None, heads: int = 4, causal: bool = False) -> Tensor:
    queries = layers.LayerNormalization(epsilon=1e-6)(x)
    attention = layers.MultiHeadAttention(heads, x.shape[-1] // heads)
    return x + attention(queries, queries if memory is None else memory, use_causal_mask=causal)


def feed_forward(x: Tensor, activation: str) -> Tensor:
    hidden = layers.Dense(4 * x.shape[-1], activation)(layers.LayerNormalization(epsilon=1e-6)(x))
    return layers.Dense(x.shape[-1])(hidden)


def conv(x: Tensor, channels: int, size: int | tuple[int, int], stride: int = 1, activation: str = "relu") -> Tensor:
    x = layers.Conv2D(channels, size, stride, "same", use_bias=False)(x)
    return layers.Activation(activation)(layers.BatchNormalization()(x))


@builder
def vit(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """A vision transformer on 16×16 patches."""
    image = keras.Input((224, 224, 3), name="image")
    x = layers.Reshape((196, 192))(layers.Conv2D(192, 16, 16)(image)) + normal(rng, 196, 192)
    for _ in range(6):
        x = attend(x, heads=3)
        x = x + feed_forward(x, "gelu")
    pooled = layers.GlobalAveragePooling1D()(layers.LayerNormalization(epsilon=1e-6)(x))
    return keras.Model([image], layers.Dense(1000)(pooled)), {"image": normal(rng, 224, 224, 3)}


@builder
def conformer(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """A speech encoder: attention between gated 1-D convolutions."""
    frames = keras.Input((400, 80), name="frames")
    x = layers.Conv1D(144, 3, 2, "same", activation="relu")(frames)
    x = layers.Conv1D(144, 3, 2, "same", activation="relu")(x)
    for _ in range(4):
        x = attend(x + 0.5 * feed_forward(x, "silu"))
        values, gates = ops.split(layers.Conv1D(288, 1)(layers.LayerNormalization()(x)), 2, -1)
        mixed = layers.BatchNormalization()(layers.DepthwiseConv1D(31, padding="same")(values * ops.sigmoid(gates)))
        x = x + layers.Conv1D(144, 1)(ops.silu(mixed))
        x = layers.LayerNormalization()(x + 0.5 * feed_forward(x, "silu"))
    return keras.Model([frames], layers.Dense(256, "log_softmax")(x)), {"frames": normal(rng, 400, 80)}


@builder
def translator(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """An encoder and a decoder, with padding masks, causal masks and cross-attention."""
    source, target = (keras.Input((32,), dtype="int32", name=name) for name in ("source", "target"))
    memory, x = (layers.Embedding(4000, 256, mask_zero=True)(tokens) for tokens in (source, target))
    for _ in range(3):
        normed = layers.LayerNormalization()(memory)
        memory = layers.Add()([memory, layers.MultiHeadAttention(8, 32)(normed, normed)])
        memory = layers.Add()([memory, feed_forward(memory, "relu")])
    for _ in range(3):
        x = attend(attend(x, heads=8, causal=True), memory, heads=8)
        x = x + feed_forward(x, "relu")
    tokens = {name: rng.integers(1, 4000, (1, 32), np.int32) for name in ("source", "target")}
    tokens["source"][:, 25:] = 0
    return keras.Model([source, target], layers.Dense(4000)(x)), tokens


@builder
def inception(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """Parallel branches with factorised windows and pools, then Xception's separable convolutions."""
    image = keras.Input((149, 149, 3), name="image")
    x = layers.MaxPooling2D(3, 2)(conv(conv(layers.Rescaling(2, -1)(image), 32, 3, 2), 64, 3))
    for width in (32, 32, 48):
        wide = conv(conv(conv(x, width, 1), width, (1, 7)), 2 * width, (7, 1))
        pooled = conv(layers.AveragePooling2D(3, 1, "same")(x), width, 1)
        x = layers.Concatenate()([conv(x, 2 * width, 1), conv(conv(x, width, 1), 2 * width, 3), wide, pooled])
    for channels in (256, 384):
        shortcut = layers.BatchNormalization()(layers.Conv2D(channels, 1, 2, "same")(x))
        for _ in range(2):
            x = layers.BatchNormalization()(layers.SeparableConv2D(channels, 3, padding="same")(layers.ReLU()(x)))
        x = layers.MaxPooling2D(3, 2, "same")(x) + shortcut
    classes = layers.Dense(1000, "softmax")(layers.GlobalAveragePooling2D()(x))
    return keras.Model([image], classes), {"image": normal(rng, 149, 149, 3)}


@builder
def detector(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """YOLO's backbone of split stages, its pooling pyramid and its head, which decodes boxes at two scales."""

    def block(x: Tensor, channels: int, size: int, stride: int = 1) -> Tensor:
        return conv(x, channels, size, stride, "silu")

    def stage(x: Tensor, channels: int) -> Tensor:
        kept, mixed = ops.split(block(x, channels, 1), 2, -1)
        deeper = mixed + block(block(mixed, channels // 2, 3), channels // 2, 3)
        return block(layers.Concatenate()([kept, mixed, deeper]), channels, 1)

    def boxes(x: Tensor) -> Tensor:
        side = x.shape[1]
        raw = ops.sigmoid(layers.Reshape((side, side, 3, 25))(layers.Conv2D(75, 1)(x)))
        cells = np.stack(np.meshgrid(np.arange(side), np.arange(side)), -1)[None, :, :, None].astype(np.float32)
        centres = (raw[..., :2] * 2 - 0.5 + cells) * (320 / side)
        sizes = ops.square(raw[..., 2:4] * 2) * rng.uniform(8, 90, (3, 2)).astype(np.float32)
        return layers.Reshape((-1, 25))(ops.concatenate([centres, sizes, raw[..., 4:]], -1))

    image = keras.Input((320, 320, 3), name="image")
    x, levels = block(image, 16, 3, 2), []
    for channels in (32, 64, 128, 256):
        x = stage(block(x, channels, 3, 2), channels)
        levels.append(x)
    pyramid = [block(x, 128, 1)]
    for _ in range(3):
        pyramid.append(layers.MaxPooling2D(5, 1, "same")(pyramid[-1]))
    coarse = block(layers.Concatenate()(pyramid), 256, 1)
    fine = stage(layers.Concatenate()([layers.UpSampling2D()(coarse), levels[2]]), 128)
    return keras.Model([image], ops.concatenate([boxes(fine), boxes(coarse)], 1)), {"image": normal(rng, 320, 320, 3)}


@builder
def recommender(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """A table for each of 16 features, their products in pairs, and a tower of dense layers, for 64 candidates."""
    ids, numbers = keras.Input((16,), dtype="int32", name="ids"), keras.Input((13,), name="numbers")
    vectors = [layers.Embedding(5000, 32)(ids[:, at]) for at in range(16)]
    vectors.append(layers.Dense(32, "relu")(layers.Dense(128, "relu")(ops.log1p(ops.abs(numbers)))))
    stacked = ops.stack(vectors, 1)
    x = layers.Concatenate()([layers.Flatten()(layers.Dot(2)([stacked, stacked])), vectors[-1]])
    for units in (256, 128):
        x = layers.BatchNormalization()(layers.Dense(units, "relu")(x))
    inputs = {"ids": rng.integers(5000, size=(64, 16), dtype=np.int32), "numbers": normal(rng, 64, 13)[0]}
    return keras.Model([ids, numbers], layers.Dense(1, "sigmoid")(x)), inputs


@builder
def tcn(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """Causal, dilated 1-D convolutions with WaveNet's gates, for a signal of any length."""
    signal = keras.Input((None, 8), name="signal")
    x, skips = layers.Conv1D(48, 1)(signal), []
    for level in range(8):
        values, gates = (
            layers.Conv1D(48, 3, padding="causal", dilation_rate=2**level, activation=activation)(x)
            for activation in ("tanh", "sigmoid")
        )
        skips.append(layers.Conv1D(48, 1)(values * gates))
        x = x + skips[-1]
    return keras.Model([signal], layers.Conv1D(4, 1)(ops.relu(layers.Add()(skips)))), {"signal": normal(rng, 1024, 8)}


@builder
def stacked_gru(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """Three small recurrent layers. TensorFlow converts them only with a fixed batch size."""
    series = keras.Input((96, 12), batch_size=1, name="series")
    x = layers.GRU(64, return_sequences=True)(layers.GRU(64, return_sequences=True)(series))
    return keras.Model([series], layers.Dense(24)(layers.GRU(32)(x))), {"series": normal(rng, 96, 12)}


@builder
def generator(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """Image to image, with group norms, leaky ReLUs, transposed convolutions and a pixel shuffle."""

    def normed(x: Tensor) -> Tensor:
        return layers.LeakyReLU(0.2)(layers.GroupNormalization(8)(x))

    image = keras.Input((128, 128, 3), name="image")
    x = normed(layers.Conv2D(64, 4, 2, "same")(normed(layers.Conv2D(32, 4, 2, "same")(image))))
    for _ in range(3):
        x = x + layers.Conv2D(64, 3, padding="same")(normed(layers.Conv2D(64, 3, padding="same")(x)))
    x = layers.Conv2D(12, 3, padding="same")(normed(layers.Conv2DTranspose(32, 4, 2, "same")(x)))
    shuffled = layers.Lambda(lambda x: tf.nn.depth_to_space(x, 2))(x)
    return keras.Model([image], ops.tanh(shuffled)), {"image": normal(rng, 128, 128, 3)}


@builder
def darknet(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """Residual blocks with Mish, for which LiteRT has no operator."""
    image = keras.Input((160, 160, 3), name="image")
    x = conv(image, 16, 3, activation="mish")
    for channels in (32, 64, 128):
        x = conv(layers.ZeroPadding2D(((1, 0), (1, 0)))(x), channels, 3, 2, "mish")
        x = x + conv(conv(x, channels // 2, 1, activation="mish"), channels, 3, activation="mish")
    scores = layers.Dense(10, "softplus")(layers.GlobalMaxPooling2D()(x))
    return keras.Model([image], scores), {"image": normal(rng, 160, 160, 3)}


@builder
def llama(rng: np.random.Generator) -> tuple[keras.Model, Inputs]:
    """A decoder with RMS norms, rotary positions, shared key heads and gated feed-forward layers."""
    angles = np.arange(64)[:, None, None] * np.tile(1e4 ** -np.linspace(0, 1, 16), 2)
    cosines, sines = (function(angles).astype(np.float32) for function in (np.cos, np.sin))

    def heads(x: Tensor, count: int) -> Tensor:
        return layers.Reshape((64, count, 32))(layers.Dense(32 * count, use_bias=False)(x))

    def rotated(x: Tensor) -> Tensor:
        return x * cosines + ops.concatenate([-x[..., 16:], x[..., :16]], -1) * sines

    tokens = keras.Input((64,), dtype="int32", name="tokens")
    x = layers.Embedding(2000, 256)(tokens)
    for _ in range(4):
        normed = layers.RMSNormalization()(x)
        keys, values = (ops.repeat(shared, 4, 2) for shared in (rotated(heads(normed, 2)), heads(normed, 2)))
        scores = ops.einsum("bqhd,bkhd->bhqk", rotated(heads(normed, 8)), keys) / 32**0.5
        weights = ops.softmax(ops.where(np.tri(64, dtype=bool), scores, -1e9))
        x = x + layers.Dense(256)(layers.Reshape((64, 256))(ops.einsum("bhqk,bkhd->bqhd", weights, values)))
        normed = layers.RMSNormalization()(x)
        x = x + layers.Dense(256)(layers.Dense(704, "silu")(normed) * layers.Dense(704)(normed))
    logits = layers.Dense(2000)(layers.RMSNormalization()(x))
    return keras.Model([tokens], logits), {"tokens": rng.integers(2000, size=(1, 64), dtype=np.int32)}


def build(name: str, case: Path) -> None:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    model, inputs = BUILDERS[name](rng)
    # Biases and norms start as zeros and ones, which a converter would drop.
    for weight in model.weights:
        if np.ptp(weight.numpy()) == 0:
            weight.assign(weight.numpy() + rng.uniform(-0.2, 0.2, weight.shape).astype(np.float32))
    specs = [tf.TensorSpec(source.shape, source.dtype, source.name) for source in model.inputs]
    model.export(str(case / "saved_model"), input_signature=[specs], verbose=False)

    saved = tf.saved_model.load(str(case / "saved_model"))
    outputs = saved.signatures["serving_default"](**{name: tf.constant(x) for name, x in inputs.items()})
    arrays: dict[str, Any] = {f"0.in.{at}": x for at, x in enumerate(inputs.values())}
    np.savez(case / "io.npz", **arrays, **{f"0.out.{at}": y.numpy() for at, y in enumerate(outputs.values())})
    call = {"signature": "serving_default", "inputs": list(inputs), "outputs": list(outputs)}
    spec = {"model": "saved_model", "args": [], "calls": [call], "tolerance": 1e-4}
    (case / "case.json").write_text(json.dumps(spec, indent=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="models whose name matches")
    options = parser.parse_args()
    for name in BUILDERS:
        if re.search(options.only, name):
            build(name, options.folder / name)
            print(name, flush=True)


if __name__ == "__main__":
    main()
