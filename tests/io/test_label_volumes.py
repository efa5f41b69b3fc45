import numpy as np
import pytest
import scipy
import SimpleITK

from shapemodel.errors import InputError, ShapeWarning
from shapemodel.io.reading import read_shape, read_shapes
from shapemodel.io.writing import write_shape

K, J, I = np.indices((26, 28, 44))  # noqa: E741
RADIUS = np.sqrt((I - 13.2) ** 2 + (J - 13.6) ** 2 + (K - 12.7) ** 2)
BALL = RADIUS < 8
BLOCK = (abs(I - 34) < 5) & (abs(J - 12) < 6) & (abs(K - 10) < 4)
TWO_LABELS = (BALL * 1 + BLOCK * 3).astype(np.uint8)


def compute_signed_volume(shape):
    return np.linalg.det(shape.points[shape.cells] - shape.centroid).sum() / 6


def compute_part_volumes(shape):
    return dict(zip(shape.part_names, map(compute_signed_volume, shape.parts()), strict=True))


@pytest.fixture
def save_volume(tmp_path):
    def save(voxels, name="a.nrrd", **metadata):
        voxels = voxels.view(np.uint8) if voxels.dtype == bool else voxels
        image = SimpleITK.GetImageFromArray(voxels, isVector=voxels.ndim == 4)
        for key, value in metadata.items():
            image.SetMetaData(key, str(value))
        SimpleITK.WriteImage(image, tmp_path / name.lower())
        return (tmp_path / name.lower()).rename(tmp_path / name)

    return save


