"""The benchmark of everything leaves nothing out. No time is checked here."""

import re
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("benchmarks"))


def test_every_command_and_public_call_has_a_job():
    from jobs import calls, commands

    assert [*commands.missing(), *calls.missing()] == [], "Add them in tests/benchmarks/jobs."


def test_a_call_without_a_job_is_noticed(monkeypatch):
    from jobs import calls

    import jetlens as jl

    monkeypatch.setattr(jl.Kinds, "fresh", lambda self, never_seen: None, raising=False)
    assert calls.missing() == ["Kinds.fresh needs never_seen in GIVEN"]


def test_jobs_are_ranked_by_their_time_beyond_the_peer_and_a_failure_comes_first(tmp_path):
    from jobs import Job, Seconds
    from jobs.inputs import Inputs
    from jobs.timing import Timer, ranked

    times = {"peer": 2, "quick": 1, "slow": 8}
    jobs = [Job(name, lambda _, time=time: lambda: Seconds(time), "peer") for name, time in times.items()]
    jobs.append(Job("broken", lambda _: lambda: 1 / 0, "peer"))
    timer = Timer(jobs, {"small": Inputs(tmp_path, tmp_path, 0, 0, 0, 0)})
    lines = ranked([timer.result(job, "small") for job in jobs[1:]]).splitlines()
    assert [line.split()[0] for line in lines] == ["broken", "slow", "quick"]
    assert re.search(r"4\.00 x peer", lines[1]) and "ZeroDivisionError" in lines[0]
