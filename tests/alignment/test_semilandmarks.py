import numpy as np
import pytest

import shapemodel as sm
from shapemodel.alignment.semilandmarks import compute_bending_energy_matrix

POINT_COUNT = 15
SLIDERS = [(number - 1, number, number + 1) for number in range(2, POINT_COUNT)]


def sample_parabolas(rng, count):
    """Landmark sets on one parabola, which differ only in the spacing of their inner points."""
    x = np.linspace(-1, 1, POINT_COUNT) + np.pad(rng.normal(0, 0.015, (count, POINT_COUNT - 2)), ((0, 0), (1, 1)))
    names = tuple(f"p{number}" for number in range(POINT_COUNT))
    return {f"s{index}": sm.Landmarks(names, points) for index, points in enumerate(np.dstack([x, x**2]))}


@pytest.mark.parametrize("dimension", [2, 3])
def test_bending_energy_is_zero_for_affine_maps_and_otherwise_positive(rng, dimension):
    points = rng.normal(size=(12, dimension))
    energy = compute_bending_energy_matrix(points)
    np.testing.assert_allclose(energy @ (points @ rng.normal(size=(dimension, dimension)) + 3), 0, atol=1e-9)
    assert (np.linalg.eigvalsh(energy) > 1e-6).sum() == 12 - dimension - 1


@pytest.mark.parametrize("criterion", ["bending", "procrustes"])
def test_sliding_removes_variation_in_spacing_and_stays_on_the_curve(rng, criterion):
    specimens = sample_parabolas(rng, 20)
    fixed_model, sliding_model = (
        sm.build_model(specimens, pca=True, **options) for options in ({}, {"sliders": SLIDERS, "slide": criterion})
    )
    assert sm.scores(sliding_model).pca.variances.sum() < 0.2 * sm.scores(fixed_model).pca.variances.sum()
    x, y = np.array([shape.points for shape in sliding_model.examples.originals().values()]).T
    np.testing.assert_allclose(y, x**2, atol=0.01)
    np.testing.assert_allclose(x[0], -1)
    np.testing.assert_array_equal(sliding_model.examples.landmarks, sliding_model.examples.points)


def test_surface_semilandmarks_remain_coplanar(rng):
    grid = np.array([(x, y, 0.0) for x in range(4) for y in range(4)])
    anchors = np.array([[-3, -3, 3], [6, -3, -2], [6, 7, 2], [-3, 6, 4]])
    specimens = [sm.Shape(np.vstack([grid + rng.normal(0, [0.05, 0.05, 0], grid.shape), anchors])) for _ in range(8)]
    examples = sm.build_model(
        specimens, corresponded=True, pca=True, sliders=[(number,) for number in range(1, 17)]
    ).examples
    points = np.array([shape.points for shape in examples.originals().values()])
    np.testing.assert_allclose(points[:, :16, 2], 0, atol=1e-9)
    assert points.std(axis=0).max() < 0.005


def test_saved_model_slides_new_specimens_and_recognises_its_examples(rng, tmp_path):
    specimens = sample_parabolas(rng, 30)
    sm.save_model(tmp_path / "model.npz", sm.build_model(dict(list(specimens.items())[:20]), pca=True, sliders=SLIDERS))
    scores = sm.scores(sm.load_model(tmp_path / "model.npz"), specimens)
    assert scores.training.tolist() == [True] * 20 + [False] * 10
    assert scores.procrustes_residuals[20:].std() < 2 * scores.procrustes_residuals[:20].std()


@pytest.mark.parametrize(
    ("sliders", "message"),
    [
        ([("p0", "p1", "q2")], "no landmark is named 'q2'"),
        ([(0, 1, 2)], "no landmark is named '0'"),
        ([(1, 2)], "three different points"),
        ([(1, 2, 1)], "three different points"),
        ([(2,)], "the points are 2D"),
        ([(1, 2, 3), (1, 2, 4)], "p1 has several"),
    ],
)
def test_invalid_sliders_raise_an_error_that_names_the_cause(rng, sliders, message):
    with pytest.raises(sm.InputError, match=message):
        sm.build_model(sample_parabolas(rng, 4), sliders=sliders)
