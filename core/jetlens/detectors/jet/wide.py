"""The reference for breadth: a classifier that is trained to keep every kind of jet, at every mass."""

from collections.abc import Mapping

import numpy as np

from jetlens.detectors.jet.features import JetFeatures
from jetlens.detectors.jet.flattening import FLAT_IN, fit_flattening, flatten
from jetlens.detectors.jet.interface import JetDetector, as_features
from jetlens.detectors.jet.splitting_inference import TrainedNetwork
from jetlens.detectors.jet.splittings import SPLITTING, splittings
from jetlens.detectors.jet.trees import SUBSTRUCTURE
from jetlens.embedding.inference import in_batches
from jetlens.jets.container import Jets
from jetlens.kinds.catalogue import Kinds

_OBSERVABLES = (*SUBSTRUCTURE, "pt")
_MASS, _GROOMED, _COUNT, _PT = map(_OBSERVABLES.index, ("mass", "softdrop_mass", "n_constituents", "pt"))
_PARTICLES = 32
_TRUNCATED_SHARE = 0.1  # of the jets in a batch, which are shown as if they had only those particles
_BATCH = 256
_SCORED_AT_ONCE, _RUN_AT_ONCE = 8160, 48
_MASS_BINS, _GROOMED_BINS = 20, 4
_MOST_WEIGHT = 8.0  # in units of the mean, so that a few rare jets cannot steer the training


