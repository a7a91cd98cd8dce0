"""The container that every reader fills and every computation takes."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.compiled import loop, step
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.jets.fields import MOMENTUM_NAMES, SLOT, as_field, has_fixed_slots
from jetlens.jets.stacking import stack_tables

if TYPE_CHECKING:
    import awkward as ak

Fields = Mapping[str, ArrayLike]
DEFAULT_RADIUS = 0.8  # stands in where the jets' own is unknown
_MOST_TIED = 200  # up to here, one pass of insertions is quick even if every pT is the same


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
        """Make jets from one long list of particles.

        particles  Rows of pT [GeV], eta, phi and optionally mass. A row whose pT is 0 or masked is padding.
        counts     The number of rows in each jet.
        columns    A DataFrame with a row for each jet.
        fields     Further values by name, such as charge, each with one value for each row.

        Returns the `Jets`, with each jet's particles sorted by pT.

        >>> Jets.from_flat([[10, 0.1, 0], [90, 0, 0], [50, 1, 2]], counts=[2, 1]).particles[:, 0].tolist()
        [90.0, 10.0, 50.0]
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
        """Make jets from an array in which every jet has the same number of slots.

        array    The shape (jets, slots, 3), with pT [GeV], eta and phi, in any order of particles. A pT of
                 0 is padding. A fourth value is the particle's mass.
        columns  A DataFrame with a row for each jet.
        fields   Further values by name, such as charge, each of the shape (jets, slots).

        Returns the `Jets`, with each jet's particles sorted by pT. If the padding shows that the slots have
        a fixed meaning, each particle's own is kept as the field `slot`.

        >>> Jets.from_padded([[[90, 0, 0], [10, 0.1, 0]], [[50, 1, 2], [0, 0, 0]]]).counts.tolist()
        [2, 1]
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
        """Make jets from one long list of four-momenta.

        momenta    Rows of px, py, pz and E, in GeV.
        counts     The number of rows in each jet.
        columns    A DataFrame with a row for each jet.
        fields     Further values by name, such as charge, each with one value for each row.

        Returns the `Jets`, with each jet's particles sorted by pT.

        >>> Jets.from_momenta([[3, 0, 0, 5]], counts=[1]).constituents(0).tolist()
        [[3.0, 0.0, 0.0, 4.0]]
        """
        px, py, pz, energy = np.asarray(_unmasked(momenta, leading=2), dtype=np.float64).T
        pt = np.hypot(px, py)
        with np.errstate(all="ignore"):
            eta = np.arcsinh(pz / pt)
            mass = np.sqrt(np.maximum(energy**2 - pt**2 - pz**2, 0))
        return cls.from_flat(np.column_stack([pt, eta, np.arctan2(py, px), mass]), counts, columns, fields)

    @classmethod
    def concatenate(cls, parts: Sequence[Jets]) -> Jets:
        """Put sets of jets end to end.

        parts  The sets of `Jets`, in order.

        Returns one `Jets`. A column or field is NaN for a part that lacks it.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> Jets.concatenate([jets, jets[0]]).counts.tolist()
        [2, 1, 2]
        """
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
        """Take consecutive jets without copying their particles.

        start  The first row.
        stop   The row after the last.

        Returns `Jets` that share their memory with these.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.view(1, 2).counts.tolist()
        [1]
        """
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
        """Keep only the hardest constituents.

        most  How many to keep: one number, or one for each jet.

        Returns the shortened `Jets`.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.truncated(1).particles[:, 0].tolist()
        [90.0, 50.0]
        """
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
        if np.isfinite(self.particles).all() and self.particles[:, 0].min(initial=0) >= 0:
            return np.ones(len(self), bool)
        bad = ~np.isfinite(self.particles).all(axis=1) | (self.particles[:, 0] < 0)
        return np.diff(_offsets(bad)[self.offsets]) == 0

    def constituents(self, row: int) -> np.ndarray:
        """Look at the particles of one jet.

        row  The jet's row. A negative one counts from the end.

        Returns an array with a row of pT, eta, phi and mass for each particle, hardest first.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.constituents(-1).tolist()
        [[50.0, 1.0, 2.0, 0.0]]
        """
        row = range(len(self))[row]
        return self.particles[self.offsets[row] : self.offsets[row + 1]]

    def assign(self, **columns: Any) -> Jets:
        """Add or replace per-jet columns.

        columns  By name, one value for all the jets, or one for each.

        Returns new `Jets` with the same particles.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.assign(sample="QCD", weight=[0.5, 2]).columns["weight"].tolist()
        [0.5, 2.0]
        """
        return self.with_columns(self.columns.assign(**columns))

    def with_columns(self, columns: pd.DataFrame | None) -> Jets:
        """Replace all the per-jet columns.

        columns  A DataFrame with a row for each jet, or None for no columns.

        Returns new `Jets` with the same particles.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.with_columns(pd.DataFrame({"event": [7, 8]}))
        <Jets: 2 jets, columns ['event']>
        """
        return Jets(self.particles, self.offsets, columns, self.fields, self.radius, self.is_truncated)

    def with_fields(self, fields: Fields | None) -> Jets:
        """Replace all the particle fields.

        fields  By name, a value for each row of `particles`; or None for no fields.

        Returns new `Jets` with the same particles.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.with_fields({"charge": [1, 0, -1]}).fields["charge"].tolist()
        [1.0, 0.0, -1.0]
        """
        return Jets(self.particles, self.offsets, self.columns, fields, self.radius, self.is_truncated)

    def with_radius(self, radius: ArrayLike | None) -> Jets:
        """Record the radius with which the jets were clustered, which normalises their taus.

        radius  One R, or one for each jet; or None if it is unknown.

        Returns new `Jets` with the same particles.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.with_radius(1.0).radius.tolist()
        [1.0, 1.0]
        """
        return Jets(self.particles, self.offsets, self.columns, self.fields, radius, self.is_truncated)

    def with_truncation(self, is_truncated: ArrayLike | None) -> Jets:
        """Record which jets are known to lack their softest constituents.

        is_truncated  One boolean, or one for each jet; or None if all are whole.

        Returns new `Jets` with the same particles.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.with_truncation([True, False]).is_truncated.tolist()
        [True, False]
        """
        return Jets(self.particles, self.offsets, self.columns, self.fields, self.radius, is_truncated)

    def warn_if_truncated(self, consequence: str, needed: int | None = None) -> None:
        """Warn before a calculation that needs constituents which some of the jets have lost.

        consequence  What follows for the result, as the end of a sentence that starts with "So".
        needed       How many of the hardest constituents the calculation uses. None stands for all.

        Returns nothing, and is silent if no jet is affected.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.with_truncation([True, False]).warn_if_truncated("the leading particle is wrong", needed=1)
        """
        short = self.is_truncated if needed is None else self.is_truncated & (self.counts < needed)
        if short.any():
            message = (
                f"{short.sum():,} of these {len(self):,} jets are truncated: their atlas kept only the "
                f"{self.counts[short].max()} hardest constituents. So {consequence}."
            )
            warnings.warn(message, JetlensWarning, stacklevel=3)

    def to_padded(self, width: int | None = None) -> np.ndarray:
        """Lay out the momenta as a network usually takes them.

        width  The number of slots, which hold the hardest particles. Default: enough for every jet.

        Returns an array of the shape (jets, width, 3), with pT, eta and phi, padded with zeros.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.to_padded(3)[..., 0].tolist()
        [[90.0, 10.0, 0.0], [50.0, 0.0, 0.0]]
        """
        return self.pad(self.particles[:, :3], width)

    def pad(self, values: np.ndarray, width: int | None = None) -> np.ndarray:
        """Lay out any value of the particles, such as a field, as `to_padded` lays out their momenta.

        values  An array with an entry for each row of `particles`.
        width   The number of slots. Default: enough for every jet.

        Returns an array of the shape (jets, width, ...), padded with zeros.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.pad(np.array([1, -1, 1])).tolist()
        [[1, -1], [1, 0]]
        """
        counts = self.counts
        width = int(counts.max(initial=0)) if width is None else width
        present = np.arange(width) < counts[:, None]
        padded = np.zeros((len(self), width, *values.shape[1:]), values.dtype)
        padded[present] = values[(self.offsets[:-1, None] + np.arange(width))[present]]
        return padded

    def to_awkward(self) -> ak.Array:
        """Convert the particles for use with Awkward Array, vector or FastJet.

        Returns a list of records for each jet, with pt, eta, phi, mass and the fields.

        >>> jets = Jets.from_flat([[90, 0, 0], [10, 0.1, 0], [50, 1, 2]], counts=[2, 1])
        >>> jets.to_awkward()["pt"].tolist()
        [[90.0, 10.0], [50.0]]
        """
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


def _canonical(given: np.ndarray, given_offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Drop padding, wrap phi and sort by falling pT. Ties go by eta, then phi, so input order is lost.

    The last array says which row of `given` each particle came from.
    """
    particles, source = np.zeros((len(given), 4)), np.zeros(len(given), np.int64)
    offsets = np.zeros_like(given_offsets)
    _sort_each(np.require(given, requirements="W"), given_offsets, particles, offsets, source)
    return particles[: offsets[-1]], offsets, source[: offsets[-1]]


