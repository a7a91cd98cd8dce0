"""The CMS card of Delphes, cut down to its particle-flow candidates."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import awkward as ak
import numpy as np

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.simulate.pythia import Particles

_PROGRAM = "DelphesHepMC3"
_ATTEMPTS = 4
_CALORIMETER_ETA = 5.0
_PHOTON, _FINAL, _BEAM = 22, 1, 4
_CARD = """\
source cms.tcl
set RandomSeed {seed}
set ExecutionPath {{
  ParticlePropagator
  ChargedHadronTrackingEfficiency ElectronTrackingEfficiency MuonTrackingEfficiency
  ChargedHadronMomentumSmearing ElectronMomentumSmearing MuonMomentumSmearing
  TrackMerger ECal HCal CandidateWriter
}}
module TreeWriter CandidateWriter {{
  add Branch HCal/eflowTracks EFlowTrack Track
  add Branch ECal/eflowPhotons EFlowPhoton Tower
  add Branch HCal/eflowNeutralHadrons EFlowNeutralHadron Tower
}}
"""


@dataclass(frozen=True)
class Delphes:
    """An installation of Delphes: the folder that holds `bin` and `cards`."""

    prefix: Path

    @classmethod
    def locate(cls) -> "Delphes":
        """The installation named by DELPHES_DIR or, if that is not set, the one on the PATH."""
        on_path = shutil.which(_PROGRAM)
        prefix = os.environ.get("DELPHES_DIR") or (on_path and Path(on_path).resolve().parents[1])
        found = cls(Path(prefix).resolve()) if prefix else None
        if found is None or not (found.program.exists() and found.card.exists()):
            raise JetlensError(
                f"Delphes was not found{f' in {prefix}' if prefix else ''}. Install it with "
                "`conda create -p FOLDER -c conda-forge delphes` and set DELPHES_DIR=FOLDER."
            )
        return found

    @property
    def program(self) -> Path:
        return self.prefix / "bin" / _PROGRAM

    @property
    def card(self) -> Path:
        return self.prefix / "cards" / "delphes_card_CMS.tcl"

    def detect(self, particles: Particles, events: np.ndarray, seed: int) -> Jets:
        """The particle-flow candidates of each of the sorted `events`."""
        with tempfile.TemporaryDirectory(prefix="jetlens-delphes-") as name:
            folder = Path(name)
            _write_hepmc(particles, events, folder / "in.hepmc")
            shutil.copyfile(self.card, folder / "cms.tcl")
            (folder / "card.tcl").write_text(_CARD.format(seed=seed))
            self._run(folder)
            return _read_candidates(folder / "out.root").assign(event=events)

    def _run(self, folder: Path) -> None:
        # Delphes 3.5.1 crashes in its first event on about one start in fifty, whatever the input.
        for _ in range(_ATTEMPTS):
            (folder / "out.root").unlink(missing_ok=True)
            command = [str(self.program), "card.tcl", "out.root", "in.hepmc"]
            run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            if run.returncode == 0:
                return
        raise JetlensError(
            f"Delphes failed with status {run.returncode}: {run.stderr.strip()[-300:]} Run again to resume."
        )


def _write_hepmc(particles: Particles, events: np.ndarray, path: Path) -> None:
    """Write the final particles, all as daughters of one placeholder at the origin.

    Delphes drops what is made beyond its tracker, so true vertices would lose the decays of fast K_S and
    Lambda, and 4% of a dijet's mass with them.
    """
    import pyhepmc

    px, py, pz, _ = particles.momentum.T
    particles = particles[np.abs(pz) < np.hypot(px, py) * np.sinh(_CALORIMETER_ETA + 0.5)]
    px, py, pz, energy = particles.momentum.T
    mass = np.sqrt(np.maximum(energy**2 - px**2 - py**2 - pz**2, 0))
    table = np.column_stack([particles.momentum, mass])
    starts = np.searchsorted(particles.event, events)
    stops = np.searchsorted(particles.event, events, side="right")

    record = pyhepmc.GenEvent()
    with pyhepmc.open(path, "w", precision=7) as output:
        for number, rows in enumerate(map(slice, starts, stops)):
            values = np.vstack([np.zeros(5), table[rows]]).T.copy()
            pdg_id = np.insert(particles.pdg_id[rows], 0, _PHOTON)
            mother = np.minimum(np.arange(len(pdg_id), dtype=np.int32), 1)
            status = np.where(mother, _FINAL, _BEAM).astype(np.int32)
            record.from_hepevt(number, *values, pdg_id, status, np.column_stack([mother, mother]))
            output.write(record)


def _read_candidates(path: Path) -> Jets:
    import uproot

    with uproot.open(path) as file:
        tree = file["Delphes"]

        def leaf(*names: str) -> ak.Array:
            collections = zip(("EFlowTrack", "EFlowPhoton", "EFlowNeutralHadron"), names, strict=True)
            return ak.concatenate([tree[f"{branch}.{name}"].array() for branch, name in collections], axis=1)

        columns = [leaf("PT", "ET", "ET"), leaf(*["Eta"] * 3), leaf(*["Phi"] * 3)]
    flat = np.column_stack([ak.to_numpy(ak.flatten(column)) for column in columns])
    return Jets.from_flat(flat, ak.to_numpy(ak.num(columns[0])))
