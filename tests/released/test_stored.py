"""What users stored with a release opens whole, and gives the answers that the release gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jetlens as jl

RELEASES = [answers.parent for answers in Path(__file__).parent.glob("*/answers.json")]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request):
    return request.param


@pytest.fixture
def answers(stored):
    return json.loads((stored / "answers.json").read_text())


def assert_holds(atlas, answers):
    expected = pd.DataFrame(answers["table"]["data"], columns=answers["table"]["columns"])
    found = atlas.to_pandas(list(expected))
    for name, values in expected.items():
        if values.dtype.kind == "f":
            assert_allclose(found[name], values, rtol=1e-12, atol=1e-14, err_msg=name)
        else:
            assert found[name].tolist() == values.tolist(), name
    assert atlas.jets().counts.tolist() == answers["counts"]
    assert_allclose(atlas.jets().particles.sum(axis=0), answers["particle_sums"])


def test_an_atlas_opens_whole(stored, answers):
    atlas = jl.Atlas.open(stored / "small.atlas")
    assert list(atlas.columns) == answers["table"]["columns"]
    assert (atlas.maps, atlas.detectors) == (("euclidean", "disk"), ("mass", "xgboost", "mine"))
    assert atlas.embeddings["disk"].geometry == jl.Poincare(3.0)
    assert_holds(atlas, answers)
    assert_allclose(atlas.embedder("euclidean").embed(atlas.jets()), atlas.points("euclidean"), atol=1e-5)


def test_an_atlas_can_be_added_to_and_copied(stored, answers, tmp_path):
    atlas = jl.Atlas.open(shutil.copytree(stored / "small.atlas", tmp_path / "a"))
    atlas.add_scores(np.arange(120.0), "later")
    for each in (jl.Atlas.open(atlas.path), atlas.copy(tmp_path / "b")):
        assert_holds(each, answers)
        assert_array_equal(each.column("score_later"), np.arange(120))


def test_models_give_the_same_numbers(stored, answers):
    jets = jl.Atlas.open(stored / "small.atlas").jets()
    assert_allclose(jl.Embedder.load(stored / "embedder").embed(jets), answers["points"], atol=1e-5)
    assert_allclose(jl.detectors.load(stored / "detector").score_samples(jets), answers["scores"], atol=1e-5)
