"""Reading the first format of a card, which has one detector, one working point and no groups."""

import math
from typing import Any

import jetlens_pretrained as pretrained
from jetlens.cards import wording
from jetlens.cards.results import VERSIONS, Estimate, Results
from jetlens.kinds.catalogue import Kinds
from jetlens.kinds.groups import ALL

_NAMES = {"reference": "wide", "mass_cut": "high mass", "random_score": "random score"}
_NOTE = (
    "This card is of the first format. Its breadth mixes all signals, and cannot be compared with a newer."
)


def upgraded(old: dict[str, Any]) -> Results:
    """The same numbers, as the one group `all`. Nothing is measured again."""
    rate, flat_and_raw = old["background_efficiency"], old["breadth"]
    results = {key: _result(_NAMES.get(key, old["name"]), each, rate) for key, each in flat_and_raw.items()}
    own = results.pop("detector") | {"kinds": old["kinds"], "worst_kinds": old["worst_kinds"]}
    samples = [
        {"label": each["sample"], "jets": each["jets"]} | {key: {"value": each[key]} for key in VERSIONS}
        for each in old["samples"]
    ]
    detector = {
        "name": old["name"],
        "origins": [old["detector"]],
        "groups": {ALL: own},
        "samples": samples,
        "sculpting": {old["sculpting"]["column"]: _sculpting(old["sculpting"])},
        "why_no_variations": "A card of the first format has none.",
    }
    background = old["background"]
    if background:
        if background.get("efficiency") is not None:
            detector["your_background"] = [{"background_efficiency": rate, "yours": _passing(background)}]
        detector["why_not_your_background"] = background.get("why_no_efficiency", "")
        background = background | {"probes": "probes", "nearest": "probes", "sets": {"probes": background}}
    return Results.model_validate(
        old
        | {
            "quick": False,
            "catalogue": old["catalogue"] | _grid(old),
            "group": ALL,
            "groups": {ALL: [each["label"] for each in samples]},
            "notes": [_NOTE, *old["notes"]],
            "comparisons": _comparisons(old),
            "background": background,
            "detectors": [detector],
            "references": {key: {ALL: each} for key, each in results.items()},
            "observables": [],
        }
    )


def _result(name: str, flat_and_raw: dict[str, Any], rate: float) -> dict[str, Any]:
    point: dict[str, Any] = {"background_efficiency": rate}
    for version in VERSIONS:
        found = flat_and_raw[version]
        reached = found["background_efficiency"]
        if found["comparable"]:
            point[version] = found | {"gain": found["value"] / math.sqrt(reached)}
        else:
            reason = f"Tied scores took the cut to {wording.percent(reached)} of the background."
            point[version] = {"background_efficiency": rate, "kinds": found["kinds"], "reason": reason}
    return {"name": name, "points": [point], "curves": {key: flat_and_raw[key]["curve"] for key in VERSIONS}}


def _sculpting(old: dict[str, Any]) -> dict[str, Any]:
    bins = []
    for place, mass in enumerate(old["mass"]):
        entry = {"label": f"about {mass:.3g}", "centre": mass}
        for key in VERSIONS:
            value, low, high = (old[key][name][place] for name in ("efficiency", "low", "high"))
            entry[key] = {"value": value, "interval": [low, high]}
        bins.append(entry)
    return {
        "bins": bins,
        "divergence": {key: old[key]["divergence"] for key in VERSIONS},
        "divergence_of_a_random_cut": old["flat"]["divergence_of_a_random_cut"],
    }


def _passing(background: dict[str, Any]) -> dict[str, Any]:
    value, error = background["efficiency"], background["efficiency_error"]
    reach = wording.REACH * error
    return {"value": value, "error": error, "interval": [value - reach, value + reach]}


def _comparisons(old: dict[str, Any]) -> list[dict[str, Any]]:
    if "flat" not in old["minus_reference"]:
        return []
    difference = old["minus_reference"]["flat"]
    verdict = wording.verdict(old["name"], "wide", Estimate.model_validate(difference), (1, 1))
    about = {"first": old["name"], "second": "wide", "reference": "reference", "trainings": [1, 1]}
    return [difference | about | {"verdict": verdict}]


def _grid(old: dict[str, Any]) -> dict[str, Any]:
    """The names of the rows and columns were not stored. Those of a shipped catalogue are known."""
    name, pt = old["catalogue"]["name"], old["catalogue"]["pt"]
    if name not in pretrained.names(pretrained.KINDS):
        rows = {kind["row"]: kind["label"] for kind in reversed(old["kinds"])}
        return {"rows": [rows[row] for row in sorted(rows)], "columns": [], "column_title": ""}
    kinds = Kinds.load(pretrained.KINDS / name)
    sizes = kinds.grid([0] * len(kinds), pt).columns
    title = "Groomed mass over pT" if pt is None else f"Groomed mass [GeV] at a pT of {pt:g} GeV"
    return {"rows": list(kinds.shapes), "columns": [f"{size:g}" for size in sizes], "column_title": title}
