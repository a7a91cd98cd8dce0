"""The answer to "is this detector better than that one?", in words."""

import pandas as pd

# The rows of a table of paired differences that the answer goes by, with the one to rank by first.
MEASURES = {"flat_breadth": "flat breadth", "breadth": "raw breadth", "auc": "AUC", "sic": "SIC"}


def verdict(differences: pd.DataFrame) -> str:
    """Say which of two detectors is ahead in each measure, given `paired_differences` for them.

    >>> table = pd.DataFrame({"difference": [0.2, -0.1, 0.01], "better": ["a", "b", ""]})
    >>> table.index, table.attrs = ["flat_breadth", "auc", "sic"], {"detectors": ("a", "b"), "reason": ""}
    >>> verdict(table)
    'It depends. a is ahead in flat breadth. b is ahead in AUC. These jets cannot tell them apart in SIC.'
    """
    if reason := differences.attrs["reason"]:
        return reason
    first, second = differences.attrs["detectors"]
    better = differences.reindex(list(MEASURES)).dropna(subset="difference")["better"]
    is_unfair = better.index.isin(differences.attrs.get("unfair", ()))
    unfair, better = _listed(better.index[is_unfair]), better[~is_unfair]
    won, lost, level = (_listed(better.index[better == name]) for name in (first, second, ""))
    sentences = [
        "It depends." if won and lost else "Yes." if won else "No." if lost else "",
        won and f"{first} is ahead in {won}.",
        lost and f"{second} is ahead in {lost}.",
        level and f"These jets cannot tell them apart in {level}.",
        unfair and f"Their cuts keep different shares of the background, so {unfair} cannot be compared.",
    ]
    return " ".join(filter(None, sentences))


def _listed(measures: pd.Index) -> str:
    names = [MEASURES[name] for name in measures]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
