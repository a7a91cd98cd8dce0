"""The network of the detector `wide`."""

import torch
from torch import Tensor, nn

from jetlens.embedding.networks import perceptron

_LEADING = 6
_POOLED_SCALE = 8.0  # brings a sum over the splittings near 1


class SplittingNetwork(nn.Module):
    """A deep set over a jet's splittings. Its head also reads the few of highest kT, and the observables.

    A jet is one row: its observables and then its splittings, all standardised. The last value of each
    splitting is 1, and padding is all 0.
    """

    def __init__(self, n_observables: int, per_splitting: int, width: int):
        super().__init__()
        self._n_observables, self._per_splitting = n_observables, per_splitting
        self._n_direct = n_observables + _LEADING * per_splitting
        self.splitting = nn.Sequential(perceptron([per_splitting, width, width], nn.ReLU), nn.ReLU())
        self.jet = perceptron([width + self._n_direct, 2 * width, 2 * width, 2 * width, 1])

    def forward(self, rows: Tensor) -> Tensor:
        splittings = rows[:, self._n_observables :].unflatten(1, (-1, self._per_splitting))
        pooled = (splittings[:, None, :, -1] @ self.splitting(splittings))[:, 0] / _POOLED_SCALE
        return self.jet(torch.cat([pooled, rows[:, : self._n_direct]], dim=1))[:, 0]
