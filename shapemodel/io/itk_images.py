"""Reading of NIfTI, NRRD and MetaImage files through SimpleITK."""

import gzip
import math
import os
from pathlib import Path

from shapemodel.errors import InputError
from shapemodel.geometry.limits import validate_limit
from shapemodel.io.errors import require_medical_extra, translate_parser_errors
from shapemodel.io.format_registry import get_suffix

with require_medical_extra():
    import SimpleITK

# ITK's own selection of a reader is case-sensitive.
_IMAGE_IO_NAMES = {
    **dict.fromkeys([".nii", ".nii.gz"], "NiftiImageIO"),
    **dict.fromkeys([".nrrd", ".seg.nrrd", ".nhdr"], "NrrdImageIO"),
    **dict.fromkeys([".mha", ".mhd"], "MetaImageIO"),
    ".vtk": "VTKImageIO",
}


def read_itk_header(path: Path) -> SimpleITK.ImageFileReader:
    """Return a reader that has read the size, grid and metadata of `path`, but no voxels."""
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(_IMAGE_IO_NAMES.get(get_suffix(path), ""))
    with translate_parser_errors("a volume"):
        reader.ReadImageInformation()
    validate_limit("pixels", math.prod(reader.GetSize()) * reader.GetNumberOfComponents())
    return reader


def read_itk_image(path: Path) -> SimpleITK.Image:
    """Read the volume at `path`, after checking its declared size against the limit and the file's length."""
    reader = read_itk_header(path)
    with translate_parser_errors("a volume"):
        _validate_nifti_length(path, reader)
        return reader.Execute()


def _validate_nifti_length(path: Path, reader: SimpleITK.ImageFileReader) -> None:
    """Refuse a truncated NIfTI file, which ITK would pad without an error."""
    if reader.HasMetaDataKey("bitpix") and reader.HasMetaDataKey("vox_offset"):
        bits_per_voxel, offset = (float(reader.GetMetaData(key)) for key in ("bitpix", "vox_offset"))
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if file.seek(0, os.SEEK_END) < offset + math.prod(reader.GetSize()) * bits_per_voxel // 8:
                raise InputError("the file is truncated: it has fewer voxels than its header declares")
