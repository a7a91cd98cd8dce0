"""A hunt's results as JSON can hold them, and the events of a hunt with a known signal."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict

import numpy as np

from jetlens.detectors.resonant.hunt import Hunt
from jetlens.detectors.resonant.toys import toy_p_value
from jetlens.errors import JetlensError
from jetlens.io.dijets import Events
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
