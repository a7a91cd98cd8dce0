"""The hunts of an injection scan: add signal to the data, train again, and count what each cut keeps."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jetlens.detectors.resonant.hunt import CutSpectrum, Search, Window, hunt
from jetlens.errors import JetlensError
from jetlens.scoring import cluster
from jetlens.studies import stored
from jetlens.studies.stored import Result

# How many signal events are injected, and which repeat this is.
Point = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Injection:
    """All that the hunts of one scan share."""

    features: pd.DataFrame
    masses: np.ndarray
    signal_features: pd.DataFrame
    signal_masses: np.ndarray
    detector: Any
    window: Window
    efficiencies: tuple[float, ...]
    sideband_width: float | None
    degree: int
    remove_dependence: bool
    seed: int

    def settings(self) -> dict[str, str]:
        """What must be the same for a finished hunt to be used again."""
        detector = self.detector and (type(self.detector).__name__, self.detector.get_params())
        values = {
            "data": _fingerprint(self.features, self.masses),
            "signal": _fingerprint(self.signal_features, self.signal_masses),
            "method": detector,
            "signal region": self.window,
            "cuts": self.efficiencies,
            "sideband width": self.sideband_width,
            "degree": self.degree,
            "removal of the mass dependence": self.remove_dependence,
            "seed": self.seed,
            "version of jetlens": version("jetlens"),
        }
        return {name: str(value) for name, value in values.items()}


def _fingerprint(features: pd.DataFrame, masses: np.ndarray) -> str:
    return hashlib.sha256(np.column_stack([features, masses]).tobytes()).hexdigest()[:16]


def claim(folder: Path, job: Injection, overwrite: bool) -> None:
    """Make `folder` this scan's. It keeps its hunts only if they are of the same scan."""
    path, settings = folder / "settings.json", job.settings()
    if folder.exists() and not folder.is_dir():
        raise JetlensError(f"{folder} is a file. Name a folder for the scan.")
    earlier: Result = {}
    with suppress(FileNotFoundError, JetlensError):  # a settings.json may be anyone's
        earlier = stored.read(path)
    hunts = list(folder.glob("hunts/*.json"))
    if not {"data", "signal", "version of jetlens"} <= earlier.keys():
        if any(not each.name.startswith(".") for each in folder.glob("*")):
            raise JetlensError(f"{folder} holds other files than a scan's. Choose a new or empty folder.")
    elif overwrite:
        for each in hunts:
            each.unlink()
    elif hunts and (changed := [name for name, value in settings.items() if earlier.get(name) != value]):
        raise JetlensError(
            f"{folder} holds {len(hunts)} hunts of a scan that differs in its {' and '.join(changed)}. "
            "Choose another folder, or pass --overwrite."
        )
    stored.write(path, settings)


def hunted(
    job: Injection,
    points: Sequence[Point],
    folder: Path,
    workers: int,
    scheduler: Any,
    advance: Callable[[], Any],
) -> list[Result]:
    """The hunt at each point. Each is stored as it finishes, and only the missing ones are run."""
    paths = {point: folder / "hunts" / "{}-{}.json".format(*point) for point in points}
    missing = [point for point, path in paths.items() if not path.exists()]
    for _ in range(len(points) - len(missing)):
        advance()
    for result in cluster.run(hunt_at, job, missing, workers, scheduler):
        stored.write(paths[result["size"], result["repeat"]], result)
        advance()
    return [stored.read(path) for path in paths.values()]


def hunt_at(job: Injection, point: Point) -> Result:
    size, repeat = point
    # In one repeat each size holds the events of the smaller ones, which keeps the curves smooth.
    drawn = np.random.default_rng([job.seed, repeat, 3]).permutation(len(job.signal_masses))[:size]
    # An event beyond the data's range would move the sidebands. It counts towards the size, and is lost.
    drawn = drawn[
        (job.signal_masses[drawn] >= job.masses.min()) & (job.signal_masses[drawn] <= job.masses.max())
    ]
    masses = np.concatenate([job.masses, job.signal_masses[drawn]])
    found = hunt(
        pd.concat([job.features, job.signal_features.iloc[drawn]], ignore_index=True),
        masses,
        job.detector,
        [job.window],
        job.efficiencies,
        job.sideband_width,
        job.degree,
        job.seed + repeat,
        remove_dependence=job.remove_dependence,
    )
    (search,) = found.searches
    if size:  # A broad signal can look like a bend, so `_cut` tests for one in the data's own events.
        search = replace(search, cuts=[replace(cut, bend=-np.inf) for cut in search.cuts])
        found = replace(found, searches=[search])
    is_data = np.arange(len(masses)) < len(job.masses)
    return {
        "size": size,
        "repeat": repeat,
        "significance": found.global_significance,
        "refusals": found.refusals,
        "edges": search.edges,
        "inside": search.inside,
        "before": np.histogram(masses[is_data], search.edges)[0],
        "signal_before": np.histogram(masses[~is_data], search.edges)[0],
        "cuts": [_cut(search, cut, masses, is_data, job.degree) for cut in search.cuts[1:]],
    }


def _cut(search: Search, cut: CutSpectrum, masses: np.ndarray, is_data: np.ndarray, degree: int) -> Result:
    """What this classifier keeps of the data alone, and of the injected events, at the same threshold.

    The data alone set the threshold, or a large injection would crowd them out.
    """
    passes = search.ranks <= np.nanquantile(search.ranks[is_data], cut.efficiency, method="lower")
    before, counts, signal = (
        np.histogram(masses[rows], search.edges)[0] for rows in (is_data, passes & is_data, passes & ~is_data)
    )
    centres = (search.edges[:-1] + search.edges[1:]) / 2
    own = CutSpectrum.fitted(cut.efficiency, counts, before, centres, search.inside, degree, cut.trained)
    # The hunt's own tests of the fit, on these counts. The rest of its checks have had their say.
    alone = replace(search, cuts=[own], leftover=replace(search.leftover, significance=0.0))
    return {
        "efficiency": cut.efficiency,
        "trained": cut.trained,
        "significance": cut.significance,
        "counts": counts,
        "signal": signal,
        "background": own.bump.background,
        "error": own.bump.error,
        "refusals": alone.refusals,
    }
