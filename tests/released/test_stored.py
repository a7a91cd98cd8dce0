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
def stored(request, tmp_path_factory):
    """A copy, since a query would put its index into the atlas."""
    return shutil.copytree(request.param, tmp_path_factory.mktemp("released") / request.param.name)


@pytest.fixture
def answers(stored):
    return json.loads((stored / "answers.json").read_text())


def column(answers, name):
    return [row[answers["table"]["columns"].index(name)] for row in answers["table"]["data"]]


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


def test_a_detector_scores_jets_alike_whether_or_not_their_radius_is_known(stored, answers):
    jets = jl.Atlas.open(stored / "small.atlas").jets().with_radius(0.4)
    assert_allclose(
        jl.detectors.load("xgboost").score_samples(jets), column(answers, "score_xgboost"), atol=1e-5
    )


@pytest.mark.parametrize("saved", ["view.json", "link.txt"])
def test_a_view_selects_the_same_jets_and_gives_the_same_auc(stored, answers, saved):
    atlas = jl.Atlas.open(stored / "small.atlas")
    link = "http://localhost:5006/?atlas=small&view=" + (stored / "link.txt").read_text()
    source = stored / saved if saved == "view.json" else link
    assert atlas.selection(source).index.tolist() == answers["selected"]
    board = atlas.leaderboard(source)
    for detector, figures in answers["leaderboard"].items():
        assert board.at[detector, "auc"] == pytest.approx(figures["auc"])
        assert board.at[detector, "unscored"] == figures["unscored"]
        # The release also quoted a cut that six jets set.
        assert np.isnan(board.at[detector, "tpr"]) and "background jets" in board.at[detector, "reason"]


def test_a_view_opens_whole_in_python_and_in_the_dashboard(stored):
    from jetlens_dashboard.session.catalogue import AtlasDisplay
    from jetlens_dashboard.session.state import adapted

    atlas, view = jl.Atlas.open(stored / "small.atlas"), jl.View.open(stored / "view.json")
    assert jl.View.open((stored / "link.txt").read_text()) == view
    assert atlas.view(view) == view == adapted(view, AtlasDisplay(atlas, "small"))
    fields, kept = json.loads((stored / "view.json").read_text())["view"], view.to_dict()["view"]
    assert [each.describe() for each in view.filters] == [f"{fields.pop('jet', 'heavier')} of each event"]
    assert {name: kept[name] for name in fields} == fields


def test_a_hunt_opens_and_is_drawn(stored):
    found, written = jl.Hunt.open(stored / "hunt.json"), json.loads((stored / "hunt.json").read_text())
    assert found.global_significance == written["global_significance"] and found.best.window == (3300, 3700)
    assert found.settings["folds"] == written["folds"]
    for cut, kept in zip(found.best_window.cuts, written["windows"][0]["cuts"], strict=True):
        assert (list(cut.counts), list(cut.background)) == (kept["counts"], kept["background"])
    assert len(found.plot()) == 3
