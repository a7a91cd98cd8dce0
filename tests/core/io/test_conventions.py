"""An experiment's conventions hold by whichever route its files are read."""

import awkward as ak
import jet_files
import numpy as np
import pandas as pd
import pytest
import uproot
from jet_files import CARTESIAN, POLAR, jagged, narrow_jets, padded
from numpy.testing import assert_allclose, assert_array_equal

import jetlens as jl
from jetlens.io.export import export_table
from jetlens.io.identity import standardise
from jetlens.io.tables import read_table

JETS = narrow_jets()
PT = JETS.particles[:, 0]


@pytest.fixture(scope="module")
def pfnano(public_data):
    """The real file's jets, and its branches without those that link jets to candidates."""
    path = public_data / "nanoaod" / "pfnano.root"
    with uproot.open(path) as file:
        names = ["/^PFCands_/", "/^FatJet_(pt|rawFactor)$/", "run", "luminosityBlock", "event", "genWeight"]
        branches = file["Events"].arrays(filter_name=names, how=dict)
        links = file["Events"].arrays(filter_name="/^FatJetPFCands_.*Idx$/", how=dict)
    return jl.read(path), branches, links


def assert_same_particles(found, expected):
    assert_allclose(found.particles, expected.particles, rtol=1e-5, atol=1e-6)
    for name in ("type", "charge", "d0", "dz", "d0_error", "dz_error"):
        assert_allclose(found.fields[name], expected.fields[name], err_msg=name)


@pytest.mark.parametrize("route", ["usual names", "mapped", "in memory"])
def test_clustered_pfnano_has_the_particles_of_its_own_jets(pfnano, tmp_path, route):
    expected, branches, _ = pfnano
    triggers = {f"HLT_Path{i}": np.ones(10, bool) for i in range(1001 if route == "in memory" else 1)}
    data, columns = ak.Array(branches | triggers), None
    if route != "in memory":
        ak.to_parquet(data, data := tmp_path / "nano.parquet")
    if route == "mapped":
        columns = {key: f"PFCands_{key}" for key in (*POLAR, "mass", "d0")} | {"pdgid": "PFCands_pdgId"}
    jets = jl.read(data, cluster=True, max_jets=1, columns=columns)
    assert_array_equal(jets.columns["weight"], branches["genWeight"])
    assert_same_particles(jets.truncated(8)[0], expected.truncated(8)[0])


@pytest.mark.parametrize("weighted", [False, True])
def test_the_earliest_pfnano_keeps_its_candidates_in_the_links(pfnano, weighted):
    expected, branches, links = pfnano
    index = links["FatJetPFCands_pFCandsIdx"]
    old = {f"FatJet{name}": values[index] for name, values in branches.items() if name.startswith("PFCands")}
    for name in ("FatJetPFCands_pt", "FatJetPFCands_mass") if weighted else ():
        old[name] = old[name] * old["FatJetPFCands_puppiWeight"]
    old |= {name: values for name, values in branches.items() if not name.startswith("PFCands")}
    jets = jl.read(ak.Array(old | {"FatJetPFCands_jetIdx": links["FatJetPFCands_jetIdx"]}))
    assert_allclose(jl.observables(jets)["mass"], jl.observables(expected)["mass"], rtol=1e-4)
    assert_same_particles(jets.truncated(5), expected.truncated(5))


def test_pfnano_with_a_table_of_links_for_each_radius(pfnano):
    expected, branches, links = pfnano
    old = {name.replace("PFCands", "JetPFCands"): values for name, values in branches.items()}
    old["JetPFCandsAK8_jetIdx"] = links["FatJetPFCands_jetIdx"]
    old["JetPFCandsAK8_candIdx"] = links["FatJetPFCands_pFCandsIdx"]
    assert_same_particles(jl.read(ak.Array(old)), expected)


def test_the_puppi_weight_is_kept_and_not_applied_twice(pfnano, tmp_path):
    jets = pfnano[0]
    assert 0 < jets.fields["applied_weight"].min() < 0.5
    export_table(tmp_path / "again.parquet", [jets], {})
    assert_same_particles(jl.read(tmp_path / "again.parquet"), jets)


def test_cms_marks_a_missing_track_in_its_errors():
    leaves = {"pt": [400, 300, 200], "eta": [0, 0.1, 0], "phi": [0, 0, 0.1], "pdgId": [211, 1, -211]}
    leaves |= {"dz": [-1, -1, 0.5], "dzErr": [0.25, -1, -1]}
    fields = jl.read(ak.Array({f"PFCands_{name}": [values] for name, values in leaves.items()})).fields
    assert fields["dz"].tolist() == [-10, 0, 5] and fields["dz_error"].tolist() == [2.5, 0, 0]
    assert fields["type"].tolist() == [211, 130, 211]


def test_a_flag_decides_only_the_particles_that_have_it():
    leaves = {"pt": [400, 300, 200], "eta": [0, 0.1, 0], "phi": [0, 0, 0.1], "pdgid": [211, 22, 2112]}
    jets = jl.read(ak.Array({name: [values] for name, values in (leaves | {"isMuon": [1, 0, 0]}).items()}))
    assert jets.fields["type"].tolist() == [13, 22, 130]


