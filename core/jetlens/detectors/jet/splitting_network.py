"""The network of the detector `wide`, as it is trained."""

import torch
from torch import Tensor, nn

from jetlens.detectors.jet.splitting_inference import LEADING, POOLED_SCALE
from jetlens.embedding.networks import perceptron


class SplittingNetwork(nn.Module):
    """A network on a jet's tree of splittings. Its head also reads the few of highest kT, and observables.

    In each of the `rounds`, a splitting hears from its parent and its children. A jet is one row: its
    observables, then its splittings, all standardised, and then the place of each one's parent. The last
    value of each splitting is 1, and padding is all 0.
    """

    def __init__(self, n_observables: int, per_splitting: int, width: int, rounds: int):
        super().__init__()
        self._n_observables, self._per_splitting = n_observables, per_splitting
        self._n_direct = n_observables + LEADING * per_splitting
        self.splitting = nn.Sequential(perceptron([per_splitting, width, width], nn.ReLU), nn.ReLU())
        self.rounds = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(rounds))
        self.jet = perceptron([width + self._n_direct, 2 * width, 2 * width, 2 * width, 1])

    def forward(self, rows: Tensor) -> Tensor:
        count = (rows.shape[1] - self._n_observables) // (self._per_splitting + 1)
        splittings = rows[:, self._n_observables : -count].unflatten(1, (count, self._per_splitting))
        is_parent = (rows[:, -count:, None] == torch.arange(count)).float()
        state = self.splitting(splittings)
        for layer in self.rounds:
            state = state + layer(torch.cat([state, is_parent @ state, is_parent.mT @ state], dim=2)).relu()
        pooled = (splittings[:, None, :, -1] @ state)[:, 0] / POOLED_SCALE
        return self.jet(torch.cat([pooled, rows[:, : self._n_direct]], dim=1))[:, 0]
