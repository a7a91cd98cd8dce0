import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from synthetic import synthetic_atlas

import jetlens as jl
from jetlens.embedding.images import wasserstein_pairs
from jetlens.embedding.profile import best_scale
from jetlens.embedding.settings import TrainingSettings
from jetlens.embedding.training import train
from jetlens.measures.distances.metric import metric_of
from jetlens.simulate.processes import INTERPOLATION
from jetlens.studies import stored
from jetlens.studies.embedding import accuracy, comparison, digits, toy

RECIPES = Path(__file__).parents[3] / "pretrained" / "recipes"
TINY = {"steps": 2, "blocks": 2, "block_size": 8, "blocks_per_step": 1}


def run_study(run_cli, name, folder, *arguments):
    status, out, error = run_cli("study", name, *arguments, "-o", folder, "--quick")
    assert status == 0, error
    return out


@pytest.mark.parametrize(
    ("data", "geometry", "head", "dropout", "millions"),
    [
        ("simple", "euclidean", [1200, 450, 30], 0.25, 1.6),
        ("realistic", "euclidean", [1000, 400, 20], 0.2, 1.3),
        ("simulated", "euclidean", [1000, 400, 20], 0.2, 1.3),
        ("simulated", "poincare", [1000, 500, 20], 0.25, 1.4),
    ],
)
@pytest.mark.slow
def test_the_transformers_of_tables_1_and_3(data, geometry, head, dropout, millions):
    options = {"head": head, "dropout": dropout}
    settings = TrainingSettings(geometry, network="transformer", network_options=options, **TINY)
    if data == "simulated":
        model = train(accuracy.draw(jl.Atlas.open("jets"), INTERPOLATION[:1], 30, 0), settings)
    else:
        model = toy.train(data, 10, settings)
    assert sum(weight.size for weight in model.weights.values()) / 1e6 == pytest.approx(millions, abs=0.07)
    assert model.geometry.name == geometry
    assert np.isfinite(model.card["validation"]["mean_relative_error"])


@pytest.mark.slow
def test_the_cnn_of_table_1_on_mnist(public_data, tmp_path, run_cli):
    images, table = digits.load([public_data / "mnist"])
    header = bytes([0, 0, 8, 3]) + np.array([60, 28, 28], ">u4").tobytes()
    (tmp_path / "few").write_bytes(header + np.rint(images[:60] * 255).astype(np.uint8).tobytes())
    run_study(run_cli, "digits", tmp_path, tmp_path / "few", "--recipe", RECIPES / "digits.toml")
    model = jl.Embedder.load(tmp_path / "embedder")
    assert model.card["training"]["rows"] == (~table["held_out"][:60]).sum() == 48
    atlas = jl.Atlas.open(tmp_path / "digits.atlas")
    np.testing.assert_allclose(atlas.points("euclidean"), model.embed_clouds(images[:60]), atol=1e-6)
    assert atlas.embeddings["euclidean"].distortion["n_jets"] == 12


def test_the_shipped_digit_weights_and_their_atlas(tmp_path):
    images, table = (each[:150] for each in digits.load(["sklearn"]))
    atlas = digits.make_atlas(images, table, jl.Embedder.load("digits"), tmp_path / "a")
    np.testing.assert_array_equal(metric_of(atlas.store).inputs(np.arange(150)), images)
    assert digits.measure(atlas, 20)["sets"]["held out"]["maps"]["euclidean"]["mean_relative_error"] < 0.3
    exact = wasserstein_pairs(images, 0, np.arange(150))
    rows, distances = atlas.neighbours(0, 5)
    assert rows.tolist() == np.argsort(exact)[1:6].tolist()
    np.testing.assert_allclose(distances, exact[rows])


@pytest.mark.slow
def test_the_toy_study(tmp_path, run_cli):
    out = run_study(run_cli, "toy", tmp_path, "--generator", "Simple", "--recipe", RECIPES / "toy.toml")
    assert "4 prongs, unseen" in out
    atlas = jl.Atlas.open(tmp_path / "toy-simple.atlas")
    assert atlas.samples == ("1p", "2p", "3p", "4p")
    assert set(atlas.embedder("euclidean").card["training"]["samples"]) == {"1p", "2p", "3p"}
    assert {path.suffix for path in tmp_path.iterdir()} == {".atlas", ".json", ".png"}
    assert "already exists" in run_cli("study", "toy", "-o", tmp_path, "--generator", "simple")[2]


