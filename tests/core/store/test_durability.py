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

# Every write becomes visible by a rename. This runs the command once for each, in a fork that dies
# just before it, and keeps what that left. Forking spares the imports.
KILL_AT_EACH_RENAME = """
import itertools, os, shutil, signal, sys
import torch, jetlens.building.build, jetlens.scoring.scores
from jetlens.cli.main import load_commands, main
load_commands()
for fatal in itertools.count():
    shutil.copytree("start", f"run{fatal}")
    if os.fork() == 0:
        os.chdir(f"run{fatal}")
        renames = itertools.count()
        sys.addaudithook(
            lambda event, arguments: event == "os.rename"
            and not os.fspath(arguments[1]).endswith((".nbi", ".nbc", ".pyc"))
            and next(renames) == fatal
            and os.kill(os.getpid(), signal.SIGKILL)
        )
        main(sys.argv[1:])
    status = os.waitstatus_to_exitcode(os.wait()[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
"""


def killed_at_each_rename(folder, *arguments):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "-c", KILL_AT_EACH_RENAME, *arguments], cwd=folder, env=environment, check=True
    )
    return sorted(folder.glob("run*"), key=lambda run: int(run.name[3:]))


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_build_killed_at_any_moment_resumes(tmp_path):
    (tmp_path / "start").mkdir()
    np.save(tmp_path / "jets.npy", synthetic_jets(20).to_padded())
    options = ["--embedding", "euclidean", "--detector", "none", "--chunk-jets", "10"]
    *killed, whole = killed_at_each_rename(tmp_path, "build", tmp_path / "jets.npy", "-o", "a", *options)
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


def test_a_kill_during_add_scores_leaves_the_atlas_as_it_was(tmp_path):
    atlas = synthetic_atlas(tmp_path / "start" / "a", 20)
    atlas.add_scores(np.zeros(20), "mine")
    np.save(tmp_path / "mine.npy", np.ones(20))
    *killed, whole = killed_at_each_rename(tmp_path, "add-scores", "a", tmp_path / "mine.npy", "--overwrite")
    assert len(killed) == 2 and jl.Atlas.open(whole / "a").column("score_mine").all()
    for run in killed:
        survivor = jl.Atlas.open(run / "a")
        pd.testing.assert_frame_equal(survivor.to_pandas(), atlas.to_pandas())
        survivor.add_scores(np.ones(20), "mine", overwrite=True)
        assert len(contents(run / "a")) == len(contents(whole / "a"))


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
