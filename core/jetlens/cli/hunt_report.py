"""What `jetlens hunt` prints of its result."""

from typing import Any

from rich.table import Table

from jetlens.cli.app import console


def best_after_cuts(result: dict[str, Any]) -> float:
    cuts = [cut for window in result["windows"] for cut in window["cuts"][1:]]
    return max((cut["significance"] for cut in cuts), default=float("nan"))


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
                f"{cut['significance']:+.2f}",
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
    windows = f"{result['n_windows']} window{'s' * (result['n_windows'] > 1)}"
    console.print(
        f"Largest local significance: {result['best']['significance']:.2f} sigma, in {low:g}-{high:g} with "
        f"{100 * result['best']['efficiency']:g}% kept. Global: {result['global_significance']:.2f} sigma, "
        f"for {windows} and {result['n_tests']} test{'s' * (result['n_tests'] > 1)} in all."
    )
    console.print(
        "These hold only if the background's features do not depend on the mass. A slight dependence can "
        "fake a discovery, so run the same hunt on simulated background."
    )
    if any(cut["fit_p_value"] < 0.01 for cut in best["cuts"]):
        console.print(
            "A fit describes its sidebands badly (p < 0.01). Either signal spills into them, or the spectrum "
            "is sculpted and the significance is not to be trusted."
        )
    if (nulls := result["shuffled_best"]) and result["n_tests"] > result["n_windows"]:
        reached = sum(value >= best_after_cuts(result) for value in nulls)
        console.print(
            f"With the masses shuffled, {reached} of {len(nulls)} hunts did as well after a cut; "
            f"the best reached {_number(max(nulls), '.2f')} sigma."
        )
