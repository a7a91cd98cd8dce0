"""The ready views and their answers, the hover card, and brushes, against pandas."""

import re
import runpy

import brute_force
import numpy as np
import pytest
from sessions import block, drag, draw, figures, open_session, press, shown
from synthetic import synthetic_table

from jetlens import queries as q
from jetlens.measures.histograms import column_range
from jetlens_dashboard.session.snippet import python_for_view


@pytest.fixture(scope="module")
def table():
    table = synthetic_table(20_000, n_detectors=2, weighted=True)
    noise = np.random.default_rng(1).random(len(table))
    return table.assign(score_heavy=table["mass"], score_light=-table["mass"], score_noise=noise)


@pytest.fixture(scope="module")
def atlas(table, tmp_path_factory):
    return brute_force.atlas_of(table, tmp_path_factory.mktemp("questions") / "a")


def percentages(session):
    return [float(each) for each in re.findall(r"([\d.]+)%", shown(session, "question"))]


def kept(session, jets, detector):
    cut, scores = session.resolved.fixed_cut(detector), jets[f"score_{detector}"]
    passes = (scores > cut.value) + cut.tied_share * (scores == cut.value)
    return 100 * np.average(passes, weights=jets["weight"])


def test_the_first_answer_follows_the_threshold(atlas, table):
    session = open_session(atlas, detectors=["autoencoder", "mlp"], detector="mlp")
    press(session, "threshold", "slide", "0.5")
    signal, background, area, _, by_chance = percentages(session)
    row = atlas.leaderboard(session.state).loc["mlp"]
    assert (signal, background) == pytest.approx(
        (kept(session, table[table["is_signal"]], "mlp"), 1), abs=0.5
    )
    assert (area, by_chance) == pytest.approx(100 * row[["area_tpr", "area_tpr_random"]].to_numpy(), rel=0.05)


@pytest.mark.parametrize("jets", [600, 1500])
def test_no_area_is_quoted_from_a_few_cells(table, tmp_path, jets):
    few = table.head(jets)
    session = open_session(brute_force.atlas_of(few, tmp_path / "a"), detectors=["mlp"], detector="mlp")
    expected = [kept(session, few[few["is_signal"] == which], "mlp") for which in (True, False)]
    assert percentages(session) == pytest.approx(expected, abs=0.5)
    assert "Too few cells hold signal" in shown(session, "question")


@pytest.mark.parametrize(
    ("detector", "answer"),
    [
        ("heavy", r"A cut on Mass \[GeV\], over \d+, reproduces 100% of what heavy does to the background."),
        ("light", r"A cut on Mass \[GeV\], under [\d.]+, reproduces 100% of what light does"),
        ("noise", "No window on one observable reproduces what noise does to the background. Together they"),
    ],
)
def test_a_mass_cut_is_called_one_and_a_random_score_is_not(atlas, detector, answer):
    session = open_session(atlas, detectors=[detector], detector=detector)
    press(session, "question", "ask", "learned")
    assert re.search(answer, shown(session, "question"))


def test_the_histogram_beside_that_answer_is_the_background_before_and_after(atlas, table):
    session = open_session(atlas, detectors=["mlp"], detector="mlp")
    press(session, "question", "ask", "learned")
    press(session, "learned", "column", "mass")
    assert session.state.colour_by == "column:mass"
    assert "Only the background, before and after" in shown(session, "learned-histogram-key")
    drawn = [each.data_source.data for each in figures(session, "learned-histogram")[0].renderers]
    before, after = [each for each in drawn if "y" in each and np.isfinite(each["y"]).all()][-2:]
    edges, jets = np.unique(before["x"]), table[~table["is_signal"]]
    for line, some in ((before, jets), (after, jets[jets["score_mlp"] >= session.resolved.threshold("mlp")])):
        mass = some["mass"].astype(float).clip(edges[0], edges[-1])
        expected, _ = np.histogram(mass, edges, weights=some["weight"], density=True)
        np.testing.assert_allclose(line["y"][::2], expected, atol=0.002 * expected.max() + 1e-4)


