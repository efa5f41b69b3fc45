"""Projection of a query point onto one vertex, segment or triangle. 2D points are embedded at z = 0."""

from shapemodel.compilation import compile_function
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.spatial.vector_arithmetic import Vector, dot, get_vector, subtract_scaled

_MIN_SQUARED_SINE = 1e-14  # a triangle with a smaller angle is degenerate, and only its edges are tested


@compile_function(forceinline=True, error_model="numpy")
def _project_onto_segment(offset: Vector, edge: Vector) -> tuple[float, float]:
    """Return the squared distance from `offset` to the segment `s · edge`, `0 ≤ s ≤ 1`, and the minimising s."""
    projection, squared_length = dot(offset, edge), dot(edge, edge)
    s = 0.0 if projection <= 0 else 1.0 if projection >= squared_length else projection / squared_length
    residual = subtract_scaled(offset, edge, s)
    return dot(residual, residual), s


@compile_function(forceinline=True, error_model="numpy")
def project_onto_cell(points: Array, cells: Indices, cell: int, query: Vector) -> Vector:
    """Return the squared distance to the cell `a b c`, and s and t of the closest point `a + s (b − a) + t (c − a)`."""
    a = get_vector(points, cells[cell, 0])
    offset = subtract_scaled(query, a, 1.0)
    if cells.shape[1] == 1:
        return dot(offset, offset), 0.0, 0.0
    ab = subtract_scaled(get_vector(points, cells[cell, 1]), a, 1.0)
    squared_distance, s = _project_onto_segment(offset, ab)
    if cells.shape[1] == 2:
        return squared_distance, s, 0.0

    ac = subtract_scaled(get_vector(points, cells[cell, 2]), a, 1.0)
    bb, bc, cc, ob, oc = dot(ab, ab), dot(ab, ac), dot(ac, ac), dot(offset, ab), dot(offset, ac)
    determinant, s_numerator, t_numerator = bb * cc - bc * bc, cc * ob - bc * oc, bb * oc - bc * ob
    is_inside = s_numerator >= 0 and t_numerator >= 0 and s_numerator + t_numerator <= determinant
    if is_inside and determinant > _MIN_SQUARED_SINE * bb * cc:
        residual = subtract_scaled(offset, ab, s_numerator / determinant)
        residual = subtract_scaled(residual, ac, t_numerator / determinant)
        if dot(residual, residual) < squared_distance:
            return dot(residual, residual), s_numerator / determinant, t_numerator / determinant
    best = squared_distance, s, 0.0
    squared_distance, t = _project_onto_segment(offset, ac)
    if squared_distance < best[0]:
        best = squared_distance, 0.0, t
    squared_distance, t = _project_onto_segment(subtract_scaled(offset, ab, 1.0), subtract_scaled(ac, ab, 1.0))
    return (squared_distance, 1 - t, t) if squared_distance < best[0] else best
