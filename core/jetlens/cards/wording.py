"""The sentences of a card, made from its results."""

import math
from dataclasses import dataclass

import pandas as pd

from jetlens.cards.results import CardBreadth, Detector, Estimate, Result, Results
from jetlens.evaluation.pulls import standard_errors
from jetlens.jets.observables import LABELS
from jetlens.plot.chart import short
from jetlens.view.settings import CONFIDENCE

REACH = standard_errors(CONFIDENCE)
ALIKE = "cannot be told apart from"
DASH, MINUS = "\N{EN DASH}", "\N{MINUS SIGN}"
_ROLES = {
    "reference": "supervised reference",
    "best_unsupervised": "best without signal",
    "best_cut": "best plain cut",
    "mass_cut": "plain cut",
    "random_score": "",
}
_COLUMNS = LABELS | {"truth_mass": "True mass [GeV]", "truth_prongs": "True number of prongs"}
_FLAT_IN = {"pt": "pT", "softdrop_mass": "groomed mass"}


@dataclass(frozen=True)
class Row:
    """A line of a table of breadths. `key` is a reference's, or a detector's place on the card."""

    key: str | int
    role: str
    groups: dict[str, Result]

    def name(self, group: str) -> str:
        return self.groups[group].name


def rows(results: Results) -> list[Row]:
    found = []
    for place, detector in enumerate(results.detectors):
        count = len(detector.origins)
        found.append(Row(place, f"mean of {count} trainings" if count > 1 else "", detector.groups))
    for key, role in _ROLES.items():
        if key in results.references and not (key == "mass_cut" and "best_cut" in results.references):
            found.append(Row(key, role, results.references[key]))
    return found


def percent(share: float) -> str:
    return DASH if math.isnan(share) else f"{100 * share:.3g}%"


def figure(measured: Estimate, unit: str = "") -> str:
    """The value and half of its interval, with as many decimals as that needs. The unit may be "%".

    >>> figure(Estimate(value=0.2, interval=[0.19, 0.21])), figure(Estimate(value=0.9, interval=[0.4, 1]))
    ('0.200 ± 0.010', '0.900 (> 0.400)')
    """
    if math.isnan(measured.value):
        return DASH
    factor = 100 if unit else 1
    value, half = factor * measured.value, factor * measured.half_width
    if not half > 1e-9:
        return f"{value:.3g}{unit}"
    decimals = min(max(-math.floor(math.log10(half / 3)), 0 if unit else 3), 2 if unit else 4)
    # Near 0 or 1 an efficiency's interval is far from even, so its further end is given.
    low, high = (factor * end for end in measured.interval)
    if low >= 0 and high <= factor and not half <= value <= factor - half:
        end = f"< {high:.{decimals}f}" if value < factor / 2 else f"> {low:.{decimals}f}"
        return f"{value:.{decimals}f} ({end}){unit}"
    return f"{value:.{decimals}f} ± {half:.{decimals}f}{unit}".replace("-", MINUS)


def gain(measured: CardBreadth) -> str:
    if math.isnan(measured.value):
        return "too few jets" if "few" in measured.reason else "undefined"
    count = measured.kinds_gaining
    kinds = "" if count is None else f", {count} kind{'s' * (count != 1)}"
    return f"gain {measured.gain:.{1 if measured.gain >= 9.995 else 2}f}{kinds}"


def details(name: str, group: str, measured: CardBreadth) -> str:
    """All that is known of one breadth, for a pointer that rests on it."""
    lines = [f"{name}, {group}, at {percent(measured.background_efficiency)}"]
    if measured.reason:
        return "\n".join([*lines, measured.reason])
    low, high = measured.interval
    lines += [f"Breadth {measured.value:.4f}, 95% interval {low:.4f} to {high:.4f}"]
    lines += [f"Gain in significance {measured.gain:.2f}"]
    if measured.kinds_gaining is not None:
        lines += [f"Gain over 2 in {measured.kinds_gaining} of {measured.kinds} kinds"]
    if len(measured.trainings) > 1:
        lines += ["Trainings: " + ", ".join(f"{each:.4f}" for each in measured.trainings)]
    return "\n".join(lines)


def column_label(name: str) -> str:
    return "Groomed mass [GeV]" if name == "softdrop_mass" else _COLUMNS.get(name, short(name))


def flat_name(results: Results) -> str:
    if set(results.flat_in) == {"mass", "softdrop_mass"}:
        return "flat in both masses"
    return "flat in " + " and ".join(_FLAT_IN.get(name, short(name)) for name in results.flat_in)


def jets_name(results: Results) -> str:
    probes = results.probes
    if not probes.standard:
        return f"the atlas {short(probes.name)}"
    return f"{short(probes.name)}, version {probes.version}"


def headline(results: Results) -> str:
    return f"{short(results.group)} breadth at {percent(results.background_efficiency)}"


