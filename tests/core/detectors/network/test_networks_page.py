"""The example of docs/networks.md runs, and the page names every feature."""

import re
from pathlib import Path

import pytest
import torch

import jetlens as jl
from jetlens.detectors.network.features import DERIVED

PAGE = (Path(__file__).parents[4] / "docs" / "networks.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_example_goes_from_a_model_to_its_coverage(tmp_path, monkeypatch, run_cli):
    monkeypatch.chdir(tmp_path)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], made := {})
    atlas, x = jl.Atlas.open("my.atlas"), made["x"]
    real = x[..., 0] > 0
    error = ((made["model"](x) - x).square().mean(2) * real).sum(1) / real.sum(1)
    assert atlas.column("score_mine")[: len(x)] == pytest.approx(error.detach().numpy(), rel=1e-3)
    assert "mine" in atlas.maps
    status, printed, _ = run_cli("roc", "my.atlas", "--detector", "mine")
    assert status == 0 and "mine" in printed


def test_every_derived_feature_is_listed():
    assert not [name for name in DERIVED if f"`{name}`" not in PAGE]
