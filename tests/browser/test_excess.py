"""From a file of events to the jets of its excess, as docs/excess.md tells a new user to go."""

import re

import pytest
from dashboards import Dashboard
from dijet_jets import simulated_events
from servers import jetlens_serve

from jetlens import Atlas
from jetlens.io.export import export_table

pytestmark = pytest.mark.slow


def test_three_commands_and_one_click_show_the_two_prong_jets_of_a_w_prime(browser, run_cli, tmp_path):
    jets, is_signal = simulated_events(10_000, 500)
    events, path = tmp_path / "events.parquet", tmp_path / "my.atlas"
    export_table(events, [jets], {})  # with no truth labels
    assert run_cli("build", events, "-o", path, "--detector", "none", "--embedding", "euclidean")[0] == 0
    assert "Next: jetlens serve" in run_cli("hunt", path, "--signal-region", 3300, 3700, "--store", "hunt")[1]
    with jetlens_serve(path) as server:
        tab, atlas = Dashboard(browser, server), Atlas.open(path)
        tab.visit(server.link)
        assert re.match(r"An excess of \d+\.\d. global", tab.text("hunt"))
        tab.click("Show its heavier jets")

        state = tab.state()
        selected = atlas.selection(state)
        assert state.page == "explore" and f"{len(selected)} of" in tab.text("summary")
        # The jets lack their soft particles, and with those a part of their mass.
        assert len(selected) > 20 and 440 < selected.mass.median() < 530
        assert selected.tau21.median() < 0.3
        patch, purity = atlas.excess(by="patch").iloc[0], is_signal[selected.index].mean()
        assert purity > 0.5 and purity == pytest.approx(1 - patch.expected / patch.observed, abs=0.2)

        tab.click("Resonance")
        tab.click("Lighter")
        assert "lighter of each event" in tab.text("excess-about")
        tab.page.set_viewport_size({"width": 1280, "height": 720})
        tab.settle()
        assert tab.overlaps() == [] and min(height for _, height in tab.frames().values()) > 110
        tab.page.set_viewport_size({"width": 1440, "height": 900})
        tab.settle()
        best = atlas.excess(tab.state(), by="patch").iloc[0]
        tab.tap(best.x, best.y, "excess-map")
        assert atlas.selection(tab.state()).mass.median() == pytest.approx(100, abs=15)
        tab.close()


def test_from_simulated_dijets_to_the_click_on_a_validated_and_confirmed_excess(browser, run_cli, tmp_path):
    events, path = tmp_path / "events", tmp_path / "my.atlas"
    sizes = ["--sample", "QCD=2500", "--sample", "Wprime=220"]
    assert run_cli("simulate", "dijets", "-o", events, "--mass", 3000, 4200, *sizes)[0] == 0
    assert run_cli("build", events, "-o", path, "--detector", "none", "--embedding", "euclidean")[0] == 0
    assert run_cli("add-features", path)[0] == 0
    search = [path, "--signal-region", 3300, 3700, "--folds", 2]
    checks = ["--simulated", "--toys", 1, "--search", "hunt", "--search", "two-prong"]
    assert "passes its null tests" in run_cli("validate", *search, *checks, "-o", tmp_path / "checks")[1]
    assert (
        run_cli("hunt", *search, "--hold-back", 0.3, "--validation", tmp_path / "checks", "--store", "h")[0]
        == 0
    )
    with jetlens_serve(path) as server:
        tab, atlas = Dashboard(browser, server), Atlas.open(path)
        tab.visit(server.link)
        verdict, cards = tab.text("hunt"), tab.text("hunt-checks")
        assert re.match(r"An excess of \d+\.\d. global", verdict)
        assert "held back" in verdict and "passes its null tests" in verdict
        for words in ("prongs", "two quarks near", "jet masses", "the simulated background", "Wprime"):
            assert words in cards
        assert tab.overlaps() == []
        tab.click("Show its heavier jets")
        selected = atlas.selection(tab.state())
        assert selected.is_signal.mean() > 0.7 and selected.mass.median() == pytest.approx(500, abs=40)
        tab.close()
