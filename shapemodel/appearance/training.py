"""Training of appearance models from the images or volumes of a shape model's examples."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.alignment.parts import PARTS_ALIGNED_KEY
from shapemodel.appearance.active_shape_search import ActiveShapeSearch
from shapemodel.appearance.appearance_model import AppearanceModel, HeldOutStatistics, Profiles
from shapemodel.appearance.input_validation import validate_training_images
from shapemodel.appearance.profile_statistics import compute_moments, estimate_appearance
from shapemodel.appearance.regressor_training import sample_training_data, train_regressor
from shapemodel.appearance.training_set import TrainingSet
from shapemodel.appearance.variance_calibration import compute_statistics, evaluate_held_out_fit, search_near_truth
from shapemodel.errors import InputError, emit_warning, format_list
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.subsampling import select_even_indices
from shapemodel.imaging.image import ImageData
from shapemodel.imaging.pyramid import Pyramid
from shapemodel.model.shape_model import ShapeModel
from shapemodel.parallel import Progress, limit_blas_threads, track_progress

_MAX_IMAGE_COUNT = 200  # more images do not improve the estimates
_MAX_RESOLUTION = {2: 200.0, 3: 50.0}  # samples per radius, by dimension: boundaries are not annotated more finely


def learn_profiles(
    model: ShapeModel, images: Mapping[str, ImageData | ArrayLike], *, progress: Progress = False
) -> Profiles:
    """Learn the appearance of a model's boundary, so that `ImageLikelihood` can locate it in new images or volumes.

    The bands, the volume interval and the goodness-of-fit checks are calibrated by cross-validation on the same images.

    Parameters
    ----------
    model : ShapeModel
        Built from plane curves in the pixel coordinates of their images (x is the column, y the row), or from surfaces
        in the physical coordinates of their volumes.
    images : mapping of Image, Volume or pixel array
        By the ids of the model's examples; at least four. Colour images train both a colour and a grey model.
    progress : bool or callable

    Returns
    -------
    Profiles
    """
    if not isinstance(model, ShapeModel) or model.examples is None:
        raise InputError(f"model must be a ShapeModel that has its examples, as `build_model` returns; got {model!r}")
    examples = model.examples
    if PARTS_ALIGNED_KEY in examples.correspondence_state:
        raise InputError(
            "the model was built with align_parts (--align-parts), so its examples do not lie on their images; "
            "build it without that option"
        )
    validate_training_images(model.reference, list(examples.ids), images)
    if missing_ids := [specimen_id for specimen_id in examples.ids if specimen_id not in images]:
        emit_warning(f"these shapes have no image, and train only the shape model: {format_list(missing_ids)}")
    indices = np.flatnonzero([specimen_id in images for specimen_id in examples.ids])
    data = TrainingSet(model, examples, images, indices[select_even_indices(len(indices), _MAX_IMAGE_COUNT)])

    with limit_blas_threads():
        properties = [(grid, region.channel_count) for region, grid in map(data.load_image, data.indices.tolist())]
        grids, image_channel_counts = zip(*properties, strict=True)
        channel_counts = sorted(set.intersection(*({1, count} for count in image_channel_counts)))
        if max(image_channel_counts) > channel_counts[-1]:
            emit_warning("not all images are in colour, so the profiles are learned in grey")
        radii = model.mean.radius * np.array([examples.poses[index].scale for index in data.indices])
        resolution = float(np.median(radii / [grid.mean_spacing for grid in grids]))
        resolution = min(resolution, _MAX_RESOLUTION[model.dimension])
        step_count = len(channel_counts) * (len(data.indices) + 2 * len(data.held_out_indices))
        with track_progress(progress, "Learning profiles", step_count) as advance:
            appearances = {count: _train_appearance(data, count, resolution, advance) for count in channel_counts}
    if np.median(appearances[channel_counts[-1]].statistics.median_log_likelihoods[-1]) <= 0:
        emit_warning(
            "the profiles on the boundaries do not differ from those beside them; check that each shape is in the "
            "coordinates of its image (in 2D: pixels, with y pointing down)"
        )
    min_relative_radius = float(np.min(radii / [grid.extent for grid in grids]))
    return Profiles(model.reference.points, data.profile_points, appearances, float(radii.min()), min_relative_radius)


def _train_appearance(
    data: TrainingSet, channel_count: int, resolution: float, advance: Callable[[], None]
) -> AppearanceModel:
    """Train and calibrate the model for `channel_count` channels."""
    model, poses, profile_points = data.model, data.examples.poses, data.profile_points

    def load_region(index: int) -> Pyramid:
        advance()
        return data.load_image(index).region.convert_channels(channel_count)

    moments, samples, rng = {}, {}, np.random.default_rng(0)
    for index in data.indices.tolist():
        pyramid, example, pose = load_region(index), data.get_shape(index), poses[index]
        frames, radius = profile_points.compute_frames(example.points).apply_pose(pose), pose.scale * model.mean.radius
        moments[index] = compute_moments(pyramid, frames, radius, resolution)
        samples[index] = sample_training_data(
            pyramid, example, pose, model.mean, profile_points, radius / resolution, len(data.indices), rng
        )
    regressor = train_regressor(samples, [fold for _, fold in data.folds], model.mean, profile_points)

    def create_held_out_searches(statistics: HeldOutStatistics | None) -> Iterator[tuple[int, ActiveShapeSearch]]:
        for fold_index, (process, fold) in enumerate(data.folds):
            fold_moments = [moments[index] for index in np.setdiff1d(data.indices, fold)]
            appearance = estimate_appearance(fold_moments, profile_points.pooling, resolution)
            appearance = appearance._replace(
                statistics=statistics or appearance.statistics,
                regressor=regressor._replace(ensemble=regressor.ensemble.select_network(fold_index)),
            )
            for index in np.intersect1d(fold, data.held_out_indices).tolist():
                region = load_region(index)
                search = ActiveShapeSearch(region, appearance, profile_points, process, model.mean.radius, model.rigid)
                yield index, search

    # The second pass needs the median log-likelihoods of the first to decide which points are visible.
    candidates = {
        index: search_near_truth(search, data.get_shape(index), poses[index])
        for index, search in create_held_out_searches(None)
    }
    log_likelihoods = [[level.response.log_likelihoods for level in levels] for levels in candidates.values()]
    medians: Array = np.median(np.array(log_likelihoods), axis=0)
    fits = [
        evaluate_held_out_fit(search, candidates[index][-1], data.compute_truth(index))
        for index, search in create_held_out_searches(HeldOutStatistics(medians))
    ]
    appearance = estimate_appearance(list(moments.values()), profile_points.pooling, resolution)
    return appearance._replace(statistics=compute_statistics(fits, medians), regressor=regressor)
