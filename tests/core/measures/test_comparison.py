from itertools import combinations

import brute_force
import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import label as label_image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import jensenshannon
from synthetic import synthetic_table

import jetlens as jl
from jetlens import queries as q
from jetlens.evaluation.grids import BoxGrid, DiskGrid
from jetlens.measures import leaderboard as leaderboards
from jetlens.measures import tables
from jetlens.measures.area import patches

CUTS = {"autoencoder": q.Cut(value=0.1), "mlp": q.Cut("signal_efficiency", 0.4)}
CELLS = q.Cells(24, 2)
LASSO = brute_force.SELECTIONS["lasso"]


def marked(index, table, selection):
    """The selected jets with their cell, and a column for each detector that says whether they pass."""
    passing = {d: table[f"score_{d}"] >= q.threshold(index, d, cut, selection) for d, cut in CUTS.items()}
    jets = table.assign(cell=brute_force.cells_of(index, table, CELLS.bins), **passing)
    return jets[brute_force.mask(table, selection)]


@pytest.mark.parametrize(("which", "label"), [("signal", 1), ("unlabelled", -1)])
def test_two_detectors_cell_by_cell_and_jet_by_jet(index, table, which, label):
    jets = marked(index, table, LASSO).query(f"label == {label}")
    found = q.compare(index, CUTS, LASSO, CELLS, which)
    first, second = (brute_force.covered(jets["cell"][jets[name]], 2) for name in CUTS)
    neither = brute_force.covered(jets["cell"], 2) - first - second
    for outcome, expected in enumerate([neither, first - second, second - first, first & second]):
        assert set(found.first.cells[found.outcome == outcome]) == expected
        picked = jets["autoencoder"] + 2 * jets["mlp"] == outcome
        assert found.overlap.iloc[outcome][["cells", "jets"]].tolist() == [len(expected), picked.sum()]
    weight = jets["weight"]
    both, either = jets["autoencoder"] & jets["mlp"], jets["autoencoder"] | jets["mlp"]
    assert found.jaccard == pytest.approx(weight[both].sum() / weight[either].sum())
    inside = jets[jets["cell"] == found.first.cells[found.first.jets.argmax()]]
    a, b = (brute_force.efficiency(inside, inside[name]) for name in CUTS)
    assert found.difference[found.first.jets.argmax()] == pytest.approx(a - b)


@pytest.mark.parametrize("ranked", [False, True])
def test_score_against_score(plane, table, ranked):
    found = q.score_plane(plane, "autoencoder", "mlp", LASSO, ranked)
    jets = marked(plane, table, LASSO).query("label == 1").dropna(subset="score_mlp")
    column, row = (np.digitize(jets[f"score_{d}"], e[1:-1]) for d, e in zip(CUTS, found.edges, strict=True))
    np.testing.assert_array_equal(found.jets[1].ravel(), np.bincount(row * 64 + column, minlength=64 * 64))
    if ranked:
        assert found.position(0, table["score_autoencoder"].quantile(0.3)) == pytest.approx(0.3, abs=0.01)


def test_efficiencies_and_sculpting(plane, table):
    jets = marked(plane, table, LASSO)
    for name, efficiencies in q.sample_efficiencies(plane, CUTS, LASSO).items():
        of_sample = jets[jets["sample"] == name]
        assert efficiencies.tolist() == pytest.approx(
            [brute_force.efficiency(of_sample, of_sample[d]) for d in CUTS]
        )
    found, background = q.sculpting(plane, "mlp", CUTS["mlp"], LASSO), jets[jets["label"] == 0]
    edges = [-np.inf, *found.passing.edges, np.inf]
    spectra = [
        np.histogram(s["mass"], edges, weights=s["weight"])[0].clip(0) for _, s in background.groupby("mlp")
    ]
    assert found.divergence == pytest.approx(jensenshannon(*spectra, base=2) ** 2)


def test_a_mass_cut_sculpts_fully_and_a_random_score_only_by_noise(tmp_path):
    table = synthetic_table(30_000).eval("score_mass = mass \n score_random = eta")
    index = q.map_index(brute_force.atlas_of(table, tmp_path / "a"))
    assert q.sculpting(index, "mass", q.Cut()).divergence > 0.9
    random = q.sculpting(index, "random", q.Cut(value=0.3))
    assert random.divergence == pytest.approx(random.noise, rel=0.6)


