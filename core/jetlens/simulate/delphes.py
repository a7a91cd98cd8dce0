"""Delphes, with its card cut down to the modules that make particle-flow candidates."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import awkward as ak
import numpy as np

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.conventions import DELPHES_LEAVES, from_delphes
from jetlens.jets.fields import PHOTON, from_pdg_ids
from jetlens.simulate.cascades import invariant_mass
from jetlens.simulate.pythia import Particles

_PROGRAM = "DelphesHepMC3"
_ATTEMPTS = 4
_CALORIMETER_ETA = 5.0
_FINAL, _BEAM = 1, 4
_TRACKED_DECAYS = (0.001, 300.0)  # mm from the collision
_COLLECTIONS = {"EFlowTrack": "Track", "EFlowPhoton": "Tower", "EFlowNeutralHadron": "Tower"}
_TRACK_LEAVES = [leaf for leaf in DELPHES_LEAVES if leaf != "Status"]
# In mm: the resolution for a stiff track, and what scattering adds in quadrature at 1 GeV. Near those of CMS.
_RESOLUTION = {"d0": (0.010, 0.090), "dz": (0.030, 0.150)}


@dataclass(frozen=True)
class Delphes:
    """An installation of Delphes, which is the folder that holds `bin` and `cards`, and how it is run.

    Without `own_card` the detector is Delphes' CMS card. Without `impact_parameters` every particle starts
    at the collision, and the candidates have only their charge and type.
    """

    prefix: Path
    own_card: Path | None = None
    impact_parameters: bool = True

    @classmethod
    def locate(cls, card: Path | None = None, impact_parameters: bool = True) -> "Delphes":
        """The installation named by DELPHES_DIR or, if that is not set, the one on the PATH."""
        on_path = shutil.which(_PROGRAM)
        prefix = os.environ.get("DELPHES_DIR") or (on_path and Path(on_path).resolve().parents[1])
        found = cls(Path(prefix).resolve(), card and card.resolve(), impact_parameters) if prefix else None
        if found is None or not (found.program.exists() and (card or found.card.exists())):
            raise JetlensError(
                f"Delphes was not found{f' in {prefix}' if prefix else ''}. Install it with "
                "`conda create -p FOLDER -c conda-forge delphes` and set DELPHES_DIR=FOLDER."
            )
        _trimmed(found.card)  # refuses an unusable card before anything is simulated
        return found

    @property
    def program(self) -> Path:
        return self.prefix / "bin" / _PROGRAM

    @property
    def card(self) -> Path:
        return self.own_card or self.prefix / "cards" / "delphes_card_CMS.tcl"

    @property
    def own_card_hash(self) -> str | None:
        return hashlib.sha256(self.own_card.read_bytes()).hexdigest()[:16] if self.own_card else None

    def detect(self, particles: Particles, events: np.ndarray, seed: int) -> Jets:
        """The particle-flow candidates of each of the sorted `events`."""
        with tempfile.TemporaryDirectory(prefix="jetlens-delphes-") as name:
            folder = Path(name)
            _write_hepmc(particles, events, folder / "in.hepmc", self.impact_parameters)
            (folder / "card.tcl").write_bytes(
                f"{_trimmed(self.card)}set RandomSeed {seed}\n".encode("latin-1")
            )
            self._run(folder)
            candidates = _read_candidates(folder / "out.root").assign(event=events)
        if not self.impact_parameters:
            return candidates.with_fields({name: candidates.fields[name] for name in ("charge", "type")})
        return _measured(candidates, np.random.default_rng(seed))

    def _run(self, folder: Path) -> None:
        # Delphes 3.5.1 crashes in its first event on about one start in fifty, whatever the input.
        for _ in range(_ATTEMPTS):
            (folder / "out.root").unlink(missing_ok=True)
            command = [self.program, *(folder / name for name in ("card.tcl", "out.root", "in.hepmc"))]
            # A card names the files that it sources from its own folder.
            run = subprocess.run(command, cwd=self.card.parent, capture_output=True, text=True, check=False)
            if run.returncode == 0:
                return
        raise JetlensError(
            f"Delphes failed with status {run.returncode}: {run.stderr.strip()[-300:]} Run again to resume."
        )


def _trimmed(card: Path) -> str:
    """The card's text, with an end that runs it only as far as the candidates and writes only those."""
    try:
        text = card.read_bytes().decode("latin-1").replace("\r\n", "\n")
    except OSError as error:
        raise JetlensError(f"The Delphes card {card} cannot be read: {error.strerror}.") from None
    active = re.sub(r"(?m)^\s*#.*$", "", text)
    path = re.search(r"set\s+ExecutionPath\s+\{([^}]*)\}", active)
    modules = path[1].split() if path else []
    arrays = {name: array for array, name in re.findall(r"add\s+Branch\s+(\S+)\s+(\S+)", active)}
    makers = [arrays.get(name, "").partition("/")[0] for name in _COLLECTIONS]
    if not set(makers) <= set(modules):
        raise JetlensError(
            f"The Delphes card {card} does not write particle-flow candidates. It needs an ExecutionPath and "
            f"the branches {', '.join(_COLLECTIONS)} in its TreeWriter, as delphes_card_CMS.tcl has them."
        )
    needed = modules[: max(map(modules.index, makers)) + 1]
    branches = "".join(f"  add Branch {arrays[name]} {name} {kind}\n" for name, kind in _COLLECTIONS.items())
    return (
        f"{text}\nset MaxEvents 0\nset ExecutionPath {{ {' '.join(needed)} CandidateWriter }}\n"
        f"module TreeWriter CandidateWriter {{\n{branches}}}\n"
    )


