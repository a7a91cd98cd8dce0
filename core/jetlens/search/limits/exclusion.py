"""From the hunts of an injection scan to its limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pyhf.exceptions import FailedMinimization

from jetlens.search.limits import cls
from jetlens.search.limits.cls import CURVES, Workspace
from jetlens.stored_results import Result

# Below this the asymptotic formulae fail.
LEAST_BACKGROUND = 10


@dataclass(frozen=True, eq=False)
class Exclusion:
    """What the data exclude with the classifier of one hunt. `excluded` has a size for each of `CURVES`."""

    hunt: Result
    cut: Result
    refusals: list[str]
    workspace: Workspace | None = None
    excluded: np.ndarray = field(default_factory=lambda: np.full(len(CURVES), np.inf))


def window_background(hunt: Result, cut: Result) -> float:
    return float(np.dot(cut["background"], hunt["inside"]))


def likelihood(hunt: Result, cut: Result, degree: int, signal_uncertainty: float) -> Workspace:
    """The workspace of the data after a cut. `mu` = 1 is the injected size."""
    edges, background, passing = (
        np.array(each) for each in (hunt["edges"], cut["background"], cut["signal"])
    )
    # The background is predicted from the spectrum before the cut, which holds any signal too. So only signal
    # that passes more often than the background is an excess, and a random cut excludes nothing.
    rate = background / np.maximum(hunt["before"], 1)
    excess, inside = passing - rate * hunt["signal_before"], np.array(hunt["inside"])
    excess[inside] = excess[inside].mean()
    # Folds that share a fluctuation double the variance at most, as in the hunt's significance.
    expected = window_background(hunt, cut)
    shared = np.sqrt(expected + cut["error"] ** 2) / expected if cut["trained"] else 0.0
    return cls.workspace(
        np.array(cut["counts"]),
        background,
        np.maximum(excess, 0),
        (edges[:-1] + edges[1:]) / 2,
        inside,
        degree,
        simulated=passing,
        window_error=shared,
        signal_uncertainty=signal_uncertainty,
    )


def exclusion(hunt: Result, efficiency: float, degree: int, signal_uncertainty: float) -> Exclusion:
    cut = min(hunt["cuts"], key=lambda each: abs(each["efficiency"] - efficiency))  # stored to six digits
    refusals, expected = hunt["refusals"] or cut["refusals"], window_background(hunt, cut)
    if refusals:
        return Exclusion(hunt, cut, refusals)
    if expected < LEAST_BACKGROUND:
        reason = f"The cut leaves only {expected:.1f} background events in the window. Try a looser one."
        return Exclusion(hunt, cut, [reason])
    workspace = likelihood(hunt, cut, degree, signal_uncertainty)
    try:
        return Exclusion(hunt, cut, [], workspace, hunt["size"] * cls.upper_limits(workspace))
    except FailedMinimization:
        return Exclusion(hunt, cut, ["pyhf's fit does not converge. Try a lower degree or a looser cut."])


def by_size(exclusions: Sequence[Exclusion]) -> pd.DataFrame:
    """A row for each size, with the medians of its repeats.

    A repeat that fails a check counts as one that finds and excludes nothing. Of an even number of repeats,
    the weaker of the middle two is taken.
    """
    rows = {}
    for size in sorted({each.hunt["size"] for each in exclusions}):
        repeats = [each for each in exclusions if each.hunt["size"] == size]
        failed, middle = sum(bool(each.refusals) for each in repeats), len(repeats) // 2
        found = np.array([each.hunt["significance"] for each in repeats], dtype=float)
        excluded = np.sort([each.excluded for each in repeats], axis=0)[middle]
        rows[size] = {
            "significance": -np.sort(-found)[middle],  # NaN sorts last
            "significance_low": np.fmin.reduce(found),
            "significance_high": np.fmax.reduce(found),
            "efficiency": np.median([np.dot(each.cut["signal"], each.hunt["inside"]) for each in repeats])
            / size,
            **dict(zip(CURVES, excluded if 2 * failed < len(repeats) else excluded * np.nan, strict=True)),
            "failed": failed,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("injected")
