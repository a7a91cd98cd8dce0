"""The state as a link, as a file and through undo."""

import base64
import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetlens import query as q
from jetlens.errors import JetlensError
from jetlens_dashboard import palette, regions, saving
from jetlens_dashboard.history import History
from jetlens_dashboard.state import MAX_REGIONS, Section, State

TRIANGLE = q.Shape("euclidean", ((0, 0), (0.1, 0), (1 / 3, 0.2)))


class Options(Section):
    key = "options"
    noise: int = 0


def test_links_and_files_keep_the_whole_state():
    state = State(
        brushes=[q.Brush("mass", None, 80.5)], centre=(0.1, 0.2), hidden_samples=["<b>τ</b>"], row=3
    )
    state = regions.with_region(state, [TRIANGLE]).with_section(Options(noise=16))
    assert saving.from_link(saving.to_link(state)) == state
    assert saving.from_file(saving.to_file(state)) == state
    assert saving.from_link(saving.to_link(state)).section(Options).noise == 16


def test_a_broken_section_gives_its_defaults():
    assert State(sections={"options": {"noise": "many"}}).section(Options) == Options()


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"version": 2, "view": {}}, "newer than 1. Upgrade"),
        ({"version": "1", "view": {}}, "not a jetlens view"),
        ([1], "not a jetlens view"),
        ({"version": 1, "view": {"efficiency": 7}}, "efficiency: Input should be less"),
        ({"version": 1, "view": {"score": float("nan")}}, "score: Input should be a finite"),
        (
            {
                "version": 1,
                "view": {"regions": [{"name": "a", "shapes": [{"embedding": "e", "vertices": [[1]]}]}]},
            },
            "regions",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(stored, message):
    with pytest.raises(JetlensError, match=message):
        saving.from_file(json.dumps(stored).encode())


@given(st.text())
def test_any_text_as_a_link_is_refused_plainly(text):
    with pytest.raises(JetlensError):
        saving.from_link(text)


def test_a_link_cannot_unpack_to_more_than_the_limit():
    padded = b'{"version": 1, "view": {}' + b" " * saving.MAX_BYTES + b"}"
    with pytest.raises(JetlensError):
        saving.from_link(base64.urlsafe_b64encode(zlib.compress(padded)).decode())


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
