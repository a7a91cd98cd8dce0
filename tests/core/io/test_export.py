import csv
import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import uproot
from jet_files import narrow_jets
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import synthetic_atlas

import jetlens as jl
from jetlens.io.export import export_table
from jetlens.io.tables import read_table

RISKY = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =cmd", "3-4", "007", "1e5", "TRUE"]
HARMLESS = ["2p170", 'a,"b";=c', "W\u2032"]


@pytest.fixture
def atlas(tmp_path, monkeypatch):
    monkeypatch.setattr("jetlens.store.exports._ROWS_AT_ONCE", 5)
    table = pd.DataFrame({"sample": RISKY + HARMLESS, "x": np.arange(12) / 7 - 1, "y": 0.0})
    table = table.assign(event=2**60 + table.index, is_signal=[0, 1, None] * 4, score_a=[np.nan, 0.1] * 6)
    return jl.build(table.assign(**{"=m/pt": 1.5}), tmp_path / "a.atlas", {"m": ("x", "y")})


def test_parquet_holds_the_rows_their_ids_and_provenance(atlas, tmp_path):
    rows = [11, 0, 2, 3, 5, 7, 8]
    atlas.export(tmp_path / "s.parquet", rows, {"selection": "mine"})
    found, expected = (
        pd.read_parquet(tmp_path / "s.parquet"),
        atlas.to_pandas(rows=rows).reset_index(names="row"),
    )
    types = {"sample": str, "is_signal": "boolean"}
    pd.testing.assert_frame_equal(found.astype(types), expected.astype(types))
    note = json.loads(pq.read_schema(tmp_path / "s.parquet").metadata[b"jetlens"])
    assert (note["selection"], note["n_rows"], note["atlas"]["id"]) == ("mine", 7, atlas.manifest["id"])


