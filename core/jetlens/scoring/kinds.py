"""Giving the jets of an atlas their kinds, for an atlas that was built without them."""

import warnings

import numpy as np

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.kinds.catalogue import Kinds
from jetlens.scoring import suitability
from jetlens.scoring.pieces import sample_of
from jetlens.store.additions import add_columns, check_free
from jetlens.store.columns import KIND
from jetlens.store.manifest import KindsEntry
from jetlens.store.store import Progress, Store


def add_kinds(store: Store, overwrite: bool, on_progress: Progress) -> None:
    if store.manifest.kind == "images":
        raise JetlensError(f"{store.path} holds images, and only jets have kinds.")
    if store.manifest.kinds and not overwrite:
        raise JetlensError("The atlas already has its kinds. Pass --overwrite to assign them again.")
    check_free(store, [KIND], overwrite)
    catalogue, pieces = Kinds.load(), []
    for rows in store.slices():
        pieces.append(catalogue.assign(store.jets(rows, (), fields=()).with_truncation(None)))
        on_progress(rows.stop, len(store))
    store.warn_if_truncated("some jets get another kind than the whole jet would")
    record = KindsEntry(catalogue=catalogue.name, max_per_jet=store.truncation)
    reason = suitability.why_kinds_are_unfit(suitability.tally(sample_of(store)))
    if reason:
        record.unfit = reason
        warnings.warn(f"{reason} A breadth over them is not the standard one.", JetlensWarning, stacklevel=3)
    add_columns(store, {KIND: np.concatenate(pieces)}, overwrite, {}, record)