def setting(results: Results) -> str:
    probes = results.probes
    kinds = results.point(results.detectors[0].groups[results.group]).flat.kinds
    pt = f", of {probes.pt_range[0]:,.0f} to {probes.pt_range[1]:,.0f} GeV" if probes.pt_range else ""
    part = "a fixed part of " if results.quick else ""
    return (
        f"Breadth is the signal efficiency averaged over {kinds} kinds of jet, at a cut that keeps the "
        f"stated share of the background and is {flat_name(results)}. It is measured on "
        f"{part}{jets_name(results)} ({probes.signal_jets:,} signal and {probes.background_jets:,} "
        f"background jets{pt}). "
        f"Intervals hold {percent(results.confidence)}."
    )


def cautions(results: Results) -> list[str]:
    """What a reader must know before comparing this card with another."""
    found = []
    if not results.probes.standard:
        found.append(
            "These are not the standard probes, so the breadths cannot be compared with other cards."
        )
    for detector in results.detectors:
        if detector.filled_in:
            listed = ", ".join(f"{name} ({how})" for name, how in detector.filled_in.items())
            found.append(f"Filled in for {short(detector.name)}: {listed}.")
    return [*found, *results.notes]


def too_tight(results: Results) -> str:
    """Why the first detector that lacks a flat breadth does."""
    for detector in results.detectors:
        for point in detector.groups[results.group].points:
            if point.flat.reason:
                whose = f"For {short(detector.name)}: " if len(results.detectors) > 1 else ""
                return whose + point.flat.reason
    return ""


def verdict(first: str, second: str, difference: Estimate, trainings: tuple[int, int]) -> str:
    """A single training is a model, and only several speak for a method. A plain cut has none.

    >>> verdict("a", "b", Estimate(value=-0.02, interval=[-0.025, -0.015]), (1, 1))
    'Of these two models, b is ahead of a by 0.020 ± 0.005.'
    >>> verdict("a", "b", Estimate(value=0.02, interval=[-0.01, 0.05]), (5, 1))
    'The mean of 5 trainings of a and this one model of b cannot be told apart: 0.020 ± 0.030.'
    """
    names, opening = [short(first), short(second)], ""
    if trainings == (1, 1):
        opening = "of these two models, "
    else:
        for side, count in enumerate(trainings):
            prefix = f"the mean of {count} trainings of " if count > 1 else "this one model of " * count
            names[side] = prefix + names[side]
    low, high = difference.interval
    if low > 0 or high < 0:
        ahead, behind = names if low > 0 else names[::-1]
        size = _size_of(difference)
        sentence = f"{opening}{ahead} is ahead of {behind} by {figure(size)}."
    elif opening:
        sentence = f"these two models, {names[0]} and {names[1]}, cannot be told apart: {figure(difference)}."
    else:
        sentence = f"{names[0]} and {names[1]} cannot be told apart: {figure(difference)}."
    return sentence[0].upper() + sentence[1:]


def standing(results: Results) -> str:
    """The first detector against the others, or against the references if it stands alone."""
    first, alone = results.detectors[0], len(results.detectors) == 1
    chosen = [
        each for each in results.comparisons if each.first == first.name and (alone or not each.reference)
    ]
    if not chosen:
        return ""
    parts = []
    for each in chosen:
        other = f"a cut on {each.second}" if each.reference == "best_cut" else short(each.second)
        low, high = each.interval
        size = figure(_size_of(each))
        lead = "ahead of" if low > 0 else "behind" if high < 0 else ""
        parts.append(f"{lead} {other} by {size}" if lead else f"not told apart from {other}")
    count = len(first.origins)
    subject = f"the mean of {count} trainings" if count > 1 else "this one model"
    whose = "" if alone else f" of {short(first.name)}"
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    caveat = " Where there is one training, that speaks of the model and not of its method."
    has_single = not alone and any(1 in each.trainings for each in chosen)
    return f"On the same jets, {subject}{whose} is {listed}.{caveat * has_single}"


def variations(detector: Detector, results: Results) -> list[tuple[str, str, str]]:
    """Rows of the change, the background's pass rate and the breadth. The first is for no change."""
    unchanged = results.point(detector.groups[results.group]).flat
    value = unchanged.trainings[0] if unchanged.trainings else unchanged.value
    return [
        ("as simulated", percent(unchanged.background_efficiency), f"{value:.{3 if value > 0.05 else 4}f}"),
        *(
            (each.name, figure(each.background_efficiency, "%"), figure(each.breadth))
            for each in detector.variations
        ),
    ]


