"""The index on disk: a cache that never changes an answer."""

import shutil
import tracemalloc

import brute_force
import numpy as np
import pytest
from synthetic import synthetic_atlas, synthetic_table

import jetlens as jl
from jetlens.index import lattice, ordering, tiles
from jetlens.index.map_index import map_index
from jetlens.index.members import mask
from jetlens.measures import curves, resampling, thresholds
from jetlens.measures.histograms import histogram
from jetlens.measures.maps.images import density
from jetlens.measures.precomputation import precompute
from jetlens.measures.rates import rates_at
from jetlens.store import index_folder
from jetlens.store.store import Store
from jetlens.view.selection import Selection
from jetlens.view.settings import Cut, Viewport

LASSO = Selection(shapes=(brute_force.LASSO,))


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    return synthetic_atlas(tmp_path / "a.atlas", 6000, n_observables=1, n_detectors=2, weighted=True).path


def answers(path, detector="mlp"):
    index = map_index(Store.open(path))
    point = rates_at(index, detector, Cut(), LASSO)
    return histogram(index, "mass", LASSO).region.values.tolist(), point


def check(path, detector="mlp"):
    """Against the Parquet files themselves."""
    atlas, (heights, point) = jl.Atlas.open(path), answers(path, detector)
    jets = atlas.to_pandas()[atlas.select(brute_force.LASSO.vertices)]
    edges = histogram(map_index(atlas.store), "mass").edges
    assert heights == pytest.approx(np.histogram(jets["mass"], edges, weights=jets["weight"])[0])
    assert point.passing == (jets[f"score_{detector}"] >= point.threshold).sum() > 0


def files(folder):
    return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.rglob("*.arrays")}


def test_a_second_process_reads_no_column(path, monkeypatch):
    steps = []
    precompute(Store.open(path), lambda *step: steps.append(step))
    assert steps == [(done, 10) for done in range(11)]
    check(path)
    first, written = answers(path), files(path)
    monkeypatch.setattr(Store, "blocks", None)
    precompute(Store.open(path))
    assert (answers(path), files(path)) == (first, written)
    assert not map_index(Store.open(path)).x.flags.writeable


def flip_a_bit(content):
    at = (4096 + len(content)) // 2 - 1
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    "harm",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:4096] + bytes(len(content) - 4096),
        lambda content: content.replace(b"<f4", b"<i4").replace(b"<f8", b"|O8"),
        lambda content: b"[1]".ljust(4096) + content[4096:],
        flip_a_bit,
    ],
)
def test_a_damaged_index_is_made_again(path, harm):
    first = answers(path)
    whole = {file: file.read_bytes() for file in files(path)}
    for file, content in whole.items():
        file.unlink()
        file.write_bytes(harm(content))
    assert answers(path) == first
    assert sum(file.read_bytes() != content for file, content in whole.items()) <= 1  # a bit in the padding


def test_a_new_score_extends_it_and_a_changed_column_is_never_stale(path):
    check(path)
    before, atlas = files(path), jl.Atlas.open(path)
    atlas.add_scores(atlas.column("mass"), "mine")
    check(path, "mine")
    assert before.items() < files(path).items()

    atlas.add_scores(-atlas.column("mass"), "mine", overwrite=True)
    atlas.add_columns({"mass": 2 * atlas.column("mass")}, overwrite=True)
    check(path, "mine")
    shutil.rmtree(path / index_folder.NAME)
    check(path, "mine")


def test_an_index_that_came_with_a_copy_is_not_trusted(path, tmp_path):
    answers(path)
    copy = shutil.copytree(path, tmp_path / "copy.atlas")
    brought = files(copy)
    check(copy)
    assert not brought.items() & files(copy).items()


def test_it_goes_to_the_cache_folder_or_nowhere_if_the_atlas_cannot_take_it(path, tmp_path):
    (path / index_folder.NAME).write_text("in the way, even for root")
    check(path)
    assert files(tmp_path / "cache")
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").write_text("")
    check(path)
    assert not files(tmp_path)


def test_a_rebuild_deletes_the_index_and_keeps_the_users_files(path):
    answers(path)
    (note := path / index_folder.NAME / "notes.txt").write_text("mine")
    synthetic_atlas(path, 5000, seed=1, overwrite=True)
    assert (files(path), note.read_text()) == ({}, "mine")
    check(path)


def test_the_command_mends_the_index_and_says_where_it_is(path, run_cli):
    run_cli("index", path)
    whole = files(path)
    for file in [file for file in whole if file.stat().st_size > 4096]:
        file.unlink()
    status, out, _ = run_cli("index", path)
    assert files(path).keys() == whole.keys()
    size = sum(file.stat().st_size for file in files(path))
    assert (status, out) == (0, f"The index takes {size / 1e6:.1f} MB in {path / index_folder.NAME}.\n")


