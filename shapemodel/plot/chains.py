"""Trace plots of Markov chains."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError
from shapemodel.fitting.posterior import Posterior
from shapemodel.geometry.arrays import Array, as_float_array
from shapemodel.plot import palette
from shapemodel.plot.axes import get_or_create_axes, style_chart_axes

MAX_PLOTTED_CHAINS = 4  # more traces occlude one another


def traces(posterior: Posterior | Mapping[str, Array], *, ax: Axes | None = None) -> Axes:
    """Plot the first four chains of some sampled parameters, one panel per parameter.

    Parameters
    ----------
    posterior : Posterior or dict
        A dict maps parameter names to arrays of shape `(chain_count, draw_count)`.
    """
    validate_type("posterior", posterior, Posterior | Mapping)
    chains_by_name = posterior.traces() if isinstance(posterior, Posterior) else _as_chains(posterior)
    panel_count = len(chains_by_name)
    ax = get_or_create_axes(ax, 6.5, 0.6 + 0.8 * panel_count)
    ax.set_axis_off()
    for row, (name, chains) in enumerate(reversed(chains_by_name.items())):
        panel = ax.inset_axes((0, row / panel_count, 1, 0.85 / panel_count))
        for chain_index, chain in enumerate(chains[:MAX_PLOTTED_CHAINS]):
            panel.plot(chain, color=palette.get_colour(chain_index), linewidth=0.6, alpha=0.85)
        style_chart_axes(panel, "" if row else "Draw", name)
        panel.margins(x=0)
        panel.yaxis.set_label_coords(-0.14, 0.5)
        panel.ticklabel_format(axis="y", useOffset=False)
        panel.tick_params(labelsize="small", labelbottom=row == 0)
    return ax


def _as_chains(chains_by_name: Mapping[str, Array]) -> dict[str, Array]:
    arrays = {name: as_float_array(f"posterior[{name!r}]", chains) for name, chains in chains_by_name.items()}
    for name, chains in arrays.items():
        if chains.ndim != 2:
            raise InputError(f"posterior[{name!r}] must have shape (chain_count, draw_count); got {chains.shape}")
    return arrays
