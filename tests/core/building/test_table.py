import numpy as np
import pandas as pd
import pytest

import jetlens as jl

MAP = {"mine": ("u", "v")}


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "u": [0.1, -0.2, 0.3, 0.0],
            "v": [0.5, 0.25, -0.5, 0.0],
            "sample": ["QCD", "QCD", "top", "data"],
            "is_signal": [0, 0, 1, None],
            "weight": [1.0, -0.5, 2.0, 1.0],
            "score_ae": [0.5, np.nan, 3.0, 1.0],
            "mass": [50, 60, 170, 80],
            "note": ["a", "b", None, "d"],
        }
    )


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_flat_file_becomes_an_atlas(table, tmp_path, run_cli, suffix):
    file = tmp_path / f"table.{suffix}"
    getattr(table, f"to_{suffix}")(file)
    arguments = ["--embedding", "mine=u,v", "--embedding", "disk=V,U", "--poincare", "disk=3"]
    status, output, _ = run_cli("build", file, "-o", tmp_path / "a", *arguments)
    assert status == 0 and "1 NaN scores" in output
    atlas = jl.Atlas.open(tmp_path / "a")
    assert (atlas.samples, atlas.detectors, atlas.observables) == (("QCD", "top", "data"), ("ae",), ("mass",))
    assert atlas.labels.tolist() == [0, 0, 1, -1]
    assert atlas.column("weight").tolist() == [1, -0.5, 2, 1]
    assert atlas.column("note").tolist() == ["a", "b", "", "d"]
    assert np.array_equal(atlas.points("mine"), table[["u", "v"]])
    assert np.array_equal(atlas.points("disk"), table[["v", "u"]])
    assert atlas.embeddings["disk"].geometry == jl.Poincare(3)
    with pytest.raises(jl.JetlensError, match="no constituents"):
        atlas.jets([0])


def test_several_tables_each_take_a_sample_role_and_weight(table, tmp_path, run_cli):
    table[["u", "v", "weight", "mass"]].to_parquet(tmp_path / "qcd.parquet")
    table[["u", "v"]].to_csv(tmp_path / "w.csv", index=False)
    inputs = [f"{tmp_path}/qcd.parquet,role=background,weight=2", f"{tmp_path}/w.csv,sample=W,role=signal"]
    assert run_cli("build", *inputs, "-o", tmp_path / "a", "--embedding", "mine=u,v")[0] == 0
    found = jl.Atlas.open(tmp_path / "a").to_pandas()
    assert found["sample"].tolist() == ["qcd"] * 4 + ["W"] * 4
    assert found["is_signal"].tolist() == [False] * 4 + [True] * 4
    assert found["weight"].tolist() == [2, -1, 4, 2, 1, 1, 1, 1]
    assert found["file"].tolist() == [0] * 4 + [1] * 4
    assert found["mass"].isna().tolist() == [False] * 4 + [True] * 4


def test_a_dataframes_columns_mean_what_a_files_do_in_any_letter_case(table, tmp_path):
    atlas = jl.build(table.rename(columns=str.upper), tmp_path / "a", MAP | {"odd": ("weight", "u")})
    assert atlas.column("weight").tolist() == [1, -0.5, 2, 1] and atlas.labels.tolist() == [0, 0, 1, -1]
    assert (atlas.samples, atlas.detectors) == (("QCD", "top", "data"), ("AE",))


def test_options_for_jet_files_are_not_silently_dropped(table, tmp_path, run_cli):
    table.to_parquet(file := tmp_path / "t.parquet")
    status, _, error = run_cli("build", file, "-o", tmp_path / "a", "--embedding", "m=u,v", "--units", "MeV")
    assert status == 1 and "'units' does not apply to a table" in error


def test_a_detector_that_fails_says_that_the_atlas_stands(table, tmp_path):
    with pytest.raises(jl.JetlensError, match="is built, but could not be scored with 'rarity'"):
        jl.build(table, tmp_path / "a", MAP, ["rarity"])
    assert jl.Atlas.open(tmp_path / "a").detectors == ("ae",)


def test_labels_name_the_samples_where_nothing_else_does(table, tmp_path):
    atlas = jl.build(table.drop(columns="sample"), tmp_path / "a", MAP)
    assert atlas.column("sample").tolist() == ["background", "background", "signal", "data"]


def test_rows_without_a_place_are_left_out_and_counted(table, tmp_path):
    table.loc[2, "u"] = np.nan
    with pytest.warns(jl.JetlensWarning, match="1 rows with a non-finite"):
        atlas = jl.build(table, tmp_path / "a", MAP)
    assert atlas.column("event").tolist() == [0, 1, 3] and atlas.samples == ("QCD", "data")


def test_more_than_two_dimensions_are_stored_but_not_shown(table, tmp_path):
    atlas = jl.build(table, tmp_path / "a", MAP | {"deep": ("u", "v", "mass")})
    assert atlas.maps == ("mine",) and "deep_0" not in atlas.to_pandas()
    assert np.array_equal(atlas.points("deep"), table[["u", "v", "mass"]])
    assert atlas.observables == ("mass",)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="v"), {}, "no column 'v'. It has: u, sample"),
        (lambda t: t.assign(u=["1", "2", "x", "4"]), {}, "'x' in data row 3"),
        (lambda t: t.assign(is_signal=2), {}, "is_signal holds '2'"),
        (lambda t: t.assign(u=1.0), {"geometries": {"mine": jl.Poincare()}}, "4 points .* outside the unit"),
        (lambda t: t[:0], {}, "no row"),
        (lambda t: t.set_axis([*t.columns[:-1], "mass"], axis=1), {}, "2 columns are named 'mass'"),
        (lambda t: t.rename(columns={"note": "a\x1b[2J"}), {}, "printable"),
        (
            lambda t: t.sample(1001, replace=True, ignore_index=True).assign(sample=range(1001)),
            {},
            "1,001 samples",
        ),
        (lambda t: t.join(pd.DataFrame(np.zeros((4, 1000)))), {}, "1,008 columns"),
    ],
)
def test_bad_tables_are_refused_and_leave_nothing(table, tmp_path, change, options, message):
    with pytest.raises(jl.JetlensError, match=message):
        jl.build(change(table), tmp_path / "a", MAP, **options)
    assert not list(tmp_path.iterdir())
