import tracemalloc

import numpy as np
import PIL.Image
import pytest

from shapemodel.errors import InputError, ShapeWarning
from shapemodel.geometry.limits import LIMITS
from shapemodel.geometry.measures import compute_area
from shapemodel.io.images import read_image, read_images
from shapemodel.io.reading import read_shape
from shapemodel.io.segmentation import outlines

Y, X = np.indices((90, 140))
DISTANCE = np.hypot(X - 100, Y - 35)
DISC = DISTANCE < 25
DISC_BYTES = DISC.astype(np.uint8)
ROUNDED_BOX = np.hypot(np.maximum(abs(X - 69.5) - 55, 0), np.maximum(abs(Y - 44.5) - 30, 0)) < 15


@pytest.fixture
def save_image(tmp_path):
    def save(pixels, name="a.png", **options):
        PIL.Image.fromarray(pixels).save(tmp_path / name, **options)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("pixels", "name"),
    [
        (DISC, "a.png"),
        (DISC_BYTES, "a.png"),
        (255 - 255 * DISC_BYTES, "a.png"),
        (255 - 255 * DISC_BYTES, "a.jpg"),
        (DISC.astype(np.uint16) * 900, "a.tif"),
        (DISC.astype(np.float32) - 0.5, "a.tif"),
        (DISC_BYTES + (DISTANCE < 20) * np.uint8(4), "a.png"),
        (np.dstack([0 * DISC_BYTES] * 3 + [255 * DISC_BYTES]), "a.png"),
        (np.where(DISC[..., None], np.uint8([255, 0, 0]), np.uint8([0, 130, 0])), "a.png"),
        (((25.5 - DISTANCE).clip(0, 1) * 255).astype(np.uint8), "a.png"),
    ],
)
def test_mask_gives_its_outline_in_pixel_coordinates(pixels, name, save_image):
    outline = read_shape(save_image(pixels, name))
    assert outline.closed
    assert np.abs(np.linalg.norm(outline.points - [100, 35], axis=1) - 25).max() < 0.6


def test_small_components_and_holes_are_removed_with_a_warning(save_image):
    pixels = DISC & (DISTANCE > 5)
    pixels[80, 10] = True
    with pytest.warns(ShapeWarning, match="without holes and smaller objects"):
        assert compute_area(read_shape(save_image(pixels))) == pytest.approx(DISC.sum(), rel=0.01)


@pytest.mark.parametrize("is_inverted", [False, True])
def test_object_on_the_border_is_closed_along_it(is_inverted, save_image):
    outline = read_shape(save_image(DISC[20:] ^ is_inverted))
    assert outline.points[:, 1].min() == -0.5
    assert compute_area(outline) == pytest.approx(DISC[20:].sum(), rel=0.01)


@pytest.mark.parametrize(
    ("mask", "is_inverted"),
    [
        (ROUNDED_BOX, False),
        (ROUNDED_BOX, True),
        (ROUNDED_BOX[:60], True),
        ((X < 100) | (Y < 60), False),
        (DISC[35:, 100:], False),
    ],
)
def test_tightly_cropped_object_is_not_taken_for_the_background(mask, is_inverted, save_image):
    assert compute_area(read_shape(save_image(mask ^ is_inverted))) == pytest.approx(mask.sum(), rel=0.01)


def test_large_mask_is_traced_in_a_few_bytes_per_pixel(save_image, monkeypatch):
    monkeypatch.setattr(outlines, "_MAX_CONTOUR_PIXELS", 70_000)
    disc = np.hypot(*np.ogrid[-500:500, -520:480]) < 470
    path = save_image(disc)
    tracemalloc.start()
    outline = read_shape(path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 9 * disc.size
    assert np.abs(np.linalg.norm(outline.points - [520, 500], axis=1) - 470).max() < 0.8


def test_blank_image_and_photograph_are_rejected_as_masks(save_image):
    with pytest.raises(InputError, match="single colour"):
        read_shape(save_image(0 * DISC_BYTES))
    with pytest.raises(InputError, match="photograph"):
        read_shape(save_image((X + Y).astype(np.uint8)))


def test_images_keep_bit_depth_and_colour(save_image):
    pixels = read_image(save_image(np.uint16([[0, 1, 65535]]), "a.tif")).pixels
    np.testing.assert_allclose(pixels[0, :, 0], [0, 1 / 65535, 1], rtol=1e-6)
    assert read_image(save_image(np.uint8([[[255, 0, 0, 9]]]))).pixels.tolist() == [[[1, 0, 0]]]


def test_exif_orientation_is_applied(save_image):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    rotated = read_image(save_image(255 * DISC_BYTES, "a.jpg", exif=exif)).pixels[..., 0]
    assert np.array_equal(rotated > 0.5, np.rot90(DISC, -1))


def test_images_are_loaded_lazily(save_image, tmp_path):
    save_image(DISC_BYTES)
    (tmp_path / "corrupt.jpg").write_text("no image")
    images = read_images(tmp_path)
    assert (list(images), "corrupt" in images, images["a"].width) == (["a", "corrupt"], True, 140)
    with pytest.raises(InputError, match=r"corrupt\.jpg: .*corrupt or not"):
        images["corrupt"]


def test_pixel_count_above_the_limit_is_rejected(save_image, monkeypatch):
    monkeypatch.setitem(LIMITS, "pixels", 1000)
    with pytest.raises(InputError, match=r"12,600 pixels .*limit"):
        read_image(save_image(DISC_BYTES))
