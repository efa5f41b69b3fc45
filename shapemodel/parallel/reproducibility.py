"""Reproducibility for any number of workers: a random generator for each specimen id, and single-threaded BLAS."""

import reprlib
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from shapemodel.errors import InputError

type Rng = int | np.random.Generator | None
"""A seed or a random generator; None takes a seed from the operating system."""


def create_generator(rng: Rng) -> np.random.Generator:
    """Return `numpy.random.default_rng(rng)`, or raise an `InputError` if `rng` is invalid."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"rng must be a non-negative integer, a numpy.random.Generator or None; got {reprlib.repr(rng)}"
        ) from error


def create_specimen_generators(rng: Rng, ids: list[str]) -> dict[str, np.random.Generator]:
    """Return a generator for each of `ids` that depends only on `rng` and that id, not on its index in the batch."""
    seed = int(create_generator(rng).integers(2**63))
    return {
        specimen_id: np.random.default_rng([seed, *specimen_id.encode(errors="surrogateescape")]) for specimen_id in ids
    }


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread, which is faster for small matrices and rounds identically on every worker."""
    limit: AbstractContextManager[Any] = _get_threadpool_controller().limit(limits=1, user_api="blas")
    return limit


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy has a separate BLAS library, which is detected only once it is loaded.

    return ThreadpoolController()
