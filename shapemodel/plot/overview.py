"""The demo's summary figure: input specimens, their modes, and a fit."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure, SubFigure

from shapemodel.fitting.posterior import Posterior
from shapemodel.geometry.shape import Shape
from shapemodel.plot import fits, models, specimens

_GALLERY_SIZE = 12


def draw_overview(shapes: Mapping[str, Shape], posterior: Posterior, truth: Shape, figure: Figure | SubFigure) -> None:
    """Draw some of `shapes` at unit radius, the modes of `posterior.model`, and `posterior` over `truth`."""
    panels = np.asarray(figure.subfigures(1, 3, width_ratios=[1, 1.12, 1], wspace=0.02))
    titles = f"{len(shapes):,} outlines", "Modes of variation", f"A fit to {len(posterior.observed)} landmarks"
    for panel, title in zip(panels, titles, strict=True):
        panel.suptitle(title, fontsize="x-large")
    gallery_ax, modes_ax, fit_ax = (panel.add_subplot() for panel in panels)
    selected_shapes = list(shapes.values())[:: max(len(shapes) // _GALLERY_SIZE, 1)][:_GALLERY_SIZE]
    normalised_shapes = [shape.with_points(shape.points / shape.radius) for shape in selected_shapes]
    specimens.gallery(normalised_shapes, columns=3, ax=gallery_ax)
    models.modes(posterior.model, ax=modes_ax)
    fits.posterior(posterior, truth=truth, ax=fit_ax)
