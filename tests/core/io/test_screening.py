"""Readers apply masks, keep events apart, and say when a file's jets are not what they seem."""

import awkward as ak
import jet_files
import numpy as np
import pandas as pd
import pytest
from jet_files import POLAR, jagged, long_table, narrow_jets, padded
from numpy.testing import assert_allclose

from jetlens import JetlensWarning, Jets, observables, read
from jetlens.io.identity import event_codes
from jetlens.io.read import plan, read_chunk
from jetlens.io.source import Source
from jetlens.search.events import read_events

JETS = narrow_jets()
REAL = np.arange(25) < JETS.counts[:, None]
AXIS = observables(JETS)


def arrays(fill=0.0):
    return dict(
        zip(
            ("part_pt", "part_eta", "part_phi"),
            padded(JETS, POLAR, fill=fill).transpose(2, 0, 1),
            strict=True,
        )
    )


def assert_same(jets):
    assert jets.counts.tolist() == JETS.counts.tolist()
    assert_allclose(jets.particles[:, :2], JETS.particles[:, :2], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("masks", [{"part_mask": REAL}, {"valid": 1.0 * REAL}, {"part_isPadding": ~REAL}])
def test_masks_are_applied(masks, tmp_path):
    np.savez(tmp_path / "jets.npz", **arrays(fill=0.3), **masks)
    assert_same(read(tmp_path / "jets.npz"))


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({"mask": ~REAL}, "mask looks like a mask"),
        ({"xsec_weight": np.arange(12.0)}, "weight 1, and xsec_weight is not applied"),
        ({"weights": np.ones((12, 3))}, "weights is not applied"),
        ({"part_puppiw": 0.5 * REAL}, "puppi_weight=NAME"),
        ({"jet_pt": AXIS["pt"] * np.where(np.arange(12) < 2, 0.5, 1)}, "stored jet_pt"),
    ],
)
def test_what_is_not_applied_or_does_not_fit_is_named(others, message, tmp_path):
    np.savez(tmp_path / "jets.npz", **arrays(), **others)
    with pytest.warns(JetlensWarning, match=message):
        assert_same(read(tmp_path / "jets.npz"))


def test_jets_that_are_not_valid_are_left_out_and_counted():
    with pytest.warns(JetlensWarning, match="4 jets that the file marks as not valid"):
        assert len(read(ak.Array(jagged(JETS, POLAR) | {"is_valid": np.arange(12) % 3 > 0}))) == 8


def test_whole_events_are_not_taken_for_jets_in_silence():
    with pytest.warns(JetlensWarning, match="as whole events do"):
        read(ak.Array(jagged(jet_files.events(JETS), POLAR)))


@pytest.mark.parametrize("ghost", [1e-100, 1e-18])
def test_ghosts_are_removed_and_their_jets_kept(ghost):
    given = arrays()
    given["part_pt"][:, -1], given["part_eta"][:, -1] = ghost, 200
    assert_same(read(ak.Array(given)))


