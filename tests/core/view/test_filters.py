"""Typed cuts, against the same cuts in NumPy."""

import numpy as np
import pytest
from synthetic import from_table, synthetic_table

from jetlens import JetlensError, View
from jetlens.index.members import mask
from jetlens.view.filters import Filter
from jetlens.view.selection import Selection

CUTS = {
    "100 < mass < 200": lambda t: (t.mass > 100) & (t.mass < 200),
    "200>=mass>1e2": lambda t: (t.mass > 100) & (t.mass <= 200),
    "-.5 < eta": lambda t: t.eta > -0.5,
    "abs(eta) < 1": lambda t: t.eta.abs() < 1,
    "0.5 <= abs( eta ) < 1": lambda t: (t.eta.abs() >= 0.5) & (t.eta.abs() < 1),
    "mass > 200 or eta > 0 and tau21 < 0.5": lambda t: (t.mass > 200) | (t.eta > 0) & (t.tau21 < 0.5),
    "(mass > 200 or 0 < eta) and tau21 < 0.5": lambda t: ((t.mass > 200) | (t.eta > 0)) & (t.tau21 < 0.5),
    "((1 < abs(eta)))||tau21!=0.5&&event=7": lambda t: (t.eta.abs() > 1) | (t.tau21.notna() & (t.event == 7)),
    "tau21 < 0.5 or tau21 >= 0.5": lambda t: t.tau21.notna(),
    "signal: mass < 90 or 200 < mass < 300": lambda t: (
        (t.label != 1) | (t.mass < 90) | ((t.mass > 200) & (t.mass < 300))
    ),
}


@pytest.mark.parametrize("text", CUTS)
def test_a_cut_keeps_what_numpy_does_by_every_route(awkward, table, plane, text):
    expected, cut = CUTS[text](table).to_numpy(), Filter.parse(text)
    assert 0 < expected.sum() < len(table)
    saved = View.from_link(View(filters=[text]).to_link())
    for found in (
        cut.mask(awkward.store),
        Filter.parse(cut.describe()).mask(awkward.store),
        mask(plane, Selection(filters=(cut,))),
        mask(plane, saved.scope),
    ):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "text",
    [
        *("", "mass", "mass >", "mass > pt", "mass > 1 pt > 2", "mass > 1 and", "(mass > 1", "mass > 1)"),
        *("mass > 1 + 1", "mass > nan", "mass > 1e999", "(" * 150 + "mass > 1" + ")" * 150),
        " or ".join(["mass > 1"] * 17),
    ],
)
def test_what_is_no_cut_is_refused(awkward, text):
    with pytest.raises(JetlensError):
        awkward.view(where=text)


def test_a_name_is_only_ever_a_name(tmp_path):
    odd = ("salt and pepper", "m (GeV)", "2nd", "lr=0.1")
    table = synthetic_table(50).assign(**dict.fromkeys(odd, np.arange(50.0)))
    atlas = from_table(table, tmp_path / "a", {"map": ("euclidean_x", "euclidean_y")})
    kept = atlas.selection(where="(salt and pepper > 9 and 5 < m (GeV) < 20) or abs(2nd) = 1")
    assert kept.index.tolist() == [1, *range(10, 20)]
    assert len(atlas.selection(where="lr=0.1 < 7")) == 7
    with pytest.raises(JetlensError, match="no column"):
        atlas.selection(where=f"open({str(tmp_path / 'made')!r}, 'w') > 0")
    assert not (tmp_path / "made").exists()


def test_cuts_that_must_all_hold_are_the_same_as_a_list(awkward):
    listed = awkward.view(where=["is_heavier != 1", "50 < mass < 99"])
    assert awkward.view(where="is_heavier != 1 and 50 < mass < 99") == listed
    assert [each.describe() for each in listed.filters] == ["lighter of each event", "50 < mass < 99"]
