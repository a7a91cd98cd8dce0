"""An atlas as the input of a hunt."""

import numpy as np
import pandas as pd
import pytest
from brute_force import atlas_of
from dijet_jets import dijet_atlas, jet_table

from jetlens import JetlensError, JetlensWarning
from jetlens.search.features import LHCO
from jetlens.search.inputs import read_input


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    return dijet_atlas(tmp_path_factory.mktemp("inputs") / "a.atlas", 300, 30)


def read(atlas, *arguments, **options):
    return read_input([str(atlas.path)], *arguments, **options)


def by_mass(table):
    """The lighter and the heavier jets, in the order of their events' masses."""
    ordered = table.sort_values(["true_mjj", "event", "mass"])
    return ordered.iloc[::2], ordered.iloc[1::2]


def test_two_jets_give_the_dijet_mass_and_the_usual_features(atlas):
    events = read(atlas).events
    found, (light, heavy) = events.to_pandas().sort_values("mjj"), by_mass(atlas.to_pandas())
    assert (list(events.features), events.unit) == (list(LHCO), "GeV")
    expected = [light.true_mjj, light.mass, heavy.mass.values - light.mass, light.tau21, heavy.tau21]
    assert found[["mjj", *LHCO]].to_numpy() == pytest.approx(np.transpose(expected))
    assert found.is_signal.tolist() == light.is_signal.tolist()


def test_a_cut_on_the_distance_of_the_jets_keeps_whole_events(atlas):
    light, heavy = by_mass(atlas.to_pandas())
    gaps = np.abs(light.eta.to_numpy() - heavy.eta.to_numpy())
    masses = read(atlas, cuts=["delta_eta < 1.7", "mass > 50"]).events.masses
    assert np.sort(masses) == pytest.approx(light.true_mjj[(gaps < 1.7) & (light.mass > 50)].tolist())
    assert 0 < np.mean(gaps < 1.7) < 1


def test_a_column_of_the_jets_gives_a_feature_for_each(atlas):
    events = read(atlas, "true_mjj", ["pt", "eta_light", "score_prongs_heavy"]).events
    found, (light, heavy) = events.to_pandas().sort_values("true_mjj"), by_mass(atlas.to_pandas())
    assert list(events.features) == ["pt_heavy", "pt_light", "eta_light", "score_prongs_heavy"]
    assert found.eta_light.tolist() == light.eta.tolist()
    assert found.score_prongs_heavy.tolist() == heavy.score_prongs.tolist()


def test_a_jets_own_mass_makes_each_jet_an_event(atlas):
    events = read(atlas, "mass", ["tau21"]).events
    assert events.masses.tolist() == atlas.column("mass").tolist()


def test_samples_and_cuts_choose_whole_events(atlas):
    light, _ = by_mass(atlas.to_pandas())
    events = read(atlas, samples=["qcd"], cuts=["mass>100"]).events
    assert len(events) == len(light.query("mass > 100 and sample == 'QCD'"))


@pytest.mark.parametrize("jet", ["either", "both", "heavier", "lighter"])
def test_a_score_of_jets_becomes_one_of_events(atlas, jet):
    given = read(atlas, score="prongs", jet=jet)
    light, heavy = (each.score_prongs.to_numpy() for each in by_mass(atlas.to_pandas()))
    expected = {"either": np.maximum(light, heavy), "both": np.minimum(light, heavy)}
    found = given.searched(given.events).to_numpy()[np.argsort(given.events.masses)]
    assert found.ravel().tolist() == (expected | {"heavier": heavy, "lighter": light})[jet].tolist()


def test_lone_and_third_jets_missing_scores_and_weights_are_not_passed_over(tmp_path):
    table = jet_table(50, 0).sort_values(["event", "jet"])
    third = table[:1].assign(jet=2, pt=30.0, mass=900.0)
    table = pd.concat([third, table[:-1]], ignore_index=True)
    table = table.assign(weight=1.0 + table.event, score_prongs=table.score_prongs.mask(table.event == 1))
    with pytest.warns(JetlensWarning) as caught:
        given = read(atlas_of(table, tmp_path / "a"), score="prongs")
    said = " ".join(str(each.message) for each in caught)
    assert all(text in said for text in ("1 events with one jet", "1 of 49 events have no"))
    assert given.events.weights.tolist() == list(range(1, 50))
    assert given.events.masses == pytest.approx(table.true_mjj[1:-1:2].to_numpy())
    assert given.events.features["prongs"][1] == given.events.features["prongs"].min()
    assert np.isnan(given.atlas.missing_columns()["is_heavier"][[0, -1]]).all()


def test_data_beside_its_simulation_draws_a_warning(tmp_path):
    table = jet_table(50, 0).reset_index(drop=True)
    is_data = table.event < 25
    table = table.assign(is_signal=table.is_signal.astype("boolean").mask(is_data))
    atlas = atlas_of(table.assign(sample=np.where(is_data, "data", "QCD")), tmp_path / "a")
    with pytest.warns(JetlensWarning, match="choose with --sample"):
        read(atlas)
    assert len(read(atlas, samples=["data"]).events) == 25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["is_signal"]}, "truth label"),
        ({"features": ["mjj"]}, "resonant mass"),
        ({"features": ["tau9_heavy"]}, "no column 'tau9'"),
        ({"mass": "mll"}, "no column 'mll'"),
        ({"cuts": ["pt<0"]}, "No event"),
        ({"score": "none"}, "no detector 'none'"),
        ({"jet": "both"}, "Give --score"),
        ({"score": "prongs", "jet": "third"}, "Unknown jet"),
    ],
)
def test_bad_input_is_named(atlas, options, message):
    with pytest.raises(JetlensError, match=message):
        read(atlas, **options)


def test_what_is_an_atlas_and_what_is_not(atlas):
    assert read_input(["dijets"]).atlas is None
    with pytest.raises(JetlensError, match="no events of two jets"):
        read_input(["toy"])
    with pytest.raises(JetlensError, match="searched alone"):
        read_input([str(atlas.path), "dijets"])
    with pytest.raises(JetlensError, match="need an atlas"):
        read_input(["dijets"], samples=["QCD"])
