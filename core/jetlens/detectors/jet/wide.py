"""The reference for breadth: a classifier that is trained to keep every kind of jet, at every mass."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from jetlens.detectors.jet.flattening import fit_flattening, flatten
from jetlens.detectors.jet.interface import JetDetector, JetFeatures
from jetlens.detectors.jet.splittings import SPLITTING, splittings
from jetlens.detectors.jet.trees import SUBSTRUCTURE
from jetlens.embedding.embedder import forward_in_batches
from jetlens.kinds.catalogue import Kinds

if TYPE_CHECKING:
    from torch import nn

_PARTICLES = 32
_TRUNCATED_SHARE = 0.35  # of the jets in a batch, which are shown as if they had only those particles
_MASS, _COUNT = map(SUBSTRUCTURE.index, ("mass", "n_constituents"))
_BATCH = 256
_SCORED_AT_ONCE = 8192
_MASS_BINS = 30
_MOST_WEIGHT = 8.0  # in units of the mean, so that a few rare jets cannot steer the training


class Wide(JetDetector):
    """A supervised network, flat in mass, on a jet's observables and the splittings of its hardest particles.

    In training each kind of signal jet counts equally, and the background is weighted to the signal's mass
    spectrum. The score says how many standard deviations the network's output lies above that of the
    training background at the same m/pT, so 1.28 keeps a tenth of that background at any mass.

    It reads the 32 hardest particles, so a compact atlas, which has the observables of the whole jets,
    gives it all that it needs. It also learns jets that have lost all their other particles.
    """

    supervised = True

    def __init__(self, width: int = 48, epochs: int = 12, learning_rate: float = 6e-3, random_state: int = 0):
        self.width = width
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _network(self) -> "nn.Module":
        from jetlens.detectors.jet.splitting_network import SplittingNetwork

        return SplittingNetwork(len(SUBSTRUCTURE) + 1, len(SPLITTING) + 1, self.width)

    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]:
        import torch
        from torch.nn.functional import binary_cross_entropy_with_logits

        jets = features.jets.with_truncation(None)
        whole = features.logarithms(SUBSTRUCTURE)
        cut = JetFeatures(jets.truncated(_PARTICLES)).logarithms(SUBSTRUCTURE)
        values, masses = splittings(features.jets, _PARTICLES), whole[:, _MASS]
        scales = _scales("observable", whole) | _scales("splitting", values[values[..., 0] != 0])
        inputs, cut_inputs = _rows(whole, values, scales), _rows(cut, values[:, :0], scales)
        weights = _balanced(Kinds.load().assign(jets), masses, is_signal)
        labels = is_signal.astype(np.float32)

        random = np.random.default_rng(self.random_state)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.random_state)
            network = self._network()
        per_epoch = -(-len(inputs) // _BATCH)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.learning_rate, self.epochs * per_epoch)
        for _ in range(self.epochs):
            for rows in np.array_split(random.permutation(len(inputs)), per_epoch):
                batch, n_cut = inputs[rows], int(_TRUNCATED_SHARE * len(rows))
                batch[:n_cut, : cut_inputs.shape[1]] = cut_inputs[rows[:n_cut]]
                given, truth, weight = map(torch.from_numpy, (batch, labels[rows], weights[rows]))
                optimiser.zero_grad()
                binary_cross_entropy_with_logits(network(given), truth, weight).backward()
                optimiser.step()
                schedule.step()

        with torch.inference_mode():
            outputs = forward_in_batches(network, inputs[~is_signal]).numpy()
        learned = {name: value.numpy() for name, value in network.state_dict().items()}
        return learned | scales | fit_flattening(outputs, masses[~is_signal])

    def _score(self, features: JetFeatures) -> np.ndarray:
        import torch

        with torch.device("meta"):
            network = self._network()
        learned = {name: torch.tensor(self.arrays_[name]) for name in network.state_dict()}
        network.load_state_dict(learned, assign=True)
        whole, outputs = features.logarithms(SUBSTRUCTURE), []
        for start in range(0, len(features), _SCORED_AT_ONCE):
            part = slice(start, start + _SCORED_AT_ONCE)
            inputs = _rows(whole[part], splittings(features.jets[part], _PARTICLES), self.arrays_)
            with torch.inference_mode():
                outputs.append(forward_in_batches(network, inputs).numpy())
        return flatten(np.concatenate(outputs), whole[:, _MASS], self.arrays_)


def _scales(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}_centre": table.mean(axis=0), f"{name}_spread": table.std(axis=0) + 0.1}


def _rows(table: np.ndarray, values: np.ndarray, scales: Mapping[str, np.ndarray]) -> np.ndarray:
    """The network's input, from the jets' observables and splittings."""
    may_be_cut = np.isclose(table[:, _COUNT], np.log(_PARTICLES), atol=1e-3)
    present = values[..., :1] != 0
    values = (values - scales["splitting_centre"]) / scales["splitting_spread"] * present
    values = np.concatenate([values, present], axis=2).reshape(len(table), -1)
    table = (table - scales["observable_centre"]) / scales["observable_spread"]
    return np.concatenate([table, may_be_cut[:, None], values], axis=1, dtype=np.float32)


def _balanced(kinds: np.ndarray, masses: np.ndarray, is_signal: np.ndarray) -> np.ndarray:
    """Weights that give every kind of signal the same total, and the background the signal's masses."""
    weights = np.ones(len(kinds), np.float32)
    weights[is_signal] = _half(1 / np.bincount(kinds[is_signal])[kinds[is_signal]], len(kinds))
    bins = np.digitize(masses, np.quantile(masses, np.linspace(0, 1, _MASS_BINS + 1)[1:-1]))
    signal = np.bincount(bins[is_signal], weights[is_signal], _MASS_BINS)
    background = np.bincount(bins[~is_signal], minlength=_MASS_BINS)
    weights[~is_signal] = _half(((signal + 1) / (background + 1))[bins[~is_signal]], len(kinds))
    return weights


def _half(weights: np.ndarray, total: float) -> np.ndarray:
    """The weights, capped and then scaled to half of the total."""
    capped = np.minimum(weights, _MOST_WEIGHT * weights.mean())
    return capped * total / 2 / capped.sum()
