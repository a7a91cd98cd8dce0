"""Running a detector over an atlas, as it is or trained out of fold on the atlas's own background."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.scoring.adapters import Adapter, adapt
from jetlens.scoring.scores import store_scores
from jetlens.store.additions import check_free
from jetlens.store.columns import SCORE_PREFIX

if TYPE_CHECKING:
    from jetlens.store.store import Store

MAX_FOLDS = 100
MIN_TRAINING_JETS = 10


def score(
    atlas: Store,
    detector: Any,
    name: str | None,
    features: Sequence[str] | str | None = None,
    train: bool = False,
    folds: int = 5,
    max_train: int = 100_000,
    seed: int = 0,
    lower_is_anomalous: bool = False,
    overwrite: bool = False,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> str:
    name = (name or _default_name(detector, train)).removeprefix(SCORE_PREFIX)
    check_free(atlas, [SCORE_PREFIX + name], overwrite)
    adapter = adapt(atlas, detector, features, train, seed)
    origin = adapter.origin() | {"negated": lower_is_anomalous}
    fold, models = np.zeros(len(atlas), np.int8), [adapter]
    total = len(atlas) * (folds + 1 if train else 1)
    if train:
        fold, models = assign_folds(atlas.column("event"), folds, seed), []
        labels = atlas.labels
        usable, origin["trained_on"] = _training_jets(labels, adapter)
        origin |= {"folds": folds, "max_train": max_train, "seed": seed}
        for held_out in range(folds):
            on_progress(held_out * len(atlas), total)
            drawn = _draw(np.flatnonzero(usable & (fold != held_out)), labels, adapter, max_train, seed)
            models.append(adapter.fitted(adapter.inputs(drawn), labels[drawn] == 1))

    scores = np.full(len(atlas), np.nan)
    for rows in atlas.slices():
        inputs = adapter.inputs(rows)
        for number, model in enumerate(models):
            within = np.flatnonzero(fold[rows] == number)
            if len(within):
                scores[rows.start + within] = _checked(
                    model.scores(adapter.take(inputs, within)), len(within)
                )
        on_progress(total - len(atlas) + rows.stop, total)
    store_scores(atlas, {name: -scores if lower_is_anomalous else scores}, origin, overwrite)
    return name


def assign_folds(events: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Jets with the same event id share a fold, so that no model scores a jet whose partner it has seen.

    >>> fold = assign_folds(np.array([7, 7, 3, 3, 9, 9]), 3, 0)
    >>> sorted(fold[::2].tolist()), bool((fold[::2] == fold[1::2]).all())
    ([0, 1, 2], True)
    """
    codes, distinct = pd.factorize(events, use_na_sentinel=False)
    if not 2 <= folds <= min(len(distinct), MAX_FOLDS):
        raise JetlensError(
            f"Cannot make {folds} folds of {len(distinct):,} events. Use fewer, from 2 to {MAX_FOLDS}."
        )
    return (np.random.default_rng(seed).permutation(len(distinct)) % folds).astype(np.int8)[codes]


def _training_jets(labels: np.ndarray, adapter: Adapter) -> tuple[np.ndarray, str]:
    if adapter.supervised:
        return labels >= 0, "signal against background"
    return (labels == 0, "background") if (labels == 0).any() else (labels < 0, "unlabelled jets")


def _draw(rows: np.ndarray, labels: np.ndarray, adapter: Adapter, max_train: int, seed: int) -> np.ndarray:
    if max_train < MIN_TRAINING_JETS:
        raise JetlensError(f"--max-train must be at least {MIN_TRAINING_JETS}, not {max_train}.")
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:max_train])
    n_signal = np.count_nonzero(labels[rows] == 1)
    if len(rows) - n_signal < MIN_TRAINING_JETS or (adapter.supervised and n_signal < 2):
        needs = "signal and background" if adapter.supervised else "background or unlabelled jets"
        raise JetlensError(
            f"A fold has {len(rows) - n_signal:,} background and {n_signal:,} signal jets to train on. "
            f"This detector needs {needs}: build the atlas with more, each with its role."
        )
    return rows


def _checked(returned: Any, n_jets: int) -> np.ndarray:
    scores = np.asarray(returned)
    if scores.shape not in ((n_jets,), (n_jets, 1)) or scores.dtype.kind not in "biuf":
        raise JetlensError(
            f"The detector gave {scores.dtype} values of shape {scores.shape} for {n_jets:,} jets. "
            "It must give one number for each."
        )
    return scores.reshape(-1)


def _default_name(detector: Any, train: bool) -> str:
    if isinstance(detector, str | os.PathLike):
        return Path(detector).name + ("_trained" if train else "")
    name = getattr(detector, "__name__", type(detector).__name__)
    if not name.isidentifier():
        raise JetlensError("This detector needs a name, as in atlas.score(detector, name='mine').")
    return name.lower()
