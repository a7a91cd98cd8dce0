import numpy as np
import pandas as pd
import pytest
from brute_force import atlas_of
from sklearn.metrics import roc_auc_score
from synthetic import synthetic_table

import jetlens as jl

NAME = r"=[bold]$\x$, <b>"


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    table = synthetic_table(8000, n_detectors=2, weighted=True).rename(columns={"score_mlp": f"score_{NAME}"})
    table.loc[:9, "score_autoencoder"] = np.nan
    return atlas_of(table, tmp_path_factory.mktemp("roc") / "a.atlas")


def test_the_table_and_the_files_hold_the_librarys_numbers(atlas, run_cli, tmp_path):
    options = ("--bins", 24, "--signal-efficiency", 0.9, "--embedding", "poincare", "-o", tmp_path)
    status, out, _ = run_cli("roc", atlas.path, *options, "--format", "SVG")
    assert status == 0
    scores, weights = atlas.column(f"score_{NAME}"), atlas.column("weight")
    auc = roc_auc_score(atlas.labels, scores, sample_weight=weights)
    geometry = atlas.embeddings["poincare"].geometry
    area = jl.area_roc(atlas.points("poincare"), scores, atlas.labels, bins=24, geometry=geometry)
    line = next(line for line in out.splitlines() if line.startswith(NAME))
    assert f"{auc:.3f} ±" in line
    assert f"{area.auc:.3f} ±" in line
    assert "autoencoder has no score for 10 jets" in out

    row = pd.read_csv(tmp_path / "leaderboard.csv", index_col="detector").loc[f"'{NAME}"]
    assert [row.auc, row.area_auc, row.tpr] == pytest.approx([auc, area.auc, 0.9], abs=5e-4)
    curves = pd.read_csv(tmp_path / "curves.csv")
    np.testing.assert_allclose(
        curves[(curves.curve == "area_roc") & (curves.detector == f"'{NAME}")].tpr, area.tpr
    )
    assert len(pd.read_csv(tmp_path / "combinations.csv")) == 4
    assert {path.stem for path in tmp_path.glob("*.svg")} == {
        "curves",
        "map",
        "coverage",
        "efficiencies",
        "sculpting",
    }

    (tmp_path / "curves.svg").write_text("mine")
    status, _, error = run_cli("roc", atlas.path, *options, "--format", "svg")
    assert (status, (tmp_path / "curves.svg").read_text()) == (1, "mine")
    assert "--overwrite" in error


def test_a_polygon_and_samples_narrow_the_jets(atlas, run_cli, tmp_path):
    (tmp_path / "box.csv").write_text("x,y\n0,-1\n1,-1\n1,1\n0,1\n")
    arguments = ("--polygon", tmp_path / "box.csv", "--without", "2p170,3p170", "--detector", NAME)
    status, out, _ = run_cli("roc", atlas.path, *arguments)
    jets = atlas.to_pandas().query("euclidean_x > 0 and sample in ('QCD', '4p400')")
    assert status == 0
    assert f"{len(jets):,} jets" in out
    assert "autoencoder" not in out


def test_names_match_in_any_letter_case(atlas, run_cli):
    status, out, _ = run_cli("roc", atlas.path, "--detector", "AutoEncoder", "--without", "2P170")
    assert (status, out) == run_cli("roc", atlas.path, "--detector", "autoencoder", "--without", "2p170")[:2]
    assert f"{(atlas.to_pandas()['sample'] != '2p170').sum():,} jets" in out
    assert NAME not in out


def test_an_unlabelled_atlas_gets_dashes_and_a_reason(run_cli, tmp_path):
    table = synthetic_table(500, n_observables=0, n_detectors=1).drop(columns=["sample", "is_signal"])
    status, out, _ = run_cli("roc", atlas_of(table, tmp_path / "a").path, "-o", tmp_path / "out")
    assert status == 0
    assert "no jets labelled" in out
    assert "nan" not in out
    assert pd.read_csv(tmp_path / "out" / "efficiencies.csv")["efficiency"].tolist() == [0.1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--detector", "gone"), "no detector 'gone'"),
        (("--embedding", "umap"), "no map 'umap'"),
        (("--without", "gone"), "no sample 'gone'"),
        (("--background-efficiency", 5), "from 0 to 1"),
        (("--threshold", 1, "--efficiency", 0.1), "once"),
        (("--bins", 10**6), "2 to 512"),
        (("--sculpting", "gone"), "no column 'gone'"),
    ],
)
def test_bad_options_get_one_line(atlas, run_cli, arguments, message):
    status, _, error = run_cli("roc", atlas.path, *arguments)
    assert (status, error.count("\n")) == (1, 1)
    assert message in error


def test_a_saved_view_an_extent_and_a_cut_give_the_librarys_leaderboard(atlas, run_cli, tmp_path):
    atlas.view(bins=16, detectors="autoencoder").save(tmp_path / "view.json")
    options = ("--view", tmp_path / "view.json", "--extent", -0.2, 0.2, -0.1, 0.1, "--where", "mass>50")
    status, out, _ = run_cli("roc", atlas.path, *options, "-o", tmp_path)
    board = atlas.leaderboard(tmp_path / "view.json", extent=(-0.2, 0.2, -0.1, 0.1), where="mass>50")
    assert status == 0
    assert f"{board.attrs['jets']} on the map euclidean, in 16 x 16 cells" in out
    written = pd.read_csv(tmp_path / "leaderboard.csv", index_col="detector", keep_default_na=False)
    pd.testing.assert_frame_equal(written, board, check_dtype=False)
