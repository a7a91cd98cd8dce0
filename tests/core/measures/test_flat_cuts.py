"""In a view of flat scores, filters, brushes and files use the flat scores too."""

import numpy as np
import pandas as pd
import pytest
from brute_force import atlas_of
from synthetic import synthetic_table

import jetlens as jl
from jetlens.index import flat_scores
from jetlens.index.map_index import map_index
from jetlens.index.members import rows
from jetlens.measures import downloads
from jetlens.measures.arguments import resolve_view
from jetlens.view.filters import default_filters
from jetlens.view.selection import Brush


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    table = synthetic_table(2000, n_detectors=2, weighted=True)
    return atlas_of(table, tmp_path_factory.mktemp("flat") / "a")


@pytest.fixture(scope="module")
def flat(atlas):
    """The score of mlp, made flat for the background with pt > 520."""
    jets = atlas.to_pandas()
    fitted = ~jets["is_signal"].astype(bool) & (jets["pt"] > 520)
    return jl.decorrelate(jets["score_mlp"], jets["mass"], fitted, jets["weight"], events=atlas.events())


@pytest.mark.parametrize(
    "cut",
    [
        {"where": ["pt > 520", "score_mlp >= 0.9"]},
        {"where": ["flat_score_mlp >= 0.9", "pt > 520"]},
        {"where": "pt > 520", "brushes": [Brush("score_mlp", 0.9)]},
    ],
)
def test_a_cut_on_a_score_is_on_the_flat_one_in_every_query(atlas, flat, cut):
    view, expected = atlas.view(flat=True, **cut), np.flatnonzero((flat >= 0.9) & (atlas.column("pt") > 520))
    jets = atlas.selection(view)
    assert jets.index.tolist() == rows(map_index(atlas.store), view.selection).tolist() == expected.tolist()
    assert "flat_score_mlp >= 0.9" in jets.attrs["jets"]
    np.testing.assert_array_equal(jets["flat_score_mlp"], flat[expected])
    np.testing.assert_array_equal(jets["score_mlp"], atlas.column("score_mlp")[expected])


def test_with_raw_scores_the_same_cut_is_on_the_stored_one(atlas):
    jets = atlas.selection(where="score_mlp >= 0.9")
    assert jets.index.tolist() == np.flatnonzero(atlas.column("score_mlp") >= 0.9).tolist()
    assert "flat_score_mlp" not in jets
    with pytest.raises(jl.JetlensError, match="no column"):
        atlas.view(where="flat_score_mlp >= 0.9")


def test_a_file_of_the_selection_is_its_table(atlas, tmp_path):
    resolved = resolve_view(atlas.store, flat=True, where=["pt > 520", "score_mlp >= 0.9"])
    downloads.write_selection(resolved, tmp_path / "a.parquet")
    written, table = pd.read_parquet(tmp_path / "a.parquet"), atlas.selection(resolved.view)
    assert written["row"].tolist() == table.index.tolist()
    for column in ("score_mlp", "flat_score_mlp", "flat_score_autoencoder"):
        np.testing.assert_array_equal(written[column], table[column])
    with pytest.raises(jl.JetlensError, match="would be empty"):
        downloads.write_selection(resolve_view(atlas.store, where="pt < 0"), tmp_path / "b.parquet")


def test_the_fit_in_both_masses_is_kept_for_the_next_opening(tmp_path, monkeypatch):
    table = synthetic_table(2000, n_detectors=2)
    store = atlas_of(
        table.assign(softdrop_mass=table["mass"] * np.linspace(0.1, 1, 2000)), tmp_path / "a"
    ).store
    usual = flat_scores.Flattening(flat_scores.jet_masses(store), (), default_filters(store))
    first = flat_scores.flat_scores(store, "mlp", usual)[0]
    assert usual.against == ("mass", "softdrop_mass")
    monkeypatch.delattr(flat_scores, "FlatFit")
    again = flat_scores.flat_scores(jl.Atlas.open(tmp_path / "a").store, "mlp", usual)[0]
    assert np.isfinite(first).any()
    np.testing.assert_array_equal(again, first)
