"""What a run knows about existing files when it decides whether it may replace them."""

import os
import stat
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from shapemodel.io.manifest import MANIFEST_NAME, ManifestEntry, compute_checksum


@dataclass(eq=False)
class OverwritePolicy:
    """A run may replace or delete a file only if it is not an input, and is a named output or an earlier result.

    All transactions of a run share one policy, so that each input is listed once and each file is hashed once.

    Attributes
    ----------
    producer : str
        The command or function under which the written files are recorded.
    named_paths : frozenset of absolute paths
        The outputs that the user named. They are replaced through symbolic links, and are not recorded.
    input_paths : tuple of paths
        The files, and directories of files, that the run reads.
    """

    producer: str
    named_paths: frozenset[Path]
    input_paths: tuple[Path, ...]
    _checksums: dict[tuple[object, ...], str] = field(default_factory=dict, init=False)

    def is_earlier_result(self, path: Path, entry: ManifestEntry | None) -> bool:
        """Return whether `path` is a regular file with this run's producer and its current checksum in `entry`."""
        if entry is None or entry.producer != self.producer:
            return False
        try:
            status = path.lstat()
        except FileNotFoundError:
            return False
        if not stat.S_ISREG(status.st_mode):
            return False
        version = (path.name, *_get_inode(status), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if version not in self._checksums:  # a file that is modified during the run is hashed again
            self._checksums[version] = compute_checksum(path)
        return self._checksums[version] == entry.checksum

    def find_input(self, path: Path) -> Path | None:
        """Return the input file that `path` is, under any link to it."""
        return self._inputs_by_inode.get(_get_inode(path.stat())) if self.input_paths and path.is_file() else None

    @cached_property
    def _inputs_by_inode(self) -> dict[tuple[int, int], Path]:
        files = (file for path in self.input_paths for file in (path.iterdir() if path.is_dir() else [path]))
        return {_get_inode(file.stat()): file for file in files if file.is_file() and file.name != MANIFEST_NAME}


def _get_inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino
