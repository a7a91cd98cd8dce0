"""What `jetlens hunt` prints of its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.table import Table

from jetlens.cli.app import console

if TYPE_CHECKING:
    from jetlens.search.result import HuntResult, HuntWindow

_MANY_TIES = 0.1


def report(found: HuntResult, asked: Sequence[float]) -> None:
    from jetlens.search.windows import LEAST_PASSING

    best = found.best_window
    _tests(found)
    _spectrum(best, found.mass)
    if best.importances is not None:
        ranked = sorted(zip(best.importances, found.features, strict=True), reverse=True)[:6]
        shares = ", ".join(f"{name} {share:.0%}" for share, name in ranked if share)
        console.print("Importance:", shares or "none")
    if best.dependence_removed:
        console.print(f"The dependence on the mass was removed from {', '.join(best.dependence_removed)}.")
    for cut in best.cuts:
        if cut.tied > _MANY_TIES:
            console.print(f"With {cut.describe()}, {cut.tied:.0%} of the events were drawn from tied scores.")
    made = {cut.efficiency for window in found.windows for cut in window.cuts}
    skipped = ", ".join(f"{100 * each:g}%" for each in sorted({*asked} - made))
    if skipped:
        console.print(f"No cut was made at {skipped}: it would keep under {LEAST_PASSING} events.")
    for window in found.windows:
        for line in (*window.notes, *(() if window is best else window.refusals)):
            console.print(line)
    _verdict(found)


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _tests(found: HuntResult) -> None:
    tests = Table("Window", "Kept", "Observed", "Background", "Local Z", "Fit p", "Tilt", box=None)
    for window in found.windows:
        for cut in window.cuts:
            tests.add_row(
                "{:g}-{:g}".format(*window.window),
                f"{100 * cut.efficiency:g}%",
                f"{cut.observed:,}",
                f"{cut.expected:,.1f} +- {_number(cut.expected_error, ',.1f')}",
                _number(None if window.refusals else cut.significance, "+.2f"),
                _number(cut.fit_p_value, ".3f"),
                _number(cut.tilt, ".2f"),
            )
    console.print("", tests, "Tilt: the pass rate of the upper sideband over the lower's. A flat cut has 1.")


def _spectrum(window: HuntWindow, title: str) -> None:
    low, high = window.window
    console.print(f"\nEvents (fitted background) in bins of {title}; * is the window:")
    spectrum = Table("From", *(f"{100 * cut.efficiency:g}% kept" for cut in window.cuts), box=None)
    first, last = window.sidebands or (window.edges[0], window.edges[-1])
    for at, edge in enumerate(window.edges[:-1]):
        if not first <= (edge + window.edges[at + 1]) / 2 <= last:
            continue
        cells = (f"{cut.counts[at]:,} ({cut.background[at]:,.1f})" for cut in window.cuts)
        spectrum.add_row(f"{edge:.5g}{' *' if low <= edge < high else ''}", *cells)
    console.print(spectrum, f"The fit runs from {window.edges[0]:.5g} to {window.edges[-1]:.5g}.\n")


def _verdict(found: HuntResult) -> None:
    where = "{:g}-{:g} with {:g}% kept".format(*found.best.window, 100 * found.best.efficiency)
    if found.refusals:
        console.print(f"No significance is given, because the best test, in {where}, fails a check.")
        console.print(*found.refusals, sep="\n")
        return
    windows, local = f"{found.n_windows} window{'s' * (found.n_windows > 1)}", found.best.significance or 0.0
    console.print(
        f"Largest local significance: {local:.2f} sigma, in {where}, "
        f"for a peak at {found.best_cut.peak:.5g}. "
        f"Global: {found.global_significance:.2f} sigma, "
        f"for {windows} and {found.n_tests} test{'s' * (found.n_tests > 1)} in all."
    )
    if found.toy_best:
        reached = sum(value >= local for value in found.toy_best)
        console.print(
            f"In toys of background alone, {reached} of {len(found.toy_best)} hunts did as well, and the "
            f"best reached {max(found.toy_best):.2f} sigma. Global p-value: {found.toy_p_value:.3g}"
            + ("." if reached else ". So few toys can give no less.")
        )
    console.print(
        "The fit allows for a background that bends or has a step. A dependence on the mass that begins and "
        "ends inside the window would still fake a discovery, so confirm an excess in a control region."
    )
