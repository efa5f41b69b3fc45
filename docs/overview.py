"""Draw the README's figure, `overview.png`, from the bundled trilobites and synthetic surfaces and volumes."""

from pathlib import Path

from matplotlib.figure import Figure

import shapemodel as sm
from shapemodel.plot.overview import draw_overview

TARGET_INDEX = 255  # the trilobite that the demo holds out


def draw_outline_row(row):
    shapes, landmarks, _, _ = sm.datasets.load_trilobites()
    target_id = list(shapes)[TARGET_INDEX]
    truth, observed = shapes.pop(target_id), landmarks.pop(target_id)
    posterior = sm.fit(sm.build_model(shapes, landmarks=landmarks), sm.LandmarkLikelihood(observed), rng=0)
    draw_overview(shapes, posterior, truth, row)


def draw_surface_row(row):
    surfaces, volumes = sm.datasets.render_volumes(sm.datasets.knobbed_surfaces(21, resolution=1000))
    target_id, _ = surfaces.popitem()
    volume = volumes.pop(target_id)
    model = sm.build_model(surfaces, corresponded=True)
    posterior = sm.fit(model, sm.ImageLikelihood(volume, sm.learn_profiles(model, volumes)), rng=0)
    modes_panel, slices_panel = row.subfigures(1, 2, width_ratios=[1, 1.4], wspace=0.03)
    modes_panel.suptitle("Modes of synthetic surfaces", fontsize="x-large")
    sm.plot.modes(model, 2, ax=modes_panel.add_subplot())
    slices_panel.suptitle("A fit to a synthetic volume", fontsize="x-large")
    sm.plot.slices(posterior, volume, figure=slices_panel)


if __name__ == "__main__":
    figure = Figure((12, 6.9), dpi=100, layout="constrained")
    outline_row, surface_row = figure.subfigures(2, 1, height_ratios=[1.15, 1], hspace=0.04)
    draw_outline_row(outline_row)
    draw_surface_row(surface_row)
    figure.savefig(Path(__file__).with_suffix(".png"))
