"""The one view of a file that layouts and tables are read through."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.flat import flat
from jetlens.io.containers.four_vectors import usual_names

Shape = tuple[int | None, ...]
PICKLED = (
    "is stored as a Python pickle, which jetlens never loads. "
    "Save it as a plain array, as Parquet, or with to_hdf(format='table')."
)
_INDEXED = re.compile(r"(.+)\[(-?\d+)\]")


class Container:
    """Named arrays that share their first axis, the entries.

    `shapes` gives the shape of one entry of each, with None for a length that varies. An array with one
    value an entry is read as `flat` gives it, and the others as NumPy or Awkward arrays. The name "X[2]" is
    X[..., 2].
    """

    kind: str
    shapes: dict[str, Shape]

    def __init__(self) -> None:
        self.unreadable: dict[str, str] = {}  # arrays that exist but cannot be read, and why
        self.doubts: list[str] = []  # warnings for the user, found on opening or reading
        self.index_levels: list[str] = []  # a saved pandas index with no name: readable, but not in `shapes`
        self.partition_keys: list[str] = []  # the columns by which a Parquet data set has grouped its rows
        self.provenance: str | bytes | None = None  # the note in a file that jetlens exported
        self._renamed: dict[str, str] = {}
        self._stored_names: dict[str, str] = {}
        self._squeezed: set[str] = set()

    def _declare(self, shapes: Mapping[str, Shape], momenta: Iterable[str] = ()) -> None:
        """Set `shapes` from the stored ones, with the usual names for four-vectors and no last axis of 1."""
        self._renamed = usual_names(shapes, momenta)
        self._stored_names = {new: old for old, new in self._renamed.items()}
        self.shapes = {self._renamed.get(name, name): shape for name, shape in shapes.items()}
        # With nothing larger beside them, arrays of shape (n, 1) may be jets of one particle.
        if any(shape not in ((), (1,)) for shape in shapes.values()):
            self._squeezed = {name for name, shape in self.shapes.items() if shape[-1:] == (1,)}
            self.shapes |= {name: self.shapes[name][:-1] for name in self._squeezed}

    @property
    def particle_fields(self) -> dict[str, str]:
        """In a file that jetlens exported, the array that holds each of the particles' fields."""
        with suppress(ValueError, AttributeError):  # a note of that name that another program wrote
            names = json.loads(self.provenance or "{}").get("particle_fields", {})
            return {field: name for field, name in names.items() if name in self.shapes}
        return {}

    def _length(self, name: str) -> int:
        raise NotImplementedError

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def length(self, name: str) -> int:
        return self._length(self._stored_name(self._split(name)[0]))

    def entries(self, name: str) -> int:
        """The length of an array that is to be read from end to end."""
        total = self.length(name)
        if total > limits.ENTRIES:
            raise JetlensError(
                f"it claims {total:,} entries, over the limit of {limits.ENTRIES:,}. Split or check it."
            )
        return total

    def shares_entries(self, name: str, other: str) -> bool:
        """Only file types whose arrays are stored apart can hold some of another length."""
        return True

    def shape(self, name: str) -> Shape:
        stored, index = self._split(name)
        return self.shapes[stored] if index is None else self.shapes[stored][:-1]

    def entry_size(self, name: str) -> int:
        """How many values are read for each entry of this array, counting a list of any length as one."""
        return math.prod(size or 1 for size in self.shapes.get(self._split(name)[0], ()))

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
        wanted = dict.fromkeys(self._stored_name(whole) for whole, _ in parts.values())
        stored_arrays, arrays = self._read(list(wanted), start, stop), {}
        for name, (whole, index) in parts.items():
            values = stored_arrays[self._stored_name(whole)]
            values = values[..., 0] if whole in self._squeezed else values
            try:
                values = values if index is None else values[..., index]
            except IndexError:
                raise JetlensError(
                    f"some lists of {whole} are too short to give {name}. Fill them, or leave those rows out."
                ) from None
            arrays[name] = values if getattr(values, "ndim", 1) > 1 else flat(values)
        return arrays

    def find(self, *candidates: str) -> str | None:
        """The file's spelling of the first of these names that it has, in any letter case."""
        for name in candidates:
            if name in self.shapes:
                return name
            if name in self._renamed:
                return self._renamed[name]
            if spellings := self._spellings.get(folded(name)):
                if len(spellings) > 1:
                    raise JetlensError(f"{name!r} could be any of {listing(spellings)}. Spell it as one.")
                return spellings[0]
        return None

    def require(self, name: str) -> str:
        if found := self.find(name):
            return found
        if (indexed := _INDEXED.fullmatch(name)) and (found := self.find(indexed[1])):
            if found in self._squeezed and int(indexed[2]) in (0, -1):
                return found
            size = self.shapes[found][-1] if self.shapes[found] else 0
            if size is None or -size <= int(indexed[2]) < size:
                return f"{found}[{indexed[2]}]"
            raise JetlensError(f"{name} is out of range. The last axis of {found} has {size} values.")
        self.refuse_unreadable([name])
        raise JetlensError(f"there is no column {name!r}. Choose from {listing(self.shapes)}.")

    def refuse_unreadable(self, wanted: Iterable[str]) -> None:
        """Refuse the file if an array that is needed is among those that cannot be read."""
        needed = set(map(folded, wanted))
        for name, why in self.unreadable.items():
            if {folded(name), folded(name.rpartition("/")[2])} & needed:
                raise JetlensError(f"{listing([name])} {why}")

    def _doubt(self, message: str) -> None:
        if message not in self.doubts:
            self.doubts.append(message)

    def _stored_name(self, name: str) -> str:
        return self._stored_names.get(name, name)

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


def look_alikes(names: Iterable[str]) -> str | None:
    """A remark on the first two names that differ only in letter case, a full stop or how they are encoded.

    >>> look_alikes(["QCD", "top", "qcd."])
    "'QCD' and 'qcd.' look like one"
    """
    spellings: dict[str, str] = {}
    for name in names:
        other = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(" ."), name)
        if other != name:
            return f"{other[:40]!r} and {name[:40]!r} look like one"
    return None


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message, cut short so that it stays one line."""
    shown = [name[:40] if name.isprintable() else repr(name[:40]) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more if shown else "nothing"
