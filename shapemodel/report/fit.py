"""The report of a batch of fits."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError
from shapemodel.export.posteriors import PosteriorSummary, summarise_posterior
from shapemodel.fitting.posterior import Posterior
from shapemodel.imaging.image import Image, ImageData, Volume
from shapemodel.io.paths import PathLike
from shapemodel.plot.chains import MAX_PLOTTED_CHAINS, traces
from shapemodel.plot.orthogonal_slices import slices
from shapemodel.plot.views import draw_silhouettes
from shapemodel.plot.wireframe import NO_WIREFRAME, Links, resolve_wireframe
from shapemodel.report.charts import render_chart, render_image_figure
from shapemodel.report.layers import FLIP_Y, MAX_CARD_COUNT, Card, LayerEncoder
from shapemodel.report.page import write_page
from shapemodel.sampling.diagnostics import MAX_R_HAT, MIN_ESS

type FitResult = Posterior | PosteriorSummary | InputError

_TRACE_PLOT_COUNT = 2
_MAX_OVERLAY_COUNT = 20  # each reads its volume from disk again


def fit_page(
    results: Mapping[str, FitResult] | Posterior,
    path: PathLike,
    images: Mapping[str, ImageData] | None = None,
    *,
    links: Links | None = None,
) -> None:
    """Write each target's mean and band over its observation, the diagnostics, and the worst-mixing chains.

    Parameters
    ----------
    results : Posterior or dict
        A dict maps each target's id to its posterior, the result of `slimmed`, or the error that ended its fit. A
        single posterior gets the id "target".
    path : path
    images : dict, optional
        The images or volumes that the targets were fitted to, by id.
    links : pairs, optional
        The landmarks to connect, for a model of landmark configurations. By default, those of a `Posterior`'s model.
    """
    validate_type("results", results, Mapping | Posterior)
    validate_type("images", images, Mapping | None)
    results_by_id = {"target": results} if isinstance(results, Posterior) else results
    if links is None:
        examples = (result.model.examples for result in results_by_id.values() if isinstance(result, Posterior))
        links = next((aligned.links for aligned in examples if aligned), None)
    slim_results = {key: slimmed(result) for key, result in results_by_id.items()}
    fits = {key: result for key, result in slim_results.items() if isinstance(result, PosteriorSummary)}
    fits = dict(sorted(fits.items(), key=lambda item: not _list_flags(item[1].summary)))
    encoder, images = LayerEncoder(len(fits) * 3 // 2), images or {}  # observed points add up to half the vertices
    cards = [_create_card(key, fits[key], images, links, encoder) for key in list(fits)[:MAX_CARD_COUNT]]
    write_page(
        path,
        "fit.html",
        errors={key: str(result) for key, result in slim_results.items() if isinstance(result, InputError)},
        summaries={key: fit.summary for key, fit in fits.items()},
        fit_warnings={key: text for key, fit in fits.items() if (text := _describe_warnings(fit.summary))},
        level=next((fit.band.level for fit in fits.values()), None),
        max_r_hat=MAX_R_HAT,
        min_ess=MIN_ESS,
        cards=cards,
        overlays=_render_overlays(fits, images),
        trace_charts=_render_trace_charts(fits),
        page_data=encoder.to_page_data(),
    )


def slimmed(result: FitResult) -> PosteriorSummary | InputError:
    """Return only what `fit_page` needs of `result`, so that a long batch of results fits in memory."""
    validate_type("result", result, Posterior | PosteriorSummary | InputError)
    if isinstance(result, InputError):
        return result
    summary = summarise_posterior(result) if isinstance(result, Posterior) else result
    chains = {name: values[:MAX_PLOTTED_CHAINS].copy() for name, values in summary.traces.items()}
    return summary._replace(samples=summary.samples[:0].copy(), traces=chains)


def _create_card(
    target_id: str, fit: PosteriorSummary, images: Mapping[str, ImageData], links: Links | None, encoder: LayerEncoder
) -> Card:
    band, observed_points, layer_indices = fit.band, fit.observed, []
    mean = band.centre
    if mean.dimension == 2 and isinstance(image := images.get(target_id), Image):
        layer_indices = encoder.add_image(image, mean.points)
        band, observed_points = band._replace(centre=mean.with_points(mean.points * FLIP_Y)), observed_points * FLIP_Y
    wireframe = resolve_wireframe(len(mean), fit.landmarks.names, links) if mean.kind == "points" else NO_WIREFRAME
    layer_indices += encoder.add_band(band, wireframe)
    if observed_points.shape[1:] == (mean.dimension,):  # points observed through a camera are not in the shape's frame
        layer_indices += encoder.add_points(observed_points)
    flags = _list_flags(fit.summary)
    is_calibrated = fit.summary["converged"] and not fit.summary["poor"]
    details = (
        f"{f'{100 * band.level:g}%' if is_calibrated else 'unreliable'} band ±{np.median(band.half_width):.3g}, "
        f"at most ±{band.half_width.max():.3g}{', mirrored' if fit.summary['mirrored'] else ''}"
    )
    return Card(target_id, layer_indices, details, flags)


def _list_flags(summary: dict[str, Any]) -> list[str]:
    flags = {"not converged": not summary["converged"], "poor fit": summary["poor"], "ambiguous": summary["ambiguous"]}
    return [flag for flag, is_set in flags.items() if is_set]


def _describe_warnings(summary: dict[str, Any]) -> str:
    messages = list(summary["complaints"])
    if not summary["converged"]:
        messages.append("the chains did not converge, so the band has no known probability level")
    if summary["ambiguous"]:
        weights = ", ".join(f"{weight:.0%}" for weight in summary["placement_weights"])
        messages.append(f"the posterior has several modes, with weights {weights}; the first is drawn")
    return "; ".join(messages)


def _render_overlays(fits: Mapping[str, PosteriorSummary], images: Mapping[str, ImageData]) -> dict[str, str]:
    """Return the figures of the first fitted surfaces over their silhouettes or volumes, by id."""
    ids = [key for key, fit in fits.items() if fit.silhouettes or (fit.band.centre.kind == "surface" and key in images)]
    overlays = {}
    for key in ids[:_MAX_OVERLAY_COUNT]:
        fit = fits[key]
        if fit.silhouettes:
            overlays[key] = render_image_figure(partial(_draw_silhouette_figure, fit), 7, 4)
        elif isinstance(image := images[key], Volume):
            overlays[key] = render_image_figure(partial(slices, fit.band, image), 7, 2.9)
    return overlays


def _draw_silhouette_figure(fit: PosteriorSummary, figure: Figure) -> Figure:
    draw_silhouettes(fit.band.centre, fit.silhouettes, figure.add_subplot())
    return figure


def _render_trace_charts(fits: Mapping[str, PosteriorSummary]) -> dict[str, str]:
    """Return the trace plots of the fits with the worst convergence, by id."""
    worst_ids = sorted(fits, key=lambda key: (fits[key].summary["converged"], -fits[key].summary["r_hat"]))
    chains_by_id = {key: fits[key].traces for key in worst_ids[:_TRACE_PLOT_COUNT] if fits[key].traces}
    return {
        key: render_chart(partial(traces, chains), 4.6, 0.6 + 0.7 * len(chains)) for key, chains in chains_by_id.items()
    }
