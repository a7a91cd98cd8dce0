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
from jetlens.evaluation.grids import BoxGrid, DiskGrid
from jetlens.index.map_index import map_index
from jetlens.measures import curves
from jetlens.measures.area import patches
from jetlens.measures.area.blind_spots import uncovered
from jetlens.measures.area.overlap import efficiency_map
from jetlens.measures.arguments import resolve_view
from jetlens.measures.curves import auc
from jetlens.measures.downloads import FILES, file_table
from jetlens.measures.efficiencies import sample_efficiencies
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.score_plane import score_plane
from jetlens.measures.sculpting import sculpting
from jetlens.view.selection import Brush, Selection
from jetlens.view.settings import Cut
from jetlens.view.view import DetectorOptions

CUTS = {"autoencoder": Cut(), "mlp": Cut()}
LASSO = brute_force.SELECTIONS["lasso"]


def view_of(index, selection, **more):
    """Both detectors at 10%, in 24 x 24 cells that three jets cover."""
    regions = [{"name": "a", "shapes": selection.shapes}] if selection.shapes else []
    view = jl.View(embedding=index.embedding, bins=24, min_count=2, detectors=list(CUTS), only_chosen=True)
    view = view.but(regions=regions, active=0 if regions else None, brushes=selection.brushes)
    return view.but(filters=selection.filters, hidden_samples=selection.samples_off).but(**more)


def marked(index, table, selection):
    """The selected jets with their cell, and a column for each detector that says how much of them passes."""
    background = table[brute_force.mask(table, selection.scope) & (table["label"] == 0)]
    jets = table.assign(cell=brute_force.cells_of(index, table, 24))
    for name in CUTS:
        cut = brute_force.cut_at(background[f"score_{name}"], background["weight"], 0.1)
        jets[name] = brute_force.passing(table[f"score_{name}"], *cut)
    return jets[brute_force.mask(table, selection)]


@pytest.mark.parametrize(("which", "label"), [("signal", 1), ("unlabelled", -1)])
def test_two_detectors_cell_by_cell_and_jet_by_jet(awkward, index, table, which, label):
    def outcomes(first, second):
        return [(1 - first) * (1 - second), first * (1 - second), (1 - first) * second, first * second]

    jets = marked(index, table, LASSO).query(f"label == {label}")
    view = view_of(index, LASSO).with_section(DetectorOptions(which=which))
    found, reachable = awkward.overlap(view), sorted(brute_force.covered(jets["cell"], 2))
    chances = [brute_force.chances(jets["cell"], jets[name], 2)[reachable] for name in CUTS]
    picked = outcomes(*(jets[name] for name in CUTS))
    assert found["cells"].tolist() == pytest.approx([each.sum() for each in outcomes(*chances)], abs=1)
    assert found["jets"].tolist() == pytest.approx([each.sum() for each in picked], abs=1)
    assert found[["cells", "jets"]].sum().tolist() == [len(reachable), len(jets)]
    weights = [each @ jets["weight"] for each in picked]
    assert found["weight"].tolist() == pytest.approx(weights, rel=1e-5)
    assert found.attrs["shared"] == pytest.approx(weights[3] / sum(weights[1:]), rel=1e-5)
    by_cell = efficiency_map(resolve_view(awkward.store, view), "mlp")
    assert by_cell.chance == pytest.approx(chances[1].to_numpy(), abs=1e-5)
    inside = jets[jets["cell"] == by_cell.cells[by_cell.jets.argmax()]]
    expected = brute_force.efficiency(inside, inside["mlp"])
    assert by_cell.efficiency[by_cell.jets.argmax()] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("ranked", [False, True])
def test_score_against_score(plane, table, ranked):
    found = score_plane(plane, "autoencoder", "mlp", LASSO, ranked)
    jets = marked(plane, table, LASSO).query("label == 1").dropna(subset="score_mlp")
    column, row = (np.digitize(jets[f"score_{d}"], e[1:-1]) for d, e in zip(CUTS, found.edges, strict=True))
    np.testing.assert_array_equal(found.jets[1].ravel(), np.bincount(row * 64 + column, minlength=64 * 64))
    if ranked:
        assert found.position(0, table["score_autoencoder"].quantile(0.3)) == pytest.approx(0.3, abs=0.01)


