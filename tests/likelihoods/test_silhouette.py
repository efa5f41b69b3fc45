"""Fits to rendered silhouettes recover the surface, and their bands show what the views leave open."""

import json

import numpy as np
import PIL.Image
import pytest
from scipy.spatial.transform import Rotation

import shapemodel as sm
from shapemodel.likelihoods.protocol import Instances
from shapemodel.likelihoods.term import BindingContext
from shapemodel.spatial.closest_points import find_closest_points

IMAGE_SIZE = (160, 160)
TRUE_POSE = sm.Pose(Rotation.from_rotvec([0.9, -1.4, 0.4]).as_matrix(), np.array([4.0, -3.0, 2.0]))


@pytest.fixture(scope="module")
def shapes():
    return list(sm.datasets.knobbed_surfaces(28, resolution=400, rng=0).values())


@pytest.fixture(scope="module")
def model(shapes):
    landmarks = [shape.points[::60] for shape in shapes[4:]]
    return sm.build_model(shapes[4:], landmarks=landmarks, corresponded=True, rank=30)


@pytest.fixture(scope="module")
def truths(shapes, model):
    aligned = sm.correspond_to(model, shapes[:4], corresponded=True).aligned
    return [model.reference.with_points(points) for points in TRUE_POSE(aligned.points)]


@pytest.fixture(scope="module")
def truth(truths):
    return truths[0]


def create_camera(model, azimuth, *, is_orthographic=False, centre=(80, 80)):
    rotation, radius = Rotation.from_euler("y", azimuth, degrees=True).as_matrix(), model.mean.radius
    if is_orthographic:
        return sm.Camera(None, centre, sm.Pose(rotation, np.zeros(3), 40 / radius))
    return sm.Camera(320, centre, sm.Pose(rotation, np.array([0, 0, 8 * radius])))


def observe(truth, cameras):
    return sm.SilhouetteLikelihood([sm.render_silhouette(truth, camera, IMAGE_SIZE) for camera in cameras], cameras)


def test_two_views_recover_held_out_surfaces_within_narrow_bands(model, truths):
    coverages, truncated = [], {"centre": (80, 135)}
    for truth, options in zip(truths, [{}, {}, {"is_orthographic": True}, truncated], strict=True):
        posterior = sm.fit(model, observe(truth, [create_camera(model, angle, **options) for angle in (0, 90)]), rng=0)
        distances = find_closest_points(truth, posterior.mean.points).distances
        half_widths = posterior.band(0.9).half_width
        assert (posterior.converged, posterior.poor, posterior.mirrored) == (True, False, False)
        assert distances.mean() < 0.01 * truth.radius
        assert half_widths.mean() < 0.025 * truth.radius
        coverages.append((distances <= half_widths).mean())
    assert 0.8 < np.mean(coverages) < 0.99


@pytest.mark.parametrize("is_orthographic", [False, True])
def test_one_view_leaves_the_depth_to_its_prior(model, truth, is_orthographic):
    camera = create_camera(model, 0, is_orthographic=is_orthographic)
    posterior = sm.fit(model.truncate(3), observe(truth, [camera]), start=TRUE_POSE, widen=False, rng=0)
    centres = posterior.draws().mean(axis=1)
    assert posterior.converged
    if is_orthographic:
        assert centres[:, 2].std() == pytest.approx(model.mean.radius, rel=0.15)
    else:
        size_spread = max(np.log([pose.scale for pose in model.examples.poses]).std(ddof=1), 0.05)
        assert np.log(posterior.chains.scale).std() == pytest.approx(size_spread, rel=0.1)
        assert centres[:, 2].std() > 0.9 * size_spread * 8 * model.mean.radius
    assert camera(centres).std(axis=0).max() < 1.5


def test_gradient_of_the_sampled_term_matches_finite_differences(model, truth, rng):
    likelihood = observe(truth, [create_camera(model, angle) for angle in (0, 90)])
    (term,) = likelihood.bind(model, BindingContext(None, TRUE_POSE, rng))
    local_term = term.approximate_locally(term.initialise_placements()[0], 0.0)
    points = TRUE_POSE(local_term.select_sites(model.process).mean)
    step = 1e-5 * rng.normal(size=points.shape)
    values = local_term.log_density(Instances(np.stack([points + step, points - step]), np.ones(2), np.zeros(2)))
    gradient = local_term.gradient(Instances(points[None], np.ones(1), np.zeros(1))).points
    assert (gradient * step).sum() == pytest.approx((values[0] - values[1]) / 2, rel=1e-5)


def test_silhouettes_of_another_shape_are_a_poor_fit(model):
    mask = np.zeros(IMAGE_SIZE, bool)
    mask[20:140, 70:90] = mask[70:90, 20:140] = True
    likelihood = sm.SilhouetteLikelihood([mask, mask], [create_camera(model, angle) for angle in (0, 90)])
    with pytest.warns(sm.ShapeWarning) as records:
        assert sm.fit(model, likelihood, budget=20, widen=False, rng=0).poor
    assert any("of the contour is not explained" in str(record.message) for record in records)


def test_invalid_views_are_errors(model, leaf):
    camera, mask = create_camera(model, 0), np.pad(np.ones((9, 9)), 9)
    with pytest.raises(sm.InputError, match="view 2: the mask is empty"):
        sm.SilhouetteLikelihood([mask, 0 * mask], [camera, camera])
    with pytest.raises(sm.InputError, match="got 1 masks and 2 cameras"):
        sm.SilhouetteLikelihood([mask], [camera, camera])
    with pytest.raises(sm.InputError, match="need a model of a surface"):
        sm.fit(leaf, sm.SilhouetteLikelihood([mask], [camera]))


def test_command_fits_masks_with_landmarks_and_reports_each_invalid_target(model, truth, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sm.save_model("model.npz", model)
    cameras = [create_camera(model, angle) for angle in (0, 90)]
    for index, camera in enumerate(cameras):  # black on white
        PIL.Image.fromarray(~sm.render_silhouette(truth, camera, IMAGE_SIZE)).save(f"{index}.png")
    PIL.Image.new("L", IMAGE_SIZE).save("blank.png")
    sm.write_landmarks("0.csv", {"a": cameras[0](truth.points[::60])})
    rows = [
        ["shape", "image", "landmarks", *(f"p{row}{column}" for row in range(3) for column in range(4))],
        ["a", "0.png", "0.csv", *cameras[0].matrix.ravel()],
        ["a", "1.png", "", *(-2 * cameras[1].matrix).ravel()],
        ["blank", "blank.png", "", *cameras[0].matrix.ravel()],
        ["singular", "0.png", "", *np.ones(12)],
    ]
    (tmp_path / "views.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    result = run("fit", "model.npz", "--silhouettes", "views.csv", "-o", "out", "--report", "fit.html")
    assert result.status == 3
    assert "blank: blank.png: " in result.err
    assert "singular: 0.png: view 1: the projection matrix is singular" in result.err
    assert json.loads((tmp_path / "out/a/summary.json").read_text())["converged"]
    assert find_closest_points(truth, sm.read_shape("out/a/mean.ply").points).distances.mean() < 0.025 * truth.radius
    assert "<h2>Overlays</h2>" in (tmp_path / "fit.html").read_text(encoding="utf-8")
