"""Working through an atlas a piece at a time, in this process or on workers that open it themselves."""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.scoring import cluster
from jetlens.store.manifest import FILE_NAME
from jetlens.store.store import Store

_SAMPLED_JETS = 2000

Result = TypeVar("Result")
Work = Callable[[Store, Any, Any], Result]


class Piece(NamedTuple):
    """Some `rows` of an atlas, and their `places` among all that are being scored."""

    places: slice
    rows: slice | np.ndarray


def split(atlas: Store, rows: np.ndarray | None, size: int) -> list[Piece]:
    """The jets at `rows`, or all of them, in pieces of at most `size`."""
    if rows is None:
        return [Piece(places, places) for places in atlas.slices(size)]
    starts = range(0, len(rows), size)
    return [Piece(slice(at, min(at + size, len(rows))), rows[at : at + size]) for at in starts]


def sample_of(atlas: Store) -> Jets:
    """Some jets from all over the atlas, with only their momenta."""
    return atlas.jets(slice(None, None, max(len(atlas) // _SAMPLED_JETS, 1)), (), fields=())


def over_atlas(
    work: Work[Result], atlas: Store, model: Any, pieces: Sequence[Any], workers: int, scheduler: Any
) -> Generator[Result, None, None]:
    """`work(atlas, model, piece)` for each piece, in the order that they finish."""
    if workers == 1 and scheduler is None:
        return (work(atlas, model, piece) for piece in pieces)
    return cluster.run(_on_worker, (work, atlas.path, atlas.manifest.id, model), pieces, workers, scheduler)


def _on_worker(job: tuple[Work[Result], Path, str, Any], piece: Any) -> Result:
    work, path, atlas_id, model = job
    atlas = Store.open(path) if (path / FILE_NAME).is_file() else None
    if atlas is None or atlas.manifest.id != atlas_id:
        raise JetlensError(
            f"A worker cannot see the atlas at {path}. Keep it on a file system that all share."
        )
    return work(atlas, model, piece)