@loop()
def _sort_each(
    given: np.ndarray, starts: np.ndarray, particles: np.ndarray, offsets: np.ndarray, source: np.ndarray
) -> None:
    """By Shell's method. In most files the particles are in order already."""
    end = 0
    for jet in range(len(offsets) - 1):
        start, is_sorted = end, True
        for row in range(starts[jet], starts[jet + 1]):
            if given[row, 0] != 0:
                is_sorted &= end == start or given[row, 0] <= given[source[end - 1], 0]
                source[end] = row
                end += 1
        offsets[jet + 1], gap = end, 2 if is_sorted and end - start < _MOST_TIED else end - start
        while gap > 1:
            gap = gap // 3 + 1
            for place in range(start + gap, end):
                row = source[place]
                while place - gap >= start and _comes_before(given, row, source[place - gap]):
                    source[place] = source[place - gap]
                    place -= gap
                source[place] = row
        for place in range(start, end):
            for column in range(given.shape[1]):
                particles[place, column] = given[source[place], column]
            particles[place, 2] = _in_range(particles[place, 2])


@step(forceinline=True)
def _comes_before(given: np.ndarray, one: int, other: int) -> bool:
    if given[one, 0] != given[other, 0]:
        return given[one, 0] > given[other, 0]
    if given[one, 1] != given[other, 1]:
        return given[one, 1] < given[other, 1]
    phi, other_phi = _in_range(given[one, 2]), _in_range(given[other, 2])
    return phi < other_phi if phi != other_phi else one < other


@step()
def _in_range(phi: float) -> float:
    return phi if -np.pi <= phi < np.pi else (phi + np.pi) % (2 * np.pi) - np.pi
