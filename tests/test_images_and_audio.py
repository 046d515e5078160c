"""The image, detection and audio operators that decompose into builtins."""

import numpy as np
import pytest
import tensorflow as tf
from harness import check, check_open, floats, integers, refused

raw = tf.raw_ops
i32, f32 = np.int32, np.float32


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_windows(padding):
    def slide(x, w):
        pooled = [
            tf.nn.max_pool_with_argmax(x, [3, 2], [2, 1], padding, include_batch_in_index=b) for b in [False, True]
        ]
        return [
            tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 3, 2, 1], padding),
            tf.extract_volume_patches(x[..., None], [1, 2, 3, 2, 1], [1, 1, 2, 2, 1], padding),
            tf.nn.dilation2d(x, w, [1, 1, 2, 1], padding, "NHWC", [1, 2, 1, 1]),
            pooled,
        ]

    check_open(slide, np.round(floats(2, 7, 6, 3)), floats(3, 2, 3), also=[[floats(1, 5, 9, 3), floats(2, 2, 3)]])


def test_convolutions_fused_with_padding_and_resizing():
    def convolve(x):
        common = {"input": x, "filter": floats(3, 3, 2, 4), "strides": [1, 2, 1, 1], "padding": "VALID"}
        common["paddings"] = [[0, 0], [2, 1], [0, 1], [0, 0]]
        resized = raw.FusedResizeAndPadConv2D(size=[8, 7], mode="SYMMETRIC", resize_align_corners=True, **common)
        return resized, raw.FusedPadConv2D(mode="REFLECT", **common)

    check(convolve, floats(1, 5, 4, 2))


def test_patches_of_bytes():
    pixels = integers(0, 256, 1, 5, 5, 2, dtype=np.uint8)
    check(lambda x: tf.image.extract_patches(x, [1, 3, 3, 1], [1, 2, 2, 1], [1] * 4, "SAME"), pixels)


@pytest.mark.parametrize("size", [(4, 17), (1, 3), (22, 9)], ids=str)
def test_area_and_bicubic_resizing(size):
    def resize(x, size):
        area = [raw.ResizeArea(images=x, size=size, align_corners=align) for align in [False, True]]
        modes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
        return area, [raw.ResizeBicubic(images=x, size=size, **mode) for mode in modes]

    check(lambda x: resize(x, size), integers(0, 256, 2, 11, 9, 3, dtype=np.uint8))
    check(resize, floats(2, 11, 9, 3), i32(size), also=[[floats(1, 30, 2, 3), i32(size)]])


@pytest.mark.parametrize(
    "kernel", ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
)
def test_scale_and_translate(kernel):
    def resize(x, scale, shift):
        common = {"images": x, "size": [6, 14], "kernel_type": kernel}
        given = [raw.ScaleAndTranslate(scale=scale, translation=shift, antialias=on, **common) for on in [False, True]]
        return given, raw.ScaleAndTranslate(scale=[0.5, 2.0], translation=[0.0, 0.0], **common)

    check(resize, floats(2, 12, 7, 2), f32([0.37, 1.6]), f32([1.2, -0.7]))


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
@pytest.mark.parametrize("size", [(1, 1), (7, 4), (14, 11)], ids=str)
def test_crops_that_touch_and_leave_the_image(method, size):
    def crop(x, boxes, batch):
        return tf.image.crop_and_resize(x, boxes, batch, size, method, -2.0)

    to_the_edge = np.concatenate([abs(floats(40, 2)) / 4, np.ones((40, 2))], 1)
    boxes = f32([[0, 0, 1, 1], [0.9, 0.8, 0.1, 0.3], [-0.2, 0.4, 0.7, 1.3], *to_the_edge])
    x, batch = floats(2, 10, 8, 2), integers(0, 2, len(boxes))
    check_open(crop, x, boxes, batch, also=[[x, boxes[:0], batch[:0]]])


