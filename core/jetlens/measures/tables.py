"""Old names, until their last callers have moved."""

from collections.abc import Iterable

from jetlens.measures.histograms import differences  # noqa: F401
from jetlens.measures.resolved import ResolvedView


def missed_cuts(resolved: ResolvedView, detectors: Iterable[str]) -> list[str]:
    return resolved.cut_remarks(detectors)
