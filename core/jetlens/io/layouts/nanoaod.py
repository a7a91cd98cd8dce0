"""CMS NanoAOD with a table that links jets to particle-flow candidates: PFNano, or version 15."""

import re
from collections import Counter

import awkward as ak
import numpy as np

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container
from jetlens.io.layouts.base import POLAR, Layout, index_within
from jetlens.io.layouts.jet_collections import INCOMPLETE, candidates, choice_note, named_radius
from jetlens.io.layouts.particles import flat_to_jets
from jetlens.io.layouts.per_jet import frame, per_jet_columns, unapplied
from jetlens.io.layouts.per_particle import mapped_arrays
from jetlens.io.source import Source
from jetlens.jets.container import Jets
from jetlens.jets.conventions import CMS_LEAVES, from_cms

# A collection and its field are joined by a dot where the events were saved as records.
_LINK = re.compile(r"(\w*Jet\w*?)(PFCands|PFCand)([_.])jetIdx")
_RADII = {"FatJet": 0.8, "Jet": 0.4}
# Every NanoAOD has these. They are variations, copies of genWeight, or corrections that an analysis chooses.
_STANDARD_WEIGHTS = re.compile(r"(Generator|n?LHE|n?PSWeight|L1PreFiring|btagWeight|HLT|L1|Flag)")


def nanoaod(file: Container, source: Source) -> Layout | None:
    links = {
        found[1]: found for name, shape in file.shapes.items() if shape and (found := _LINK.fullmatch(name))
    }
    if not links:
        _refuse_without_constituents(file, source)
        return None
    collection = candidates(list(links), source.collection)[0]
    jet_index, _, table, joint = links[collection].group(0, 1, 2, 3)
    of_jet, of_particle = collection + joint, table + joint
    anchor, raw_factor = file.require(f"{of_jet}pt"), file.find(f"{of_jet}rawFactor")
    particle_index = file.require(
        f"{collection}{table}{joint}{'pFCandsIdx' if table == 'PFCands' else 'pfCandIdx'}"
    )

    particles = {key: file.require(of_particle + key) for key in POLAR[:3]}
    if name := file.find(f"{of_particle}mass"):
        particles["mass"] = name
    # Version 15 stores weighted candidates, and CHS jets are made of unweighted ones.
    is_chs = collection == "Jet" and f"{of_jet}puId" in file.shapes
    if table == "PFCands" and not is_chs and (name := file.find(f"{of_particle}puppiWeight")):
        particles["puppi_weight"] = name
    mapped, source = mapped_arrays(file, source, lambda name: name.startswith(of_particle))
    particles |= mapped
    leaves = {leaf: name for leaf in CMS_LEAVES if source.fields and (name := file.find(of_particle + leaf))}

    others = [name for name, shape in file.shapes.items() if shape and not name.startswith(of_jet)]
    usual = ["run", "luminosityBlock", *(of_jet + name for name in ("pt", "rawFactor", "msoftdrop"))]
    chosen = per_jet_columns(file, source, anchor, others, usual, depth=1)
    chosen = {key.replace(".", "_"): name for key, name in chosen.items()}
    left_out: Counter[str] = Counter()

    def read(start: int, stop: int) -> Jets:
        names = [anchor, raw_factor, jet_index, particle_index, *particles.values(), *leaves.values()]
        arrays = file.read([*filter(None, names), *chosen.values()], start, stop)
        n_jets, n_links, n_particles = (
            np.ma.filled(ak.to_numpy(ak.num(arrays[name])), 0)
            for name in (anchor, jet_index, particles["pt"])
        )

        def flat(name: str) -> np.ndarray:
            return np.ma.filled(ak.to_numpy(ak.flatten(arrays[name])).astype(np.float64), np.nan)

        event = np.repeat(np.arange(len(n_jets)), n_links)
        jet, particle = flat(jet_index), flat(particle_index)
        in_jet = (jet >= 0) & (jet < n_jets[event])  # links may outlive a jet that failed a cut
        event, jet, particle = event[in_jet], jet[in_jet].astype(np.int64), particle[in_jet]
        stored = (particle >= 0) & (particle < n_particles[event])
        jet = jet + (np.cumsum(n_jets) - n_jets)[event]
        particle = particle + (np.cumsum(n_particles) - n_particles)[event]

        rows = particle[stored][np.argsort(jet[stored], kind="stable")].astype(np.int64)
        values = from_cms({leaf: flat(name)[rows] for leaf, name in leaves.items()})
        values |= {key: flat(name)[rows] for key, name in particles.items()}
        # The candidates add up to the jet before its energy correction.
        raw_pt = flat(anchor) * (1 - flat(raw_factor) if raw_factor else 1)
        columns = frame(arrays, chosen, start, n_jets).assign(jet=index_within(n_jets), _stored_pt=raw_pt)
        jets = flat_to_jets(values, np.bincount(jet[stored], minlength=n_jets.sum()), columns)
        whole = np.bincount(jet[~stored], minlength=len(jets)) == 0
        left_out[INCOMPLETE] += int((~whole).sum())
        return jets[whole]

    ignored = [name for name, shape in file.shapes.items() if shape or _STANDARD_WEIGHTS.match(name)]
    return Layout(
        "NanoAOD",
        anchor,
        read,
        radius=named_radius(collection) or _RADII.get(collection),
        stored_pt=anchor,
        jets_per_entry=2,
        values_per_entry=2_000,
        notes=[] if source.collection else [choice_note(collection, list(links))],
        warnings=unapplied(file, source, anchor, chosen, ignored),
        left_out=left_out,
    )


def _refuse_without_constituents(file: Container, source: Source) -> None:
    jets = file.find("FatJet_pt", "Jet_pt", "FatJet.pt", "Jet.pt")
    if "luminosityBlock" not in file.shapes or not jets or not file.shapes[jets]:
        return
    if not file.find("PFCands_pt", "PFCand_pt", "PFCands.pt", "PFCand.pt"):
        raise JetlensError(
            "this NanoAOD has no jet constituents. Use PFNano, or NanoAOD version 15 with FatJetPFCand."
        )
    if not source.cluster:
        raise JetlensError(
            "this NanoAOD has the candidates of whole events, but no jet constituents. "
            "Keep the table FatJetPFCands, or pass --cluster."
        )
