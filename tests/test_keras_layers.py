"""Every built-in layer of both Keras versions, saved as each version saves it, against Keras's own answers."""

import inspect

import keras
import numpy as np
import pytest
from harness import floats, integers
from keras_harness import VERSIONS, check_saved, placeholder, randomise

STEPS, IMAGE, VOLUME = floats(2, 6, 4), floats(2, 6, 8, 4), floats(2, 4, 5, 6, 2)
RGB = np.abs(floats(2, 6, 8, 3)) / 4
OTHER = floats(2, 6, 4, seed=1)
# Zeros are what `Masking` masks: at the end, at the start, and in the middle.
PADDED = STEPS * np.float32([[1, 1, 1, 1, 0, 0], [0, 1, 1, 0, 1, 1]])[..., None]
PADDED_OTHER = OTHER * np.float32([[1, 0, 1, 1, 1, 0], [0, 1, 1, 1, 1, 1]])[..., None]
FIRST = {"data_format": "channels_first"}
RANKS = {"1D": STEPS, "2D": IMAGE, "3D": VOLUME}


def case(name, *inputs, only=None, masked=False, call=None, **settings):
    """A layer with `settings`, whose values may be functions of `layers`, called on `inputs` as `call` says."""
    label = "-".join([name, *(["masked"] if masked else []), *settings, *(call or {})])
    return [
        pytest.param(version, name, inputs, masked, call or {}, settings, id=f"{version}-{label}")
        for version, library in VERSIONS.items()
        if hasattr(library.layers, name) and only in (None, version)
    ]


def by_rank(name, **settings):
    return [param for rank, x in RANKS.items() for param in case(name.format(rank), x, **settings)]


