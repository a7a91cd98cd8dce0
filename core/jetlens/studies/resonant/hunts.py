"""A hunt's results as JSON can hold them, and hunts in background alone that check its statistics."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import kstest

from jetlens.detectors.resonant.hunt import Hunt, hunt
from jetlens.detectors.resonant.methods import untrained
from jetlens.detectors.resonant.toys import toy_p_value
from jetlens.errors import JetlensError
from jetlens.io.dijets import Events
from jetlens.studies import stored
from jetlens.studies.resonant import sample
from jetlens.studies.stored import Result


def as_result(found: Hunt, features: Sequence[str]) -> Result:
    search, cut = found.best
    return {
        "features": list(features),
        "n_windows": len(found.searches),
        "n_tests": found.n_tests,
        "best": {"window": search.window, "efficiency": cut.efficiency, "significance": cut.significance},
        "global_significance": found.global_significance,
        "refusals": found.refusals,
        "windows": [
            {
                "window": search.window,
                "edges": search.edges,
                "importances": search.importances,
                "dependence_removed": [
                    name for name, moved in zip(features, search.moved, strict=True) if moved
                ],
                "dependence_left": asdict(search.leftover),
                "refusals": search.refusals,
                "cuts": [
                    {
                        "efficiency": cut.efficiency,
                        "counts": cut.counts,
                        "background": cut.bump.background,
                        "observed": cut.bump.observed,
                        "expected": cut.bump.expected,
                        "expected_error": cut.bump.error,
                        "counting_significance": cut.bump.significance,
                        "significance": cut.significance,
                        "fit_p_value": cut.bump.fit_p_value,
                        "tilt": search.tilt(cut),
                    }
                    for cut in search.cuts
                ],
            }
            for search in found.searches
        ],
    }


def toy_result(found: Hunt, toys: Iterable[Hunt]) -> Result:
    """A toy counts even if its checks fail, which can only raise the p-value."""
    best, after_cuts = [], []
    for toy in toys:
        best.append(toy.best[1].significance)
        cuts = (cut for search in toy.searches for cut in search.cuts[1:])
        after_cuts.append(max((cut.significance for cut in cuts), default=np.nan))
    p_value = toy_p_value(found.best[1].significance, best) if best and not found.refusals else None
    return {"toy_best": best, "toy_p_value": p_value, "shuffled_best": after_cuts}


def with_signal(events: Events, count: int, seed: int) -> Events:
    """All but the events labelled as signal, and `count` of those, drawn at random."""
    signal = np.flatnonzero(events.labels == 1)
    if (events.labels < 0).all():
        raise JetlensError(
            "The events have no truth labels, so there is no signal to inject. Leave out --inject."
        )
    if count > len(signal):
        raise JetlensError(
            f"Cannot inject {count:,} signal events: only {len(signal):,} are labelled as signal."
        )
    keep = events.labels != 1
    keep[np.random.default_rng(seed).choice(signal, count, replace=False)] = True
    return events[keep]


def shuffled(events: Events, seed: int) -> Events:
    """The same spectrum and the same features, with nothing between them for a method to find."""
    return replace(events, masses=np.random.default_rng([seed, 2]).permutation(events.masses))


def background_trials(
    events: Events, folder: Path, method: str, n_trials: int, advance: Callable[[], Any] = lambda: None
) -> Result:
    """Hunt in the signal region of the background alone, in three ways. Finished hunts are kept in `folder`.

    "whole" is all of it, once. "disjoint" cuts it into independent parts, which keep the features' real
    dependence on the mass. "shuffled" keeps its size, and deals the masses out anew in each trial.
    """
    background = events[events.labels == 0]
    described = sample.describe(background)
    part = np.random.default_rng(0).permutation(len(background)) % max(n_trials, 1)

    def hunted(name: str, seed: int, trial: Events) -> Result:
        path = folder / "hunts" / f"{method}-{name}-{seed}-{described['fingerprint']}.json"
        if not path.exists():
            found = hunt(trial.features, trial.masses, untrained(method), [sample.SIGNAL_REGION], seed=seed)
            stored.write(path, as_result(found, list(trial.features)))
        advance()
        return stored.read(path)["windows"][0]

    def trials(name: str, make: Callable[[int], Events]) -> list[Result]:
        return _pulls([hunted(name, seed, make(seed)) for seed in range(n_trials)])

    return {
        "sample": described,
        "method": method,
        "n_trials": n_trials,
        "whole": hunted("whole", 0, background),
        "disjoint": trials(f"part-of-{n_trials}", lambda seed: background[part == seed]),
        "shuffled": trials("shuffled", lambda seed: shuffled(background, seed)),
    }


def _pulls(windows: list[Result]) -> list[Result]:
    """For each cut, the trials' significances and how they compare with a standard normal."""
    by_efficiency: dict[float, list[Result]] = {}
    for cut in (cut for window in windows for cut in window["cuts"] if cut["efficiency"] < 1):
        by_efficiency.setdefault(cut["efficiency"], []).append(cut)
    pulls = []
    for efficiency, cuts in by_efficiency.items():
        local, counting = (
            np.array([cut[key] for cut in cuts]) for key in ("significance", "counting_significance")
        )
        pulls.append(
            {
                "efficiency": efficiency,
                "significances": local,
                "mean": local.mean(),
                "spread": local.std(ddof=int(len(local) > 1)),
                "counting_spread": counting.std(ddof=int(len(local) > 1)),
                "largest": local.max(),
                "normal_p_value": kstest(local, "norm").pvalue,
            }
        )
    return pulls