def test_efficiencies_and_sculpting(plane, table):
    jets = marked(plane, table, LASSO)
    for name, efficiencies in sample_efficiencies(plane, CUTS, LASSO).items():
        of_sample = jets[jets["sample"] == name]
        assert efficiencies.tolist() == pytest.approx(
            [brute_force.efficiency(of_sample, of_sample[d]) for d in CUTS]
        )
    found, background = sculpting(plane, "autoencoder", Cut(), LASSO), jets[jets["label"] == 0]
    edges = [-np.inf, *found.passing.edges, np.inf]
    sides = (
        background["weight"] * share for share in (background["autoencoder"], 1 - background["autoencoder"])
    )
    spectra = [np.histogram(background["mass"], edges, weights=side)[0].clip(0) for side in sides]
    assert found.divergence == pytest.approx(jensenshannon(*spectra, base=2) ** 2, rel=1e-3)


def test_a_mass_cut_sculpts_fully_and_a_random_score_only_by_noise(tmp_path):
    table = synthetic_table(30_000).eval("score_mass = mass \n score_random = eta")
    index = map_index(brute_force.atlas_of(table, tmp_path / "a").store)
    assert sculpting(index, "mass", Cut()).divergence > 0.9
    random = sculpting(index, "random", Cut(value=0.3))
    assert random.divergence == pytest.approx(random.noise, rel=0.6)


@pytest.mark.parametrize("slab", [1000, 250_000])
def test_the_leaderboard_holds_the_exact_figures(awkward, plane, table, monkeypatch, slab):
    monkeypatch.setattr(curves, "_SLAB_JETS", slab)
    for selection in (Selection(), brute_force.SELECTIONS["brushed scope"]):
        jets = marked(plane, table, selection).query("label >= 0")
        # A cut that every jet passes, so that the answers of the other slab size are not reused.
        view = view_of(plane, selection, filters=[*selection.filters, f"pt > {-slab}"])
        for name, row in awkward.leaderboard(view).iterrows():
            curve = jl.roc(jets[f"score_{name}"], jets["label"], jets["weight"])
            assert [row.auc, row.max_sic] == pytest.approx([curve.auc, curve.max_sic()], rel=1e-6)
            rates = [brute_force.efficiency(each, each[name]) for _, each in jets.groupby("label")]
            assert [row.fpr, row.tpr] == pytest.approx(rates, rel=1e-5)
            assert auc(plane, name, view.selection) == pytest.approx(curve.auc, abs=1e-3)
            assert row.reason == ""


@pytest.mark.parametrize("digits", [0, 5])
def test_intervals_match_the_spread_of_independent_samples(tmp_path, digits):
    """The spread is that of 150 samples, so it is known to 6%. The intervals are the mean of eight."""
    size, repeats, box = 8000, 150, (-0.4, 0.5, -0.45, 0.45)
    table = synthetic_table(size * repeats, 0, 1).round({"score_autoencoder": digits})
    table, values = table.assign(sample=np.arange(len(table)) // size), []
    for _, jets in table.groupby("sample"):
        arrays = jets["score_autoencoder"].to_numpy(), jets["is_signal"].to_numpy()
        curve = jl.roc(*arrays)
        area = jl.area_roc(jets[list(brute_force.MAPS["euclidean"])].to_numpy(), *arrays, 32, box)
        covered = area.at(curve.working_point(background_efficiency=0.1))[1]
        values.append(
            {"auc": curve.auc, "area_auc": area.auc, "area_tpr": covered, "max_sic": curve.max_sic()}
        )
    atlas = brute_force.atlas_of(table[: 8 * size], tmp_path / "a")
    boards = pd.concat(
        atlas.leaderboard(without=off, bins=32, extent=box) for off in combinations(atlas.samples, 7)
    )
    spreads = pd.DataFrame(values).std()
    ratios = {name: float(boards[f"{name}_error"].mean() / (2 * spread)) for name, spread in spreads.items()}
    assert all(0.7 < ratio < 1.6 for ratio in ratios.values()), ratios


def test_blind_spots_are_the_largest_uncovered_areas_and_select_their_jets(index, table):
    jets = marked(index, table, Selection()).query("label == 1")
    missed = 1
    for name in CUTS:
        missed = missed * (1 - brute_force.chances(jets["cell"], jets[name], 2))
    blind = brute_force.covered(jets["cell"], 2) & set(missed.index[missed > 0.5])
    found = uncovered(ResolvedView(index.store, view_of(index, Selection())), limit=1000)
    assert sorted(np.concatenate([spot.cells for spot in found.spots])) == sorted(blind)
    assert found.uncovered_cells == len(blind)
    for spot in found.spots[:3]:
        expected = jets["cell"].isin(spot.cells)
        selected = brute_force.mask(table, Selection(spot.shapes))[jets.index]
        assert (selected != expected).sum() <= (2 if index.embedding == "poincare" else 0)
        assert spot.samples == jets["sample"][selected].value_counts().to_dict()
    if index.embedding == "euclidean":
        image = label_image(np.isin(np.arange(24 * 24), list(blind)).reshape(24, 24))[0]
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
            everything[brute_force.mask(middles.assign(sample=""), Selection(shapes))], largest
        )