ACTIVATIONS = (
    "celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu linear log_sigmoid "
    "log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus sparse_sigmoid "
    "sparsemax squareplus swish tanh tanh_shrink"
)
AT_REST = {
    "Dropout": {"rate": 0.5},
    "AlphaDropout": {"rate": 0.5},
    "GaussianDropout": {"rate": 0.5},
    "GaussianNoise": {"stddev": 1},
    "SpatialDropout2D": {"rate": 0.5},
    "RandomRotation": {"factor": 0.3},
    "RandomBrightness": {"factor": 0.3},
    "RandomContrast": {"factor": 0.3},
    "RandomHeight": {"factor": 0.3},
    "RandomWidth": {"factor": 0.3},
    "RandomZoom": {"height_factor": 0.3},
    "RandomTranslation": {"height_factor": 0.3, "width_factor": 0.3},
    "RandomCrop": {"height": 4, "width": 3},
    **{
        name: {"factor": 0.5}
        for name in ("RandomHue", "RandomSaturation", "RandomSharpness", "RandomColorDegeneration")
    },
    "RandomPosterization": {"factor": 2},
    **{
        name: {}
        for name in (
            *("ActivityRegularization", "Identity", "AugMix", "CutMix", "MixUp", "Mosaic"),
            *("RandAugment", "RandomColorJitter", "RandomElasticTransform", "RandomErasing", "RandomFlip"),
            *(
                "RandomGaussianBlur",
                "RandomGrayscale",
                "RandomInvert",
                "RandomPerspective",
                "RandomShear",
                "Solarization",
            ),
        )
    },
}
RECURRENT = [
    *(case(name, STEPS, units=3) for name in ("SimpleRNN", "GRU", "LSTM")),
    *(case(name, PADDED, units=3, masked=True, return_sequences=True, return_state=True) for name in ("GRU", "LSTM")),
    case("LSTM", PADDED, units=3, masked=True, go_backwards=True, use_bias=False, recurrent_activation="hard_sigmoid"),
    case("GRU", STEPS, units=3, reset_after=False, go_backwards=True, return_sequences=True, activation="relu"),
    case("SimpleRNN", PADDED, units=3, masked=True, return_sequences=True, zero_output_for_mask=True),
    case("RNN", STEPS, cell=lambda layers: layers.GRUCell(3)),
    case("RNN", STEPS, cell=lambda layers: layers.StackedRNNCells([layers.LSTMCell(3), layers.SimpleRNNCell(2)])),
    case("Bidirectional", PADDED, masked=True, layer=lambda layers: layers.LSTM(3, return_sequences=True)),
    case("Bidirectional", STEPS, layer=lambda layers: layers.GRU(3, return_state=True), merge_mode="ave"),
    case("Bidirectional", STEPS, merge_mode=None, layer=lambda layers: layers.SimpleRNN(3)),
    case("ConvLSTM1D", IMAGE, filters=2, kernel_size=3, strides=2, return_sequences=True),
    case("ConvLSTM2D", VOLUME, filters=2, kernel_size=2, padding="same", return_state=True),
    case("ConvLSTM3D", floats(1, 2, 3, 3, 3, 2), filters=2, kernel_size=2),
    case("TimeDistributed", IMAGE, layer=lambda layers: layers.Conv1D(3, 2)),
]
ATTENTION = [
    case("MultiHeadAttention", STEPS, OTHER, num_heads=2, key_dim=3, value_dim=2, output_shape=(2, 3)),
    case("MultiHeadAttention", PADDED, PADDED_OTHER, masked=True, num_heads=2, key_dim=3),
    case("MultiHeadAttention", PADDED, PADDED_OTHER, masked=True, num_heads=2, key_dim=3, dropout=0.1, use_bias=False),
    case("MultiHeadAttention", STEPS, OTHER, num_heads=1, key_dim=3, call={"use_causal_mask": True}),
    case("MultiHeadAttention", IMAGE, IMAGE, num_heads=2, key_dim=2, call={"return_attention_scores": True}),
    case("MultiHeadAttention", IMAGE, IMAGE, num_heads=2, key_dim=2, attention_axes=(2,)),
    case("MultiHeadAttention", STEPS, OTHER, only="keras3", num_heads=2, key_dim=2, use_gate=True, sliding_window=2),
    case("GroupQueryAttention", STEPS, OTHER, head_dim=2, num_query_heads=4, num_key_value_heads=2),
    case("Attention", STEPS, OTHER, use_scale=True, score_mode="concat", call={"use_causal_mask": True}),
    case("Attention", PADDED, PADDED_OTHER, masked=True),
    case("AdditiveAttention", STEPS, OTHER, call={"return_attention_scores": True}),
]
LOOKUP = integers(-2, 8, 2, 5, dtype=np.int64)
PREPROCESSING = [
    case("Rescaling", integers(0, 256, 2, 3, dtype=np.uint8), scale=[0.1, 0.2, 0.3], offset=-1),
    case("Normalization", STEPS),
    case("Normalization", STEPS, axis=1, mean=list(range(6)), variance=[2.0] * 6, invert=True),
    *(
        case("Resizing", RGB, height=5, width=11, interpolation=how)
        for how in ("bilinear", "nearest", "bicubic", "lanczos3")
    ),
    case("Resizing", RGB, height=4, width=4, crop_to_aspect_ratio=True),
    case("Resizing", RGB, only="keras3", height=4, width=4, pad_to_aspect_ratio=True, fill_value=2, antialias=True),
    case("CenterCrop", RGB, height=3, width=5),
    case("CenterCrop", RGB, width=5, height=9),
    case("AutoContrast", RGB, value_range=(0, 1)),
    *(
        case("CategoryEncoding", integers(0, 4, 2, 3), num_tokens=4, output_mode=mode)
        for mode in ("multi_hot", "count")
    ),
    case("CategoryEncoding", integers(0, 4, 3, 1), output_mode="one_hot", num_tokens=4),
    case("Discretization", STEPS, bin_boundaries=[-1.0, 0.0, 0.5]),
    case("Discretization", floats(3, 2), bin_boundaries=[-1.0, 0.0, 0.5], output_mode="count"),
    case("IntegerLookup", LOOKUP, vocabulary=[5, 3, 7], mask_token=0, num_oov_indices=2),
    case("IntegerLookup", LOOKUP, vocabulary=[5, 3, 7], mask_token=0, output_mode="multi_hot"),
    case("IntegerLookup", LOOKUP, vocabulary=[5, 3, 7], invert=True),
    case("StringLookup", np.array([["b", "zz", ""]]), vocabulary=["a", "b"], mask_token=""),
    case("MelSpectrogram", floats(2, 300), fft_length=64, sequence_stride=20, sequence_length=49, num_mel_bins=6),
    *(case("STFTSpectrogram", floats(2, 60, 2), mode=mode, frame_length=16) for mode in ("log", "psd", "stft", "real")),
    case("Pipeline", STEPS, layers=lambda layers: [layers.Rescaling(2), layers.Dense(2)]),
]
CASES = [
    *RECURRENT,
    *ATTENTION,
    *PREPROCESSING,
    *(case(name, RGB, **settings) for name, settings in AT_REST.items()),
    *(case(name, x, rate=0.5) for name, x in (("SpatialDropout1D", STEPS), ("SpatialDropout3D", VOLUME))),
    *(case("Activation", 3 * STEPS, only="keras3", activation=name) for name in ACTIVATIONS.split()),
    *(case("Activation", 3 * STEPS, only="keras2", activation=name) for name in ("hard_sigmoid", "swish", "gelu")),
    case("ReLU", STEPS, max_value=1.0, negative_slope=0.1, threshold=0.3),
    *(case(name, STEPS) for name in ("ReLU", "LeakyReLU", "ThresholdedReLU", "UnitNormalization", "RMSNormalization")),
    case("ELU", STEPS, alpha=0.5),
    case("PReLU", IMAGE, shared_axes=[1, 2]),
    case("Softmax", IMAGE, axis=[1, 3]),
    case("Dense", STEPS, units=3, activation=lambda layers: layers.LeakyReLU()),
    case("TernaryDense", STEPS, units=3),
    case("EinsumDense", STEPS, equation="abc,cde->adbe", output_shape=(2, None, 3), bias_axes="d"),
    case("Embedding", integers(0, 5, 2, 3).astype(np.float32), input_dim=5, output_dim=2),
    case("ReversibleEmbedding", STEPS, input_dim=5, output_dim=4, tie_weights=False, call={"reverse": True}),
    case("Masking", PADDED),
    by_rank("Conv{}", filters=4, kernel_size=2, strides=2, padding="same", activation="relu"),
    case("Conv1D", STEPS, filters=4, kernel_size=3, dilation_rate=2, padding="causal", use_bias=False),
    case("Conv2D", IMAGE, filters=4, kernel_size=(3, 2), groups=2),
    by_rank("Conv{}Transpose", filters=2, kernel_size=3, strides=2),
    case("Conv2DTranspose", IMAGE, filters=2, kernel_size=3, strides=2, padding="same", output_padding=1),
    by_rank("DepthwiseConv{}", kernel_size=2, depth_multiplier=2),
    by_rank("SeparableConv{}", filters=3, kernel_size=3, strides=2, padding="same"),
    by_rank("LocallyConnected{}", filters=2, kernel_size=2, strides=2),
    case("SpectralNormalization", floats(2, 4), only="keras3", layer=lambda layers: layers.Dense(3)),
    *(by_rank(f"{kind}Pooling{{}}", pool_size=3, strides=2, padding="same") for kind in ("Max", "Average")),
    *(by_rank(f"Global{kind}Pooling{{}}", keepdims=kind == "Max") for kind in ("Max", "Average")),
    *(by_rank(f"Adaptive{kind}Pooling{{}}", output_size=4) for kind in ("Max", "Average")),
    case("GlobalAveragePooling1D", PADDED, masked=True),
    case("GlobalMaxPooling2D", IMAGE, **FIRST),
    case("BatchNormalization", IMAGE, axis=1, scale=False),
    case("LayerNormalization", IMAGE, axis=[1, 3], center=False),
    case("LayerNormalization", STEPS),
    case("LayerNormalization", STEPS, only="keras3", rms_scaling=True),
    case("GroupNormalization", IMAGE, groups=2),
    *(case(name, PADDED, PADDED_OTHER, masked=True) for name in ("Add", "Multiply", "Maximum", "Concatenate")),
    *(case(name, STEPS, OTHER) for name in ("Subtract", "Average", "Minimum")),
    case("Add", floats(2, 4), STEPS),
    case("Dot", STEPS, OTHER, axes=(1, 1), normalize=True),
    case("Dot", floats(2, 3), floats(2, 3, seed=1), axes=-1),
    case("Flatten", IMAGE, **FIRST),
    case("Reshape", IMAGE, target_shape=(-1, 3)),
    case("Permute", IMAGE, dims=(3, 1, 2)),
    case("RepeatVector", floats(2, 3), n=2),
    *(by_rank(name) for name in ("UpSampling{}", "ZeroPadding{}")),
    by_rank("Cropping{}", cropping=1),
    case("UpSampling2D", IMAGE, size=(2, 3), interpolation="bilinear"),
    case("ZeroPadding2D", IMAGE, padding=((1, 0), (2, 3)), **FIRST),
    case("Cropping1D", STEPS, cropping=(2, 0)),
]
PARAMS = [param for params in CASES for param in params]


