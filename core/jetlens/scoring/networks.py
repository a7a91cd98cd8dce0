"""Streaming an atlas through a user's network, and storing all that one pass gives."""

import copy
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from jetlens.detectors.network.network import Network, identity, running
from jetlens.detectors.network.passes import Pass
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.scoring.latent import LatentVectors
from jetlens.scoring.pieces import Piece, over_atlas, split
from jetlens.scoring.resuming import Checkpoints
from jetlens.scoring.truncation import read_jets, require_particles, warn_if_it_matters
from jetlens.store.additions import add_columns, check_free
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Progress, Store

# The jets that are in memory at once, and that make one task for a worker.
PIECE = 4096


def score_with_network(
    atlas: Store,
    network: Network,
    name: str,
    negate: bool,
    workers: int,
    scheduler: Any,
    overwrite: bool,
    on_progress: Progress,
) -> str:
    """Add the network's scores, and the map of its latent vectors. Returns the name of the first score."""
    names = list(network.score_names(name).values())
    check_free(atlas, [SCORE_PREFIX + each for each in names], overwrite)
    described = network.describe() | {"negated": negate}
    rules = zip(names, network.scores.values(), strict=True)
    origins = {each: described | {"score": repr(rule)} for each, rule in rules}
    scores = np.empty((len(names), len(atlas)))
    with (
        closing(LatentVectors(atlas, name, overwrite)) as latent,
        closing(_answers(atlas, network, None, workers, scheduler, on_progress)) as pieces,
    ):
        for places, answers in pieces:
            scores[:, places] = answers[:, : len(names)].T * (-1 if negate else 1)
            if network.latent is not None:
                latent.write(places.start, answers[:, len(names) :])
        columns = {SCORE_PREFIX + each: values for each, values in zip(names, scores, strict=True)}
        if network.latent is None:
            add_columns(atlas, columns, overwrite, origins)
        else:
            latent.store_with(columns, origins)
    return names[0]


def compute(
    atlas: Store,
    network: Network,
    rows: np.ndarray | None,
    workers: int,
    scheduler: Any,
    on_progress: Progress,
) -> tuple[np.ndarray, dict[str, Any]]:
    """The network's only score for the jets at `rows`, and its origin."""
    if len(network.scores) > 1:
        raise JetlensError(
            f"One score is needed, and this network gives {len(network.scores)}. Choose its classes with "
            "--class, or with score= in Python."
        )
    network = copy.copy(network)
    network.latent = None
    origin = network.describe() | {"score": repr(*network.scores.values())}
    scores = np.empty(len(atlas) if rows is None else len(rows))
    with closing(_answers(atlas, network, rows, workers, scheduler, on_progress)) as pieces:
        for places, answers in pieces:
            scores[places] = answers[:, 0]
    return scores, origin


def _answers(
    atlas: Store,
    network: Network,
    rows: np.ndarray | None,
    workers: int,
    scheduler: Any,
    on_progress: Progress,
) -> Generator[tuple[slice, np.ndarray], None, None]:
    """For each piece of the jets, its places, and a row of scores and latent vector for each jet."""
    require_particles(atlas, network.particles)
    pieces, total = split(atlas, rows, PIECE), len(atlas) if rows is None else len(rows)
    checkpoints, done = Checkpoints(identity(network), total), 0

    def on_done(count: int) -> None:
        nonlocal done
        done += count
        on_progress(done, total)

    def all_answers(jets: Jets) -> np.ndarray:
        result = network.run(jets)
        return np.column_stack([*result.scores.values(), *([] if result.latent is None else [result.latent])])

    on_done(0)
    if workers == 1 and scheduler is None:
        with running(network) as started:
            for piece in pieces:
                yield piece.places, _complete(atlas, started, checkpoints, piece, on_done)
    else:
        job = (network, checkpoints)
        with closing(over_atlas(_on_worker, atlas, job, pieces, workers, scheduler)) as results:
            for places, answers in results:
                yield places, answers
                on_done(len(answers))
    checkpoints.clear()
    warn_if_it_matters(atlas, atlas.observables, all_answers)


def _on_worker(atlas: Store, job: tuple[Network, Checkpoints], piece: Piece) -> tuple[slice, np.ndarray]:
    network, checkpoints = job
    # A worker's threads share the network, and one that finishes would put it back in training mode.
    with running(copy.deepcopy(network)) as started:
        return piece.places, _complete(atlas, started, checkpoints, piece, lambda count: None)


def _complete(
    atlas: Store, started: Pass, checkpoints: Checkpoints, piece: Piece, on_done: Callable[[int], None]
) -> np.ndarray:
    jets, numbers = read_jets(atlas, piece.rows, atlas.observables), atlas.row_numbers(piece.rows)

    def answers(wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        positions = np.flatnonzero(wanted)
        for rows, found in started.over(jets if wanted.all() else jets[positions], numbers[positions]):
            yield positions[rows], found

    return checkpoints.complete(jets, answers, on_done)
