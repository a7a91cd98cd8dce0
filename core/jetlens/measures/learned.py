"""What did a detector learn? The observables that reproduce its cut on the background, alone and together."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.evaluation.folds import background_or_unlabelled
from jetlens.evaluation.imitation import Imitation, Imitator, thinned
from jetlens.evaluation.pulls import Labelled, standard_errors
from jetlens.evaluation.working_point import effective_jets
from jetlens.index.flat_scores import events_of
from jetlens.index.map_index import SIGNAL
from jetlens.index.members import resolve
from jetlens.io.vocabulary import is_bookkeeping
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import NO_DETECTOR, why_no_threshold, working_point_of
from jetlens.store.columns import DISTORTION_PREFIX, find
from jetlens.store.store import Store
from jetlens.view.filters import HEAVIER
from jetlens.view.settings import CONFIDENCE, rough_percent

FEWEST_JETS = 50  # effective background jets on each side of the cut
_MOST_JETS = {"passing": 40_000, "failing": 120_000, "signal": 20_000}
_WORTH_SAYING = 0.05
_FIGURES = ["agreement", "agreement_error", "background_efficiency", "signal_efficiency"]
_COLUMNS = [*_FIGURES, "is_sure", "low", "high", "outside"]


def observables_to_try(store: Store) -> list[str]:
    """The truth is left out, as no detector has seen it."""
    names = (name for name in store.observables if not name.startswith((DISTORTION_PREFIX, HEAVIER)))
    return [name for name in names if not is_bookkeeping(name)]


def learned(
    resolved: ResolvedView,
    detector: str | None = None,
    observables: Sequence[str] | None = None,
    together: bool = True,
) -> pd.DataFrame:
    """What `Atlas.learned` returns. Without `together`, which is the slow part, it has only the windows."""
    store = resolved.store
    name = resolved.detector if detector is None else resolved.spelt(detector)
    if name is None:
        raise JetlensError(NO_DETECTOR)
    given = [observables] if isinstance(observables, str) else observables
    names = (
        observables_to_try(store) if given is None else [find(n, store.columns, store.name) for n in given]
    )
    key = ("learned", name, resolved.cut(name), resolved.measured, tuple(names), together)
    rows, found = resolved.index.answer(key, lambda: _measure(resolved, name, names, together))
    table = pd.DataFrame(rows, columns=["observable", *_COLUMNS]).set_index("observable")
    table = resolved.described(table, resolved.measured, "")
    table.attrs |= {
        "detector": name,
        "working_point": resolved.describe_cut_of(name),
        "together": [],
        **deepcopy(found),
    }
    table.attrs["answer"] = " ".join(filter(None, learned_in_words(table)))
    return table


def _measure(
    resolved: ResolvedView, detector: str, names: Sequence[str], together: bool
) -> tuple[list[dict[str, object]], dict[str, object]]:
    index = resolved.index
    reason = why_no_threshold(index, detector, resolved.cut(detector), resolved.scope)
    if reason or not names:
        return [], {"reason": reason or "This atlas has no observables to compare the detector with."}
    places, passing, jets = _jets(resolved, detector)
    reason = _why_too_few(passing[~jets.signal], jets.weights[~jets.signal])
    if reason:
        return [], {"reason": reason}
    imitator = Imitator({name: index.values(name)[places] for name in names}, passing, jets)

    def efficiencies(kept: np.ndarray) -> dict[str, float]:
        signal = jets.shares(jets.signal) @ kept if jets.weights[jets.signal].sum() > 0 else np.nan
        background = jets.shares(~jets.signal) @ kept
        return {"background_efficiency": float(background), "signal_efficiency": float(signal)}

    def figures(each: Imitation) -> dict[str, object]:
        error = standard_errors(CONFIDENCE) * jets.error(each.pulls)
        row = {"agreement": each.agreement, "agreement_error": error, "is_sure": imitator.improves(each)}
        return row | efficiencies(each.kept) | (vars(each.window) if each.window else {})

    windows = sorted(map(imitator.window, imitator.observables), key=lambda each: -each.agreement)
    found: dict[str, object] = {"of": "background" if index.has_background else "unlabelled jets"}
    found |= efficiencies(passing)
    if together:
        steps = imitator.together(windows[0])
        found["together"] = [{"observables": each.observables, **figures(each)} for each in steps]
        is_settled = steps and (steps[-1].agreement > 0.98 or len(steps) == len(windows))
        found["all"] = figures(steps[-1] if is_settled else imitator.trees(tuple(imitator.observables))[0])
    return [{"observable": each.observables[0], **figures(each)} for each in windows], found


def _jets(resolved: ResolvedView, detector: str) -> tuple[np.ndarray, np.ndarray, Labelled]:
    """The places in the index of the jets to fit and to cut, how much of each passes, and their labels."""
    index, selected = resolved.index, resolve(resolved.index, resolved.measured)
    point = working_point_of(index, detector, resolved.cut(detector), resolved.scope)
    background = selected.within(background_or_unlabelled(index.tile_classes)).all_places()
    passes = point.passing(index.scores(detector)[background]) > 0
    sides = {"passing": background[passes], "failing": background[~passes]}
    sides["signal"] = selected.within(index.tile_classes == SIGNAL).all_places()
    events = events_of(index.store)
    lots = np.random.default_rng(0).random(events.max() + 1, np.float32)
    places, weights = [], []
    for side, every in sides.items():
        drawn, factors = thinned(
            np.abs(index.weights[every]), lots[events[index.rows[every]]], _MOST_JETS[side]
        )
        places.append(every[drawn])
        weights.append(index.weights[every[drawn]] * factors)
    is_signal = np.repeat([False, False, True], list(map(len, places)))
    # In the atlas's order, so that the folds are the same on every map and for every cut.
    order = np.argsort(index.rows[np.concatenate(places)])
    chosen = np.concatenate(places)[order]
    jets = Labelled(
        is_signal[order], np.concatenate(weights)[order], pd.factorize(events[index.rows[chosen]])[0]
    )
    return chosen, point.passing(index.scores(detector)[chosen]), jets


def _why_too_few(passing: np.ndarray, weights: np.ndarray) -> str:
    for verb, advice, part in (("pass", "Loosen", passing), ("fail", "Tighten", 1 - passing)):
        if effective_jets(weights @ part, weights**2 @ part) < FEWEST_JETS:
            return (
                f"Fewer than {FEWEST_JETS} background jets {verb}, counted by effective weight, which is too "
                f"few to tell. {advice} the threshold."
            )
    return ""


def describe_window(low: float, high: float, outside: bool) -> str:
    """A window in words, with as many digits as tell its ends apart.

    >>> describe_window(130.04, 290.2, False), describe_window(-np.inf, 0.25, False)
    ('130 to 290', 'under 0.25')
    """
    digits = next((n for n in range(3, 17) if f"{low:.{n}g}" != f"{high:.{n}g}"), 3)
    start, end = (f"{float(f'{each:.{digits}g}'):.{max(digits, 6)}g}" for each in (low, high))
    if outside:
        return f"outside {start} to {end}"
    if np.isinf(low):
        return f"under {end}" if np.isfinite(high) else "any value"
    return f"over {start}" if np.isinf(high) else f"{start} to {end}"


def learned_in_words(
    table: pd.DataFrame, detector: str = "", title: Callable[[str], str] = str
) -> tuple[str, str]:
    """The answer that a table of `learned` gives, and what to compare it with. `title` names a column."""
    found = table.attrs
    if found["reason"]:
        return "", found["reason"]
    cut = f"what {detector or found['detector']} does to the {found['of']}"
    steps, best = found["together"], table.iloc[0]
    alone = f"No window on one observable reproduces {cut}."
    if steps and "low" not in steps[0]:
        alone = f"Cuts on {title(steps[0]['observables'][0])} reproduce {_share(steps[0])} of {cut}."
    elif best["is_sure"]:
        window = describe_window(best["low"], best["high"], best["outside"])
        alone = f"A cut on {title(str(best.name))}, {window}, reproduces {_share(best)} of {cut}."
    if "all" not in found:
        return alone, ""
    every = f"All {len(table)} observables together give {_share(found['all'])}."
    if not steps:
        return alone, every if found["all"]["is_sure"] else "Together they do no better than chance."
    last, sentences = steps[-1], []
    left = f"{max(100 - round(100 * last['agreement']), 0)}%"
    if len(steps) > 1:
        *others, final = map(title, last["observables"][1:])
        added = " and ".join(filter(None, [", ".join(others), final]))
        sentences.append(f"With {added} it is {_share(last)}, and {left} is left.")
    elif left != "0%":
        sentences.append(f"{left} is left.")
    if not np.isnan(found["signal_efficiency"]):
        own, its = (rough_percent(each["signal_efficiency"]) for each in (last, found))
        cuts = "Together they keep" if len(steps) > 1 else "The cut keeps"
        sentences.append(f"{cuts} {own} of the signal, and the detector {its}.")
    if found["all"]["agreement"] > last["agreement"] + _WORTH_SAYING and found["all"]["is_sure"]:
        sentences.append(every)
    return alone, " ".join(sentences)


def _share(figures: pd.Series | dict[str, float]) -> str:
    return f"{min(figures['agreement'], 1):.0%}"
