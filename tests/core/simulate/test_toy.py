import numpy as np
import pytest
import vector
from scipy import stats

import jetlens as jl
from jetlens.simulate.toy import GENERATORS, PRONGS, SPLITTINGS, toy_jets


def momenta(jets):
    pt, eta, phi, mass = np.moveaxis(jets.particles.reshape(len(jets), 16, 4), 2, 0)
    return vector.array({"pt": pt, "eta": eta, "phi": phi, "mass": mass})


@pytest.mark.parametrize("generator", GENERATORS)
@pytest.mark.parametrize("prongs", PRONGS)
def test_four_momentum_is_conserved(generator, prongs):
    jets = toy_jets(3000, prongs, generator)
    assert jets.finite.all()
    total = momenta(jets).sum(axis=1)
    np.testing.assert_allclose(np.column_stack([total.px, total.py, total.pz]) - [400, 0, 0], 0, atol=1e-8)
    if prongs == 1:
        assert stats.kstest(total.mass, stats.uniform(0, 100).cdf).pvalue > 0.001
    else:
        np.testing.assert_allclose(total.mass, 172, atol=1e-7)


def test_hard_angles_follow_their_priors():
    realistic, simple = (toy_jets(4000, 3, name).columns for name in ("realistic", "simple"))
    assert stats.kstest(realistic["theta_branch"], stats.uniform(0, np.pi / 2).cdf).pvalue > 0.001
    assert stats.kstest(np.pi / 2 - simple["theta_branch"], stats.halfnorm(0, 0.1).cdf).pvalue > 0.001
    assert stats.kstest(simple["theta_soft"], stats.halfnorm(0, 0.1).cdf).pvalue > 0.001


def test_soft_shares_fall_as_one_over_z():
    share = toy_jets(8000, 2).columns["z_soft"]
    counts, _ = np.histogram(share, np.geomspace(0.01, 0.16, 5))
    assert counts.max() / counts.min() < 1.35


def test_the_recorded_splitting_is_the_one_in_the_particles():
    """Two narrow prongs lie either side of the axis in eta, and can be added up and boosted back."""
    jets = toy_jets(30_000, 2, "simple")
    particles = momenta(jets)
    up, down = ((particles * (side * particles.eta > 0).astype(float)).sum(axis=1) for side in (1, -1))
    # A soft particle that crosses the axis takes the sum out of the plane of the splitting.
    whole = (np.abs(up.phi) < 1e-12) & (up.pt > 0) & (down.pt > 0)
    up, down, recorded = up[whole], down[whole], jets.columns[whole]
    assert len(recorded) > 100
    angle = up.boostCM_of(up + down).deltaangle(up + down)
    np.testing.assert_allclose(np.minimum(angle, np.pi - angle), recorded["theta_branch"], atol=1e-6)
    np.testing.assert_allclose(np.minimum(up.pt, down.pt) / (up.pt + down.pt), recorded["z_g"], atol=1e-6)


def test_more_prongs_show_in_subjettiness():
    two, three = (jl.observables(toy_jets(300, prongs, "simple")).median() for prongs in (2, 3))
    assert two["tau21"] < 0.05 < three["tau21"]
    assert three["tau32"] < 0.1 < two["tau32"]


def test_the_command_writes_what_read_takes(tmp_path, run_cli):
    path = tmp_path / "new" / "toy.parquet"
    arguments = ("simulate", "toy", "-o", path, "-n", 30, "--prongs", 1, "--prongs", 4, "--seed", 5)
    assert run_cli(*arguments)[0] == 0
    jets, expected = jl.read(path), toy_jets(30, 4, seed=5)
    assert jets.columns.groupby("sample")["is_signal"].sum().to_dict() == {"1p": 0, "4p": 30}
    assert jets.columns["event"].is_unique
    np.testing.assert_allclose(jets[30:].columns[list(SPLITTINGS)], expected.columns[list(SPLITTINGS)])
    np.testing.assert_allclose(jets[30:].particles[:, 0], expected.particles[:, 0], rtol=1e-6)
    assert not np.allclose(toy_jets(30, 4, seed=6).particles, expected.particles)

    before = path.read_bytes()
    assert "already exists" in run_cli(*arguments)[2]
    assert "simple or realistic" in run_cli(*arguments, "--overwrite", "--generator", "pythia")[2]
    assert path.read_bytes() == before