def _write_hepmc(particles: Particles, events: np.ndarray, path: Path, vertices: bool) -> None:
    """Write the final particles, each as the daughter of a placeholder that decays at its vertex.

    Only charged particles from decays within the inner tracker keep their vertex, and the others start at the
    collision. Delphes drops what is made beyond its tracker, so true vertices for all would lose the decays
    of fast K_S and Lambda, and 4% of a dijet's mass with them.
    """
    import pyhepmc

    px, py, pz, _ = particles.momentum.T
    particles = particles[np.abs(pz) < np.hypot(px, py) * np.sinh(_CALORIMETER_ETA + 0.5)]
    distance = np.linalg.norm(particles.vertex[:, :3], axis=1)
    displaced = vertices & (distance > _TRACKED_DECAYS[0]) & (distance < _TRACKED_DECAYS[1])
    displaced &= from_pdg_ids(particles.pdg_id)["charge"] != 0
    mass = invariant_mass(particles.momentum)
    table = np.column_stack([particles.momentum, mass, particles.vertex * displaced[:, None]])
    starts = np.searchsorted(particles.event, events)
    stops = np.searchsorted(particles.event, events, side="right")

    record = pyhepmc.GenEvent()
    with pyhepmc.open(path, "w", precision=7) as output:
        for number, rows in enumerate(map(slice, starts, stops)):
            # Placeholder 1 is the collision, and each displaced particle has a further one to itself.
            mothers = 1 + np.cumsum(displaced[rows]) * displaced[rows]
            placeholders = 1 + np.count_nonzero(displaced[rows])
            values = np.vstack([np.zeros((placeholders, table.shape[1])), table[rows]]).T.copy()
            pdg_id = np.concatenate([np.full(placeholders, PHOTON), particles.pdg_id[rows]]).astype(np.int32)
            mother = np.concatenate([np.zeros(placeholders), mothers]).astype(np.int32)
            status = np.where(mother, _FINAL, _BEAM).astype(np.int32)
            parents = np.column_stack([mother, mother])
            record.from_hepevt(number, *values[:5], pdg_id, status, parents, None, *values[5:])
            output.write(record)


def _read_candidates(path: Path) -> Jets:
    import uproot

    events, particles, fields = [], [], []
    with uproot.open(path) as file:
        tree = file["Delphes"]
        for name, kind in _COLLECTIONS.items():
            leaves = ("PT", "Eta", "Phi", *_TRACK_LEAVES) if kind == "Track" else ("ET", "Eta", "Phi")
            lists = [tree[f"{name}.{leaf}"].array() for leaf in leaves]
            flat = [ak.to_numpy(ak.flatten(each)) for each in lists]
            events.append(np.repeat(np.arange(tree.num_entries), ak.to_numpy(ak.num(lists[0]))))
            particles.append(np.column_stack(flat[:3]))
            fields.append(from_delphes(name, dict(zip(leaves, flat, strict=True)), len(flat[0])))
        event = np.concatenate(events)
        counts = np.bincount(event, minlength=tree.num_entries)
    order = np.argsort(event, kind="stable")
    joined = {name: np.concatenate([each[name] for each in fields])[order] for name in fields[0]}
    return Jets.from_flat(np.concatenate(particles)[order], counts, fields=joined)


def _measured(candidates: Jets, random: np.random.Generator) -> Jets:
    """Smear the impact parameters that the card leaves exact, as the CMS card does.

    Exact ones would tell a network which tracks come from a decay, which no detector can.
    """
    fields, pt = dict(candidates.fields), candidates.particles[:, 0]
    for name, (stiff, scattering) in _RESOLUTION.items():
        if not fields[f"{name}_error"].any():
            fields[f"{name}_error"] = np.hypot(stiff, scattering / pt) * (fields["charge"] != 0)
            fields[name] = random.normal(fields[name], fields[f"{name}_error"])
    return candidates.with_fields(fields)
