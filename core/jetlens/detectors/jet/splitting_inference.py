"""The network of the detector `wide`, run without torch once it is trained."""

from collections.abc import Mapping

import numpy as np

from jetlens.compiled import loop
from jetlens.detectors.jet.splittings import SPLITTING
from jetlens.embedding.inference import Perceptron, pooled
from jetlens.embedding.layers import RELU, SILU, Layer, misfit
from jetlens.errors import JetlensError

LEADING = 6  # the splittings that the head reads directly
POOLED_SCALE = 8.0  # brings a sum over the splittings near 1
_PER_SPLITTING = len(SPLITTING) + 1


class TrainedNetwork:
    """What `SplittingNetwork` computes with these weights, from the same rows.

    That output is the first column of the result. The `directions` further columns are the last-but-one
    hidden layer along the directions to which the output is most sensitive.
    """

    def __init__(self, weights: Mapping[str, np.ndarray], n_observables: int, directions: int = 0):
        self._n_observables = n_observables
        self._splitting = Perceptron(weights, "splitting.0", RELU, RELU)
        n_rounds = sum(name.startswith("rounds.") and name.endswith(".bias") for name in weights)
        self._rounds = [Layer.stored(weights, f"rounds.{at}") for at in range(n_rounds)]
        self._jet = Perceptron(weights, "jet", SILU)
        if len(self._jet.layers) < 3 or self._jet.layers[-1].matrix.shape != (1, self._jet.layers[-2].width):
            raise misfit()
        self._directions = _leading_directions(self._jet.layers[-2], self._jet.layers[-1], directions)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        count = (rows.shape[1] - self._n_observables) // (_PER_SPLITTING + 1)
        splittings = rows[:, self._n_observables : -count].reshape(-1, _PER_SPLITTING)
        places = rows[:, -count:].astype(np.intp)
        parents = np.where(places < 0, -1, places + count * np.arange(len(rows))[:, None]).ravel()
        state = np.ascontiguousarray(self._splitting(splittings))
        for layer in self._rounds:
            if layer.width != state.shape[1]:
                raise misfit()
            joined = np.zeros((len(state), 3, layer.width), np.float32)
            _join_relatives(state, parents, joined)
            state += layer(joined.reshape(-1, 3 * layer.width), RELU)
        summed = pooled(splittings[:, -1].reshape(-1, count), state) / POOLED_SCALE
        direct = rows[:, : self._n_observables + LEADING * _PER_SPLITTING]
        hidden = self._jet(np.hstack([summed, direct]), slice(-2))
        return np.hstack([self._jet(hidden, slice(-2, None)), self._directions(hidden)])


def _leading_directions(last_hidden: Layer, output: Layer, count: int) -> Layer:
    """Projects on the singular vectors of a layer whose units are weighted as the output weighs them."""
    if not isinstance(count, int | np.integer) or not 0 <= count <= min(last_hidden.matrix.shape):
        raise JetlensError(f"count must be from 0 to {min(last_hidden.matrix.shape)}, not {count!r}.")
    vectors = np.linalg.svd(last_hidden.matrix.T.astype(float) * np.abs(output.matrix[0])).U[:, :count]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return Layer((vectors * signs).T, np.zeros(count))


@loop()
def _join_relatives(state: np.ndarray, parents: np.ndarray, joined: np.ndarray) -> None:
    """Fill `joined` with each row of `state`, then its parent's, then the sum of its children's."""
    n, width = state.shape
    for row in range(n):
        parent = parents[row]
        for unit in range(width):
            joined[row, 0, unit] = state[row, unit]
        if parent >= 0:
            for unit in range(width):
                joined[row, 1, unit] = state[parent, unit]
            for unit in range(width):
                joined[parent, 2, unit] += state[row, unit]
