"""The one declaration of the correspondence options of `correspond`, `build` and `validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from shapemodel.cli import options
from shapemodel.cli.option_groups import create_option_group

if TYPE_CHECKING:
    from shapemodel.correspondence.options import OptionKeywords

# These also apply to new specimens, in `scores` and `classify`.
KeepStart = Annotated[bool, Option("--keep-start", help="Curves were digitised from a common start point.")]
KeepPose = Annotated[
    bool,
    Option("--keep-pose", help="The inputs have a common orientation: search no pose. By default this is detected."),
]
Mirror = Annotated[
    bool, Option("--mirror/--no-mirror", help="Whether to reflect mirror images. They are always listed.")
]
CheckData = Annotated[
    bool,
    Option(
        "--check-data/--no-check-data", help="Whether to repair or reject digitising errors, as `check` finds them."
    ),
]


def _parse_options(
    corresponded: options.Corresponded = False,
    n_points: Annotated[
        int | None, Option("--n-points", min=3, help="The number of corresponding points per specimen.")
    ] = None,
    keep_size: options.KeepSize = False,
    keep_start: KeepStart = False,
    keep_pose: KeepPose = False,
    keep_boundaries: Annotated[
        bool, Option("--keep-boundaries", help="Match the open boundaries of surfaces; do not clip to a common region.")
    ] = False,
    align_parts: Annotated[
        bool, Option("--align-parts", help="Align each part of a surface separately, removing their relative pose.")
    ] = False,
    mirror: Mirror = True,
    method: Annotated[
        str,
        Option(
            "--method",
            metavar="bspline|bernstein|mdl",
            help="bernstein: Hladůvka and Bühler's warps of curves. mdl: refine surfaces by description length.",
        ),
    ] = "bspline",
    weights: Annotated[int | None, Option("--weights", min=2, help="The number of weights of a curve's warp.")] = None,
    reference: Annotated[
        str | None, Option("--reference", metavar="ID", help="The template mesh; by default the medoid.")
    ] = None,
    sliders: Annotated[
        list[Path] | None,
        Option("--sliders", metavar="FILE", help="Semilandmarks: rows before,slide,after, or slide alone. Repeatable."),
    ] = None,
    slide: Annotated[
        str, Option("--slide", metavar="bending|procrustes", help="The criterion that the semilandmarks minimise.")
    ] = "bending",
    links: Annotated[
        Path | None, Option("--links", metavar="FILE", help="Rows first,second: landmarks that figures join by a line.")
    ] = None,
    check_data: CheckData = True,
) -> OptionKeywords:
    from shapemodel.correspondence.options import CorrespondenceOptions, OptionKeywords
    from shapemodel.io.tabular.landmark_tuples import read_pairs, read_sliders

    keywords = OptionKeywords(
        corresponded=corresponded,
        n_points=n_points,
        keep_size=keep_size,
        keep_start=keep_start,
        keep_pose=keep_pose,
        keep_boundaries=keep_boundaries,
        align_parts=align_parts,
        mirror=mirror,
        method=method,
        weights=weights,
        reference=reference,
        sliders=[row for path in sliders for row in read_sliders(path)] if sliders else None,
        slide=slide,
        links=read_pairs(links) if links else None,
        check_data=check_data,
    )
    CorrespondenceOptions.from_keywords(keywords)  # fails before any specimen is read
    return keywords


add_correspondence_options = create_option_group("correspondence", _parse_options)
