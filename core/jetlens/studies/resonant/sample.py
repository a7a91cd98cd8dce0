"""The events of the resonant studies, their split into training and test, and the added noise features.

It also checks how closely the simulated sample follows that of the LHC Olympics.
"""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.stats import ks_2samp

from jetlens.detectors.features import as_table
from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.search.events import Events, Paths, read_events
from jetlens.search.features import LHCO
from jetlens.store.parquet import rounded
from jetlens.studies.stored import Result

SIGNAL_REGION = (3.3, 3.7)
INJECTED_SIGNIFICANCE = 2.2
HELD_OUT = 0.25
KS_LIMIT = 0.03
_MOST_TEST_SIGNAL = 20_000
_LEAST_EVENTS = 200
_MANTISSA_BITS = 15


def load(paths: Paths) -> Events:
    """Labelled dijet events with the paper's four features, and masses in TeV."""
    events = read_events(paths, features=LHCO)
    as_table(events.features.assign(mjj=events.masses), "the sample")
    if np.median(events.masses) > 100:
        scale = [1e3, 1e3, 1, 1]
        events = replace(events, masses=events.masses / 1e3, features=events.features / scale)
    events = replace(events, features=events.features.set_axis(LHCO, axis=1), unit="TeV")
    for label, name in ((0, "background"), (1, "signal")):
        if (count := np.count_nonzero(in_region(events) & (events.labels == label))) < _LEAST_EVENTS:
            raise JetlensError(
                f"The sample has {count} events labelled as {name} between 3.3 and 3.7 TeV, and a study "
                f"needs {_LEAST_EVENTS}. For events without truth labels, use `jetlens hunt`."
            )
    return events


def in_region(events: Events) -> np.ndarray:
    return (events.masses >= SIGNAL_REGION[0]) & (events.masses <= SIGNAL_REGION[1])


def describe(events: Events) -> Result:
    """The sample's size, and a fingerprint that keeps the fits of different samples apart."""
    values = np.column_stack([events.masses, events.features, events.labels]).astype(np.float32, order="C")
    return {
        "background": int(np.sum(events.labels == 0)),
        "background_in_region": int(np.sum((events.labels == 0) & in_region(events))),
        "signal": int(np.sum(events.labels == 1)),
        "fingerprint": hashlib.sha256(values.tobytes()).hexdigest()[:12],
    }


def for_testing(test: Events, training: Events) -> Events:
    """The signal region of a separate test sample, with no more signal than the paper tests on."""
    test = test[in_region(test) & (test.labels >= 0)]
    ours, theirs = (
        pd.util.hash_pandas_object(each.features.assign(mjj=each.masses).astype(np.float32), index=False)
        for each in (test, training)
    )
    if shared := np.count_nonzero(np.isin(ours, theirs)):
        raise JetlensError(
            f"{shared:,} of the test events are also in the sample that is trained on. "
            "Give other events to --test, or leave it out to hold out a quarter of the sample."
        )
    return test[(test.labels == 0) | (np.cumsum(test.labels == 1) <= _MOST_TEST_SIGNAL)]


def joined(first: Events, second: Events) -> Events:
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(first, name), getattr(second, name)])
        for name in ("masses", "labels", "ids", "weights")
    }
    return replace(first, features=pd.concat([first.features, second.features], ignore_index=True), **arrays)


def with_noise(events: Events, count: int, seed: int, variant: str = "plain") -> Events:
    """Add Gaussian features (Eq. 2.1). "rotated" mixes them (Eq. C.1); "shifted" is Eq. 4.7 and 4.8."""
    rng = np.random.default_rng([seed, 1])
    noise = rng.standard_normal((count, len(events)))
    if variant == "rotated":
        noise = rng.standard_normal((count, count)) @ noise
    features = events.features
    if variant == "shifted":
        features = features.assign(**{name: features[name] + np.log(events.masses) for name in LHCO[:2]})
    columns = pd.DataFrame(noise.T, columns=[f"noise_{k + 1}" for k in range(count)])
    return replace(events, features=pd.concat([features, columns], axis=1))


@dataclass(frozen=True)
class Split:
    """Rows of the sample. Only signal-region events are tested, and no method is trained on them."""

    background: np.ndarray
    signal: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, events: Events, seed: int) -> "Split":
        rng = np.random.default_rng([seed, 0])
        background, signal = (rng.permutation(np.flatnonzero(events.labels == label)) for label in (0, 1))
        held, tested = int(HELD_OUT * len(background)), min(2 * len(signal) // 3, _MOST_TEST_SIGNAL)
        test = np.concatenate([background[:held], signal[:tested]])
        return cls(background[held:], signal[tested:], np.sort(test[in_region(events)[test]]))

    @classmethod
    def before(cls, events: Events, n_test: int, seed: int) -> "Split":
        """The split of events whose last `n_test` rows are the test set, so that none is held out."""
        rng, own = np.random.default_rng([seed, 0]), events.labels[:-n_test]
        background, signal = (rng.permutation(np.flatnonzero(own == label)) for label in (0, 1))
        return cls(background, signal, np.arange(len(own), len(events)))

    def data(self, events: Events, background: np.ndarray) -> np.ndarray:
        """Some background, and signal until S / sqrt(B) = 2.2 in the signal region."""
        inside = in_region(events)
        wanted = round(INJECTED_SIGNIFICANCE * np.sqrt(inside[background].sum()))
        so_far = np.cumsum(inside[self.signal])
        if so_far[-1] < wanted:
            raise JetlensError(
                f"The study needs {wanted:,} signal events to inject, and {so_far[-1]:,} are left "
                "after the test set. Give more signal."
            )
        return np.sort(np.concatenate([background, self.signal[so_far <= wanted]]))


def agreement(events: Events, reference: Events) -> Result:
    """The KS distance of each feature between two samples' signal regions, for background and for signal."""
    classes = {}
    for label, name in ((0, "background"), (1, "signal")):
        ours, theirs = (
            each[in_region(each) & (each.labels == label)].to_pandas() for each in (events, reference)
        )
        pairs = {column: (ours[column], theirs[column]) for column in LHCO}
        pairs["mjj"] = ours[events.mass_name], theirs[reference.mass_name]
        distances = {column: ks_2samp(*pair, method="asymp").statistic for column, pair in pairs.items()}
        classes[name] = {"events": len(ours), "reference_events": len(theirs), "ks": distances}
    return {"sample": describe(events), "classes": classes}


def write_table(events: Events, path: Path, feature_bits: int = _MANTISSA_BITS) -> None:
    """One row per event, as Parquet. Values are rounded to 1 part in 65,000, or features to fewer bits."""
    table = events.to_pandas()
    values = [events.mass_name, *events.features]
    for name in values:
        bits = _MANTISSA_BITS if name == events.mass_name else feature_bits
        table[name] = rounded(table[name].to_numpy(), bits).astype(np.float32)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        pq.write_table(
            pa.Table.from_pandas(table, preserve_index=False).replace_schema_metadata(),
            temporary,
            compression="zstd",
            compression_level=15,
            use_dictionary=False,
            column_encoding=dict.fromkeys(values, "BYTE_STREAM_SPLIT") | {"event": "DELTA_BINARY_PACKED"},
        )
