"""Saves Keras models, converts the files, and compares with Keras."""

import warnings

import keras
import numpy as np
import tf_keras
from harness import assert_close, convert, floats

VERSIONS = {"keras3": keras, "keras2": tf_keras}


def randomise(model):
    """Fresh weights hold zeros and ones, which would hide a mistake."""
    for seed, weight in enumerate(model.weights):
        if "float" in str(getattr(weight, "dtype", "")):
            noise = floats(*weight.shape, seed=seed) / 2
            weight.assign(np.abs(noise) + 0.5 if "variance" in weight.name else noise)


def check_saved(model, inputs, path, *arguments, tolerance=1e-4):
    with warnings.catch_warnings(action="ignore"):
        model.save(path)
    converted = convert(path, *arguments)
    expected = keras.tree.flatten(model(list(inputs) if len(inputs) > 1 else inputs[0], training=False))
    for got, want in zip(converted.run(*inputs), expected, strict=True):
        assert_close(got, np.asarray(want), tolerance)
    return converted


def placeholder(library, x):
    return library.Input(x.shape[1:], dtype="string" if x.dtype.kind == "U" else x.dtype.name)
