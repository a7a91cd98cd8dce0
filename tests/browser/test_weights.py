"""Uneven and negative weights on every page, against sums made here from the atlas's columns."""

import re

import numpy as np
import pandas as pd
import pytest
from brute_force import MAPS
from synthetic import DISK, from_table, synthetic_jets, synthetic_table

from jetlens import queries as q
from jetlens_dashboard.session.state import Region

pytestmark = pytest.mark.slow

LASSO = [(-0.05, -0.12), (0.2, -0.12), (0.2, 0.12), (-0.05, 0.12)]
UNDEFINED = re.compile(r"\b(nan|inf)\b", re.IGNORECASE)


def weighted(folder):
    """Tiny weights that differ by sample, rise with the score, and are negative at high eta."""
    table, rng = synthetic_table(6000, n_detectors=2), np.random.default_rng(3)
    by_sample = np.array([30, 1, 8, 0.2])[table["sample"].cat.codes]
    sign = np.where(table["eta"] > 1, -1, 1)
    table["weight"] = 1e-4 * sign * by_sample * rng.lognormal(0.5 * table["score_mlp"], 0.4)
    from_table(table, folder, MAPS, {"poincare": DISK}, synthetic_jets(len(table), particles=8))


ATLASES = {"weighted": weighted}


@pytest.fixture(scope="module")
def jets(atlases):
    """With how much of each jet `passes` the cut on mlp that keeps a tenth of the background's weight."""
    jets = atlases["weighted"].to_pandas().astype({"is_signal": bool})
    falling = jets[~jets["is_signal"]].sort_values("score_mlp", ascending=False)
    enough = falling["weight"].cumsum() >= 0.1 * falling["weight"].sum()
    last = falling[enough].iloc[0]
    above = jets["score_mlp"] > last["score_mlp"]
    missing = 0.1 * falling["weight"].sum() - jets["weight"][above & ~jets["is_signal"]].sum()
    return jets.assign(passes=above + missing / last["weight"] * (jets["score_mlp"] == last["score_mlp"]))


def kept(jets):
    return (jets["weight"] * jets["passes"]).sum() / jets["weight"].sum()


def auc(jets):
    signal, background = jets[jets["is_signal"]], jets[~jets["is_signal"]]
    higher = signal["score_mlp"].to_numpy()[:, None] > background["score_mlp"].to_numpy()
    first, second = (each["weight"].to_numpy() / each["weight"].sum() for each in (signal, background))
    return first @ higher @ second


def test_explore(tab, atlases, jets, tmp_path):
    tab.open("weighted", detectors=["mlp"], bins=16, sections={"histograms": {"unit_area": False}})
    tab.lasso(LASSO)
    inside = atlases["weighted"].select(tab.state().region.shapes[0].vertices)
    region, rest = jets[inside], jets[~inside]
    for sample, weight in region.groupby("sample", observed=True)["weight"].sum().items():
        share = weight / region["weight"].sum()
        assert (f"{sample} {share:.0%}" if share > 0.005 else f"{sample} <1%") in tab.text("summary")
    assert "by weight" in tab.text("summary")
    for row, some in zip(tab.rows("numbers"), (jets, region), strict=True):
        expected = kept(some[some["is_signal"]]), kept(some[~some["is_signal"]]), auc(some)
        assert list(map(float, row[2:5])) == pytest.approx(expected, abs=0.00051)

    edges, heights = tab.steps()
    own, others = (
        np.histogram(some["mass"].astype(float).clip(*edges[[0, -1]]), edges, weights=some["weight"])[0]
        for some in (region, rest)
    )
    np.testing.assert_allclose(heights, own, rtol=1e-5, atol=1e-6)

    tab.click("Differences")
    distances = {row[0]: float(row[2]) for row in tab.rows("differences")}
    expected = np.abs(own / own.sum() - others / others.sum()).sum() / 2
    assert distances["Mass [GeV]"] == pytest.approx(expected, abs=0.005)
    tab.click("Table")
    assert [row[-1] for row in tab.rows("table")] == [f"{each:.4g}" for each in region["weight"][:15]]
    with tab.changing():
        tab.press(tab.block("table").get_by_title("Find it on the map").first)
    above = kept(jets.assign(passes=jets["score_mlp"] >= region["score_mlp"].iloc[0])[~jets["is_signal"]])
    assert tab.rows("jet-numbers")[0][2] == f"{above:.2%}"
    tab.click("Average")
    assert "unweighted average" in tab.text("average").lower()
    tab.click("Export")
    written = pd.read_parquet(tab.download(tab.page.locator('[data-value="selection.parquet"]'), tmp_path))
    assert written["weight"].tolist() == region["weight"].tolist()


