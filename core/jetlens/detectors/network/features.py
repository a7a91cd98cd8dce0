"""The features of particles and jets that a network can ask for by name."""

import copy
import difflib
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jetlens.arrays import as_floats, as_scores
from jetlens.detectors.network import cmssw, jetclass
from jetlens.detectors.network.derived import DERIVED, SUMMED_PT
from jetlens.detectors.network.masses import WHY_NO_MASSES, lacks_masses
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.fields import APPLIED_WEIGHT, FIELDS, SLOT
from jetlens.jets.kinematics import kinematics
from jetlens.jets.observables import LABELS, observables

JET_PREFIX = "jet_"
HOW_TO_FILL = (
    "map each to a feature, a function or a constant, with fill={NAME: ...} or --fill NAME=FEATURE_OR_NUMBER"
)
_MOMENTUM = ("pt", "eta", "phi", "mass")
_FORMULAS = DERIVED | jetclass.VARIABLES | cmssw.VARIABLES

Filling = str | float | Callable[["Features"], Any]


class MissingFeature(JetlensError):
    """The jets lack the feature `lacking`, which may be what another feature is made of."""

    lacking = ""

    @classmethod
    def of(cls, lacking: str, message: str) -> "MissingFeature":
        error = cls(message)
        error.lacking = lacking
        return error


