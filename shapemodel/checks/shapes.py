"""Conversion of shape arguments to validated `Shape` objects. The numerical code does not validate them again."""

import reprlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.checks.arguments import get_single_value, raise_problems, validate_not_path, validate_type
from shapemodel.checks.closed_curve_detection import detect_closed_curves, remove_repeated_start_points
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, as_float_array
from shapemodel.geometry.cells import compute_cell_measures
from shapemodel.geometry.limits import validate_limit
from shapemodel.geometry.shape import Shape

type ShapeLike = Shape | ArrayLike
type ShapesLike = Mapping[str, ShapeLike] | Iterable[ShapeLike]

type RawShape = Shape | list[Array]
"""A shape, or the points of each polyline of a curve whose closure is not yet determined."""

_MAX_COORDINATE = 1e60  # squared areas overflow for larger coordinates
_MIN_EXTENT = 1e-60  # and underflow for smaller shapes
_AREA_SAMPLE_SIZE = 64  # triangles; nearly always enough to establish that a mesh has a non-zero area


def as_shape(shape: ShapeLike, closed: bool | None = None) -> Shape:
    """Convert and validate one shape. An `(n, d)` array is a curve; unless `closed` is given, closure is detected."""
    raw_shape = _as_raw_shape(get_single_value(shape, "shape") if isinstance(shape, Mapping) else shape)
    return resolve_raw_shapes({"": validate_raw_shape(raw_shape)}, closed)[""]


def as_shapes(shapes: ShapesLike, closed: bool | None = None) -> dict[str, Shape]:
    """Convert and validate shapes of one kind and dimension, by id. The ids of a list are "0", "1", …."""
    entries = enumerate_shapes(shapes)
    validate_limit("shapes", len(entries))
    raw_shapes, problems = {}, []
    for key, shape in entries:
        try:
            if str(key) in raw_shapes:
                raise InputError("two shapes have this id")
            raw_shapes[str(key)] = validate_raw_shape(_as_raw_shape(shape))
        except InputError as error:
            problems.append(f"{key}: {error}")
    converted = resolve_raw_shapes(raw_shapes, closed)
    raise_problems(problems + find_mixed_kinds(converted.items()))
    return converted


def validate_raw_shape(raw_shape: RawShape) -> RawShape:
    """Return `raw_shape` if its coordinates are finite and it is not degenerate."""
    if isinstance(raw_shape, Shape):
        _validate_points(raw_shape.points)
        _validate_cells(raw_shape)
        return raw_shape
    for part_number, points in enumerate(raw_shape, 1):
        try:
            _validate_points(points)
        except InputError as error:
            raise (InputError(f"part {part_number}: {error}") if len(raw_shape) > 1 else error) from None
    if len({points.shape[1] for points in raw_shape}) > 1:
        raise InputError("some of its parts are 2D and some 3D")
    return raw_shape


def resolve_raw_shapes(raw_shapes: Mapping[str, RawShape], closed: bool | None) -> dict[str, Shape]:
    """Convert validated `raw_shapes` to shapes.

    If `closed` is None, the closure of part i of each curve is detected jointly with part i of the other curves.
    """
    validate_type("closed", closed, bool | np.bool | None)
    polylines: dict[str, list[Array]] = {}
    closures: dict[str, list[bool]] = {}
    for specimen_id, raw_shape in raw_shapes.items():
        if not isinstance(raw_shape, Shape):
            polylines[specimen_id], closures[specimen_id] = list(raw_shape), [bool(closed)] * len(raw_shape)
        elif raw_shape.closed and raw_shape.part_count == 1:
            polylines[specimen_id], closures[specimen_id] = [raw_shape.points], [True]
    ids_by_part = defaultdict(list)
    for specimen_id, parts in polylines.items():
        for part_index in range(len(parts)):
            ids_by_part[part_index].append(specimen_id)
    for part_index, ids in ids_by_part.items():
        undetermined_ids = [key for key in ids if closed is None and not closures[key][part_index]]
        detected = detect_closed_curves([polylines[key][part_index] for key in undetermined_ids])
        for specimen_id, is_closed in zip(undetermined_ids, detected, strict=True):
            closures[specimen_id][part_index] = is_closed
        closed_ids = [key for key in ids if closures[key][part_index]]
        trimmed = remove_repeated_start_points([polylines[key][part_index] for key in closed_ids])
        for specimen_id, points in zip(closed_ids, trimmed, strict=True):
            polylines[specimen_id][part_index] = points

    def create_shape(specimen_id: str, raw_shape: RawShape) -> Shape:
        if not isinstance(raw_shape, Shape):
            parts = list(map(Shape.curve, polylines[specimen_id], closures[specimen_id], strict=True))
            return parts[0] if len(parts) == 1 else Shape.join(parts)
        if specimen_id not in polylines or len(points := polylines[specimen_id][0]) == len(raw_shape):
            return raw_shape
        labels = None if raw_shape.cell_labels is None else raw_shape.cell_labels[: len(points)]
        return replace(raw_shape, points=points, cells=Shape.curve(points, closed=True).cells, cell_labels=labels)

    return {specimen_id: create_shape(specimen_id, raw_shape) for specimen_id, raw_shape in raw_shapes.items()}


