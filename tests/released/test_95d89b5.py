"""The formats that 95d89b5 added open whole, and give the answers that it gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jetlens as jl

STORED = Path(__file__).with_name("95d89b5")
ANSWERS = json.loads((STORED / "results.json").read_text())


@pytest.fixture
def stored(tmp_path):
    """A copy, since a query would put its index into the atlas."""
    return shutil.copytree(STORED, tmp_path / "stored")


def assert_same(found, split):
    expected = pd.DataFrame(split["data"], split["index"], split["columns"])
    for name, values in expected.items():
        if values.dtype.kind == "f":
            assert_allclose(found[name], values, rtol=1e-9, atol=1e-12, err_msg=name)
        else:
            assert found[name].tolist() == values.tolist(), name


def test_an_atlas_keeps_its_kinds_and_particle_fields(stored):
    atlas = jl.Atlas.open(stored / "fields.atlas")
    assert list(atlas.columns) == ANSWERS["table"]["columns"] and "kind" in atlas.columns
    assert_same(atlas.to_pandas(), ANSWERS["table"])
    jets = atlas.jets()
    assert jets.counts.tolist() == ANSWERS["counts"]
    sums = {name: np.abs(values).sum(dtype=float) for name, values in jets.fields.items()}
    assert sums == pytest.approx(ANSWERS["field_sums"])


@pytest.mark.parametrize("name", ["fields.atlas", "hunted.atlas"])
def test_a_copy_keeps_all_of_the_manifest(stored, tmp_path, name):
    written = json.loads((stored / name / "manifest.json").read_text())
    copy = jl.Atlas.open(stored / name).copy(tmp_path / "copy").manifest
    assert {key: copy[key] for key in written if key != "id"} == {
        key: value for key, value in written.items() if key != "id"
    }


def test_a_view_selects_the_same_jets(stored):
    atlas, view = jl.Atlas.open(stored / "fields.atlas"), jl.View.open(stored / "view.json")
    assert jl.View.open((stored / "link.txt").read_text()) == view
    assert atlas.selection(view).index.tolist() == ANSWERS["selected"]
    fields = json.loads((stored / "view.json").read_text())["view"]
    fields["filters"][0]["signal_only"] = False
    assert {name: view.to_dict()["view"][name] for name in fields} == fields


@pytest.mark.parametrize("name", ["wide", "emd_radiation"])
def test_a_detector_gives_the_same_scores(stored, name):
    jets = jl.Atlas.open(stored / "fields.atlas").jets()
    assert_allclose(jl.detectors.load(stored / name).score_samples(jets), ANSWERS["scores"][name], atol=1e-3)


def test_a_stored_hunt_gives_the_same_excess(stored):
    assert_same(jl.Atlas.open(stored / "hunted.atlas").excess(hunt="bump", across=4), ANSWERS["excess"])


def test_a_hunt_keeps_its_significance(stored):
    written = json.loads((stored / "hunt.json").read_text())
    assert jl.Hunt.open(stored / "hunt.json").global_significance == written["global_significance"]


def test_a_limit_scan_keeps_its_limits(stored):
    limits = jl.InjectionScan.open(stored / "scan").limits
    assert limits.keys() >= ANSWERS["limits"].keys()
    for name, value in ANSWERS["limits"].items():
        assert limits[name] == pytest.approx(value, rel=1e-5), name
