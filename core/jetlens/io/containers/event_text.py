"""Whole events as text: HepMC 2 and 3, and FastJet's lists of px, py, pz, E. Both give the same arrays."""

import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container, listing
from jetlens.io.containers.compression import decompressed
from jetlens.io.containers.cursor import batches_between

_MOMENTA = ("px", "py", "pz", "energy")
_NEUTRINOS = (12, 14, 16)
_BLOCK_BYTES = 1 << 22
# What generators call the event's own weight, in lower case and without separators. The first found wins.
_NOMINAL = ["default", "nominal", "weight", "0", "", "central", "baseline", "nominalweight", "weightnominal"]
_NOMINAL += ["defaultweight", "eventweight", "genweight", "mur1muf1", "mur10muf10", "muf1mur1", "muf10mur10"]


class EventText(Container):
    """Skipping an event costs only the search for its end, so workers can share a file."""

    def __init__(self, path: Path, per_particle: tuple[str, ...]):
        super().__init__()
        self.path, self.per_particle = path, per_particle
        self._declare(dict.fromkeys(per_particle, (None,)) | {"event": (), "weight": ()})

    def _events(self) -> Iterator[list[bytes]]:
        raise NotImplementedError

    def _parse(self, text: bytes, entry: int) -> tuple[np.ndarray, int, float]:
        """An event's particles, as rows of the values in `per_particle`, its number and its weight."""
        raise NotImplementedError

    def _length(self, name: str) -> int:
        return sum(map(len, self._events()))

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        texts = itertools.chain.from_iterable(batches_between(self.path, "events", self._events, start, stop))
        events = [self._parse(text, entry) for entry, text in enumerate(texts, start)]
        particles = np.concatenate([np.empty((0, len(self.per_particle))), *(event[0] for event in events)])
        counts = np.array([len(event[0]) for event in events], np.int64)
        arrays = {name: ak.unflatten(particles[:, i], counts) for i, name in enumerate(self.per_particle)}
        arrays["event"] = np.array([event[1] for event in events], np.int64)
        arrays["weight"] = np.array([event[2] for event in events], np.float64)
        return arrays

    def _pieces(self, separator: bytes) -> Iterator[bytes]:
        with decompressed(self.path) as stream:
            rest = b""
            while block := stream.read(_BLOCK_BYTES):
                *pieces, rest = (rest + block.replace(b"\r", b"")).split(separator)
                yield from pieces
                if len(rest) > limits.TEXT_EVENT_BYTES:
                    raise JetlensError(
                        f"an event is over {limits.TEXT_EVENT_BYTES >> 20} MB of text. Check the file."
                    )
            yield rest


