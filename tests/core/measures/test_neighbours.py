import numpy as np
import ot
import pandas as pd
import pytest
from synthetic import from_table, synthetic_atlas, synthetic_jets

import jetlens as jl
from jetlens.embedding.emd import emd_to
from jetlens.jets.preprocess import preprocess
from jetlens.measures.distances import jet_images, metric, neighbours


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return synthetic_atlas(tmp_path_factory.mktemp("small") / "a", 60, constituents=True)


def recall(atlas, rows):
    clouds, hits = preprocess(atlas.jets()), []
    for row in rows:
        found, distances = atlas.neighbours(row)
        exact = emd_to(clouds[row], clouds)
        np.testing.assert_allclose(distances, np.sort(exact[found]), rtol=1e-12)
        exact[row] = np.inf
        hits.append(np.isin(np.argsort(exact)[:10], found))
    return np.mean(hits)


def test_a_small_atlas_agrees_with_pot(small):
    clouds = preprocess(small.jets())
    exact = [
        ot.emd2(clouds[7, :, 0].copy(), c[:, 0].copy(), ot.dist(clouds[7, :, 1:], c[:, 1:], "euclidean"))
        for c in clouds
    ]
    rows, distances = small.neighbours(7, k=5)
    assert rows.tolist() == np.argsort(exact)[1:6].tolist()
    np.testing.assert_allclose(distances, np.sort(exact)[1:6], atol=1e-7)


@pytest.mark.slow
def test_the_demo_atlas_has_the_promised_recall():
    atlas = jl.Atlas.open("jets")
    assert recall(atlas, np.linspace(0, len(atlas) - 1, 4).astype(int)) >= 0.95


@pytest.mark.parametrize("embeddings", [["euclidean"], ["euclidean", "euclidean16"]])
def test_from_disk_with_or_without_stored_coordinates(tmp_path, monkeypatch, embeddings):
    monkeypatch.setattr(metric, "MAX_HELD", 0)
    jets = jl.Atlas.open("jets").jets(slice(None, None, 60)).with_truncation(None)
    atlas = jl.build(jets, tmp_path / "a", embeddings, ())
    assert len(atlas) > 20 * neighbours.SIEVED_FROM_DISK
    assert neighbours.stored_embedding(atlas.store) == ("euclidean16" if len(embeddings) > 1 else None)
    assert recall(atlas, range(0, len(atlas), 300)) >= 0.95


@pytest.mark.filterwarnings("ignore::jetlens.JetlensWarning")
def test_the_emd_is_that_of_the_atlas_s_model(tmp_path):
    model = jl.Embedder.load("euclidean")
    model.card["preprocessing"] = {"n_particles": 8, "rotation": "two_hardest"}
    atlas = jl.build(synthetic_jets(30), tmp_path / "a", {"mine": model}, ())
    rows, distances = atlas.neighbours(3, 4)
    clouds = model.preprocess(atlas.jets())
    np.testing.assert_allclose(distances, emd_to(clouds[3], clouds[rows]))


@pytest.mark.filterwarnings("ignore::jetlens.JetlensWarning")
def test_copies_of_a_jet_are_its_neighbours_and_it_is_not(tmp_path):
    atlas = jl.build(synthetic_jets(1)[[0] * 4100], tmp_path / "a", ["euclidean"], ())
    rows, distances = atlas.neighbours(-1)
    assert len(set(rows) - {4099}) == 10
    assert distances.max() < 1e-9


def test_limits(small, tmp_path):
    assert len(small.neighbours(0, k=1000)[0]) == 59
    assert len(synthetic_atlas(tmp_path / "one", 1, constituents=True).neighbours(0)[0]) == 0
    for row, k, cause in [(60, 1, "no row 60"), (0, 0, "from 1"), (0, 2.5, "whole"), ([1, 2], 1, "one row")]:
        with pytest.raises(jl.JetlensError, match=cause):
            small.neighbours(row, k)
    with pytest.raises(jl.JetlensError, match="no constituents"):
        synthetic_atlas(tmp_path / "table", 10).neighbours(0)


def test_an_atlas_with_too_few_constituents_for_the_emd_says_so(tmp_path):
    jets = jl.Jets.from_padded(np.random.default_rng(0).uniform([1, -0.3, -0.3], [50, 0.3, 0.3], (20, 12, 3)))
    table = pd.DataFrame({"x": np.arange(20.0), "y": 0.0})
    atlas = from_table(table, tmp_path / "a", {"m": ("x", "y")}, jets=jets, compact=8)
    for ask in (lambda: atlas.neighbours(0), lambda: atlas.add_distortion(4)):
        with pytest.warns(jl.JetlensWarning, match="keeps only the 8 hardest"):
            ask()
    assert jet_images.jet_image(atlas.store, 0).is_truncated
