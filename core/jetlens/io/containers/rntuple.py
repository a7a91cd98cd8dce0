"""Ranges of entries from an RNTuple.

uproot decompresses a whole cluster for any entry in it, and a cluster may hold a million jets. So a cluster
that has been read in part is kept for the ranges that follow, until one of them reaches its end.
"""

import threading
from collections.abc import Hashable
from typing import Any

import awkward as ak

_MOST_KEPT = 2  # the cluster being read, and the first, at which each chunk's reader takes a glance

_kept: dict[tuple[Hashable, int], dict[str, ak.Array]] = {}
_lock = threading.Lock()


def fields_between(
    ntuple: Any, identity: Hashable, names: list[str], start: int, stop: int
) -> dict[str, ak.Array]:
    """Entries `start` to `stop` of these top-level fields. `identity` must change whenever the file does."""
    pieces = []
    for cluster in ntuple.cluster_summaries:
        first, end = cluster.num_first_entry, cluster.num_first_entry + cluster.num_entries
        if max(first, start) >= min(end, stop):
            continue
        with _lock:
            fields = _kept.pop((identity, first), {})
        fields |= _decode(ntuple, [name for name in names if name not in fields], first, end)
        pieces.append({name: fields[name][max(start - first, 0) : stop - first] for name in names})
        with _lock:
            if stop < end:
                _kept[identity, first] = fields
            for key in list(_kept)[:-_MOST_KEPT]:
                del _kept[key]
    pieces = pieces or [_decode(ntuple, names, 0, 0)]
    return {name: ak.concatenate([ak.to_packed(piece[name]) for piece in pieces]) for name in names}


def _decode(ntuple: Any, names: list[str], start: int, stop: int) -> dict[str, ak.Array]:
    return {name: ntuple[name].array(entry_start=start, entry_stop=stop) for name in names}