def test_the_first_splitting_angle_changes_across_the_shipped_toy_map():
    """Fig. 10: knowing a jet's place on the map explains most of the angle's variance."""
    table = jl.Atlas.open("toy").to_pandas().query("sample != '1p'")
    cells = table["theta_branch"].groupby([table["euclidean_x"] // 0.04, table["euclidean_y"] // 0.04])
    assert (table["theta_branch"] - cells.transform("mean")).var() < 0.4 * table["theta_branch"].var()


@pytest.mark.slow
def test_the_distortion_study(tmp_path, run_cli, monkeypatch):
    monkeypatch.setattr(
        stored, "save_figure", lambda figure, path: None
    )  # the toy study renders the same ones
    run_study(run_cli, "distortion", tmp_path)
    found = stored.read(tmp_path / "distortion.json")
    jets = accuracy.draw(jl.Atlas.open("jets"), INTERPOLATION, 40, 0)
    assert jets.columns["sample"].value_counts()[list(INTERPOLATION)].tolist() == [8] * 5
    model = jl.Embedder.load("euclidean")
    points, exact = model.embed(jets), jl.emd_matrix(model.preprocess(jets))
    error = np.abs(cdist(points, points)[exact > 0] / exact[exact > 0] - 1).mean()
    plane = found["sets"]["interpolation"]["maps"]["euclidean"]
    assert plane["mean_relative_error"] == pytest.approx(error, rel=1e-3)
    assert 0.5 * error < plane["floor"] <= error
    assert list(found["sets"]) == ["interpolation", "extrapolation"]
    assert len(found["classes"]["counts"]) == 11


def test_the_comparison_study(tmp_path, run_cli):
    jl.Embedder.load("euclidean").save(tmp_path / "mine")
    run_study(run_cli, "comparison", tmp_path, "--method", "MDS,tsne", "--embedder", tmp_path / "mine")
    methods = stored.read(tmp_path / "comparison.json")["methods"]
    assert list(methods) == ["euclidean", "poincare", "euclidean16", "mine", "MDS", "t-SNE"]
    errors = {name: row["mean_relative_error"] for name, row in methods.items()}
    assert errors["euclidean16"] < errors["euclidean"] == errors["mine"] < errors["t-SNE"] < 1
    assert errors["MDS"] < errors["t-SNE"]


@pytest.mark.slow
def test_umap_keeps_neighbours_and_mds_keeps_distances(unavailable, tmp_path):
    if "UMAP" not in comparison.choose_methods([]):
        unavailable("umap-learn is not installed")
    points = np.random.default_rng(0).random((60, 2))
    matrix = cdist(points, points)
    np.save(tmp_path / "matrix.npy", matrix)
    # Compiling UMAP takes a minute, and interpreting it on 60 points a few seconds.
    script = "import numpy as np; from jetlens.studies.embedding.comparison import METHODS; "
    script += "np.save('umap.npy', METHODS['UMAP'](np.load('matrix.npy'), 0))"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    umap, mds = np.load(tmp_path / "umap.npy"), comparison.METHODS["MDS"](matrix, 0)
    assert 0.6 < comparison.neighbour_recall(cdist(umap, umap), matrix) < 1
    assert comparison.neighbour_recall(cdist(mds, mds), matrix) == 1
    assert best_scale(cdist(mds, mds), matrix) == pytest.approx(1)


def test_studies_refuse_what_they_cannot_use(tmp_path, run_cli):
    table = synthetic_atlas(tmp_path / "table", 50).path
    few = synthetic_atlas(tmp_path / "few", 10, constituents=True).path
    for arguments, cause in [
        (("distortion", table), "no constituents"),
        (("comparison", few), "20 are needed"),
        (("comparison", "--method", "pca"), "tsne, umap, mds"),
        (("distortion", "--embedder", "digits", "--quick"), "maps images"),
        (("toy", "--generator", "pythia"), "simple or realistic"),
        (("digits", tmp_path), "t10k-images"),
    ]:
        status, _, error = run_cli("study", *arguments, "-o", tmp_path / "out")
        assert (status, cause in error) == (1, True), error
    (tmp_path / "new.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(jl.JetlensError, match="Upgrade"):
        stored.read(tmp_path / "new.json")
