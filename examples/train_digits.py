"""Trains the example model, a small classifier of 8x8 handwritten digits, and saves it as `examples/digits`.

Needs tensorflow-cpu and scikit-learn. The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits"
(E. Alpaydin and C. Kaynak, UCI Machine Learning Repository).
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

TRAINING_SAMPLES = 1400


def main() -> None:
    keras.utils.set_random_seed(0)
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images, labels = (digits.images[order, :, :, None] / 16).astype(np.float32), digits.target[order]

    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            layers.Conv2D(12, 3, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
            layers.Conv2D(16, 3, strides=2, activation="relu"),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(images[:TRAINING_SAMPLES], labels[:TRAINING_SAMPLES], epochs=25, verbose=0)
    accuracy = model.evaluate(images[TRAINING_SAMPLES:], labels[TRAINING_SAMPLES:], verbose=0)[1]
    print(f"accuracy on held-out digits: {accuracy:.1%}")

    archive = keras.export.ExportArchive()
    archive.track(model)
    spec = tf.TensorSpec((None, 8, 8, 1), tf.float32, "image")
    archive.add_endpoint("serving_default", lambda image: {"probabilities": model(image)}, [spec])
    archive.write_out(str(Path(__file__).parent / "digits"), verbose=False)


if __name__ == "__main__":
    main()
