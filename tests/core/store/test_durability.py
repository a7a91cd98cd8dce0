"""Kills, full disks and rival writers. The kills are real, at the moments that matter."""

import errno
import json
import logging
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import synthetic_atlas, synthetic_jets

import jetlens as jl

# Made-up jets need not resemble those that the shipped embedders learned from.
pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")

# A folder changes only by these calls. This runs the command once for each, in a fork that dies just
# before it, and keeps what that left. Forking spares the imports.
KILL_AT_EACH_STEP = """
import itertools, os, shutil, signal, sys
import jetlens.building.build, jetlens.scoring.scores
from jetlens.cli.main import load_commands, main
load_commands()
watched, *command = sys.argv[1:]
if "euclidean" in command:
    import torch
for fatal in itertools.count():
    shutil.copytree("start", f"run{fatal}", symlinks=True)
    if os.fork() == 0:
        os.chdir(f"run{fatal}")
        steps = itertools.count()
        sys.addaudithook(
            lambda event, arguments: event in watched.split()
            and "__pycache__" not in os.fspath(arguments[0])
            and next(steps) == fatal
            and os.kill(os.getpid(), signal.SIGKILL)
        )
        main(command)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
"""
EVERY_STEP = "os.rename os.remove os.rmdir os.mkdir"
USERS_FILES = {
    "notes.txt": b"mine",
    "models/run-20260115/checkpoint.pt": b"a week of training",
    "columns/cuts-0123abcd.parquet": b"not jetlens's",
    "constituents/README": b"where these came from",
    ".tmp-0123456789ab.txt": b"an editor's",
}


def killed_at_each(steps, folder, *arguments):
    command = [sys.executable, "-c", KILL_AT_EACH_STEP, steps, *arguments]
    subprocess.run(command, cwd=folder, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)
    return sorted(folder.glob("run*"), key=lambda run: int(run.name[3:]))


def add_users_files(folder):
    for name, content in USERS_FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def users_files(folder):
    return {name: (folder / name).read_bytes() for name in USERS_FILES}


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.slow
def test_a_build_killed_at_any_moment_resumes(tmp_path):
    (tmp_path / "start").mkdir()
    np.save(tmp_path / "jets.npy", synthetic_jets(20).to_padded())
    options = ["--embedding", "euclidean", "--detector", "none", "--chunk-jets", "10"]
    *killed, all_but_published, whole = killed_at_each(
        "os.rename", tmp_path, "build", tmp_path / "jets.npy", "-o", "a", *options
    )
    expected, resumed_from = contents(whole / "a"), []
    for run in killed:
        with pytest.raises(jl.JetlensError, match="not finished"):
            jl.Atlas.open(run / "a")
        steps = []
        jl.build(
            tmp_path / "jets.npy",
            run / "a",
            ["euclidean"],
            (),
            chunk_jets=10,
            on_progress=lambda done, _, steps=steps: steps.append(done),
        )
        resumed_from.append(steps[0])
        found = contents(run / "a")
        assert {name for name in expected | found if expected.get(name) != found.get(name)} == {
            Path("manifest.json")
        }
        assert [entry.name for entry in run.iterdir()] == ["a"]
    assert resumed_from[:7] == [0, 0, 0, 1, 1, 1, 2] and set(resumed_from[7:]) == {2}
    assert len(jl.Atlas.open(all_but_published / "a")) == 20


@pytest.mark.slow
def test_a_kill_at_any_step_of_an_overwrite_leaves_the_old_atlas_or_the_new(tmp_path):
    old = synthetic_atlas(tmp_path / "start" / "a", 20, constituents=True)
    old.add_scores(np.zeros(20), "mine")
    add_users_files(old.path)
    pd.DataFrame({"x": [1.0, 2, 3], "y": 0.0}).to_parquet(tmp_path / "new.parquet")
    command = ["build", tmp_path / "new.parquet", "-o", "a", "--embedding", "m=x,y", "--overwrite"]
    runs = killed_at_each(EVERY_STEP, tmp_path, *command)
    assert any(not (run / "a").exists() for run in runs)
    sizes = []
    for run in runs:
        found = jl.Atlas.open(run / "a")
        sizes.append(len(found.to_pandas()))
        assert users_files(found.path) == USERS_FILES
        jl.build(tmp_path / "new.parquet", run / "a", {"m": ("x", "y")}, overwrite=True)
        assert [entry.name for entry in run.iterdir()] == ["a"]
        assert set(map(str, contents(run / "a"))) == {"manifest.json", "jets.parquet", *USERS_FILES}
    assert sizes == sorted(sizes, reverse=True) and set(sizes) == {20, 3}


