"""Particle fields stay with their particle, whatever is done to the jets."""

import numpy as np
import pytest

from jetlens import JetlensError, Jets
from jetlens.jets.clustering import cluster
from jetlens.jets.fields import from_pdg_ids


@pytest.fixture
def marked():
    """Unsorted jets with padding and ties in pT, whose field `mark` repeats each particle's eta."""
    rng = np.random.default_rng(0)
    padded = rng.normal(0, 0.7, (30, 40, 3)).astype(np.float32)
    padded[..., 0] = 10 * rng.integers(0, 6, (30, 40))
    return Jets.from_padded(padded, fields={"mark": padded[..., 1]})


@pytest.mark.parametrize(
    "change",
    [
        lambda jets: jets,
        lambda jets: jets[[7, 2, 2]],
        lambda jets: jets.truncated(5),
        lambda jets: jets.assign(event=1),
        lambda jets: Jets.concatenate([jets[20:], jets[:3]]),
        lambda jets: cluster(jets, 0.4),
    ],
)
def test_a_field_follows_its_particle(marked, change):
    jets = change(marked)
    assert len(jets.particles) > 50
    np.testing.assert_array_equal(jets.fields["mark"], jets.particles[:, 1])
    np.testing.assert_array_equal(jets.pad(jets.fields["mark"], 9), jets.to_padded(9)[..., 1])
    assert jets.to_awkward().mark.tolist() == jets.to_awkward()["eta"].tolist()


def test_what_a_part_lacks_is_a_gap(marked):
    both = Jets.concatenate([Jets.from_padded([[[5, 0, 0]]]), marked[:1].with_radius(1.0)])
    assert np.isnan(both.fields["mark"]).tolist() == [True] + [False] * marked.counts[0]
    np.testing.assert_array_equal(both.radius, [np.nan, 1.0])


def test_masked_values_do_not_become_numbers():
    padded = np.ma.masked_equal([[[5, 1, 1], [-9, 1, 1]], [[5, -9, 1], [4, 1, 1]]], -9)
    jets = Jets.from_padded(padded, fields={"charge": np.ma.masked_equal([[1, 1], [1, -9]], -9)})
    assert jets.counts.tolist() == [1, 2]
    assert jets.finite.tolist() == [True, False]
    np.testing.assert_array_equal(jets.fields["charge"], [1, 1, np.nan])


@pytest.mark.parametrize("fields", [{"charge": [1, 2]}, {"charge": ["plus"]}, {"pt": [1]}])
def test_a_field_that_does_not_fit_is_refused(fields):
    with pytest.raises(JetlensError, match=next(iter(fields))):
        Jets.from_flat([[5, 0, 0]], [1], fields=fields)


def test_charge_and_type_follow_the_pdg_tables():
    charges = {211: 1, 321: 1, 130: 0, 310: 0, 111: 0, 411: 1, 421: 0, 431: 1, 521: 1, 511: 0, 541: 1}
    charges |= {2212: 1, 2112: 0, 3122: 0, 3112: -1, 3222: 1, 3312: -1, 3334: -1, 2224: 2, 1000020040: 2}
    for sign in (1, -1):
        fields = from_pdg_ids(sign * np.array(list(charges)))
        assert fields["charge"].tolist() == [sign * charge for charge in charges.values()]
        assert fields["type"].tolist() == [211 if charge else 130 for charge in charges.values()]
    np.testing.assert_array_equal(from_pdg_ids([12, 15, np.nan])["type"], [0, 0, np.nan])
