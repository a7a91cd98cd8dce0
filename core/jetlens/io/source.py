"""An input file and everything that the user says about it."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from jetlens.errors import JetlensError
from jetlens.io.containers import parts
from jetlens.io.vocabulary import id_columns

ROLES = ("signal", "background", "unlabelled")
_ROLE_SPELLINGS = {"data": "unlabelled", "unlabeled": "unlabelled"}
_UNITS = {"gev": "GeV", "mev": "MeV"}
_DATA_SUFFIXES = {*parts.SUFFIXES, ".root", ".h5", ".hdf5", ".hdf", ".npy", ".npz", ".csv", ".tsv"}
_DATA_SUFFIXES |= {".hepmc", ".hepmc2", ".hepmc3"}


@dataclass(frozen=True)
class Source:
    """A file, folder or glob, and how to read it. `Source(**source.to_json())` is the same source.

    sample      The sample name of all its jets. Default: the file's own, or else the file's name.
    role        "signal", "background" or "unlabelled". Default: the file's own labels.
    weight      Multiplies the file's own event weights.
    units       "GeV" or "MeV".
    columns     Which of the file's columns holds each of pt, eta, phi, mass or px, py, pz, energy, and
                event, run, lumi, jet, weight, is_signal, sample. "X[2]" is index 2 of the last axis of X.
                For the particles there are also valid or padding, puppi_weight and pdgid. Any other key
                names a particle field if the column has a value for each particle, or else a per-jet column.
    collection  The jet collection of a Delphes or NanoAOD file. Default: the large-radius one. In a file
                of structured tables, the table of particles.
    tree        The ROOT tree or HDF5 group, where there are several.
    extra       Names or patterns of the per-jet columns to carry along. Default: the format's own choice.
    cluster     Whether the entries of a generic file are whole events, to be clustered.
    radius      The R of the jets, which normalises tau1 to tau4. Whole events are clustered with anti-kT and
                this radius. Default: the format's own, or else 0.8.
    max_jets, min_pt
                For whole events: how many of the leading jets above `min_pt` [GeV] to keep (None for all).
    fields      Whether to read the particles' fields, such as charge, type and impact parameters.
    """

    path: str
    sample: str | None = None
    role: str | None = None
    weight: float = 1.0
    units: str = "GeV"
    columns: Mapping[str, str | int] | None = None
    collection: str | None = None
    tree: str | None = None
    extra: Sequence[str] | None = None
    cluster: bool = False
    radius: float | None = None
    max_jets: int | None = 2
    min_pt: float = 20.0
    fields: bool = True

    def __post_init__(self) -> None:
        role = self.role and _ROLE_SPELLINGS.get(self.role.lower(), self.role.lower())
        if role is not None and role not in ROLES:
            raise JetlensError(f"{self.path}: unknown role {self.role!r}. Choose from {', '.join(ROLES)}.")
        if self.units.lower() not in _UNITS:
            raise JetlensError(f"{self.path}: unknown units {self.units!r}. Choose GeV or MeV.")
        if not math.isfinite(self.weight):
            raise JetlensError(f"{self.path}: the weight is {self.weight}. Give a finite number.")
        if self.sample is not None and not self.sample.strip():
            raise JetlensError(f"{self.path}: the sample name is empty. Give a name, or leave it out.")
        if self.radius is not None and not 0 < self.radius <= 10:
            raise JetlensError(f"{self.path}: the radius is {self.radius}. Give one above 0, up to 10.")
        if (self.max_jets is not None and self.max_jets < 1) or not self.min_pt >= 0:
            raise JetlensError(f"{self.path}: max_jets must be at least 1, and min_pt at least 0.")
        extra = [self.extra] if isinstance(self.extra, str) else self.extra
        for name, value in {
            "path": os.fspath(self.path),
            "role": role,
            "weight": float(self.weight),
            "units": _UNITS[self.units.lower()],
            "columns": {key: str(name) for key, name in self.columns.items()} if self.columns else None,
            "extra": None if extra is None else tuple(extra),
        }.items():
            object.__setattr__(self, name, value)

    def __hash__(self) -> int:
        return hash((self.path, self.sample, self.role))

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"extra": None if self.extra is None else list(self.extra)}

    def files(self) -> list[Source]:
        """One source for each file of a glob or folder, but one for all the parts of a Parquet data set."""
        path = Path(self.path).expanduser()
        if path.is_file():
            return [replace(self, path=str(path))]
        found = parts.matches(path)
        if not found:
            raise JetlensError(f"{self.path}: no such file. Check the path.")
        files = [file for entry in found for file in (_data_files(entry) if entry.is_dir() else [entry])]
        if any(map(parts.is_parquet, files)):
            files = [file for file in files if not parts.is_hidden(file)]
        if not files:
            raise JetlensError(f"{self.path}: the folder holds no files of jets. Name the files themselves.")
        return [replace(self, path=str(each)) for each in _data_sets(list(dict.fromkeys(files)), path)]


def _data_files(folder: Path) -> list[Path]:
    """A folder with Parquet files holds those, whatever lies beside them."""
    if parquet := parts.in_folder(folder):
        return parquet
    files = [file for file in sorted(folder.iterdir()) if file.is_file() and not parts.is_hidden(file)]
    return [file for file in files if _DATA_SUFFIXES.intersection(map(str.lower, file.suffixes))]


def _data_sets(files: list[Path], given: Path) -> list[Path]:
    """The files, with a folder or the glob in place of those that are its parts."""
    by_root: dict[Path, list[Path]] = {}
    for file in files:
        by_root.setdefault(parts.root(file), []).append(file)
    places: dict[Path, Path] = {}
    for root, group in by_root.items():
        if len(group) > 1 and parts.are_one_data_set(group, id_columns):
            if len(by_root) == 1:
                return [given]
            if parts.in_folder(root) == [file.absolute() for file in group]:
                places |= dict.fromkeys(group, group[0].parents[len(parts.partition_folders(group[0]))])
    chosen = list(dict.fromkeys(places.get(file, file) for file in files))
    return [each for each in chosen if not parts.is_empty(each)] or chosen[:1]
