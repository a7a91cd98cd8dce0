"""Files made by others, against answers that were computed by others."""

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import uproot
import zstandard

from jetlens.errors import JetlensError
from jetlens.io.read import plan, read, read_chunk
from jetlens.io.source import Source
from jetlens.io.tables import read_table
from jetlens.jets.observables import observables


def test_lhco_masses_equal_an_independent_clustering(public_data):
    jets = read(public_data / "lhco" / "events_anomalydetection_tiny.h5")
    assert len(jets) == 2000 and jets.columns["is_signal"].sum() == 2 * 93
    table, known = observables(jets[:400]), pd.read_csv(public_data / "lhco" / "benchtools_test_file.csv")
    for ours, theirs in {"mass": "m", "pt": "pT", "eta": "eta", "n_constituents": "nhadrons"}.items():
        np.testing.assert_allclose(
            table[ours].to_numpy().reshape(-1, 2), known[[f"{theirs}_j1", f"{theirs}_j2"]], atol=1e-8
        )
    assert jets.columns["is_signal"][:400:2].tolist() == (known["label"] == 1).tolist()


def test_fastjets_example_event(public_data):
    table = observables(read(public_data / "fastjet" / "single-event.dat"))
    np.testing.assert_allclose(table["mass"], [39.9912, 87.7124], atol=5e-5)


def test_pfnano_constituents_give_the_raw_jet_and_its_taus(public_data):
    jets = read(public_data / "nanoaod" / "pfnano.root", extra=["FatJet_pt", "FatJet_raw*", "FatJet_tau?"])
    stored, table = jets.columns, observables(jets)
    assert len(jets) == 24
    np.testing.assert_allclose(table["pt"], stored["FatJet_pt"] * (1 - stored["FatJet_rawFactor"]), rtol=3e-3)
    for n in (1, 2, 3, 4):
        assert np.median(abs(table[f"tau{n}"] / stored[f"FatJet_tau{n}"] - 1)) < 5e-3


def test_pfnano_small_jets_are_not_puppi_weighted(public_data):
    source = Source(
        public_data / "nanoaod" / "pfnano.root", collection="jet", extra=["Jet_pt", "Jet_rawFactor"]
    )
    jets, _ = read_chunk(plan(source)[0])
    raw = jets.columns["Jet_pt"] * (1 - jets.columns["Jet_rawFactor"])
    assert np.median(abs(observables(jets)["pt"] / raw - 1)) < 3e-3


def test_delphes_references_give_the_stored_jets(public_data):
    path = public_data / "delphes" / "delphes342_sample.root"
    chunks = plan(Source(path), chunk_jets=10)
    assert len(chunks) == 2 and "large-radius collection FatJet" in chunks[0].notes[0]
    assert sum(len(read_chunk(chunk)[0]) for chunk in chunks) == 6
    with uproot.open(path) as file:
        stored = {
            name: ak.flatten(file["Delphes"][name].array()).to_numpy()
            for name in ("FatJet.PT", "FatJet.Mass", "GenJet.PT")
        }
    table = observables(read(path))
    np.testing.assert_allclose(table["pt"], stored["FatJet.PT"], rtol=1e-4)
    np.testing.assert_allclose(table["mass"], stored["FatJet.Mass"], rtol=1e-2)
    np.testing.assert_allclose(
        observables(read(path, collection="GenJet"))["pt"], stored["GenJet.PT"], rtol=1e-4
    )


def test_jetclass_2(public_data):
    path = public_data / "jetclass" / "JetClassII_example.parquet"
    jets, stored = read(path), pq.read_table(path).to_pandas()
    assert jets.counts.tolist() == stored["jet_nparticles"].tolist()
    np.testing.assert_allclose(observables(jets)["pt"], stored["jet_pt"], rtol=1e-6)
    px, py, pz = (stored[f"part_{key}"].map(np.sum) for key in ("px", "py", "pz"))
    np.testing.assert_allclose(observables(jets)["eta"], np.arcsinh(pz / np.hypot(px, py)), atol=1e-5)
    assert (jets.columns["sample"] == "QCD").tolist() == stored["jet_label"].between(161, 187).tolist()
    assert jets.columns["is_signal"].tolist() == (stored["jet_label"] < 161).tolist()


def test_hepmc_equals_fastjet_on_the_final_state(public_data):
    import fastjet

    path = public_data / "hepmc" / "sk_example_HS.hepmc.zst"
    with zstandard.open(path, "rt") as file:
        events = [[line.split() for line in text.splitlines()] for text in file.read().split("\nE ")[1:]]
    expected = []
    for lines in events:
        final = [w for w in lines if w[0] == "P" and w[-1] == "1" and abs(int(w[3])) not in (12, 14, 16)]
        particles = [fastjet.PseudoJet(*map(float, words[4:8])) for words in final]
        sequence = fastjet.ClusterSequence(particles, fastjet.JetDefinition(fastjet.antikt_algorithm, 0.8))
        expected += sorted((jet.pt() for jet in sequence.inclusive_jets(20.0)), reverse=True)[:2]
    jets, report = read_chunk(plan(Source(path))[0])
    np.testing.assert_allclose(observables(jets)["pt"], expected, rtol=1e-9)
    assert jets.columns["event"].nunique() + sum(report.left_out.values()) == 25


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nanoaod/nanoAOD_2015_CMS_Open_Data_ttbar.root", "NanoAOD has no jet constituents"),
        ("lhco/innerdata_test.npy", "features of dijet events"),
        ("lhco/benchtools_test_file.csv", "no jet constituents"),
        ("mnist/t10k-labels-idx1-ubyte.gz", "format is unknown"),
    ],
)
def test_files_without_constituents_are_refused(public_data, name, cause):
    with pytest.raises(JetlensError, match=f"{name}: .*{cause}"):
        read(public_data / name)


def test_public_tables(public_data):
    csv, npy = public_data / "lhco" / "benchtools_test_file.csv", public_data / "lhco" / "innerdata_test.npy"
    pd.testing.assert_frame_equal(read_table(csv), pd.read_csv(csv), rtol=1e-12, atol=0)
    np.testing.assert_array_equal(read_table(npy), np.load(npy))
