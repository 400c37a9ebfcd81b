"""Array types, the decorator for the loops that no library has, and a limit on BLAS's threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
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

    # No kernel is called through a C pointer, and a wrapper for that would be compiled too.
    compiler = numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    return cast(Function, compiler(function))


@cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On matrices as small as an utterance's, more threads only spin.

    `threadpool_limits` first describes every library, which adds 2% to the CPU of a clip.
    """
    threaded = [(library, count) for library in _blas_libraries() if (count := library.num_threads) > 1]
    for library, _ in threaded:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, count in threaded:
            library.set_num_threads(count)
