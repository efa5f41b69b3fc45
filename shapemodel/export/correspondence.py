"""The output directory of a correspondence."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from shapemodel.alignment.aligned_set import AlignedSet
from shapemodel.checks.arguments import validate_type
from shapemodel.correspondence.result import Correspondence
from shapemodel.export.output_directory import write_shape_directory
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.landmarks import Landmarks
from shapemodel.geometry.shape import Shape
from shapemodel.io.atomic import get_transaction, open_transaction
from shapemodel.io.filenames import assign_file_stems
from shapemodel.io.paths import PathLike, as_path
from shapemodel.io.tabular.sheets import write_table
from shapemodel.io.writing import get_default_suffix, write_landmarks, write_shape

_ALIGNED_DIRECTORY, _POSES_FILE, _LANDMARKS_FILE = "aligned", "poses.csv", "landmarks.csv"


def write_correspondence(folder: PathLike, correspondence: Correspondence) -> None:
    """Write corresponding points, replacing those that an earlier run wrote to the same directory.

    Parameters
    ----------
    folder : path
        The output directory. It gets a file for each specimen, in its input frame. Its subdirectory `aligned` gets the
        aligned specimens, their `landmarks.csv`, and `poses.csv`: each specimen's size (empty if unknown), whether it
        was `mirrored`, whether its pose is `ambiguous`, its quality metrics, and the scale, rotation and translation
        that map it back to its input frame.
    correspondence : Correspondence
    """
    output_directory = as_path(folder)
    validate_type("correspondence", correspondence, Correspondence)
    aligned = correspondence.aligned
    is_ambiguous = np.isin(aligned.ids, correspondence.ambiguous)
    with open_transaction("correspond"):
        write_shape_directory(output_directory, aligned.originals())
        diagnostics = {"ambiguous": is_ambiguous} | correspondence.quality
        write_aligned_set(output_directory / _ALIGNED_DIRECTORY, aligned, diagnostics)


def write_aligned_set(
    directory: Path, aligned: AlignedSet, diagnostics: Mapping[str, Array] | None = None, suffix: str | None = None
) -> None:
    """Write a file per specimen, `landmarks.csv` and `poses.csv` to `directory`, within the open transaction.

    `diagnostics` are further columns `(s,)` of `poses.csv`, and `suffix` selects the format of the specimens' files.
    """
    file_names = _assign_file_names(aligned.ids, aligned.mean, suffix)
    get_transaction().remove_earlier_results(directory)
    for specimen_id, shape in aligned.get_shapes().items():
        write_shape(directory / file_names[specimen_id], shape)
    write_table(directory / _POSES_FILE, _tabulate_poses(aligned, diagnostics or {}, file_names))
    if aligned.names:
        landmarks = (Landmarks(aligned.names, points) for points in aligned.landmarks)
        write_landmarks(directory / _LANDMARKS_FILE, dict(zip(aligned.ids, landmarks, strict=True)))


def get_correspondence_paths(output_directory: Path, shapes: dict[str, Shape]) -> list[Path]:
    """Return the paths that `write_correspondence` always writes for these input shapes."""
    file_names = _assign_file_names(shapes, next(iter(shapes.values()))).values()
    directories = output_directory, output_directory / _ALIGNED_DIRECTORY
    return [directories[1] / _POSES_FILE, *(directory / name for directory in directories for name in file_names)]


def _assign_file_names(ids: Iterable[str], example: Shape, suffix: str | None = None) -> dict[str, str]:
    suffix = suffix or get_default_suffix(example)
    stems = assign_file_stems(ids, [Path(_POSES_FILE).stem, Path(_LANDMARKS_FILE).stem])
    return {specimen_id: stem + suffix for specimen_id, stem in stems.items()}


def _tabulate_poses(
    aligned: AlignedSet, diagnostics: Mapping[str, Array], file_names: dict[str, str]
) -> Iterator[dict[str, object]]:
    columns = {"mirrored": aligned.mirrored, **diagnostics}
    specimens = zip(aligned.ids, aligned.poses, aligned.sizes.tolist(), strict=True)
    for index, (specimen_id, pose, size) in enumerate(specimens):
        row = {"shape": specimen_id, "file": file_names[specimen_id], "size": "" if np.isnan(size) else size}
        row |= {name: values[index].item() for name, values in columns.items()}
        row["scale"] = pose.scale
        for i, rotation_row in enumerate(pose.rotation.tolist(), 1):
            row |= {f"rotation{i}{j}": value for j, value in enumerate(rotation_row, 1)}
        yield row | {f"translation{i}": value for i, value in enumerate(pose.translation.tolist(), 1)}
