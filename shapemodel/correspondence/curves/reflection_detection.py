"""Detection of curves that are mirror images of the others.

A nearly symmetric shape matches about equally well after reflection, and its asymmetry may have either sign. It is a
mirror image only if the set is chiral and the specimen has the opposite handedness. The evidence from a pair of curves
is their affinity: the log-ratio of the cost of matching them with and without reflecting one.
"""

import numpy as np

from shapemodel.correspondence.curves.curve_table import CurveTable
from shapemodel.correspondence.curves.pairwise_matching import match_pairs
from shapemodel.correspondence.curves.rigid_matching import compute_distances
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.geometry.subsampling import select_even_indices

_MAX_EXAMPLE_COUNT = 40  # enough to test a set for chirality
_NEIGHBOUR_COUNT = 4  # nearest examples, of either handedness, that are matched elastically
_COST_FLOOR = 0.008  # added to every cost, so that slight asymmetry is no evidence
_SMALL_SAMPLE_FLOOR = 0.06  # divided by the example count and added too, since few examples can agree by chance
_MIN_SET_AFFINITY = 0.55  # the median in a chiral set
_MIN_SPECIMEN_AFFINITY = 0.3  # of a reflected specimen with that set
_MIN_GAP_RATIO = 0.45  # of the lowest decile to the median: below it, asymmetry varies continuously through zero
_CLEAR_ASYMMETRY = 0.05  # cost of matching a curve's own reflection: a higher median does not widen the required gap
_DECISIVE_DISTANCE_RATIO = 2  # a curve that is this much closer without reflection needs no elastic match


def select_chiral_examples(table: CurveTable) -> CurveTable | None:
    """Curves of `table`, all reflected to its majority handedness; None if the set is not chiral."""
    if len(table) < 2:
        return None
    examples = table[select_even_indices(len(table), _MAX_EXAMPLE_COUNT)]
    reflections, indices = _reflect_all(examples), np.arange(len(examples))
    distances = np.array([compute_distances(examples, examples), compute_distances(examples, reflections)])
    distances[:, indices, indices] = np.inf
    neighbours, affinities = _match_neighbours(examples, examples, reflections, distances, len(examples) - 1)
    if np.median(abs(affinities).mean(axis=1)) <= _MIN_SET_AFFINITY:
        return None

    distances[:, indices, indices] = 0
    matrix = _compute_affinities(distances, len(examples))  # the rigid fits connect the clusters of neighbours
    matrix[indices[:, None], neighbours] = affinities
    signs = np.where(np.linalg.eigh(matrix + matrix.T)[1][:, -1] < 0, -1, 1)
    mean_affinities = signs * (signs[neighbours] * affinities).mean(axis=1)
    asymmetries = match_pairs(examples, reflections, np.column_stack([indices, indices])).costs.min(axis=1)
    lowest, median = np.quantile([mean_affinities, asymmetries], [0.1, 0.5], axis=1)
    if (
        median[0] <= _MIN_SET_AFFINITY
        or (lowest <= _MIN_GAP_RATIO * np.minimum(median, [np.inf, _CLEAR_ASYMMETRY])).any()
    ):
        return None
    return examples.reflect(signs != (np.sign(signs.sum()) or signs[0]))


def detect_mirror_images(table: CurveTable, examples: CurveTable | None) -> Array:
    """Whether each curve `(s,)` of `table` is a mirror image of `examples`, the result of `select_chiral_examples`."""
    is_mirror_image = np.zeros(len(table), dtype=bool)
    if examples is None:
        return is_mirror_image
    reflections = _reflect_all(table)
    distances = np.array([compute_distances(examples, table), compute_distances(examples, reflections)])
    direct, reflected = distances.min(axis=1)
    if len(indices := np.flatnonzero(reflected < _DECISIVE_DISTANCE_RATIO * direct + _COST_FLOOR)):
        affinities = _match_neighbours(
            examples, table[indices], reflections[indices], distances[..., indices], len(examples)
        )[1]
        is_mirror_image[indices] = affinities.mean(axis=1) < -_MIN_SPECIMEN_AFFINITY
    return is_mirror_image


def detect_minority_handedness(table: CurveTable) -> Array:
    """Whether each curve `(s,)` of `table` is a mirror image of the majority."""
    is_mirror_image = detect_mirror_images(table, select_chiral_examples(table))
    return ~is_mirror_image if is_mirror_image.mean() > 0.5 else is_mirror_image  # a subset may have another majority


def _reflect_all(table: CurveTable) -> CurveTable:
    return table.reflect(np.ones(len(table), dtype=bool))


def _match_neighbours(
    examples: CurveTable, table: CurveTable, reflections: CurveTable, distances: Array, max_count: int
) -> tuple[Indices, Array]:
    """The indices `(s, k)` of each curve's nearest `examples`, at most `max_count`, and its affinities with them.

    `distances` `(2, len(examples), s)` are the rigid costs of `table` and its `reflections`.
    """
    neighbours = np.argsort(distances.min(axis=0), axis=0)[: min(_NEIGHBOUR_COUNT, max_count)].T
    pairs = np.column_stack([neighbours.ravel(), np.arange(len(table)).repeat(neighbours.shape[1])])
    elastic_costs = [match_pairs(examples, curves, pairs).costs.min(axis=1) for curves in (table, reflections)]
    affinities = _compute_affinities(distances[:, *pairs.T] + elastic_costs, len(examples))
    return neighbours, affinities.reshape(neighbours.shape)


def _compute_affinities(costs: Array, example_count: int) -> Array:
    """The affinities `(...)` for direct and reflected `costs` `(2, ...)`."""
    direct, reflected = costs + (_COST_FLOOR + _SMALL_SAMPLE_FLOOR / example_count)
    return np.asarray(np.log(reflected / direct))