def find_mixed_kinds(shapes: Iterable[tuple[str, Shape]]) -> list[str]:
    """Return one message if the `(label, shape)` pairs differ in kind, dimension or closure, and otherwise none."""
    labels_by_kind = defaultdict(list)
    for label, shape in shapes:
        labels_by_kind[describe_shape(shape)].append(label)
    if len(labels_by_kind) < 2:
        return []
    examples = [
        f"{first_label} is a {kind}" + (f" (as are {len(other_labels)} more)" if other_labels else "")
        for kind, (first_label, *other_labels) in labels_by_kind.items()
    ]
    differ_only_in_closure = len({kind.replace("open", "closed") for kind in labels_by_kind}) == 1
    hint = "; --open or --closed sets the closure of all" if differ_only_in_closure else ""
    return [f"the shapes are not of one kind: {', but '.join(examples)}{hint}"]


def describe_shape(shape: Shape) -> str:
    """Describe the dimension and kind of `shape`, such as "2D closed curve"."""
    if shape.kind != "curve":
        return f"{shape.dimension}D {shape.kind_description}"
    part_count, open_count = shape.part_count, len(shape) - len(shape.cells)
    closure = "closed" if open_count == 0 else "open" if open_count == part_count else "partly closed"
    return f"{shape.dimension}D {closure} curve" + (f" of {part_count} parts" if part_count > 1 else "")


def enumerate_shapes(shapes: ShapesLike) -> list[tuple[Any, ShapeLike]]:
    """Return the items of a mapping of shapes, or the `(index, shape)` pairs of a sequence."""
    validate_not_path(shapes, "a list or dict of shapes", "read_shapes")
    if isinstance(shapes, Shape) or not np.iterable(shapes):
        raise InputError(f"expected a list or dict of shapes, not {reprlib.repr(shapes)}")
    entries = list(shapes.items() if isinstance(shapes, Mapping) else enumerate(shapes))
    if entries and all(_is_numeric_row(shape) for _, shape in entries):
        raise InputError(
            "expected a list or dict of shapes, each an (n, 2) or (n, 3) array, and got rows of numbers; "
            "put a single shape in a list, and reshape flattened ones to (specimens, points, coordinates)"
        )
    return entries


def _is_numeric_row(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and np.iterable(value) and any(map(np.isscalar, value[:1]))


def _as_raw_shape(shape: ShapeLike) -> RawShape:
    validate_not_path(shape, "a shape or its points", "read_shape")
    return shape if isinstance(shape, Shape) else [as_float_array("a shape", shape)]


def _validate_points(points: Array) -> None:
    if points.size == 0:
        raise InputError("it has no points")
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise InputError(f"expected points with two or three coordinates; got an array of shape {points.shape}")
    validate_limit("points in a shape", len(points))
    if not np.abs(points).max() < _MAX_COORDINATE:
        index = int(np.argmin((np.abs(points) < _MAX_COORDINATE).all(axis=1)))
        cause = "too large" if np.isfinite(points[index]).all() else "missing or not a finite number (NaN)"
        raise InputError(f"a coordinate of point {index + 1} is {cause}")
    if len(points) == 1:
        raise InputError("it has only one point")
    if abs(points[0, 0] - points[1, 0]) < _MIN_EXTENT and np.abs(points - points[0]).max() < _MIN_EXTENT:
        raise InputError("it has zero length: all its points are the same")


def _validate_cells(shape: Shape) -> None:
    cells = shape.cells
    if shape.kind == "surface":
        if not any(compute_cell_measures(shape.points, subset).any() for subset in (cells[:_AREA_SAMPLE_SIZE], cells)):
            raise InputError("its triangles have no area")
    elif shape.kind == "curve" and not np.array_equal(cells, Shape.curve(shape.points, shape.closed).cells):
        polylines = [Shape.curve(part.points, part.closed) for part in shape.parts()]
        if not np.array_equal(cells, Shape.join(polylines).cells):
            raise InputError("its segments do not connect its points in order; `Shape.curve` creates such segments")
        validate_raw_shape([polyline.points for polyline in polylines])
