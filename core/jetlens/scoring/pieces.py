"""Working through an atlas a piece at a time, in this process or on Dask workers that open it themselves."""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from jetlens.errors import JetlensError
from jetlens.scoring import cluster
from jetlens.store.manifest import FILE_NAME
from jetlens.store.store import Store

Result = TypeVar("Result")
Work = Callable[[Store, Any, Any], Result]


def over_atlas(
    work: Work[Result], atlas: Store, model: Any, pieces: Sequence[Any], workers: int, scheduler: Any
) -> Generator[Result, None, None]:
    """`work(atlas, model, piece)` for each piece, in the order that they finish."""
    if workers == 1 and scheduler is None:
        return (work(atlas, model, piece) for piece in pieces)
    return cluster.run(_on_worker, (work, atlas.path, atlas.manifest.id, model), pieces, workers, scheduler)


def _on_worker(job: tuple[Work[Result], Path, str, Any], piece: Any) -> Result:
    work, path, atlas_id, model = job
    if not (path / FILE_NAME).is_file() or (atlas := Store.open(path)).manifest.id != atlas_id:
        raise JetlensError(
            f"A worker cannot see the atlas at {path}. Keep it on a file system that all share."
        )
    return work(atlas, model, piece)
