"""How far a user's background lies from the probes' QCD, and which set is nearer."""

import numpy as np
import pandas as pd
import pytest
from synthetic import synthetic_jets

import jetlens as jl
from jetlens.cards.background import background_distance, nearest


def background(seed, n=2_500, pt=1000.0, softness=1.0):
    """The mass follows the pT, and the number of constituents follows the softness."""
    rng = np.random.default_rng(seed)
    pts = pt + rng.exponential(200, n)
    return pd.DataFrame(
        {
            "weight": 1.0,
            "pt": pts,
            "mass": pts * rng.lognormal(-2.3, 0.1, n),
            "n_constituents": rng.poisson(40 * softness, n),
        }
    )


def test_the_distance_tells_a_shifted_pt_from_other_softness_and_finds_none_where_there_is_none():
    ours = background(0)
    for same in (background(1), ours):
        assert background_distance(same, ours)["verdict"] == "cannot be told apart from"
    harder = background_distance(background(1, pt=1150), ours)
    assert harder["auc"] > 0.7
    assert harder["auc_at_equal_pt"] == pytest.approx(0.5, abs=0.04)
    softer = background_distance(background(1, softness=1.2), ours)
    assert min(softer["auc"], softer["auc_at_equal_pt"]) > 0.75
    assert next(iter(softer["observables"])) == "n_constituents"
    apart = background_distance(background(1, pt=5000), ours)
    assert (apart["verdict"], np.isnan(apart["auc_at_equal_pt"])) == ("is far from", True)


def test_the_distance_follows_the_weights():
    ours, wrong = background(0), background(2, softness=2).assign(weight=1e-6)
    assert background_distance(pd.concat([background(1), wrong]), ours)["auc"] == pytest.approx(0.5, abs=0.03)


def test_far_from_every_set_the_nearer_is_the_closer_in_pt():
    sets = {"low": background(0, n=600), "high": background(1, n=600, pt=3000)}
    for pt, expected in ((8000, "high"), (100, "low")):
        theirs = background(2, n=600, softness=3, pt=pt)
        assert nearest({name: background_distance(theirs, ours) for name, ours in sets.items()}) == expected


def test_the_card_names_the_nearer_set_and_what_its_cut_keeps(probes):
    low = jl.Atlas.open("probes-500")
    card = jl.card(lambda jets: jets["pt"], background=low, variations=False)
    found = card.results["background"]
    assert (found["probes"], found["nearest"], found["verdict"]) == ("probes", "probes-500", "is far from")
    assert "nearer set of probes is probes-500" in str(card)
    assert found["efficiency"] == 0


def test_tied_jets_of_a_background_pass_in_proportion(probes):
    card = jl.card(lambda jets: 0 * jets["pt"], background=synthetic_jets(300), variations=False)
    assert card.results["background"]["efficiency"] == pytest.approx(0.01)
