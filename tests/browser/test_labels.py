"""Each answer is of the detector, the scores, the cut and the jets that its words name."""

import re

import numpy as np
import pytest
from brute_force import atlas_of
from dashboards import Dashboard
from servers import serve
from synthetic import synthetic_atlas, synthetic_table

from jetlens import queries as q

pytestmark = pytest.mark.slow


def labelled(folder):
    table = synthetic_table(8000, n_observables=3, n_detectors=2)
    cut = table.loc[~table["is_signal"], "score_mlp"].quantile(0.73)
    own = {"score_flag": 1.0 * (table["score_mlp"] > cut), "score_window": -abs(table["mass"] - 80)}
    atlas_of(table.assign(mjj=np.random.default_rng(0).uniform(3000, 4000, len(table)), **own), folder)


ATLASES = {"labels": labelled}
KINDS = {"kinds": ["mass", "tau21"], "kind_bins": 3}
PAIR = {"detectors": ["autoencoder", "mlp"], "detector": "autoencoder", "only_chosen": True}


def test_the_questions_keep_the_chosen_detector_and_a_mass_window_is_called_one(tab):
    tab.open("labels", detectors=["mlp", "window"], detector="window")
    tab.click("What did window learn?")
    assert re.search(r"A cut on Mass \[GeV\], [\d.]+ to [\d.]+, reproduces 100% of", tab.text("question"))
    assert tab.rows("learned")[0][0::2] == ["Mass [GeV]", "100%"]
    assert "Only the background, before and after" in tab.text("learned-histogram-key")
    tab.click("What does window miss?")
    assert tab.state().detector == "window" and "window keeps least" in tab.text("question")
    tab.click("Flat in mass")
    tab.click("QCD", within="samples")
    assert "cannot be made flat" in tab.text("question") and "%" not in tab.text("question")
    assert "cannot be made flat" in tab.text("flat-notice")
    tab.click("Export")
    copied = {}
    exec(tab.block("export").locator("pre").inner_text(), copied)
    assert tab.text("summary").startswith(f"{len(copied['selection']):,} jets")
    tab.click("Detectors")
    assert tab.text("leaderboard").count("cannot be made flat") == 1


def test_a_combination_names_the_flat_scores_that_its_cuts_are_on(tab, atlases):
    tab.open("labels", page="detectors", **PAIR, **KINDS)
    row = tab.block("combinations").locator("tr", has_text=" or ")
    cuts = re.findall(r"(\w+) ≥ ([\d.]+)", row.locator("span[title]").first.get_attribute("title"))
    assert [name for name, _ in cuts] == ["flat_score_autoencoder", "flat_score_mlp"]
    jets = atlases["labels"].selection(flat=True).query("sample == 'QCD'")
    kept = np.any([jets[name] >= float(value) for name, value in cuts], axis=0)
    assert kept.mean() == pytest.approx(0.1, abs=0.015)
    tab.click("Store")
    assert ".combine(['autoencoder', 'mlp'], flat=['mass'])" in tab.text("combinations")


def test_the_verdict_names_its_cut_and_agrees_with_the_leaderboard_in_a_region(tab, atlases):
    region = {"name": "A", "shapes": [q.Shape("euclidean", [(-0.1, -1), (0.1, -1), (0.1, 1), (-0.1, 1)])]}
    cut = {"threshold_as": "signal_efficiency", "efficiency": 0.8}
    tab.open("labels", page="detectors", regions=[region], active=0, **cut, **PAIR)
    jets = atlases["labels"].to_pandas()
    signal, background = (jets.loc[jets["is_signal"] == side, "score_autoencoder"] for side in (True, False))
    said = re.search(
        r"at ([\d.]+)% background efficiency, which is that of autoencoder at 80%", tab.text("verdict")
    )
    assert float(said[1]) == pytest.approx(100 * np.mean(background >= signal.quantile(0.2)), abs=0.1)
    aucs = next(row[1:3] for row in tab.rows("verdict") if row[0] == "AUC")
    board = {row[0]: row[1].partition("±")[0] for row in tab.rows("leaderboard")}
    assert aucs == [board["autoencoder"], board["mlp"]]


def test_the_spectrum_keeps_what_it_says_and_two_samples_follow_the_flat_scores(tab, atlases):
    tab.open("labels", page="resonance", detectors=["flag"], detector="flag", efficiency=0.01)
    key = tab.text("spectrum-key")
    passing, total = (float(each.replace(",", "")) for each in re.search(r"QCD (\S+) of (\S+)", key).groups())
    assert passing / total == pytest.approx(0.01, rel=0.01) and "at 1% background efficiency" in key
    assert "With all of them it would keep 27%" in key

    tab.click("Flat in mass")
    tab.click("Two samples")
    tab.click("3p170", within="two-samples")
    tab.click("mlp score, flat")
    assert tab.limits("excess-column")[:2] == pytest.approx([0, 1], abs=0.05)
    assert "QCD + 3p170" in tab.text("excess-column-key")
    tab.click("Mass [GeV]")
    assert "Circles: nothing is observed" in tab.text("excess-column-key")
    found = atlases["labels"].excess(tab.state(), by="feature").loc["mjj"]
    shown = next(row for row in tab.rows("differing-columns") if "jj" in row[0].lower())
    assert shown[2:] == [
        f"{found[name]:.1f}\N{GREEK SMALL LETTER SIGMA}" for name in ("shape", "bin", "global")
    ]


def test_links_to_two_atlases_of_one_name_survive_a_restart(browser, tmp_path):
    paths = [synthetic_atlas(tmp_path / str(n) / "my.atlas", n).path for n in (300, 400)]
    link = "?atlas=my+(300/my.atlas)"
    for order in (paths, paths[::-1]):
        with serve(*order) as server:
            tab = Dashboard(browser, server)
            tab.visit(server.url + link)
            assert tab.text("summary").startswith("300 jets")
            tab.close()