class Wide(JetDetector):
    """A supervised network on a jet's observables and the splittings of its hardest particles.

    In training each kind of signal jet counts equally, and the background is weighted to the signal's plain
    and groomed masses. The score says how many standard deviations the network's output lies above that of
    the training background at the same masses and pT, so 1.28 keeps a tenth of that background anywhere.

    It reads the 32 hardest particles, so a compact atlas, which has the observables of the whole jets,
    gives it all that it needs. It also learns jets that have lost all their other particles.

    width          The number of values that describe a splitting inside the network.
    rounds         How often the splittings pass what they know to their parents and children.
    epochs         The length of the training, in units of the number of jets.
    learning_rate  The highest rate of the training's one cycle.
    random_state   The seed.

    >>> import jetlens as jl
    >>> jl.detectors.load("wide").score_samples(jl.Atlas.open("probes").jets([0, 1])).shape
    (2,)
    """

    supervised = True

    def __init__(
        self,
        width: int = 48,
        epochs: int = 12,
        learning_rate: float = 6e-3,
        random_state: int = 0,
        rounds: int = 2,
    ):
        self.width = width
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.rounds = rounds

    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]:
        import torch
        from torch.nn.functional import binary_cross_entropy_with_logits

        from jetlens.detectors.jet.splitting_network import SplittingNetwork

        jets = features.jets.with_truncation(None)
        whole = features.logarithms(_OBSERVABLES)
        cut = JetFeatures(jets.truncated(_PARTICLES)).logarithms(_OBSERVABLES)
        values, parents = splittings(features.jets, _PARTICLES)
        scales = _scales("observable", whole) | _scales("splitting", values[values[..., 0] != 0])
        scales["pt_range"] = np.quantile(whole[:, _PT], [0, 1])
        inputs, cut_inputs = _rows(whole, values, parents, scales), _observed(cut, scales)
        # A jet gets half of its weight by being shown more often, which wastes less time on those of little.
        root = np.sqrt(_balanced(jets, whole, is_signal))
        weights, labels = (root / root.mean()).astype(np.float32), is_signal.astype(np.float32)

        random = np.random.default_rng(self.random_state)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.random_state)
            network = SplittingNetwork(len(_OBSERVABLES) + 1, len(SPLITTING) + 1, self.width, self.rounds)
        per_epoch = -(-len(inputs) // _BATCH)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.learning_rate, self.epochs * per_epoch)
        for _ in range(self.epochs):
            shown = np.repeat(np.arange(len(inputs)), (weights + random.random(len(inputs))).astype(int))
            for rows in np.array_split(random.permutation(shown), per_epoch):
                batch, n_cut = inputs[rows], int(_TRUNCATED_SHARE * len(rows))
                batch[:n_cut, : cut_inputs.shape[1]] = cut_inputs[rows[:n_cut]]
                given, truth, weight = map(torch.from_numpy, (batch, labels[rows], weights[rows]))
                optimiser.zero_grad()
                binary_cross_entropy_with_logits(network(given), truth, weight).backward()
                optimiser.step()
                schedule.step()

        learned = {name: value.numpy() for name, value in network.state_dict().items()}
        outputs = in_batches(TrainedNetwork(learned, cut_inputs.shape[1]), inputs[~is_signal], _RUN_AT_ONCE)
        return learned | scales | fit_flattening(outputs[:, 0], features.logarithms(FLAT_IN)[~is_signal])

    def learned(self, jets: Jets | JetFeatures, count: int = 4) -> np.ndarray:
        """Describe jets by what the network has learned, as features for another detector.

        jets   `Jets` or `JetFeatures`.
        count  How many features to give besides the score.

        Returns a row for each jet. The first column is its score. The others are the network's last-but-one
        hidden layer, along the directions to which the score is most sensitive. Those are not flat in mass.

        >>> import jetlens as jl
        >>> jl.detectors.load("wide").learned(jl.Atlas.open("probes").jets([0, 1])).shape
        (2, 5)
        """
        self._require_fitted()
        features = as_features(jets)
        # The saved weights say how many observables the network reads.
        names = _OBSERVABLES[: len(self.arrays_["observable_centre"])]
        network = TrainedNetwork(self.arrays_, len(names) + 1, count)
        whole, outputs = features.logarithms(names), np.empty((len(features), 1 + count))
        for start in range(0, len(features), _SCORED_AT_ONCE):
            stop = min(start + _SCORED_AT_ONCE, len(features))
            described = splittings(features.jets.view(start, stop), _PARTICLES)
            inputs = _rows(whole[start:stop], *described, self.arrays_)
            outputs[start:stop] = in_batches(network, inputs, _RUN_AT_ONCE)
        outputs[:, 0] = flatten(outputs[:, 0], features.logarithms(FLAT_IN), self.arrays_)
        return outputs

    def _score(self, features: JetFeatures) -> np.ndarray:
        return self.learned(features, 0)[:, 0]


def _scales(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}_centre": table.mean(axis=0), f"{name}_spread": table.std(axis=0) + 0.1}


def _observed(table: np.ndarray, scales: Mapping[str, np.ndarray]) -> np.ndarray:
    """The observables as the network reads them. A pT beyond those of the training counts as the nearest."""
    may_be_cut = np.isclose(table[:, _COUNT], np.log(_PARTICLES), atol=1e-3)
    table = np.column_stack([table[:, :_PT], table[:, _PT:].clip(*scales.get("pt_range", (0, 0)))])
    return np.column_stack([(table - scales["observable_centre"]) / scales["observable_spread"], may_be_cut])


def _rows(
    table: np.ndarray, values: np.ndarray, parents: np.ndarray, scales: Mapping[str, np.ndarray]
) -> np.ndarray:
    """The network's input, from the jets' observables and splittings."""
    present = values[..., :1] != 0
    values = (values - scales["splitting_centre"]) / scales["splitting_spread"] * present
    values = np.concatenate([values, present], axis=2).reshape(len(table), -1)
    return np.concatenate([_observed(table, scales), values, parents], axis=1, dtype=np.float32)


def _balanced(jets: Jets, table: np.ndarray, is_signal: np.ndarray) -> np.ndarray:
    """Weights that give every kind of signal the same total, and the background the signal's masses."""
    kinds, weights = Kinds.load().assign(jets[is_signal]), np.ones(len(jets))
    weights[is_signal] = len(jets) * _shares(1 / np.bincount(kinds)[kinds])
    cells = _bins(table[:, _MASS], _MASS_BINS) * _GROOMED_BINS
    for cell in np.unique(cells):
        cells[cells == cell] += _bins(table[cells == cell, _GROOMED], _GROOMED_BINS)
    signal = np.bincount(cells, weights * is_signal)
    background = np.bincount(cells, ~is_signal)
    ratios = (signal + 1) / (background + 1)
    weights[~is_signal] = len(jets) * _shares(ratios[cells[~is_signal]])
    return weights


def _bins(values: np.ndarray, count: int) -> np.ndarray:
    return np.digitize(values, np.quantile(values, np.linspace(0, 1, count + 1)[1:-1]))


def _shares(weights: np.ndarray) -> np.ndarray:
    """The weights, capped and then scaled to add up to 1."""
    capped = np.minimum(weights, _MOST_WEIGHT * weights.mean())
    return capped / capped.sum()
