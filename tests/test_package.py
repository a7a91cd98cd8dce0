"""The public names, and what is shipped."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import xgboost
from safetensors.numpy import load_file
from scipy.spatial import KDTree

import jetlens as jl
import jetlens_pretrained as shipped
from jetlens.embedding import distortion
from jetlens.embedding.floor import floor
from jetlens.simulate.processes import EXTRAPOLATION, INTERPOLATION

ROOT = Path(__file__).parents[1]


def test_the_public_names_stay():
    """Add to these lists. Never take from them: programs depend on each name."""
    library = """Atlas BoostedDensity Card Embedder Euclidean Hunt InjectionScan JetlensError JetlensWarning
        Jets Kinds Poincare Validation View ViewSettings area_roc breadth build card compare decorrelate
        detectors emd emd_matrix hunt injection_scan limit observables read roc roc_band train validate
        vary"""
    detectors = """ANODE Autoencoder CATHODE CWoLa Classes Idealised IsolationForest JetDetector JetFeatures
        JetImage MLP MassCut NeighbourEMD NeighbourRadiation Network NeuralCWoLa Output Rarity
        Reconstruction Supervised TreeANODE Wide XGBoost load"""
    for package, names in ((jl, library), (jl.detectors, detectors)):
        assert sorted(package.__all__) == names.split()
        assert all(getattr(package, name) for name in package.__all__)


def test_looking_at_an_atlas_needs_no_heavy_library():
    script = """
import sys, jetlens as jl
atlas = jl.Atlas.open("jets")
atlas.to_pandas(), atlas.jets([0]), atlas.select([[0, 0], [1, 0], [0, 1]])
print(*{"torch", "xgboost", "fastjet", "pythia8mc", "holoviews", "bokeh"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_the_conda_environment_holds_the_dependencies():
    renamed = {"torch": "pytorch-cpu", "matplotlib": "matplotlib-base", "xxhash": "python-xxhash"}
    listed = (ROOT / "environment.yml").read_text(encoding="utf-8").split()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for name, bounds in (requirement.split(">=") for requirement in project["dependencies"]):
        assert name == "pyhepmc" or f"{renamed.get(name, name)}>={bounds}" in listed


@pytest.mark.parametrize(("samples", "bound"), [(INTERPOLATION, 1.05), (EXTRAPOLATION, 1.15)])
@pytest.mark.slow
def test_the_shipped_maps_are_near_their_floor(samples, bound):
    atlas = jl.Atlas.open("jets")
    chosen = atlas.to_pandas(["sample"]).query("sample in @samples").groupby("sample", observed=True)
    jets = atlas.jets(chosen.sample(500 // len(samples), random_state=0).index)
    matrix = jl.emd_matrix(jl.Embedder.load("euclidean").preprocess(jets))
    pairs = np.triu_indices(len(jets), 1)
    errors = {}
    for name in ("euclidean", "poincare"):
        model = jl.Embedder.load(name)
        assert set(model.card["training"]["samples"]) == set(INTERPOLATION)
        points = model.embed(jets)
        embedded = model.geometry.distance(points[pairs[0]], points[pairs[1]])
        errors[name] = distortion.summarise(embedded, matrix[pairs])["mean_relative_error"]
        assert errors[name] <= bound * floor(matrix, points, model.geometry)
    assert errors["poincare"] <= errors["euclidean"]


def test_the_demo_atlas_is_what_the_shipped_models_give():
    atlas = jl.Atlas.open("jets")
    assert len(atlas) >= 150_000
    assert set(atlas.samples) == {*INTERPOLATION, *EXTRAPOLATION}
    table = atlas.to_pandas(rows=slice(0, None, 500))
    jets = atlas.jets(table.index)
    # The stored constituents are rounded, so the agreement is close and not exact.
    for name in atlas.maps:
        model = jl.Embedder.load(name)
        assert (
            np.median(model.geometry.distance(model.embed(jets), table[[f"{name}_x", f"{name}_y"]])) < 0.003
        )
    features = jl.detectors.JetFeatures(jets, table)
    for name in shipped.names(shipped.DETECTORS):
        scores, stored = jl.detectors.load(name).score_samples(features), table[f"score_{name}"]
        # Rounding can flip a jet's orientation or cross a tree's cut, which moves a few scores further.
        assert np.quantile(abs(scores - stored), 0.9) < 0.03 * stored.std(), name


def test_the_demos_scores_equal_those_worked_out_without_its_detectors():
    table = jl.Atlas.open("jets").to_pandas(rows=slice(0, None, 500))
    np.testing.assert_allclose(table["score_mass"], table["mass"], rtol=1e-3)

    card = json.loads((shipped.DETECTORS / "xgboost" / "model.json").read_text(encoding="utf-8"))
    booster = xgboost.Booster(model_file=shipped.DETECTORS / "xgboost" / "booster.json")
    margins = booster.inplace_predict(table[card["settings"]["columns"]].to_numpy(), predict_type="margin")
    assert np.isclose(table["score_xgboost"], margins, rtol=1e-3, atol=1e-4).mean() > 0.9

    clouds = load_file(shipped.DETECTORS / "rarity" / "weights.safetensors")["clouds"].astype(float)
    background = KDTree(jl.Embedder.load("euclidean").embed_clouds(clouds))
    distances, _ = background.query(table[["euclidean_x", "euclidean_y"]], k=10)
    np.testing.assert_allclose(table["score_rarity"], distances.mean(axis=1), atol=2e-4)


def test_the_shipped_files_keep_to_their_budget():
    sizes = [file.stat().st_size for file in (ROOT / "pretrained").rglob("*") if file.is_file()]
    assert max(sizes) < 25e6
    assert sum(sizes) < 117e6  # of 120 MB, which the manual and the tests have a share of
