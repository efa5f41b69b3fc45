"""The steps that follow Procrustes alignment, for every kind of shape."""

from dataclasses import replace

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.alignment.parts import PARTS_ALIGNED_KEY, align_parts
from shapemodel.alignment.point_names import find_point_indices, get_point_names
from shapemodel.alignment.pose_prior import KEEP_POSE_KEY
from shapemodel.alignment.semilandmarks import slide_semilandmarks, slide_to_template
from shapemodel.correspondence.options import CorrespondenceOptions, LandmarkTuples
from shapemodel.errors import InputError, prefix_errors
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.measures import compute_centroid_radius
from shapemodel.geometry.pose import Pose
from shapemodel.geometry.shape import Shape


def attach_input_data(aligned: AlignedSet, shapes: dict[str, Shape], landmarks: dict[str, Landmarks]) -> AlignedSet:
    """Add the unit scales of the input `shapes` and their `landmarks` to `aligned`."""
    unit_scales = np.array([shapes[name].unit_scale for name in aligned.ids])
    if (unit_scales != 1).any():
        aligned = replace(aligned, unit_scales=unit_scales)
    return aligned.with_landmarks(landmarks) if landmarks else aligned


def finalise_training_set(aligned: AlignedSet, options: CorrespondenceOptions) -> AlignedSet:
    """Apply the `options` that act on an aligned set, and record those that new specimens need."""
    if options.keep_pose:
        aligned = aligned.with_state({KEEP_POSE_KEY: np.array(True)})
    if options.links is not None:
        aligned = replace(aligned, links=_resolve_links(options.links, aligned.names or get_point_names(aligned)))
    if options.align_parts:
        aligned = align_parts(aligned)
    return aligned if options.sliders is None else slide_semilandmarks(aligned, options.sliders, options.slide)


def finalise_new_specimens(aligned: AlignedSet, examples: AlignedSet) -> AlignedSet:
    """Apply to `aligned` the steps that were applied to the `examples`, to whose mean it is aligned."""
    if PARTS_ALIGNED_KEY in examples.correspondence_state:
        aligned = align_parts(aligned, examples.mean.points)
    if not aligned.keep_size:
        aligned = _undo_shrinkage(aligned, examples)
    return slide_to_template(replace(aligned, links=examples.links), examples)


def _undo_shrinkage(aligned: AlignedSet, examples: AlignedSet) -> AlignedSet:
    """Rescale to the target that the `examples` were fitted to: full Procrustes fits average to a smaller shape."""
    mean = examples.mean.points
    factor = float(np.mean(compute_centroid_radius(examples.points) ** 2) / compute_centroid_radius(mean) ** 2)
    scaling = Pose(np.eye(mean.shape[1]), (1 - factor) * mean.mean(axis=0), factor)
    inverse = scaling.inverse()
    poses = tuple(pose @ inverse for pose in aligned.poses)
    return replace(aligned, points=scaling(aligned.points), landmarks=scaling(aligned.landmarks), poses=poses)


def _resolve_links(links: LandmarkTuples, names: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """`links`, which holds `names` or their 1-based numbers, as pairs of `names`."""
    if invalid := [tuple(link) for link in links if len(link) != 2]:
        raise InputError(f"each of the links must have 2 landmarks; got {invalid[0]}")
    with prefix_errors("links"):
        return tuple((names[first], names[second]) for first, second in find_point_indices(names, links))
