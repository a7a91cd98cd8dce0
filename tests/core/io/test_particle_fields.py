"""Every format's particle fields arrive under one set of names and units, each with its own particle."""

import awkward as ak
import jet_files
import numpy as np
import pytest
from jet_files import CARTESIAN, POLAR, jagged, long_table, narrow_jets, padded
from numpy.testing import assert_allclose, assert_array_equal

from jetlens import JetlensError, JetlensWarning, observables, read

JETS = narrow_jets()
PT = JETS.particles[:, 0]


def hardest_first(pt, *others):
    """Flat arrays in the order in which Jets hold their particles."""
    order = ak.argsort(pt, ascending=False)
    return [ak.to_numpy(ak.flatten(values[order])) for values in (pt, *others)]


def test_jetclass_features_come_back_exactly(public_data):
    path = public_data / "jetclass" / "JetClassII_example.parquet"
    jets, stored = read(path), ak.from_parquet(path)
    pt = np.hypot(*(ak.values_astype(stored[f"part_{key}"], "f8") for key in ("px", "py")))
    ours = jets.fields
    found = {"d0val": ours["d0"], "d0err": ours["d0_error"], "dzval": ours["dz"], "dzerr": ours["dz_error"]}
    codes = {"ChargedHadron": 211, "NeutralHadron": 130, "Photon": 22, "Electron": 11, "Muon": 13}
    found |= {"charge": ours["charge"]} | {f"is{name}": ours["type"] == code for name, code in codes.items()}
    for name, values in found.items():
        assert_array_equal(values, hardest_first(pt, stored[f"part_{name}"])[1], name)
    assert set(jets.radius) == {0.8} and read(path, fields=False).fields == {}


def test_delphes_fields_add_up_to_those_of_the_stored_jets(public_data):
    path = public_data / "delphes" / "delphes342_sample.root"
    jets = read(path, columns={"xd": "EFlowTrack.Xd", "yd": "EFlowTrack.Yd"}, extra=["FatJet.*Charge*"])
    fields, phi = jets.fields, jets.particles[:, 2]
    assert_array_equal(jets.pad(fields["charge"]).sum(axis=1), jets.columns["FatJet_Charge"])
    assert_array_equal(jets.pad(fields["charge"] != 0).sum(axis=1), jets.columns["FatJet_NCharged"])
    track = fields["charge"] != 0
    assert set(fields["type"][~track]) == {22, 130} and not fields["d0"][~track].any()
    assert np.isnan(fields["xd"][~track]).all()
    # The sign of d0 is the one that the other formats are converted to. Hard tracks are nearly straight.
    straight = track & (jets.particles[:, 0] > 20)
    across = fields["xd"] * np.sin(phi) - fields["yd"] * np.cos(phi)
    assert_array_equal(np.sign(fields["d0"][straight]), np.sign(across[straight]))
    assert list(read(path, collection="GenJet").fields) == ["charge", "type"]


def test_pfnano_tracks_are_in_mm_with_the_standard_sign(public_data):
    path = public_data / "nanoaod" / "pfnano.root"
    jets = read(path, columns={key: f"PFCands_{key}" for key in ["trkChi2"]} | {"dxy": "PFCands_d0"})
    fields = jets.fields
    tracked = fields["trkChi2"] >= 0
    assert_allclose(fields["d0"], np.where(tracked, -10 * fields["dxy"], 0), rtol=1e-6)
    assert set(fields["type"]) <= {211, 130, 22, 11, 13} and set(jets.radius) == {0.8}
    assert_array_equal(fields["charge"] != 0, np.isin(fields["type"], [211, 11, 13]))