@pytest.mark.parametrize(("version", "name", "inputs", "masked", "call", "settings"), PARAMS)
def test_layer(version, name, inputs, masked, call, settings, tmp_path):
    library = VERSIONS[version]
    layers, sources = library.layers, [placeholder(library, x) for x in inputs]
    layer = getattr(layers, name)(
        **{key: value(layers) if callable(value) else value for key, value in settings.items()}
    )
    given = [layers.Masking()(source) for source in sources] if masked else sources
    y = layer(*given, **call) if len(given) == 1 or "HeadAtt" in name or "QueryAtt" in name else layer(given, **call)
    outputs = keras.tree.flatten(y)
    if masked and len(outputs[0].shape) == 3:
        # The mean is over the steps that the layer's own mask keeps.
        outputs.append(layers.GlobalAveragePooling1D()(outputs[0]))
    model = library.Model(sources if len(sources) > 1 else sources[0], outputs)
    randomise(model)
    if name == "Normalization":
        layer.finalize_state()
    check_saved(model, inputs, tmp_path / "model.keras")
    if model.weights and "Lookup" not in name:
        check_saved(model, inputs, tmp_path / "model.h5")


# What needs code, strings' bytes or data that is no tensor, and what is only a base class or a part of another layer.
NOT_FROM_FILES = {
    *("Lambda", "TFSMLayer", "FlaxLayer", "JaxLayer", "TorchModuleWrapper", "Hashing", "HashedCrossing"),
    *("TextVectorization", "MaxNumBoundingBoxes", "ContrastLimitedAdaptiveHistogramEqualization", "DenseFeatures"),
    # Keras itself fails to build a Functional model of these: the first in version 3, the second in version 2.
    *("Equalization", "SpectralNormalization"),
    *("Layer", "Wrapper", "InputLayer", "AbstractRNNCell", "GRUCell", "LSTMCell", "SimpleRNNCell", "StackedRNNCells"),
}


@pytest.mark.parametrize("version", VERSIONS)
def test_no_layer_is_left_untested(version):
    layers = VERSIONS[version].layers
    tested = {getattr(layers, param.values[1]) for param in PARAMS if param.values[0] == version}
    classes = {cls for _, cls in inspect.getmembers(layers, inspect.isclass) if issubclass(cls, layers.Layer)}
    assert {cls.__name__ for cls in classes - tested} <= NOT_FROM_FILES
