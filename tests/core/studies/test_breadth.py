"""What breadth has to withstand, on the demo atlas."""

from pathlib import Path

import numpy as np
import pytest
from synthetic import synthetic_atlas

import jetlens as jl
from jetlens.cli.commands.study_breadth import tables
from jetlens.studies import breadth as study
from jetlens.studies import stored


@pytest.fixture(scope="module")
def demo():
    return study.Sample.of(jl.Atlas.open("jets").store)


def test_a_random_score_and_a_mass_cut_are_narrow(demo):
    assert demo.breadth(demo.raw(study.RANDOM)).value == pytest.approx(0.1, abs=0.01)
    assert demo.breadth(demo.masses[:, 0]).value < 0.4


def test_made_flat_a_mass_cut_is_no_better_than_random(demo):
    assert demo.breadth(demo.flat(demo.raw("mass"))).value == pytest.approx(0.1, abs=0.01)


def test_a_detector_that_follows_the_mass_is_made_flat_in_both(demo):
    flat = demo.flat(demo.raw("autoencoder"))
    assert max(study.flatness(demo, flat, efficiency)["chi2"] for efficiency in study.FLAT_AT) < 2.5


def test_no_cut_on_the_two_masses_is_broad_on_the_probes():
    _, jets = study.Sample.of(jl.Atlas.open("probes").store).first_group()
    mass, groomed = jets.masses.T
    for scores in (groomed, np.arctan2(groomed, mass)):
        assert jets.breadth(jets.flat(scores), 0.01).value < 0.015


def test_a_blind_spot_costs_breadth(demo):
    costs = study.rejection_costs(demo, "xgboost")
    assert min(costs[name]["cost"] for name in ("3p400", "2p80")) >= 0.03


@pytest.mark.slow
def test_a_sixteenth_of_the_jets_gives_the_same_mean_and_an_honest_interval(demo):
    rng = np.random.default_rng(7)
    parts = [part for _ in range(4) for part in demo.parts(rng)]
    found = [
        study.against_parts(demo.breadth(demo.raw(name)), [part.breadth(part.raw(name)) for part in parts])
        for name in demo.scores
    ]
    assert max(abs(each["small_mean"] - each["value"]) for each in found) <= 0.02
    assert np.mean([each["coverage"] for each in found]) == pytest.approx(0.68, abs=0.08)


def test_the_docs_show_the_shipped_result_which_is_that_of_the_demo(demo):
    results = stored.shipped("breadth")
    page = (Path(__file__).parents[3] / "docs" / "validation-breadth.md").read_text(encoding="utf-8")
    assert all(table in page for table in tables(results))
    for name, found in results["detectors"].items():
        assert demo.breadth(demo.raw(name)).value == pytest.approx(found["raw"]["value"], abs=1e-5)


@pytest.mark.slow
def test_the_command_studies_a_users_atlas(tmp_path, run_cli):
    synthetic_atlas(tmp_path / "mine", 6000, n_detectors=1, weighted=True, constituents=True)
    status, out, _ = run_cli(
        "study", "breadth", tmp_path / "mine", "--deals", 1, "--repeats", 5, "-o", tmp_path
    )
    assert status == 0
    assert all(table in out for table in tables(stored.read(tmp_path / "breadth.json")))


def test_an_atlas_with_no_constituents_is_refused(tmp_path, run_cli):
    synthetic_atlas(tmp_path / "mine", 200)
    status, _, error = run_cli("study", "breadth", tmp_path / "mine")
    assert (status, "needs constituents" in error) == (1, True)