class Features:
    """The features of some jets by name, which is what a user's function of the jets receives.

    `features["pt"]` has shape (jets, particles), with the hardest particle first and zeros as padding.
    A name that begins with `jet_` has shape (jets, 1), so that the two kinds combine by broadcasting.
    `particles`, `order` and `fill` are those of `Network`, and with None for `particles` all are kept.

    >>> features = Features(Jets.from_padded([[[10, 0, 0], [30, 0, 0]]]), 3)
    >>> features["pt_fraction"].tolist(), features["jet_pt"].tolist()
    ([[0.75, 0.25, 0.0]], [[40.0]])
    """

    def __init__(
        self, jets: Jets, particles: int | None, order: str = "pt", fill: Mapping[str, Filling] | None = None
    ):
        """Observables among the jets' columns are used as they are. An atlas's count every constituent."""
        jets.warn_if_truncated("the network gets padding in place of their softer particles", particles)
        self.jets, self.fill = jets, dict(fill or {})
        self.filled: set[str] = set()
        owner = np.repeat(np.arange(len(jets)), jets.counts)
        places = self._places(order, owner)
        self.particles = particles or int(places.max(initial=0)) + 1
        kept = np.flatnonzero(places < self.particles)
        source = np.full((len(jets), self.particles), -1)
        source[owner[kept], places[kept]] = kept
        self.mask = source >= 0
        self._source = source[self.mask]
        if len(self._source) < len(kept):
            raise JetlensError(f"Two particles of one jet have the same {SLOT}. Give each a slot of its own.")
        self._computed: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.jets)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._computed:
            with np.errstate(all="ignore"):
                if name in self.fill:
                    values = self._filled_in(name)
                else:
                    values = (
                        self._of_jets(name)[:, None] if self.is_per_jet(name) else self._of_particles(name)
                    )
            values.flags.writeable = False  # Several inputs may share it.
            self._computed[name] = values
        return self._computed[name]

    def is_per_jet(self, name: str) -> bool:
        of_particles = name in self.jets.fields or name.startswith(JET_PREFIX + cmssw.PREFIX)
        return name.startswith(JET_PREFIX) and not of_particles

    def has(self, field: str) -> bool:
        return field in self.jets.fields or field in self.fill

    def padded(self, flat: np.ndarray) -> np.ndarray:
        """Lay out one value for each row of `jets.particles` as (jets, particles)."""
        values = np.zeros(self.mask.shape)
        values[self.mask] = flat[self._source]
        return values

    def masses(self) -> np.ndarray:
        """The particles' masses, or 0 where they are unknown. That is good enough for an energy."""
        return self["mass"] if "mass" in self.fill else self.padded(self.jets.particles[:, 3])

    def summed(self, name: str) -> np.ndarray:
        """(jets, 1): the pt, eta, phi, mass or energy of the sum of all of a jet's constituents."""
        if name == "energy":
            return np.hypot(self.summed("pt") * np.cosh(self.summed("eta")), self.summed("mass"))
        return self._momenta[name].to_numpy(np.float64)[:, None]

    @cached_property
    def _momenta(self) -> pd.DataFrame:
        if set(_MOMENTUM) <= set(self.jets.columns):
            return self.jets.columns
        self.jets.warn_if_truncated("their axis and momentum are not those of the whole jets")
        return kinematics(self.jets)

    @cached_property
    def _observables(self) -> pd.DataFrame:
        return observables(self.jets)

    def _places(self, order: str, owner: np.ndarray) -> np.ndarray:
        """Where each row of `jets.particles` stands in its jet."""
        ranks = np.arange(len(owner)) - self.jets.offsets[owner]
        if order == "pt":
            return ranks
        whole = Features(self.jets.with_truncation(None), None, fill=self.fill)
        values = np.broadcast_to(whole[order], whole.mask.shape)[whole.mask].astype(np.float64)
        self.filled |= whole.filled
        if not np.isfinite(values).all() or (order == SLOT and ((values < 0) | (values % 1 != 0)).any()):
            raise JetlensError(
                f"The particles are put in order by their {order}, which some of them lack. Score only jets "
                'that have it, or pass order="pt" (--order pt) if the network takes the hardest first.'
            )
        if order == SLOT:
            return values.astype(np.int64)
        places = np.empty_like(ranks)
        places[np.lexsort((-values, owner))] = ranks
        return places

    def _filled_in(self, name: str) -> np.ndarray:
        self.filled.add(name)
        given = self.fill[name]
        # A filling may be made of the feature that it replaces, as one that fills its gaps is.
        others = copy.copy(self)
        others.fill = {key: value for key, value in self.fill.items() if key != name}
        others._computed = {}
        if isinstance(given, str):
            values = others[given]
        elif callable(given):
            values = as_floats(given(others), f"What fills {name}")
        else:
            values = np.array(given)
        values = values[:, None] if values.shape == (len(self),) else values
        shape = (len(self), 1) if self.is_per_jet(name) else self.mask.shape
        if values.shape not in ((), (len(self), 1), shape):
            raise JetlensError(f"What fills {name} has the shape {values.shape}, and must have {shape}.")
        values = np.broadcast_to(values, shape).astype(np.float64)
        return values if self.is_per_jet(name) else np.where(self.mask, values, 0.0)

    def _of_particles(self, name: str) -> np.ndarray:
        if name in ("mask", "padding"):
            return self.mask == (name == "mask")
        if name == "mass" and lacks_masses(self.jets):
            raise MissingFeature.of(
                name,
                f"The network needs each particle's mass, and {WHY_NO_MASSES}, or pass fill={{'mass': 0}} "
                "(--fill mass=0) if it was trained on massless ones.",
            )
        if name in _MOMENTUM:
            return self.padded(self.jets.particles[:, _MOMENTUM.index(name)])
        if name in self.jets.fields:
            return self.padded(self.jets.fields[name])
        if name in _FORMULAS:
            formula = _FORMULAS[name]
            return np.where(self.mask, self[formula] if isinstance(formula, str) else formula(self), 0.0)
        for prefix in ("part_", cmssw.PREFIX):
            if name.startswith(prefix) and self.has(name.removeprefix(prefix)):
                return self[name.removeprefix(prefix)]
        raise MissingFeature.of(name, self._why_unknown(name))

    def _of_jets(self, name: str) -> np.ndarray:
        short = name.removeprefix(JET_PREFIX)
        if name == SUMMED_PT:
            self.jets.warn_if_truncated("their summed pT is too low, and pt_fraction too high")
            owner = np.repeat(np.arange(len(self)), self.jets.counts)
            return np.bincount(owner, self.jets.particles[:, 0], len(self))
        if name in self.jets.columns:
            return as_scores(self.jets.columns[name], name).astype(np.float64)
        if short in (*_MOMENTUM, "energy"):
            return self.summed(short)[:, 0].copy()
        if short in self.jets.columns:
            return as_scores(self.jets.columns[short], short).astype(np.float64)
        if short in LABELS:
            return self._observables[short].to_numpy(np.float64, copy=True)
        raise MissingFeature.of(name, self._why_unknown(name))

    def _why_unknown(self, name: str) -> str:
        fields = list(self.jets.fields)
        if name in (*FIELDS, APPLIED_WEIGHT, SLOT):
            return (
                f"The network needs each particle's {name}, and these jets have "
                f"{'only ' + ', '.join(fields) if fields else 'no particle fields'}. Build the atlas again "
                f"from files that hold it, keeping the particle fields, or {HOW_TO_FILL}."
            )
        of_jets = [*LABELS, "energy", "sum_pt", *map(str, self.jets.columns)]
        if name in of_jets:
            return f"{name!r} belongs to the jet, not to a particle. Write {JET_PREFIX}{name}."
        of_particles = [*_MOMENTUM, *DERIVED, *fields, "mask", "padding"]
        known = [*of_particles, *(JET_PREFIX + each.removeprefix(JET_PREFIX) for each in of_jets)]
        guess = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, known, 1))
        return (
            f"These jets have no feature or particle field {name!r}.{guess} Choose from "
            f"{', '.join(of_particles)}, or {JET_PREFIX} and the name of a column. Or {HOW_TO_FILL}."
        )