class HepMC(EventText):
    def __init__(self, path: Path, head: bytes, convert_units: bool):
        super().__init__(path, (*_MOMENTA, "pdgid"))
        self.convert_units = convert_units
        self.header = head.replace(b"\r", b"").partition(b"\nE ")[0]
        if b"START_EVENT_LISTING" not in self.header:
            raise EOFError("its header lacks the line START_EVENT_LISTING")
        self.version = 3 if b"Asciiv3" in self.header else 2
        self.kind = f"HepMC {self.version}"
        # Version 3 names the weights once, above the events, and version 2 in each event.
        named = re.search(rb"\nW ([^\n]*)", self.header)
        self.weight_names = re.split(r"\\\|", named[1].decode(errors="replace").strip()) if named else []
        if len(self.weight_names) == 1:
            self.weight_names = self.weight_names[0].split()

    def _events(self) -> Iterator[list[bytes]]:
        pieces = self._pieces(b"\nE ")
        next(pieces)  # the header
        last = None
        for last in pieces:
            yield [last]
        # Whole files often lack the closing line, so the last event has to show that nothing was cut off.
        if last is not None and b"END_EVENT_LISTING" not in last[-200:]:
            self._check(last, "the last event")
            if not last.endswith(b"\n"):
                raise EOFError("it ends within a line")

    def _check(self, text: bytes, which: str) -> None:
        """Compare the lines of an event with the numbers of them that it announces."""
        first = text.partition(b"\n")[0].split()
        try:
            if self.version == 3:
                whole = int(first[2]) == text.count(b"\nP ") and 0 <= int(first[1]) <= text.count(b"\n")
            else:
                vertices = [line.split() for line in re.findall(rb"\nV [^\n]*", text)]
                particles = sum(int(vertex[7]) + int(vertex[8]) for vertex in vertices)
                whole = int(first[7]) == len(vertices) and particles == text.count(b"\nP ")
        except (IndexError, ValueError) as error:
            raise EOFError(f"{which} has a broken line") from error
        if not whole:
            raise EOFError(f"{which} lacks some of its particles")

    def _parse(self, text: bytes, entry: int) -> tuple[np.ndarray, int, float]:
        import pyhepmc
        from pyhepmc.io import ReaderAscii, ReaderAsciiHepMC2, pyiostream

        self._check(text, f"event {entry + 1:,}")
        pyhepmc.Setup.print_errors = pyhepmc.Setup.print_warnings = False
        pyhepmc.Setup.debug_level = 0
        # The weights' names are left out, as HepMC refuses an event that has another number of weights.
        opening = self.header[: self.header.index(b"START_EVENT_LISTING")] + b"START_EVENT_LISTING\nE "
        stream = pyiostream(io.BytesIO(opening + text.partition(b"\nHepMC::")[0] + b"\n\n"))
        event = pyhepmc.GenEvent()
        with (ReaderAscii if self.version == 3 else ReaderAsciiHepMC2)(stream) as reader:
            if not reader.read_event(event):
                raise EOFError(f"event {entry + 1:,} does not parse")
        particles = event.numpy.particles
        visible = (particles.status == 1) & ~np.isin(np.abs(particles.pid), _NEUTRINOS)
        momenta = np.column_stack([particles.px, particles.py, particles.pz, particles.e])[visible]
        if self.convert_units and event.momentum_unit == pyhepmc.Units.MEV:
            momenta /= 1000
        rows = np.column_stack([momenta, particles.pid[visible]])
        return rows, event.event_number, self._nominal(list(event.weights), text)

    def _nominal(self, weights: list[float], text: bytes) -> float:
        """The event's own weight. The others are variations of the scales and parton densities."""
        if len(weights) < 2:
            return weights[0] if weights else 1.0
        names = self.weight_names
        if self.version == 2 and (named := re.search(rb"\nN \d+([^\n]*)", text)):
            names = re.findall(r'"([^"]*)"', named[1].decode(errors="replace"))
        bare = [re.sub(r"[\W_]", "", name.lower()) for name in names] if len(names) == len(weights) else []
        at = next((bare.index(name) for name in _NOMINAL if name in bare), None)
        if at is None:
            self._doubt(
                f"{self.path}: the events have several weights, and none is named as the nominal one "
                f"({listing(names, 4) if names else 'they have no names'}), so the first is used. "
                "If that is a variation, name the nominal weight Default in the file."
            )
        return weights[at or 0]


class FastJetText(EventText):
    """One particle a line, and `#END` between events. Its PDG id and its charge may follow the momentum."""

    kind = "FastJet text"

    def __init__(self, path: Path, values: int):
        super().__init__(path, (*_MOMENTA, "pdgid", "charge")[:values])

    @staticmethod
    def values_a_line(head: bytes) -> int:
        """How many values of each line are read, or 0 if this is no list of particles."""
        rows = [line.split() for line in head.splitlines()[:50] if line.strip() and not line.startswith(b"#")]
        try:
            momenta = np.array(rows, dtype=bytes).astype(float)
        except ValueError:
            return 0
        if momenta.ndim != 2 or momenta.shape[1] not in (4, 5, 6):
            return 0
        with np.errstate(all="ignore"):
            size = np.linalg.norm(momenta[:, :3], axis=1)
            if not ((momenta[:, 3] >= 0.99 * size).all() and np.median(momenta[:, 3] / size) < 1.5):
                return 0
        ids, charges = np.abs(momenta[:, 4:5]), np.abs(momenta[:, 5:])
        if ids.size and (ids % 1 == 0).all() and np.median(ids) >= 11 and (charges <= 2).all():
            return momenta.shape[1]
        # A fifth value that is no PDG id is left out. With six, the file is some other table.
        return 0 if charges.size and b"#END" not in head else 4

    def _events(self) -> Iterator[list[bytes]]:
        for piece in self._pieces(b"#END"):
            if any(line.strip() and not line.startswith(b"#") for line in piece.splitlines()):
                yield [piece]

    def _parse(self, text: bytes, entry: int) -> tuple[np.ndarray, int, float]:
        return np.loadtxt(io.BytesIO(text), usecols=range(len(self.per_particle)), ndmin=2), entry, 1.0
