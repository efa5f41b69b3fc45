"""Iteration over large point arrays in chunks."""

from collections.abc import Iterator

_CHUNK_SIZE = 1024  # points; the intermediate arrays of a chunk fit in the processor's cache


def iterate_chunks(count: int) -> Iterator[slice]:
    """Yield consecutive slices that cover the indices from 0 to `count − 1`."""
    return (slice(start, min(start + _CHUNK_SIZE, count)) for start in range(0, count, _CHUNK_SIZE))
