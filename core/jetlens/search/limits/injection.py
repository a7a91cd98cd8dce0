"""The hunts of an injection scan: add signal to the data, train again, and count what each cut keeps."""

from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
import pandas as pd

from jetlens.search import windows
from jetlens.search.bump import among_many
from jetlens.search.events import fingerprint
from jetlens.search.result import HuntCut, HuntWindow, Window
from jetlens.search.settings import Plan, described
from jetlens.stored_results import Result

# How many signal events are injected, and which repeat this is.
Point = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Injection:
    """All that the hunts of one scan share."""

    features: pd.DataFrame
    masses: np.ndarray
    signal_features: pd.DataFrame
    signal_masses: np.ndarray
    window: Window
    plan: Plan

    def settings(self) -> dict[str, str]:
        """What must be the same for a finished hunt to be used again."""
        values = {
            "data": fingerprint(self.features, self.masses),
            "signal": fingerprint(self.signal_features, self.signal_masses),
            "method": described(self.plan.detector),
            "signal region": self.window,
            "cuts": self.plan.cuts,
            "sideband width": self.plan.sideband,
            "degree": self.plan.degree,
            "removal of the mass dependence": self.plan.remove_dependence,
            "seed": self.plan.seed,
            "version of jetlens": version("jetlens"),
        }
        return {name: str(value) for name, value in values.items()}


def hunt_at(job: Injection, point: Point) -> Result:
    size, repeat = point
    # In one repeat each size holds the events of the smaller ones, which keeps the curves smooth.
    drawn = np.random.default_rng([job.plan.seed, repeat, 3]).permutation(len(job.signal_masses))[:size]
    # An event beyond the data's range would move the sidebands. It counts towards the size, and is lost.
    drawn = drawn[
        (job.signal_masses[drawn] >= job.masses.min()) & (job.signal_masses[drawn] <= job.masses.max())
    ]
    masses = np.concatenate([job.masses, job.signal_masses[drawn]])
    features = pd.concat([job.features, job.signal_features.iloc[drawn]], ignore_index=True)
    plan = replace(job.plan, seed=job.plan.seed + repeat)
    # A broad signal can look like a bend, so `_cut` tests for one in the data's own events.
    found, ranks = windows.search_window(features, masses, job.window, plan, may_bend=not size)
    is_data, edges = np.arange(len(masses)) < len(job.masses), np.array(found.edges)
    best = max(cut.significance or 0.0 for cut in found.cuts)
    return {
        "size": size,
        "repeat": repeat,
        "significance": None if found.refusals else among_many(best, len(found.cuts)),
        "refusals": found.refusals,
        "edges": edges,
        "inside": windows.bins_inside(edges, job.window),
        "before": np.histogram(masses[is_data], edges)[0],
        "signal_before": np.histogram(masses[~is_data], edges)[0],
        "cuts": [_cut(found, cut, ranks, masses, is_data, plan) for cut in found.cuts[1:]],
    }


def _cut(
    found: HuntWindow, cut: HuntCut, ranks: np.ndarray, masses: np.ndarray, is_data: np.ndarray, plan: Plan
) -> Result:
    """What this classifier keeps of the data alone, and of the injected events, at the same threshold.

    The data alone set the threshold, or a large injection would crowd them out.
    """
    passes, edges = (
        ranks <= np.nanquantile(ranks[is_data], cut.efficiency, method="lower"),
        np.array(found.edges),
    )
    before, counts, signal = (
        np.histogram(masses[rows], edges)[0] for rows in (is_data, passes & is_data, passes & ~is_data)
    )
    centres, inside = (edges[:-1] + edges[1:]) / 2, windows.bins_inside(edges, found.window)
    trained = plan.detector is not None
    own, bend = windows.fitted(cut.efficiency, counts, before, centres, inside, plan.degree, trained)
    return {
        "efficiency": cut.efficiency,
        "trained": trained,
        "significance": cut.significance,
        "counts": counts,
        "signal": signal,
        "background": own.background,
        "error": own.expected_error,
        "refusals": windows.refusals(found.window, [own], [bend], None),
    }