def test_combinations_keep_to_the_budget_and_cover_what_they_claim(awkward, index, table):
    jets = marked(index, table, Selection())
    signal, background = jets[jets["label"] == 1], jets[jets["label"] == 0]
    found = awkward.combinations(view_of(index, Selection(), only_chosen=False))
    assert len(found) == 7
    assert found["area_tpr"].is_monotonic_decreasing
    assert found["within_budget"].all()
    for _, row in found.iterrows():
        kept = brute_force.kept_by(jets, row)
        assert 0.098 < row.fpr < 0.1 + 1e-9
        assert [row.fpr, row.tpr] == pytest.approx(
            [brute_force.efficiency(each, kept) for each in (background, signal)], rel=1e-5
        )
        covered = brute_force.chances(signal["cell"], kept[signal.index], 2).sum()
        assert row.area_tpr == pytest.approx(covered / len(brute_force.covered(signal["cell"], 2)), abs=1e-3)


def test_two_complementary_detectors_are_suggested_together(tmp_path):
    table = synthetic_table(20_000, n_detectors=0)
    height = table["euclidean_y"] * np.where(table["is_signal"], 3, 1)
    table = table.assign(score_up=height, score_down=-height, score_random=table["eta"])
    atlas = brute_force.atlas_of(table, tmp_path / "a")
    assert atlas.combinations(background_efficiency=0.05)["detectors"][0] == ("up", "down")


@pytest.mark.parametrize(
    "selection",
    [
        Selection(brushes=(Brush("mass", 1e9),)),
        Selection(samples_off=("QCD",)),
        Selection(samples_off=("2p170", "3p170", "4p400")),
    ],
)
def test_what_cannot_be_compared_has_a_reason(awkward, plane, selection):
    view = view_of(plane, selection)
    board = awkward.leaderboard(view)
    assert board[["auc", "auc_error", "area_auc", "max_sic"]].isna().all(axis=None)
    assert board["reason"].all()
    for name in ("overlap", "blind_spots", "combinations"):
        assert getattr(awkward, name)(view).attrs["reason"], name
    assert awkward.efficiency_against("mass", view).attrs["reason"]
    assert awkward.leaderboard(view, detectors=[]).empty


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
        resolved = resolve_view(atlas.store, embedding=name, bins=8)
        by_signal = resolve_view(resolved.store, resolved.view, signal_efficiency=0.4)
        found = [{file: file_table(each, file) for file in FILES} for each in (resolved, by_signal)]
        board = pd.concat([each["leaderboard"] for each in found], ignore_index=True)
        undefined = board[["auc", "area_auc", "max_sic", "area_tpr", "area_tpr_error"]].isna().any(axis=1)
        assert board["reason"][undefined].all()
        scored = atlas.to_pandas(["score_mlp"]).notna().sum().item()
        for ranked in (False, True):
            assert score_plane(resolved.index, *CUTS, ranked=ranked).jets.sum() == scored
