"""Detection of the planar cuts, open or capped, at which a scanned or segmented shaft ends."""

from typing import NamedTuple

import numpy as np

from shapemodel.geometry.arrays import Array
from shapemodel.geometry.barycentric import BarycentricPoints, sample_barycentric_points
from shapemodel.geometry.cells import compute_area_vectors, compute_cell_measures
from shapemodel.geometry.shape import Shape
from shapemodel.geometry.vectors import normalise_vectors
from shapemodel.mesh.clipping import Plane
from shapemodel.mesh.topology import find_boundary_half_edges, label_components

# Lengths are in radii of the mesh.
_SAMPLE_COUNT = 4000
_CANDIDATE_STRIDE = 4  # the tangent plane of every fourth sample is a candidate for a cap
_PREFILTER_STRIDE = 40
_MAX_OVERHANG = 0.02  # of the surface above a cut; also the margin that removes a cap's rounded edge
_PLANE_TOLERANCE = 0.005
_MIN_COPLANAR_COSINE = np.cos(np.radians(5))
_MIN_SAME_CUT_COSINE = 0.9  # between the normals of two detections of one cut, either of which may be jagged
_MIN_CUT_AREA_FRACTION = 0.005
_MIN_CAP_AREA_RATIO = 0.3  # to the area within 0.25 √A of a cap of area A: intact bones reach 0.16, smoothed caps 0.38
_MIN_CAP_VERTEX_COUNT = 8  # a flat face with fewer is a facet of a coarse mesh
_MAX_WALL_COSINE = 0.7  # mean, between an open cut's normal and the surface normals along it; a hole has nearly 1
_MIN_DEPTHS = {1: 0.5, 2: 2.0}  # of the mesh below a cut, in cut radii, by number of cuts: excludes sheets and discs


class PlanarCut(NamedTuple):
    """A cut's `plane` through its centre, its `radius`, and the `margin` below the plane that it affects."""

    plane: Plane
    radius: float
    margin: float

    @property
    def inner_plane(self) -> Plane:
        """The plane below which the surface is intact."""
        return self.plane.shift(-self.margin)


def find_planar_cuts(mesh: Shape) -> list[PlanarCut]:
    """Find the one or two planar cuts of a cleaned `mesh`. A shape with more flat faces, such as a box, has none."""
    locations = sample_barycentric_points(mesh, _SAMPLE_COUNT)
    points = locations.interpolate(mesh.points)
    radius = mesh.radius
    cuts: list[PlanarCut] = []
    for cut in sorted([*_find_open_cuts(mesh, points), *_find_caps(mesh, locations)], key=lambda cut: -cut.radius):
        # The inner wall of a hollow shaft ends in the same plane as the outer one.
        if not any(_is_coplanar(cut, other, radius) for other in cuts):
            cuts.append(cut)
    min_depth = _MIN_DEPTHS.get(len(cuts), np.inf)
    return [cut for cut in cuts if -cut.plane.compute_heights(points).min() > min_depth * cut.radius]


def _is_coplanar(first: PlanarCut, second: PlanarCut, mesh_radius: float) -> bool:
    distance = abs(second.plane.compute_heights(first.plane.point))
    is_parallel = first.plane.normal @ second.plane.normal > _MIN_SAME_CUT_COSINE
    return bool(is_parallel and distance < second.margin + _MAX_OVERHANG * mesh_radius)


def _find_open_cuts(mesh: Shape, samples: Array) -> list[PlanarCut]:
    """Find the boundary loops that are planar, to within the edge length, and that bound the whole surface."""
    edges = find_boundary_half_edges(mesh.cells)
    if len(edges) == 0:
        return []
    loops = label_components(len(mesh), *edges.T)[edges[:, 0]]
    lengths = compute_cell_measures(mesh.points, edges)
    min_length = np.sqrt(4 * np.pi * _MIN_CUT_AREA_FRACTION * mesh.measure)
    cuts, overhang = [], _MAX_OVERHANG * mesh.radius
    for loop in np.flatnonzero(np.bincount(loops, lengths) > min_length):
        vertices, weights = edges[loops == loop].ravel(), lengths[loops == loop].repeat(2)
        points = mesh.points[vertices]
        centre = np.average(points, axis=0, weights=weights)
        normal = normalise_vectors(np.cross(points[::2] - centre, points[1::2] - centre).sum(axis=0))
        plane = Plane(centre, normal * np.copysign(1, (centre - mesh.centroid) @ normal))
        heights = plane.compute_heights(points)
        variance = np.average(heights**2, weights=weights)
        radius = np.sqrt(np.average(((points - centre) ** 2).sum(axis=1), weights=weights) - variance)
        # A cut that was made by deleting triangles is jagged.
        is_planar = variance < max(_PLANE_TOLERANCE * mesh.radius, min(weights.mean(), radius / 2)) ** 2
        is_transverse = np.abs(mesh.normals[vertices] @ plane.normal).mean() < _MAX_WALL_COSINE
        if is_planar and is_transverse and plane.compute_heights(samples).max() < heights.max() + overhang:
            cuts.append(PlanarCut(plane, float(radius), float(overhang / 4 - heights.min())))
    return cuts


def _find_caps(mesh: Shape, locations: BarycentricPoints) -> list[PlanarCut]:
    """Find the flat faces with a sharp edge that bound the whole surface, from `locations` that are uniform by area."""
    points = locations.interpolate(mesh.points)
    normals = normalise_vectors(compute_area_vectors(mesh.points, locations.vertices))
    radius, sample_area = mesh.radius, mesh.measure / len(points)
    centred, normals = ((points - mesh.centroid) / radius).astype(np.float32), normals.astype(np.float32)
    offsets, candidates = np.vecdot(centred, normals), np.arange(0, len(points), _CANDIDATE_STRIDE)
    for probes in (centred[::_PREFILTER_STRIDE], centred):
        candidates = candidates[(normals[candidates] @ probes.T).max(axis=1) < offsets[candidates] + _MAX_OVERHANG]
    is_parallel = normals[candidates] @ normals.T > _MIN_COPLANAR_COSINE
    is_flat = np.count_nonzero(is_parallel, axis=1) > _MIN_CUT_AREA_FRACTION * len(points)
    candidates, is_parallel = candidates[is_flat], is_parallel[is_flat]
    depths = offsets[candidates, None] - normals[candidates] @ centred.T
    is_coplanar = (np.abs(depths) < _PLANE_TOLERANCE) & is_parallel
    counts = is_coplanar.sum(axis=1)
    nearby_counts = (depths < 0.25 * np.sqrt(counts * sample_area)[:, None] / radius).sum(axis=1)
    is_cap = (counts > _MIN_CUT_AREA_FRACTION * len(points)) & (counts > _MIN_CAP_AREA_RATIO * nearby_counts)
    caps = []
    while is_cap.any():
        members = is_coplanar[(counts * is_cap).argmax()]
        plane = Plane(points[members].mean(axis=0), normalise_vectors(normals[members].sum(axis=0, dtype=float)))
        if len(np.unique(locations.vertices[members])) >= _MIN_CAP_VERTEX_COUNT:
            caps.append(PlanarCut(plane, float(np.sqrt(members.sum() * sample_area / np.pi)), _MAX_OVERHANG * radius))
        is_cap &= ~is_coplanar[:, members].any(axis=1)
    return caps
