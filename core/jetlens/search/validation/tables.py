"""A validation as a verdict and two tables of text, for the command, the report and the dashboard alike."""

from jetlens.search.result import global_in_words
from jetlens.search.validation_result import EVIDENCE, HUNT, NullTest, ValidationResult

SIGMA = "\N{GREEK SMALL LETTER SIGMA}"
Table = tuple[list[str], list[list[str]]]

# One hunt in 740 reaches 3 sigma by chance, so a few of many toys may.
_SHARE_OF_FALSE_ALARMS = 0.01


def verdict(found: ValidationResult) -> tuple[bool, str]:
    """Whether the hunt passes its null tests, and a sentence that says so."""
    nulls = [each for each in found.nulls if each.search == HUNT]
    if not nulls:
        return False, "No null test of the hunt was made."
    failures = [reason for reason in map(_failure, nulls) if reason]
    if failures:
        return False, f"The hunt fails its null tests: it {', and '.join(failures)}."
    return True, f"The hunt passes its null tests in {' and '.join(each.sample for each in nulls)}."


def _failure(test: NullTest) -> str:
    if 2 * test.significances.count(None) > len(test.significances):
        return f"is refused in {test.sample}"
    if test.false_alarms > _SHARE_OF_FALSE_ALARMS * len(test.significances):
        return f"reaches {test.highest:.1f}{SIGMA} in {test.sample}"
    return ""


def null_table(found: ValidationResult) -> Table:
    header = ["Search", "In", "Events", "Hunts", "Refused", f"{EVIDENCE:g}{SIGMA} or more", "Highest"]
    rows = []
    for test in found.nulls:
        counts = test.events, len(test.significances), test.significances.count(None), test.false_alarms
        highest = "-" if test.highest is None else global_in_words(test.highest)
        rows.append([test.search, test.sample, *(f"{count:,}" for count in counts), highest])
    return header, rows


def reach_table(found: ValidationResult) -> Table:
    rows = [
        [name, *(found.reach[search, name].describe() for search in found.searches)] for name in found.signals
    ]
    return ["Signal", *found.searches], rows


def reach_caption(found: ValidationResult) -> str:
    low, high = found.settings["signal_region"]
    background = "a toy of the events" if found.background == "toys" else found.background
    return (
        f"The smallest S/\N{SQUARE ROOT}B that gives 5{SIGMA} global, with S and B counted in {found.mass} "
        f"from {low:g} to {high:g} before any cut. B is {found.in_window:,}, "
        f"of {found.events:,} in {background}."
    )
