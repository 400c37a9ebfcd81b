"""Array types, and the decorator for the loops that no library has."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop with numba and keep the machine code on disk. Inputs must be finite."""
    import numba  # Here, so that a client that only names these types never loads it.

    return cast(Function, numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")(function))
