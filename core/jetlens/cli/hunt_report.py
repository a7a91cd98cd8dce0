"""What `jetlens hunt` prints of its result."""

from typing import Any

from rich.table import Table

from jetlens.cli.app import console


def _number(value: float, style: str) -> str:
    return format(value, style) if value == value else "-"


def report(result: dict[str, Any], best: dict[str, Any], title: str) -> None:
    tests = Table("Window", "Kept", "Observed", "Background", "Local Z", "Fit p", "Tilt", box=None)
    for window in result["windows"]:
        for cut in window["cuts"]:
            tests.add_row(
                "{:g}-{:g}".format(*window["window"]),
                f"{100 * cut['efficiency']:g}%",
                f"{cut['observed']:,}",
                f"{cut['expected']:,.1f} +- {cut['expected_error']:,.1f}",
                "-" if window["refusals"] else f"{cut['significance']:+.2f}",
                _number(cut["fit_p_value"], ".3f"),
                _number(cut["tilt"], ".2f"),
            )
    console.print("", tests, "Tilt: the pass rate of the upper sideband over the lower's. A flat cut has 1.")

    low, high = best["window"]
    console.print(f"\nEvents (fitted background) in bins of {title}; * is the window:")
    spectrum = Table("From", *(f"{100 * cut['efficiency']:g}% kept" for cut in best["cuts"]), box=None)
    for at, edge in enumerate(best["edges"][:-1]):
        cells = (f"{cut['counts'][at]:,} ({cut['background'][at]:,.1f})" for cut in best["cuts"])
        spectrum.add_row(f"{edge:.5g}{' *' if low <= edge < high else ''}", *cells)
    console.print(spectrum, "")

    if best["importances"] is not None:
        ranked = sorted(zip(best["importances"], result["features"], strict=True), reverse=True)[:6]
        console.print(
            "Importance:", ", ".join(f"{name} {share:.0%}" for share, name in ranked if share) or "none"
        )
    if moved := best["dependence_removed"]:
        console.print(f"The dependence on the mass was removed from {', '.join(moved)}.")
    for refusal in (
        each for window in result["windows"] if window is not best for each in window["refusals"]
    ):
        console.print(refusal)
    _verdict(result, best)


def _verdict(result: dict[str, Any], best: dict[str, Any]) -> None:
    where = "{:g}-{:g} with {:g}% kept".format(*best["window"], 100 * result["best"]["efficiency"])
    if result["refusals"]:
        console.print(f"No significance is given, because the best test, in {where}, fails a check.")
        console.print(*result["refusals"], sep="\n")
        return
    windows = f"{result['n_windows']} window{'s' * (result['n_windows'] > 1)}"
    console.print(
        f"Largest local significance: {result['best']['significance']:.2f} sigma, in {where}. "
        f"Global: {result['global_significance']:.2f} sigma, "
        f"for {windows} and {result['n_tests']} test{'s' * (result['n_tests'] > 1)} in all."
    )
    if toys := result["toy_best"]:
        reached = sum(value >= result["best"]["significance"] for value in toys)
        console.print(
            f"In toys of background alone, {reached} of {len(toys)} hunts did as well, and the best reached "
            f"{max(toys):.2f} sigma. Global p-value: {result['toy_p_value']:.3g}"
            + ("." if reached else ", the least that so few toys can give.")
        )
    console.print(
        "The checks of the fit and of the dependence on the mass passed. A dependence that begins and ends "
        "inside the window would pass them and fake a discovery, so confirm an excess in a control region."
    )
