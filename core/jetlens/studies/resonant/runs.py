"""Running the fits of a study. Each is kept on disk, so a study resumes and its figures share them."""

import hashlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jetlens.detectors.resonant.decorrelation import Decorrelation, distance_correlation
from jetlens.errors import JetlensError
from jetlens.evaluation.roc import MIN_BACKGROUND_JETS, roc
from jetlens.files import replacing
from jetlens.measures.excess.study import EFFICIENCIES
from jetlens.search.events import Events
from jetlens.search.features import LHCO
from jetlens.studies import stored
from jetlens.studies.resonant import sample
from jetlens.studies.resonant.plan import COSTLY, PARTS, Setup, detector, effort_named
from jetlens.studies.stored import Result

_SCATTER_POINTS = 1500


class Study:
    """With `test` events, all of the sample's background is trained on. Without, a quarter is held out."""

    def __init__(self, events: Events, folder: Path, effort: str, test: Events | None = None):
        self.effort, self.effort_name, self.folder = effort_named(effort), effort.lower(), folder
        if self.effort.most_events is not None:
            events = events[
                np.sort(np.random.default_rng(0).permutation(len(events))[: self.effort.most_events])
            ]
        if self.effort.most_signal is not None:
            events = events[(events.labels != 1) | (np.cumsum(events.labels == 1) <= self.effort.most_signal)]
        self.events = events
        self.sample = sample.describe(events)
        self.test = None if test is None else sample.for_testing(test, events)
        self.test_sample = None if self.test is None else sample.describe(self.test)

    def runs(self, parts: Sequence[str], seeds: int | None = None) -> list[tuple[Setup, int]]:
        """Every (setup, seed) of some parts: seed by seed, so that any stop leaves whole figures."""
        if unknown := [part for part in parts if part not in PARTS]:
            raise JetlensError(f"Unknown part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
        setups = dict.fromkeys(setup for part in parts for setup in PARTS[part])
        cheap, costly = seeds or self.effort.seeds, seeds or self.effort.costly_seeds
        return [
            (setup, seed)
            for seed in range(cheap)
            for setup in setups
            if seed < (costly if setup.method in COSTLY else cheap)
        ]

    def run(
        self,
        parts: Sequence[str],
        seeds: int | None = None,
        minutes: float | None = None,
        advance: Callable[[], Any] = lambda: None,
    ) -> int:
        """Fit what is missing, until `minutes` of CPU time are spent. Returns how many fits are left."""
        deadline = time.process_time() + 60 * (np.inf if minutes is None else minutes)
        left = 0
        for setup, seed in self.runs(parts, seeds):
            if time.process_time() < deadline:
                self.scores(setup, seed)
            left += not self._path(setup, seed, ".json").exists()
            advance()
        return left

    def scores(self, setup: Setup, seed: int) -> np.ndarray:
        """The scores of the seed's test events, from a fit that is made only once."""
        record, array = self._path(setup, seed, ".json"), self._path(setup, seed, ".npy")
        if not (record.exists() and array.exists()):
            scores, facts = self._fit(setup, seed)
            array.parent.mkdir(parents=True, exist_ok=True)
            with replacing(array) as temporary:
                np.save(temporary, scores.astype(np.float32))
            stored.write(record, facts)
        return np.load(array)

    def summary(self, seeds: int | None = None) -> Result:
        """One curve for each setup that has a finished fit, with a value for each of its seeds."""
        records: dict[Setup, list[Result]] = {}
        for setup, seed in self.runs(list(PARTS), max(seeds or 0, self.effort.seeds)):
            if (path := self._path(setup, seed, ".json")).exists():
                records.setdefault(setup, []).append(stored.read(path))
        curves = [
            setup._asdict()
            | {key: [each[key] for each in found] for key in found[0] if key != "format_version"}
            for setup, found in records.items()
        ]
        samples = {"sample": self.sample, "test_sample": self.test_sample}
        return samples | {"effort": self.effort_name, "features": LHCO, "curves": curves}

    def decorrelation(self) -> Result:
        """Fig. 5: held-out background of the log-shifted set, before and after."""
        events = sample.with_noise(self.events, 0, 0, "shifted")
        split = sample.Split.of(events, 0)
        data, test = events[split.data(events, split.background)], events[split.test]
        test = test[test.labels == 0]
        fitted = Decorrelation(data.features.to_numpy(), data.masses, sample.SIGNAL_REGION)
        before = test.features.to_numpy()
        after = fitted.apply(before, test.masses)
        shown = np.random.default_rng(0).permutation(len(test))[:_SCATTER_POINTS]
        stages = {
            name: {
                "distance_correlation": [distance_correlation(column, test.masses) for column in table.T],
                "m_light": table[shown, 0].round(4),
            }
            for name, table in (("before", before), ("after", after))
        }
        unrelated = np.random.default_rng(0).permutation(test.masses)
        floor = [distance_correlation(column, unrelated) for column in after.T]
        return {
            "features": LHCO,
            "events": len(test),
            "mjj": test.masses[shown].round(4),
            "floor": floor,
        } | stages

    def _path(self, setup: Setup, seed: int, suffix: str) -> Path:
        settings = sorted(detector(setup.method, self.effort, seed).get_params().items())
        samples = "".join(each["fingerprint"] for each in (self.sample, self.test_sample) if each)
        digest = hashlib.sha256(f"{samples}{settings}".encode()).hexdigest()[:10]
        return self.folder / "fits" / f"{setup.method}-{setup.variant}-{setup.noise}-{seed}-{digest}{suffix}"

    def _split(self, setup: Setup, seed: int) -> tuple[Events, sample.Split]:
        if self.test is None:
            events, split = self.events, sample.Split.of(self.events, seed)
        else:
            events = sample.joined(self.events, self.test)
            split = sample.Split.before(events, len(self.test), seed)
        return sample.with_noise(events, setup.noise, seed, setup.variant), split

    def _tuned_without_noise(self, setup: Setup, seed: int) -> Result:
        """The paper's Fig. 1 tunes each classifier once, on the real features, and then adds the noise."""
        clean = setup._replace(noise=0)
        self.scores(clean, seed)
        return stored.read(self._path(clean, seed, ".json"))["tuned"]

    def _fit(self, setup: Setup, seed: int) -> tuple[np.ndarray, Result]:
        events, split = self._split(setup, seed)
        inside = sample.in_region(events)
        background = split.background[inside[split.background]]
        if setup.method == "supervised":
            data = events[np.concatenate([background, split.signal[inside[split.signal]]])]
            given: Any = data.labels
        elif setup.method.startswith("idealised"):
            data = events[split.data(events, background[::2])]
            data, given = data[sample.in_region(data)], events[background[1::2]].features
        else:
            data = events[split.data(events, split.background)]
            given = data.masses
        model, test = detector(setup.method, self.effort, seed), events[split.test]
        if setup.method == "cwola_tuned" and setup.noise:
            model.set_params(tuning_trials=0, params=self._tuned_without_noise(setup, seed))
        start = time.process_time()
        model.fit(data.features, given)
        seconds = time.process_time() - start
        scores = model.score_samples(test.features, test.masses)
        tested = test.labels == 1
        return scores, {
            "seed": seed,
            **significance_improvement(scores, tested),
            "importances": getattr(model, "feature_importances_", np.empty(0)).round(4),
            "tuned": model.params_[0] if setup.method in ("cwola_tuned", "cwola_retuned") else None,
            "cpu_seconds": round(seconds, 1),
            "training_events": len(data),
            "training_signal": int(data.labels.sum()),
            "test_background": int((~tested).sum()),
            "test_signal": int(tested.sum()),
        }


def significance_improvement(scores: np.ndarray, is_signal: np.ndarray) -> Result:
    """The SIC at each of `EFFICIENCIES`, where enough background passes to measure it, and two summaries.

    The value at 0.4 is always given, with the number of background events behind it.
    """
    curve = roc(scores, is_signal)
    # Between the points of tied scores, a cut keeps a share of the tie.
    passing = np.interp(EFFICIENCIES, curve.tpr + 1e-12 * curve.fpr, curve.background_jets)
    sic = EFFICIENCIES / np.sqrt(np.maximum(passing, 1) / np.count_nonzero(~is_signal))
    at = int(np.argmin(np.abs(EFFICIENCIES - 0.4)))
    return {
        "sic": np.where(passing >= MIN_BACKGROUND_JETS, sic, np.nan).round(2),
        "sic_at_0.4": sic[at].round(2),
        "background_at_0.4": round(passing[at]),
        "max_sic": round(curve.max_sic(), 2),
    }
