"""The container that every reader fills and every computation takes."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.compiled import compiled
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.jets.fields import MOMENTUM_NAMES, SLOT, as_field, has_fixed_slots
from jetlens.jets.stacking import stack_tables

if TYPE_CHECKING:
    import awkward as ak

Fields = Mapping[str, ArrayLike]
DEFAULT_RADIUS = 0.8  # stands in where the jets' own is unknown


class Jets:
    """Some jets in memory, with their constituents. Get them from `jetlens.read` or `Jets.from_padded`.

    `particles` is (total, 4) float64: pT [GeV], eta, phi in [-pi, pi), mass [GeV]. Jet `i` is
    `particles[offsets[i]:offsets[i + 1]]`, hardest first. The `from_*` constructors establish this form.

    `columns` holds whatever is known of each jet, such as `sample`, `is_signal`, `weight` and `event`.
    `fields` holds whatever else is known of each particle, as float32 arrays in the order of `particles`
    with NaN for a gap. The standard fields are charge [e], type, and d0, dz, d0_error and dz_error [mm].
    `radius` holds the R with which each jet was clustered, or NaN where that is unknown.
    `is_truncated` marks the jets that come from an atlas which stored only their hardest constituents.

    >>> jets = Jets.from_padded([[[10, 0.1, 0], [0, 0, 0], [90, 0, 0]]], fields={"charge": [[1, 0, -1]]})
    >>> len(jets), jets.counts.tolist(), jets.constituents(0)[:, 0].tolist(), jets.fields["charge"].tolist()
    (1, [2], [90.0, 10.0], [-1.0, 1.0])
    """

    def __init__(
        self,
        particles: np.ndarray,
        offsets: np.ndarray,
        columns: pd.DataFrame | None = None,
        fields: Fields | None = None,
        radius: ArrayLike | None = None,
        is_truncated: ArrayLike | None = None,
    ):
        count = len(offsets) - 1
        if columns is None or columns.shape[1] == 0:
            columns = pd.DataFrame(index=pd.RangeIndex(count))
        if len(columns) != count:
            raise JetlensError(f"There are {count} jets but {len(columns)} rows of per-jet columns.")
        radii = np.asarray(np.nan if radius is None else radius, dtype=np.float64)
        if radii.shape not in ((), (count,)) or (radii <= 0).any():
            raise JetlensError(f"The radius must be one positive number, or one for each of {count} jets.")
        self.particles = particles
        self.offsets = offsets
        self.columns = columns.reset_index(drop=True)
        self.fields = _checked(fields, (len(particles),))
        self.radius = np.broadcast_to(radii, (count,))
        self.is_truncated = np.broadcast_to(np.asarray(is_truncated, bool), (count,))

    @classmethod
    def from_flat(
        cls,
        particles: ArrayLike,
        counts: ArrayLike,
        columns: pd.DataFrame | None = None,
        fields: Fields | None = None,
    ) -> Jets:
        """Make jets from rows of pT, eta, phi and optionally mass, and the number of rows in each jet.

        Each of `fields` has one value for each row. A row whose pT is 0 or masked is padding.
        """
        given = _unmasked(particles)
        counts = np.asarray(counts, dtype=np.int64)
        if given.ndim != 2 or given.shape[1] not in (3, 4):
            raise JetlensError(f"Expected rows of (pt, eta, phi[, mass]), got shape {given.shape}.")
        if counts.ndim != 1 or (counts < 0).any() or counts.sum() != len(given):
            raise JetlensError(f"The counts per jet must add up to the {len(given)} particles given.")
        ordered, offsets, rows = _canonical(np.ascontiguousarray(given, np.float64), _offsets(counts))
        return cls(ordered, offsets, columns, _at(_checked(fields, (len(given),)), rows))

    @classmethod
    def from_padded(
        cls, array: ArrayLike, columns: pd.DataFrame | None = None, fields: Fields | None = None
    ) -> Jets:
        """Make jets from an array of the shape (jets, particles, 3), with pT [GeV], eta and phi.

        The particles may come in any order, and one with a pT of 0 is padding. A fourth value is the
        particle's mass. Each of `fields` has the shape (jets, particles), and `columns` has a row for each
        jet.
        """
        padded = _unmasked(array)
        if padded.ndim != 3 or padded.shape[2] not in (3, 4):
            raise JetlensError(f"Expected shape (jets, particles, 3) of pt, eta, phi, got {padded.shape}.")
        present = padded[..., 0] != 0
        flat = _at(_checked(fields, present.shape), present)
        if has_fixed_slots(present):
            flat.setdefault(SLOT, np.nonzero(present)[1])
        return cls.from_flat(padded[present], present.sum(axis=1), columns, flat)

    @classmethod
    def from_momenta(
        cls,
        momenta: ArrayLike,
        counts: ArrayLike,
        columns: pd.DataFrame | None = None,
        fields: Fields | None = None,
    ) -> Jets:
        """Make jets from rows of px, py, pz and E, and the number of rows in each jet."""
        px, py, pz, energy = np.asarray(_unmasked(momenta, leading=2), dtype=np.float64).T
        pt = np.hypot(px, py)
        with np.errstate(all="ignore"):
            eta = np.arcsinh(pz / pt)
            mass = np.sqrt(np.maximum(energy**2 - pt**2 - pz**2, 0))
        return cls.from_flat(np.column_stack([pt, eta, np.arctan2(py, px), mass]), counts, columns, fields)

    @classmethod
    def concatenate(cls, parts: Sequence[Jets]) -> Jets:
        """The jets of all parts, in order. A field is NaN for the particles of a part that lacks it."""
        if not parts:
            return cls(np.empty((0, 4)), np.zeros(1, np.int64))
        gaps = [np.broadcast_to(np.float32(np.nan), len(part.particles)) for part in parts]
        fields = {
            name: np.concatenate([part.fields.get(name, gap) for part, gap in zip(parts, gaps, strict=True)])
            for name in dict.fromkeys(name for part in parts for name in part.fields)
        }
        return cls(
            np.concatenate([part.particles for part in parts]),
            _offsets(np.concatenate([part.counts for part in parts])),
            stack_tables([part.columns for part in parts]),
            fields,
            np.concatenate([part.radius for part in parts]),
            np.concatenate([part.is_truncated for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        fields = f", particle fields {list(self.fields)}" if self.fields else ""
        return f"<Jets: {len(self):,} jets, columns {list(self.columns.columns)}{fields}>"

    def __getitem__(self, rows: Any) -> Jets:
        """The jets at an index, a slice, a list of indices or a boolean mask."""
        rows = np.atleast_1d(np.arange(len(self))[rows])
        return self._leading(rows, self.counts[rows])

    def view(self, start: int, stop: int) -> Jets:
        """The jets from `start` to `stop`. They share their particles' memory with these."""
        rows, within = slice(start, stop), slice(self.offsets[start], self.offsets[stop])
        return Jets(
            self.particles[within],
            self.offsets[start : stop + 1] - self.offsets[start],
            self.columns.iloc[rows],
            {name: values[within] for name, values in self.fields.items()},
            self.radius[rows],
            self.is_truncated[rows],
        )

    def truncated(self, most: int | np.ndarray) -> Jets:
        """The same jets with only their `most` hardest constituents: one number, or one for each jet."""
        return self._leading(np.arange(len(self)), np.minimum(self.counts, most))

    def _leading(self, rows: np.ndarray, counts: np.ndarray) -> Jets:
        offsets = _offsets(counts)
        source = np.repeat(self.offsets[rows] - offsets[:-1], counts) + np.arange(offsets[-1])
        columns, fields = self.columns.iloc[rows], _at(self.fields, source)
        return Jets(
            self.particles[source], offsets, columns, fields, self.radius[rows], self.is_truncated[rows]
        )

    @property
    def counts(self) -> np.ndarray:
        """The number of constituents in each jet."""
        return np.diff(self.offsets)

    @property
    def finite(self) -> np.ndarray:
        """For each jet, whether all its values are finite and its pT positive. An empty jet counts too."""
        bad = ~np.isfinite(self.particles).all(axis=1) | (self.particles[:, 0] < 0)
        return np.diff(_offsets(bad)[self.offsets]) == 0

    def constituents(self, row: int) -> np.ndarray:
        """The particles of one jet, hardest first, as rows of pT, eta, phi and mass."""
        row = range(len(self))[row]
        return self.particles[self.offsets[row] : self.offsets[row + 1]]

    def assign(self, **columns: Any) -> Jets:
        """The same jets with these per-jet columns added or replaced."""
        return self.with_columns(self.columns.assign(**columns))

    def with_columns(self, columns: pd.DataFrame | None) -> Jets:
        """The same jets with this table in place of their per-jet columns."""
        return Jets(self.particles, self.offsets, columns, self.fields, self.radius, self.is_truncated)

    def with_fields(self, fields: Fields | None) -> Jets:
        """The same jets with these particle fields in place of their own."""
        return Jets(self.particles, self.offsets, self.columns, fields, self.radius, self.is_truncated)

    def with_radius(self, radius: ArrayLike | None) -> Jets:
        """The same jets, known to have been clustered with this radius."""
        return Jets(self.particles, self.offsets, self.columns, self.fields, radius, self.is_truncated)

    def with_truncation(self, is_truncated: ArrayLike | None) -> Jets:
        """The same jets, of which those marked are known to lack their softest constituents."""
        return Jets(self.particles, self.offsets, self.columns, self.fields, self.radius, is_truncated)

    def warn_if_truncated(self, consequence: str, needed: int | None = None) -> None:
        """Warn if some jets were cut short at fewer than the `needed` constituents. None stands for all."""
        short = self.is_truncated if needed is None else self.is_truncated & (self.counts < needed)
        if short.any():
            message = (
                f"{short.sum():,} of these {len(self):,} jets are truncated: their atlas kept only the "
                f"{self.counts[short].max()} hardest constituents. So {consequence}."
            )
            warnings.warn(message, JetlensWarning, stacklevel=3)

    def to_padded(self, width: int | None = None) -> np.ndarray:
        """The pT, eta and phi of each jet's `width` hardest constituents, in an array padded with zeros."""
        return self.pad(self.particles[:, :3], width)

    def pad(self, values: np.ndarray, width: int | None = None) -> np.ndarray:
        """Lay out a value for each particle, such as a field, as (jets, width), with zeros as padding."""
        counts = self.counts
        width = int(counts.max(initial=0)) if width is None else width
        present = np.arange(width) < counts[:, None]
        padded = np.zeros((len(self), width, *values.shape[1:]), values.dtype)
        padded[present] = values[(self.offsets[:-1, None] + np.arange(width))[present]]
        return padded

    def to_awkward(self) -> ak.Array:
        """The jets as an Awkward array, whose particles have pt, eta, phi, mass and the fields."""
        import awkward as ak

        values = dict(zip(MOMENTUM_NAMES[:4], self.particles.T.copy(), strict=True)) | self.fields
        return ak.unflatten(ak.zip(values, with_name="Momentum4D"), self.counts)


