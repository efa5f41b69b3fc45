"""Conversion of unordered segments and of tetrahedra to the cells of a `Shape`."""

import numpy as np

from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape

_TETRAHEDRON_FACES = np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]])  # with outward normals


def chain_segments(points: Array, segments: Indices) -> tuple[Shape, Indices]:
    """Join `segments` `(m, 2)`, in any order and direction, into polylines.

    Returns the curve and, for each of its vertices, the index into `points`.
    """
    neighbours: dict[int, list[int]] = {}
    for start, end in segments.tolist():
        if start != end and end not in neighbours.setdefault(start, []):
            neighbours[start].append(end)
            neighbours.setdefault(end, []).append(start)
            if max(len(neighbours[start]), len(neighbours[end])) > 2:
                branch_vertex = start if len(neighbours[start]) > 2 else end
                raise InputError(f"its lines branch at point {branch_vertex}; expected at most 2 segments at a point")
    if not neighbours:
        raise InputError("its lines have no length; expected a segment between two different points")
    chains = []
    endpoints = [vertex for vertex, adjacent in neighbours.items() if len(adjacent) == 1]
    for first in sorted(endpoints) + sorted(neighbours):
        if first in neighbours:
            closed, chain, successors = len(neighbours[first]) == 2, [], [first]
            while successors:
                chain.append(min(successors))
                successors = [vertex for vertex in neighbours.pop(chain[-1]) if vertex in neighbours]
            chains.append((chain, closed))
    chains.sort(key=lambda entry: min(entry[0]))
    curve = Shape.join(Shape.curve(points[chain], closed) for chain, closed in chains)
    return curve, np.concatenate([chain for chain, _ in chains])


def extract_boundary_triangles(points: Array, tetrahedra: Indices) -> Indices:
    """Return the triangles that belong to exactly one of the `tetrahedra` `(m, 4)`, with outward normals."""
    is_inverted = np.linalg.det(points[tetrahedra[:, 1:]] - points[tetrahedra[:, :1]]) < 0
    oriented = np.where(is_inverted[:, None], tetrahedra[:, [1, 0, 2, 3]], tetrahedra)
    faces = oriented[:, _TETRAHEDRON_FACES].reshape(-1, 3)
    _, first_indices, counts = np.unique(np.sort(faces, axis=1), axis=0, return_index=True, return_counts=True)
    return np.asarray(faces[np.sort(first_indices[counts == 1])])
