"""Where the particles, and so the padding, lie in an argument of a network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Layout:
    """`axes` run over the particles, once each jet's values have the shape `unfolded`, if there is one.

    An image or a list of jet features has no such axes. `is_known` is False if nothing could be found out.
    """

    axes: tuple[int, ...] = ()
    unfolded: tuple[int, int] | None = None
    is_known: bool = True

    def unfold(self, values: np.ndarray) -> np.ndarray:
        return values if self.unfolded is None else values.reshape(len(values), *self.unfolded)

    def present(self, mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """For each value of an unfolded argument of this shape, whether it belongs to real particles."""
        present = np.ones(shape, bool)
        for axis in self.axes:
            slots = np.pad(mask, ((0, 0), (0, max(shape[axis] - mask.shape[1], 0))))[:, : shape[axis]]
            present &= np.expand_dims(slots, [other for other in range(1, len(shape)) if other != axis])
        return present

    def by_particle(self, values: np.ndarray) -> np.ndarray:
        """An unfolded argument with one axis of particles, in the shape (jets, particles, features)."""
        turned = np.moveaxis(values, self.axes[0], 1)
        return turned.reshape(*turned.shape[:2], -1)

    def features_last(self, values: np.ndarray) -> np.ndarray:
        """An argument with its features along the last axis, or as one if they cannot be told apart."""
        if len(self.axes) == 1:
            return self.by_particle(self.unfold(values))
        return values if values.ndim == 2 and self.is_known else values[..., None]

    def trimmed(self, values: np.ndarray, width: int) -> np.ndarray:
        return values[tuple(slice(width if axis in self.axes else None) for axis in range(values.ndim))]


def discover(compute: Callable[[int], np.ndarray], shape: tuple[int, ...], particles: int) -> Layout:
    """The layout of what a user's function gives, from which of its axes grow with the number of particles.

    `compute(width)` calls it on jets of at most two particles, padded to that width. `shape` is what it gives
    at the network's own width, `particles`. A shape alone cannot tell 32 particles from 32 pixels.
    """
    try:
        narrow, wide = compute(2), compute(3)
    except Exception:  # It may be written for one width only, and fail in any way at another.
        axes = tuple(axis for axis in range(1, len(shape)) if shape[axis] == particles)
        return Layout(axes, is_known=len(axes) == 1)
    if not narrow.ndim == wide.ndim == len(shape):
        return Layout(is_known=False)
    axes = tuple(axis for axis in range(1, wide.ndim) if narrow.shape[axis] != wide.shape[axis])
    if all((narrow.shape[axis], wide.shape[axis]) == (2, 3) for axis in axes):
        return Layout(axes)
    count = wide.shape[1] - narrow.shape[1]
    if wide.ndim == 2 and count > 0 and wide.shape[1] == 3 * count and shape[1] % count == 0:
        for flattened in (Layout((1,), (-1, count)), Layout((2,), (count, -1))):
            if np.allclose(flattened.trimmed(flattened.unfold(wide), 2), flattened.unfold(narrow)):
                return flattened
    return Layout(is_known=False)
