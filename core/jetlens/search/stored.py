"""The hunts that an atlas holds. Each is kept in the manifest, as the origin of its score."""

import numpy as np

from jetlens.errors import JetlensError
from jetlens.search.result import HuntCut, HuntResult
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Store
from jetlens.view.selection import Brush
from jetlens.view.validation import explained

_JUST_ABOVE = 1e-13
NO_HUNT = "Store one with `jetlens hunt ATLAS --signal-region LOW HIGH --store NAME`."


def hunt_names(store: Store) -> tuple[str, ...]:
    """The names of the stored hunts, oldest first."""
    return tuple(name for name, entry in store.manifest.detectors.items() if entry.hunt is not None)


def stored_hunt(store: Store, name: str | None = None) -> HuntResult:
    """A hunt by its name, or the newest."""
    names = hunt_names(store)
    if not names:
        raise JetlensError(f"{store.name} holds no hunt. {NO_HUNT}")
    name = store.find(name, names, "hunt") if name else names[-1]
    if ("hunt", name) not in store.cache:
        entry = store.manifest.detectors[name].hunt
        with explained(f"The hunt {name} is damaged, so run it again. "):
            found = HuntResult.model_validate(entry | {"name": name} if isinstance(entry, dict) else entry)
        store.cache["hunt", name] = found
    return store.cache["hunt", name]


def passing_jets(hunt: HuntResult, cut: HuntCut, scores: np.ndarray) -> Brush:
    """The jets of the events that pass a cut of the best window. A rank equal to the share fails it."""
    low = round(1 - cut.efficiency, 15)
    is_met = cut.efficiency < 1 and (np.abs(scores - low) < _JUST_ABOVE).any()
    return Brush(SCORE_PREFIX + hunt.name, low + _JUST_ABOVE if is_met else low)
