import numpy as np
import pytest
from synthetic import synthetic_jets

import jetlens as jl
from jetlens.jets.preprocess import ROTATIONS, preprocess

JETS = synthetic_jets(100)


def test_the_container_forgets_order_padding_and_turns_of_phi():
    padded = np.pad(JETS.to_padded(), ((0, 0), (3, 2), (0, 0)))
    padded[..., 2] += 4 * np.pi
    again = jl.Jets.from_padded(np.random.default_rng(0).permutation(padded, axis=1))
    np.testing.assert_array_equal(again.offsets, JETS.offsets)
    np.testing.assert_allclose(again.particles, JETS.particles, atol=1e-12)
    np.testing.assert_array_equal(JETS[[7, 2]].constituents(0), JETS.constituents(7))
    tied = [[5, 0.1, 0], [5, -0.1, 0.2], [5, -0.1, 0]]
    np.testing.assert_array_equal(jl.Jets.from_padded([tied]).to_padded()[0], tied[::-1])


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_clouds_are_normalised_centred_and_reflected(rotation):
    weight, x, y = np.moveaxis(preprocess(JETS, rotation=rotation), 2, 0)
    hardest = JETS.to_padded(16)[..., 0]
    np.testing.assert_allclose(weight, hardest / hardest.sum(1, keepdims=True))
    np.testing.assert_allclose([(weight * x).sum(1), (weight * y).sum(1)], 0, atol=1e-12)
    quadrants = [(weight * (sx * x > 0) * (sy * y > 0)).sum(1) for sx in (1, -1) for sy in (1, -1)]
    assert (np.argmax(quadrants, axis=0) == 0).mean() > 0.97  # a particle within 1e-4 of an axis is shared
    if rotation == "principal":
        np.testing.assert_allclose((weight * x * y).sum(1), 0, atol=1e-12)
        assert ((weight * y * y).sum(1) >= (weight * x * x).sum(1)).all()
    else:
        np.testing.assert_allclose(x[:, 0], x[:, 1], atol=1e-12)


@pytest.mark.parametrize("rotation", ROTATIONS)
@pytest.mark.parametrize("particles", [1, 2, 3, 24])
def test_clouds_do_not_depend_on_the_jets_place_or_orientation(rotation, particles):
    padded = JETS.to_padded(particles)
    offset = padded[..., 1:] - padded[:, :1, 1:]
    z = (offset[..., 0] + 1j * ((offset[..., 1] + np.pi) % (2 * np.pi) - np.pi)).conj() * np.exp(0.7j)
    moved = np.dstack([3 * padded[..., 0], z.real + 1, z.imag + np.pi])
    expected = preprocess(jl.Jets.from_padded(padded), rotation=rotation)
    np.testing.assert_allclose(preprocess(jl.Jets.from_padded(moved), rotation=rotation), expected, atol=1e-9)


@pytest.mark.parametrize("particle", [[0, 0, 0], [5, np.nan, 0], [-5, 0, 0], [np.inf, 0, 0]])
def test_unusable_jets_are_counted(particle):
    with pytest.raises(jl.JetlensError, match="1 jets have no constituents"):
        preprocess(jl.Jets.from_padded([[particle], [[5, 0, 0]]]))
