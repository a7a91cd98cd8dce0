"""The features that a hunt makes from the particles."""

import numpy as np
import pandas as pd
import pytest
from dijet_jets import simulated_events

import jetlens as jl
from jetlens.io.export import export_table
from jetlens.jets.subjettiness import subjettiness
from jetlens.search.features import LHCO, MADE, PARTICLES
from jetlens.search.hunting import read_for
from jetlens.search.settings import Settings


def read(source, **options):
    events = read_for(source, Settings((3300, 3700), **options)).events
    return events.features.set_axis(events.masses).sort_index()


@pytest.fixture(scope="module")
def jets():
    return simulated_events(60, 20)[0]


@pytest.fixture(scope="module")
def features(jets):
    return read(jets)


def test_each_jet_keeps_its_own_values_under_its_side(jets, features):
    assert tuple(features) == PARTICLES and np.isfinite(features.to_numpy()).all()
    mass = jl.observables(jets)["mass"].to_numpy().reshape(-1, 2)
    heavier = 2 * np.arange(len(mass)) + mass.argmax(axis=1)
    own = {
        "tau6_b2": subjettiness(jets, 6, 2.0, "kt")[:, 5],
        "prior_wide": jl.detectors.load("wide").score_samples(jets),
        "emd_place3": jl.Embedder.load("euclidean16").embed(jets)[:, 2],
    }
    by_mass, order = features.sort_values("m_heavy"), np.argsort(mass.max(axis=1))
    for name, values in own.items():
        for side, rows in (("heavy", heavier), ("light", heavier ^ 1)):
            assert by_mass[f"{name}_{side}"].to_numpy() == pytest.approx(values[rows][order], abs=1e-4)


def test_a_file_an_atlas_and_stored_features_give_the_same(jets, features, run_cli, tmp_path):
    export_table(tmp_path / "jets.parquet", [jets], {})
    atlas = jl.build(tmp_path / "jets.parquet", tmp_path / "my.atlas", ["euclidean"], detectors=[])
    found = [read(tmp_path / "jets.parquet"), read(atlas.store)]
    assert run_cli("add-features", atlas.path)[0] == 0
    atlas = jl.Atlas.open(atlas.path)
    assert set(MADE) <= set(atlas.to_pandas())
    for each in (*found, read(atlas.store)):
        # An atlas rounds the particles, which reorders the splittings of a few jets.
        assert tuple(each) == PARTICLES and np.isclose(each, features, 2e-3, 2e-3).mean(axis=0).min() > 0.95
    assert "--overwrite" in run_cli("add-features", atlas.path)[2]


def test_the_four_are_a_named_set_and_what_a_named_method_gets(jets, features):
    for options in ({"features": "LHCO"}, {"method": "cwola"}):
        pd.testing.assert_frame_equal(read(jets, **options), features[list(LHCO)])
    assert list(read(jets, features=["lhco", "d2"])) == [*LHCO, "d2_heavy", "d2_light"]
    assert tuple(read(jets, method="cwola", features="particles")) == PARTICLES


def test_a_column_keeps_its_name_against_a_sets():
    table = {"mjj": np.linspace(3100, 3900, 50), "particles": np.arange(50.0) % 7, "other": np.ones(50)}
    assert list(read(table, features="particles")) == ["particles"]


def test_a_table_has_no_particles_to_make_features_from(run_cli, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["u", "v"])
    atlas = jl.build(table, tmp_path / "my.atlas", {"plane": ("u", "v")})
    assert "no jets with constituents" in run_cli("add-features", atlas.path)[2]
