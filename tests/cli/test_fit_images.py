import json
import shutil

import numpy as np
import PIL.Image
import pytest

import shapemodel as sm
from shapemodel.cli.app import main
from shapemodel.datasets.hands import hands
from shapemodel.datasets.synthetic_images import photographs
from shapemodel.imaging.rasterisation import inside_probability

SIZE = (150, 180)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A directory with six outlines, their images and their model; an unseen outline; and its pixels."""
    directory = tmp_path_factory.mktemp("study")
    outlines, images = photographs(hands(7, per_segment=2), SIZE)
    truth, test_image = outlines.popitem()[1], images.popitem()[1]
    sm.write_shapes(directory / "outlines", outlines)
    sm.write_landmarks(
        directory / "landmarks.csv", {name: {"wrist": shape.points[0]} for name, shape in outlines.items()}
    )
    (directory / "images").mkdir()
    for name, image in images.items():
        PIL.Image.fromarray(np.uint8(255 * image.pixels)).save(directory / "images" / f"{name}.png")
    options = (
        "--images",
        directory / "images",
        "--landmarks",
        directory / "landmarks.csv",
        "-o",
        directory / "model.npz",
    )
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, ["build", directory / "outlines", "--open", "--corresponded", *options])))
    return directory, truth, test_image.pixels


def compute_jaccard_index(path, truth):
    actual = np.asarray(PIL.Image.open(path)) > 127
    expected = inside_probability(truth, truth.points[None], SIZE) > 0.5
    return (actual & expected).sum() / (actual | expected).sum()


def test_each_image_gets_masks_and_an_unreadable_one_fails_alone(run, study, tmp_path):
    directory, truth, pixels = study
    (targets := tmp_path / "in").mkdir()
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # stored rotated by 90° anticlockwise
    PIL.Image.fromarray(np.uint8(255 * np.rot90(pixels))).save(targets / "rotated.jpg", exif=exif, quality=95)
    PIL.Image.fromarray(np.uint16(4095 * pixels.mean(axis=2))).save(targets / "16_bit.tif")
    (targets / "broken.png").write_text("not an image")
    result = run("fit", directory / "model.npz", "--image", targets, "-o", tmp_path / "out")
    assert result.status == 3
    assert "broken.png" in result.err
    for name in ("rotated", "16_bit"):
        assert compute_jaccard_index(tmp_path / "out" / name / "mask.png", truth) > 0.93
        probability = np.asarray(PIL.Image.open(tmp_path / "out" / name / "probability.png"))
        assert (probability.min(), probability.max()) == (0, 255) and len(np.unique(probability)) > 10


def test_a_landmark_combines_with_an_image_through_a_converted_model(run, study, tmp_path):
    directory, truth, pixels = study
    PIL.Image.fromarray(np.uint8(255 * np.hstack([pixels, pixels]))).save(tmp_path / "pair.png")
    sm.write_landmarks(tmp_path / "landmark.csv", {"pair": {"wrist": truth.points[0] + (SIZE[1], 0)}})
    assert run("convert", directory / "model.npz", "-o", tmp_path / "copy.npz").status == 0
    options = "--image", tmp_path / "pair.png", "--landmarks", tmp_path / "landmark.csv"
    assert run("fit", tmp_path / "copy.npz", *options, "-o", tmp_path / "out").status == 0
    mean = sm.read_shape(tmp_path / "out" / "pair" / "mean.csv")
    np.testing.assert_allclose(mean.centroid, truth.centroid + np.array([SIZE[1], 0]), atol=1)
    assert not json.loads((tmp_path / "out" / "pair" / "summary.json").read_text())["poor"]


def test_a_model_without_profiles_and_a_missing_image_are_named_in_the_error(run, study, tmp_path):
    directory = study[0]
    sm.save_model(tmp_path / "shape_only.npz", sm.load_model(directory / "model.npz"))
    no_profiles = run("fit", tmp_path / "shape_only.npz", "--image", directory / "images", "-o", tmp_path / "out")
    assert no_profiles.status == 2 and "shape_only.npz" in no_profiles.err and "--images" in no_profiles.err
    missing = run("fit", directory / "model.npz", "--image", tmp_path / "missing.png", "-o", tmp_path / "out")
    assert missing.status == 2 and "missing.png" in missing.err
    assert not (tmp_path / "out").exists()


def test_build_names_images_that_do_not_match_or_cannot_be_read(run, study, tmp_path):
    image_directory = shutil.copytree(study[0] / "images", tmp_path / "images")
    command = (
        "build",
        study[0] / "outlines",
        "--open",
        "--corresponded",
        "--images",
        image_directory,
        "-o",
        tmp_path / "m.npz",
    )
    (image_directory / "hand3.png").write_text("not an image")
    unreadable = run(*command)
    assert unreadable.status == 2 and "hand3.png" in unreadable.err
    for path in list(image_directory.iterdir()):
        path.rename(path.with_stem(f"IMG_{path.stem}"))
    unmatched = run(*command)
    assert unmatched.status == 2 and "IMG_hand0" in unmatched.err and "same ids as their shapes" in unmatched.err
    assert not (tmp_path / "m.npz").exists()
