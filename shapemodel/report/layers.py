"""Serialisation of the shapes and images that a page's script draws. `scripts/layers.js` decodes them."""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import PIL.Image

from shapemodel.fitting.bands import Band
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.image import Image
from shapemodel.mesh.vertex_clustering import VertexClustering, cluster_vertices
from shapemodel.plot import palette
from shapemodel.plot.image_crop import crop_to_rgb
from shapemodel.plot.projection import compute_view_matrix
from shapemodel.plot.wireframe import NO_WIREFRAME, Wireframe

type Role = Literal["shape", "background", "points", "start", "truth"]

FLIP_Y = np.array([1, -1])  # converts pixel coordinates, whose y points down, to view coordinates
MAX_CARD_COUNT = 2000  # browsers become slow with more canvases

_MAX_CODE = 2**16 - 1
_TOTAL_CARD_VERTEX_COUNT = 240_000  # about 7 MB for surfaces, and half as much for curves
_MAX_LAYER_VERTEX_COUNT = 30_000  # above the screen's resolution, and still interactive
_TOTAL_CARD_PIXEL_COUNT = 12_000_000  # about 3 MB of JPEG
_MAX_IMAGE_SIDE = 1000  # pixels; the size of the enlarged view
_IMAGE_MARGIN = 0.15  # of the shape's extent
_ROLE_COLOURS = {
    "shape": palette.BLUE,
    "background": palette.LIGHT_GREY,
    "points": palette.VERMILION,
    "start": palette.BLACK,
    "truth": palette.BLACK,
}
# Equally spaced samples of `palette.SEQUENTIAL` and `palette.DIVERGING`, so that no matplotlib import is needed.
_SEQUENTIAL_STOPS = ("#440154", "#3B528B", "#21918C", "#5EC962", "#FDE725")
_DIVERGING_STOPS = ("#2166AC", "#92C5DE", "#F7F7F7", "#F4A582", "#B2182B")


class Card(NamedTuple):
    """A specimen's thumbnail, with a line of `details` and the names of any problems in `flags`."""

    specimen_id: str
    layer_indices: Sequence[int]
    details: str = ""
    flags: Sequence[str] = ()


