import numpy as np
import pandas as pd
import pytest

import jetlens as jl


@pytest.mark.parametrize(
    ("given", "option", "target"),
    [("ev.csv", "-o", "ev.csv"), ("*.csv", "--plot", "link.png"), ("a.atlas", "-o", "a.atlas/manifest.json")],
)
def test_a_hunt_never_replaces_its_input(run_cli, tmp_path, monkeypatch, given, option, target):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((4000, 4)), columns=["u", "v", "x", "score_mine"])
    table["mjj"] = 2500 + random.exponential(900, len(table))
    table.to_csv("ev.csv", index=False)
    (tmp_path / "link.png").symlink_to("ev.csv")
    jl.build(table, "a.atlas", {"plane": ("u", "v")})
    before = (tmp_path / target).read_bytes()
    search = ["--signal-region", 3300, 3700, "--score", "score_mine"]
    status, _, error = run_cli("hunt", given, *search, option, target, "--overwrite")
    assert status and "would replace the input" in error
    assert (tmp_path / target).read_bytes() == before