def test_the_leaderboard_holds_the_exact_figures(index, table, monkeypatch):
    monkeypatch.setattr(leaderboards, "_SLAB_JETS", 1000)
    for selection in (q.Selection(), brute_force.SELECTIONS["brushed scope"]):
        jets = marked(index, table, selection).query("label >= 0")
        for name, row in q.leaderboard(index, CUTS, selection, CELLS).iterrows():
            curve = jl.roc(jets[f"score_{name}"], jets["label"], jets["weight"])
            assert [row.auc, row.max_sic] == pytest.approx([curve.auc, curve.max_sic()], rel=1e-9)
            assert (row.fpr, row.tpr) == pytest.approx(curve.at(row.threshold))
            assert row.area_auc == q.area_roc(index, name, selection, CELLS).auc
            assert row.reason == ""


def test_intervals_match_the_spread_of_independent_samples(tmp_path):
    size, repeats = 8000, 24
    table = synthetic_table(size * repeats, 0, 1).assign(sample=np.arange(size * repeats) % repeats)
    index = q.map_index(brute_force.atlas_of(table, tmp_path / "a"))
    rows = [
        q.leaderboard(index, {"autoencoder": q.Cut()}, q.Selection(samples_off=off), q.Cells(32)).iloc[0]
        for off in combinations(index.store.samples, repeats - 1)
    ]
    for figure in ("auc", "area_auc", "area_tpr", "max_sic"):
        half_width = np.mean([row[f"{figure}_error"] for row in rows])
        assert 0.7 < half_width / (2.1 * np.std([row[figure] for row in rows], ddof=1)) < 1.6, figure


def test_blind_spots_are_the_largest_uncovered_areas_and_select_their_jets(index, table):
    jets = marked(index, table, q.Selection()).query("label == 1")
    uncovered = brute_force.covered(jets["cell"], 2)
    for name in CUTS:
        uncovered -= brute_force.covered(jets["cell"][jets[name]], 2)
    found = q.blind_spots(index, CUTS, cells=CELLS, limit=1000)
    assert sorted(np.concatenate([spot.cells for spot in found.spots])) == sorted(uncovered)
    assert found.uncovered_cells == len(uncovered)
    for spot in found.spots[:3]:
        expected = jets["cell"].isin(spot.cells)
        selected = brute_force.mask(table, q.Selection(spot.shapes))[jets.index]
        assert (selected != expected).sum() <= (2 if index.embedding == "poincare" else 0)
        assert spot.samples == jets["sample"][selected].value_counts().to_dict()
    if index.embedding == "euclidean":
        image = label_image(np.isin(np.arange(24 * 24), list(uncovered)).reshape(24, 24))[0]
        assert [len(spot.cells) for spot in found.spots] == sorted(np.bincount(image.ravel())[1:])[::-1]


@pytest.mark.parametrize("most_holes", [2, 200])
@pytest.mark.parametrize("grid", [BoxGrid((0, 1, 0, 1), 16), DiskGrid(0.9, 14)])
def test_an_area_full_of_holes_becomes_shapes(grid, most_holes, monkeypatch):
    monkeypatch.setattr(patches, "_MOST_HOLES", most_holes)
    everything = np.arange(225)
    middles = pd.DataFrame(
        grid.polygons(everything).mean(axis=1) + 1e-5, columns=brute_force.MAPS["euclidean"]
    )
    for seed in range(5):
        cells = everything[np.random.default_rng(seed).random(225) < 0.75]
        pairs = grid.neighbours(cells)
        labels = connected_components(coo_array((pairs[0] + 1, pairs), shape=(len(cells),) * 2), False)[1]
        largest = cells[labels == np.bincount(labels).argmax()]
        shapes = patches.patch_shapes("euclidean", grid.outline(largest))
        assert len(shapes) > 2
        np.testing.assert_array_equal(
            everything[brute_force.mask(middles.assign(sample=""), q.Selection(shapes))], largest
        )


