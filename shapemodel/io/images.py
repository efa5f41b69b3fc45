"""Reading of 2D images and intensity volumes."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapemodel.errors import InputError, prefix_errors
from shapemodel.geometry.arrays import Array
from shapemodel.geometry.limits import LIMITS, validate_limit
from shapemodel.imaging.grid import Grid
from shapemodel.imaging.image import Image, ImageData, as_image_data
from shapemodel.io.dicom_discovery import contains_dicom_files, is_dicom_file
from shapemodel.io.errors import translate_parser_errors
from shapemodel.io.file_discovery import list_files
from shapemodel.io.format_registry import IMAGE_SUFFIXES, VOLUME_SUFFIXES, get_specimen_id, get_suffix
from shapemodel.io.paths import PathLike, Paths, as_existing_paths

_SUFFIXES = (*IMAGE_SUFFIXES, *VOLUME_SUFFIXES)


def read_image(path: PathLike) -> ImageData:
    """Read a 2D image or a volume.

    Parameters
    ----------
    path : path
        A PNG, JPEG or TIFF file, whose EXIF orientation is applied and whose alpha channel is ignored; a NIfTI, NRRD
        or MetaImage file; or a directory that contains one DICOM series.

    Returns
    -------
    Image or Volume
        A volume is in physical LPS coordinates.
    """
    (source,) = as_existing_paths(path)
    with prefix_errors(source):
        if source.is_dir() or get_suffix(source) in VOLUME_SUFFIXES or is_dicom_file(source):
            from shapemodel.io.intensity_volumes import read_volume

            return read_volume(source)
        pixels = read_pixels(source)[0]
        if pixels.dtype.kind != "u" and (pixels.min() < 0 or pixels.max() > 1):  # these types have no standard range
            pixels = (pixels - float(pixels.min())) / (float(pixels.max()) - float(pixels.min()) or 1)
        return Image(pixels)


def read_images(paths: Paths) -> Mapping[str, ImageData]:
    """Index images or volumes by id. Each is read by `read_image` when it is looked up, and is not cached.

    Parameters
    ----------
    paths : path or paths
        Files, DICOM series directories, or directories of either. The id is the file's stem or the directory's name.
    """
    sources: dict[str, Path] = {}
    for path in as_existing_paths(paths):
        for source in _list_sources(path):
            specimen_id = source.resolve().name if source.is_dir() else get_specimen_id(source)
            if sources.setdefault(specimen_id, source) != source:
                raise InputError(f"{sources[specimen_id]} and {source} are both images of {specimen_id!r}")
    return ImageFiles(dict(sorted(sources.items())))


@dataclass(frozen=True, eq=False)
class ImageFiles(Mapping[str, ImageData]):
    """A lazy mapping from ids to the images at `paths`."""

    paths: dict[str, Path]

    def __getitem__(self, specimen_id: str) -> ImageData:
        return read_image(self.paths[specimen_id])

    def __contains__(self, specimen_id: object) -> bool:
        return specimen_id in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def validate_label_grids(shape_paths: Mapping[str, Path], images: Mapping[str, ImageData]) -> None:
    """Raise `InputError` if a label volume among `shape_paths` is not on the grid of the image with its id."""
    for specimen_id, path in shape_paths.items():
        if specimen_id not in images or (label_grid := _read_volume_grid(path)) is None:
            continue
        image_path = images.paths[specimen_id] if isinstance(images, ImageFiles) else None
        image_grid = (image_path and _read_volume_grid(image_path)) or as_image_data(images[specimen_id]).grid
        if image_grid.dimension != 3 or not image_grid.matches_grid(label_grid):
            raise InputError(
                f"{path}: the label volume and its image {image_path or specimen_id} are on different grids; resample "
                f"the labels onto the image's grid\n  labels: {label_grid}\n  image:  {image_grid}"
            )


def read_pixels(path: Path) -> tuple[Array, Array | None]:
    """Read pixels `(height, width[, 3])` in their stored type, and the alpha channel if there is one."""
    import PIL.Image
    import PIL.ImageOps

    # The package's own limit replaces Pillow's, and is checked before any pixel is decoded.
    pillow_limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, LIMITS["pixels"] ** 2
    try:
        with (
            translate_parser_errors("an image"),
            warnings.catch_warnings(action="ignore"),
            PIL.Image.open(path) as file,
        ):
            validate_limit("pixels", file.width * file.height)
            if file.format == "TIFF" and getattr(file, "n_frames", 1) > 1:
                raise InputError("the file is a stack of images; save each separately, or a volume as NIfTI or NRRD")
            image = PIL.ImageOps.exif_transpose(file)
            alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
            if not image.mode.startswith(("I", "F")):
                image = image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
            return np.asarray(image), alpha
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = pillow_limit


def _list_sources(path: Path) -> list[Path]:
    """List the image files and the DICOM series directories that `path` stands for."""
    if not path.is_dir():
        return [path]
    files, other_files = list_files(path, _SUFFIXES)
    if any(map(is_dicom_file, other_files)):
        return [path]
    series_directories = [entry for entry in sorted(path.iterdir()) if entry.is_dir() and contains_dicom_files(entry)]
    if not files and not series_directories:
        raise InputError(f"{path}: the directory contains no images ({' '.join(_SUFFIXES)}) or DICOM series")
    return files + series_directories


def _read_volume_grid(path: Path) -> Grid | None:
    """Read only the header of `path`; None unless it is a 3D volume file."""
    if get_suffix(path) not in VOLUME_SUFFIXES:
        return None
    from shapemodel.io.intensity_volumes import read_grid

    with prefix_errors(path):
        return read_grid(path)
