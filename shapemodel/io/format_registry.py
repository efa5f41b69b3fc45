"""The registry of file formats. A new format is a module in `io.formats` and one `Format` record in `FORMATS`."""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from shapemodel.errors import InputError
from shapemodel.io.filenames import decode_file_stem

HEADER_BYTES = 4096
"""The number of leading bytes in which signatures and headers are searched."""

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".pbm", ".ppm", ".webp")
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".seg.nrrd", ".nhdr", ".mha", ".mhd")
STATISMO_SUFFIXES = (".h5", ".hdf5")
MODEL_SUFFIXES = (".npz", ".h5.json", *STATISMO_SUFFIXES)


@dataclass(frozen=True)
class Format:
    """A file format for shapes or landmarks.

    Attributes
    ----------
    module_name : str
        The module of `io.formats`, imported on first use. It defines `read_records(path) -> list[SpecimenRecord]` and,
        if the format is writable, `serialise(content: FileContent) -> bytes`.
    suffixes : tuple of str
        In lower case.
    shared_suffixes : tuple of str
        Suffixes of other formats, under which this one is recognised by its `signature`.
    signature : bytes
        A case-insensitive regular expression that matches within the first `HEADER_BYTES` of a file.
    writable_suffixes, writable_kinds : tuple of str
        The suffixes that are written, and the content that they can store: values of `Shape.kind`, or "landmarks".
    stores_multiple_specimens, stores_landmarks_with_shape, stores_landmark_names, stores_part_labels : bool
        What a written file retains.
    is_single_precision : bool
        Whether coordinates are written as 32-bit floats.
    preserves_vertex_order : bool
        Whether the vertices of different files can correspond.
    has_file_local_ids : bool
        Whether specimens are numbered anew in each file, so that a single specimen is identified by the file's stem.
    is_label_volume : bool
        Whether `read_records` takes a `LabelSelection` as its second argument.
    """

    module_name: str
    suffixes: tuple[str, ...] = ()
    shared_suffixes: tuple[str, ...] = ()
    signature: bytes = b""
    writable_suffixes: tuple[str, ...] = ()
    writable_kinds: tuple[str, ...] = ()
    stores_multiple_specimens: bool = False
    stores_landmarks_with_shape: bool = False
    stores_landmark_names: bool = True
    stores_part_labels: bool = False
    is_single_precision: bool = False
    preserves_vertex_order: bool = True
    has_file_local_ids: bool = False
    is_label_volume: bool = False

    def load_module(self) -> ModuleType:
        """Import the module that implements the format."""
        return importlib.import_module(f"shapemodel.io.formats.{self.module_name}")


