"""How broad the detector `wide` is on families of signal that it was not trained on."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from jetlens.detectors.jet.features import JetFeatures
from jetlens.detectors.jet.wide import Wide
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.observables import LABELS, observables
from jetlens.store.store import Store
from jetlens.studies.breadth import Sample
from jetlens.studies.stored import Result

LEFT_OUT, KEPT_IN = "Wide without them", "Wide with them"
# Related families leave together, or the network would learn each from its relatives.
GROUPS = (
    ("2p", "3p"),
    ("4p", "5p", "6p"),
    ("gluons", "heavy_flavour"),
    ("taus", "leptons", "photons"),
    ("semivisible", "dark_hadrons", "dark_leptons", "soft_bomb"),
)
_BESIDE = ("emd_radiation", "emd_knn", "xgboost")


def measure(
    training: Jets,
    probes: Store,
    groups: Sequence[Sequence[str]] = GROUPS,
    epochs: int = 12,
    on_progress: Callable[[], None] = lambda: None,
) -> Result:
    """For each group of families, the flat breadth on the probes of a `Wide` that was trained without them.

    Beside it stand a `Wide` that was trained alike on all families, and some of the probes' stored scores.
    """
    names = training.columns["sample"].to_numpy(str)
    for where, present in (
        ("The training jets have", set(names)),
        (f"{probes.name} has", set(probes.samples)),
    ):
        if missing := [name for group in groups for name in group if name not in present]:
            raise JetlensError(f"{where} no sample {missing[0]}. Make them with `jetlens simulate probes`.")
    sample, is_signal = Sample.of(probes), training.columns["is_signal"].to_numpy(bool)
    features = JetFeatures(training, observables(training))
    jets = probes.jets(np.flatnonzero(probes.labels >= 0), list(LABELS), fields=())
    tested = JetFeatures(jets, jets.columns)
    stored = {name: sample.flat(sample.raw(name)) for name in _BESIDE if name in sample.scores}

    def trained_on(kept: np.ndarray) -> np.ndarray:
        return sample.flat(Wide(epochs=epochs).fit(features[kept], is_signal[kept]).score_samples(tested))

    found, with_all = [], trained_on(np.ones(len(names), bool))
    for group in groups:
        rows = np.flatnonzero(~sample.signal | np.isin(sample.names, group))
        flat = {LEFT_OUT: trained_on(~np.isin(names, group)), KEPT_IN: with_all, **stored}
        found.append({"families": list(group), **_breadths(sample, flat, rows)})
        on_progress()
    return {"atlas": probes.name, "n_training": len(training), "groups": found}


def _breadths(sample: Sample, scores: Mapping[str, np.ndarray], rows: np.ndarray) -> Result:
    each = {name: sample[rows].breadth(values[rows]) for name, values in scores.items()}
    return {
        "n_kinds": each[LEFT_OUT].n_kinds,
        "flat": {name: {"value": found.value, "error": found.error} for name, found in each.items()},
    }
