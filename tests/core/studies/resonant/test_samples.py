"""The shipped samples: what the hunt and the classifiers make of them, and the atlas of their events."""

import numpy as np
import pytest

import jetlens_pretrained as pretrained
from jetlens import Atlas, roc
from jetlens.atlas.hunting import hunt
from jetlens.measures.excess import study as results
from jetlens.search.events import read_events
from jetlens.search.features import LHCO
from jetlens.studies.resonant import sample, signals
from jetlens.studies.resonant.atlas import SETUPS
from jetlens.studies.resonant.dependences import DEPENDENCES
from jetlens.studies.resonant.runs import Study


@pytest.fixture(scope="module")
def events():
    return sample.load("dijets")


@pytest.fixture(scope="module")
def studied(events, tmp_path_factory):
    """The events of the atlas's fits."""
    return Study(events, tmp_path_factory.mktemp("study"), "reduced").events


@pytest.mark.slow
@pytest.mark.parametrize("name", ["none", "shift"])
def test_a_hunt_finds_the_shipped_signal_and_nothing_without_it(events, name):
    found = {}
    for count in (0, 900):
        table = DEPENDENCES[name].applied(events.with_signal(count, 0)).to_pandas()
        found[count] = hunt(table, sample.SIGNAL_REGION, folds=3).global_significance
    assert found[0] < 3 and found[900] > 4


@pytest.mark.slow
@pytest.mark.parametrize(("name", "weaker"), [("wprime", "plain"), ("diffuse-16", "screened")])
def test_the_default_classifier_follows_the_better_of_its_two_models(name, weaker):
    sics = signals.highest_sics(name, 16, 0)
    assert sics["mixed"] > 0.85 * max(sics["plain"], sics["screened"]) > sics[weaker]


def test_the_simulated_sample_follows_the_real_events(events, public_data):
    found = sample.agreement(events, sample.load(public_data / "lhco" / "innerdata_*.npy"))["classes"]
    assert max(entry["ks"][name] for entry in found.values() for name in LHCO) <= sample.KS_LIMIT


@pytest.mark.parametrize(("name", "mass"), [("threeprong", 400), ("fourprong", 250)])
def test_the_other_signals_have_their_masses(name, mass):
    events = read_events(pretrained.SAMPLES / f"dijets-{name}.parquet")
    assert (events.labels == 1).all() and np.median(events.masses) == pytest.approx(3500, rel=0.03)
    assert events.features.m_light.median() == pytest.approx(mass, rel=0.15)


def test_the_atlas_holds_both_jets_of_held_out_events(studied):
    table = Atlas.open("dijets").to_pandas()
    heavy, light = (table[table.is_heavier == side].set_index("event").sort_index() for side in (True, False))
    test = studied[sample.Split.of(studied, 0).test].to_pandas().set_index("event").loc[heavy.index]
    scores = [f"score_{results.detector_name(setup.method, setup.noise)}" for setup in SETUPS]
    assert heavy[scores].equals(light[scores])
    assert np.allclose(heavy.mjj, 1000 * test.mjj, rtol=2e-3)
    assert np.allclose(light.mass, 1000 * test.m_light, rtol=2e-3, atol=0.01)
    assert (heavy.mass >= light.mass).all()
    assert roc(heavy.score_supervised, test.is_signal.to_numpy(bool)).auc > 0.95
