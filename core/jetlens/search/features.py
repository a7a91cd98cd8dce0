"""The features that a hunt makes from the particles of each jet."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.energy_flow import GRAPHS, energy_flow
from jetlens.jets.subjettiness import subjettiness
from jetlens.store.additions import add_columns, check_free
from jetlens.store.store import Progress, Store

SIDES = ("heavy", "light")

_MOST_AXES = 8
# Winner-take-all axes are the least tau's up to beta = 1, and the subjets' own directions at beta = 2.
_BETAS = {"b05": (0.5, "wta_kt"), "b1": (1.0, "wta_kt"), "b2": (2.0, "kt")}
_MAP, _COORDINATES, _LEARNED = "euclidean16", 16, 4
_AT_ONCE = 32_768
_MOST_NAMED = 12

_OBSERVED = {
    "jet masses": ("mass", "softdrop_mass"),
    "multiplicity": ("n_constituents", "pt_dispersion"),
    "N-subjettiness": ("tau21", "tau32", "tau43"),
}
_MADE = {
    "N-subjettiness": tuple(f"tau{n + 1}_{beta}" for beta in _BETAS for n in range(_MOST_AXES)),
    "energy flow": (*GRAPHS, "c2", "d2"),
    "EMD map": tuple(f"emd_place{n + 1}" for n in range(_COORDINATES)),
    "wide": ("prior_wide", *(f"wide_learned{n + 1}" for n in range(_LEARNED))),
    "emd_radiation": ("prior_emd_radiation",),
}
_GROUPS = {name: group for each in (_OBSERVED, _MADE) for group, names in each.items() for name in names}
OBSERVED = tuple(name for names in _OBSERVED.values() for name in names)
MADE = tuple(name for names in _MADE.values() for name in names)


def of_side(name: str, side: str) -> str:
    """What an event calls a feature of its heavier or its lighter jet."""
    return f"{'m' if name == 'mass' else name}_{side}"


LHCO = ("m_light", "delta_m", "tau21_light", "tau21_heavy")
"""The four features of the LHC Olympics studies."""
_BOTH_JETS = (of_side(name, side) for name in (*OBSERVED, *MADE) for side in SIDES)
PARTICLES = tuple(dict.fromkeys((*LHCO, *_BOTH_JETS)))
"""All that a hunt makes of an event's two jets."""
DELTA_ETA = "delta_eta"
"""The jets' distance in pseudorapidity. It follows the mass, so it is only for naming a region."""
SETS = {"lhco": LHCO, "particles": PARTICLES}


def expanded(names: Iterable[str], columns: Iterable[str] = ()) -> list[str]:
    """The features that some names stand for. A name that is one of `columns` stands for itself."""
    known, found = set(columns), []
    for name in names:
        if name in known:
            found.append(name)
        elif name.lower() in SETS:
            found += SETS[name.lower()]
        else:
            both = [of_side(name, side) for side in SIDES]
            found += both if set(both) <= (known or set(PARTICLES)) else [name]
    return list(dict.fromkeys(found))


def in_words(features: Sequence[str]) -> str:
    """Their names, or their number and groups if they are many of those that a hunt makes."""
    made = [name for name in features if name in PARTICLES]
    if len(made) <= _MOST_NAMED:
        return ", ".join(features)
    groups = ", ".join(dict.fromkeys(map(group_of, made)))
    return ", ".join(
        [f"{len(made)} of the two jets ({groups})", *(name for name in features if name not in made)]
    )


def readable(features: Iterable[str]) -> list[str]:
    """Those whose values tell a reader something, which the coordinates inside a network do not."""
    return [
        name
        for name in features
        if not (name in PARTICLES and name.startswith(("emd_place", "wide_learned")))
    ]


def group_of(feature: str) -> str:
    """The group of one of `PARTICLES`."""
    return _GROUPS.get(feature.rpartition("_")[0], "jet masses")


def jet_features(jets: Jets, observables: pd.DataFrame | None = None) -> pd.DataFrame:
    """`OBSERVED` and `MADE` for each jet. What a jet of few particles leaves undefined is 0.

    `observables` are those of the whole jets, where `jets` hold only their hardest particles.
    """
    pieces = []
    for start in range(0, max(len(jets), 1), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        pieces.append(_measured(jets[rows], None if observables is None else observables.iloc[rows]))
    return pd.DataFrame(np.nan_to_num(np.vstack(pieces)), columns=[*OBSERVED, *MADE])


def _measured(jets: Jets, observables: pd.DataFrame | None) -> np.ndarray:
    from jetlens.detectors.jet.features import JetFeatures

    shared = JetFeatures(jets, observables)
    parts = [
        shared.table(OBSERVED),
        *(subjettiness(jets, _MOST_AXES, beta, axes) for beta, axes in _BETAS.values()),
        energy_flow(jets),
        shared.points(_MAP),
        _shipped("wide").learned(shared, _LEARNED),
        _shipped("emd_radiation").score_samples(shared),
    ]
    return np.column_stack(parts).astype(np.float32)


@cache
def _shipped(name: str) -> Any:
    from jetlens.detectors.jet.registry import load

    return load(name)


def features_of_rows(store: Store, rows: np.ndarray) -> pd.DataFrame:
    """`MADE` for these rows of an atlas, from its constituents."""
    pieces = []
    for part in np.array_split(rows, len(rows) // _AT_ONCE + 1):
        jets = store.jets(part, (), fields=()).with_truncation(None)
        whole = store.to_pandas(store.observables, part) if store.truncation else None
        pieces.append(jet_features(jets, whole)[list(MADE)])
    return pd.concat(pieces, ignore_index=True)


def can_make_features(store: Store) -> bool:
    has_particles = store.has_constituents and store.manifest.kind != "images"
    return has_particles and set(OBSERVED) <= set(store.observables)


def add_features(store: Store, overwrite: bool, on_progress: Progress) -> None:
    if not can_make_features(store):
        raise JetlensError(f"{store.name} has no jets with constituents to make a hunt's features from.")
    check_free(store, MADE, overwrite)
    pieces = []
    for rows in store.slices():
        pieces.append(features_of_rows(store, np.arange(len(store))[rows]))
        on_progress(rows.stop, len(store))
    add_columns(store, pd.concat(pieces, ignore_index=True), overwrite, {})
