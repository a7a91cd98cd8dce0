"""Compiling the numerical loops with Numba."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Any], Any]:
    """A decorator like `numba.njit`. The function runs without the GIL, and is cached on disk if it can be.

    In a container or on CVMFS there may be no folder that the user can write to. Numba then refuses to
    cache, and the function is compiled anew in each process.
    """

    def decorate(function: Any) -> Any:
        try:
            return numba.njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:
            return numba.njit(nogil=True, **options)(function)

    return decorate
