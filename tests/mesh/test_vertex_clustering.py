import pytest

import shapemodel as sm
from shapemodel.datasets.hands import hands
from shapemodel.datasets.surfaces import knobbed_surfaces
from shapemodel.mesh.vertex_clustering import cluster_vertices


def decimate_shape(shape, max_vertex_count):
    clustering = cluster_vertices(shape, max_vertex_count)
    return sm.Shape(clustering(shape.points), clustering.cells)


def test_clustering_preserves_the_measure_and_the_parts_of_a_curve():
    (mesh,) = knobbed_surfaces(1, resolution=5000).values()
    (hand,) = hands(1, per_segment=40).values()
    two_part_curve = sm.Shape.join([hand, sm.Shape.curve(hand.points + 0.001, closed=True)])
    for shape in (mesh, two_part_curve, sm.Shape(mesh.points)):
        decimated = decimate_shape(shape, 500)
        assert 250 < len(decimated) <= 500
        assert decimated.measure == pytest.approx(shape.measure, rel=0.05)
    assert [part.closed for part in decimate_shape(two_part_curve, 500).parts()] == [False, True]