@pytest.mark.parametrize("key", ["runNumber", "lumiBlock", "file_id", "mcChannelNumber"])
def test_an_event_is_its_whole_key_in_readers_and_hunts(key, tmp_path):
    jets = JETS.assign(event=7, **{key: np.arange(12) // 2})
    long_table(jets).to_parquet(tmp_path / "long.parquet")
    assert_same(read(tmp_path / "long.parquet", extra=[]))
    ak.to_parquet(
        ak.Array(jagged(jets, POLAR) | {name: jets.columns[name] for name in ("event", key)}), tmp_path / "j"
    )
    chunked = Jets.concatenate([read_chunk(chunk)[0] for chunk in plan(Source(tmp_path / "j", extra=[]), 3)])
    assert chunked.columns["jet"].tolist() == [0, 1] * 6
    assert event_codes(chunked.columns).tolist() == list(np.arange(12) // 2)
    assert_allclose(
        np.sort(read_events(tmp_path / "j").masses), np.sort(observables(jet_files.events(JETS))["mass"])
    )


@pytest.mark.parametrize("ids", [list("aabbccddeeff"), [0, 0, 1, 1, 2, 2] * 2], ids=["text", "repeating"])
def test_a_hunt_pairs_the_jets_of_each_event(ids, tmp_path, recwarn):
    ak.to_parquet(ak.Array(jagged(JETS, POLAR) | {"event": ids}), tmp_path / "j")
    assert_allclose(
        np.sort(read_events(tmp_path / "j").masses), np.sort(observables(jet_files.events(JETS))["mass"])
    )
    assert any("numbers repeat" in str(each.message) for each in recwarn) == (ids[0] == 0)


def test_pfnano_saved_as_records(tmp_path):
    def save(branches):
        records = {name: {} for name in ("FatJet", "PFCands", "FatJetPFCands")}
        for name, values in branches.items():
            collection, _, field = name.partition("_")
            records.get(collection, {})[field] = ak.Array(values.tolist())
        ak.to_parquet(ak.Array({name: ak.zip(fields) for name, fields in records.items()}), tmp_path / "nano")

    jet_files.nanoaod(JETS, tmp_path / "nano.root", change=save)
    assert_same(read(tmp_path / "nano"))


def test_atlas_top_tagging(tmp_path):
    pt, eta, phi, energy = padded(JETS, (*POLAR, "energy"), 200).transpose(2, 0, 1)
    clusters = {"pt": 1000 * pt, "eta": eta, "phi": phi, "E": 1000 * energy, "taste": 2 * (pt > 50)}
    others = {"fjet_pt": 1100 * AXIS["pt"], "labels": np.arange(12) % 2, "weights": np.arange(12.0)}
    jet_files.write_hdf5(tmp_path / "t.h5", **{f"fjet_clus_{k}": v for k, v in clusters.items()}, **others)
    with pytest.warns(JetlensWarning, match="not physical"):
        assert_same(jets := read(tmp_path / "t.h5"))
    assert set(jets.columns["weight"]) == {1} and jets.columns["is_signal"].tolist() == [False, True] * 6
    assert jets.fields["taste"].tolist() == (2 * (JETS.particles[:, 0] > 50)).tolist()
    assert_allclose(observables(jets)["tau1"], 0.8 * AXIS["tau1"], atol=1e-7)
    weighted = read(tmp_path / "t.h5", units="MeV", columns={"weight": "weights"})
    assert_same(weighted)
    assert weighted.columns["weight"].tolist() == list(range(12))


def test_atlas_structured_tables_in_mev_and_relative_to_the_jet(tmp_path):
    pt, eta, phi = padded(JETS, POLAR, fill=0.3).transpose(2, 0, 1)
    relative = [eta - AXIS[["eta"]].to_numpy(), phi - AXIS[["phi"]].to_numpy()]
    flow = np.rec.fromarrays([1000 * pt, *relative, REAL], names="pt,deta,dphi,valid")
    own = pd.concat([AXIS[["pt", "eta", "phi"]] * [1000, 1, 1], JETS.columns[["event", "weight"]]], axis=1)
    own = own.rename(columns={"event": "eventNumber", "weight": "mcEventWeight"}).to_records(index=False)
    jet_files.write_hdf5(
        tmp_path / "f.h5", jets=own, tracks=flow[:, :1], flow=flow, truth_hadrons=flow[:, :5]
    )
    assert_same(jets := read(tmp_path / "f.h5"))
    assert_allclose(np.exp(1j * jets.particles[:, 2]), np.exp(1j * JETS.particles[:, 2]))
    pd.testing.assert_frame_equal(
        jets.columns[["event", "jet", "weight"]], JETS.columns[["event", "jet", "weight"]]
    )


def test_taus_are_normalised_with_the_jets_own_radius():
    two_prongs = {"pt": [[300.0, 100.0]] * 2, "eta": [[0, 0.2]] * 2, "phi": [[0.0, 0]] * 2}
    own = ak.Array(two_prongs | {"jet_radius": [0.4, np.nan]})
    assert_allclose(observables(read(own))["tau1"], [0.05 / 0.4, 0.05 / 0.8], rtol=1e-3)
    assert_allclose(observables(read(own, radius=1))["tau1"], 0.05, rtol=1e-3)
    assert_allclose(observables(read(own), radius=0.5)["tau1"], 0.1, rtol=1e-3)


def test_events_of_different_files_stay_apart(tmp_path):
    for name, first in (("a", 0), ("b", 0), ("c", 6)):
        ak.to_parquet(ak.Array(jagged(JETS, POLAR) | {"event": first + np.arange(12) // 2}), tmp_path / name)
    columns = read([tmp_path / "a", tmp_path / "b"], sample="QCD").columns
    assert event_codes(columns).tolist() == list(np.arange(24) // 2)
    assert "file" not in read([tmp_path / "a", tmp_path / "c"], sample="QCD").columns
