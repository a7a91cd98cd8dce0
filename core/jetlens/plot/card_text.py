"""The sentences of a detector card, made from its results."""

import math
from typing import Any

from jetlens.evaluation.pulls import standard_errors
from jetlens.measures.resampling import CONFIDENCE
from jetlens.plot.chart import short

Results = dict[str, Any]
_REACH = standard_errors(CONFIDENCE)
ALIKE = "cannot be told apart from"


def names(results: Results) -> dict[str, str]:
    """What each row of the results' `breadth` is called."""
    every = {
        "detector": short(results["name"]),
        "reference": "wide (supervised reference)",
        "mass_cut": "mass cut",
        "random_score": "random score",
    }
    return {key: every[key] for key in results["breadth"]}


def flat_name(results: Results) -> str:
    return "flat in " + " and ".join("pT" if name == "pt" else short(name) for name in results["flat_in"])


def figure(measured: Results, sign: str = "") -> str:
    low, high = measured["interval"]
    return f"{measured['value']:{sign}.3f} ± {(high - low) / 2:.3f}".replace("-", "\N{MINUS SIGN}")


def breadth(measured: Results) -> str:
    """A breadth that ties force to another working point says so, in place of its interval."""
    if measured["comparable"]:
        return figure(measured)
    return f"({measured['value']:.2f} at {100 * measured['background_efficiency']:.3g}%)"


def setting(results: Results) -> str:
    probes, kinds = results["probes"], results["breadth"]["detector"]["raw"]["kinds"]
    jets = "the standard probes" if probes["standard"] else f"the atlas {short(probes['name'])}"
    return (
        f"Breadth is the signal efficiency averaged over {kinds} of {len(results['kinds'])} kinds of jet, at "
        f"{100 * results['background_efficiency']:.3g}% background efficiency, on {jets} "
        f"({probes['signal_jets']:,} signal and {probes['background_jets']:,} background jets). "
        f"Intervals are statistical, at {100 * results['confidence']:.0f}%."
    )


def cautions(results: Results) -> list[str]:
    """What a reader must know before comparing this card with another."""
    other = ["These are not the standard probes, so the breadths cannot be compared with other cards."]
    return [*([] if results["probes"]["standard"] else other), *results["notes"]]


def against_reference(results: Results) -> str:
    if not (differences := results["minus_reference"]):
        if "reference" in results["breadth"]:
            return ""
        return "The atlas has no score of the reference. `jetlens score ATLAS --detector wide` adds it."
    listed = ", ".join(f"{figure(each, '+')} {version}" for version, each in differences.items())
    caveat = " wide was trained on other events of the probes' own families of signal."
    return f"Difference from wide on the same jets: {listed}.{caveat}"


def background(results: Results) -> list[str]:
    if not (found := results["background"]):
        return [
            "No background of yours was given. The threshold is set on this simulation's QCD, and a detector "
            "that was trained on another may find all of it unusual."
        ]
    sentences = [
        f"Your background ({found['jets']:,} jets from “{short(found['name'])}”) {found['verdict']} the "
        "probes' QCD.",
        f"A classifier on {len(found['observables'])} observables separates them with an AUC of "
        f"{found['auc']:.3f} ± {_REACH * found['auc_error']:.3f}, where 0.5 is alike and 1 is apart.",
    ]
    if not math.isnan(found["auc_at_equal_pt"]):
        equal = f"{found['auc_at_equal_pt']:.3f} ± {_REACH * found['auc_at_equal_pt_error']:.3f}"
        sentences.append(f"At equal pT it is {equal}.")
    elif not math.isnan(found["pt_overlap"]):
        sentences.append(
            f"The pT spectra overlap by {found['pt_overlap']:.0%}, too few jets to compare at equal pT."
        )
    if found["verdict"] != ALIKE:
        shifts = [
            f"{name} {_round(each['your_median'])} against {_round(each['probes_median'])}"
            for name, each in list(found["observables"].items())[:2]
        ]
        sentences.append(f"Medians of what differs most: {', '.join(shifts)}.")
    if not math.isnan(found.get("efficiency", math.nan)):
        reached = results["breadth"]["detector"]["raw"]["background_efficiency"]
        sentences.append(
            f"The raw threshold, which keeps {reached:.1%} here, keeps {found['efficiency']:.1%} ± "
            f"{_REACH * found['efficiency_error']:.1%} of yours."
        )
    elif "why_no_efficiency" in found:
        sentences.append("The detector's efficiency on it is not measured, and the JSON says why.")
    return sentences


def versions(results: Results) -> str:
    probes, catalogue, detector = results["probes"], results["catalogue"], results["detector"]
    jets = f"Probes version {probes['version']}" if probes["standard"] else f"Atlas {short(probes['name'])}"
    parts = [
        f"jetlens {results['jetlens']}",
        f"Catalogue {catalogue['name']}" if catalogue["standard"] else f"Own kinds: {catalogue['name']}",
        f"{jets}, SHA-256 {probes['sha256'][:12]}",
        f"Detector: {detector.get('origin', 'unknown')[:80]}" + ", negated" * bool(detector.get("negated")),
    ]
    hashes = {"sha256": "Model", "weights_sha256": "Weights", "scores_sha256": "Scores"}
    parts += [f"{what} SHA-256 {detector[key][:12]}" for key, what in hashes.items() if key in detector]
    parts += [f"Score: {detector['score'][:80]}"] if "score" in detector else []
    return "  ·  ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts)


def summary(results: Results) -> list[str]:
    """The card as lines for a terminal."""
    rows = [("", flat_name(results), "raw")] + [
        (name, *(breadth(results["breadth"][key][each]) for each in ("flat", "raw")))
        for key, name in names(results).items()
    ]
    first, second = (max(len(row[place]) for row in rows) for place in (0, 1))
    worst = (
        f"  {kind['label']}: {kind['raw']:.0%} raw, {kind['flat']:.0%} flat"
        for kind in results["worst_kinds"]
    )
    return [
        setting(results),
        *(f"  {name:<{first}}  {flat:<{second}}  {raw}" for name, flat, raw in rows),
        against_reference(results),
        "Kept least:",
        *worst,
        *([" ".join(background(results))] if results["background"] else []),
        *cautions(results),
    ]


def _round(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"