@pytest.mark.slow
def test_a_kill_at_any_step_of_add_scores_leaves_the_old_scores_or_the_new(tmp_path):
    atlas = synthetic_atlas(tmp_path / "start" / "a", 20)
    atlas.add_scores(np.zeros(20), "mine")
    add_users_files(atlas.path)
    np.save(tmp_path / "mine.npy", np.ones(20))
    runs = killed_at_each(EVERY_STEP, tmp_path, "add-scores", "a", tmp_path / "mine.npy", "--overwrite")
    n_files, scores = len(contents(runs[-1] / "a")), []
    for run in runs:
        survivor = jl.Atlas.open(run / "a")
        scores.append(survivor.column("score_mine")[0])
        pd.testing.assert_frame_equal(survivor.to_pandas(), atlas.to_pandas().assign(score_mine=scores[-1]))
        survivor.add_scores(np.ones(20), "mine", overwrite=True)
        assert len(contents(run / "a")) == n_files == len(contents(atlas.path))
        assert users_files(run / "a") == USERS_FILES
    assert scores == sorted(scores) and set(scores) == {0, 1}


@pytest.mark.parametrize("limit", [100, 1500], ids=["scores", "manifest"])
def test_a_full_disk_during_add_scores_leaves_the_atlas_as_it_was(tmp_path, limit):
    resource = pytest.importorskip("resource")
    atlas = synthetic_atlas(tmp_path / "a", 20)
    atlas.add_scores(np.zeros(20), "first")
    before, limits = contents(atlas.path), resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    with pytest.raises(jl.JetlensError, match=r"unchanged.*free space"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
        try:
            atlas.add_scores(np.ones(20), "mine")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(atlas.path) == before


def test_after_a_full_disk_only_changed_inputs_are_redone(tmp_path, monkeypatch, caplog):
    files = [tmp_path / f"{number}.npy" for number in range(3)]
    for seed, file in enumerate(files):
        np.save(file, synthetic_jets(5, seed).to_padded())

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(jl.JetlensError, match=r"No space.*resume"):
        patch.setattr("jetlens.store.writing.write_columns", full)
        jl.build(files, tmp_path / "a", detectors=())
    np.save(files[1], synthetic_jets(7, 9).to_padded())
    with caplog.at_level(logging.INFO, "jetlens"):
        atlas = jl.build(files, tmp_path / "a", detectors=())
    assert "2 of 3 chunks were already done" in caplog.text
    np.testing.assert_allclose(atlas.column("mass"), jl.observables(jl.read(files))["mass"])


def test_rival_additions_all_land(tmp_path):
    path = synthetic_atlas(tmp_path / "a", 1000, n_detectors=0).path
    stale = [jl.Atlas.open(path) for _ in range(8)]

    def add(number):
        try:
            return stale[number].add_scores(np.full(1000, number), f"d{min(number, 5)}")
        except jl.JetlensError as error:
            assert "already has" in str(error)

    with ThreadPoolExecutor(8) as pool:
        winners = {names[0]: number for number, names in enumerate(pool.map(add, range(8))) if names}
    atlas = jl.Atlas.open(path)
    assert (
        len(winners) == 6 and {name: atlas.column(f"score_{name}")[0] for name in atlas.detectors} == winners
    )


def test_a_second_build_is_turned_away_while_the_first_runs(tmp_path):
    def rival(done, total):
        with pytest.raises(jl.JetlensError, match="Another process"):
            jl.build(synthetic_jets(3), tmp_path / "a", detectors=(), overwrite=True)

    assert (
        len(jl.build(synthetic_jets(10), tmp_path / "a", detectors=(), chunk_jets=5, on_progress=rival)) == 10
    )


def test_overwrite_replaces_only_an_atlas_and_only_once_the_new_one_is_whole(tmp_path):
    path = synthetic_atlas(tmp_path / "a", 20).path
    (path / "notes.txt").write_text("mine")
    with pytest.raises(jl.JetlensError, match="--overwrite"):
        jl.build(synthetic_jets(10), path)

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jl.build(synthetic_jets(10), path, detectors=(), overwrite=True, on_progress=interrupt)
    assert len(jl.Atlas.open(path).to_pandas()) == 20
    assert len(jl.build(synthetic_jets(10), path, detectors=(), overwrite=True)) == 10
    assert (path / "notes.txt").read_text() == "mine" and list(tmp_path.iterdir()) == [path]

    for name in ("thesis", "b.partial"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "manifest.json").write_text(json.dumps({"title": "mine"}))
        with pytest.raises(jl.JetlensError, match=r"not an (unfinished )?atlas"):
            synthetic_atlas(tmp_path / name.removesuffix(".partial"), 5, overwrite=True)
        assert "mine" in (tmp_path / name / "manifest.json").read_text()


def test_an_atlas_whose_manifest_is_cut_short_is_replaced_but_not_deleted(tmp_path):
    path = synthetic_atlas(tmp_path / "a", 20).path
    add_users_files(path)
    (path / "manifest.json").write_bytes((path / "manifest.json").read_bytes()[:200])
    with pytest.warns(jl.JetlensWarning, match="cannot prove"):
        assert len(synthetic_atlas(path, 5, overwrite=True)) == 5
    assert users_files(next(tmp_path.glob("a.replaced-*"))) == USERS_FILES


def test_a_folder_that_only_looks_like_an_atlas_is_spared(tmp_path):
    folder = tmp_path / "dataset"
    add_users_files(folder)
    (folder / "jets.parquet").write_bytes(b"theirs")
    for manifest in ('{"name": "my jets"}', "files: [jets.parquet]", "[]"):
        (folder / "manifest.json").write_text(manifest)
        before = contents(folder)
        with pytest.raises(jl.JetlensError, match="not an atlas"):
            synthetic_atlas(folder, 5, overwrite=True)
        assert contents(folder) == before


def test_files_beside_an_unfinished_build_and_inside_a_model_are_spared(tmp_path):
    def note_and_interrupt(done, total):
        if done:
            (tmp_path / "a.partial" / "job.log").write_text("mine")
            raise KeyboardInterrupt

    settings = {"embeddings": ["euclidean"], "detectors": (), "chunk_jets": 5}
    with pytest.raises(KeyboardInterrupt):
        jl.build(synthetic_jets(10), tmp_path / "a", on_progress=note_and_interrupt, **settings)
    atlas = jl.build(synthetic_jets(10), tmp_path / "a", **settings)
    assert contents(tmp_path / "a.partial") == {Path("job.log"): b"mine"}
    model = atlas.path / atlas.embeddings["euclidean"].model
    (model / "notes.txt").write_text("mine")
    atlas.add_embedding("euclidean", np.zeros((10, 2)), overwrite=True)
    assert contents(model) == {Path("notes.txt"): b"mine"}


@pytest.mark.parametrize("when", ["during", "before resuming"])
def test_an_input_rewritten_with_its_old_size_and_date_is_noticed(tmp_path, when):
    file = tmp_path / "jets.npy"
    np.save(file, synthetic_jets(10, seed=1).to_padded(24))
    old, new = file.stat(), synthetic_jets(10, seed=2)

    def rewrite(done, total):
        if done == 1:
            np.save(file, new.to_padded(24))
            os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
            if when != "during":
                raise KeyboardInterrupt

    settings = {"embeddings": ["euclidean"], "detectors": (), "chunk_jets": 5}
    with pytest.raises((jl.JetlensError, KeyboardInterrupt), match="changed" if when == "during" else None):
        jl.build(file, tmp_path / "a", on_progress=rewrite, **settings)
    assert file.stat().st_size == old.st_size
    atlas = jl.build(file, tmp_path / "a", **settings)
    np.testing.assert_allclose(atlas.column("mass"), jl.observables(new)["mass"])


HOLD_WITHOUT_FLOCK = """
import fcntl, os, pathlib, sys, time
from jetlens.store import folder
def flock(*_):
    raise OSError(int(sys.argv[2]), "no locks here")
fcntl.flock, folder.LEASE_SECONDS = flock, 0.4
with folder.locked(pathlib.Path(sys.argv[1]), 0):
    print(flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_live_writer_is_waited_for_and_a_killed_one_is_not(tmp_path, monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr("jetlens.store.folder.LEASE_SECONDS", 0.4)
    monkeypatch.setattr("jetlens.store.updating.LOCK_WAIT_SECONDS", 0)
    atlas = synthetic_atlas(tmp_path / "a", 20)
    command = [sys.executable, "-c", HOLD_WITHOUT_FLOCK, atlas.path, str(number)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            with pytest.raises(jl.JetlensError, match="Another process"):
                atlas.add_scores(np.ones(20), "mine")
        finally:
            writer.kill()
    assert atlas.add_scores(np.ones(20), "mine") == ("mine",)
    assert len(synthetic_atlas(atlas.path, 5, overwrite=True)) == 5
    assert list(tmp_path.iterdir()) == [atlas.path]
