"""From the hunts of an injection scan to its limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jetlens.search.limits import cls
from jetlens.search.limits.cls import CURVES
from jetlens.search.limits.result import Workspace
from jetlens.search.limits.workspace import workspace
from jetlens.search.peak import Spectrum
from jetlens.stored_results import Result

# Below this the asymptotic formulae fail.
LEAST_BACKGROUND = 10
_LEAST_GAIN = 2.0  # of the signal's efficiency over the background's, in its standard errors


@dataclass(frozen=True, eq=False)
class Exclusion:
    """What the data exclude with the classifier of one hunt. `excluded` has a size for each of `CURVES`."""

    hunt: Result
    cut: Result
    refusals: list[str]
    workspace: Workspace | None = None
    excluded: np.ndarray = field(default_factory=lambda: np.full(len(CURVES), np.inf))


def exclusion(hunt: Result, efficiency: float, degree: int, signal_uncertainty: float) -> Exclusion:
    """The limit of the data after one cut, on the injected signal. In its workspace `mu` = 1 is that size."""
    cut = min(hunt["cuts"], key=lambda each: abs(each["efficiency"] - efficiency))  # stored to six digits
    if hunt["refusals"]:
        return Exclusion(hunt, cut, hunt["refusals"])
    places, before, shape = (np.array(hunt[name]) for name in ("places", "before", "signal_shape"))
    counts = np.array(cut["counts"])
    spectrum = Spectrum.cut(places, counts, before, cut["bend"], degree, hunt["trained"], hunt["has_step"])
    signal = hunt["size"] * shape[spectrum.bins] / spectrum.variance
    best = spectrum.best_fit(signal)
    background = spectrum.in_events(best.background)
    expected = background @ hunt["inside"]
    if expected < LEAST_BACKGROUND:
        reason = f"The cut leaves only {expected:.1f} background events in the window. Try a looser one."
        return Exclusion(hunt, cut, [reason])
    # The background is predicted from the spectrum before the cut, which holds any signal too. So only signal
    # that passes more often than the background is an excess, and a random cut excludes nothing.
    passed, tried = sum(cut["signal"]), sum(hunt["signal_before"])
    gain = passed / max(tried, 1) - np.average(background / np.maximum(before, 1), weights=shape)
    spread = np.sqrt((passed + 1) * (tried - passed + 1) / (tried + 3)) / (tried + 2)
    if gain < _LEAST_GAIN * spread:
        return Exclusion(hunt, cut, [])
    error = float(np.hypot(spread / gain, np.log1p(signal_uncertainty)))
    strengths = cls.upper_limits(best.model, spectrum.counts, gain * signal, error)
    if not np.isfinite(strengths).all():
        return Exclusion(hunt, cut, [])
    published = workspace(best, spectrum.counts, gain * signal, error, strengths.max())
    return Exclusion(hunt, cut, [], published, hunt["size"] * strengths)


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