FORMATS = (
    Format(
        "table",
        (".csv", ".tsv", ".txt", ".dat", ".xy", ".xlsx"),
        writable_suffixes=(".csv", ".tsv"),
        writable_kinds=("curve", "points", "landmarks"),
        stores_multiple_specimens=True,
    ),
    Format("npy", (".npy",)),
    Format(
        "tps",
        (".tps",),
        shared_suffixes=(".txt",),
        signature=rb"\bLM3?[ \t]*=[ \t]*\d+\s*[\r\n]",
        writable_suffixes=(".tps",),
        writable_kinds=("curve", "points", "landmarks"),
        stores_multiple_specimens=True,
        stores_landmarks_with_shape=True,
        stores_landmark_names=False,
        has_file_local_ids=True,
    ),
    Format("nts", (".nts", ".dta"), has_file_local_ids=True),
    Format(
        "morphologika",
        shared_suffixes=(".txt", ".dat"),
        signature=rb"\[ *(individuals|rawpoints) *\]",
        has_file_local_ids=True,
    ),
    Format("stereomorph", shared_suffixes=(".txt",), signature=rb"<shapes[ >]"),
    Format(
        "amira",
        (".landmarkascii", ".landmarks", ".landmark"),
        shared_suffixes=(".txt",),
        signature=rb"# *(AmiraMesh|Avizo|HyperMesh) ",
    ),
    Format("meshlab", (".pp",)),
    Format("pts", (".pts",)),
    Format("fcsv", (".fcsv",)),
    Format(
        "slicer",
        (".mrk.json",),
        shared_suffixes=(".json",),
        signature=rb'"markups"\s*:',
        writable_suffixes=(".mrk.json",),
        writable_kinds=("curve", "points", "landmarks"),
        stores_landmarks_with_shape=True,
    ),
    Format("scalismo", (".json",), writable_suffixes=(".json",), writable_kinds=("landmarks",)),
    Format("imagej", (".roi", ".zip")),
    Format(
        "particles",
        (".particles", ".xyz"),
        writable_suffixes=(".particles",),
        writable_kinds=("curve", "surface", "points", "landmarks"),
        stores_landmark_names=False,
    ),
    Format(
        "ply", (".ply",), writable_suffixes=(".ply",), writable_kinds=("surface", "points"), stores_part_labels=True
    ),
    Format(
        "stl",
        (".stl",),
        writable_suffixes=(".stl",),
        writable_kinds=("surface",),
        is_single_precision=True,
        preserves_vertex_order=False,
    ),
    Format("off", (".off",), writable_suffixes=(".off",), writable_kinds=("surface",)),
    Format("obj", (".obj",), writable_suffixes=(".obj",), writable_kinds=("surface", "points")),
    Format(
        "vtk",
        (".vtk", ".vtp", ".vtu"),
        writable_suffixes=(".vtk", ".vtp"),
        writable_kinds=("curve", "surface", "points"),
        stores_part_labels=True,
    ),
    Format(
        "label_volume",
        VOLUME_SUFFIXES,
        shared_suffixes=(".vtk",),
        signature=rb"DATASET STRUCTURED_POINTS",
        is_label_volume=True,
    ),
    Format("mask", IMAGE_SUFFIXES),
)

READABLE_FORMATS = {suffix: file_format for file_format in FORMATS for suffix in file_format.suffixes}
"""The default format of each suffix."""

WRITABLE_FORMATS = {suffix: file_format for file_format in FORMATS for suffix in file_format.writable_suffixes}
"""The format that is written under each suffix."""

_SHARED_SUFFIXES = {suffix for file_format in FORMATS for suffix in file_format.shared_suffixes}
_COMPOUND_SUFFIXES = tuple(suffix for suffix in (*READABLE_FORMATS, *MODEL_SUFFIXES) if suffix.count(".") > 1)


def get_suffix(path: Path) -> str:
    """Return the suffix of `path` in lower case, with both components of a compound suffix such as `.nii.gz`."""
    name = path.name.lower()
    return next(filter(name.endswith, _COMPOUND_SUFFIXES)) if name.endswith(_COMPOUND_SUFFIXES) else path.suffix.lower()


def get_specimen_id(path: Path) -> str:
    """Return the specimen id that the stem of `path` encodes."""
    return decode_file_stem(path.name[: len(path.name) - len(get_suffix(path))])


def read_header(path: Path) -> bytes:
    """Read the first `HEADER_BYTES` of a file."""
    with path.open("rb") as file:
        return file.read(HEADER_BYTES)


def detect_format(path: Path) -> Format:
    """Return the format of an existing file, by its suffix and, where formats share that, by its signature."""
    suffix = get_suffix(path)
    if suffix in MODEL_SUFFIXES:
        raise InputError(f"expected shapes or landmarks; {suffix} is the suffix of a model")
    if suffix not in READABLE_FORMATS:
        raise InputError(f"the suffix {suffix!r} is not one of {' '.join(READABLE_FORMATS)}")
    if suffix in _SHARED_SUFFIXES:
        header = read_header(path).replace(b"\0", b"")  # ASCII signatures then match in UTF-16 too
        for file_format in FORMATS:
            if suffix in file_format.shared_suffixes and re.search(file_format.signature, header, re.I):
                return file_format
    return READABLE_FORMATS[suffix]


def is_model_file(path: Path) -> bool:
    """Return whether `path` is a model, by its suffix or, for JSON, its content."""
    suffix = get_suffix(path)
    if suffix == ".json" and path.is_file():
        return b'"apiVersion"' in path.read_bytes()
    return suffix in MODEL_SUFFIXES
