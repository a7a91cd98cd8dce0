"""Running any detector over an atlas, a piece at a time, and storing its scores."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from jetlens.detectors.network.network import Network
from jetlens.errors import JetlensError
from jetlens.scoring import cluster
from jetlens.scoring.adapters import Adapter, FunctionOfJets, adapt
from jetlens.scoring.networks import score_with_network
from jetlens.scoring.pieces import over_atlas
from jetlens.scoring.scores import store_scores
from jetlens.scoring.training import Training, train_out_of_fold
from jetlens.scoring.truncation import warn_if_it_matters
from jetlens.store.additions import check_free
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Progress, Store

_QUIET_SECONDS = 3


def score(
    atlas: Store,
    detector: Any,
    name: str | None,
    *,
    features: Sequence[str] | str | None = None,
    training: Training | None = None,
    lower_is_anomalous: bool = False,
    device: str | None = None,
    workers: int = 1,
    scheduler: Any = None,
    overwrite: bool = False,
    on_progress: Progress | None = lambda done, total: None,
) -> str:
    """See `Atlas.score`. Nothing is written until every jet has its score."""
    cluster.check_cluster(workers, scheduler)
    name = (name or _default_name(detector, training is not None)).removeprefix(SCORE_PREFIX)
    with _progress(on_progress) as report:
        if isinstance(detector, Network):
            if training or features is not None:
                raise JetlensError(
                    "A Network is trained and has its own inputs. Leave out train and features."
                )
            network = detector.on(device)
            return score_with_network(
                atlas, network, name, lower_is_anomalous, workers, scheduler, overwrite, report
            )
        if device is not None:
            raise JetlensError("Only a network runs on a chosen device. Leave out --device.")
        check_free(atlas, [SCORE_PREFIX + name], overwrite)
        adapter = adapt(atlas, detector, features, bool(training), training.seed if training else 0)
        scores, origin = _run(atlas, adapter, training, workers, scheduler, report)
    origin["negated"] = lower_is_anomalous
    store_scores(atlas, {name: -scores if lower_is_anomalous else scores}, origin, overwrite)
    return name


def _run(
    atlas: Store, adapter: Adapter, training: Training | None, workers: int, scheduler: Any, report: Progress
) -> tuple[np.ndarray, dict[str, Any]]:
    """The scores, and where they came from. Training one fold counts as much work as scoring the atlas."""
    done = len(atlas) * training.folds if training else 0
    total = done + len(atlas)
    fold, models, origin = np.zeros(len(atlas), np.int8), [adapter], adapter.origin()
    if training:
        fold, models, about = train_out_of_fold(
            atlas, adapter, training, lambda number: report(number * len(atlas), total)
        )
        origin |= about
    scores = np.full(len(atlas), np.nan)
    pieces = [(rows, fold[rows]) for rows in atlas.slices()]
    with closing(over_atlas(_score_piece, atlas, models, pieces, workers, scheduler)) as results:
        for rows, values in results:
            scores[rows] = values
            done += len(values)
            report(done, total)
    if isinstance(adapter, FunctionOfJets):
        warn_if_it_matters(atlas, adapter.features, models[0].scores)
    return scores, origin


def _score_piece(
    atlas: Store, models: list[Adapter], piece: tuple[slice, np.ndarray]
) -> tuple[slice, np.ndarray]:
    rows, fold = piece
    inputs, scores = models[0].inputs(atlas, rows), np.full(len(fold), np.nan)
    for number in np.unique(fold):
        scores[fold == number] = models[number].scores(inputs[fold == number])
    return rows, scores


@contextmanager
def _progress(given: Progress | None) -> Iterator[Progress]:
    """The caller's own function, or else a bar that appears once the work has taken a while."""
    if given is not None:
        yield given
        return
    layout = "Scoring: {percentage:3.0f}% |{bar}| {remaining} left"
    with tqdm(bar_format=layout, delay=_QUIET_SECONDS, mininterval=1) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report


def _default_name(detector: Any, train: bool) -> str:
    if isinstance(detector, str | os.PathLike):
        return Path(detector).name + ("_trained" if train else "")
    if isinstance(detector, Network):
        return detector.model.name.lower()
    name = getattr(detector, "__name__", type(detector).__name__)
    if not name.isidentifier():
        raise JetlensError("This detector needs a name, as in atlas.score(detector, name='mine').")
    return name.lower()
