"""Appearance models, stored as additional arrays of a model file."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from shapemodel.appearance.appearance_model import AppearanceModel, HeldOutStatistics, Profiles
from shapemodel.appearance.boundary_regression import BoundaryRegressor
from shapemodel.appearance.neural_network import LAYER_COUNT, NetworkEnsemble
from shapemodel.appearance.profile_model import ProfileDensities
from shapemodel.appearance.profile_points import ProfilePoints
from shapemodel.checks.arguments import validate_type
from shapemodel.errors import InputError
from shapemodel.geometry.arrays import Array, Indices
from shapemodel.io.formats.npz_model import read_extras, select_prefixed_arrays
from shapemodel.io.models import load_model, save_model
from shapemodel.io.paths import PathLike, as_existing_paths, as_path
from shapemodel.model.shape_model import ShapeModel

_PREFIX = "profiles/"


def save_profiles(path: PathLike, model: ShapeModel, profiles: Profiles) -> None:
    """Save `model` and its `profiles` in one `.npz` file, for `load_model` and `load_profiles`."""
    validate_type("model", model, ShapeModel)
    validate_type("profiles", profiles, Profiles)
    profiles.validate_model(model)
    arrays: dict[str, ArrayLike] = {
        "reference": profiles.reference,
        "least": [profiles.min_radius, profiles.min_relative_radius],
        "channels": list(profiles.appearances),
        "points/vertices": profiles.profile_points.vertices,
        "points/weights": profiles.profile_points.weights,
        "points/pooling": profiles.profile_points.pooling,
    }
    for channel_count, appearance in profiles.appearances.items():
        arrays |= {f"{channel_count}/{key}": values for key, values in _encode_appearance(appearance).items()}
    save_model(as_path(path), model, {_PREFIX + key: np.array(values) for key, values in arrays.items()})


def load_profiles(path: PathLike) -> Profiles:
    """Load the profiles that were saved with a model."""
    (file,) = as_existing_paths(path)
    arrays = select_prefixed_arrays(read_extras(file), _PREFIX)
    if not arrays:
        raise InputError(
            f"{file}: the model has no image profiles; build it with `--images DIR`, a directory of images or volumes "
            "with the same names as the shapes, and save it as .npz"
        )
    try:
        if nonfinite_keys := [key for key, values in arrays.items() if not np.isfinite(values).all()]:
            raise ValueError(f"{nonfinite_keys[0]} is not finite")
        appearances = {
            channel_count: _decode_appearance(select_prefixed_arrays(arrays, f"{channel_count}/"))
            for channel_count in {1, *arrays["channels"].tolist()}
        }
        if "points/vertices" in arrays:
            vertices: Indices = arrays["points/vertices"].astype(np.intp)
            profile_points = ProfilePoints(vertices, arrays["points/weights"], arrays["points/pooling"])
        else:  # format version 1
            profile_points = ProfilePoints.from_reference(load_model(file).reference)
        return Profiles(arrays["reference"], profile_points, appearances, *arrays["least"].tolist())
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{file}: the model's image profiles are damaged ({error}); rebuild the model") from error


def _encode_appearance(appearance: AppearanceModel) -> dict[str, ArrayLike]:
    statistics = appearance.statistics
    arrays: dict[str, ArrayLike] = {
        "template": appearance.template,
        "whitening": [level.whitening for level in appearance.levels],
        "means": [level.means for level in appearance.levels],
        "resolution": appearance.resolution,
        "typical": statistics.median_log_likelihoods,
        "visible": statistics.visible_fraction,
        "strain": statistics.squared_mahalanobis_distance,
        "inflation": statistics.variance_factor,
    }
    if appearance.regressor is not None:
        arrays["max_false_edge_score"] = statistics.max_false_edge_score
        arrays["log_volume_errors"] = statistics.log_volume_errors
        arrays["descriptors"] = appearance.regressor.descriptors
        arrays |= {f"layers/{index}": layer for index, layer in enumerate(appearance.regressor.ensemble.layers)}
    return arrays


def _decode_appearance(arrays: Mapping[str, Array]) -> AppearanceModel:
    statistics = HeldOutStatistics(
        median_log_likelihoods=arrays["typical"],
        visible_fraction=float(arrays["visible"]),
        squared_mahalanobis_distance=float(arrays["strain"]),
        variance_factor=float(arrays["inflation"]),
    )
    regressor = None
    if "descriptors" in arrays:  # absent in format version 1
        statistics = statistics._replace(
            max_false_edge_score=float(arrays["max_false_edge_score"]),
            log_volume_errors=arrays["log_volume_errors"],
        )
        layers = tuple(arrays[f"layers/{index}"] for index in range(LAYER_COUNT))
        regressor = BoundaryRegressor(arrays["descriptors"], NetworkEnsemble(layers))
    levels = tuple(map(ProfileDensities, arrays["whitening"], arrays["means"], strict=True))
    return AppearanceModel(arrays["template"], levels, float(arrays["resolution"]), statistics, regressor)
