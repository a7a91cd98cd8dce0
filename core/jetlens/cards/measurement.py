"""Every number on a card, for one score in an atlas."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jetlens import queries as q
from jetlens.errors import JetlensError
from jetlens.evaluation.breadth import Breadth, SignalKinds
from jetlens.evaluation.flat import decorrelate
from jetlens.evaluation.pulls import efficiency_interval, standard_errors
from jetlens.index.flat_scores import jet_mass
from jetlens.measures.breadth import values as breadths
from jetlens.measures.breadth.tables import THIN_JETS
from jetlens.measures.resampling import CONFIDENCE
from jetlens.store.store import Store

REFERENCE = "wide"
VERSIONS = ("flat", "raw")
_WORST = 5
# Sculpting is strongest in the tail of heavy jets, so the bins are finer there.
_MASS_QUANTILES = (*np.linspace(0, 0.8, 9), 0.85, 0.9, 0.94, 0.97, 0.99, 1)


@dataclass(frozen=True, eq=False)
class _Measured:
    scores: np.ndarray
    breadth: Breadth
    pulls: np.ndarray

    @property
    def passes(self) -> np.ndarray:
        return self.scores >= self.breadth.threshold


def has_reference(atlas: Store) -> bool:
    """A user's own score of that name is not the reference."""
    origin = atlas.manifest.detectors.get(REFERENCE)
    if origin is None or origin.negated or origin.folds:
        return False
    return origin.origin in (f"shipped detector {REFERENCE}", "jetlens Wide")


def measure(resolved: q.ResolvedView, detector: str, flat_in: tuple[str, ...]) -> dict[str, Any]:
    """The results as plain values, with NaN for what is undefined. The view's scores must be raw."""
    store, rate, mass = resolved.store, resolved.view.efficiency, str(jet_mass(resolved.store))
    index, flat = resolved.index, q.resolve_view(resolved.store, resolved.view, flat=flat_in).index
    indexes = {"raw": index, "flat": flat}
    drawn = breadths.drawn(index, resolved.scope, resolved.scope)
    jets, masses = drawn.jets, store.column(mass)[drawn.rows].astype(float)
    kinds = SignalKinds(breadths.kind_numbers(index, resolved.view.kind_source, drawn.rows), jets)

    def measured(scores: np.ndarray, reason: str = "") -> _Measured:
        result = _Measured(scores, *kinds.measure(scores, rate, CONFIDENCE))
        if reason := reason or result.breadth.reason:
            raise JetlensError(f"No card can be made on {store.name}. {reason}")
        return result

    def of_detector(name: str) -> dict[str, _Measured]:
        return {key: measured(*breadths.drawn_scores(each, name, drawn)) for key, each in indexes.items()}

    found = {"detector": of_detector(detector)}
    if has_reference(store):
        found["reference"] = of_detector(REFERENCE)
    against = np.column_stack([store.column(name)[drawn.rows] for name in flat_in])
    flat_mass = decorrelate(masses, against, ~jets.signal, jets.weights, events=jets.events)
    found["mass_cut"] = {"raw": measured(masses), "flat": measured(flat_mass)}
    # A random score is flat already. Its entropy is its own, lest a user's score come from the same seed.
    random = np.random.default_rng(0xCA2D).random(len(masses))
    found["random_score"] = dict.fromkeys(VERSIONS, measured(random))

    own, differences = found["detector"], {}
    fair = [version for version in VERSIONS if _is_comparable(own[version].breadth, rate)]
    for version in fair if "reference" in found else ():
        first, second = own[version], found["reference"][version]
        difference, error = first.breadth.value - second.breadth.value, jets.error(first.pulls - second.pulls)
        differences[version] = {"value": difference, "error": error, "interval": _around(difference, error)}
    by_kind = _by_kind(resolved, found)
    return {
        "background_efficiency": rate,
        "confidence": CONFIDENCE,
        "flat_in": list(flat_in),
        "breadth": {
            name: {key: _summary(each[key].breadth, rate) for key in VERSIONS} for name, each in found.items()
        },
        "minus_reference": differences,
        "kinds": by_kind,
        "worst_kinds": _worst(by_kind, fair or list(VERSIONS)),
        "samples": _by_sample(store, drawn, own),
        "sculpting": {"column": mass} | _sculpting(resolved, indexes, detector, drawn, masses, own),
        "notes": [note for note in (resolved.kinds.note, drawn.note, *_remarks(own["raw"], rate)) if note],
    }


def _around(value: float, error: float) -> list[float]:
    reach = standard_errors(CONFIDENCE) * error
    return [value - reach, value + reach]


