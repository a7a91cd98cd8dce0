"""One look at one window: score the events, cut on the score, and fit what is left.

A feature that follows the mass would let the cut carve a bump out of smooth background. So that dependence is
removed first. A feature that keeps too much of it is left out, and a score that does is refused.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jetlens.detectors.resonant.regions import LEAST_EVENTS
from jetlens.search.bins import REACH, Bins, describable
from jetlens.search.cuts import cut_and_fit, possible_cuts, sidebands_of
from jetlens.search.leftover import dip, leftover
from jetlens.search.looks.look import Data, Look, Scored, flattened, scored
from jetlens.search.result import QUANTILES, HuntCut, HuntWindow, Leftover, Window, defined
from jetlens.search.settings import Plan

# The check of the dependence fails above this significance. A large signal spills into the low scores, so the
# limit is a share of the excess's own significance where that is more.
_CHECK_LIMIT = 3.0
_SPILL_INTO_LOW_SCORES = 0.15
_MOST_RETRAININGS = 4
_TAIL = 0.03
_PRICE_OF_THE_RANGE = 0.1  # the share of the features that a range beyond the sidebands is worth


@dataclass(frozen=True, eq=False)
class Searched:
    """`ranks` has the share of its fold that outscores each event, or NaN if the event was not searched."""

    found: HuntWindow
    ranks: np.ndarray
    bins: Bins
    scored: Scored
    plan: Plan


def bins_to_try(masses: np.ndarray, window: Window, plan: Plan) -> list[Bins]:
    """All the range that can be described, and then only the sidebands, if they are narrower."""
    (low, high), share = window, plan.peak_share(window)
    reach = min(plan.sideband or np.inf, REACH * (high - low))
    whole = Bins.around(masses, window, reach, share)
    widest = describable(whole, whole.counts(masses), plan.degree)
    inner = 0.5 + plan.sideband_of(window) / (high - low)
    narrow = widest.within(-inner, inner)
    if not _is_filled(narrow, masses):  # Leaving the break out would leave nothing to learn from.
        found = widest.inside or next(reversed(widest.avoided), None)
        return [
            replace(Bins.around(masses, window, min(plan.sideband_of(window), reach), share), inside=found)
        ]
    return [widest] if len(narrow.edges) == len(widest.edges) else [widest, narrow]


def _is_filled(bins: Bins, masses: np.ndarray) -> bool:
    held = masses[bins.holds(masses)]
    return bool(
        min(np.count_nonzero(held < bins.window[0]), np.count_nonzero(held > bins.window[1])) >= LEAST_EVENTS
    )


def search_window(data: Data, look: Look, choices: list[Bins], plan: Plan) -> Searched:
    """Search in the first of these bins over which the dependence on the mass can be removed."""
    plan = look.plan(plan)
    for bins in choices:
        count = look.features.shape[1]
        spare = count - 1 if bins is choices[-1] else int(_PRICE_OF_THE_RANGE * count)
        searched = _without_unmended(data, look, bins, plan, spare if plan.remove_dependence else 0)
        if not searched.found.refusals:
            break
    if bins is choices[0]:
        return searched
    note = f"{_where(bins)}, only the sidebands were fitted, since the features follow the mass further out."
    return replace(searched, found=searched.found.but(notes=(*searched.found.notes, note)))


def _without_unmended(data: Data, look: Look, bins: Bins, plan: Plan, spare: int) -> Searched:
    """Search, and do so again with less of the features that the check blames.

    The removal is least sure in the far tails, so the first try only clips those. After that the features
    are left out, up to `spare` of them.
    """
    table, moved = flattened(data, look, bins, plan)
    clipped: list[str] = []
    left_out: list[str] = []
    for attempt in range(_MOST_RETRAININGS + 1):
        searched = _search(
            data, look, scored(data, look, table.drop(columns=left_out), bins, plan), bins, plan
        )
        left = searched.found.dependence_left
        blamed = left.blamed if left and searched.found.refusals and look.detector is not None else ()
        if not blamed or len(left_out) + len(blamed) > spare or attempt == _MOST_RETRAININGS:
            break
        if attempt == 0:
            clipped = list(blamed)
            table[clipped] = table[clipped].clip(*table[clipped].quantile([_TAIL, 1 - _TAIL]).to_numpy())
        else:
            left_out += blamed
    removed = tuple(name for name in moved if name not in left_out)
    notes = [
        f"{_where(bins)}, {name!r} was clipped at its lowest and highest {_TAIL:.0%}, which follow the mass."
        for name in clipped
        if name not in left_out
    ]
    found = searched.found.but(dependence_removed=removed, left_out=left_out)
    return replace(searched, found=found.but(notes=(*found.notes, *notes)))


def _search(data: Data, look: Look, scores: Scored, bins: Bins, plan: Plan) -> Searched:
    masses, window = data.masses, bins.window
    ranks = np.where(data.held, np.nan, scores.ranks())
    in_window, cuts = (masses >= window[0]) & (masses < window[1]), []
    for cut in cut_and_fit(bins, masses, ranks, possible_cuts(bins, masses[~data.held], plan), plan):
        passes = ranks < cut.efficiency
        cuts.append(
            cut.but(quantiles=_quantiles(data.described, passes & in_window), tied=scores.tied(passes))
        )

    excess = max(cut.counting_significance or 0.0 for cut in cuts)
    limit = max(_CHECK_LIMIT, _SPILL_INTO_LOW_SCORES * excess) if len(cuts) > 1 else np.inf
    left = _leftover(data, look, scores, window, plan, limit)
    shares = scores.importances
    found = HuntWindow(
        window=window,
        edges=bins.edges.tolist(),
        sidebands=sidebands_of(bins, plan),
        peak_width=plan.peak_share(window) * (window[1] - window[0]),
        notes=_notes(bins),
        importances=None if shares is None else tuple(map(shares.get, data.features)),
        dependence_left=left,
        refusals=_refusals(bins, cuts, left, limit, dip(bins.places, cuts, look.detector is not None)),
        cuts=tuple(cuts),
    )
    return Searched(found, ranks, bins, scores, plan)


def _leftover(data: Data, look: Look, scores: Scored, window: Window, plan: Plan, limit: float) -> Leftover:
    rows = scores.table.index[~data.held[scores.table.index]]
    table, masses = scores.table.loc[rows], data.masses[rows]
    # A template does not learn from a tilt, so only a dependence that curves can make it carve a peak.
    table = look.template.inputs(table, masses) if look.template else table
    ranks, rng = scores.ranks(among=rows)[rows], np.random.default_rng(plan.seed)
    return leftover(table.to_numpy(), list(table), masses, ranks, window, rng, limit, tilts=not look.template)


def _where(bins: Bins) -> str:
    return "In {:g}-{:g}".format(*bins.window)


def _notes(bins: Bins) -> tuple[str, ...]:
    if bins.inside:
        return (f"{_where(bins)}, the spectrum has {bins.describe(bins.inside)}, so only cuts are tested.",)
    if bins.avoided:
        span = f"from {bins.edges[0]:.4g} to {bins.edges[-1]:.4g}"
        return (f"{_where(bins)}, the fit runs {span}, clear of {bins.describe(bins.avoided[0])}.",)
    return ()


def _refusals(bins: Bins, cuts: list[HuntCut], left: Leftover, limit: float, dips: float) -> tuple[str, ...]:
    """Why a window's significances cannot be believed, and what to try."""
    if all(cut.significance is None for cut in cuts):
        return (
            f"{_where(bins)}, no test can be made. Move the window, or give a cut that keeps more events.",
        )
    if (left.significance or 0.0) > limit:
        fault = f"{left.subject} depends on the mass among events that are not signal-like"
        size = left.significance
    elif dips > _CHECK_LIMIT:
        fault, size = "the score depends on the mass: its pass rate dips below that of both sidebands", dips
    else:
        return ()
    return (
        f"{_where(bins)}, {fault} ({size:.1f} sigma), which can fake a bump. Try a narrower window and "
        "sidebands, or leave out the features that follow the mass.",
    )


def _quantiles(described: pd.DataFrame | None, rows: np.ndarray) -> list[list[float | None]]:
    if described is None:
        return []
    values = described[rows].replace([np.inf, -np.inf], np.nan).quantile(list(QUANTILES))
    return [[defined(value) for value in column] for column in values.to_numpy().T]