def test_text_stays_text_in_a_spreadsheet(atlas, tmp_path):
    atlas.export(tmp_path / "s.csv")
    with (tmp_path / "s.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["sample"] for row in rows] == [f"'{text}" for text in RISKY] + HARMLESS
    assert [float(row["m_x"]) for row in rows] == atlas.column("m_x").tolist()
    assert [(row["is_signal"], row["score_a"]) for row in rows[:3]] == [("0", ""), ("1", "0.1"), ("", "")]
    assert rows[0]["'=m/pt"] == "1.5" and rows[1]["event"] == str(2**60 + 1)
    assert json.loads((tmp_path / "s.csv.json").read_text())["atlas"]["name"] == "a"


def test_root_holds_a_ttree(atlas, tmp_path):
    atlas.export(tmp_path / "s.root")
    with uproot.open(tmp_path / "s.root") as file:
        assert file.classname_of("jets") == "TTree"
        found = file["jets"].arrays(library="np")
        assert json.loads(file["provenance"])["n_rows"] == 12
    assert found["sample"].tolist() == RISKY + HARMLESS
    assert found["is_signal"].tolist() == [0, 1, -1] * 4
    assert np.array_equal(found["event"], atlas.column("event"))
    assert np.array_equal(found["score_a"], atlas.column("score_a"), equal_nan=True)
    assert found["_m_pt"].tolist() == [1.5] * 12


@pytest.mark.parametrize("suffix", ["parquet", "csv", "root", "h5"])
def test_an_export_comes_back_as_scores_and_is_not_overwritten(atlas, tmp_path, suffix):
    file = tmp_path / f"s.{suffix}"
    atlas.export(file, [])
    with pytest.raises(jl.JetlensError, match="--overwrite"):
        atlas.export(file)
    atlas.export(file, slice(None, None, -1), columns=["m_x"], overwrite=True)
    atlas.add_scores(file, "back", columns="m_x")
    assert np.array_equal(atlas.column("score_back"), atlas.column("m_x"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("s.xlsx", r"\.parquet"), ("no/s.csv", "no folder"), ("a.atlas/jets.parquet", "part of")],
)
def test_bad_targets_are_refused(atlas, tmp_path, name, message):
    with pytest.raises(jl.JetlensError, match=message):
        atlas.export(tmp_path / name, overwrite=True)


def test_the_command_selects_by_sample_cut_and_polygon(tmp_path, run_cli):
    atlas = synthetic_atlas(tmp_path / "a", 500)
    (tmp_path / "box.csv").write_text("x,y\n-1,0\n1,0\n1,1\n-1,1\n")
    selection = [
        "--sample",
        "QCD",
        "--sample",
        "2p170",
        "--where",
        "mass >= 50",
        "--polygon",
        tmp_path / "box.csv",
    ]
    assert (
        run_cli("export", atlas.path, "-o", tmp_path / "s.parquet", *selection, "--columns", "mass")[0] == 0
    )
    expected = atlas.to_pandas().query("sample in ('QCD', '2p170') and mass >= 50 and euclidean_y > 0")
    found = pd.read_parquet(tmp_path / "s.parquet")
    assert found["row"].tolist() == expected.index.tolist() and 50 < len(found) < 250
    assert list(found) == ["row", "sample", "event", "mass"]
    status, _, error = run_cli("export", atlas.path, "-o", tmp_path / "t.csv", "--where", "mass > pt")
    assert status == 1 and "COLUMN>NUMBER" in error


def test_names_come_back_from_csv_without_the_apostrophe(atlas, tmp_path):
    atlas.export(tmp_path / "s.csv")
    table = read_table(tmp_path / "s.csv")
    assert table["sample"].tolist() == RISKY + HARMLESS and table["=m/pt"].tolist() == [1.5] * 12


def test_numpy_values_in_the_provenance(atlas, tmp_path):
    atlas.export(
        tmp_path / "s.csv", [0], {"cut": np.float32(0.5), "of": {"rows": np.arange(2), "in": tmp_path}}
    )
    note = json.loads((tmp_path / "s.csv.json").read_text())
    assert (note["cut"], note["of"]) == (0.5, {"rows": [0, 1], "in": str(tmp_path)})


def jets_with_fields():
    jets = narrow_jets().assign(sample=RISKY + HARMLESS, score_a=[np.nan, 0.1] * 6, run=np.arange(12) // 6)
    jets = jets.assign(event=jets.columns["event"] + 2**60, is_signal=pd.array([0, 1, None] * 4, "boolean"))
    jets.particles[:, 3] = 0.14
    values = np.arange(len(jets.particles))
    fields = {
        "charge": values % 3 - 1,
        "type": 211 + 0 * values,
        "d0": np.where(values % 5, values / 7, np.nan),
    }
    return jets.with_fields(fields | {"hits/layer": values, "mask": values % 2}).with_radius([0.4, 1.0] * 6)


@pytest.mark.parametrize("suffix", ["parquet", "root", "h5"])
def test_exported_jets_are_read_back_whole(tmp_path, suffix):
    jets = jets_with_fields()
    export_table(tmp_path / f"jets.{suffix}", [jets[:1], jets[1:1], jets[1:]], {})
    found = jl.read(tmp_path / f"jets.{suffix}")
    for name in ("particles", "offsets", "radius"):
        assert_array_equal(getattr(found, name), getattr(jets, name))
    np.testing.assert_equal(found.fields, jets.fields)
    pd.testing.assert_frame_equal(found.columns, jets.columns, check_like=True, check_exact=True)


@pytest.mark.parametrize("suffix", ["parquet", "root", "h5"])
def test_the_command_exports_constituents(tmp_path, run_cli, monkeypatch, suffix):
    monkeypatch.setattr("jetlens.store.exports._JETS_AT_ONCE", 7)
    atlas, file = (
        synthetic_atlas(tmp_path / "a", 40, weighted=True, constituents=True),
        tmp_path / f"s.{suffix}",
    )
    atlas.add_columns({"m(j1,j2)": np.arange(40.0)})
    options = ["--where", "mass>50", "--columns", "score_mlp,m(j1,j2)", "--constituents"]
    assert run_cli("export", atlas.path, "-o", file, *options)[0] == 0
    found, rows = jl.read(file), np.flatnonzero(atlas.column("mass") > 50)
    assert len(rows) > 7 and found.columns["row"].tolist() == rows.tolist()
    assert found.columns["m_j1_j2_" if suffix == "root" else "m(j1,j2)"].tolist() == rows.tolist()
    assert_array_equal(found.to_padded(), atlas.jets(rows).to_padded())
    for name in ("weight", "event", "score_mlp"):
        assert_allclose(found.columns[name], atlas.column(name)[rows])


def test_exporting_jets_that_were_cut_short_draws_a_warning(tmp_path):
    with pytest.warns(jl.JetlensWarning, match="lacks their softer particles"):
        synthetic_atlas(tmp_path / "a", 20, constituents=True, compact=4).export(
            tmp_path / "s.h5", [0, 5], constituents=True
        )
    assert read_table(tmp_path / "s.h5", ["part_pt_3", "row"])["row"].tolist() == [0, 5]


def test_constituents_that_cannot_be_exported(atlas, tmp_path):
    with pytest.raises(jl.JetlensError, match="has no constituents"):
        atlas.export(tmp_path / "s.root", constituents=True)
    with pytest.raises(jl.JetlensError, match="CSV cannot hold constituents"):
        export_table(tmp_path / "s.csv", [narrow_jets()], {})
    with pytest.raises(jl.JetlensError, match="need the name npart"):
        export_table(tmp_path / "s.root", [narrow_jets().assign(npart=1)], {})
    assert not list(tmp_path.glob("s.*"))


def test_histograms_carry_weights_errors_and_overflow(tmp_path):
    atlas = synthetic_atlas(tmp_path / "a", 500, weighted=True)
    atlas.add_columns({"m": np.where(np.arange(500) % 10, atlas.column("mass"), np.nan).astype(float)})
    table = atlas.to_pandas().query("sample == 'QCD' and tau21 > 0.5").dropna()
    found = atlas.histogram("m", 8, (20, 100), atlas.column("tau21") > 0.5)[{"samples": "QCD"}]
    edges = [-1e9, *np.linspace(20, 100, 9), 1e9]
    for values, power in ((found.values(flow=True), 1), (found.variances(flow=True), 2)):
        np.testing.assert_allclose(
            values, np.histogram(table["m"], edges, weights=table["weight"] ** power)[0]
        )
    assert atlas.histogram("mass", weighted=False).values().sum() == 500


@pytest.mark.parametrize("suffix", ["root", "h5"])
def test_names_in_any_script_are_kept(tmp_path, suffix):
    jets = jl.Jets.from_padded([[[500, 0, 0], [300, 0.1, 0]]], fields={"заряд": [[1, -1]]})
    names = {"τ₂₁": 0.25, "質量": 80.0, "द्रव्यमान": 3.0}
    export_table(tmp_path / f"jets.{suffix}", [jets.assign(**names)], {})
    again = jl.read(tmp_path / f"jets.{suffix}")
    assert again.columns.loc[0, list(names)].to_dict() == names and again.fields["заряд"].tolist() == [1, -1]


@pytest.mark.parametrize("bins", [0, -3, 10**9, 2.5, [3, 2, 1], [1]])
def test_absurd_bins_are_refused(bins):
    with pytest.raises(jl.JetlensError, match="bins"):
        jl.Atlas.open("toy").histogram("mass", bins)
