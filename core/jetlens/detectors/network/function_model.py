"""Calling any function of NumPy arrays, such as a Keras or JAX model."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from jetlens.detectors.network.fingerprint import fingerprint
from jetlens.detectors.network.session import Session, call_by_name, parameter_names, required_arguments
from jetlens.errors import JetlensError


class FunctionModel:
    def __init__(self, function: Callable[..., Any]):
        self.function = function

    @property
    def name(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return name if name.isidentifier() else "network"

    def describe(self) -> dict[str, str]:
        """There is no hash if the weights may lie in compiled code, where two sets would look alike."""
        digest, is_whole = fingerprint(self.function)
        return {"origin": f"callable {self.name}"} | ({"sha256": digest} if is_whole else {})

    def identity(self) -> str:
        return fingerprint(self.function, with_code=True)[0]

    @contextmanager
    def running(self, device: str | None, layers: Collection[str]) -> Iterator[Session]:
        if device not in (None, "cpu"):
            raise JetlensError(f"A function chooses its own device, and cannot be moved to {device!r}.")
        yield FunctionSession(self.function)


class FunctionSession(Session):
    may_compile = True

    def __init__(self, function: Callable[..., Any]):
        super().__init__()
        self._function = function
        self._names, self._takes_any_name = parameter_names(function)
        # A Keras model's signature says nothing, and it takes all its inputs as its first argument.
        self._takes_one = required_arguments(function) == 1 or hasattr(function, "get_weights")

    def as_native(self, values: np.ndarray) -> np.ndarray:
        """Always a copy, as a function may change its arguments."""
        return np.array(values, np.float32 if values.dtype.kind == "f" else None, order="C")

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Any:
        arrays = {name: self.as_native(values) for name, values in inputs.items()}
        if len(arrays) > 1 and self._takes_one and not set(arrays) & set(self._names[1:]):
            return self._function(arrays)
        return call_by_name(self._function, arrays, self._names, self._takes_any_name)
