"""What a hunt searches: the events of some files or of an atlas, and any score that the user brings."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.search.atlas_events import AtlasEvents
from jetlens.search.events import SHIPPED, Events, file_names, one_column, passing, read_events
from jetlens.search.features import LHCO
from jetlens.store.store import Store, find_atlas
from jetlens.view.filters import Filter


@dataclass(frozen=True, eq=False)
class Input:
    """`score` names the user's own score among the events' features. `names` are the files, if any."""

    events: Events
    names: list[str]
    score: str | None = None
    atlas: AtlasEvents | None = None

    @property
    def numbers(self) -> np.ndarray:
        """Each event's number, as the user knows it."""
        return self.atlas.numbers_of(self.events) if self.atlas else self.events.ids

    def searched(self, events: Events) -> pd.DataFrame:
        """The columns that a hunt is given. Beside a user's score, the others only describe what passes."""
        return events.features if self.score is None else events.features[[self.score]]


def atlas_among(given: Any) -> Store | None:
    """The atlas, if that is the input. The bare name `dijets` is the shipped sample, and not its atlas."""
    if isinstance(given, Store):
        return given
    names = file_names(given)
    found = [name for name in names if (name != SHIPPED or Path(name).exists()) and find_atlas(name)]
    if found and len(names) > 1:
        raise JetlensError(f"{found[0]} is an atlas, which is searched alone. Build all the inputs into one.")
    return Store.open(found[0]) if found else None


def read_input(
    given: Any,
    mass: str | None = None,
    features: Sequence[str] | None = None,
    *,
    score: str | None = None,
    jet: str | None = None,
    samples: Sequence[str] = (),
    cuts: Sequence[str] = (),
    of_jets: Sequence[str] = LHCO,
) -> Input:
    if jet is not None and score is None:
        raise JetlensError("--jet says which jet's score counts. Give --score NAME, or leave it out.")
    store = atlas_among(given)
    if store is None:
        if samples or jet:
            raise JetlensError("--sample and --jet need an atlas. Make one with `jetlens build`.")
        names, rows = file_names(given), _passing_rows(given, mass, cuts)
        events = read_events(given, mass, features if score is None else [score, *(features or [])], of_jets)
        events = events if rows is None else events[rows]
        if score is None:
            return Input(events, names)
        score = str(events.features.columns[0])
        return Input(_with_score(events, score, events.features[score].to_numpy()), names, score)
    atlas = AtlasEvents.of(store, mass)
    features = features or atlas.usual_features(of_jets)
    if not features and score is None:
        raise JetlensError(f"{store.name} has no observable besides {atlas.mass}. Add some, or give --score.")
    events = atlas.events(features, samples, cuts)
    if score is not None:
        events = _with_score(events, score, atlas.scores(score, jet or "either")[events.ids])
    return Input(events, file_names(given) or [store.name], score, atlas)


def _passing_rows(given: Any, mass: str | None, cuts: Sequence[str]) -> np.ndarray | None:
    def values(column: str) -> np.ndarray:
        return one_column(read_events(given, mass, [column]), column).to_numpy()

    if not cuts:
        return None
    rows = np.all([passing(Filter.parse(cut), values) for cut in cuts], axis=0)
    if not rows.any():
        raise JetlensError("No event is left. Loosen --where.")
    return rows


def _with_score(events: Events, name: str, scores: np.ndarray) -> Events:
    """An event with no score stays in the spectrum, as the least anomalous."""
    finite = scores[np.isfinite(scores)]
    if not len(finite):
        raise JetlensError(f"None of these events has a score in {name!r}. Check what produced them.")
    missing = int(np.isnan(scores).sum())
    if missing:
        message = f"{missing:,} of {len(scores):,} events have no score in {name!r}. They get the lowest."
        warnings.warn(message, JetlensWarning, stacklevel=3)
    held = np.nan_to_num(scores, nan=finite.min(), neginf=finite.min(), posinf=finite.max())
    return replace(events, features=events.features.assign(**{name: held}))
