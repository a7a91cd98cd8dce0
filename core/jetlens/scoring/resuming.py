"""Keeping the scores of an unfinished run, so that the same run can go on where it stopped.

They wait in the user's cache folder, since the atlas may be read-only or a copy that an interruption deletes.
A file is named by the hashes of the detector and of the very jets, and some of its scores are computed again
before any is believed. It is only a cache: a run goes on without it if it cannot be read or written.
"""

import shutil
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs
import xxhash

from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.jets.container import Jets

# Given a mask of the jets to score, it yields the positions of some of them and a row of numbers for each.
Answers = Callable[[np.ndarray], Iterator[tuple[np.ndarray, np.ndarray]]]

SAVE_SECONDS = 2.0
_KEPT_SECONDS = 14 * 24 * 3600
_RECHECKED_JETS = 8
# Long latent vectors that come quickly would fill a home folder, and are cheaper to compute again.
_FREE_BYTES, _BYTES_PER_SECOND = 1 << 18, 1 << 20


class Checkpoints:
    """What the detector with this `identity` has done of `n_jets` jets. With none, nothing is kept."""

    def __init__(self, identity: str | None, n_jets: int):
        self._name = identity and f"{identity[:32]}-{n_jets}"

    def complete(
        self,
        inputs: Jets | pd.DataFrame,
        answers: Answers,
        on_done: Callable[[int], None] = lambda count: None,
    ) -> np.ndarray:
        """A row of numbers for each jet, of which `answers` computes those that no earlier run has left."""
        path = _root() / self._name / f"{_digest(inputs)}.npz" if self._name else None
        done, values = _earlier(path, len(inputs), answers)
        if done.any():
            on_done(int(done.sum()))
        started = saved = time.monotonic()
        is_saved = True
        try:
            for positions, found in answers(~done) if not done.all() else ():
                if not done.any():
                    values = np.zeros((len(inputs), found.shape[1]))
                values[positions], done[positions], is_saved = found, True, False
                if time.monotonic() - saved >= SAVE_SECONDS:
                    _save(path, done, values, time.monotonic() - started)
                    saved, is_saved = time.monotonic(), True
                on_done(len(positions))
        finally:
            if not is_saved:
                _save(path, done, values, time.monotonic() - started)
        return values

    def clear(self) -> None:
        """Delete what this run has kept, and what others gave up long ago."""
        with suppress(OSError):
            for folder in list(_root().iterdir()) if self._name else ():
                if folder.name == self._name or time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)


def _root() -> Path:
    return platformdirs.user_cache_path("jetlens") / "scoring"


def _digest(inputs: Jets | pd.DataFrame) -> str:
    table = inputs.columns if isinstance(inputs, Jets) else inputs
    arrays = {str(name): pd.util.hash_pandas_object(table[name], index=False).to_numpy() for name in table}
    if isinstance(inputs, Jets):
        arrays |= {f"particle {name}": values for name, values in inputs.fields.items()}
        arrays |= {" particles": inputs.particles, " offsets": inputs.offsets}
    digest = xxhash.xxh3_128(repr(list(arrays)).encode())
    for values in arrays.values():
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


def _earlier(path: Path | None, count: int, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """Which jets an earlier run has scored, and their numbers, if the detector still gives the same."""
    nothing = np.zeros(count, bool), np.empty((count, 0))
    if path is None:
        return nothing
    try:
        with path.open("rb") as file, np.load(file) as stored:
            done, values = stored["done"], stored["values"]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return nothing
    finished, rechecked = np.flatnonzero(done), np.zeros(count, bool)
    rechecked[finished[np.linspace(0, len(finished) - 1, _RECHECKED_JETS).astype(int)]] = True
    tolerance = 1e-4 * np.ma.filled(np.ma.masked_invalid(values[done]).std(axis=0), 0)
    try:
        for positions, found in answers(rechecked):
            kept = values[positions]
            if found.shape != kept.shape or not np.allclose(found, kept, 1e-5, tolerance, equal_nan=True):
                return nothing
    except JetlensError:
        return nothing
    return done, values


def _save(path: Path | None, done: np.ndarray, values: np.ndarray, seconds: float) -> None:
    if path is None or values.nbytes > _FREE_BYTES + _BYTES_PER_SECOND * seconds:
        return
    with suppress(OSError):
        # Scores may be of data that are still blinded.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as temporary:
            np.savez(temporary, done=done, values=values)
