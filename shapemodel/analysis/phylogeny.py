"""The covariance that a phylogeny implies under Brownian motion, and the phylogenetic signal in shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shapemodel.analysis.permutation import (
    DEFAULT_PERMUTATION_COUNT,
    compute_significance,
    iterate_permutations,
    permute_rows,
    warn_if_significance_is_impossible,
)
from shapemodel.analysis.scores import Scores
from shapemodel.analysis.specimen_data import Column, compute_group_means, index_individuals
from shapemodel.checks.arguments import validate_integer, validate_not_path, validate_type
from shapemodel.errors import InputError, create_unknown_name_error, format_list
from shapemodel.geometry.arrays import Array
from shapemodel.kernels.spectrum import reduce_columns
from shapemodel.parallel import Rng, create_generator, limit_blas_threads

if TYPE_CHECKING:
    from dendropy import Node, Tree

_MIN_TIP_COUNT = 3  # K is 1 for any two tips
_SINGULAR_TOLERANCE = 1e-10  # of the smallest eigenvalue of the covariance, relative to the largest


@dataclass(frozen=True, eq=False, repr=False)
class PhylogeneticSignal:
    """The result of `measure_phylogenetic_signal`.

    Attributes
    ----------
    k : float
        Adams's multivariate K. It is 1 under Brownian motion, and smaller if relatives are less similar than that.
    z, p_value : float
        Against the null hypothesis that shapes are exchangeable between tips.
    null_distribution : (permutations,) array
        K after each permutation.
    tip_count : int
    """

    k: float
    z: float
    p_value: float
    null_distribution: Array
    tip_count: int

    def table(self) -> dict[str, list[Any]]:
        """One row, as columns by name."""
        return {"tips": [self.tip_count], "k": [self.k], "z": [self.z], "p": [self.p_value]}

    def __repr__(self) -> str:
        return f"PhylogeneticSignal(K = {self.k:.4f}, p = {self.p_value:.2g})"

    def __str__(self) -> str:
        return (
            f"Phylogenetic signal, {self.tip_count:,} tips: K = {self.k:.4f}, Z = {self.z:.1f}, "
            f"p = {self.p_value:.2g} ({len(self.null_distribution):,} permutations)"
        )


def measure_phylogenetic_signal(
    scores: Scores,
    tree: Tree,
    *,
    individuals: Column | None = None,
    permutations: int = DEFAULT_PERMUTATION_COUNT,
    rng: Rng = 0,
) -> PhylogeneticSignal:
    """Compute the multivariate K statistic of shape, and test it by permuting the tips.

    Parameters
    ----------
    scores : Scores
    tree : dendropy.Tree
        With branch lengths, as from `read_tree`. Tips without specimens are ignored.
    individuals : dict or sequence, optional
        The tip of each specimen; the specimens of a tip are averaged. By default the individuals that the model
        records, or else the specimens' ids.
    permutations : int
    rng : seed or Generator

    Returns
    -------
    PhylogeneticSignal
    """
    from shapemodel.analysis.independent_contrasts import Contrasts, compute_ss_ratios  # imports numba

    validate_type("scores", scores, Scores)
    validate_integer("permutations", permutations, minimum=1)
    tip_names, tip_indices = index_individuals(scores, scores.ids, individuals)
    covariance, count = compute_tree_covariance(tree, tip_names), len(tip_names)
    shapes = compute_group_means(tip_indices, scores.procrustes_residuals)
    shapes = shapes - shapes.mean(axis=0)
    if not shapes.any():
        raise InputError("the phylogenetic signal is undefined, as all tips have the same shape")
    with limit_blas_threads():
        expected_ratio = (covariance.trace() - count / np.linalg.solve(covariance, np.ones(count)).sum()) / (count - 1)
        shapes = reduce_columns(shapes / np.linalg.norm(shapes))
    contrasts = Contrasts.from_tree(tree, _find_tips(tree, tip_names))
    batches = iterate_permutations(permute_rows, np.arange(count), permutations, create_generator(rng))
    statistics = np.concatenate([compute_ss_ratios(contrasts, shapes, orders) for orders in batches]) / expected_ratio
    z, p_value, min_p_value = compute_significance(statistics)
    warn_if_significance_is_impossible([min_p_value], permutations)
    return PhylogeneticSignal(float(statistics[0]), z, p_value, statistics[1:], count)


def compute_tree_covariance(tree: Tree, tip_names: Sequence[str]) -> Array:
    """The branch length that each pair of the named tips shares below their common root, `(t, t)`."""
    descendants = {tip: [index] for tip, index in _find_tips(tree, tip_names).items()}
    covariance = np.zeros((len(tip_names), len(tip_names)))
    for node in tree.postorder_node_iter():
        indices = descendants.setdefault(node, [index for child in node.child_nodes() for index in descendants[child]])
        if 0 < len(indices) < len(tip_names):
            if node.edge_length is None or not 0 <= node.edge_length < np.inf:
                clade = format_list(tip_names[index] for index in indices)
                raise InputError(
                    f"every branch needs a non-negative length; the one above {clade} has {node.edge_length}"
                )
            covariance[np.ix_(indices, indices)] += node.edge_length
    eigenvalues = np.linalg.eigvalsh(covariance)
    if eigenvalues[0] <= _SINGULAR_TOLERANCE * eigenvalues[-1]:
        null_vector = np.linalg.eigh(covariance)[1][:, 0]
        coincident = np.array(tip_names)[np.abs(null_vector) > np.sqrt(_SINGULAR_TOLERANCE)]
        raise InputError(
            f"the tree's covariance is singular: branches of zero length lead to {format_list(coincident)}"
        )
    return covariance


def _find_tips(tree: Tree, tip_names: Sequence[str]) -> dict[Node, int]:
    """The index in `tip_names` of each named leaf. Spaces and underscores are equivalent, as in the Newick format."""
    from dendropy import Tree

    validate_not_path(tree, "a tree", "read_tree")
    validate_type("tree", tree, Tree)
    leaves = {leaf.taxon.label.replace(" ", "_"): leaf for leaf in tree.leaf_node_iter() if leaf.taxon}
    keys = [name.replace(" ", "_") for name in tip_names]
    if absent_names := [name for name, key in zip(tip_names, keys, strict=True) if key not in leaves]:
        nearest = create_unknown_name_error("tip", absent_names[0], leaves)
        raise InputError(f"the tree lacks {format_list(absent_names)}: {nearest}")
    if len(keys) < _MIN_TIP_COUNT:
        raise InputError(f"a phylogenetic analysis needs at least {_MIN_TIP_COUNT} tips; got {len(keys)}")
    return {leaves[key]: index for index, key in enumerate(keys)}