def test_combinations_keep_to_the_budget_and_cover_what_they_claim(index, table):
    jets = marked(index, table, q.Selection())
    signal, background = jets[jets["label"] == 1], jets[jets["label"] == 0]
    found = q.combinations(index, dict.fromkeys(index.store.detectors, q.Cut()), 0.1, cells=CELLS)
    assert len(found) == 7
    assert found["area_tpr"][found["within_budget"]].is_monotonic_decreasing
    assert found["within_budget"].tolist() == [True] * 6 + [False]
    for row in found.itertuples():
        kept = sum(jets[f"score_{d}"] >= t for d, t in zip(row.detectors, row.thresholds, strict=True)) > 0
        if len(row.detectors) > 1:
            assert (0.07 if "mlp" in row.detectors else 0.098) < row.fpr <= 0.1  # its scores tie
        else:
            assert (0.1 <= row.fpr < 0.101) == row.within_budget == (row.detectors != ("mlp",))
        assert [row.fpr, row.tpr] == pytest.approx(
            [brute_force.efficiency(c, kept) for c in (background, signal)]
        )
        covered, reachable = (brute_force.covered(c, 2) for c in (signal["cell"][kept], signal["cell"]))
        assert row.area_tpr == len(covered) / len(reachable)


def test_two_complementary_detectors_are_suggested_together(tmp_path):
    table = synthetic_table(20_000, n_detectors=0)
    height = table["euclidean_y"] * np.where(table["is_signal"], 3, 1)
    table = table.assign(score_up=height, score_down=-height, score_random=table["eta"])
    atlas = brute_force.atlas_of(table, tmp_path / "a")
    assert atlas.combinations(background_efficiency=0.05)["detectors"][0] == ("up", "down")


@pytest.mark.parametrize(
    "selection",
    [
        q.Selection(invert=True),
        q.Selection(samples_off=("QCD",)),
        q.Selection(samples_off=("2p170", "3p170", "4p400")),
    ],
)
def test_what_cannot_be_compared_has_a_reason(plane, selection):
    board = q.leaderboard(plane, CUTS, selection)
    assert board[["auc", "auc_error", "area_auc", "max_sic"]].isna().all(axis=None)
    assert board["reason"].all()
    assert q.compare(plane, CUTS, selection).reason
    assert q.blind_spots(plane, CUTS, selection).reason
    assert q.combinations(plane, CUTS, 0.05, selection).attrs["reason"]
    assert q.sculpting(plane, "mlp", CUTS["mlp"], selection).reason
    assert q.leaderboard(plane, {}).empty


@pytest.mark.parametrize(
    "change",
    [
        {"score_mlp": np.nan},
        {"score_mlp": 1.0},
        {"score_mlp": [-np.inf, np.inf, 0.5] * 200},
        {"score_mlp": [-1e308, 1e308, 0.5] * 200},
        {"weight": 0.0},
        {"weight": [-1.0, 1.0, 1e-3] * 200},
        {"euclidean_x": 0.0, "euclidean_y": 0.0, "poincare_x": 0.0, "poincare_y": 0.0},
        {"euclidean_x": [1e30, *[0.0] * 599], "poincare_x": [1 - 1e-15, *[0.0] * 599], "poincare_y": 0.0},
        {"is_signal": True},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_degenerate_atlas_gets_numbers_or_reasons(tmp_path, change):
    atlas = brute_force.atlas_of(synthetic_table(600, 1, 2).assign(**change), tmp_path / "a")
    for name in atlas.maps:
        resolved = q.resolve_view(atlas, embedding=name, bins=8)
        by_signal = q.resolve_view(resolved.store, resolved.view, signal_efficiency=0.4)
        found = [
            {file: tables.for_files(each, file) for file in tables.FILES} for each in (resolved, by_signal)
        ]
        board = pd.concat([each["leaderboard"] for each in found], ignore_index=True)
        undefined = board[["auc", "area_auc", "max_sic", "area_tpr", "area_tpr_error"]].isna().any(axis=1)
        assert board["reason"][undefined].all()
        scored = atlas.to_pandas(["score_mlp"]).notna().sum().item()
        for ranked in (False, True):
            assert q.score_plane(resolved.index, *CUTS, ranked=ranked).jets.sum() == scored
