"""A set of file changes that is applied completely or not at all, and that destroys no file of the user's."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from shapemodel.errors import InputError, format_list
from shapemodel.io.manifest import (
    MANIFEST_NAME,
    Manifest,
    ManifestEntry,
    compute_checksum,
    format_manifest,
    read_manifest,
)
from shapemodel.io.overwrite_policy import OverwritePolicy

_MAX_SUFFIX_LENGTH = 16  # kept in a temporary name, because image libraries select the format by the suffix


@dataclass(eq=False)
class Transaction:
    """Files are staged under temporary names, and `commit` renames them all, as far as `policy` permits."""

    policy: OverwritePolicy
    _staged: dict[Path, Path] = field(default_factory=dict, init=False)  # temporary paths by absolute destination
    _obsolete: set[Path] = field(default_factory=set, init=False)
    _manifests: dict[str, Manifest] = field(default_factory=dict, init=False)  # by absolute directory
    _created_directories: list[Path] = field(default_factory=list, init=False)

    def validate_replaceable(self, paths: Iterable[Path]) -> None:
        """Raise an `InputError` if writing any of `paths` would destroy a file that this run may not replace."""
        foreign_paths = []
        for path in paths:
            key = path.absolute()
            entry = self._get_entry(key)  # raises if a foreign file has the manifest's name
            if not os.path.lexists(key):
                continue
            if input_path := self.policy.find_input(key):
                raise InputError(f"{path}: writing this would overwrite the input {input_path}; choose another output")
            if key in self.policy.named_paths:
                if key.exists() and not key.is_file():
                    raise InputError(f"{path}: expected the name of a regular file to write, but this is not one")
            elif not self.policy.is_earlier_result(key, entry):
                foreign_paths.append(path)
        if foreign_paths:
            raise InputError(
                f"{format_list(foreign_paths)}: would be overwritten, but is not an unmodified result of an earlier "
                f"`{self.policy.producer}`; move it, or choose another output"
            )

    def stage(self, path: Path) -> AbstractContextManager[Path]:
        """Provide a temporary path with the suffix of `path`, whose content `commit` moves to `path`."""
        self.validate_replaceable([path])
        return self._write_temporary(path)

    def remove_earlier_results(self, path: Path) -> None:
        """Schedule the deletion of the earlier result `path`, or of those in the directory `path`, unless restaged."""
        key = path.absolute()
        for file in [key / name for name in self._get_manifest(key / MANIFEST_NAME)] if key.is_dir() else [key]:
            if self.policy.is_earlier_result(file, self._get_entry(file)) and not self.policy.find_input(file):
                self._obsolete.add(file)

    def is_pending(self, path: Path) -> bool:
        """Return whether `commit` will write or delete `path`."""
        return (key := path.absolute()) in self._staged or key in self._obsolete

    def commit(self) -> None:
        """Apply the changes. If a rename fails or is interrupted, the earlier results are restored.

        All earlier results are moved away before any new one appears, so even a killed process leaves no mixture.
        """
        recorded_paths = [path for path in self._staged if path not in self.policy.named_paths]
        manifest_paths = self._stage_manifests(recorded_paths)
        old_paths = filter(os.path.lexists, dict.fromkeys([*self._obsolete, *recorded_paths, *manifest_paths]))
        backups = {path: _create_temporary_name(path) for path in old_paths}
        new_paths = [path for path in (*manifest_paths, *recorded_paths) if path in self._staged]
        with ExitStack() as rollback:
            for source, destination in [*backups.items(), *((self._staged[path], path) for path in new_paths)]:
                source.replace(destination)
                rollback.callback(destination.replace, source)
            for path in self.policy.named_paths & self._staged.keys():
                self._staged[path].replace(path.resolve())
            rollback.pop_all()
        self._staged.clear()
        self._created_directories.clear()
        for backup in backups.values():
            backup.unlink()
        _remove_empty_directories(path.parent for path in manifest_paths if not self._get_manifest(path))

    def discard(self) -> None:
        """Delete the temporary files that were not committed, and the directories that were created for them."""
        for temporary_path in self._staged.values():
            temporary_path.unlink(missing_ok=True)
        _remove_empty_directories(reversed(self._created_directories))

    @contextmanager
    def _write_temporary(self, path: Path) -> Iterator[Path]:
        key = path.absolute()
        destination = key.resolve() if key in self.policy.named_paths else key
        try:
            self._create_directory(_get_directory(destination))
            temporary_path = self._staged.setdefault(key, _create_temporary_name(destination, key.name))
            if exists := destination.exists():
                temporary_path.touch(0o600)  # the content of a private file is never readable by others
            yield temporary_path
            if exists:
                shutil.copymode(destination, temporary_path)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error

    def _create_directory(self, directory: str) -> None:
        if not os.path.isdir(directory):  # noqa: PTH112
            self._create_directory(_get_directory(path := Path(directory)))
            path.mkdir(exist_ok=True)
            self._created_directories.append(path)

    def _stage_manifests(self, recorded_paths: list[Path]) -> list[Path]:
        """Stage the updated manifest of each changed directory, unless it is empty, and return their paths."""
        for path in self._obsolete:
            del self._get_manifest(path)[path.name]
        for path in recorded_paths:
            entry = ManifestEntry(self.policy.producer, compute_checksum(self._staged[path]))
            self._get_manifest(path)[path.name] = entry
        directories = set(map(_get_directory, [*recorded_paths, *self._obsolete]))
        manifest_paths = [Path(directory, MANIFEST_NAME) for directory in directories]
        for path in manifest_paths:
            if manifest := self._get_manifest(path):
                with self._write_temporary(path) as temporary_path:
                    temporary_path.write_text(format_manifest(manifest), encoding="utf-8")
        return manifest_paths

    def _get_entry(self, path: Path) -> ManifestEntry | None:
        """Return the manifest's entry for the absolute `path`. A named path has none."""
        return None if path in self.policy.named_paths else self._get_manifest(path).get(path.name)

    def _get_manifest(self, path: Path) -> Manifest:
        """Return the manifest of the directory that contains the absolute `path`."""
        if (directory := _get_directory(path)) not in self._manifests:
            self._manifests[directory] = read_manifest(path.parent)
        return self._manifests[directory]


def _get_directory(path: Path) -> str:
    return os.path.dirname(path)  # noqa: PTH120  # far cheaper than creating and hashing `path.parent`


def _create_temporary_name(path: Path, name: str = "") -> Path:
    """Return an unused hidden path beside `path`, that ends like the file name `name`."""
    return path.with_name(f".{os.urandom(16).hex()}-{name[-_MAX_SUFFIX_LENGTH:]}")


def _remove_empty_directories(directories: Iterable[Path]) -> None:
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()
