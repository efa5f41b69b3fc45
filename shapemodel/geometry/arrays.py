"""Array type aliases, and the conversion of arguments to arrays."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapemodel.errors import InputError

type Array = NDArray[Any]
"""An array of real numbers; each docstring gives its shape."""

type Indices = NDArray[Any]
"""An integer array of vertex, cell or specimen indices."""


def as_float_array(parameter: str, value: object) -> Array:
    """Convert `value` to a float array, without a copy if it is one, or raise an `InputError` naming `parameter`."""
    try:
        if value is not None:  # NumPy converts None to NaN
            return np.asarray(value, dtype=float)
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(f"{parameter} must be an array of numbers with rows of equal length; got {reprlib.repr(value)}")
