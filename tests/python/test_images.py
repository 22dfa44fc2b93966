"""prepare_image, beside Pillow."""

import numpy as np
import pytest

import tenon


def noise(height, width):
    return np.random.default_rng(height * width).integers(0, 256, (height, width, 3), np.uint8)


def pillows(pixels, height, width):
    image = pytest.importorskip("PIL.Image")
    return np.asarray(image.fromarray(pixels).resize((width, height), image.Resampling.BILINEAR)).astype(int)


def levels(pixels, size, **options):
    return np.asarray(tenon.prepare_image(pixels, size, dtype=tenon.uint8, channels_last=True, **options))


def test_resizing_is_within_one_grey_level_of_pillows():
    sizes = [(480, 640, 224, 224), (1, 1, 5, 3), (900, 1200, 1, 1), (64, 64, 32, 32), (28, 28, 224, 224)]
    for *given, height, width in sizes + np.random.default_rng(0).integers(1, 90, (200, 4)).tolist():
        for pixels in noise(*given), noise(*given) // 128 * 255:
            assert np.abs(levels(pixels, (height, width)) - pillows(pixels, height, width)).max() <= 1


def test_a_crop_is_the_centre_of_the_resized_image():
    pixels = noise(375, 500)
    covered = levels(pixels, (224, 224), fit="crop")
    assert np.abs(covered - pillows(pixels, 224, 298)[:, 37:261]).max() <= 1
    zoomed = levels(pixels, (224, 224), fit="crop", shorter_side=256)
    assert np.abs(zoomed - pillows(pixels, 256, 341)[16:240, 58:282]).max() <= 1


def test_a_letterbox_holds_the_whole_image():
    pixels = noise(500, 375)
    expected = np.full((64, 96, 3), 114)
    expected[:, 24:72] = pillows(pixels, 64, 48)
    assert np.abs(levels(pixels, (64, 96), fit="letterbox", fill=114) - expected).max() <= 1


def test_channels_are_ordered_normalised_and_put_first():
    pixels, mean = noise(4, 5), [0.1, 0.2, 0.3]
    result = tenon.prepare_image(pixels, channels=(2, 1, 0), mean=mean, deviation=0.25)
    assert result.dtype == tenon.float32
    np.testing.assert_allclose(
        result, ((pixels[..., ::-1] / 255 - mean) / 0.25).transpose(2, 0, 1), atol=1e-6
    )


@pytest.mark.parametrize(
    "options",
    [
        {"size": (0, 2)},
        {"size": 3},
        {"fit": "pad"},
        {"fill": 256},
        {"mean": [1, 2]},
        {"mean": [1] * 5},
        {"deviation": 0},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tenon.prepare_image(noise(2, 2), **options)
