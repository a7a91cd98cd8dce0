import numpy as np
import pytest
from scipy import stats
from synthetic import synthetic_jets

import jetlens as jl
from jetlens.detectors.jet.flattening import fit_flattening, flatten
from jetlens.detectors.jet.splittings import SPLITTING, splittings


def test_splittings_of_three_particles():
    jets = jl.Jets.from_padded([[[600, 0, 3.1], [300, 0.4, 3.1], [100, 0.4, 3.2]]])
    values, parents = splittings(jets, 4)
    assert parents.tolist() == [[-1, 0, -1]]
    first, second, padding = (dict(zip(SPLITTING, row, strict=True)) for row in values[0])
    for found, expected in ((first, (0.4, 0.4, 1.0)), (second, (0.1, 0.1, 0.4))):
        values = np.exp([found["angle"], found["softer_share"], found["share"]])
        np.testing.assert_allclose(values, expected, atol=0.005)
    assert np.exp(first["mass"]) == pytest.approx(jl.observables(jets)["mass"][0] / 1000, rel=0.02)
    assert (first["is_primary"], second["is_primary"], second["parent_angle"]) == (1, 0, first["angle"])
    assert second["alignment"] == pytest.approx(0, abs=1e-6) and not any(padding.values())


def test_splittings_do_not_depend_on_where_the_jet_points_or_on_its_pt():
    padded = synthetic_jets(50).to_padded()
    moved = np.dstack([3 * padded[..., 0], 0.7 - padded[..., 1], padded[..., 2] + 2])
    first, second = (splittings(jl.Jets.from_padded(each), 32)[0] for each in (padded, moved))
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_flattening_makes_unseen_background_normal_at_every_mass():
    rng = np.random.default_rng(0)
    masses = rng.normal(size=(2, 30_000))
    scores = masses + np.exp(masses / 3) * rng.exponential(size=masses.shape)
    table = fit_flattening(scores[0], masses[0, :, None])
    flat = flatten(scores[1], masses[1, :, None], table)
    for part in np.split(flat[np.argsort(masses[1])], 5):
        assert np.mean(part > stats.norm.isf(0.1)) == pytest.approx(0.1, abs=0.015)
    rising = flatten(np.linspace(-50, 50, 999), np.zeros((999, 1)), table)
    assert (np.diff(rising) > 0).all()


@pytest.fixture(scope="module")
def demo():
    return jl.Atlas.open("jets").to_pandas(["kind", "mass", "is_signal", "score_wide", "score_xgboost"])


def test_wide_is_broader_than_xgboost_on_the_demo(demo):
    signal = demo["is_signal"].to_numpy(bool)
    wide, trees = (
        jl.breadth(demo["kind"], jl.decorrelate(demo[name], demo["mass"], ~signal), signal).value
        for name in ("score_wide", "score_xgboost")
    )
    assert wide > trees + 0.07


def test_wide_is_flat_in_mass_as_it_comes(demo):
    qcd = demo[~demo["is_signal"].to_numpy(bool)].sort_values("mass")
    kept = [np.mean(part > 1.28) for part in np.split(qcd["score_wide"].to_numpy(), 5)]
    np.testing.assert_allclose(kept, 0.1, atol=0.03)


def test_wide_needs_only_pt_eta_and_phi():
    probes = jl.Atlas.open("probes")
    rows = np.arange(0, len(probes), 200)
    jets, stored = probes.jets(rows), probes.column("score_wide")[rows]
    bare = jl.detectors.load("wide").score_samples(jl.Jets.from_padded(jets.to_padded()))
    assert np.median(np.abs(bare - stored)) < 0.1


@pytest.mark.parametrize("name", ["wide", "emd_radiation"])
def test_a_cut_that_keeps_a_tenth_does_about_that_on_other_peoples_qcd(public_data, name):
    jets = jl.read(public_data / "case" / "test_input_QCD.h5", extra=["H_jet_idx"])
    fair = jets[(jets.columns["jet"] != jets.columns["H_jet_idx"]).to_numpy()]
    assert 0.05 < np.mean(jl.detectors.load(name).score_samples(fair) > 1.28) < 0.2