@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
@pytest.mark.parametrize("mode", ["CONSTANT", "REFLECT", "WRAP", "NEAREST"])
def test_projective_transforms(mode, interpolation):
    def warp(x, transforms):
        options = {"output_shape": [9, 8], "fill_value": 0.5, "interpolation": interpolation, "fill_mode": mode}
        return raw.ImageProjectiveTransformV3(images=x, transforms=transforms, **options)

    transforms = f32([[2.13, 0.41, -9.3, -0.77, 2.9, -3.1, 0.01, 0.02], [1, 0, -0.5, 0, 1, 1.5, -0.25, 0]])
    check_open(warp, floats(2, 5, 6, 2), transforms, also=[[floats(3, 1, 4, 1), transforms[:1]]])


def test_colours_with_greys_and_ties():
    def adjust(x, amount):
        hsv = tf.image.rgb_to_hsv(x)
        changed = [raw.AdjustHue(images=x, delta=-amount), tf.image.adjust_saturation(x, amount * 4)]
        return hsv, tf.image.hsv_to_rgb(x), changed, tf.image.adjust_contrast(x, amount)

    check_open(adjust, integers(0, 5, 2, 6, 5, 3).astype(f32) / 4, f32(0.4))


def detections(*shape):
    """Boxes on a coarse grid, so that some are empty, flipped, equal or overlap by exactly a half, and tied scores."""
    return integers(0, 5, *shape, 4).astype(f32) / 4, integers(-2, 9, *shape).astype(f32) / 8


@pytest.mark.parametrize("overlap", [0.0, 0.5, 1.0])
def test_suppression_with_ties_and_empty_boxes(overlap):
    def suppress(boxes, scores, overlap):
        common = {"boxes": boxes, "scores": scores, "iou_threshold": overlap}
        return [
            raw.NonMaxSuppressionV2(max_output_size=2**31 - 1, **common),
            raw.NonMaxSuppressionV3(max_output_size=7, score_threshold=0.25, **common),
            raw.NonMaxSuppressionV4(max_output_size=50, score_threshold=0.0, pad_to_max_output_size=True, **common),
            raw.NonMaxSuppressionV5(max_output_size=30, score_threshold=0.0, soft_nms_sigma=0.0, **common),
        ]

    boxes, scores = detections(40)
    check(suppress, boxes, scores, f32(overlap), also=[[boxes[:0], scores[:0], f32(overlap)]])
    check(lambda *x: suppress(*x, overlap), boxes, scores)


def test_soft_suppression_and_given_overlaps():
    def suppress(boxes, scores, sigma, overlaps):
        soft = tf.image.non_max_suppression_with_scores(boxes, scores, 12, 0.3, 0.1, sigma)
        return soft, tf.image.non_max_suppression_overlaps(overlaps, scores, 9, 0.8, 0.2)

    boxes, scores, overlaps = detections(20)[0], abs(floats(20)), floats(20, 20)
    check_open(suppress, boxes, scores, f32(0.4), overlaps, also=[[boxes, scores, f32(0), overlaps]])


@pytest.mark.parametrize(
    ("box_sets", "pads", "clips", "total"), [(1, False, True, 40), (3, True, False, 40), (3, False, True, 5)]
)
def test_combined_suppression(box_sets, pads, clips, total):
    def suppress(boxes, scores):
        return tf.image.combined_non_max_suppression(boxes, scores, 4, total, 0.3, 0.2, pads, clips)

    boxes, scores = detections(2, 12, box_sets)[0] * 1.5, floats(2, 12, 3)
    check_open(suppress, boxes, scores, also=[[boxes[:1, :2], scores[:1, :2]]])


@pytest.mark.parametrize(("window", "stride", "squared"), [(100, 37, True), (256, 300, False)])
def test_audio_features(window, stride, squared):
    def features(audio, rate):
        spectrogram = raw.AudioSpectrogram(input=audio, window_size=window, stride=stride, magnitude_squared=squared)
        options = {"upper_frequency_limit": 3500, "filterbank_channel_count": 12, "dct_coefficient_count": 7}
        return spectrogram, raw.Mfcc(spectrogram=spectrogram, sample_rate=rate, **options)

    check_open(features, floats(700, 2), i32(8000), also=[[floats(300, 1), i32(16000)]])


def test_a_frequency_that_the_runtime_would_round_is_refused():
    error = refused(lambda x: raw.Mfcc(spectrogram=x, sample_rate=8000, lower_frequency_limit=20.5), floats(1, 2, 65))
    assert "lower_frequency_limit" in error
