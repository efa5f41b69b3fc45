import numpy as np
import pytest
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiwrite

from shapemodel.geometry.measures import compute_area
from shapemodel.io.reading import read_landmarks, read_shape, read_shapes

BOX = {"left": 10, "top": 20, "right": 50, "bottom": 40}


@pytest.fixture
def roi_path(tmp_path):
    return tmp_path / "a.roi"


def test_archive_entries_name_the_specimens(tmp_path):
    points = [[1.5, 2.5], [30.25, 4], [20, 40.5]]
    roiwrite(tmp_path / "set.zip", [ImagejRoi.frompoints(points, name=name) for name in "ab"])
    shapes = read_shapes(tmp_path / "set.zip")
    assert list(shapes) == ["a", "b"]
    assert (shapes["a"].closed, shapes["a"].points.tolist()) == (True, points)


def test_oval_is_inscribed_in_its_bounding_box(roi_path):
    ImagejRoi(roitype=ROI_TYPE.OVAL, **BOX).tofile(roi_path)
    oval = read_shape(roi_path)
    np.testing.assert_allclose(np.linalg.norm((oval.points - [30, 30]) / [20, 10], axis=1), 1)
    assert oval.cell_measures.min() > 0.4


@pytest.mark.parametrize("arc_diameter", [0, 12, 30])
def test_rounded_rectangle_has_elliptical_corners(arc_diameter, roi_path):
    ImagejRoi(roitype=ROI_TYPE.RECT, rounded_rect_arc_size=arc_diameter, **BOX).tofile(roi_path)
    corner_area = (1 - np.pi / 4) * arc_diameter * min(arc_diameter, 20)
    assert compute_area(read_shape(roi_path)) == pytest.approx(800 - corner_area, rel=1e-3)


@pytest.mark.parametrize(("roi_type", "point_count"), [(ROI_TYPE.POLYGON, 8), (ROI_TYPE.POLYLINE, 7)])
def test_spline_fitted_selection_follows_the_spline(roi_type, point_count, roi_path):
    angles = np.arange(point_count) * np.pi / 4
    roi = ImagejRoi.frompoints(100 * np.column_stack([np.cos(angles), np.sin(angles)]) + 200)
    roi.roitype, roi.options = roi_type, roi.options | ROI_OPTIONS.SPLINE_FIT
    roi.tofile(roi_path)
    curve = read_shape(roi_path)
    radii = np.linalg.norm(curve.points - 200, axis=1)
    assert curve.closed == (roi_type == ROI_TYPE.POLYGON)
    assert len(curve) > 200
    assert np.abs(radii - 100).max() < (0.2 if curve.closed else 3.5)  # the control polygon is 7.6 off


def test_points_on_different_slices_are_different_specimens(roi_path):
    roi = ImagejRoi.frompoints([[1, 2], [3, 4], [5, 6], [7, 8]])
    roi.roitype, roi.counters, roi.counter_positions = ROI_TYPE.POINT, np.zeros(4, np.uint8), np.uint32([1, 1, 2, 2])
    roi.tofile(roi_path)
    assert {key: value.points[0].tolist() for key, value in read_landmarks(roi_path).items()} == {
        "a_1": [1, 2],
        "a_2": [5, 6],
    }


@pytest.mark.parametrize("label", ["", "stack.tif"])
def test_results_table_has_one_specimen_per_slice(label, create_file):
    rows = "".join(f"{k + 1},{label},0,{k},{k * k},{k // 3 + 1}\n" for k in range(6))
    landmarks = read_landmarks(create_file("Results.csv", f" ,Label,Area,X,Y,Slice\n{rows}"))
    assert {key: value.points[:, 0].tolist() for key, value in landmarks.items()} == {
        "Results_1": [0, 1, 2],
        "Results_2": [3, 4, 5],
    }
