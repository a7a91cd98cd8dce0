"""Builds on a real Dask scheduler with worker processes, all on loopback."""

import logging
import os
import signal
import socket

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster
from synthetic import synthetic_jets

import jetlens as jl

# Made-up jets need not resemble those that the shipped embedders learned from.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*far outside")]

SETTINGS = {"detectors": ["autoencoder", "xgboost", "rarity"], "chunk_jets": 20}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("cluster") / "jets.npy"
    np.save(path, synthetic_jets(200).to_padded())
    return path


@pytest.fixture(scope="module")
def serial(file):
    return jl.build(file, file.parent / "serial", **SETTINGS)


def assert_identical(atlas, serial):
    names = [file.relative_to(serial.path) for file in serial.path.rglob("*.parquet")]
    assert len(names) == 11
    for name in names:
        assert (atlas.path / name).read_bytes() == (serial.path / name).read_bytes()
    for field in serial.manifest.keys() - {"id", "provenance"}:
        assert atlas.manifest[field] == serial.manifest[field]


def test_local_workers_give_the_same_bytes(file, serial, tmp_path, run_cli, monkeypatch):
    monkeypatch.chdir(file.parent)
    options = ["--detector", ",".join(SETTINGS["detectors"]), "--chunk-jets", 20, "--workers", 2]
    assert run_cli("build", file.name, "-o", tmp_path / "a", *options)[0] == 0
    assert_identical(jl.Atlas.open(tmp_path / "a"), serial)


def test_a_killed_worker_costs_only_its_chunk(file, serial, tmp_path):
    work, finished = tmp_path / "a.partial" / ".jetlens-work" / "chunks", {}
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        pids = client.run(os.getpid)

        def watch(done, total):
            if done == 2:
                busy = max(pids, key=lambda worker: len(client.processing()[worker]))
                os.kill(pids[busy], signal.SIGKILL)
                finished.update({part: part.stat().st_mtime_ns for part in work.glob("[!.]*.json")})
            if done == total:
                assert {part: part.stat().st_mtime_ns for part in finished} == finished

        atlas = jl.build(
            file, tmp_path / "a", scheduler=cluster.scheduler_address, on_progress=watch, **SETTINGS
        )
    assert 2 <= len(finished) < 10
    assert_identical(atlas, serial)


def test_a_scheduler_that_is_not_there_gets_one_line(file, tmp_path, run_cli):
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        status, _, error = run_cli("build", file, "-o", tmp_path / "a", "--scheduler", address)
    assert status == 1 and f"No Dask scheduler answers at {address}" in error and error.count("\n") == 1
