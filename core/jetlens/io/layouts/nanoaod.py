"""CMS NanoAOD with a table that links jets to particle-flow candidates: PFNano, or version 15."""

import re
from collections import Counter

import awkward as ak
import numpy as np

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container
from jetlens.io.layouts.base import POLAR, Layout, flat_to_jets, frame, index_within, per_jet_columns
from jetlens.io.layouts.jet_collections import INCOMPLETE, candidates, choice_note
from jetlens.io.source import Source
from jetlens.jets.container import Jets

_LINK = re.compile(r"(\w*Jet\w*?)(PFCands|PFCand)_jetIdx")


def nanoaod(file: Container, source: Source) -> Layout | None:
    links = {
        found[1]: found[2]
        for name, shape in file.shapes.items()
        if shape and (found := _LINK.fullmatch(name))
    }
    if not links:
        if "luminosityBlock" in file.shapes and ("FatJet_pt" in file.shapes or "Jet_pt" in file.shapes):
            raise JetlensError(
                "this NanoAOD has no jet constituents. Use PFNano, or NanoAOD version 15 with FatJetPFCand."
            )
        return None
    collection = candidates(list(links), source.collection)[0]
    table = links[collection]
    jet_index, anchor = f"{collection}{table}_jetIdx", file.require(f"{collection}_pt")
    particle_index = file.require(
        f"{collection}{table}_{'pFCandsIdx' if table == 'PFCands' else 'pfCandIdx'}"
    )
    coordinates = {key: file.require(f"{table}_{key}") for key in POLAR[:3]}
    if f"{table}_mass" in file.shapes:
        coordinates["mass"] = f"{table}_mass"
    # Version 15 stores weighted candidates, and CHS jets are made of unweighted ones.
    chs = collection == "Jet" and "Jet_puId" in file.shapes
    weighted = table == "PFCands" and not chs and "PFCands_puppiWeight" in file.shapes
    puppi = ["PFCands_puppiWeight"] if weighted else []

    others = [name for name, shape in file.shapes.items() if shape and not name.startswith(f"{collection}_")]
    usual = ["run", "luminosityBlock", *(f"{collection}_{name}" for name in ("pt", "rawFactor", "msoftdrop"))]
    chosen = per_jet_columns(file, source, anchor, others, usual, depth=1)
    left_out: Counter[str] = Counter()

    def read(start: int, stop: int) -> Jets:
        names = [anchor, jet_index, particle_index, *coordinates.values(), *puppi, *chosen.values()]
        arrays = file.read(names, start, stop)
        n_jets, n_links, n_particles = (
            ak.to_numpy(ak.num(arrays[name])) for name in (anchor, jet_index, coordinates["pt"])
        )

        def flat(name: str) -> np.ndarray:
            return ak.to_numpy(ak.flatten(arrays[name]))

        event = np.repeat(np.arange(len(n_jets)), n_links)
        jet, particle = flat(jet_index), flat(particle_index)
        in_jet = (jet >= 0) & (jet < n_jets[event])  # links may outlive a jet that failed a cut
        event, jet, particle = event[in_jet], jet[in_jet], particle[in_jet]
        stored = (particle >= 0) & (particle < n_particles[event])
        jet = jet + (np.cumsum(n_jets) - n_jets)[event]
        particle = particle + (np.cumsum(n_particles) - n_particles)[event]

        rows = particle[stored][np.argsort(jet[stored], kind="stable")]
        values = {key: flat(name)[rows].astype(np.float64) for key, name in coordinates.items()}
        for key in {"pt", "mass"} & set(values) if weighted else ():
            values[key] *= flat(puppi[0])[rows]
        columns = frame(arrays, chosen, start, n_jets).assign(jet=index_within(n_jets))
        jets = flat_to_jets(values, np.bincount(jet[stored], minlength=n_jets.sum()), columns)
        whole = np.bincount(jet[~stored], minlength=len(jets)) == 0
        left_out[INCOMPLETE] += int((~whole).sum())
        return jets[whole]

    notes = [] if source.collection else [choice_note(collection, list(links))]
    return Layout(
        "NanoAOD", anchor, read, jets_per_entry=2, values_per_entry=2_000, notes=notes, left_out=left_out
    )