def test_scores_that_cannot_be_made_flat_give_dashes_and_the_reason(atlas, tmp_path):
    for cut in ({}, {"threshold_as": "score", "score": 0.5}, {"threshold_as": "signal_efficiency"}):
        session = open_session(atlas, flat=["mass"], hidden_samples=["QCD"], panel="export", **cut)
        press(session, "question", "ask", "misses")
        assert "keeps" not in shown(session, "question") and "background" in shown(session, "question")
        assert "%" not in shown(session, "sample-maps") and "0.000" not in shown(session, "numbers")
    (tmp_path / "again.py").write_text(python_for_view(atlas, session.resolved))
    rows = runpy.run_path(tmp_path / "again.py")["selection"].index
    assert rows.tolist() == np.flatnonzero(atlas.column("sample") != "QCD").tolist()


def test_the_card_names_the_grey_jet_that_a_tap_opens(atlas, table):
    session = open_session(atlas, brushes=[q.Brush("mass", 300, None)])
    row = table["euclidean_x"].idxmin()
    x, y = table.loc[row, ["euclidean_x", "euclidean_y"]].astype(float)
    block(session, "hover")._handle_msg({"action": "hover", "value": f"{x} {y}"})
    draw(session, [(x, y)])
    assert table["mass"][row] < 300 and session.state.row == row
    assert f"row {row:,} " in shown(session, "hover")


def test_every_question_is_asked_of_the_detector_that_was_chosen(atlas, table):
    session = open_session(atlas, detectors=["autoencoder", "mlp", "noise"], detector="autoencoder")
    press(session, "detectors", "map", "mlp")
    assert "What does mlp miss?" in shown(session, "question")
    press(session, "question", "ask", "misses")
    shares = {name: kept(session, jets, "mlp") for name, jets in table.groupby("sample", observed=True)}
    least = min(("2p170", "3p170", "4p400"), key=shares.get)
    assert f"mlp keeps least of these: {shares[least]:.0f}% of {least}," in shown(session, "question")
    assert all(f"{name} {share:.0f}%" in shown(session, "sample-maps") for name, share in shares.items())
    press(session, "question", "ask", "selects")
    assert (session.state.detector, session.state.panel) == ("mlp", "histograms")


def test_an_answer_says_which_jets_it_is_of_or_why_there_is_none(atlas):
    assert re.search(
        r"Among [\d,]+ jets \(pt > 600\)", shown(open_session(atlas, filters=["pt>600"]), "question")
    )
    assert "no background jets" in shown(open_session(atlas, hidden_samples=["QCD"]), "question")
    session = open_session(atlas, detectors=[], detector=None)
    assert "Choose a detector" in shown(session, "question")
    press(session, "question", "ask", "selects")
    assert f"{session.state.detector} keeps" in shown(session, "question")


def test_hovering_shows_the_nearest_jet_and_changes_nothing(atlas, table):
    session = open_session(atlas)
    before, point = session.state, (0.1, 0.02)
    block(session, "hover")._handle_msg({"action": "hover", "value": "0.1 0.02"})
    row = np.hypot(table["euclidean_x"] - point[0], table["euclidean_y"] - point[1]).idxmin()
    assert shown(session, "hover").startswith(
        f"{table['sample'][row]} row {row:,} Mass [GeV]: {table['mass'][row]:.4g}"
    )
    for away in ("9 9", "", "NaN NaN"):
        block(session, "hover")._handle_msg({"action": "hover", "value": away})
        assert (shown(session, "hover"), session.state) == ("", before)


def test_a_drag_across_a_histogram_is_a_brush_and_a_click_ends_it(atlas):
    session = open_session(atlas)
    low, high = column_range(session.index, "mass")
    for dragged, expected in (((200, 100), (100, 200)), ((200, high), (200, None)), ((low, 50), (None, 50))):
        drag(session, *dragged)
        assert session.state.brushes == (q.Brush("mass", *expected),)
    drag(session, 100, 104, pixels=2)  # a click that slips
    assert session.state.brushes == ()


def test_no_verdict_rests_on_a_few_jets_or_on_ties(table, tmp_path):
    atlas = brute_force.atlas_of(table.assign(score_same=1.0), tmp_path / "a")
    session = open_session(atlas, detectors=["mlp"], detector="mlp", efficiency=0.0015)
    press(session, "question", "ask", "learned")
    assert "too few to tell" in shown(session, "question") and "%" not in shown(session, "learned")
    session.update(detectors=["same"], efficiency=0.1)
    press(session, "question", "ask", "misses")
    assert "same keeps 10% of every signal." in shown(session, "question")