def test_delphes_dz_is_measured_from_the_primary_vertex_and_whole_events_are_clustered(tmp_path):
    whole = jagged(jet_files.events(JETS), POLAR)
    names = {"PT": whole["pt"], "Eta": whole["eta"], "Phi": whole["phi"], "DZ": whole["pt"] + 30}
    names |= {"PID": ak.full_like(whole["pt"], -13), "Charge": ak.ones_like(whole["pt"])}
    branches = {f"ParticleFlowCandidate.{leaf}": values for leaf, values in names.items()}
    branches |= {"Event.Number": ak.unflatten(np.arange(6) + 5, 1), "Vertex.Z": ak.Array([[30.0, -7.0]] * 6)}
    jet_files.write_tree(tmp_path / "d.root", {k: ak.from_regular(v) for k, v in branches.items()}, "Delphes")
    with pytest.warns(JetlensWarning, match="whole events of ParticleFlowCandidate were clustered"):
        jets = read(tmp_path / "d.root")
    assert_allclose(jets.fields["dz"], PT, rtol=1e-6)
    assert set(jets.fields["type"]) == {13} and jets.columns["event"].tolist() == list(np.arange(12) // 2 + 5)


def test_generator_records_give_charge_and_type(tmp_path):
    jet_files.hepmc(JETS, tmp_path / "events")
    jet_files.energyflow(JETS, tmp_path / "qg")
    for name, charge, kind in (("events", 0, 22), ("qg", -1, 211)):
        fields = read(tmp_path / name).fields
        assert {key: set(values) for key, values in fields.items()} == {"charge": {charge}, "type": {kind}}
        assert read(tmp_path / name, fields=False).fields == {}


def aspen_file(path):
    candidates = np.zeros((12, 150, 11), "f4")
    candidates[..., :4] = 2 * padded(JETS, CARTESIAN, 150)
    real = candidates[..., 3] > 0
    candidates[real, 4:] = 0.02, 0.01, -0.5, 0.03, -1, -11, 0.5
    candidates[0, 0, 4:10] = -1, -1, -1, -1, 0, 2
    info = np.column_stack([280_000 + np.arange(12) // 2, np.full(12, 3), np.full(12, 2**40 + 1)])
    kinematics = observables(JETS)[["pt", "eta", "phi", "mass"]].to_numpy("f4")
    jet_files.write_hdf5(path, PFCands=candidates, jet_kinematics=kinematics, event_info=info)


def test_aspen_open_jets(tmp_path):
    aspen_file(tmp_path / "RunG.h5")
    jets = read(tmp_path / "RunG.h5")
    assert_allclose(jets.particles[:, 0], PT, rtol=1e-6)
    expected = [[0, 22, 0, 0, 0, 0, 0.5], [-1, 11, -0.2, -5, 0.1, 0.3, 0.5]]  # the last is the PUPPI weight
    assert_allclose(np.array(list(jets.fields.values())).T[:2], expected, 1e-6)
    assert jets.columns.loc[3, ["run", "lumi", "event", "jet"]].tolist() == [280_001, 3, 2**40 + 1, 1]
    assert jets.columns["is_signal"].isna().all()


@pytest.mark.parametrize("shape", ["lists", "padded", "events", "long", "whole events"])
def test_mapped_fields_and_puppi_weights_stay_with_their_particle(shape, tmp_path):
    jets = jet_files.events(JETS) if shape == "whole events" else JETS
    lists = jagged(jets, POLAR)
    lists |= {"mine": lists["pt"], "pt": 4 * lists["pt"], "w": ak.full_like(lists["pt"], 0.25)}
    lists["pdgId"] = ak.where(lists["mine"] > 50, 2212, 22)
    if shape == "long":
        table = long_table(jets).assign(**{key: ak.to_numpy(ak.flatten(v)) for key, v in lists.items()})
        table.to_parquet(data := tmp_path / "long.parquet")
    elif shape == "padded":
        data = ak.Array({key: ak.pad_none(values, 25, clip=True) for key, values in lists.items()})
    else:
        data = ak.Array({k: ak.unflatten(v, 2) if shape == "events" else v for k, v in lists.items()})
    options = {"columns": {"hardness": "mine", "PUPPI": "w"}, "cluster": shape == "whole events"}
    found = read(data, **options)
    assert_allclose(found.particles[:, 0], PT)
    assert_allclose(found.fields["hardness"], PT, rtol=1e-6)
    assert_array_equal(found.fields["charge"], PT > 50)
    bare = read(data, fields=False, **options)
    assert bare.fields == {} and np.array_equal(bare.particles, found.particles)


def test_codes_that_are_not_pdg_ids_are_not_taken_for_them():
    lists = jagged(JETS, POLAR, "part_")
    array = ak.Array(lists | {name: ak.full_like(lists["part_pt"], 3) for name in ("part_pid", "part_type")})
    assert read(array).fields == {}
    with pytest.raises(JetlensError, match="other codes"):
        read(array, columns={"type": "part_type"})
