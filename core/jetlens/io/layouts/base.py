"""The form that every layout has, and the user's column mapping."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from jetlens.io.containers.base import Container
from jetlens.io.source import Source
from jetlens.io.vocabulary import USUAL_NAMES
from jetlens.jets.container import Jets

POLAR = ("pt", "eta", "phi", "mass")
CARTESIAN = ("px", "py", "pz", "energy")
_SPELLINGS = {"e": "energy", "m": "mass", "label": "is_signal"}


@dataclass
class Layout:
    """How one open file stores its jets.

    `read(start, stop)` gives the jets of those entries. If `holds_events` is set it gives whole events, which
    are still to be clustered. `anchor` names an array that has one item for each entry.

    `radius` is the R of the format's jets, where that is known, and `units` overrides the source's.
    `stored_pt` names the file's own jet pT, which `read` gives as the column `_stored_pt`.

    In a table with one row per particle, entries are not rows. There `cuts(jets per chunk)` gives the entry
    and the row at each place where the file may be cut, and `read` takes rows.
    """

    name: str
    anchor: str
    read: Callable[[int, int], Jets]
    holds_events: bool = False
    radius: float | None = None
    units: str | None = None
    stored_pt: str | None = None
    jets_per_entry: int = 1
    values_per_entry: int = 1
    cuts: Callable[[int], list[tuple[int, int]]] | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def mapping(source: Source) -> dict[str, str]:
    """The user's column mapping, with its keys in their standard spelling."""
    standard = {}
    for key, name in (source.columns or {}).items():
        folded = _SPELLINGS.get(key.strip().lower(), key.strip().lower())
        standard[folded if folded in (*POLAR, *CARTESIAN, *USUAL_NAMES) else key] = str(name)
    return standard


def column(file: Container, name: str) -> str:
    """The file's name for a mapped column. A bare number indexes the file's main array, or counts columns."""
    if name.lstrip("-").isdigit() and not file.find(name):
        depth = max(map(len, file.shapes.values()), default=0)
        deepest = [stored for stored, shape in file.shapes.items() if len(shape) == depth]
        name = f"{deepest[0]}[{name}]" if depth and len(deepest) == 1 else f"column_{name}"
    return file.require(name)


def index_within(counts: np.ndarray) -> np.ndarray:
    """0, 1, ... within each of the consecutive groups of these sizes."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