def _unmasked(values: ArrayLike, leading: int = 1) -> np.ndarray:
    """A particle whose `leading` values are masked is padding. Any other masked value is unknown, not 0."""
    if not np.ma.is_masked(values):
        return np.asarray(values)
    masked = np.ma.asarray(values, dtype=np.float64)
    filled = np.ma.filled(masked, np.nan)
    filled[np.ma.getmaskarray(masked)[..., :leading].all(axis=-1)] = 0
    return filled


def _checked(fields: Fields | None, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    checked = {}
    for name, values in (fields or {}).items():
        if name in MOMENTUM_NAMES:
            raise JetlensError(f"{name!r} is part of a particle's momentum. Give the field another name.")
        try:
            checked[name] = as_field(values)
        except (TypeError, ValueError) as error:
            raise JetlensError(f"The field {name!r} must hold a number for each particle: {error}") from None
        if checked[name].shape != shape:
            raise JetlensError(
                f"The field {name!r} has the shape {checked[name].shape}. "
                f"Give one value for each particle, in the shape {shape}."
            )
    return checked


def _at(fields: Mapping[str, np.ndarray], rows: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values[rows] for name, values in fields.items()}


def _offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@compiled()
def _canonical(given: np.ndarray, given_offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drop padding, wrap phi and sort by falling pT. Ties go by eta, then phi, so input order is lost.

    The last array says which row of `given` each particle came from.
    """
    particles, source = np.zeros((len(given), 4)), np.zeros(len(given), np.int64)
    offsets = np.zeros_like(given_offsets)
    end = 0
    for jet in range(len(offsets) - 1):
        rows = given[given_offsets[jet] : given_offsets[jet + 1]]
        for row in np.argsort(-rows[:, 0]):
            pt, eta, phi = rows[row, 0], rows[row, 1], rows[row, 2]
            if pt == 0:
                continue
            if not -np.pi <= phi < np.pi:
                phi = (phi + np.pi) % (2 * np.pi) - np.pi
            at = end
            while at > offsets[jet] and particles[at - 1, 0] == pt:
                if (particles[at - 1, 1], particles[at - 1, 2]) <= (eta, phi):
                    break
                for column in range(4):
                    particles[at, column] = particles[at - 1, column]
                source[at] = source[at - 1]
                at -= 1
            source[at] = given_offsets[jet] + row
            particles[at, 0], particles[at, 1], particles[at, 2] = pt, eta, phi
            particles[at, 3] = rows[row, 3] if given.shape[1] == 4 else 0.0
            end += 1
        offsets[jet + 1] = end
    return particles[:end], offsets, source[:end]
