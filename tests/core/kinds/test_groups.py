import pytest

from jetlens.errors import JetlensError
from jetlens.kinds.groups import group_samples, parse_groups
from jetlens.simulate.families import FAMILIES
from jetlens.simulate.processes import JET_CLASSES


def test_every_family_of_the_probes_is_in_one_standard_group_and_hadronic_is_first():
    groups = group_samples(family.name for family in reversed(FAMILIES))
    assert list(groups) == ["hadronic", "leptonic", "dark"]
    assert set(groups["hadronic"]) == {"2p", "3p", "4p", "5p", "6p", "gluons", "heavy_flavour"}
    assert set(groups["leptonic"]) == {"taus", "leptons", "photons", "dark_leptons"}
    assert set(groups["dark"]) == {"semivisible", "dark_hadrons", "soft_bomb"}


def test_the_demo_is_hadronic_and_nothing_is_guessed_of_other_names():
    demo = tuple(process.name for process in JET_CLASSES if process.is_signal)
    assert group_samples(demo) == {"hadronic": demo}
    assert group_samples(["2photons", "my leptons"]) == {"all": ("2photons", "my leptons")}
    assert group_samples([]) == {}


def test_own_groups_keep_their_order_may_overlap_and_take_names_with_brackets():
    samples = ["Z[500]", "Z5", "W"]
    groups = group_samples(samples, {"second": ["W", "Z*"], "first": "Z[500]"})
    assert list(groups.items()) == [("second", ("Z[500]", "Z5", "W")), ("first", ("Z[500]",))]


@pytest.mark.parametrize(
    ("groups", "cause"), [({"a": ["QCD"]}, "no signal sample"), ({"a": []}, "empty"), (["W"], "dictionary")]
)
def test_bad_groups_are_refused(groups, cause):
    with pytest.raises(JetlensError, match=cause):
        group_samples(["W"], groups)


def test_a_group_on_the_command_line_needs_a_name_and_samples():
    assert parse_groups([]) is None
    with pytest.raises(JetlensError, match="NAME=SAMPLE"):
        parse_groups(["2p,3p"])
