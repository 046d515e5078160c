"""A setting or an argument that changes what a Keras model computes is honoured or refused, and never ignored."""

import inspect
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import ROOT, convert, floats, refusal
from keras_harness import VERSIONS, check_saved, placeholder, randomise

X = floats(2, 4, 6)
versions = pytest.mark.parametrize("library", VERSIONS.values(), ids=VERSIONS)

# Why the reader need not look at each of these.
MOOT = {
    "the weights' shapes or values hold it": """units filters groups depth_multiplier input_dim output_dim output_shape
        num_heads key_dim value_dim head_dim num_query_heads num_key_value_heads shared_axes periodic scaling
        lora_rank lora_alpha""",
    "only training or adapting uses it": """momentum renorm_clipping renorm_momentum adjustment synchronized
        power_iterations unit_forget_bias num_bins rate noise_shape stddev l1 l2 seed force_generator rng_type""",
    "it picks among equal implementations": """unroll use_cudnn fused flash_attention robust_masking
        softmax_robust_masking""",
    "a subclass sets it": "rank conv_op pool_dimensions pool_mode pool_function factor",
    "it serves only what is refused": """quantization_config idf_weights salt constants bounding_box_format""",
    "it has one value, or only describes the input": """fill_mode input_length input_tensor type_spec optional
        vocabulary_dtype batch_size shape""",
    "it is the input, or read with it": "self inputs x data sequence query_mask key_mask value_mask",
}


def arguments(cls):
    """The named arguments of a layer's constructor and call, and of its base classes'."""
    bases = cls.__mro__[: [base.__name__ for base in cls.__mro__].index("Layer")]
    methods = [vars(base)[name] for base in bases for name in ("__init__", "call") if name in vars(base)]
    parameters = [it for method in methods for it in inspect.signature(method).parameters.values()]
    return {it.name for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)}


@versions
def test_the_reader_knows_every_argument_of_the_layers_that_it_takes(library):
    """A new release of Keras fails this with the settings that it has added."""
    source = "".join(file.read_text() for file in (ROOT / "crates/keras/src").rglob("*.rs"))
    read = set(re.findall(r"\w+", " ".join(re.findall(r'"((?:[^"\\]|\\.)*)"', source, re.DOTALL))))
    augmentations = re.search(r'AUGMENTATIONS: &str = "(.*?)"', source, re.DOTALL)[1].split()
    known = read | set(" ".join(MOOT.values()).split())
    unknown = {
        f"{name}.{argument}"
        for name, cls in inspect.getmembers(library.layers, inspect.isclass)
        if name in read and name not in (*augmentations, "Lambda") and issubclass(cls, library.layers.Layer)
        for argument in arguments(cls) - known
        if not argument.endswith(("initializer", "regularizer", "constraint"))
    }
    assert not unknown


def saved(library, function, path):
    x = placeholder(library, X)
    model = library.Model(x, function(x))
    randomise(model)
    model.save(path)
    return model


RANDOM = {
    "lstm": lambda layers, x: layers.LSTM(2, dropout=0.5)(x, training=True),
    "cell": lambda layers, x: layers.RNN(layers.GRUCell(2, recurrent_dropout=0.5))(x, training=True),
    "bidirectional": lambda layers, x: layers.Bidirectional(layers.GRU(2, dropout=0.5))(x, training=True),
    "attention": lambda layers, x: layers.MultiHeadAttention(1, 2, dropout=0.5)(x, x, training=True),
    "distributed": lambda layers, x: layers.TimeDistributed(layers.Dropout(0.5))(x, training=True),
}


@versions
@pytest.mark.parametrize("name", RANDOM)
def test_dropout_that_stays_on_is_refused(library, name, tmp_path):
    model = saved(library, lambda x: RANDOM[name](library.layers, x), tmp_path / "model.keras")
    assert not np.allclose(model(X, training=False), model(X, training=False))
    assert "training=True" in refusal(tmp_path / "model.keras")


@versions
@pytest.mark.parametrize("training", [True, False])
def test_a_nested_model_hands_on_its_training_flag(library, training, tmp_path):
    x = placeholder(library, X)
    inner = library.Model(x, library.Sequential([library.layers.BatchNormalization()])(x))
    check_saved(saved(library, lambda x: inner(x, training=training), tmp_path / "a.keras"), [X], tmp_path / "b.keras")


@pytest.mark.parametrize(
    ("library", "function"),
    [
        (keras, lambda x: keras.activations.relu(x, negative_slope=0.1, max_value=1.0, threshold=0.2)),
        (keras, lambda x: keras.layers.Dense(3, lora_rank=2)(x)),
        (tf_keras, lambda x: tf_keras.activations.relu(x, alpha=0.1, max_value=1.0, threshold=0.2)),
        (tf_keras, lambda x: tf.shape(x, out_type=tf.int64)),
        (tf_keras, lambda x: tf.math.l2_normalize(x, dim=1)),
        (tf_keras, lambda x: tf.compat.v1.reduce_sum(x, reduction_indices=1)),
        (tf_keras, lambda x: tf.compat.v1.squeeze(x[:, :1, :1], squeeze_dims=[1])),
        (tf_keras, lambda x: tf.math.top_k(x, 2, index_type=tf.int64)[1]),
        (tf_keras, lambda x: tf_keras.layers.BatchNormalization(virtual_batch_size=1)(x)),
    ],
)
def test_a_rare_argument_is_honoured(library, function, tmp_path):
    check_saved(saved(library, function, tmp_path / "model.keras"), [X], tmp_path / "model.keras")


@pytest.mark.parametrize(
    ("library", "function", "name"),
    [
        (tf_keras, lambda x: tf.compat.v1.nn.softmax(x, dim=1), "dim"),
        (tf_keras, lambda x: tf.nn.silu(x, beta=2.0), "beta"),
        (keras, lambda x: keras.ops.prod(x, 1, dtype="int32"), "dtype"),
    ],
)
def test_an_unknown_argument_of_an_operator_is_refused(library, function, name, tmp_path):
    saved(library, function, tmp_path / "model.keras")
    assert f"its argument `{name}` is not supported" in refusal(tmp_path / "model.keras")


@versions
@pytest.mark.parametrize(
    "text", ["a\nb\n", "a\r\nb\r\n", "a\nb", "\ufeffa\né b\n"], ids=["lf", "crlf", "unended", "mark"]
)
def test_a_vocabulary_file_gives_the_table_that_keras_built(library, text, tmp_path):
    (tmp_path / "mots clés.txt").write_bytes(text.encode())
    words, x = np.array([["a", "b", "é b", "\ufeffa", "b\r"]]), library.Input((5,), dtype="string")
    model = library.Model(x, library.layers.StringLookup(vocabulary=str(tmp_path / "mots clés.txt"))(x))
    model.save(tmp_path / "model.keras")
    if library is tf_keras:
        assert "does not hold its vocabulary" in refusal(tmp_path / "model.keras")
    else:
        np.testing.assert_array_equal(convert(tmp_path / "model.keras").run(words)[0], model(tf.constant(words)))
