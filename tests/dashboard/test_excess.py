"""The Resonance page on a user's hunt, and on two samples."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from brute_force import atlas_of
from dijet_jets import dijet_atlas
from sessions import open_session, press, shown
from synthetic import synthetic_table

from jetlens import Atlas
from jetlens.cli.main import main
from jetlens.measures.excess.contrasts import ExcessOptions

SIGMA = "\N{GREEK SMALL LETTER SIGMA}"
BLOCKS = ("hunt", "hunt-tests", "excess-patches", "excess-by-kind", "excess-about")


@pytest.fixture(scope="module")
def hunted(tmp_path_factory):
    """A scan on a score of the user's own, which trains nothing, and the JSON that it wrote."""
    folder = tmp_path_factory.mktemp("hunted")
    path, written = dijet_atlas(folder / "a.atlas").path, folder / "hunt.json"
    options = ["--scan", 200, "--score", "prongs", "--jet", "both", "--store", "<b>mine", "-o", written]
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, ["hunt", path, *options])))
    return Atlas.open(path), json.loads(written.read_text())


def test_the_page_opens_on_the_hunt_and_one_click_selects_either_jet(hunted):
    atlas, result = hunted
    session = open_session(atlas)
    assert session.state.page == "resonance"
    assert f"An excess of {result['global_significance']:.1f}{SIGMA} global" in shown(session, "hunt")
    assert "<b>mine" in shown(session, "hunt")
    for jet, mass in (("heavier", 500), ("lighter", 100)):
        press(session, "hunt", "explore", jet)
        selected = atlas.selection(session.state)
        assert session.state.page == "explore" and selected.is_signal.mean() > 0.7
        assert selected.mass.median() == pytest.approx(mass, rel=0.05)
        session.update(page="resonance")
        assert f"Select 1 {len(selected)} " in shown(session, "excess-patches")
    press(session, "excess-by-kind", "kind", 0)
    assert set(atlas.selection(session.state).kind) == {0}


def test_each_window_and_cut_shows_its_own_numbers(hunted):
    atlas, result = hunted
    session = open_session(atlas)
    press(session, "hunt", "window", 0)
    for cut in result["windows"][0]["cuts"]:
        assert f" {cut['observed']:,} " in shown(session, "hunt-tests")
    assert "best window alone" in shown(session, "excess-patches") and not shown(session, "excess-by-kind")
    press(session, "hunt", "kept", 0.01)
    press(session, "hunt", "explore", "heavier")
    assert atlas.selection(session.state)["score_<b>mine"].min() > 0.99
    session.update(page="resonance", hidden_samples=atlas.samples)
    assert "holds none of these jets" in shown(session, "excess-patches")


def test_a_refused_hunt_shows_no_significance(hunted, tmp_path):
    atlas = hunted[0].copy(tmp_path / "refused.atlas")
    manifest = json.loads((atlas.path / "manifest.json").read_text())
    manifest["detectors"]["<b>mine"]["hunt"] |= {"global_significance": None, "refusals": ["It is bent."]}
    (atlas.path / "manifest.json").write_text(json.dumps(manifest))
    atlas.reload()
    session = open_session(atlas)
    assert "It is bent." in shown(session, "hunt") and "failed a check" in shown(session, "hunt-scan-key")
    assert SIGMA not in " ".join(shown(session, label) for label in BLOCKS)
    assert "significance" not in shown(session, "excess-map-key")
    for by in ("cell", "kind", "patch"):
        assert atlas.excess(by=by)[["local", "global"]].isna().all(axis=None)
    press(session, "hunt", "explore", "heavier")
    assert session.state.region.name == "Excess"


def test_a_hunt_of_an_earlier_release_is_marked(hunted, tmp_path):
    released = Path(__file__).parents[1] / "released" / "95d89b5" / "hunted.atlas"
    session = open_session(Atlas.open(shutil.copytree(released, tmp_path / "old.atlas")))
    assert "older statistic" in shown(session, "hunt") and f"{SIGMA} global" in shown(session, "hunt")
    assert "older statistic" not in shown(open_session(hunted[0]), "hunt")


def test_two_samples_with_uneven_and_negative_weights(tmp_path):
    table = synthetic_table(2000)
    table["weight"] = 1e-4 * np.random.default_rng(0).normal(1, 1, 2000)
    atlas = atlas_of(table, tmp_path / "a")
    session = open_session(atlas, page="resonance")
    assert "holds no hunt" in shown(session, "resonance-menu")
    press(session, "resonance-menu", "show", "samples")
    press(session, "two-samples", "observed", "4p400")
    press(session, "two-samples", "expected", "2p170")
    press(session, "two-samples", "scale", "rate")
    assert "Observed: 4p400. Expected: QCD + 2p170. " in shown(session, "excess-about")
    assert "has no kinds" in shown(session, "excess-kinds-key")
    listed = shown(session, "excess-patches")
    press(session, "excess-patches", "patch", 0)
    sums = atlas.selection(session.state).groupby("sample", observed=False).weight.sum()
    assert f"Select 1 {sums['4p400']:.3g} " in listed and f" {sums['QCD'] + sums['2p170']:.3g} " in listed
    assert sums["3p170"] == 0


def test_one_sample_has_nothing_to_be_compared_with(tmp_path):
    session = open_session(
        atlas_of(synthetic_table(50).assign(sample="data"), tmp_path / "a"), page="resonance"
    )
    session.update(ExcessOptions, show="samples")
    assert "has one sample" in shown(session, "excess-patches")
