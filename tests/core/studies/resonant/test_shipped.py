"""The shipped sample, results and atlas belong together."""

import numpy as np
import pytest

import jetlens_pretrained as pretrained
from jetlens import Atlas, roc
from jetlens.io.dijets import FEATURES, read_events
from jetlens.studies import stored
from jetlens.studies.resonant import results, sample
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


def test_the_results_are_those_of_the_shipped_sample(events):
    for name, used in {
        "curves": events,
        "dependences": events,
        "toys": events[events.labels == 0],
        "agreement": events,
        "trials-cwola": events[events.labels == 0],
    }.items():
        assert stored.shipped(f"resonant/{name}")["sample"] == sample.describe(used)


def test_the_shipped_hunts_find_nothing_in_background_and_keep_a_signal():
    rows = {row["name"]: row for row in stored.shipped("resonant/dependences")["dependences"]}
    assert list(rows) == list(DEPENDENCES)
    assert all((row["background"]["global"] or 0) < 3 for row in rows.values())
    assert [name for name, row in rows.items() if (row["signal"]["global"] or 0) < 3] == ["wave", "ceiling"]
    assert rows["none"]["signal"]["local"] > 0.8 * rows["none"]["kept"]["local"]


@pytest.mark.parametrize("noise", [16, 64])
def test_the_shipped_suite_has_no_favourite_signal(noise):
    for row in stored.shipped(f"resonant/signals-{noise}")["signals"]:
        assert np.median(row["mixed"]) > 0.9 * max(np.median(row["plain"]), np.median(row["screened"]))


def test_the_shipped_distances_are_those_to_the_real_events(events, public_data):
    found = sample.agreement(events, sample.load(public_data / "lhco" / "innerdata_*.npy"))["classes"]
    for name, entry in stored.shipped("resonant/agreement")["classes"].items():
        assert found[name]["ks"] == pytest.approx(entry["ks"], abs=1e-6)
    assert max(entry["ks"][name] for entry in found.values() for name in FEATURES) <= sample.KS_LIMIT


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
