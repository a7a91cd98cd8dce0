"""One training's scores on a card's jets, where they came from, and a way to run it on other jets."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import jetlens_pretrained as pretrained
from jetlens import stored_model
from jetlens.cards.entrants import Scores
from jetlens.cards.probes import Probes, sha256
from jetlens.cards.references import is_shipped
from jetlens.cards.truth import blinded, fair_features, truth_among
from jetlens.detectors.jet import registry
from jetlens.detectors.network.network import Network
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.scoring import training as folding
from jetlens.scoring.adapters import JETS, Adapter, FunctionOfJets, adapt
from jetlens.scoring.detectors import compute
from jetlens.scoring.estimators import is_estimator
from jetlens.scoring.scores import joined_scores
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Progress, Store

_JOINING = ("on", "per", "allow_missing", "tree")
_FOLDING = ("folds", "max_train", "seed", "weighted")
_RUNNING = ("features", "train", "device", "workers", "scheduler", *_FOLDING)


class CannotRun(JetlensError):
    """A detector cannot be run on other jets. The card is made all the same, and gives the reason."""


@dataclass(frozen=True, eq=False)
class Training:
    """`run` takes jets that have their observables as columns. If it is None, `why_not_run` says why."""

    scores: np.ndarray
    origin: dict[str, Any]
    run: Callable[[Jets], np.ndarray] | None = None
    why_not_run: str = ""
    stored_as: str | None = None


@dataclass(frozen=True, eq=False)
class Scoring:
    """How the detectors of one card are scored. `options` are those of `Atlas.score` and `add_scores`."""

    probes: Probes
    negate: bool
    options: dict[str, Any]
    on_progress: Progress | None

    def check(self, entrants: dict[str, list[Any]]) -> None:
        """Refuse a wrong option or name before the first detector runs."""
        given = [each for trainings in entrants.values() for each in trainings]
        is_table = [isinstance(each, Scores) for each in given]
        for option in self.options:
            if option not in (*_JOINING, *_RUNNING):
                raise JetlensError(f"A card has no option {option!r}. See help(jetlens.card).")
            if option in _JOINING and not any(is_table):
                raise JetlensError(f"The option {option} describes a table of scores. Give it as --scores.")
            if option in _RUNNING and all(is_table):
                raise JetlensError(f"The option {option} is for a detector that runs here, not for scores.")
        if self.options.get("device") and not any(isinstance(each, Network) for each in given):
            raise JetlensError("Only a network runs on a chosen device. Leave out --device.")
        for each in given:
            stored = self._stored_name(each)
            if self.negate and len(entrants) > 1 and stored and not self._is_users_own(stored):
                raise JetlensError(
                    f"--lower-is-anomalous would negate {stored} too. Negate your own scores beforehand."
                )
            if isinstance(each, Network) and len(each.scores) > 1:
                raise JetlensError(
                    f"A detector on a card is one score, and this network gives {len(each.scores)}. Choose "
                    "its classes with --class, or with score= in Python."
                )

    def of(self, given: Any) -> Training:
        store, rows, stored = self.probes.store, self.probes.rows, self._stored_name(given)
        model, why_not = None, "Its scores were computed elsewhere, so it cannot be run on other jets."
        if isinstance(given, Scores):
            found, origin = joined_scores(
                store, given.given, "scores", given.column, **self._chosen(_JOINING)
            )
            scores = found["scores"][rows]
            origin = origin | ({"column": given.column} if given.column else {})
        elif stored:
            scores, origin = (
                self.probes.column(SCORE_PREFIX + stored),
                store.manifest.detectors[stored].to_dict(),
            )
            model = pretrained.DETECTORS / stored if is_shipped(store, stored) else None
            why_not = f"Only its scores are stored in {store.name}, so it cannot be run on other jets."
        else:
            scores, origin = self._computed(given)
            model = None if self.options.get("train") else given
            why_not = "It was trained in folds, and the models were not kept."
        if np.isnan(scores).all():
            raise JetlensError("Every score is NaN or empty. Check what produced them.")
        scores = (-1 if self.negate else 1) * np.asarray(scores, float)
        origin = {key: value for key, value in origin.items() if key not in ("n_nan", "hunt")}
        origin["negated"] = self.negate != origin.get("negated", False)
        origin |= _hashes(model, scores)
        truth = truth_among(origin.get("features"))
        if truth:
            origin["truth"] = truth
        return Training(scores, origin, None if model is None else _Runner(self, model), why_not, stored)

    def with_features(self, detector: Any) -> tuple[Any, list[str] | str | None]:
        """The detector as it is run, and its features. A function gets no truth that was not named."""
        features = self.options.get("features")
        if features is not None and not isinstance(features, str):
            features = list(features)
        if not _is_function(detector):
            return detector, features
        if features == JETS:
            return blinded(detector), features
        return detector, features or fair_features(self.probes.store)

    def _computed(self, given: Any) -> tuple[np.ndarray, dict[str, Any]]:
        store, rows = self.probes.store, self.probes.rows
        detector, features = self.with_features(given)
        try:
            scores, origin = compute(
                store,
                detector,
                None if len(rows) == len(store) else rows,
                features=features,
                training=folding.Training(**self._chosen(_FOLDING)) if self.options.get("train") else None,
                device=self.options.get("device") if isinstance(detector, Network) else None,
                on_progress=self.on_progress,
                **self._chosen(("workers", "scheduler")),
            )
        except (KeyError, AttributeError) as error:
            asked = [name for name in truth_among(list(store.observables)) if repr(name) in str(error)]
            if not asked:
                raise
            raise JetlensError(
                f"The detector reads {asked[0]}, which is truth, and a card keeps that from it. Leave it "
                "out, or name it in features= for a card that is not standard."
            ) from error
        if _is_function(given) and truth_among(features):
            origin["features"] = features
        return scores, origin

    def _is_users_own(self, stored: str) -> bool:
        store = self.probes.store
        return not (is_shipped(store, stored) or store.manifest.detectors[stored].credit)

    def _chosen(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: self.options[name] for name in names if name in self.options}

    def _stored_name(self, detector: Any) -> str | None:
        """A name stands for the atlas's score of that name. A folder with that name is written as ./name."""
        if not isinstance(detector, str) or self.options.get("train"):
            return None
        store, name = self.probes.store, detector.removeprefix(SCORE_PREFIX)
        if name in store.detectors or not (name in registry.CLASSES or Path(detector).expanduser().exists()):
            return store.find(name, store.detectors, "detector")
        return None


