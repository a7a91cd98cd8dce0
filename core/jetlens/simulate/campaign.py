"""Simulate samples into a folder of Parquet shards, in parallel, and resume where it stopped."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.simulate.acceptance import Acceptance
from jetlens.simulate.delphes import Delphes
from jetlens.simulate.processes import find
from jetlens.simulate.pythia import pythia_module
from jetlens.simulate.shard import MAX_SHARDS, Shard
from jetlens.workers import on_workers

MANIFEST = "simulation.json"
_DARK_SHOWERS = 2  # the version of their physics


def simulate(
    acceptance: Acceptance,
    sizes: Mapping[str, int],
    folder: Path,
    *,
    seed: int = 0,
    delphes: Delphes | None = None,
    multiparton: bool = False,
    shard_size: int = 5000,
    workers: int = 1,
    on_progress: Callable[[int], None] = lambda done: None,
) -> list[Path]:
    """Make `sizes[sample]` jets of each sample, or that many events if the acceptance is of dijets.

    The shards depend on the seed and the shard size, and not on the number of workers.
    """
    if max(sizes.values()) > MAX_SHARDS * shard_size:
        raise JetlensError(f"A sample may have at most {MAX_SHARDS:,} shards. Raise --shard-size.")
    pythia_module()
    processes = {find(name, acceptance.processes): size for name, size in sizes.items()}
    shards = [
        Shard(acceptance, process, index, min(shard_size, size - start), seed, delphes, multiparton)
        for process, size in processes.items()
        for index, start in enumerate(range(0, size, shard_size))
    ]
    # The samples grow in step, so that an unfinished folder is already of use.
    shards.sort(key=lambda shard: shard.index / processes[shard.process])
    settings = {
        **acceptance.settings,
        "seed": seed,
        "delphes": delphes is not None,
        "card": delphes and delphes.own_card_hash,
        "multiparton": multiparton,
        "shard_size": shard_size,
    }
    _claim(folder, settings, [process.name for process in acceptance.processes if process.is_dark])

    pending = [shard for shard in shards if not shard.is_done(folder)]
    on_progress(sum(processes.values()) - sum(shard.size for shard in pending))
    if workers == 1:
        for shard in pending:
            on_progress(shard.write(folder))
    else:
        for size in on_workers(_write, folder, pending, workers):
            on_progress(size)
    return [shard.path(folder) for shard in shards]


def _write(folder: Path, shard: Shard) -> int:
    return shard.write(folder)


def _claim(folder: Path, settings: dict[str, Any], dark_samples: list[str]) -> None:
    """Record the settings, and refuse to mix shards made with others."""
    manifest = folder / MANIFEST
    if manifest.exists():
        earlier = json.loads(manifest.read_text())
        changed = [f"{key} {earlier.get(key)}" for key in settings if earlier.get(key) != settings[key]]
        if changed:
            raise JetlensError(
                f"{folder} was simulated with {', '.join(changed)}. Keep to that, or use another folder."
            )
        wrong = [name for name in dark_samples if any(folder.glob(f"{name}-*.parquet"))]
        if wrong and earlier.get("dark_showers") != _DARK_SHOWERS:
            raise JetlensError(
                f"An older jetlens simulated {', '.join(wrong)} in {folder} with QCD's fragmentation, which "
                "is wrong for a dark sector. Delete those shards and run again, or use another folder."
            )
    elif folder.exists() and any(folder.iterdir()):
        raise JetlensError(f"{folder} holds other files. Simulate into a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(manifest) as temporary:
        temporary.write_text(json.dumps(settings | {"dark_showers": _DARK_SHOWERS}, indent=2) + "\n")
