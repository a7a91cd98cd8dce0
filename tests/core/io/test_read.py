import pickle
import tracemalloc

import awkward as ak
import h5py
import jet_files
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import uproot
from jet_files import POLAR, jagged, long_table, narrow_jets, padded, save_npy, scalars

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io import limits
from jetlens.io.layouts.jet_collections import candidates
from jetlens.io.read import plan, read, read_chunk
from jetlens.io.source import Source
from jetlens.jets.container import Jets

JETS = narrow_jets()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "jets.dat"


def assert_same(jets, expected=JETS):
    assert jets.counts.tolist() == expected.counts.tolist()
    np.testing.assert_allclose(jets.particles[:, :3], expected.particles[:, :3], rtol=1e-6, atol=1e-6)


def test_folders_globs_and_lists(tmp_path):
    for i in (0, 1):
        jet_files.simulation_shard(
            JETS[6 * i : 6 * i + 6].assign(sample="QCD"), tmp_path / f"shard{i}.parquet"
        )
    jet_files.simulation_shard(JETS, tmp_path / ".tmp-unfinished.parquet")
    (tmp_path / "manifest.json").write_text("{}")
    (tmp_path / "counts.csv").write_text("n\n12\n")
    for given in (tmp_path, str(tmp_path / "shard*"), sorted(tmp_path.glob("shard*"))):
        assert_same(jets := read(given))
        assert set(jets.columns["sample"]) == {"QCD"}
    mixed = read(
        [
            Source(tmp_path / "shard0.parquet", "A", "background"),
            Source(tmp_path / "shard1.parquet", "B", "data"),
        ]
    )
    assert mixed.columns["sample"].tolist() == ["A"] * 6 + ["B"] * 6
    assert mixed.columns["is_signal"].tolist() == [False] * 6 + [pd.NA] * 6


@pytest.mark.parametrize("name", ["a[1]*.root", "run:3.root"])
def test_a_file_name_is_only_a_name(tmp_path, name):
    jet_files.write_tree(tmp_path / "plain", jagged(JETS, POLAR))
    jets = read((tmp_path / "plain").rename(tmp_path / name))
    assert set(jets.columns["sample"]) == {name.removesuffix(".root")}


def test_arrays_in_memory():
    particles = ak.zip(jagged(JETS, POLAR))
    assert_same(read(particles))
    assert_same(read(ak.pad_none(particles, 30)))
    assert_same(read(ak.zip(jagged(JETS, jet_files.CARTESIAN), with_name="Momentum4D")))
    assert_same(read(padded(JETS, POLAR)))
    assert_same(read(ak.unflatten(particles, 2)))
    records = ak.Array({"stuff": particles, "nn": np.arange(24.0)[::2]})
    jets = read(records, columns={key: f"stuff.{key}" for key in POLAR} | {"score_nn": "nn"})
    assert_same(jets)
    assert jets.columns["score_nn"].tolist() == list(range(0, 24, 2))
    with pytest.warns(JetlensWarning, match="1 jets with no constituents"):
        assert_same(read(ak.mask(particles, np.arange(12) != 4)), JETS[np.arange(12) != 4])


def test_unusable_jets_are_left_out_and_counted(path):
    array, weight = padded(JETS, POLAR), np.ones(12)
    array[3] = 0
    array[4, 0, 1], array[5, 1, 0], array[6, 0], array[7, 0, 0], weight[8] = (
        np.nan,
        np.inf,
        np.nan,
        -5,
        np.nan,
    )
    jet_files.write_hdf5(path, particles=array, weight=weight)
    jets, report = read_chunk(plan(Source(path))[0])
    assert jets.columns["event"].tolist() == [0, 1, 2, 9, 10, 11]
    assert report.left_out == {
        "jets with no constituents": 1,
        "jets with non-finite values or negative pT": 4,
        "jets with a non-finite weight": 1,
    }
    save_npy(path, np.zeros((3, 5, 3)))
    with pytest.raises(JetlensError, match=r"no usable jets.*3 jets with no constituents"):
        read(path)


