"""Files that change under an open atlas, or under its index."""

import os
import shutil
import time

import numpy as np
import pytest
from synthetic import synthetic_atlas

import jetlens as jl
from jetlens.index.map_index import map_index
from jetlens.store import index_cache, index_folder, watched
from jetlens.store.store import Store

N = 3000


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")


@pytest.fixture
def everything_mapped(monkeypatch):
    monkeypatch.setattr(index_folder, "MAPPED_BYTES", 0)


def make(path, n=N, seed=0):
    return synthetic_atlas(path, n, seed=seed, n_observables=1, n_detectors=1).path


def indexed(store, column):
    index = map_index(store)
    return index.values(column)[index.places]


def with_score(path, scores):
    """The file of a new score, with the fixed date that some archives give."""
    atlas = jl.Atlas.open(make(path))
    atlas.add_scores(scores, "mine")
    file = path / atlas.store.manifest.columns["score_mine"].file
    os.utime(file, (10**9, 10**9))
    return file


@pytest.mark.parametrize("n", [N, N // 10])
def test_a_copy_over_an_open_atlas_leaves_its_index_alone_and_is_noticed(tmp_path, everything_mapped, n):
    store, other = Store.open(make(tmp_path / "a")), Store.open(make(tmp_path / "b", n, seed=1))
    old, new = indexed(store, "mass"), indexed(other, "mass")
    shutil.copytree(other.path, store.path, dirs_exist_ok=True)
    np.testing.assert_array_equal(indexed(store, "mass"), old)
    with pytest.raises(jl.JetlensError, match="has changed"):
        indexed(store, f"score_{store.detectors[0]}")
    store.reload()
    np.testing.assert_array_equal(indexed(store, "mass"), new)


def test_an_index_that_a_copy_has_just_emptied_is_not_touched(tmp_path, monkeypatch):
    small = Store.open(make(tmp_path / "a"))
    expected = indexed(small, "mass")
    monkeypatch.setattr(index_folder, "MAPPED_BYTES", 0)
    large = Store.open(small.path)
    indexed(large, "mass")
    for file in large.index_folder.files():
        os.truncate(file, 0)
    np.testing.assert_array_equal(indexed(small, "mass"), expected)
    with pytest.raises(jl.JetlensError, match="has changed"):
        indexed(large, "mass")


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_file_of_equal_size_and_date_is_noticed(tmp_path, is_indexed):
    scores = np.random.default_rng(0).random(N)
    mine, other = with_score(tmp_path / "a", scores), with_score(tmp_path / "b", -scores)
    store, size = Store.open(tmp_path / "a"), mine.stat().st_size
    indexed(store if is_indexed else Store.open(store.path), "score_mine")
    shutil.copy2(other, mine)
    assert (mine.stat().st_size, mine.stat().st_mtime) == (size, 10**9) and store.has_changed
    with pytest.raises(jl.JetlensError, match="has changed"):
        store.column("score_mine")
    np.testing.assert_array_equal(indexed(Store.open(store.path), "score_mine"), -scores)


def test_a_change_in_the_middle_of_a_read_is_noticed(tmp_path):
    store = Store.open(make(tmp_path / "a", 140_000))
    blocks = store.blocks("mass")
    next(blocks)
    os.truncate(store.path / "jets.parquet", 100)
    with pytest.raises(jl.JetlensError, match="has changed"):
        next(blocks)


def test_new_permissions_keep_the_index_and_a_second_opening_reads_no_file(tmp_path, monkeypatch):
    store = Store.open(make(tmp_path / "a"))
    unused, expected = Store.open(store.path), indexed(store, "mass")
    (store.path / "jets.parquet").chmod(0o440)
    assert not store.has_changed and not unused.has_changed
    monkeypatch.setattr(Store, "blocks", None)
    np.testing.assert_array_equal(indexed(Store.open(store.path), "mass"), expected)
    monkeypatch.setattr(watched.WatchedFile, "_read_digest", None)
    np.testing.assert_array_equal(indexed(Store.open(store.path), "mass"), expected)


def test_the_cache_loses_what_is_gone_and_then_what_was_unused_for_longest(tmp_path, monkeypatch):
    def use(name):
        if not (tmp_path / name).exists():
            (make(tmp_path / name) / index_folder.NAME).write_text("in the way, even for root")
        indexed(Store.open(tmp_path / name), "mass")
        return index_cache.place_of(tmp_path / name)

    places = {name: use(name) for name in ("gone", "oldest", "reused", "old", "recent")}
    for name, days in (("reused", 4), ("oldest", 3), ("old", 2)):
        for file in places[name].iterdir():
            os.utime(file, (time.time() - days * 86_400,) * 2)
    foreign = places["old"].with_name("notes")
    foreign.mkdir()
    shutil.rmtree(tmp_path / "gone")
    use("reused")
    assert [name for name, place in places.items() if not place.exists()] == ["gone"]

    size = sum(file.stat().st_size for file in places["old"].iterdir())
    for room, left in ((3.5, ["reused", "old", "recent"]), (0, ["reused", "recent"])):
        monkeypatch.setattr(index_cache, "MAX_BYTES", room * size)
        use("recent")
        assert [name for name, place in places.items() if place.exists()] == left
    assert foreign.exists()