def test_the_memory_of_a_build_does_not_grow_with_the_atlas(tmp_path, monkeypatch):
    monkeypatch.setattr(index_folder, "SCRATCH_BYTES", 100_000)
    monkeypatch.setattr(index_folder, "_STEP", 100_000)
    monkeypatch.setattr(ordering, "_SAMPLED_JETS", 20_000)
    peaks = {}
    for n in (300_001, 300_000, 1_200_000):  # the first loads the kernels
        atlas = synthetic_atlas(tmp_path / f"{n}", n, n_observables=1, n_detectors=1)
        tracemalloc.start()
        precompute(atlas.store)
        peaks[n] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (peaks[1_200_000] - peaks[300_000]) / 900_000 < 3  # bytes a jet; one column takes 4


def test_jets_that_share_one_place_are_cut_into_tiles_too(tmp_path):
    table = synthetic_table(30_000).assign(euclidean_x=0.5, euclidean_y=0.25)
    index = map_index(brute_force.atlas_of(table, tmp_path / "a").store)
    assert np.diff(index.starts).max() < 2 * tiles.TILE_JETS
    np.testing.assert_array_equal(index.rows[index.places], np.arange(30_000))


@pytest.mark.parametrize("half", [0.9, 0.3, 0.04, 0.002])
def test_pictures_of_tiles_add_up_to_exact_counts(tmp_path, monkeypatch, half):
    monkeypatch.setattr(lattice, "MIN_JETS", 0)
    table = synthetic_table(60_000, n_detectors=0)
    index = map_index(brute_force.atlas_of(table, tmp_path / "a").store)
    view = lattice.snapped(index, Viewport(0.013 - half, 0.013 + half, -half, half / 2, 40, 30))
    assert view.x0 <= 0.013 - half and view.y1 >= half / 2 and 20 <= view.width <= 52
    is_pictured = lattice.add_pictures(index, view, index.tile_placed, np.zeros(10**4, np.uint32))
    assert is_pictured.any() == (half > 0.01)
    for selection in (Selection(), LASSO):
        jets = table[mask(index, selection)]
        window = [(view.y0, view.y1), (view.x0, view.x1)]
        expected = np.histogram2d(
            jets["euclidean_y"], jets["euclidean_x"], (view.height, view.width), window
        )[0]
        np.testing.assert_array_equal(density(index, view, selection), expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_threshold_in_a_crowded_bin_is_exact(tmp_path, monkeypatch, weighted):
    monkeypatch.setattr(thresholds, "_SORTED_JETS", 60)
    table = synthetic_table(40_000, n_detectors=2, weighted=weighted)
    table["score_mlp"] = table["score_mlp"].round(3)
    index, background = (
        map_index(brute_force.atlas_of(table, tmp_path / "a").store),
        table[~table["is_signal"]],
    )
    for detector in ("autoencoder", "mlp"):
        falling = background.sort_values(f"score_{detector}", ascending=False)
        kept = falling["weight"].cumsum().to_numpy() / falling["weight"].sum()
        for efficiency in [*np.random.default_rng(0).random(25), 1.0]:
            expected = falling[f"score_{detector}"].iloc[np.searchsorted(kept, efficiency - 1e-12)]
            assert thresholds.threshold(index, detector, Cut(value=efficiency)) == expected


def test_in_a_large_atlas_too_an_event_keeps_to_one_fold(tmp_path, monkeypatch):
    monkeypatch.setattr(resampling, "_NUMBERED_JETS", 0)
    events = 16 * (np.arange(32_000) % 16_000) + 2**60
    index = map_index(
        brute_force.atlas_of(synthetic_table(32_000).assign(event=events), tmp_path / "a").store
    )
    first, second = resampling.folds_of(index)[index.places].reshape(2, -1)
    np.testing.assert_array_equal(first, second)
    assert np.bincount(first) == pytest.approx(np.full(16, 1000), abs=120)


@pytest.mark.parametrize("sorted_jets", [11_000, 200_000])
def test_a_lassos_auc_is_the_leaderboards_with_or_without_a_stored_order(tmp_path, monkeypatch, sorted_jets):
    monkeypatch.setattr(curves, "_SLAB_JETS", sorted_jets)
    atlas = brute_force.awkward_atlas(tmp_path / "a")
    index, table = map_index(atlas.store), brute_force.table_of(atlas)
    jets = table[brute_force.mask(table, LASSO) & (table["label"] >= 0)]
    for detector in atlas.detectors:
        expected = jl.roc(jets[f"score_{detector}"], jets["label"] == 1, jets["weight"]).auc
        assert curves.auc(index, detector, LASSO) == pytest.approx(expected, abs=1e-12)
