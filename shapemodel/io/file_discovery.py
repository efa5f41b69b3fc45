"""Selection of the input files in a directory."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from shapemodel.geometry.limits import validate_limit
from shapemodel.io.format_registry import get_suffix
from shapemodel.io.manifest import MANIFEST_NAME

_DOCUMENTATION_NAME = re.compile(r"(read_?me|licen[cs]e|notes?|citation)\.txt", re.I)
_LOCAL_PARTICLES, _WORLD_PARTICLES = "local.particles", "world.particles"


def list_files(directory: Path, suffixes: Collection[str]) -> tuple[list[Path], list[Path]]:
    """Split the files of `directory` into inputs with one of `suffixes` and all others, each sorted by name.

    Hidden files, lock files and documentation are never inputs. Neither is the aligned (`world`) copy that ShapeWorks
    saves of each `local` particle file.
    """
    with os.scandir(directory) as entries:
        names = sorted(entry.name for entry in entries if not entry.is_dir() and entry.name != MANIFEST_NAME)
    validate_limit("shapes", len(names))
    aligned_copies = {
        name.removesuffix(_LOCAL_PARTICLES) + _WORLD_PARTICLES for name in names if name.endswith(_LOCAL_PARTICLES)
    }
    input_paths: list[Path] = []
    other_paths: list[Path] = []
    for name in names:
        path = directory / name
        is_excluded = name.startswith((".", "~$")) or name in aligned_copies or _DOCUMENTATION_NAME.fullmatch(name)
        (other_paths if is_excluded or get_suffix(path) not in suffixes else input_paths).append(path)
    return input_paths, other_paths
