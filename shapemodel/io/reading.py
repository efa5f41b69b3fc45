"""The public functions that read shapes and landmarks in any format."""

from collections.abc import Mapping

from shapemodel.errors import InputError, format_list
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.imaging.image import ImageData
from shapemodel.io.dataset import convert_landmarks_to_point_sets, load_dataset, load_landmark_dataset
from shapemodel.io.labels import LabelsLike
from shapemodel.io.paths import PathLike, Paths


def read_shapes(
    paths: Paths,
    *,
    closed: bool | None = None,
    corresponded: bool = False,
    labels: LabelsLike | None = None,
    images: Mapping[str, ImageData] | None = None,
) -> dict[str, Shape]:
    """Read curves, surfaces or point sets, all of one kind. One `InputError` lists every invalid file.

    Parameters
    ----------
    paths : path or list of paths
        Directories with one specimen per file, identified by the file's stem, or files with many specimens.
    closed : bool, optional
        Whether curves are closed. By default the file format or the distance between the endpoints determines it. If
        it is set, numbered landmarks are joined into curves; otherwise landmarks give point sets.
    corresponded : bool
        Whether point i of every specimen corresponds, so that a format without a vertex order is refused.
    labels : str or list, optional
        The label values or segment names to read from volumes and labelled meshes. "1,3" gives two parts, and "1+2"
        merges two labels into one part. By default every label is a part.
    images : mapping, optional
        The specimens' images by id. TPS and StereoMorph coordinates are then converted to their pixel coordinates.

    Returns
    -------
    dict
        The shapes, keyed and sorted by id.
    """
    dataset = load_dataset(paths, closed=closed, corresponded=corresponded, labels=labels, images=images)
    return dataset.require_valid().shapes or convert_landmarks_to_point_sets(dataset)


def read_shape(
    path: PathLike, *, closed: bool | None = None, corresponded: bool = False, labels: LabelsLike | None = None
) -> Shape:
    """Read a file that contains exactly one shape. The parameters are those of `read_shapes`."""
    shapes = read_shapes(path, closed=closed, corresponded=corresponded, labels=labels)
    if len(shapes) > 1:
        raise InputError(f"{path}: expected one shape; got {len(shapes)}: {format_list(shapes)}")
    return next(iter(shapes.values()))


def read_each(
    paths: Paths,
    *,
    closed: bool | None = None,
    labels: LabelsLike | None = None,
    images: Mapping[str, ImageData] | None = None,
) -> dict[str, Shape | InputError]:
    """Read shapes of any kinds as `read_shapes` does, returning the `InputError` of each one that is invalid."""
    dataset = load_dataset(paths, closed=closed, labels=labels, images=images)
    point_sets = {key: _convert_to_point_set(key, landmarks) for key, landmarks in dataset.landmarks.items()}
    return dict(sorted({**point_sets, **dataset.shapes, **dataset.failures}.items()))


def read_landmarks(paths: Paths, *, images: Mapping[str, ImageData] | None = None) -> dict[str, Landmarks]:
    """Read landmarks by specimen id. Missing landmarks are NaN, and unnamed ones are numbered from "1".

    `paths` and `images` are as for `read_shapes`.
    """
    return load_landmark_dataset(paths, images).require_valid().landmarks


def _convert_to_point_set(specimen_id: str, landmarks: Landmarks) -> Shape | InputError:
    points = landmarks.drop_missing().points
    if len(points) == 0:
        return InputError(f"{specimen_id}: all its landmarks are missing")
    return Shape(points, unit_scale=landmarks.unit_scale)