def test_units_that_look_wrong_are_pointed_out():
    with pytest.warns(JetlensWarning, match="pass --units MeV"):
        read(padded(JETS, POLAR) * [1000, 1, 1])
    with pytest.warns(JetlensWarning, match="leave out --units MeV"):
        read(padded(JETS, POLAR), units="mev")


def test_extra_columns_and_labels(path):
    extras = {"mass": np.arange(12.0), "label": np.arange(12) % 3 - 1, "note": ["=1+1"] * 12}
    ak.to_parquet(ak.Array(jagged(JETS, POLAR, "part_") | extras | {"EventNumber": np.arange(12) // 5}), path)
    columns = Jets.concatenate([read_chunk(chunk)[0] for chunk in plan(Source(path), 2)]).columns
    assert columns["input_mass"].tolist() == list(range(12)) and set(columns["note"]) == {"=1+1"}
    assert columns["is_signal"][:3].tolist() == [pd.NA, False, True]
    assert columns["jet"].tolist() == [0, 1, 2, 3, 4] * 2 + [0, 1]
    assert list(read(path, extra="no*").columns)[5:] == ["note"]
    assert read(path, extra=[]).columns["is_signal"][:3].tolist() == [pd.NA, False, True]


@pytest.mark.parametrize(("name", "is_signal"), [("t.hdf5", True), ("g150.hdf5", False), ("mine.h5", pd.NA)])
def test_jetnet_classes_come_from_the_file_name(tmp_path, name, is_signal):
    jet_files.jetnet(JETS, tmp_path / name)
    assert read(tmp_path / name).columns["is_signal"].tolist() == [is_signal] * 12


def test_nanoaod_jets_with_missing_constituents(path):
    def damage(branches):
        links, index = branches["FatJetPFCand_jetIdx"].tolist(), branches["FatJetPFCand_pfCandIdx"].tolist()
        links[1] = [link if link == 0 else 5 for link in links[1]]
        index[2][0] = -1
        branches.update(FatJetPFCand_jetIdx=ak.Array(links), FatJetPFCand_pfCandIdx=ak.Array(index))

    jet_files.nanoaod(JETS, path, version_15=True, change=damage)
    with pytest.warns(
        JetlensWarning, match="1 jets whose constituents are not all in the file, 1 jets with no"
    ):
        jets = read(path, columns={"score_tagger": "FatJet_tagger"})
    kept = [0, 1, 2, *range(5, 12)]
    assert_same(jets, JETS[kept])
    np.testing.assert_allclose(jets.columns["score_tagger"], np.array(kept) / 10)


def test_the_large_radius_collection_is_preferred():
    assert (
        candidates(["GenJetAK8", "JetPUPPI", "JetAK8", "JetPUPPIAK15", "JetPUPPIAK8"], None)[0]
        == "JetPUPPIAK8"
    )
    assert candidates(["GenFatJet", "Jet", "FatJet"], None) == ["FatJet"]
    assert candidates(["GenJet", "Jet"], None) == ["Jet"]


def test_delphes_ids_are_masked_and_may_dangle():
    def event(references):
        ids = {
            "fUniqueID": [7 + (1 << 24), 3, 5],
            "PT": [30.0, 200.0, 100.0],
            "Eta": [0.0] * 3,
            "Phi": [0.1] * 3,
        }
        return {
            "ParticleFlowCandidate": ids,
            "JetPUPPIAK8": {"Constituents": references},
            "JetAK8": {"Constituents": [[90, 91]]},
            "Jet": {"Constituents": [[3]]},
        }

    events = ak.Array([event([[5 + (2 << 24), 7], [3]]), event([]), event([[3, 99], [7]])])
    with pytest.warns(JetlensWarning, match="1 jets whose constituents are not all in the file"):
        jets = read(events)
    assert jets.particles[:, 0].tolist() == [100, 30, 200, 30]
    assert jets.columns[["event", "jet"]].to_numpy().tolist() == [[0, 0], [0, 1], [2, 1]]
    with pytest.raises(JetlensError, match=r"constituents of JetAK8 were not saved.* choose from Jet with"):
        read(events[["ParticleFlowCandidate", "JetAK8", "Jet"]])


def test_a_jets_own_kinematics_are_not_taken_for_particles(path):
    own = dict.fromkeys(POLAR, np.ones(12)) | scalars(JETS)
    jet_files.write_hdf5(path, constituents=padded(JETS, POLAR), **own)
    with pytest.warns(JetlensWarning, match="away from the stored pt"):
        assert_same(read(path))
    pd.DataFrame(own).drop(columns="jet").to_parquet(path)
    with pytest.raises(JetlensError, match="one row per jet"):
        read(path)


def test_long_form_rows_may_come_in_any_order(path):
    table = long_table(JETS.assign(score_ae=np.arange(12) / 7))
    table.assign(charge=np.arange(len(table)) % 3).sample(frac=1, random_state=0).to_csv(path)
    jets = Jets.concatenate([read_chunk(chunk)[0] for chunk in plan(Source(path), 2)])
    assert_same(jets[np.argsort(jets.columns["score_ae"])])
    assert list(jets.columns)[5:] == ["score_ae"]


def test_long_form_with_a_mapping_or_names_for_ids(path):
    table = long_table(JETS)[list(POLAR)].assign(id=np.repeat(np.arange(12), JETS.counts))
    np.savetxt(path, table, delimiter=",")
    assert_same(read(path, columns={"pt": 0, "eta": 1, "phi": 2, "jet": 3}))
    table.assign(id="jet " + table["id"].astype(str)).to_csv(path)
    assert_same(jets := read(path, columns={"jet": "ID"}))
    assert jets.columns["input_jet"][3] == "jet 3" and jets.columns["event"].is_unique


def wide(path, keys, spelling):
    array = padded(JETS, keys)
    columns = {spelling.format(key, i): array[:, i, at] for i in range(25) for at, key in enumerate(keys)}
    pd.DataFrame(columns).to_parquet(path)


@pytest.mark.parametrize("keys", [jet_files.CARTESIAN, jet_files.CARTESIAN[:3], POLAR])
@pytest.mark.parametrize("spelling", ["{}_{}", "Part_{}_{}"])
def test_a_column_for_each_particle_takes_the_usual_names(path, keys, spelling):
    wide(path, keys, spelling)
    assert_same(read(path))


def test_clustering_options_apply_or_are_said_not_to(path):
    path.write_text("pt_0,eta_0,phi_0,pt_1,eta_1,phi_1\n90,0,0,300,0,3\n")
    jets = read(path, cluster=True)
    assert jets.counts.tolist() == [1, 1] and jets.particles[:, 0].tolist() == [300, 90]
    assert "--min-pt is ignored" in plan(Source(path, min_pt=500))[0].notes[0]


def test_a_weight_for_each_particle_does_not_hide_the_events(path):
    records(path, weight=jagged(JETS, POLAR)["pt"], genWeight=np.arange(12.0), SCORE_AE=np.ones(12))
    with pytest.warns(JetlensWarning, match="weight is not applied.*puppi_weight"):
        columns = read(path).columns
    assert columns["weight"].tolist() == list(range(12)) and list(columns)[5:] == ["score_AE"]


def one_row_in_sample(path, name):
    table = long_table(JETS)
    table.assign(sample=[name] + ["QCD"] * (len(table) - 1)).to_csv(path)


def two_trees(path):
    with uproot.recreate(path) as file:
        file["a"] = file["b"] = jagged(JETS, POLAR)


def records(path, **changes):
    ak.to_parquet(ak.Array(jagged(JETS, POLAR) | scalars(JETS) | changes), path)


def vast(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("particles", (2, 2 * 10**6, 3), "f4", chunks=(1, 100, 3))


@pytest.mark.parametrize(
    ("write", "options", "message"),
    [
        (lambda p: None, {}, "no such file"),
        (lambda p: p.mkdir(), {}, "folder holds no files"),
        (lambda p: p.touch(), {}, "the file is empty"),
        (lambda p: p.write_text("Dear all,\nsee you at CERN\n"), {}, "format is unknown"),
        (lambda p: p.write_bytes(pickle.dumps([1.0])), {}, "pickles are never loaded"),
        (lambda p: save_npy(p, np.array([[1], [1, 2]], object)), {}, "Python pickle"),
        (lambda p: save_npy(p, np.zeros((0, 5, 3))), {}, "it is empty"),
        (lambda p: save_npy(p, padded(JETS, jet_files.CARTESIAN)), {}, "order of the values"),
        (lambda p: save_npy(p, padded(JETS, ("eta", "phi", "pt"))), {}, "order of the values"),
        (lambda p: save_npy(p, np.ones((1, limits.PARTICLES_PER_JET + 1, 3))), {}, "limit of 10,000"),
        (vast, {}, "over the limit of 4,000,000"),
        (two_trees, {}, "several trees: a, b"),
        (two_trees, {"tree": "c"}, "no tree 'c'"),
        (records, {"columns": {"pt": "pt"}}, "Give pt, eta and phi"),
        (records, {"columns": {"pt": "pT", "eta": "y", "phi": "phi"}}, "no column 'y'. Choose from pt, eta"),
        (records, {"columns": {"pt": "pt", "eta": "weight", "phi": "phi"}}, "of one shape"),
        (records, {"columns": {"weight": "pt"}}, "one value a jet"),
        (records, {"extra": ["tau*"]}, "no per-jet column matches"),
        (records, {"role": "sgnal"}, "unknown role"),
        (records, {"units": "TeV"}, "unknown units"),
        (records, {"weight": float("nan")}, "finite"),
        (lambda p: records(p, eta=jagged(JETS[::-1], POLAR)["eta"]), {}, "differ in length"),
        (lambda p: records(p, is_signal=np.arange(12)), {}, "is_signal holds '2'"),
        (lambda p: records(p, event=np.full(12, 2.0**60)), {}, "rounded"),
        (lambda p: jet_files.nanoaod(JETS, p), {"collection": "AK15"}, "Choose from FatJet"),
        (lambda p: long_table(JETS)[list(POLAR)].to_csv(p), {}, "no column says which jet"),
        (lambda p: long_table(JETS).assign(weight=lambda t: t["pt"]).to_csv(p), {}, "weight varies within"),
        (lambda p: long_table(JETS).assign(score_a=lambda t: t["pt"]).to_csv(p), {}, "score_a varies within"),
        (lambda p: one_row_in_sample(p, "qcd"), {}, "'qcd' and 'QCD' look like one"),
        (lambda p: one_row_in_sample(p, None), {}, "some rows have no sample"),
        (lambda p: jet_files.nanoaod(JETS, p), {"cluster": True}, "already grouped into jets"),
        (lambda p: jet_files.jets_within_events(JETS, p), {"cluster": True}, "already grouped into jets"),
        (lambda p: long_table(JETS).assign(jet=lambda t: t.index).to_csv(p), {}, "one row per jet"),
    ],
)
def test_one_line_names_the_file_and_the_cause(path, write, options, message):
    write(path)
    with pytest.raises(JetlensError, match=message) as refusal:
        read(path, **options)
    assert str(refusal.value).startswith(f"{path}: ") and "\n" not in str(refusal.value)


def test_a_chunk_of_a_compressed_archive_needs_little_memory(tmp_path):
    array = np.zeros((40_000, 50, 3))
    array[:, 0, 0] = 100 + np.arange(len(array)) / 100
    np.savez_compressed(tmp_path / "jets.npz", X=array)
    read_chunk((chunks := plan(Source(tmp_path / "jets.npz"), 500))[0])
    tracemalloc.start()
    jets, _ = read_chunk(chunks[-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert jets.particles[:, 0].tolist() == array[-500:, 0, 0].tolist()
    assert peak < array.nbytes / 2


def test_a_large_row_group_is_not_decoded_again_for_every_chunk(path, monkeypatch):
    records(path)
    chunks, passes, original = plan(Source(path), 1), [], pq.ParquetFile.iter_batches

    def counted(file, size, groups, columns, **options):
        passes.extend(set(columns) & {"pt"})
        return original(file, size, groups, columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", counted)
    assert_same(Jets.concatenate([read_chunk(chunk)[0] for chunk in chunks]))
    assert len(passes) == 2
