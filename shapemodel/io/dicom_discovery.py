"""Recognition of DICOM files, which often have no suffix, without loading SimpleITK."""

from pathlib import Path

_PREAMBLE_LENGTH = 128
_SIGNATURE = b"DICM"


def is_dicom_file(path: Path) -> bool:
    """Test whether `path` is a DICOM image, by its suffix or signature. A DICOMDIR index is not an image."""
    if not path.is_file() or path.name.startswith(".") or path.name.upper() == "DICOMDIR":
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".dcm" or file.read(_PREAMBLE_LENGTH + 4)[_PREAMBLE_LENGTH:] == _SIGNATURE


def contains_dicom_files(directory: Path) -> bool:
    """Test whether `directory` has a DICOM image at any depth."""
    return any(map(is_dicom_file, directory.rglob("*")))
