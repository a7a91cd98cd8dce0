"""The likelihood of a binned spectrum, which hunts and limits share.

The mean of a bin is  exposure * exp(level + shapes @ nuisances) + signal.  The level is free, and each
nuisance has a unit Gaussian constraint. So the size of a shape says how far the background may move that way.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import xlogy

_MOST_STEPS = 40
_MOST_HALVINGS = 20
_TOLERANCE = 1e-4  # in deviance
_FREE = 1e-6  # the precision of a free parameter, which keeps a fit to no events finite
_MOST_EXPONENT = 60


@dataclass(frozen=True, eq=False)
class Model:
    """`shapes` has a row for each bin, and every `exposure` is positive."""

    exposure: np.ndarray
    shapes: np.ndarray

    def with_shape(self, shape: np.ndarray) -> "Model":
        return replace(self, shapes=np.column_stack([self.shapes, shape]))

    def among(self, bins: np.ndarray) -> "Model":
        return Model(self.exposure[bins], self.shapes[bins])

    @property
    def basis(self) -> np.ndarray:
        return np.column_stack([np.ones(len(self.exposure)), self.shapes])

    @property
    def precisions(self) -> np.ndarray:
        return np.append(_FREE, np.ones(self.shapes.shape[1]))


@dataclass(frozen=True, eq=False)
class Fit:
    """`deviance` is -2 ln of the likelihood over a perfect fit's. `values` are the level and nuisances."""

    model: Model
    values: np.ndarray
    background: np.ndarray
    strength: float
    deviance: float

    def covariance(self, signal: np.ndarray | None = None) -> np.ndarray:
        """That of `values`, with the strength of any `signal` free."""
        slopes, precisions = self.model.basis * self.background[:, None], self.model.precisions
        means = self.background
        if signal is not None:
            slopes, precisions = np.column_stack([slopes, signal]), np.append(precisions, 1e-18)
            means = means + self.strength * signal
        count = len(self.values)
        return np.linalg.inv(slopes.T / means @ slopes + np.diag(precisions))[:count, :count]

    def pulls(self, counts: np.ndarray, shapes: np.ndarray, precision: float = 0.0) -> np.ndarray:
        """For each column of further `shapes`, how many standard deviations the counts ask for, roughly."""
        # A shape that the model nearly has already needs the projection itself, or rounding decides.
        roots, precisions = np.sqrt(self.background)[:, None], self.model.precisions
        known = np.linalg.qr(np.vstack([roots * self.model.basis, np.diag(np.sqrt(precisions))]))[0]
        new = np.vstack([roots * shapes, np.zeros((len(precisions), shapes.shape[1]))])
        new -= known @ (known.T @ new)
        residuals = np.append((counts - self.background) / roots[:, 0], -np.sqrt(precisions) * self.values)
        return residuals @ new / np.sqrt(np.sum(new**2, axis=0) + precision + 1e-18)


def fit(
    model: Model,
    counts: np.ndarray,
    signal: np.ndarray | None = None,
    strength: float | None = None,
    start: Fit | None = None,
) -> Fit:
    """The most likely background, beside `strength` times `signal`. With None, that is fitted, from 0 up.

    `start` is a fit of this model, or of one that lacks its last shapes.

    >>> flat, peak = Model(np.ones(3), np.empty((3, 0))), np.array([0.0, 1.0, 0.0])
    >>> found = fit(flat, np.array([100, 150, 100]), peak)
    >>> found.background.round().tolist(), round(found.strength)
    ([100.0, 100.0, 100.0], 50)
    """
    basis, is_free = model.basis, signal is not None and strength is None
    template = np.zeros(len(counts)) if signal is None else signal
    precisions = np.append(model.precisions, 0.0)
    saturated = np.sum(xlogy(counts, counts) - counts)
    scale = model.exposure * max(counts.sum(), 1) / model.exposure.sum()

    def evaluated(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        background = scale * np.exp(np.clip(basis @ point[:-1], -_MOST_EXPONENT, _MOST_EXPONENT))
        means = background + point[-1] * template
        return (
            background,
            means,
            2 * (saturated + means.sum() - counts @ np.log(means)) + precisions @ point**2,
        )

    point = np.append(np.zeros(basis.shape[1]), strength or 0.0)
    if start is not None:
        point[: len(start.values)] = start.values
    background, means, deviance = evaluated(point)
    for _ in range(_MOST_STEPS):
        slopes = np.column_stack([basis * background[:, None], template])
        gradient = (counts / means - 1) @ slopes - precisions * point
        # The observed count steadies the step where a bin holds far more than the model gives it.
        information = slopes.T * (np.maximum(counts, means) / means**2) @ slopes + np.diag(precisions)
        step = np.zeros(len(point))
        if is_free:
            step = np.linalg.lstsq(information, gradient, rcond=1e-14)[0]
        if not is_free or (point[-1] <= 0 and step[-1] <= 0):
            step[:-1], step[-1] = np.linalg.solve(information[:-1, :-1], gradient[:-1]), 0
        if gradient @ step < _TOLERANCE:
            break
        for _ in range(_MOST_HALVINGS):
            moved = point + step
            moved[-1] = max(moved[-1], 0)
            trial = evaluated(moved)
            if trial[2] < deviance:
                point, (background, means, deviance) = moved, trial
                break
            step /= 2
        else:
            break
    return Fit(model, point[:-1], background, float(point[-1]), float(deviance))