def create_segment_metadata(*segments):
    keys = ("Name", "Layer", "LabelValue")
    return {
        f"Segment{index}_{key}": value
        for index, segment in enumerate(segments)
        for key, value in [("ID", index), *zip(keys, segment, strict=False)]
    }


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "mha"])
def test_surface_is_in_physical_space_and_keeps_the_volume_of_the_mask(suffix, tmp_path):
    k, j, i = np.indices((16, 30, 40))
    labels = ((i - 20) ** 2 + (j - 14) ** 2 + (2 * (k - 7)) ** 2 < 11**2).astype(np.uint8)
    expected_volume = labels.sum() / 4
    labels[0, 0, 0], labels[7, 14, 20] = 1, 0
    image = SimpleITK.GetImageFromArray(labels)
    image.SetSpacing((0.5, 0.5, 1))
    image.SetOrigin((100, -50, 7))
    image.SetDirection((0, 1, 0, 1, 0, 0, 0, 0, 1))
    SimpleITK.WriteImage(image, path := tmp_path / f"a.{suffix}")
    with pytest.warns(ShapeWarning, match="removed components|filled the enclosed cavities"):
        shape = read_shape(path)
    radii = np.linalg.norm(shape.points - image.TransformIndexToPhysicalPoint((20, 14, 7)), axis=1)
    assert np.abs(radii - 5.5).max() < 0.4
    assert compute_signed_volume(shape) == pytest.approx(expected_volume, rel=1e-3)
    assert shape.cell_labels is None
    path.write_bytes(path.read_bytes()[: -path.stat().st_size // 3])
    with pytest.raises(InputError, match="truncated"):
        read_shape(path)


@pytest.mark.parametrize("size", [(1, 1, 1), (2, 2, 2), (1, 1, 12), (1, 12, 12), (3, 3, 20)])
def test_thin_structure_keeps_its_volume(size, save_volume):
    shape = read_shape(save_volume(np.pad(np.ones(size, dtype=bool), 2)))
    assert compute_signed_volume(shape) == pytest.approx(np.prod(size), rel=2e-3)
    assert np.abs(np.ptp(shape.points, axis=0) - size[::-1]).max() < 1.5


@pytest.mark.parametrize("name", ["A.MHA", "A.NRRD", "A.NII.GZ", "a.vtk"])
def test_volume_is_read_under_any_of_its_suffixes(name, save_volume):
    assert compute_signed_volume(read_shape(save_volume(BALL, name))) == pytest.approx(BALL.sum(), rel=1e-3)


@pytest.mark.parametrize(
    ("labels", "expected_volumes"),
    [
        (None, {"1": BALL.sum(), "3": BLOCK.sum(), "200": 27}),
        ("200, 1", {"1": BALL.sum(), "200": 27}),
        ([1, 3], {"1": BALL.sum(), "3": BLOCK.sum()}),
        ("1+3,200", {"1+3": BALL.sum() + BLOCK.sum(), "200": 27}),
    ],
)
def test_labels_become_parts(labels, expected_volumes, save_volume):
    voxels = TWO_LABELS.copy()
    voxels[:3, :3, :3] = 200
    assert compute_part_volumes(read_shape(save_volume(voxels), labels=labels)) == pytest.approx(expected_volumes, 1e-3)


def test_merged_adjacent_labels_have_no_inner_wall(save_volume):
    merged = read_shape(save_volume((BALL * (1 + (I > 13))).astype(np.uint8)), labels="1+2")
    assert np.array_equal(merged.points, read_shape(save_volume(BALL)).points)


@pytest.mark.parametrize(
    ("voxels", "segments"),
    [
        (TWO_LABELS, [("femur", 0, 1), ("empty", 0, 2), ("hip bone", 0, 3)]),
        (np.stack([BALL, BLOCK], axis=-1), [("femur", 0, 1), ("hip bone", 1, 1)]),
        (np.stack([BLOCK, BALL], axis=-1) * np.uint8(7), [("hip bone",), ("femur",)]),
    ],
)
def test_slicer_segments_become_named_parts(voxels, segments, save_volume):
    path = save_volume(voxels, "a.seg.nrrd", **create_segment_metadata(*segments))
    expected_volumes = {"femur": BALL.sum(), "hip bone": BLOCK.sum()}
    assert compute_part_volumes(read_shapes(path)["a"]) == pytest.approx(expected_volumes, rel=1e-3)
    assert compute_signed_volume(read_shape(path, labels="hip bone")) == pytest.approx(BLOCK.sum(), rel=1e-3)


def test_overlapping_segments_keep_full_volumes(save_volume):
    layers = np.stack([BALL, RADIUS < 5], axis=-1)
    path = save_volume(layers, "a.seg.nrrd", **create_segment_metadata(("outer", 0, 1), ("inner", 1, 1)))
    assert list(compute_part_volumes(read_shape(path)).values()) == pytest.approx(layers.sum(axis=(0, 1, 2)), rel=1e-3)


def test_specimen_that_lacks_a_part_is_named(save_volume, tmp_path):
    for name, voxels in {"a.nrrd": TWO_LABELS, "b.nrrd": BALL, "c.nrrd": TWO_LABELS}.items():
        save_volume(voxels, name)
    with pytest.raises(InputError, match=r"^\S*b\.nrrd: lacks the part '3'"):
        read_shapes(tmp_path)
    with pytest.raises(InputError, match=r"^\S*b\.nrrd: it has no label '3'; its labels are 1"):
        read_shapes(tmp_path, labels="1+3")
    assert len(read_shapes(tmp_path, labels=1)) == 3


def test_binary_masks_may_use_different_values(save_volume, tmp_path):
    save_volume(BALL, "a.nrrd")
    save_volume(BALL * np.uint8(255), "b.nrrd")
    first, second = read_shapes(tmp_path).values()
    assert np.array_equal(first, second)


@pytest.mark.parametrize(("labels", "message"), [("1,1+3", "each label once"), ("1,", "got '1,'"), (1.5, "got 1.5")])
def test_invalid_label_selection_is_rejected(labels, message, save_volume):
    with pytest.raises(InputError, match=message):
        read_shape(save_volume(TWO_LABELS), labels=labels)


@pytest.mark.parametrize("suffix", [".ply", ".vtk", ".vtp"])
def test_labels_are_written_as_cell_values_and_selected_on_reading(suffix, save_volume, tmp_path):
    metadata = create_segment_metadata(("left fémur", 0, 1), ("hip", 0, 3))
    shape = read_shape(save_volume(TWO_LABELS, "a.seg.nrrd", **metadata))
    write_shape(path := tmp_path / f"b{suffix}", shape)
    loaded = read_shape(path)
    assert np.array_equal(loaded.cell_labels, shape.cell_labels)
    assert loaded.part_names == ("left fémur", "hip")
    assert np.array_equal(read_shape(path, labels="hip"), shape.parts()[1])
    with pytest.warns(ShapeWarning, match="cannot store part labels"):
        write_shape(tmp_path / "b.obj", shape)
    with pytest.raises(InputError, match="requires a label volume"):
        read_shape(tmp_path / "b.obj", labels="hip")


def compute_probabilities(width):
    return 1 / (1 + np.exp((RADIUS - 8) / width))


@pytest.mark.parametrize(
    "voxels",
    [
        compute_probabilities(1),
        compute_probabilities(0.1) - 1e-7,
        *(np.round(255 * compute_probabilities(width)).astype(np.uint8) for width in (0.2, 1, 1.5)),
        (255 * compute_probabilities(1)).astype(np.float32),
        BALL - 1e-7 * (I == 0),
        np.where(BALL, 1, np.nan),
        RADIUS - 8,
        (8 - RADIUS).clip(-3, 3),
        scipy.ndimage.distance_transform_edt(~BALL) - scipy.ndimage.distance_transform_edt(BALL),
        BALL * 2.0 - 1,
    ],
)
def test_probability_and_signed_distance_maps_give_level_surface(voxels, save_volume):
    shape = read_shape(save_volume(voxels))
    errors = np.linalg.norm(shape.points - [13.2, 13.6, 12.7], axis=1) - 8
    assert abs(errors.mean()) < 0.05
    assert np.abs(errors).max() < 0.5


@pytest.mark.parametrize(("dtype", "offset", "scale"), [(np.uint8, 0, 200), (np.int16, -500, 2000), (float, 0, 1)])
def test_intensity_scan_is_rejected(dtype, offset, scale, save_volume, rng):
    intensities = offset + scale * (0.7 * rng.random(BALL.shape) + 0.3 * BALL)
    with pytest.raises(InputError, match="got intensities"):
        read_shape(save_volume(intensities.astype(dtype)))


def test_empty_volume_is_rejected(save_volume):
    with pytest.raises(InputError, match="no voxel is labelled"):
        read_shape(save_volume(0 * TWO_LABELS))


@pytest.mark.parametrize("index", [10, slice(10, 11)])
def test_single_slice_gives_a_closed_curve_per_label(index, save_volume):
    ball, block = read_shape(save_volume(TWO_LABELS[index])).parts()
    assert ball.closed
    assert [block.points.min(axis=0).tolist(), block.points.max(axis=0).tolist()] == [[29.5, 6.5], [38.5, 17.5]]
