"""A view as a link and as a file."""

import base64
import inspect
import json
import re
import subprocess
import sys
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetlens import Atlas, JetlensError, View
from jetlens.measures.arguments import with_region
from jetlens.view.keywords import ViewSettings
from jetlens.view.selection import Brush, Shape
from jetlens.view.view import MAX_BYTES, Section

TRIANGLE = Shape("euclidean", ((0, 0), (0.1, 0), (1 / 3, 0.2)))


class Options(Section):
    key = "options"
    noise: int = 0


def test_links_and_files_keep_the_whole_state():
    state = View(brushes=[Brush("mass", None, 80.5)], centre=(0.1, 0.2), hidden_samples=["<b>τ</b>"], row=3)
    state = with_region(state, [TRIANGLE]).with_section(Options(noise=16))
    assert View.from_link(state.to_link()) == state
    assert View.from_json(state.to_json()) == state
    assert View.from_link(state.to_link()).section(Options).noise == 16


def test_a_broken_section_gives_its_defaults():
    assert View(sections={"options": {"noise": "many"}}).section(Options) == Options()


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"version": 4, "view": {}}, "newer than 3. Upgrade"),
        ({"version": "1", "view": {}}, "not a jetlens view"),
        ([1], "not a jetlens view"),
        ({"version": 1, "view": {"efficiency": 7}}, "efficiency: give a number from 0 to 1"),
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
        View.from_json(json.dumps(stored).encode())


@given(st.binary().map(lambda raw: raw.decode(errors="replace")))
def test_any_text_as_a_link_is_refused_plainly(text):
    with pytest.raises(JetlensError):
        View.from_link(text)


def test_a_link_cannot_unpack_to_more_than_the_limit():
    padded = b'{"version": 1, "view": {}' + b" " * MAX_BYTES + b"}"
    with pytest.raises(JetlensError):
        View.from_link(base64.urlsafe_b64encode(zlib.compress(padded)).decode())


def test_a_view_opens_from_a_file_an_address_or_the_text_of_a_link(tmp_path):
    view = View(filters=["event == 36028797018963969", "pt>=5e2"], extent=(0, 1, -1, 1), bins=8)
    assert [each.value for each in view.filters] == [2**55 + 1, 500.0]
    view.save(tmp_path / "view.json")
    address = f"http://localhost:5006/dashboard?atlas=a%20b&view={view.to_link()}#top\n"
    for source in (tmp_path / "view.json", str(tmp_path / "view.json"), address, view.to_link()):
        assert View.open(source) == view
    with pytest.raises(JetlensError, match="exists"):
        View().save(tmp_path / "view.json")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no-such-view.json", "Cannot read the view no-such-view.json"),
        (__file__, "not a jetlens view"),
        ("http://localhost:5006/?atlas=jets", "holds no view"),
        ("http://localhost:5006/?view=" + View(bins=8).to_link()[:-9], "damaged"),
    ],
)
def test_what_is_no_view_is_refused(source, message):
    with pytest.raises(JetlensError, match=message):
        View.open(source)


@pytest.mark.parametrize(
    ("jet", "cuts"), [("heavier", ["is_heavier==1"]), ("lighter", ["is_heavier!=1"]), (None, [])]
)
def test_the_first_formats_jet_becomes_a_filter(jet, cuts):
    opened = View.from_json(json.dumps({"version": 1, "view": {"jet": jet}}).encode())
    assert opened == View(filters=cuts, group="all")


def test_a_view_from_before_the_groups_keeps_its_breadth_of_all_the_signal():
    old = {"filters": [{"column": "pt", "comparison": ">", "value": 5}], "flat": ["mass"]}
    opened = View.from_json(json.dumps({"version": 2, "view": old}).encode())
    assert opened == View(filters=["pt > 5"], flat=["mass"], group="all")
    new = View(filters=["signal: truth_prongs == 3"], groups={"b": ["2p"], "a": ["3p*"]})
    assert View.from_link(new.to_link()) == new
    assert list(View.from_json(new.to_json()).groups) == ["b", "a"]


def test_help_shows_every_setting_and_no_types():
    for name in ("leaderboard", "compare", "efficiency_against", "view", "selection"):
        method = getattr(Atlas, name)
        for setting in ViewSettings.__annotations__:
            assert setting in inspect.signature(method).parameters
            assert re.search(rf"^  {setting}  ", method.__doc__, re.MULTILINE)
    assert ":" not in str(inspect.signature(View)) + str(inspect.signature(Atlas.leaderboard))
    assert all(re.search(rf"\b{name}\b", View.__doc__) for name in View.model_fields)


def test_a_view_opens_without_the_dashboard():
    script = (
        "import sys, jetlens; jetlens.View.open(sys.argv[1]); print(*{'panel', 'bokeh'} & set(sys.modules))"
    )
    link = View(bins=8, detectors=["mine"]).to_link()
    assert subprocess.check_output([sys.executable, "-c", script, link], text=True).strip() == ""
