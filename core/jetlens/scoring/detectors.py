"""Running any detector over an atlas, a piece at a time, and storing its scores."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from jetlens.detectors.network.fingerprint import fingerprint
from jetlens.detectors.network.network import Network
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.scoring import cluster, networks, suitability
from jetlens.scoring.adapters import Adapter, FunctionOfJets, OwnDetector, adapt
from jetlens.scoring.pieces import Piece, over_atlas, sample_of, split
from jetlens.scoring.progress import reporting
from jetlens.scoring.resuming import Checkpoints
from jetlens.scoring.scores import store_scores
from jetlens.scoring.training import Training, train_out_of_fold
from jetlens.scoring.truncation import require_masses, warn_if_it_matters
from jetlens.store.additions import check_free
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Progress, Rows, Store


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
    """See `Atlas.score`. Nothing is written to the atlas until every jet has its score."""
    _check_options(detector, features, training, device, workers, scheduler)
    name = (name or _default_name(detector, training is not None)).removeprefix(SCORE_PREFIX)
    with reporting(on_progress, "Scoring") as report:
        if isinstance(detector, Network):
            return networks.score_with_network(
                atlas, detector.on(device), name, lower_is_anomalous, workers, scheduler, overwrite, report
            )
        check_free(atlas, [SCORE_PREFIX + name], overwrite)
        scores, origin = _run(atlas, detector, None, features, training, workers, scheduler, report)
    origin["negated"] = lower_is_anomalous
    store_scores(atlas, {name: -scores if lower_is_anomalous else scores}, origin, overwrite)
    return name


def compute(
    atlas: Store,
    detector: Any,
    rows: Rows = None,
    *,
    features: Sequence[str] | str | None = None,
    training: Training | None = None,
    device: str | None = None,
    workers: int = 1,
    scheduler: Any = None,
    on_progress: Progress | None = None,
) -> tuple[np.ndarray, dict[str, Any]]:
    """As `score`, but it returns the scores of the jets at `rows`, with their origin, and stores nothing."""
    _check_options(detector, features, training, device, workers, scheduler)
    numbers = None if rows is None else atlas.row_numbers(rows)
    with reporting(on_progress, "Scoring") as report:
        if isinstance(detector, Network):
            return networks.compute(atlas, detector.on(device), numbers, workers, scheduler, report)
        return _run(atlas, detector, numbers, features, training, workers, scheduler, report)


def _check_options(
    detector: Any, features: Any, training: Training | None, device: str | None, workers: int, scheduler: Any
) -> None:
    cluster.check_cluster(workers, scheduler)
    if isinstance(detector, Network) and (training or features is not None):
        raise JetlensError("A Network is trained and has its own inputs. Leave out train and features.")
    if device is not None and not isinstance(detector, Network):
        raise JetlensError("Only a network runs on a chosen device. Leave out --device.")


def _run(
    atlas: Store,
    detector: Any,
    rows: np.ndarray | None,
    features: Sequence[str] | str | None,
    training: Training | None,
    workers: int,
    scheduler: Any,
    report: Progress,
) -> tuple[np.ndarray, dict[str, Any]]:
    """The scores, and where they came from. Training one fold counts as much work as scoring the atlas."""
    adapter = adapt(atlas, detector, features, bool(training), training.seed if training else 0)
    if isinstance(adapter, FunctionOfJets) and not isinstance(adapter, OwnDetector):
        require_masses(atlas, adapter.features, adapter.scores)
    scores = np.full(len(atlas) if rows is None else len(rows), np.nan)
    done = len(atlas) * training.folds if training else 0
    total = done + len(scores)

    def on_fold(number: int) -> None:
        report(number * len(atlas), total)

    fold, models, origin = np.zeros(len(atlas), np.int8), [adapter], adapter.origin()
    if training:
        fold, models, about = train_out_of_fold(atlas, adapter, training, on_fold)
        origin |= about
    elif isinstance(detector, str) and detector in suitability.TRAINED_PT:
        origin |= _unfitness(atlas, detector)
    report(done, total)
    pieces = [(piece, fold[piece.rows]) for piece in split(atlas, rows, adapter.piece)]
    # A lone piece is either done or not begun, so there is nothing to resume.
    identity = fingerprint(models, with_code=True)[0] if len(pieces) > 1 else None
    checkpoints = Checkpoints(identity, len(scores))
    job = (models, checkpoints)
    with closing(over_atlas(_score_piece, atlas, job, pieces, workers, scheduler)) as results:
        for places, values in results:
            scores[places] = values
            done += len(values)
            report(done, total)
    checkpoints.clear()
    if isinstance(adapter, FunctionOfJets):
        warn_if_it_matters(atlas, adapter.features, models[0].scores)
    return scores, origin


def _unfitness(atlas: Store, shipped_name: str) -> dict[str, str]:
    """What the score's record should say if a shipped detector was not made for these jets."""
    found = suitability.tally(sample_of(atlas))
    reason = suitability.why_detector_is_unfit(shipped_name, found)
    if not reason:
        return {}
    message = f"The scores of the shipped {shipped_name} are not the standard ones. {reason}"
    if suitability.is_far_off(shipped_name, found):
        warnings.warn(message, JetlensWarning, stacklevel=5)
    else:
        logging.getLogger(__name__).info(message)
    return {"unfit": reason}


def _score_piece(
    atlas: Store, job: tuple[list[Adapter], Checkpoints], task: tuple[Piece, np.ndarray]
) -> tuple[slice, np.ndarray]:
    (models, checkpoints), (piece, fold) = job, task
    inputs = models[0].inputs(atlas, piece.rows)

    def answers(wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for number in np.unique(fold[wanted]):
            chosen = wanted & (fold == number)
            yield np.flatnonzero(chosen), models[number].scores(inputs[chosen])[:, None]

    return piece.places, checkpoints.complete(inputs, answers)[:, 0]


def _default_name(detector: Any, train: bool) -> str:
    if isinstance(detector, str | os.PathLike):
        return Path(detector).name + ("_trained" if train else "")
    if isinstance(detector, Network):
        return detector.model.name.lower()
    name = getattr(detector, "__name__", type(detector).__name__)
    if not name.isidentifier():
        raise JetlensError("This detector needs a name, as in atlas.score(detector, name='mine').")
    return name.lower()
