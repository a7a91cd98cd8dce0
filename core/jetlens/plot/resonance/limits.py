"""The figure of an injection scan: the significance, and the limits with their bands."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from jetlens.plot import style
from jetlens.plot.palette import GREY, REGIONS

# The green and yellow in which the LHC experiments draw an expected limit.
_BANDS = ((2, "#f5bb54"), (1, "#607641"))


def scan_figure(table: pd.DataFrame, limits: Mapping[str, float | None], title: str, cut: str) -> Figure:
    figure = style.new_figure(11, 4.8)
    left, right = figure.subplots(1, 2, sharex=True)
    left.set(xscale="log", xlim=(table.index[0] / 1.1, table.index[-1] * 1.1))
    right.set_yscale("log")
    style.dress(left, "Injected signal events", "Global significance [σ]", title)  # noqa: RUF001
    style.dress(right, "Injected signal events", "Events excluded at 95% CL", cut)
    _significances(left, table)
    _limits(right, table, limits)
    for axis in (left.xaxis, right.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high > 5 * low else range(1, 10)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())
    return style.finished(figure)


def _significances(axes: Axes, table: pd.DataFrame) -> None:
    spread = table["significance_low"], table["significance_high"]
    axes.fill_between(table.index, *spread, color=GREY, alpha=0.3, lw=0, label="Range of the repeats")
    axes.plot(table.index, table["significance"], "o-", color="black", ms=4, label="Median")
    for level in (3, 5):
        axes.axhline(level, color=GREY, ls=":", lw=1)
    axes.legend(frameon=False, loc="upper left")


def _limits(axes: Axes, table: pd.DataFrame, limits: Mapping[str, float | None]) -> None:
    sizes, values = table.index.to_numpy(), table[list(limits)].to_numpy()
    finite = values[np.isfinite(values)]
    top = 2.5 * max(sizes[-1], finite.max(initial=0))
    axes.set_ylim(finite.min(initial=sizes[0]) / 1.3, top)
    # A classifier that sets no limit leaves a gap. A band whose upper edge is missing runs off the top.
    shown = table.replace(np.inf, np.nan)
    for width, colour in _BANDS:
        edges = shown[f"expected_-{width}"], table[f"expected_+{width}"].clip(upper=10 * top)
        axes.fill_between(sizes, *edges, color=colour, lw=0, label=f"Expected ± {width}σ")  # noqa: RUF001
    axes.plot(sizes, shown["expected"], "--", color="black", label=_labelled("Expected", limits["expected"]))
    observed = limits["observed"]
    axes.plot(sizes, shown["observed"], "o-", color="black", ms=4, label=_labelled("Observed", observed))
    ends = axes.get_xlim()
    axes.plot(ends, ends, color=REGIONS[0], lw=1.2, label="Excluded = injected")
    if observed is not None:
        axes.plot(observed, observed, "*", color=REGIONS[0], mec="black", ms=14)
    for marker, label, rows in (
        ("^", "Nothing excluded", np.isinf(table["observed"])),
        ("x", "Checks fail", table["observed"].isna()),
    ):
        if rows.any():
            heights = np.full(rows.sum(), 0.96)
            axes.plot(
                sizes[rows], heights, marker, color="black", transform=axes.get_xaxis_transform(), label=label
            )
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), fontsize=10)


def _labelled(name: str, limit: float | None) -> str:
    return f"{name}: no limit" if limit is None else f"{name}: {limit:,.0f} events"
