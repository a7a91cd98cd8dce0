"""Compiling the numerical loops with Numba."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core import entrypoints, event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

COMPILING = "Compiling numerical loops for this machine. This takes some seconds, once after an install."


def compiled(**options: Any) -> Callable[[Any], Any]:
    """A decorator like `numba.njit`. The function runs without the GIL, and is cached on disk if it can be.

    In a container or on CVMFS there may be no folder that the user can write to. Numba then refuses to
    cache, and the function is compiled anew in each process.
    """

    def decorate(function: Any) -> Any:
        njit = partial(numba.njit, nogil=True, no_cfunc_wrapper=True, **options)
        try:
            return _without_extensions(njit(cache=True)(function))
        except RuntimeError:
            return _without_extensions(njit()(function))

    return decorate


def loop(**options: Any) -> Callable[[Any], Any]:
    """`compiled`, for a function that makes no array and returns none, and for which 1 / 0 is infinite.

    It then need not count references, and compiles in far less time.
    """
    return compiled(_nrt=False, error_model="numpy", **options)


def step(**options: Any) -> Callable[[Any], Any]:
    """`loop`, for a function that compiled code calls. It is compiled once, whatever its constants."""
    return register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True, **options)


def _without_extensions(dispatcher: Any) -> Any:
    """Numba's first call would import every package that extends it, such as Vector with SymPy.

    No loop here needs them. They are still loaded when a user's own function is compiled.
    """
    prepare = getattr(dispatcher, "_compile_for_args", None)
    if prepare is None or not hasattr(entrypoints, "_already_initialized"):
        return dispatcher

    def prepare_alone(*arguments: Any, **keywords: Any) -> Any:
        with global_compiler_lock:
            before, entrypoints._already_initialized = entrypoints._already_initialized, True
            try:
                return prepare(*arguments, **keywords)
            finally:
                entrypoints._already_initialized = before

    dispatcher._compile_for_args = prepare_alone
    return dispatcher


class _Announcer(event.Listener):
    """Says once why a first run is slow. A function that is read from the cache raises no event."""

    has_spoken = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""  # generated code may have none
        if not self.has_spoken and module.startswith("jetlens."):
            self.has_spoken = True
            logging.getLogger("jetlens.compiled").warning(COMPILING)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
