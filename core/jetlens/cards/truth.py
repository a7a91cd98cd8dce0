"""Keeping the probes' truth from a detector, and telling when one was given it all the same."""

import functools
from collections.abc import Callable
from typing import Any

from jetlens.io.vocabulary import is_bookkeeping
from jetlens.jets.container import Jets
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Store


def truth_among(features: Any) -> list[str]:
    """Ids count as truth, since they tell the samples apart. A manifest may hold anything as `features`."""
    names = features if isinstance(features, list) else [features]
    return [name for name in names if isinstance(name, str) and is_bookkeeping(name)]


def fair_features(store: Store) -> list[str]:
    """What `Atlas.score` gives a function, less the truth."""
    observables = [name for name in store.observables if not is_bookkeeping(name)]
    coordinates = [column for name in store.maps for column in store.embeddings[name].columns]
    return [*observables, *coordinates, *(SCORE_PREFIX + name for name in store.detectors)]


def blinded(function: Callable[[Jets], Any]) -> Callable[[Jets], Any]:
    """A function of `Jets` that finds no truth among their columns."""

    @functools.wraps(function, updated=())
    def blind(jets: Jets) -> Any:
        return function(jets.with_columns(jets.columns.drop(columns=truth_among(list(jets.columns)))))

    blind.__name__ = getattr(function, "__name__", type(function).__name__)
    return blind