@pytest.mark.parametrize("route", ["jetclass", "mapped", "polar", "table"])
def test_every_flavour_of_qcd_is_background(route):
    kind = np.arange(12) % 4
    flags = {"label_QCD_cc": kind == 0, "label_Top_bqq": kind == 1, "label_QCDothers": kind == 2}
    if route == "table":
        found = standardise(pd.DataFrame(flags))
    else:
        columns = {key: f"part_{key}" for key in CARTESIAN[:3]} if route == "mapped" else None
        data = ak.Array(jagged(JETS, POLAR if route == "polar" else CARTESIAN, "part_") | flags)
        found = jl.read(data, columns=columns).columns
    assert found["is_signal"].tolist() == [False, True, False, pd.NA] * 3


@pytest.mark.parametrize("mapped", [False, True])
def test_atlas_has_its_nominal_weight_first(tmp_path, mapped):
    values = np.moveaxis(padded(JETS, (*POLAR, "energy")) * [1000, 1, 1, 1000], 2, 0)
    arrays = {f"fjet_clus_{key}": each for key, each in zip((*POLAR, "E"), values, strict=True)}
    weights = np.random.default_rng(0).random((12, 27))
    jet_files.write_hdf5(tmp_path / "top.h5", **arrays, EventInfo_mcEventWeights=weights)
    jets = jl.read(tmp_path / "top.h5", columns={key: f"fjet_clus_{key}" for key in POLAR if mapped})
    assert_array_equal(jets.columns["weight"], weights[:, 0])
    assert_allclose(jets.particles[:, 0], PT)

    jet_files.write_hdf5(tmp_path / "flat.h5", u=weights[:, 5], EventInfo_mcEventWeights=weights)
    with pytest.warns(jl.JetlensWarning, match="The weight is EventInfo_mcEventWeights_0 alone"):
        assert_array_equal(standardise(read_table(tmp_path / "flat.h5"))["weight"], weights[:, 0])


def test_a_list_of_weights_in_an_ntuple():
    weights = ak.Array([[2.0, 9.0], [-1.0]] * 6)
    jets = jl.read(ak.Array(jagged(JETS, POLAR) | {"mcEventWeights": weights}))
    assert jets.columns["weight"].tolist() == [2, -1] * 6


def delphes_events(**more):
    whole = jagged(jet_files.events(JETS), POLAR)
    ids = ak.local_index(whole["pt"]) + 1
    leaves = {"PT": whole["pt"], "Eta": whole["eta"], "Phi": whole["phi"], "fUniqueID": ids}
    leaves |= {"PID": ak.full_like(ids, 211), "Charge": ak.ones_like(ids)} | more
    return {"ParticleFlowCandidate": ak.zip(leaves)}, ids


@pytest.mark.parametrize("from_beam_spot", [False, True])
def test_delphes_dz_is_from_the_vertex_with_or_without_a_beam_spot(from_beam_spot):
    vertex = np.array([40.0, -25, 0.01, 3, -60, 12])
    dz = jagged(jet_files.events(JETS), POLAR)["pt"] / 1000
    events, _ = delphes_events(DZ=dz if from_beam_spot else dz + vertex)
    events["Vertex"] = ak.zip({"Z": [[z, 99.0] for z in vertex]})
    assert_allclose(jl.read(ak.Array(events), cluster=True).fields["dz"], PT / 1000, rtol=1e-5)


def test_a_vertex_with_constituents_is_no_jet():
    events, ids = delphes_events()
    events["GenVertex"] = ak.zip(
        {"Z": [[0.0]] * 6, "Constituents": [[each] for each in ids.tolist()]}, depth_limit=2
    )
    assert_array_equal(jl.read(ak.Array(events), cluster=True).counts, JETS.counts)


@pytest.mark.parametrize("convert", [lambda path: ak.from_parquet(path), pd.read_parquet])
def test_lists_that_may_be_missing(tmp_path, convert):
    lists = {key: [*values.tolist(), None] for key, values in jagged(JETS, POLAR).items()}
    pd.DataFrame(lists).to_parquet(tmp_path / "jets.parquet")
    with pytest.warns(jl.JetlensWarning, match="1 jets with no constituents"):
        assert_allclose(jl.read(convert(tmp_path / "jets.parquet")).particles, JETS.particles)


def test_fixed_slots_are_kept_and_shuffled_padding_is_not(tmp_path):
    random = np.random.default_rng(0)
    array = random.uniform(0.1, 0.3, (60, 19, 4)) * [1000, 1, 1, 1]
    array[:, 2:5] = array[:, 12:] = 0
    hardest = np.argmax(array[..., 0], axis=1)
    jet_files.write_hdf5(tmp_path / "adc.h5", Particles=array[:3])
    np.save(tmp_path / "own.npy", array[..., :3])
    for jets in (jl.read(tmp_path / "adc.h5"), jl.read(tmp_path / "own.npy"), jl.Jets.from_padded(array)):
        assert_array_equal(jets.truncated(1).fields["slot"], hardest[: len(jets)])
    assert not jl.read(tmp_path / "adc.h5").particles[:, 3].any()  # the fourth value is a class, and no mass
    assert not jl.Jets.from_padded([random.permutation(jet) for jet in array]).fields
