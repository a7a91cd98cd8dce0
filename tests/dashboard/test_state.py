"""The state through undo, and the edits to its regions."""

import pytest

from jetlens import queries as q
from jetlens.errors import JetlensError
from jetlens.plot import palette
from jetlens.view.view import MAX_REGIONS
from jetlens_dashboard.session import regions
from jetlens_dashboard.session.history import History
from jetlens_dashboard.session.state import State

TRIANGLE = q.Shape("euclidean", ((0, 0), (0.1, 0), (1 / 3, 0.2)))


def test_a_drag_is_one_step_and_a_change_of_tab_is_none():
    history, state = History(), State()
    for changes in ({"bins": 32}, {"efficiency": 0.2}, {"efficiency": 0.3}, {"page": "about"}):
        history.record(state, state := state.but(**changes))
    state = history.undo(state)
    assert state == State(bins=32, page="about")
    state = history.undo(state)
    assert state == State(page="about") == history.undo(state)
    assert history.redo(history.redo(state)) == State(bins=32, efficiency=0.3, page="about")


def test_regions_keep_distinct_names_and_colours():
    state = State()
    for _ in range(MAX_REGIONS):
        state = regions.with_shape(state, TRIANGLE, "new")
    with pytest.raises(JetlensError, match="Delete one"):
        regions.with_shape(state, TRIANGLE, "new")
    with pytest.raises(JetlensError, match="Another region"):
        regions.renamed(state, "Region 1")
    state = regions.with_shape(regions.without_selected(state.but(active=1)), TRIANGLE, "new")
    assert (state.region.name, state.region.colour) == ("Region 2", 1)


def test_every_sample_has_its_own_colour():
    scan = ["QCD", "2p170", "2p25", "2p80", "3p25", "3p80", "4p400"]
    assert list(palette.sample_colours(scan, ["QCD"]))[:4] == ["QCD", "2p25", "2p80", "2p170"]
    for samples in (scan, ["data"], [f"run{number}" for number in range(200)]):
        assert len(set(palette.sample_colours(samples, samples[:1]).values())) == len(samples)