def _is_comparable(breadth: Breadth, rate: float) -> bool:
    """Tied or missing scores can leave no threshold near the background efficiency that was asked for."""
    return bool(abs(breadth.background_efficiency - rate) <= 0.05 * rate)


def _summary(breadth: Breadth, rate: float) -> dict[str, Any]:
    fpr, tpr = breadth.curve.thinned(120)
    return {
        "value": breadth.value,
        "error": breadth.error,
        "interval": list(breadth.interval),
        "kinds": breadth.n_kinds,
        "threshold": breadth.threshold,
        "background_efficiency": breadth.background_efficiency,
        "comparable": _is_comparable(breadth, rate),
        "curve": {"background_efficiency": fpr.tolist(), "breadth": tpr.tolist()},
    }


def _by_kind(resolved: q.ResolvedView, found: dict[str, dict[str, _Measured]]) -> list[dict[str, Any]]:
    def column(who: str, version: str, name: str) -> pd.Series:
        table = found[who][version].breadth.table
        return table[name].set_axis(table.index.astype(int))

    table = resolved.kinds.table[["label", "row", "column"]].copy()
    table["jets"] = column("detector", "raw", "jets").reindex(table.index, fill_value=0)
    table["thin"] = table["jets"].between(1, THIN_JETS - 1)
    for version in VERSIONS:
        for name, suffix in (("efficiency", ""), ("low", "_low"), ("high", "_high")):
            table[version + suffix] = column("detector", version, name)
    if "reference" in found:
        table["reference_flat"] = column("reference", "flat", "efficiency")
    return table.reset_index().to_dict("records")  # type: ignore[return-value]


def _worst(by_kind: list[dict[str, Any]], versions: list[str]) -> list[dict[str, Any]]:
    """Those that are most surely missed both raw and flat, and of each shape only the worst."""
    filled = (kind for kind in by_kind if not np.isnan(kind["raw"]))
    worst: dict[int, dict[str, Any]] = {}
    for kind in sorted(filled, key=lambda kind: max(kind[f"{each}_high"] for each in versions)):
        worst.setdefault(kind["row"], kind)
    return list(worst.values())[:_WORST]


def _by_sample(store: Store, drawn: breadths.Drawn, own: dict[str, _Measured]) -> list[dict[str, Any]]:
    codes, rows = store.sample_codes[drawn.rows], []
    for code in np.unique(codes[drawn.jets.signal]):
        among = drawn.jets.signal & (codes == code)
        shares = {version: float(drawn.jets.shares(among) @ own[version].passes) for version in VERSIONS}
        rows.append({"sample": store.samples[code], "jets": int(among.sum()), **shares})
    return rows


def _sculpting(
    resolved: q.ResolvedView,
    indexes: dict[str, q.MapIndex],
    detector: str,
    drawn: breadths.Drawn,
    mass: np.ndarray,
    own: dict[str, _Measured],
) -> dict[str, Any]:
    """The background efficiency in bins of mass, and the divergence that the leaderboard gives."""
    jets, background = drawn.jets, ~drawn.jets.signal & np.isfinite(mass)
    edges = np.unique(np.quantile(mass[background], _MASS_QUANTILES))
    bins = np.searchsorted(edges[1:-1], mass, side="right")
    parts = [part for number in range(len(edges) - 1) if (part := background & (bins == number)).any()]
    found: dict[str, Any] = {"mass": [float(np.median(mass[part])) for part in parts]}
    for version, index in indexes.items():
        passes, rows = own[version].passes, []
        for part in parts:
            value, error = float(jets.shares(part) @ passes), jets.error(jets.mean_pulls(passes, part))
            count = jets.effective_count(jets.shares(part))
            rows.append((value, *efficiency_interval(value, error, count, CONFIDENCE)))
        whole = q.sculpting(index, detector, resolved.view.cut, resolved.scope, str(jet_mass(resolved.store)))
        found[version] = pd.DataFrame(rows, columns=["efficiency", "low", "high"]).to_dict("list") | {
            "divergence": whole.divergence,
            "divergence_of_a_random_cut": whole.noise,
        }
    return found


def _remarks(raw: _Measured, rate: float) -> list[str]:
    reached, unscored, remarks = raw.breadth.background_efficiency, raw.breadth.n_unscored, []
    if not _is_comparable(raw.breadth, rate):
        remarks.append(
            f"No threshold keeps {100 * rate:.3g}% of the background. The raw score is measured at "
            f"{100 * reached:.3g}%, so its breadth cannot be compared with the others."
        )
    if unscored:
        remarks.append(f"{unscored:,} jets have no score, and never pass.")
    if raw.breadth.n_unassigned:
        remarks.append(f"{raw.breadth.n_unassigned:,} signal jets have no kind, and are left out.")
    return remarks