@dataclass(frozen=True, eq=False)
class _Runner:
    scoring: Scoring
    model: Any

    def __call__(self, jets: Jets) -> np.ndarray:
        try:
            if isinstance(self.model, Network):
                scores = self.model.on(self.scoring.options.get("device")).score_samples(jets)
            elif isinstance(self._adapter, FunctionOfJets):
                scores = self._adapter.scores(jets)
            else:
                known = [name for name in self._adapter.features if name in jets.columns]
                scores = self._adapter.scores(jets.columns[known])
        except JetlensError as error:
            raise CannotRun(str(error)) from None
        except (LookupError, AttributeError, ValueError) as error:
            # It ran on the atlas, so it asks for what only that has, such as a map or another score.
            raise CannotRun(
                f"It needs more than a jet's particles and standard observables: {error}"
            ) from None
        return -scores if self.scoring.negate else scores

    @cached_property
    def _adapter(self) -> Adapter:
        store: Store = self.scoring.probes.store
        return adapt(store, *self.scoring.with_features(self.model))


def _is_function(detector: Any) -> bool:
    return callable(detector) and not (isinstance(detector, type | Network) or is_estimator(detector))


def _hashes(model: Any, scores: np.ndarray) -> dict[str, str]:
    """Of a shipped or saved detector's files, and of the scores, which is all that is known of some."""
    found = {"scores_sha256": sha256(scores.astype("<f8").tobytes())}
    if isinstance(model, str | os.PathLike):
        folder = stored_model.locate(os.fspath(model), pretrained.DETECTORS)
        found["sha256"] = sha256(
            b"".join(each.read_bytes() for each in sorted(folder.iterdir()) if each.is_file())
        )
    return found
