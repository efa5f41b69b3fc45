"""Phylogenetic trees in the Newick format."""

from typing import TYPE_CHECKING

from shapemodel.errors import InputError, prefix_errors
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.paths import PathLike, as_existing_paths
from shapemodel.io.text_parsing import read_text

if TYPE_CHECKING:
    from dendropy import Tree


def read_tree(path: PathLike) -> Tree:
    """Read the one tree of a Newick file as a `dendropy.Tree`. Underscores in its labels are preserved."""
    from dendropy import TreeList

    (file,) = as_existing_paths(path)
    with prefix_errors(file):
        text = read_text(file)
        with translate_parser_errors("a Newick tree"):
            trees = TreeList.get(
                data=text, schema="newick", preserve_underscores=True, terminating_semicolon_required=False
            )
        if len(trees) != 1:
            raise InputError(f"expected one tree; got {len(trees)}")
    return trees[0]
