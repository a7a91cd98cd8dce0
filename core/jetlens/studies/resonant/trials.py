"""Hunts whose right answer is known, which check the significances that a hunt reports."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import kstest

from jetlens.search.events import Events
from jetlens.search.hunting import search, with_toys
from jetlens.search.looks.look import Data
from jetlens.search.methods import untrained
from jetlens.search.settings import Plan
from jetlens.search.toys import toy_p_value
from jetlens.studies import stored
from jetlens.studies.resonant import sample
from jetlens.studies.resonant.dependences import DEPENDENCES
from jetlens.studies.stored import Result

_SMALL_WINDOWS = [(3.3, 3.5), (3.5, 3.7)]
_SMALL_FOLDS = 3


def _hunted(folder: Path, name: str, events: Events, method: str, seed: int, remove: bool = True) -> Result:
    def make() -> Result:
        plan = Plan(untrained(method), remove_dependence=remove, seed=seed)
        return search(Data.of(events.features, events.masses), [sample.SIGNAL_REGION], plan).to_dict()

    return stored.once(_path(folder, f"{method}-{name}-{seed}", events), make)


def _path(folder: Path, name: str, events: Events) -> Path:
    return folder / "trials" / f"{name}-{sample.describe(events)['fingerprint']}.json"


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
    part = np.random.default_rng(0).permutation(len(background)) % max(n_trials, 1)

    def hunted(name: str, seed: int, trial: Events) -> Result:
        found = _hunted(folder, name, trial, method, seed)
        advance()
        return found

    def trials(name: str, make: Callable[[int], Events]) -> list[Result]:
        return _pulls([hunted(name, seed, make(seed))["windows"][0] for seed in range(n_trials)])

    return {
        "sample": sample.describe(background),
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


def dependence_trials(
    events: Events, folder: Path, names: list[str], signal: int, advance: Callable[[], Any]
) -> Result:
    """Hunt with each dependence, with and without `signal` events, and once with the dependence kept.

    Each dependence has its own seed, and so its own signal events.
    """
    rows = []
    for name in names:
        seed, dependence = list(DEPENDENCES).index(name), DEPENDENCES[name]
        row: Result = {"name": name, "held_out": dependence.held_out}
        # With a dependence, keeping it shows the danger. With none, it shows what the removal costs a signal.
        for kind, count in (("background", 0), ("signal", signal), ("kept", signal * (name == "none"))):
            trial = dependence.applied(events.with_signal(count, seed))
            found = _hunted(folder, f"{name}-{kind}", trial, "cwola", seed, remove=kind != "kept")
            row[kind] = {
                "local": found["best"]["significance"],
                "global": found["global_significance"],
                "left": found["windows"][0]["dependence_left"]["significance"],
            }
            advance()
        rows.append(row)
    return {"sample": sample.describe(events), "signal": signal, "dependences": rows}


def toy_trials(
    events: Events, folder: Path, n_hunts: int, size: int, n_toys: int, advance: Callable[[], Any]
) -> Result:
    """Small hunts of background alone in two windows, each with its own toys. The dependences take turns.

    A few toys give only a coarse p-value, so each hunt is also ranked among the toys of all the hunts.
    """
    background, dependences = events[events.labels == 0], list(DEPENDENCES.values())

    def trial(seed: int) -> Result:
        plan = Plan(untrained("cwola", n_folds=_SMALL_FOLDS), seed=seed)
        rows = np.random.default_rng([seed, 5]).permutation(len(background))[:size]
        drawn = dependences[seed % len(dependences)].applied(background[np.sort(rows)])
        data = Data.of(drawn.features, drawn.masses)
        found = with_toys(search(data, _SMALL_WINDOWS, plan), data, plan, n_toys)
        return {
            "best": found.best.significance,
            "global": found.global_significance,
            "toy_best": found.toy_best,
        }

    trials = []
    for seed in range(n_hunts):
        path = _path(folder, f"toys-{size}-{n_toys}-{seed}", background)
        trials.append(stored.once(path, partial(trial, seed)))
        advance()
    pooled = [value for each in trials for value in each["toy_best"]]
    return {
        "sample": sample.describe(background),
        "events": size,
        "toys": n_toys,
        "global_significances": [each["global"] for each in trials],
        # A hunt that fails a check is counted here too, although it would report nothing.
        "p_values": [toy_p_value(each["best"], each["toy_best"]) for each in trials],
        "pooled_p_values": [toy_p_value(each["best"], pooled) for each in trials],
    }