def background(results: Results) -> list[str]:
    """The most important sentences come first."""
    found = results.background
    if found is None:
        return [
            "No background of yours was given. The cuts are set on this simulation's QCD, and a detector "
            "that was trained on another may find all of it unusual."
        ]
    sentences = [
        f"Your background ({found.jets:,} jets from “{short(found.name)}”) {found.verdict} the QCD of "
        f"{found.probes}, with an AUC of {found.auc:.3f} ± {REACH * found.auc_error:.3f}, where 0.5 is alike "
        "and 1 is apart."
    ]
    if len(found.sets) > 1:
        aucs = ", ".join(f"{each.auc:.3f} for {name}" for name, each in found.sets.items())
        sentences.append(f"The nearer set of probes is {found.nearest} ({aucs}).")
    for detector in results.detectors:
        kept = [
            f"{figure(each.yours, '%')} at {percent(each.background_efficiency)}"
            for each in detector.your_background
        ]
        if kept:
            sentences.append(f"Of yours, the raw cuts of {short(detector.name)} keep {', '.join(kept)}.")
        if detector.why_not_your_background:
            sentences.append(f"{short(detector.name)} was not run on it. {detector.why_not_your_background}")
    if not math.isnan(found.auc_at_equal_pt):
        equal = f"{found.auc_at_equal_pt:.3f} ± {REACH * found.auc_at_equal_pt_error:.3f}"
        sentences.append(f"At equal pT the AUC is {equal}.")
    elif not math.isnan(found.pt_overlap):
        sentences.append(
            f"The pT spectra overlap by {found.pt_overlap:.0%}, too little to compare at equal pT."
        )
    if found.verdict != ALIKE:
        shifts = [
            f"{name} {_round(each.your_median)} against {_round(each.probes_median)}"
            for name, each in list(found.observables.items())[:2]
        ]
        sentences.append(f"Medians of what differs most: {', '.join(shifts)}.")
    return sentences


def versions(results: Results) -> list[str]:
    catalogue = results.catalogue
    return [
        f"jetlens {results.jetlens}",
        f"Catalogue {catalogue.name}" if catalogue.standard else f"Own kinds: {catalogue.name}",
        f"{jets_name(results)}, SHA-256 {results.probes.sha256[:12]}",
    ]


def origin(detector: Detector) -> list[str]:
    """Of its first training."""
    first = detector.origins[0]
    source = str(first.get("credit", ""))[:160] or str(first.get("origin", "unknown"))[:80]
    parts = [f"Detector: {source}" + ", negated" * bool(first.get("negated"))]
    hashes = {"sha256": "Model", "weights_sha256": "Weights", "scores_sha256": "Scores"}
    parts += [f"{what} SHA-256 {str(first[key])[:12]}" for key, what in hashes.items() if key in first]
    return parts + ([f"Score: {str(first['score'])[:80]}"] if first.get("score") else [])


def summary(results: Results) -> list[str]:
    """The card as lines for a terminal."""
    lines = [setting(results)]
    for group in results.groups:
        table = [[short(group), *(f"at {percent(rate)}" for rate in results.efficiencies)]]
        for row in rows(results):
            name = short(row.name(group)) + (f" ({row.role})" if row.role else "")
            cells = [results.point(row.groups[group], rate).flat for rate in results.efficiencies]
            table.append([f"  {name}", *(f"{figure(each)} ({gain(each)})" for each in cells)])
        lines += _aligned(table)
    lines += [
        "Beside each breadth stand the gain in significance and the number of kinds in which it is over 2."
    ]
    lines += filter(None, [too_tight(results), standing(results)])
    for detector in results.detectors:
        worst = detector.groups[results.group].worst_kinds
        lines.append(f"{short(detector.name)} keeps least:")
        lines += [f"  {kind.label}: {percent(kind.flat)} flat, {percent(kind.raw)} raw" for kind in worst]
        if detector.variations:
            table = [[f"  {name}", *cells] for name, *cells in variations(detector, results)]
            lines += _aligned([["The same cut on changed jets", "background", "breadth"], *table])
        else:
            lines.append(f"No variations. {detector.why_no_variations}")
    if results.background:
        lines.append(" ".join(background(results)))
    return lines + cautions(results)


def ranking(table: pd.DataFrame) -> list[str]:
    """The result of `Card.rank` as lines for a terminal."""
    about = table.attrs
    cells = [["", "detector", "breadth", "gain", "kinds over 2", "trainings", "ahead of the next"]]
    for rank, row in table.iterrows():
        breadth = Estimate(value=row["breadth"], interval=[row["low"], row["high"]])
        lead = "" if rank == len(table) else "yes" if row["ahead_of_next"] else "not surely"
        name = short(row["detector"]) + " (quick)" * row["quick"]
        gaining = DASH if pd.isna(row["kinds_gaining"]) else str(row["kinds_gaining"])
        gained = DASH if math.isnan(row["gain"]) else f"{row['gain']:.2f}"
        cells.append([str(rank), name, figure(breadth), gained, gaining, str(row["trainings"]), lead])
    lines = [
        f"Flat breadth of the group {about['group']} at {percent(about['background_efficiency'])}, on "
        f"{about['probes']}. Intervals hold {percent(CONFIDENCE)}.",
        *_aligned(cells),
        *(f"{row['detector']}: {row['reason']}" for _, row in table.iterrows() if row["reason"]),
    ]
    if (table["trainings"] == 1).any():
        lines.append("A detector with one training is ranked as that one model, and not as a method.")
    return lines


def _size_of(difference: Estimate) -> Estimate:
    """The same difference, taken the way round that makes it positive."""
    sign = math.copysign(1, difference.value)
    return Estimate(value=abs(difference.value), interval=sorted(sign * end for end in difference.interval))


def _aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def _round(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"
