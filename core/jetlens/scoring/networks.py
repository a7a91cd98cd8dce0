"""Streaming an atlas through a user's network, and storing all that one pass gives."""

import copy
from contextlib import closing
from typing import Any

import numpy as np

from jetlens.detectors.network.network import Network, NetworkResult
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.scoring.latent import LatentVectors
from jetlens.scoring.pieces import over_atlas
from jetlens.scoring.truncation import read_jets, require_particles, warn_if_it_matters
from jetlens.store.additions import add_columns, check_free
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Progress, Store

# The jets that are in memory at once, and that make one task for a Dask worker.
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
    names = network.score_names(name)
    check_free(atlas, [SCORE_PREFIX + each for each in names.values()], overwrite)
    _require_stored(atlas, network)
    described = network.describe() | {"negated": negate}
    origins = {names[key]: described | {"score": repr(rule)} for key, rule in network.scores.items()}
    scores = {key: np.empty(len(atlas)) for key in names}
    done = 0

    with closing(LatentVectors(atlas, name, overwrite)) as latent:

        def receive(first_row: int, result: NetworkResult) -> None:
            nonlocal done
            for key, values in result.scores.items():
                scores[key][first_row : first_row + len(values)] = -values if negate else values
            if result.latent is not None:
                latent.write(first_row, result.latent)
            done += len(result)
            on_progress(done, len(atlas))

        on_progress(0, len(atlas))
        if workers == 1 and scheduler is None:
            network.stream(
                (read_jets(atlas, rows, atlas.observables) for rows in atlas.slices(PIECE)), receive
            )
        else:
            pieces = list(atlas.slices(PIECE))
            with closing(over_atlas(_run_piece, atlas, network, pieces, workers, scheduler)) as results:
                for first_row, result in results:
                    receive(first_row, result)
        warn_if_it_matters(atlas, atlas.observables, lambda jets: _all_answers(network, jets))
        columns = {SCORE_PREFIX + names[key]: values for key, values in scores.items()}
        if network.latent is None:
            add_columns(atlas, columns, overwrite, origins)
        else:
            latent.store_with(columns, origins)
    return next(iter(names.values()))


def _require_stored(atlas: Store, network: Network) -> None:
    require_particles(atlas, network.particles)
    rounding = atlas.manifest.constituents and atlas.manifest.constituents.rounding
    entries = [each if isinstance(each, list | tuple) else [each] for each in network.inputs.values()]
    if rounding and rounding.massless and any("mass" in entry for entry in entries):
        raise JetlensError(
            f"The network needs each particle's mass, which the compact atlas {atlas.name} does not keep. "
            "Build the atlas without --compact, or leave it out of the inputs."
        )


def _run_piece(atlas: Store, network: Network, rows: slice) -> tuple[int, NetworkResult]:
    parts: list[NetworkResult] = []
    # A worker's threads share the network, and one that finishes would put it back in training mode.
    private = copy.deepcopy(network)
    private.stream(
        [read_jets(atlas, rows, atlas.observables)], lambda _, part: parts.append(part), rows.start
    )
    return rows.start, NetworkResult.concatenate(parts)


def _all_answers(network: Network, jets: Jets) -> np.ndarray:
    result = network.run(jets)
    return np.column_stack([*result.scores.values(), *([] if result.latent is None else [result.latent])])
