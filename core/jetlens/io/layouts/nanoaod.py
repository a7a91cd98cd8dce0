"""CMS NanoAOD with a table that links jets to particle-flow candidates: PFNano, or version 15."""

import re
from collections import Counter
from dataclasses import dataclass

import awkward as ak
import numpy as np

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container
from jetlens.io.layouts import cms
from jetlens.io.layouts.base import POLAR, Layout, index_within
from jetlens.io.layouts.jet_collections import INCOMPLETE, candidates, choice_note, named_radius
from jetlens.io.layouts.particles import flat_to_jets
from jetlens.io.layouts.per_jet import frame, per_jet_columns, unapplied
from jetlens.io.layouts.per_particle import mapped_arrays
from jetlens.io.source import Source
from jetlens.jets.container import Jets
from jetlens.jets.kinematics import kinematics

# A collection and its field are joined by a dot where the events were saved as records.
_LINK = re.compile(r"(\w*Jet\w*?)(PFCands|PFCand)(AK4|AK8)?([_.])jetIdx")
_RADII = {"FatJet": 0.8, "Jet": 0.4}
_GLANCE_EVENTS = 100


@dataclass(frozen=True)
class _Links:
    """The prefixes of a collection's jets and candidates, and the arrays that link them.

    The earliest PFNano has no `particle_index`, since each link holds its own candidate.
    """

    of_jet: str
    of_particle: str
    jet_index: str
    particle_index: str | None


def _collection(link: re.Match[str]) -> str:
    return {"AK8": "FatJet", "AK4": "Jet"}.get(link[3], link[1])


def _links(file: Container, link: re.Match[str]) -> _Links:
    jet_index, collection, table, size, joint = link.group(0, 1, 2, 3, 4)
    of_link, of_jet = jet_index.removesuffix("jetIdx"), _collection(link) + joint
    particle_index = file.find(*(of_link + name for name in ("pFCandsIdx", "pfCandIdx", "candIdx")))
    of_particle = (collection if size else "") + table + joint
    if file.find(f"{of_link}eta") and not (particle_index and file.find(f"{of_particle}eta")):
        return _Links(of_jet, of_link, jet_index, None)
    usual = "pFCandsIdx" if table == "PFCands" else "pfCandIdx"
    return _Links(of_jet, of_particle, jet_index, particle_index or file.require(of_link + usual))


def nanoaod(file: Container, source: Source) -> Layout | None:
    matches = (_LINK.fullmatch(name) for name, shape in file.shapes.items() if shape)
    collections = {_collection(link): link for link in matches if link}
    if not collections:
        _refuse_without_constituents(file, source)
        return None  # whole events, which are read by their usual names
    collection = candidates(list(collections), source.collection)[0]
    links = _links(file, collections[collection])
    of_jet, of_particle = links.of_jet, links.of_particle
    jet_index, particle_index = links.jet_index, links.particle_index
    anchor, raw_factor = file.require(f"{of_jet}pt"), file.find(f"{of_jet}rawFactor")

    particles = {key: file.require(of_particle + key) for key in POLAR[:3]}
    if name := file.find(f"{of_particle}mass"):
        particles["mass"] = name
    # Version 15 stores weighted candidates, and CHS jets are made of unweighted ones.
    is_chs = collection == "Jet" and f"{of_jet}puId" in file.shapes
    if (
        of_particle[:-1].endswith("PFCands")
        and not is_chs
        and (name := file.find(f"{of_particle}puppiWeight"))
    ):
        particles["puppi_weight"] = name
    if source.fields:
        particles |= {key: name for leaf, key in cms.KEYS.items() if (name := file.find(of_particle + leaf))}
    mapped, source = mapped_arrays(file, source, lambda name: name.startswith(of_particle))
    particles |= mapped

    others = [name for name, shape in file.shapes.items() if shape and not name.startswith(of_jet)]
    usual = [*cms.EVENT_COLUMNS, *(of_jet + name for name in ("pt", "rawFactor", "msoftdrop"))]
    chosen = per_jet_columns(file, source, anchor, others, usual, depth=1)
    chosen = {key.replace(".", "_"): name for key, name in chosen.items()}
    left_out: Counter[str] = Counter()

    def read(start: int, stop: int) -> Jets:
        names = [anchor, raw_factor, jet_index, particle_index, *particles.values()]
        arrays = file.read([*filter(None, names), *chosen.values()], start, stop)
        n_jets, n_links, n_particles = (
            np.ma.filled(ak.to_numpy(ak.num(arrays[name])), 0)
            for name in (anchor, jet_index, particles["pt"])
        )

        def flat(name: str) -> np.ndarray:
            return np.ma.filled(ak.to_numpy(ak.flatten(arrays[name])).astype(np.float64), np.nan)

        event = np.repeat(np.arange(len(n_jets)), n_links)
        jet = flat(jet_index)
        particle = flat(particle_index) if particle_index else index_within(n_links)
        in_jet = (jet >= 0) & (jet < n_jets[event])  # links may outlive a jet that failed a cut
        event, jet, particle = event[in_jet], jet[in_jet].astype(np.int64), particle[in_jet]
        stored = (particle >= 0) & (particle < n_particles[event])
        jet = jet + (np.cumsum(n_jets) - n_jets)[event]
        particle = particle + (np.cumsum(n_particles) - n_particles)[event]

        rows = particle[stored][np.argsort(jet[stored], kind="stable")].astype(np.int64)
        values = {key: flat(name)[rows] for key, name in particles.items()}
        # The candidates add up to the jet before its energy correction.
        raw_pt = flat(anchor) * (1 - flat(raw_factor) if raw_factor else 1)
        columns = frame(arrays, chosen, start, n_jets).assign(jet=index_within(n_jets), _stored_pt=raw_pt)
        jets = flat_to_jets(values, np.bincount(jet[stored], minlength=n_jets.sum()), columns)
        whole = np.bincount(jet[~stored], minlength=len(jets)) == 0
        left_out[INCOMPLETE] += int((~whole).sum())
        return jets[whole]

    # The earliest productions stored the candidates of some collections with their weights applied.
    if particle_index is None and "puppi_weight" in particles and "puppi_weight" not in mapped:
        weighted, weights = _miss(read(0, _GLANCE_EVENTS)), particles.pop("puppi_weight")
        if not _miss(read(0, _GLANCE_EVENTS)) < weighted / 2:
            particles["puppi_weight"] = weights
        left_out.clear()

    return Layout(
        "NanoAOD",
        anchor,
        read,
        radius=named_radius(collection) or _RADII.get(collection),
        stored_pt=anchor,
        jets_per_entry=2,
        values_per_entry=2_000,
        notes=[] if source.collection else [choice_note(collection, list(collections))],
        warnings=unapplied(file, source, anchor, chosen, cms.unused_arrays(file)),
        left_out=left_out,
    )


def _miss(jets: Jets) -> float:
    """How far the candidates typically are from adding up to the stored pT, as a fraction of it."""
    jets = jets[(jets.counts > 0) & jets.finite]
    return float((kinematics(jets)["pt"] / jets.columns["_stored_pt"] - 1).abs().median())


def _refuse_without_constituents(file: Container, source: Source) -> None:
    jets = file.find("FatJet_pt", "Jet_pt", "FatJet.pt", "Jet.pt")
    if not cms.is_nanoaod(file) or not jets or not file.shapes[jets]:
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
