"""An atlas's scores made flat in its mass, or in other columns, for the views that ask for that."""

from dataclasses import dataclass

import numpy as np

from jetlens.errors import JetlensError
from jetlens.evaluation.flat import FlatFit
from jetlens.evaluation.flat_sample import MOST_FITTED, FlatSample
from jetlens.evaluation.folds import background_or_unlabelled
from jetlens.index.cache import Cache
from jetlens.io.vocabulary import event_key
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.index_folder import Arrays
from jetlens.store.store import Store
from jetlens.view.filters import AnyFilter, default_filters
from jetlens.view.selection import Brush, Selection, Shape

_BYTES, _BYTES_PER_JET = 64e6, 48
_FIT = 3  # raise it when `decorrelate` changes, so that the scores kept in an index are fitted again


@dataclass(frozen=True)
class Flattening:
    """The columns that a score is made flat in, and which of the background it is made flat for."""

    against: tuple[str, ...]
    samples_off: tuple[str, ...] = ()
    filters: tuple[AnyFilter, ...] = ()

    def describe(self) -> str:
        return f"flat in {' and '.join(self.against)}"


def flattening_of(store: Store, against: tuple[str, ...], jets: Selection) -> Flattening:
    """Flat for the background in the scope of these jets. A filter on a flat score comes after the fit."""
    off = tuple(name for name in jets.samples_off if name in background_samples(store))
    of_background = (each for each in jets.filters if not each.signal_only)
    before = (each for each in of_background if not (jets.flat and cuts_a_score(store, each)))
    return Flattening(against, off, tuple(before))


def is_score(store: Store, column: str) -> bool:
    return column.startswith(SCORE_PREFIX) and column.removeprefix(SCORE_PREFIX) in store.detectors


def cuts_a_score(store: Store, cut: AnyFilter | Brush | Shape) -> bool:
    return any(is_score(store, column) for column in cut.columns)


def flat_name(store: Store, column: str) -> str:
    """What a score's column is called once it is flat, so that it never passes for a stored one."""
    name = f"flat_{column}"
    return flat_name(store, name) if name in store.columns else name


def jet_masses(store: Store) -> tuple[str, ...]:
    """The columns that "flat" means, unless a view names others: the plain and the groomed mass."""
    return tuple(name for name in ("mass", "softdrop_mass") if name in store.observables)


def jet_mass(store: Store) -> str | None:
    """The one mass to show, where there is room for only one."""
    return next(iter(jet_masses(store)), None)


def flat_variables(
    store: Store, flattening: Flattening, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """(jets, variables), for `Labelled.made_flat` and for `flat_in`."""
    return np.column_stack([store.column(name)[rows] for name in flattening.against]).astype(float)


def events_of(store: Store) -> np.ndarray:
    return _cache(store).get("events", lambda: store.events().astype(np.int32))


def background_samples(store: Store) -> frozenset[str]:
    """The samples that a flat score depends on. Switching off any other leaves it as it is."""

    def compute() -> frozenset[str]:
        return frozenset(
            store.samples[code]
            for code in np.unique(store.sample_codes[background_or_unlabelled(store.labels)])
        )

    return _cache(store).get("samples", compute)


def flat_scores(store: Store, detector: str, flattening: Flattening) -> tuple[np.ndarray, str]:
    """The flat scores of all jets, and why they are NaN if they all are."""

    def compute() -> tuple[np.ndarray, str]:
        scores = store.column(SCORE_PREFIX + detector)
        try:
            return np.asarray(FlatFit.of(scores, _sample(store, flattening)).scores), ""
        except JetlensError as error:
            return np.full(len(scores), np.nan), f"{detector} cannot be made {flattening.describe()}. {error}"

    def as_arrays() -> Arrays:
        scores, reason = compute()
        return {"scores": scores, "reason": np.frombuffer(reason.encode(), np.uint8)}

    def from_disk() -> tuple[np.ndarray, str]:
        columns = [
            SCORE_PREFIX + detector,
            "weight",
            "sample",
            *flattening.against,
            *event_key(store.columns),
        ]
        stamp = store.stamp([*columns, *(name for each in flattening.filters for name in each.columns)])
        found, _ = store.index_folder.kept(("flat", detector, flattening), (_FIT, stamp), as_arrays)
        return found["scores"], found["reason"].tobytes().decode()

    # The usual fit is kept with the index. Others would pile up as filters are tried.
    is_usual = flattening == Flattening(jet_masses(store), (), default_filters(store))
    return _cache(store).get((detector, flattening), from_disk if is_usual else compute)


def _sample(store: Store, flattening: Flattening) -> FlatSample:
    def compute() -> FlatSample:
        fitted = background_or_unlabelled(store.labels)
        fitted &= ~np.isin(store.sample_codes, [store.samples.index(name) for name in flattening.samples_off])
        for each in flattening.filters:
            fitted &= each.mask(store)
        variables = flat_variables(store, flattening)
        return FlatSample(len(store), variables, fitted, store.column("weight"), events_of(store))

    # The last one serves the next detector, unless it is too large to keep.
    if len(store) > MOST_FITTED:
        return compute()
    return store.cache.setdefault("flat sample", Cache(0)).get(flattening, compute)


def _cache(store: Store) -> Cache:
    """A fit takes far longer than reading a column, so columns must not push it out."""
    return store.cache.setdefault("flat", Cache(max(_BYTES, _BYTES_PER_JET * len(store))))
