"""CMS's dijet layout and OmniLearned's."""

import h5py
import numpy as np
import pytest
from jet_files import CARTESIAN, POLAR, narrow_jets, padded, write_hdf5
from numpy.testing import assert_allclose, assert_array_equal

import jetlens as jl
from jetlens.io.read import plan, read_chunk
from jetlens.io.source import Source

JETS = narrow_jets()
MEASURED = jl.observables(JETS)


def write_case(path, events=range(10, 16), labels=(0, 0, 2, -1, 0, 1), dtype="f4"):
    momenta = padded(JETS, CARTESIAN, 100).astype(dtype)
    kinematics, info = np.zeros((6, 14), "f4"), np.zeros((6, 8), "f4")
    kinematics[:, 0] = 2000 + np.arange(6)
    kinematics[:, 2:10] = MEASURED[["pt", "eta", "phi", "mass"]].to_numpy().reshape(6, 8)
    info[:, 0], info[:, 3], info[:, 5] = events, JETS.columns["weight"][::2], 1
    extra = np.arange(12 * 7).reshape(12, 7)
    arrays = {"jet_kinematics": kinematics, "event_info": info, "truth_label": np.int8(labels)[:, None]}
    for jet in (0, 1):
        arrays |= {f"jet{jet + 1}_PFCands": momenta[jet::2], f"jet{jet + 1}_extraInfo": extra[jet::2]}
        arrays[f"j{jet + 1}_AE_scores"] = np.arange(12.0)[jet::2]
    write_hdf5(path, **arrays, preselection_eff=[0.5])
    return path


def test_case_has_two_jets_an_event_with_their_labels(tmp_path):
    jets = jl.read(write_case(tmp_path / "mixed.h5"))
    table = jets.columns
    assert_allclose(jets.particles[:, 0], JETS.particles[:, 0], rtol=1e-6)
    assert table["event"].tolist() == list(np.arange(12) // 2 + 10) and table["jet"].tolist() == [0, 1] * 6
    assert table["sample"][::2].tolist() == ["QCD", "QCD", "signal_2", "background_1", "QCD", "signal_1"]
    assert table["is_signal"][1::2].tolist() == [False, False, True, False, False, True]
    assert_array_equal(table["weight"], JETS.columns["weight"])
    assert_array_equal(table["score_AE_scores"], range(12))
    assert_array_equal(table["jet_btag"], np.arange(12) * 7 + 5)
    assert_array_equal(table["mjj"], 2000 + np.arange(12) // 2)
    assert set(jets.radius) == {0.8}
    few = jl.read(tmp_path / "mixed.h5", extra=["mjj"]).columns
    assert "mjj" in few and "jet_btag" not in few and few["weight"].equals(table["weight"])


@pytest.mark.parametrize("events", [[1, 2, 3, 4, 2**30, 2**30 + 1], [1, 2, 3, 1, 2, 3]])
def test_case_events_are_told_apart_in_every_chunk(tmp_path, events):
    path = write_case(tmp_path / "Wprime.h5", events, labels=[1] * 6)
    table = jl.Jets.concatenate([read_chunk(chunk)[0] for chunk in plan(Source(path), 4)]).columns
    assert table["event"].tolist() == list(np.arange(12) // 2) and set(table["sample"]) == {"Wprime"}
    assert_array_equal(table["input_event"][::2], np.float32(events))


def test_half_precision_gives_the_particles_no_mass(tmp_path):
    jets = jl.read(write_case(tmp_path / "half.h5", dtype="f2"))
    assert_allclose(jl.observables(jets)["mass"], MEASURED["mass"], atol=0.5)


def test_the_real_case_files_agree_with_their_stored_kinematics(public_data):
    path = public_data / "case" / "delphes_MX2000_MY300.h5"
    jets = jl.read(path)
    with h5py.File(path) as file:
        stored, losses = file["jet_kinematics"][:], file["vae_loss2"][:]
    measured = jl.observables(jets)[1::2]
    assert np.median(np.abs(measured["pt"] / stored[:, 6] - 1)) < 0.002
    assert np.median(np.abs(measured["mass"] / stored[:, 9] - 1)) < 0.01
    assert_array_equal(jets.columns["score_ae_loss"][1::2], losses)


def write_omnilearned(path, labels, width=9):
    pt, eta, phi, energy = np.moveaxis(padded(JETS, (*POLAR, "energy")), 2, 0)
    axis = MEASURED[["eta", "phi"]].to_numpy()
    turn = (phi - axis[:, 1:] + np.pi) % (2 * np.pi) - np.pi
    logs = np.log(np.where(pt > 0, [pt, energy], 1))
    further = [np.full_like(pt, value) for value in (3, np.tanh(0.25), 0.01, -1, 0.02)]
    data = np.stack([eta - axis[:, :1], turn, *logs, *further], axis=2) * (pt > 0)[..., None]
    write_hdf5(path, data=data[..., :width].astype("f4"), pid=labels, **{"global": np.ones((12, 3))})
    return path


@pytest.mark.parametrize("width", [4, 9])
def test_omnilearned_gives_back_the_jets(tmp_path, width):
    jets = jl.read(write_omnilearned(tmp_path / "top.h5", np.arange(12) % 2, width))
    assert_array_equal(jets.counts, JETS.counts)
    names = ["pt", "eta", "mass", "tau2"]
    assert_allclose(jl.observables(jets)[names][1:], MEASURED[names][1:], rtol=1e-3, atol=1e-3)
    assert jets.columns["is_signal"].tolist() == [False, True] * 6
    if width == 9:
        assert_allclose(jets.fields["d0"], 0.25, rtol=1e-5)
        assert np.isfinite(jets.fields["dz"]).all() and set(jets.fields["type_code"]) == {3}


def test_omnilearned_classes_without_a_zero_are_not_called_signal(tmp_path):
    with pytest.warns(jl.JetlensWarning, match="which classes are background"):
        table = jl.read(write_omnilearned(tmp_path / "jetclass.h5", 2 + np.arange(12) % 2)).columns
    assert table["is_signal"].isna().all() and table["sample"].tolist() == ["class_2", "class_3"] * 6
