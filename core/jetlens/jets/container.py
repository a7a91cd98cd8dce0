"""The container that every reader fills and every computation takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jetlens.errors import JetlensError


class Jets:
    """Jets as one flat table of constituents, with a row of per-jet columns for each.

    `particles` is (total, 4) float64: pT [GeV], eta, phi in [-pi, pi), mass [GeV]. Jet `i` is
    `particles[offsets[i]:offsets[i + 1]]`, hardest first. `columns` holds whatever is known of each jet,
    such as `sample`, `is_signal`, `weight` and `event`. The `from_*` constructors establish this form.

    >>> jets = Jets.from_padded([[[10, 0.1, 0], [0, 0, 0], [90, 0, 0]]])
    >>> len(jets), jets.counts.tolist(), jets.constituents(0)[:, 0].tolist()
    (1, [2], [90.0, 10.0])
    """

    def __init__(self, particles: np.ndarray, offsets: np.ndarray, columns: pd.DataFrame | None = None):
        count = len(offsets) - 1
        if columns is None or columns.shape[1] == 0:
            columns = pd.DataFrame(index=pd.RangeIndex(count))
        if len(columns) != count:
            raise JetlensError(f"There are {count} jets but {len(columns)} rows of per-jet columns.")
        self.particles = particles
        self.offsets = offsets
        self.columns = columns.reset_index(drop=True)

    @classmethod
    def from_flat(cls, particles: ArrayLike, counts: ArrayLike, columns: pd.DataFrame | None = None) -> Jets:
        """From (total, 3 or 4) rows of pT, eta, phi and optionally mass, and the rows per jet."""
        given = np.asarray(particles, dtype=np.float64)
        counts = np.asarray(counts, dtype=np.int64)
        if given.ndim != 2 or given.shape[1] not in (3, 4):
            raise JetlensError(f"Expected rows of (pt, eta, phi[, mass]), got shape {given.shape}.")
        if counts.ndim != 1 or (counts < 0).any() or counts.sum() != len(given):
            raise JetlensError(f"The counts per jet must add up to the {len(given)} particles given.")
        return cls(*_canonical(np.ascontiguousarray(given), _offsets(counts)), columns)

    @classmethod
    def from_padded(cls, array: ArrayLike, columns: pd.DataFrame | None = None) -> Jets:
        """From (n, k, 3) pT [GeV], eta, phi, in any order, where pT = 0 pads. A fourth value is the mass."""
        padded = np.ma.filled(array, 0)
        if padded.ndim != 3 or padded.shape[2] not in (3, 4):
            raise JetlensError(f"Expected shape (jets, particles, 3) of pt, eta, phi, got {padded.shape}.")
        present = padded[..., 0] != 0
        return cls.from_flat(padded[present], present.sum(axis=1), columns)

    @classmethod
    def from_momenta(cls, momenta: ArrayLike, counts: ArrayLike, columns: pd.DataFrame | None = None) -> Jets:
        """From (total, 4) rows of px, py, pz, E, and the rows per jet."""
        px, py, pz, energy = np.asarray(momenta, dtype=np.float64).T
        pt = np.hypot(px, py)
        with np.errstate(all="ignore"):
            eta = np.arcsinh(pz / pt)
            mass = np.sqrt(np.maximum(energy**2 - pt**2 - pz**2, 0))
        return cls.from_flat(np.column_stack([pt, eta, np.arctan2(py, px), mass]), counts, columns)

    @classmethod
    def concatenate(cls, parts: Sequence[Jets]) -> Jets:
        if not parts:
            return cls(np.empty((0, 4)), np.zeros(1, np.int64))
        return cls(
            np.concatenate([part.particles for part in parts]),
            _offsets(np.concatenate([part.counts for part in parts])),
            pd.concat([part.columns for part in parts], ignore_index=True),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Jets: {len(self):,} jets, columns {list(self.columns.columns)}>"

    def __getitem__(self, rows: Any) -> Jets:
        """The jets at an index, a slice, a list of indices or a boolean mask."""
        rows = np.atleast_1d(np.arange(len(self))[rows])
        counts = self.counts[rows]
        offsets = _offsets(counts)
        source = np.repeat(self.offsets[rows] - offsets[:-1], counts) + np.arange(offsets[-1])
        return Jets(self.particles[source], offsets, self.columns.iloc[rows])

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def finite(self) -> np.ndarray:
        """Which jets hold only finite values and positive pT. A jet with no constituents does."""
        bad = ~np.isfinite(self.particles).all(axis=1) | (self.particles[:, 0] < 0)
        return np.diff(_offsets(bad)[self.offsets]) == 0

    def constituents(self, row: int) -> np.ndarray:
        row = range(len(self))[row]
        return self.particles[self.offsets[row] : self.offsets[row + 1]]

    def assign(self, **columns: Any) -> Jets:
        return Jets(self.particles, self.offsets, self.columns.assign(**columns))

    def to_padded(self, width: int | None = None) -> np.ndarray:
        """(n, width, 3) pT, eta, phi of each jet's hardest constituents, padded with zeros."""
        counts = self.counts
        width = int(counts.max(initial=0)) if width is None else width
        present = np.arange(width) < counts[:, None]
        padded = np.zeros((len(self), width, 3))
        padded[present] = self.particles[(self.offsets[:-1, None] + np.arange(width))[present], :3]
        return padded


def _offsets(counts: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


@numba.njit(nogil=True, cache=True)
def _canonical(given: np.ndarray, given_offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop padding, wrap phi and sort by falling pT. Ties go by eta, then phi, so input order is lost."""
    particles = np.zeros((len(given), 4))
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
                at -= 1
            particles[at, 0], particles[at, 1], particles[at, 2] = pt, eta, phi
            particles[at, 3] = rows[row, 3] if given.shape[1] == 4 else 0.0
            end += 1
        offsets[jet + 1] = end
    return particles[:end], offsets
