"""An input file and everything that the user says about it."""

from __future__ import annotations

import glob
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from jetlens.errors import JetlensError

ROLES = ("signal", "background", "unlabelled")
_ROLE_SPELLINGS = {"data": "unlabelled", "unlabeled": "unlabelled"}
_UNITS = {"gev": "GeV", "mev": "MeV"}
_DATA_SUFFIXES = {".parquet", ".pq", ".root", ".h5", ".hdf5", ".hdf", ".npy", ".npz", ".csv", ".tsv"}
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
        """One source for each file of a glob or folder, in order of name."""
        path = Path(self.path).expanduser()
        found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not found:
            raise JetlensError(f"{self.path}: no such file. Check the path.")
        files = [file for entry in found for file in (_data_files(entry) if entry.is_dir() else [entry])]
        if not files:
            raise JetlensError(f"{self.path}: the folder holds no files of jets. Name the files themselves.")
        return [replace(self, path=str(file)) for file in dict.fromkeys(files)]


def _data_files(folder: Path) -> list[Path]:
    """A folder with Parquet files is a Parquet data set, whatever lies beside them."""
    files = [file for file in sorted(folder.iterdir()) if file.is_file() and file.name[0] not in "._"]
    parquet = [file for file in files if file.suffix.lower() in (".parquet", ".pq")]
    return parquet or [file for file in files if _DATA_SUFFIXES.intersection(map(str.lower, file.suffixes))]
