"""What `jetlens hunt` prints of its result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.table import Table

from jetlens.cli.app import console

if TYPE_CHECKING:
    from jetlens.search.result import HuntResult, HuntWindow
    from jetlens.search.validation_result import ValidationResult

_MANY_TIES = 0.1
_LISTED = 7


def report(found: HuntResult, asked: Sequence[float]) -> None:
    from jetlens.search import wording
    from jetlens.search.cuts import LEAST_PASSING
    from jetlens.search.features import in_words

    best = found.best_window
    if len(best.looks) > 1:
        console.print("", _table(wording.looks_table(found, best)))
        console.print("The tests that follow are those of the best look in each window.")
    _tests(found)
    _spectrum(best, found.mass)
    _importances(best, found.features)
    if best.dependence_removed:
        console.print(f"The dependence on the mass was removed from {in_words(best.dependence_removed)}.")
    if best.left_out:
        console.print(f"Left out, for a dependence that could not be removed: {', '.join(best.left_out)}.")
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
    if found.validation:
        report_validation(found.validation)
    _verdict(found)
    if found.confirmation:
        console.print(wording.confirmation(found))


def report_validation(found: ValidationResult) -> None:
    from jetlens.search.validation import tables

    if found.nulls:
        console.print("", _table(tables.null_table(found)))
    if found.reaches:
        console.print("", _table(tables.reach_table(found)))
        console.print(tables.reach_caption(found))
    for name, why in found.skipped.items():
        console.print(f"The {name} search was left out. {why}")
    console.print(tables.verdict(found)[1])


def _table(content: tuple[list[str], list[list[str]]]) -> Table:
    header, rows = content
    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*row)
    return table


def _importances(window: HuntWindow, features: Sequence[str]) -> None:
    if window.importances is not None:
        ranked = sorted(zip((each or 0 for each in window.importances), features, strict=True), reverse=True)
        shares = ", ".join(f"{name} {share:.0%}" for share, name in ranked[:_LISTED] if share)
        console.print("Importance:", shares or "none")
    if window.shuffled:
        left = "; ".join(f"{group} {value:.1f}" for group, value in list(window.shuffled.items())[:_LISTED])
        console.print(
            f"What is left of {window.unshuffled:.1f} sigma if a group of features is shuffled: {left}."
        )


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
    spectrum = Table("From", *(f"{100 * cut.efficiency:g}% kept" for cut in window.main_cuts), box=None)
    first, last = window.sidebands or (window.edges[0], window.edges[-1])
    for at, edge in enumerate(window.edges[:-1]):
        if not first <= (edge + window.edges[at + 1]) / 2 <= last:
            continue
        cells = (f"{cut.counts[at]:,} ({cut.background[at]:,.1f})" for cut in window.main_cuts)
        spectrum.add_row(f"{edge:.5g}{' *' if low <= edge < high else ''}", *cells)
    console.print(spectrum, f"The fit runs from {window.edges[0]:.5g} to {window.edges[-1]:.5g}.\n")


def _verdict(found: HuntResult) -> None:
    from jetlens.search.result import global_in_words

    where = "{:g}-{:g} with {:g}% kept".format(*found.best.window, 100 * found.best.efficiency)
    if found.refusals:
        console.print(f"No significance is given, because the best test, in {where}, fails a check.")
        console.print(*found.refusals, sep="\n")
        return
    windows, local = f"{found.n_windows} window{'s' * (found.n_windows > 1)}", found.best.significance or 0.0
    looks = f", {found.n_looks} looks" * (found.n_looks > 1)
    console.print(
        f"Largest local significance: {local:.2f} sigma, in {where}, "
        f"for a peak at {found.best_cut.peak:.5g}. "
        f"Global: {global_in_words(found.global_significance or 0.0, '.2f', ' sigma')}, "
        f"for {windows}{looks} and {found.n_tests:,} test{'s' * (found.n_tests > 1)} in all."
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