def test_detectors_embedding_and_about(tab, jets):
    tab.open(
        "weighted", page="detectors", kinds=["sample"], bins=16, sections={"detectors": {"first": "mlp"}}
    )
    by_sample = {name: kept(some) for name, some in jets.groupby("sample", observed=True)}
    breadth = np.mean([share for name, share in by_sample.items() if name != "QCD"])
    assert f"Breadth {breadth:.3f}" in tab.text("kinds")
    board = next(" ".join(row) for row in tab.rows("leaderboard") if row[0] == "mlp")
    for each in (breadth, auc(jets), kept(jets[jets["is_signal"]])):
        assert re.search(rf" {each:.3f}\b", board)
    assert any(row[:2] == ["AUC", f"{auc(jets):.3f}"] for row in tab.rows("verdict"))
    samples = tab.block("efficiencies").locator("th").all_inner_texts()[1:]
    percent = next(row[1:] for row in tab.rows("efficiencies") if row[0] == "mlp")
    assert list(map(float, percent)) == pytest.approx([100 * by_sample[name] for name in samples], abs=0.51)
    assert "without their weights" in tab.text("score-plane-key")
    tab.click("Embedding")
    assert "all 6,000 jets, without their weights" in tab.text("distortion")
    tab.click("About")
    assert not any(UNDEFINED.search(text) for text in tab.page.locator("td, .note").all_inner_texts())


def test_resonance_compares_the_weights_of_two_samples(tab, atlases):
    tab.open("weighted", page="resonance")
    tab.click("Two samples")
    tab.click("Shape and rate")
    listed = tab.text("excess-patches")
    about = re.match(r".*Observed: (\w+)\. Expected: QCD\.", tab.text("excess-about"))
    with tab.changing():
        tab.press(tab.block("excess-patches").get_by_role("button").first)
    sums = atlases["weighted"].selection(tab.state()).groupby("sample", observed=False)["weight"].sum()
    assert tab.state().page == "explore" and not UNDEFINED.search(listed)
    assert f" {sums[about[1]]:.3g}±" in listed and f" {sums['QCD']:.3g}±" in listed


def test_jets_whose_weight_is_negative_have_reasons_in_place_of_numbers(tab):
    region = Region(name="A", shapes=[q.Shape("euclidean", LASSO)])
    tab.open("weighted", regions=[region], active=0, brushes=[q.Brush("eta", 1.01)], kinds=["sample"], bins=8)
    assert "the samples have no shares" in tab.text("summary")
    assert "they have no shape" in tab.text("histogram-key")
    assert tab.rows("numbers")[1][2:5] == ["\N{EN DASH}"] * 3 and "weight" in tab.text("numbers")
    tab.click("Differences")
    assert "weights that do not add up to more than zero" in tab.text("differences")
    tab.click("Detectors")
    for label in ("kinds", "blind-kinds", "leaderboard", "verdict", "combinations", "sculpting-key"):
        assert "weight" in tab.text(label), label
    assert not any(UNDEFINED.search(text) for text in tab.page.locator("td, .note").all_inner_texts())
