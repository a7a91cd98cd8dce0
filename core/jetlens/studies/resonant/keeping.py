"""What is kept of a hunt beside its tests: the features of the events that pass, and its scores."""

import os

import numpy as np
import pandas as pd

import jetlens_pretrained as pretrained
from jetlens.detectors.resonant.hunt import Hunt, Search
from jetlens.errors import JetlensError
from jetlens.io.dijets import Events
from jetlens.search.stored import QUANTILES, hunt_names
from jetlens.store.additions import add_columns, check_free
from jetlens.store.columns import SCORE_PREFIX
from jetlens.studies import stored
from jetlens.studies.resonant.atlas_events import AtlasEvents
from jetlens.studies.stored import Result


def with_features(result: Result, found: Hunt, events: Events) -> Result:
    """The result, and for each cut the quantiles of every feature among the window's events that pass it."""
    windows = [
        window | {"cuts": [cut | {"quantiles": _quantiles(search, cut, events)} for cut in window["cuts"]]}
        for window, search in zip(result["windows"], found.searches, strict=True)
    ]
    return result | {"described": list(events.features), "windows": windows}


def _quantiles(search: Search, cut: Result, events: Events) -> np.ndarray:
    low, high = search.window
    passed = (events.masses >= low) & (events.masses < high) & (search.ranks < cut["efficiency"])
    values: pd.DataFrame = events.features[passed].replace([np.inf, -np.inf], np.nan)
    return values.quantile(list(QUANTILES)).to_numpy().T


def check_room(atlas: AtlasEvents | None, name: str, overwrite: bool) -> None:
    """Call this before the training, which would otherwise be refused only at its end."""
    if atlas is None:
        raise JetlensError("--store needs an atlas as the input. Make one with `jetlens build`.")
    store, column = atlas.store, SCORE_PREFIX + name
    if store.path.is_relative_to(pretrained.ATLASES.resolve()):
        raise JetlensError(f"{store.name} ships with jetlens and is never changed. Hunt in a copy of it.")
    check_free(store, [column], overwrite)
    if name in store.detectors and name not in hunt_names(store):
        raise JetlensError(
            f"{column} is a detector's score, which a hunt never replaces. Choose another name."
        )
    if not os.access(store.path, os.W_OK):
        raise JetlensError(f"Cannot write to {store.path}. Hunt in a copy of it, or leave out --store.")


def store_hunt(
    atlas: AtlasEvents, name: str, events: Events, found: Hunt, result: Result, overwrite: bool
) -> list[str]:
    """Add the best window's score to the atlas, with the hunt as its origin. Returns the new columns.

    Each fold's model has its own scale, so the score that is stored is the share of its fold that an event
    outranks. A threshold of 0.99 is then exactly the hunt's cut at 1%.
    """
    search, scores = found.best[0], np.full(len(atlas.rows), np.nan)
    scores[events.ids] = 1 - search.ranks
    columns = {SCORE_PREFIX + name: atlas.for_jets(scores), **atlas.missing_columns()}
    hunt = stored.plain({"format_version": stored.FORMAT_VERSION, **result})
    # These select jets, so they keep every digit.
    for window, each in zip(hunt["windows"], found.searches, strict=True):
        window["window"] = list(map(float, each.window))
    hunt["best"]["window"] = list(map(float, search.window))
    origin = "hunt in {} from {:g} to {:g}".format(atlas.mass, *search.window)
    entry = {"origin": origin, "hunt": hunt | {"column": atlas.mass, "jets": atlas.rows.shape[1]}}
    add_columns(atlas.store, columns, overwrite, {name: entry})
    return list(columns)
