"""Just-in-time compilation of the loops that NumPy cannot express."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba

FAST_MATH = {"contract", "reassoc", "nsz", "arcp"}  # vectorises loops, but keeps NaN and infinity

_checksums_by_module: dict[str, int] = {}


def compile_function[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Return `numba.njit(**options)` with a disk cache, or without one if no cache directory is writable."""

    def decorate(function: Function) -> Function:
        # numba's cache does not notice a change in another file, but it names its files after the function.
        function.__qualname__ += f"_{_compute_checksum(function.__globals__):08x}"
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # a read-only installation without a writable home directory
            return cast(Function, numba.njit(**options)(function))

    return decorate


def _compute_checksum(namespace: dict[str, Any]) -> int:
    """Return a checksum of the module with this `namespace`, and of the compiled modules that it imports from."""
    if (name := namespace["__name__"]) not in _checksums_by_module:
        imported = {getattr(value, "__module__", None) for value in namespace.values()}
        checksums = sorted(checksum for module, checksum in _checksums_by_module.items() if module in imported)
        _checksums_by_module[name] = zlib.crc32(Path(namespace["__file__"]).read_bytes() + repr(checksums).encode())
    return _checksums_by_module[name]
