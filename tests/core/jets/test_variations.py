import numpy as np
import pandas as pd
import pytest

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.observables import observables
from jetlens.jets.variations import vary

N, SLOTS = 500, 20


@pytest.fixture(scope="module")
def jets():
    """At the seam of phi. The field `tag` tells every particle from every other."""
    rng = np.random.default_rng(0)
    shape = (N, SLOTS)
    padded = np.stack([rng.uniform(20, 80, shape), rng.normal(1, 0.1, shape), rng.normal(3.1, 0.1, shape)], 2)
    fields = {
        "charge": rng.integers(-1, 2, shape),
        "type": np.full(shape, 211),
        "tag": np.arange(N * SLOTS).reshape(shape),
    }
    return Jets.from_padded(padded, pd.DataFrame({"event": np.arange(N)}), fields).with_radius(0.4)


def by_tag(jets):
    return pd.DataFrame(jets.particles[:, :3], jets.fields["tag"], ["pt", "eta", "phi"])


def test_no_change_gives_the_same_jets(jets):
    same = vary(jets)
    assert np.array_equal(same.particles, jets.particles)
    assert same.columns.equals(jets.columns)
    assert (same.radius == 0.4).all()


def test_the_scale_may_differ_by_jet_and_stale_columns_do_not_survive(jets):
    before, scale = observables(jets), np.linspace(0.5, 2, N)
    varied = vary(jets.assign(mass=before["mass"], kind=3, score_mine=1.0), energy_scale=scale)
    assert list(varied.columns) == ["event", "mass"]
    np.testing.assert_allclose(varied.columns["mass"], scale * before["mass"], rtol=1e-6)


def test_only_tracks_are_lost_and_fields_stay_with_their_particles(jets):
    varied = vary(jets, lost_tracks=0.25)
    was, now = jets.fields["charge"], varied.fields["charge"]
    assert (now == 0).sum() == (was == 0).sum()
    assert (now != 0).sum() / (was != 0).sum() == pytest.approx(0.75, abs=0.02)
    assert by_tag(varied).equals(by_tag(jets).loc[varied.fields["tag"]])
    unknown = vary(jets.with_fields(None), lost_tracks=0.5)
    assert unknown.counts.mean() / SLOTS == pytest.approx(1 - 0.6 * 0.5, abs=0.02)


def test_a_jet_of_tracks_keeps_its_hardest_and_an_empty_one_stays_empty():
    few = Jets.from_flat([[10, 0, 0], [30, 0.1, 0]], [2, 0], fields={"charge": [1, 1]})
    assert vary(few, lost_tracks=1).particles[:, 0].tolist() == [30]
    assert vary(few, pileup=30).counts[1] == 0
    assert len(vary(few[:0], pileup=30, lost_tracks=0.1)) == 0


def test_angles_are_smeared_across_the_seam(jets):
    varied = vary(jets, angular_smearing=0.02)
    shifts = by_tag(varied) - by_tag(jets)
    assert not shifts["pt"].any()
    assert shifts["eta"].std() == pytest.approx(0.02, rel=0.03)
    assert np.sin(shifts["phi"]).std() == pytest.approx(0.02, rel=0.03)
    assert np.abs(varied.particles[:, 2]).max() <= np.pi


def test_pileup_is_neutral_soft_and_even_within_the_radius(jets):
    varied = vary(jets, pileup=12)
    added = np.isnan(varied.fields["tag"])
    assert added.sum() / N == pytest.approx(12, abs=0.5)
    assert not varied.fields["charge"][added].any()
    assert set(varied.fields["type"][added]) == {22, 130}
    pt, eta, phi, _ = varied.particles[added].T
    assert pt.mean() == pytest.approx(1, abs=0.03)
    axis = observables(jets).iloc[np.repeat(np.arange(N), varied.counts)[added]]
    distance = np.hypot(eta - axis["eta"], np.angle(np.exp(1j * (phi - axis["phi"]))))
    assert distance.max() <= 0.4
    assert (distance < 0.2).mean() == pytest.approx(0.25, abs=0.02)


def test_the_seed_decides_and_each_change_has_its_own_draws(jets):
    first, again, other = (vary(jets, lost_tracks=0.2, random_state=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.particles, again.particles)
    assert not np.array_equal(first.counts, other.counts)
    assert np.array_equal(
        vary(jets, lost_tracks=0.2, angular_smearing=0.1, random_state=1).counts, first.counts
    )


@pytest.mark.parametrize(
    "change", [{"energy_scale": 0}, {"lost_tracks": 5}, {"pileup": 1e9}, {"angular_smearing": [1, 2]}]
)
def test_absurd_changes_are_refused_by_name(jets, change):
    with pytest.raises(JetlensError, match=next(iter(change))):
        vary(jets, **change)
