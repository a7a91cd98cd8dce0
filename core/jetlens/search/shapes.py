"""The ways in which a background may depart from a simple curve, and the shape of a signal.

A place on the mass axis is measured from the window's centre, in widths of the window. Each function gives a
column for each shape, with a row for each bin.
"""

import numpy as np
from scipy.special import expit, ndtr

_BEND_LENGTH = 1.0
_LEAST_VARIANCE = 1e-5
_SOFTNESS = (0.04, 0.1, 0.25)


def centres_of(edges: np.ndarray) -> np.ndarray:
    return (edges[:-1] + edges[1:]) / 2


def polynomials(edges: np.ndarray, degree: int) -> np.ndarray:
    """Those of degree 1 and up, which run between -1 and 1."""
    return np.polynomial.legendre.legvander(np.interp(centres_of(edges), edges[[0, -1]], [-1, 1]), degree)[
        :, 1:
    ]


def bends(edges: np.ndarray) -> np.ndarray:
    """The modes of a random smooth curve, which stays much the same over one width of the window.

    They are those of a Gaussian process with a squared-exponential kernel. It is scaled so that the
    coefficient of the curve's quadratic term has a standard deviation of 1 everywhere.
    """
    centres = centres_of(edges) / _BEND_LENGTH
    variances, modes = np.linalg.eigh(np.exp(-0.5 * (centres[:, None] - centres) ** 2))
    kept = np.flatnonzero(variances > _LEAST_VARIANCE * len(centres))[::-1]
    return modes[:, kept] * np.sqrt(variances[kept]) * 2 * _BEND_LENGTH**2 / np.sqrt(3)


def steps(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A step of height 1 at each inner edge and in the middle of each bin, and the places of those steps."""
    places = np.concatenate([edges[1:-1], centres_of(edges)])
    return np.clip((places - edges[:-1, None]) / np.maximum(np.diff(edges), 1e-12)[:, None], 0, 1), places


def turn_ons(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The logarithms of efficiencies that rise to a plateau, and where each begins and ends to bend."""
    below = edges - centres_of(edges)[:, None]
    shapes, reaches = [np.maximum(below, 0) ** 2], [0.0]
    for softness in _SOFTNESS:
        shapes += [softness * np.logaddexp(0, below / softness), expit(below / softness)]
        reaches += [2 * softness] * 2
    reach, places = np.repeat(reaches, len(edges)), np.tile(edges, len(reaches))
    return np.hstack(shapes), places - reach, places + reach


def peaks(edges: np.ndarray, places: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    """The share of a Gaussian peak at each of the places that falls in each bin."""
    return np.diff(ndtr((edges[:, None] - places) / width), axis=0)
