"""How far a user's own background lies from the probes' QCD.

A classifier is trained to tell the two apart by their observables, and is judged on jets that it has not
seen. Its AUC is 0.5 if they are alike and 1 if they have nothing in common. A difference in the pT spectrum
is common and easy to mend, so the AUC is found a second time with both weighted to one spectrum.
"""

from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from jetlens.cards.wording import ALIKE
from jetlens.errors import JetlensError
from jetlens.evaluation.folds import deal_folds
from jetlens.evaluation.paired import compare
from jetlens.evaluation.working_point import effective_jets

COMPARED = (
    "pt",
    "mass",
    "softdrop_mass",
    "n_constituents",
    "width",
    "pt_dispersion",
    "tau21",
    "tau32",
    "tau43",
)
MIN_JETS, MAX_JETS = 200, 10_000
_FOLDS, _PT_BINS = 3, 40
# AUCs that differ by less are level, however small their errors.
_LEVEL = 0.01
# Each verdict holds for an AUC below its number.
_VERDICTS = ((0.6, "is close to"), (0.75, "differs clearly from"), (np.inf, "is far from"))


def background_distance(theirs: pd.DataFrame, ours: pd.DataFrame) -> dict[str, Any]:
    """Both tables hold a `weight` and observables. Errors are standard errors."""
    columns = [name for name in COMPARED if name in theirs and name in ours and theirs[name].notna().any()]
    if not columns:
        raise JetlensError(f"The background has none of the observables to compare: {', '.join(COMPARED)}.")
    if _effective(theirs["weight"].to_numpy(float)) < MIN_JETS:
        raise JetlensError(
            f"Comparing backgrounds takes at least {MIN_JETS} jets of even weight, and yours has "
            f"{len(theirs):,} that count as {_effective(theirs['weight'].to_numpy(float)):,.0f}."
        )
    both = pd.concat([theirs[columns], ours[columns]], ignore_index=True).astype(np.float32)
    both = both.where(np.isfinite(both))
    is_theirs = np.arange(len(both)) < len(theirs)
    weights = np.concatenate([(table["weight"] / table["weight"].sum()) for table in (theirs, ours)])
    auc, error = _separation(both, is_theirs, weights)
    found = {
        "jets": len(theirs),
        "auc": auc,
        "auc_error": error,
        "verdict": _verdict(auc, error),
        "pt_overlap": np.nan,
        "auc_at_equal_pt": np.nan,
        "auc_at_equal_pt_error": np.nan,
    }
    if "pt" in columns:
        found["pt_overlap"], matched = _at_equal_pt(both["pt"].to_numpy(), is_theirs, weights)
        if (
            len(columns) > 1
            and min(_effective(matched[side]) for side in (is_theirs, ~is_theirs)) >= MIN_JETS
        ):
            separation = _separation(both.drop(columns="pt"), is_theirs, matched)
            found["auc_at_equal_pt"], found["auc_at_equal_pt_error"] = separation
    shifts = {name: _shift(both[name].to_numpy(), is_theirs, weights) for name in columns}
    distances = pd.Series({name: shift["distance"] for name, shift in shifts.items()})
    order = distances.sort_values(ascending=False, kind="stable").index
    return found | {"observables": {name: shifts[name] for name in order}}


def nearest(distances: dict[str, dict[str, Any]]) -> str:
    """The set that is hardest to tell from the user's. Of those that are level, the closest in pT.

    Jets that lie far from every set have an AUC of 1 against each, and only the pT says which is nearer.
    """
    best = min(distances.values(), key=itemgetter("auc"))
    gaps = {}
    for name, found in distances.items():
        margin = max(_LEVEL, 2 * np.hypot(found["auc_error"], best["auc_error"]))
        if found["auc"] <= best["auc"] + margin:
            pt = found["observables"].get("pt")
            ratio = pt["your_median"] / pt["probes_median"] if pt else 0
            gaps[name] = abs(np.log(ratio)) if ratio > 0 else found["auc"]
    return min(gaps, key=gaps.__getitem__)


def _effective(weights: np.ndarray) -> float:
    return float(effective_jets(weights.sum(), np.square(weights).sum()))


def _separation(features: pd.DataFrame, is_theirs: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    # A jet that both samples hold must fall in one fold, or its twin would teach the wrong answer.
    folds = deal_folds(pd.util.hash_pandas_object(features, index=False).to_numpy(), _FOLDS, 0)
    # scikit-learn is slow to bin weighted jets, so they come to it as percentiles.
    values, scores = np.ceil(100 * features.rank(pct=True).to_numpy()), np.empty(len(features))
    for fold in range(_FOLDS):
        fitted = (folds != fold) & (weights > 0)
        if len(np.unique(is_theirs[fitted])) < 2:
            raise JetlensError(
                "The background's jets all have the same observables, so they cannot be compared."
            )
        model = HistGradientBoostingClassifier(
            max_iter=60, max_leaf_nodes=12, min_samples_leaf=40, early_stopping=False, random_state=0
        )
        model.fit(values[fitted], is_theirs[fitted], weights[fitted] / weights[fitted].mean())
        scores[folds == fold] = model.decision_function(values[folds == fold])
    against_a_guess = compare(scores, np.zeros(len(scores)), is_theirs, weights).loc["auc"]
    # A chance likeness of two folds counts twice, as each trains the other's model. It doubles the variance.
    return float(against_a_guess["first"]), float(np.sqrt(2) * against_a_guess["error"])


def _verdict(auc: float, error: float) -> str:
    # Identical samples give a constant score, whose AUC is 0.5 with no error.
    if round(auc - 0.5, 9) <= 2.5 * error and auc + 2.5 * error < _VERDICTS[0][0]:
        return ALIKE
    return next(words for limit, words in _VERDICTS if auc < limit)


def _at_equal_pt(pt: np.ndarray, is_theirs: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The share that the two pT spectra have in common, and weights that leave each with just that part."""
    bins = np.searchsorted(np.nanquantile(pt, np.linspace(0, 1, _PT_BINS + 1)[1:-1]), pt)
    spectra = np.array([np.bincount(bins[side], weights[side], _PT_BINS) for side in (~is_theirs, is_theirs)])
    common = spectra.min(axis=0).clip(0)
    own = spectra[is_theirs.astype(int), bins]
    return float(common.sum()), weights * common[bins] / np.where(own > 0, own, np.inf)


def _shift(values: np.ndarray, is_theirs: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    """Both medians, and the largest gap between the two cumulative distributions."""
    known = ~np.isnan(values)
    distinct, places = np.unique(values[known], return_inverse=True)
    sums = [
        np.cumsum(np.bincount(places, (weights * side)[known], len(distinct)))
        for side in (is_theirs, ~is_theirs)
    ]
    yours, probes = (each / each[-1] for each in sums)
    return {
        "your_median": float(distinct[np.argmax(yours >= 0.5)]),
        "probes_median": float(distinct[np.argmax(probes >= 0.5)]),
        "distance": float(np.abs(yours - probes).max()),
    }
