"""Who is on a card: up to four detectors, each with one training or several."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.cards.results import MAX_DETECTORS
from jetlens.detectors.network.network import Network
from jetlens.errors import JetlensError
from jetlens.store.columns import SCORE_PREFIX

MAX_TRAININGS = 50
# Such a file is no table of scores, and `Atlas.score` says what to do with it.
_MODELS = (".onnx", ".pt", ".pth", ".pkl", ".pickle", ".joblib", ".keras")


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores that were computed elsewhere, and the column that holds them, if it is named."""

    given: Any
    column: str | None = None


def entrants(detector: Any, scores: Any, name: str | None, columns: Any) -> dict[str, list[Any]]:
    """The trainings of each detector, by its name. Several `columns` of one table are trainings too."""
    if (detector is None) == (scores is None):
        raise JetlensError(
            "Give either the detector or its scores. For several detectors, give a dictionary of them."
        )
    if scores is not None:
        given = {name or "": [Scores(each) for each in _trainings(scores)]}
    else:
        named = detector if isinstance(detector, Mapping) else {name or "": detector}
        given = {str(key): [_marked(each) for each in _trainings(value)] for key, value in named.items()}
    if not 1 <= len(given) <= MAX_DETECTORS:
        raise JetlensError(f"A card holds 1 to {MAX_DETECTORS} detectors, not {len(given)}.")
    if columns is not None and not any(
        isinstance(each, Scores) for listed in given.values() for each in listed
    ):
        raise JetlensError("--column describes a table of scores. Give it as --scores.")
    found = {}
    for key, listed in given.items():
        trainings = [each for training in listed for each in _by_column(training, columns)]
        if not 1 <= len(trainings) <= MAX_TRAININGS:
            raise JetlensError(f"A detector has 1 to {MAX_TRAININGS} trainings, not {len(trainings)}.")
        found[key or _default_name(trainings[0])] = trainings
    return found


def from_text(
    detectors: Sequence[str],
    networks: Sequence[str],
    scores: Sequence[str],
    name: str | None,
    network_of: Callable[[Path], Network | None],
) -> dict[str, list[Any]]:
    """The command line's entries, each a detector as [NAME=]TRAINING,TRAINING. Users' own come first."""
    if not (detectors or networks or scores):
        raise JetlensError(
            "Give one of --detector NAME, --onnx FILE and --scores FILE, or saved cards to rank."
        )
    given: list[tuple[str, list[Any]]] = []
    for key, files in map(split_entry, networks):
        given.append((key, [network_of(Path(each)) for each in files]))
    for key, files in map(split_entry, scores):
        given.append((key, [Scores(Path(each)) for each in files]))
    given += map(split_entry, detectors)
    found: dict[str, list[Any]] = {}
    for key, trainings in given:
        key = key or (name if len(given) == 1 else None) or _default_name(trainings[0])
        if key in found:
            raise JetlensError(f"Two detectors are called {key!r}. Name them, as in --scores first=a.csv.")
        found[key] = trainings
    return found


def files_of(training: Any) -> list[Path]:
    """The files and folders that a training is read from."""
    given = training.given if isinstance(training, Scores) else training
    if isinstance(given, Network):
        return list(given.files)
    return [Path(given).expanduser()] if isinstance(given, str | os.PathLike) else []


def split_entry(entry: str) -> tuple[str, list[Any]]:
    """The name and the trainings of [NAME=]A,B. A file's own name may hold a comma or an equals sign."""
    if _exists(entry):
        return "", [entry]
    name, _, listed = entry.partition("=") if "=" in entry else ("", "", entry)
    trainings = [listed] if _exists(listed) else [each.strip() for each in listed.split(",")]
    if not all(trainings):
        raise JetlensError(f"Cannot use {entry!r}. Write a detector as FILE, or as NAME=FILE,FILE.")
    return name.strip(), trainings


def _exists(text: str) -> bool:
    return os.path.exists(text)  # noqa: PTH110  Path.exists raises on a long list, as too long a name


def _trainings(given: Any) -> list[Any]:
    """A list holds trainings, unless it holds a score for each jet."""
    if not isinstance(given, list | tuple):
        return [given]
    if given and isinstance(given[0], int | float | np.number | None):
        return [np.array(given, float)]
    is_column = len(given) > MAX_TRAININGS and isinstance(given[0], list | tuple | np.ndarray)
    return [np.array(given)] if is_column and len(given[0]) == 1 else list(given)


def _marked(training: Any) -> Any:
    if isinstance(training, np.ndarray | pd.Series | pd.DataFrame | list):
        return Scores(training)
    if isinstance(training, str | os.PathLike):
        path = Path(training).expanduser()
        if path.is_file() and path.suffix.lower() not in ("", *_MODELS):
            return Scores(training)
    return training


def _by_column(training: Any, columns: Any) -> list[Any]:
    if columns is None or not isinstance(training, Scores):
        return [training]
    return [Scores(training.given, each) for each in ([columns] if isinstance(columns, str) else columns)]


def _default_name(training: Any) -> str:
    if isinstance(training, Scores):
        return Path(training.given).stem if isinstance(training.given, str | os.PathLike) else "your detector"
    if isinstance(training, str | os.PathLike):
        return Path(training).name.removeprefix(SCORE_PREFIX)
    if isinstance(training, Network):
        return training.model.name
    return getattr(training, "__name__", type(training).__name__)
