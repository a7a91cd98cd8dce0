"""The one view of a file that layouts and tables are read through."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from jetlens.errors import JetlensError
from jetlens.io import limits

Shape = tuple[int | None, ...]
_INDEXED = re.compile(r"(.+)\[(-?\d+)\]")


class Container:
    """Named arrays that share their first axis, the entries.

    `shapes` gives the shape of one entry of each, with None for a length that varies. Rectangular arrays
    are read as NumPy or pandas arrays and the others as Awkward arrays. The name "X[2]" is X[..., 2].
    """

    kind: str
    shapes: dict[str, Shape]
    pickled: Sequence[str] = ()  # columns that exist, but only as Python pickles

    def _length(self, name: str) -> int:
        raise NotImplementedError

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def length(self, name: str) -> int:
        return self._length(self._split(name)[0])

    def shares_entries(self, name: str, other: str) -> bool:
        """Only file types whose arrays are stored apart can hold some of another length."""
        return True

    def shape(self, name: str) -> Shape:
        stored, index = self._split(name)
        return self.shapes[stored] if index is None else self.shapes[stored][:-1]

    def entry_size(self, name: str) -> int:
        """How many values are read for each entry of this array, counting a list of any length as one."""
        return math.prod(size or 1 for size in self.shapes[self._split(name)[0]])

    def glance(self, name: str) -> Any:
        """The first few entries of an array."""
        return self.read([name], 0, max(1, min(100, limits.VALUES_PER_ENTRY // self.entry_size(name))))[name]

    def read(self, names: Iterable[str], start: int, stop: int) -> dict[str, Any]:
        parts = {name: self._split(name) for name in names}
        if not parts:
            return {}
        for stored, _ in parts.values():
            if self.entry_size(stored) > limits.VALUES_PER_ENTRY:
                raise JetlensError(
                    f"an entry of {stored} has {self.entry_size(stored):,} values, over the limit of "
                    f"{limits.VALUES_PER_ENTRY:,}. The first axis must count the jets or events."
                )
        arrays = self._read(list(dict.fromkeys(stored for stored, _ in parts.values())), start, stop)
        return {
            name: arrays[stored] if index is None else arrays[stored][..., index]
            for name, (stored, index) in parts.items()
        }

    def find(self, *candidates: str) -> str | None:
        """The file's spelling of the first of these names that it has, in any letter case."""
        for name in candidates:
            if name in self.shapes:
                return name
            if spellings := self._spellings.get(folded(name)):
                if len(spellings) > 1:
                    raise JetlensError(f"{name!r} could be any of {listing(spellings)}. Spell it as one.")
                return spellings[0]
        return None

    def require(self, name: str) -> str:
        if found := self.find(name):
            return found
        if (indexed := _INDEXED.fullmatch(name)) and (found := self.find(indexed[1])):
            size = self.shapes[found][-1] if self.shapes[found] else 0
            if size is None or -size <= int(indexed[2]) < size:
                return f"{found}[{indexed[2]}]"
            raise JetlensError(f"{name} is out of range. The last axis of {found} has {size} values.")
        self.refuse_pickled([name])
        raise JetlensError(f"there is no column {name!r}. Choose from {listing(self.shapes)}.")

    def refuse_pickled(self, wanted: Iterable[str]) -> None:
        if found := {folded(name) for name in wanted} & {folded(name) for name in self.pickled}:
            raise JetlensError(
                f"{listing(sorted(found))} is stored as a Python pickle, which jetlens never loads. "
                "Save it as a plain array, as Parquet, or with to_hdf(format='table')."
            )

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.shapes:
            spellings.setdefault(folded(name), []).append(name)
        return spellings

    def _split(self, name: str) -> tuple[str, int | None]:
        indexed = None if name in self.shapes else _INDEXED.fullmatch(name)
        return (indexed[1], int(indexed[2])) if indexed else (name, None)


def folded(name: str) -> str:
    """A column's name without its letter case, and with underscores between its words."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, cut short so that it stays one line."""
    shown = [name[:40] if name.isprintable() else repr(name[:40]) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more if shown else "nothing"
