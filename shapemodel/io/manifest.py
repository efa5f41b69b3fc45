"""The record of the files that shapemodel wrote into a directory, with the producer and checksum of each."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from shapemodel.errors import InputError

MANIFEST_NAME = ".shapemodel-manifest.json"


class ManifestEntry(NamedTuple):
    """The command or function that wrote a file, and the file's SHA-256 checksum at that time."""

    producer: str
    checksum: str


type Manifest = dict[str, ManifestEntry]
"""Entries by file name."""


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 checksum of a file, in hexadecimal."""
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest of `directory`, which is empty if the directory has none."""
    path = directory / MANIFEST_NAME
    if not path.exists(follow_symlinks=False):
        return {}
    try:
        entries = json.loads(path.read_bytes())["files"]
        # A name with a directory component could refer to a file outside `directory`.
        return {
            name: ManifestEntry(entry["producer"], entry["sha256"])
            for name, entry in entries.items()
            if name == Path(name).name
        }
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: this is not a valid output manifest; remove it, or choose another output directory"
        ) from error


def format_manifest(manifest: Manifest) -> str:
    """Return the JSON text that `read_manifest` parses."""
    entries = {name: {"producer": entry.producer, "sha256": entry.checksum} for name, entry in sorted(manifest.items())}
    return json.dumps({"files": entries}, indent=1) + "\n"
