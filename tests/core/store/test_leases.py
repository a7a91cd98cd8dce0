"""On a file system without flock, a writer that stalls loses its lease, and must then change nothing."""

import errno
import os
from contextlib import ExitStack

import numpy as np
import pytest
from synthetic import synthetic_atlas

import jetlens as jl
from jetlens.store import folder
from jetlens.store.additions import copying
from jetlens.store.location import staging_folder
from jetlens.store.updating import updating


@pytest.fixture
def atlas(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr("fcntl.flock", flock)
    return synthetic_atlas(tmp_path / "a", 20, n_detectors=0)


def expire(place):
    """What the next writer does to a lease that has gone unrenewed."""
    (place / folder.LEASE).unlink()


@pytest.mark.parametrize("moment", ["while it works", "just after its last check"])
def test_a_stalled_addition_does_not_undo_the_next(atlas, monkeypatch, moment):
    def take_over():
        expire(atlas.path)
        atlas.add_scores(np.arange(20.0), "theirs")

    def check_and_stall(hold):
        monkeypatch.setattr(folder.Hold, "check", check)
        take_over()

    check, stalled = folder.Hold.check, updating(atlas.path, atlas.store.manifest.id)
    with pytest.raises(jl.JetlensError, match="took over"), stalled as (new, manifest):
        manifest.description = "stale"
        if moment == "while it works":
            take_over()
            new.mkdir(parents=True)  # as saving a model does
        else:
            monkeypatch.setattr(folder.Hold, "check", check_and_stall)
    after = jl.Atlas.open(atlas.path)
    assert after.store.manifest.description != "stale"
    assert after.column("score_theirs").tolist() == list(range(20))


def test_a_stalled_addition_leaves_the_work_of_the_next_alone(atlas):
    with ExitStack() as second:
        with pytest.raises(jl.JetlensError, match="took over"), updating(atlas.path, atlas.store.manifest.id):
            expire(atlas.path)
            _, manifest = second.enter_context(updating(atlas.path, atlas.store.manifest.id))
        manifest.description = "theirs"
    assert jl.Atlas.open(atlas.path).store.manifest.description == "theirs"


def test_a_stalled_build_neither_publishes_nor_spoils_the_next(atlas, tmp_path):
    output, other = tmp_path / "out", synthetic_atlas(tmp_path / "b", 7)
    with ExitStack() as second:
        with pytest.raises(jl.JetlensError, match="took over"), copying(atlas.store, output, True) as stale:
            expire(staging_folder(output) / folder.WORK)
            second.enter_context(copying(other.store, output, True))
            stale.mkdir()
            (stale / "jets.parquet").write_text("late")
        assert not output.exists()
    assert jl.Atlas.open(output).to_pandas().equals(other.to_pandas())
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a", "b", "out"]
