"""From jets to the aligned clouds that the EMD is measured on (section 4.3 of arXiv:2208.05484)."""

import numpy as np

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets

ROTATIONS = ("principal", "two_hardest")


def preprocess(jets: Jets, n_particles: int = 16, rotation: str = "principal") -> np.ndarray:
    """(n, n_particles, 3) weight, eta, phi of the hardest constituents, with weights that sum to 1.

    The cloud is centred on its pT-weighted axis and turned so that its principal axis, or the line
    through its two hardest particles, is vertical. It is then reflected so that the first quadrant holds
    the most pT.

    >>> preprocess(Jets.from_padded([[[30, 1.0, 3.0], [10, 1.4, 3.0]]]), 2).round(6) + 0
    array([[[ 0.75,  0.  ,  0.1 ],
            [ 0.25,  0.  , -0.3 ]]])
    """
    if rotation not in ROTATIONS:
        raise JetlensError(f"Unknown rotation {rotation!r}. Choose from {', '.join(ROTATIONS)}.")
    unusable = np.count_nonzero((jets.counts == 0) | ~jets.finite)
    if unusable:
        raise JetlensError(
            f"{unusable} jets have no constituents, a negative pT or a non-finite value. "
            "Pass jets[(jets.counts > 0) & jets.finite]."
        )
    jets.warn_if_truncated(f"a cloud of their {n_particles} hardest is incomplete", n_particles)
    pt, eta, phi = np.moveaxis(jets.to_padded(n_particles), 2, 0)
    weight = pt / pt.sum(axis=1, keepdims=True)
    # A particle is the complex number eta + i phi, which makes a rotation a product.
    z = eta + 1j * ((phi - phi[:, :1] + np.pi) % (2 * np.pi) - np.pi)
    z = np.where(weight > 0, z - (weight * z).sum(axis=1, keepdims=True), 0)
    if rotation == "principal":
        angle = np.angle((weight * z * z).sum(axis=1)) / 2
    else:
        angle = np.angle(z[:, 0] - z[:, 1])
    z = z * np.exp(1j * (np.pi / 2 - angle))[:, None]
    return np.stack([weight, *_reflect(weight, z.real, z.imag)], axis=2)


def _reflect(weight: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A particle on an axis is shared between its two sides, so that rounding cannot decide the flip.
    right, up = (np.clip(0.5 + value * 1e4, 0, 1) for value in (x, y))
    signs = np.array([[1, 1], [-1, 1], [1, -1], [-1, -1]])
    quadrants = [right * up, (1 - right) * up, right * (1 - up), (1 - right) * (1 - up)]
    chosen = signs[np.argmax([(weight * share).sum(axis=1) for share in quadrants], axis=0)]
    return x * chosen[:, :1], y * chosen[:, 1:]
