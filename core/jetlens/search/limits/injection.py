"""The hunts of an injection scan: add signal to the data, train again, and count what each cut keeps."""

from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np
import pandas as pd

from jetlens.search import peak
from jetlens.search.bins import Bins
from jetlens.search.cuts import count_tests
from jetlens.search.events import fingerprint
from jetlens.search.looks.look import Data, Look
from jetlens.search.looks.window import bins_to_try, search_window
from jetlens.search.result import STATISTIC, Window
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
            "peak's width": self.plan.peak_width,
            "statistic": STATISTIC,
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
    # The data alone decide what is fitted, since a large injection could pass for a break in the spectrum.
    choices = bins_to_try(job.masses, job.window, plan)
    data = Data.of(features, masses)
    searched = search_window(data, Look("", data.features, plan.detector), choices, plan)
    found, bins = searched.found, searched.bins
    own, injected = np.split(searched.ranks, [len(job.masses)])
    before, significance = bins.counts(job.masses), None
    if not found.refusals:
        best = max(cut.significance for cut in found.cuts if cut.significance is not None)
        significance = peak.among_many(best, count_tests(found.cuts, plan, job.window))
    tight, loose = (_passing(bins, job.masses, own, _threshold(own, share)) for share in peak.CONTROL)
    seen, cuts = peak.seen_bend(bins.places, loose - tight, before, plan.peak_share(job.window)), []
    for cut in found.cuts[1:]:
        threshold = _threshold(own, cut.efficiency)
        cuts.append(
            {
                "efficiency": cut.efficiency,
                "significance": cut.significance,
                "bend": peak.allowed_bend(cut.efficiency, seen),
                "counts": _passing(bins, job.masses, own, threshold),
                "signal": _passing(bins, job.signal_masses[drawn], injected, threshold),
            }
        )
    return {
        "size": size,
        "repeat": repeat,
        "significance": significance,
        "refusals": found.refusals,
        "trained": plan.detector is not None,
        "has_step": bins.has_step,
        "edges": bins.edges,
        "places": bins.places,
        "inside": bins.in_window,
        "before": before,
        "signal_before": bins.counts(job.signal_masses[drawn]),
        # The few injected events that pass would give a ragged shape, which is easier to exclude.
        "signal_shape": bins.counts(job.signal_masses) / len(job.signal_masses),
        "cuts": cuts,
    }


def _threshold(ranks: np.ndarray, share: float) -> float:
    """The data alone set it, or a large injection would crowd them out."""
    return float(np.nanquantile(ranks, share, method="lower"))


def _passing(bins: Bins, masses: np.ndarray, ranks: np.ndarray, threshold: float) -> np.ndarray:
    return bins.counts(masses[ranks <= threshold])