class LayerEncoder:
    """Collects the layers of one page, decimated to fit `card_count` cards. All share the first shape's view matrix.

    Each `add_` method returns the indices of the layers that it added.
    """

    def __init__(self, card_count: int) -> None:
        card_count = min(max(card_count, 1), MAX_CARD_COUNT)
        self._max_card_vertex_count = min(_TOTAL_CARD_VERTEX_COUNT // card_count, _MAX_LAYER_VERTEX_COUNT)
        self._max_image_side = min(int(np.sqrt(_TOTAL_CARD_PIXEL_COUNT / card_count)), _MAX_IMAGE_SIDE)
        self._layers: list[dict[str, Any]] = []
        self._buffer_indices: dict[bytes, int] = {}
        self._view_matrices: dict[int, Array] = {}
        self._is_decimated = False
        self._has_surface_band = False
        self._part_names: tuple[str, ...] = ()

    def add_shape(self, shape: Shape, role: Role = "shape", wireframe: Wireframe = NO_WIREFRAME) -> list[int]:
        return self._add_layer(shape, self._cluster_for_card(shape), role, wireframe)

    def add_points(self, points: Array, role: Role = "points", wireframe: Wireframe = NO_WIREFRAME) -> list[int]:
        """Add the rows of `points` that have no NaN, if there are any, and the part of `wireframe` on them."""
        is_present = ~np.isnan(points).any(axis=1)
        if not is_present.any():
            return []
        return self.add_shape(Shape(points[is_present]), role, wireframe.select_points(is_present))

    def add_band(self, band: Band, wireframe: Wireframe = NO_WIREFRAME) -> list[int]:
        """Add the centre of `band`, with the band around it or, on a surface, its half-width as colour."""
        clustering = self._cluster_for_card(band.centre)
        half_widths = self._quantise_values(clustering(band.half_width[:, None]))
        if band.centre.kind != "surface":
            return self._add_layer(band.centre, clustering, "shape", wireframe, halfWidths=half_widths)
        self._has_surface_band = True
        label = f"Half-width of the {100 * band.level:g}% band"
        scale = _create_colour_scale(_SEQUENTIAL_STOPS, 0, float(band.half_width.max()) or 1, label)
        return self._add_layer(band.centre, clustering, "shape", wireframe, values=half_widths, colourScale=scale)

    def add_modes(self, mean: Shape, displacements: Array, wireframe: Wireframe) -> list[int]:
        """Add `mean` with the `displacements`, `(mode_count, vertex_count, dimension)`, that the sliders scale.

        A surface is coloured by its displacement along the normal. Other shapes get a background copy of `mean`.
        """
        clustering, view_matrix = self._cluster_vertices(mean, _MAX_LAYER_VERTEX_COUNT), self._get_view_matrix(mean)
        modes = [{"displacements": self._quantise_values(clustering(mode) @ view_matrix)} for mode in displacements]
        if mean.kind != "surface":
            background = self._add_layer(mean, clustering, "background", wireframe._replace(labels=()))
            return background + self._add_layer(mean, clustering, "shape", wireframe, modes=modes)
        normal_displacements = np.vecdot(displacements, mean.normals)
        for mode, values in zip(modes, normal_displacements, strict=True):
            mode["values"] = self._quantise_values(clustering(values[:, None]))
        limit = 3 * float(np.abs(normal_displacements).max(initial=0)) or 1
        scale = _create_colour_scale(_DIVERGING_STOPS, -limit, limit, "Displacement along the normal")
        zeros = self._quantise_values(clustering(np.zeros((len(mean), 1))))
        return self._add_layer(mean, clustering, "shape", wireframe, modes=modes, values=zeros, colourScale=scale)

    def add_examples(self, mean: Shape, point_sets: Iterable[Array], wireframe: Wireframe) -> list[int]:
        """Add one layer per point set in correspondence with `mean`. They share one decimation and one cell buffer."""
        clustering = self._cluster_for_card(mean)
        shapes = map(mean.with_points, point_sets)
        return [index for shape in shapes for index in self._add_layer(shape, clustering, "shape", wireframe)]

    def add_image(self, image: Image, points: Array) -> list[int]:
        """Add the crop of `image` around `points`, if it is not empty, in coordinates multiplied by `FLIP_Y`."""
        margin, size = _IMAGE_MARGIN * np.ptp(points, axis=0).max(), (image.width, image.height)
        start = (points.min(axis=0) - margin).clip(0, size).astype(int)
        stop = (points.max(axis=0) + margin + 1).clip(0, size).astype(int)
        if (stop <= start).any():
            return []
        pixels, corners = crop_to_rgb(image, start, stop, 2 * self._max_image_side)
        thumbnail, file = PIL.Image.fromarray(pixels), io.BytesIO()
        thumbnail.thumbnail((self._max_image_side, self._max_image_side))
        thumbnail.save(file, "jpeg", optimize=True)
        indices = self.add_shape(Shape(corners * FLIP_Y), "background")
        self._layers[-1]["image"] = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
        return indices

    def to_page_data(self) -> dict[str, Any]:
        return {
            "layers": self._layers,
            "buffers": [base64.b64encode(buffer).decode() for buffer in self._buffer_indices],
            "decimated": self._is_decimated,
            "bandStops": _SEQUENTIAL_STOPS if self._has_surface_band else None,
            "bandColour": palette.SKY,
            "partNames": self._part_names,
            "partColours": palette.PART_COLOURS,
            "groupColours": palette.GROUP_COLOURS,
        }

    def _cluster_for_card(self, shape: Shape) -> VertexClustering:
        return self._cluster_vertices(shape, self._max_card_vertex_count * (2 if shape.kind == "curve" else 1))

    def _cluster_vertices(self, shape: Shape, max_vertex_count: int) -> VertexClustering:
        self._is_decimated |= len(shape) > max_vertex_count
        return cluster_vertices(shape, max_vertex_count)

    def _get_view_matrix(self, shape: Shape) -> Array:
        if shape.dimension not in self._view_matrices:
            self._view_matrices[shape.dimension] = compute_view_matrix(shape)[:, : shape.dimension]
        return self._view_matrices[shape.dimension]

    def _add_layer(
        self, shape: Shape, clustering: VertexClustering, role: Role, wireframe: Wireframe, **fields: Any
    ) -> list[int]:
        points = clustering(shape.points) @ self._get_view_matrix(shape)
        layer = {
            "role": role,
            "kind": shape.kind if len(clustering.cells) else "points",
            "colour": _ROLE_COLOURS[role],
            "points": self._quantise_values(points),
            "cells": self._add_buffer(clustering.cells),
            "closed": shape.closed,
        }
        if shape.kind == "surface" and shape.part_count > 1 and "values" not in fields:
            self._part_names = max(self._part_names, shape.part_names, key=len)
            layer["partIndices"] = self._add_buffer(np.rint(clustering(shape.vertex_part_indices[:, None])))
        if len(wireframe.edges):
            layer["links"] = self._add_buffer(clustering.clusters[wireframe.edges])
        if wireframe.labels and len(points) == len(shape):
            layer["labels"] = wireframe.labels
        self._layers.append(layer | fields)
        return [len(self._layers) - 1]

    def _quantise_values(self, values: Array) -> dict[str, Any]:
        """Encode `values`, `(row_count, column_count)`, as `offset + step * code` with 16-bit codes."""
        offset = values.min(axis=0)
        step = float((values - offset).max()) / _MAX_CODE or 1.0
        return {"offset": offset.tolist(), "step": step, "buffer": self._add_buffer(np.rint((values - offset) / step))}

    def _add_buffer(self, codes: Array | Indices) -> int:
        """Return the index of the buffer of `codes`. Equal buffers are stored once."""
        return self._buffer_indices.setdefault(codes.astype("<u2").tobytes(), len(self._buffer_indices))


def _create_colour_scale(stops: Sequence[str], minimum: float, maximum: float, label: str) -> dict[str, Any]:
    return {"stops": stops, "minimum": minimum, "maximum": maximum, "label": label}
