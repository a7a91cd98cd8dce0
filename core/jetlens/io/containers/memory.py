"""Awkward and NumPy arrays in memory. Fields of records are named with dots, as in `particles.pt`."""

from collections.abc import Iterator
from typing import Any

import awkward as ak
import pandas as pd
import pyarrow as pa

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, Shape


class InMemory(Container):
    kind = "array"

    def __init__(self, array: Any):
        super().__init__()
        self.array = _as_awkward(array)
        found = list(leaves(self.array.type.content))
        self.routes = {".".join(route) or "array": route for route, _ in found}
        shapes = {".".join(route) or "array": shape for route, shape in found}
        self._declare(shapes, momenta(self.array.type.content))

    def _length(self, name: str) -> int:
        return len(self.array)

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        return {name: leaf(self.array[start:stop], self.routes[name]) for name in names}


def _as_awkward(array: Any) -> ak.Array:
    try:
        if isinstance(array, pd.DataFrame):
            array = pa.Table.from_pandas(array.rename(columns=str), preserve_index=False)
        return ak.Array(array)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise JetlensError(
            f"a {type(array).__name__} of this form holds no arrays of particles. Give files, a DataFrame, "
            "or an Awkward or NumPy array of numbers."
        ) from error


def leaves(
    kind: ak.types.Type, route: tuple[str, ...] = (), shape: Shape = ()
) -> Iterator[tuple[tuple, Shape]]:
    """The route to every array of numbers or text within a type, and its shape."""
    if kind.parameter("__array__") in ("string", "bytestring"):
        yield route, shape
    elif isinstance(kind, ak.types.RecordType):
        for index, content in enumerate(kind.contents):
            yield from leaves(content, (*route, str(index) if kind.is_tuple else kind.fields[index]), shape)
    elif isinstance(kind, ak.types.OptionType):
        yield from leaves(kind.content, route, shape)
    elif isinstance(kind, ak.types.ListType | ak.types.RegularType):
        yield from leaves(kind.content, route, (*shape, getattr(kind, "size", None)))
    elif not isinstance(kind, ak.types.UnionType):
        yield route, shape


def momenta(kind: ak.types.Type, route: tuple[str, ...] = ()) -> Iterator[str]:
    """The name of every record within a type that the vector library takes for a momentum."""
    if isinstance(kind, ak.types.RecordType):
        if str(kind.parameter("__record__")).startswith("Momentum"):
            yield ".".join(route)
        for field, content in zip(kind.fields or (), kind.contents, strict=False):
            yield from momenta(content, (*route, field))
    elif hasattr(kind, "content"):
        yield from momenta(kind.content, route)


def leaf(array: ak.Array, route: tuple[str, ...]) -> ak.Array:
    for field in route:
        array = array[field]
    return array
