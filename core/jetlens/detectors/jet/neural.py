"""The autoencoder and the classifier of arXiv:2208.05484, section 5, which read a jet's hardest particles."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from jetlens.detectors.jet.interface import JetDetector, JetFeatures
from jetlens.embedding.inference import Perceptron, in_batches
from jetlens.embedding.layers import RELU, misfit

if TYPE_CHECKING:
    from torch import Tensor, nn

_ENCODER = (48, 500, 500, 100)
_INPUT_SCALE = 10.0  # one factor for all 48 numbers, so the squared error weighs them as the paper does
_BATCH = 256
_SCORED_AT_ONCE = 384


class _Network(JetDetector):
    stacks: ClassVar[tuple[tuple[int, ...], ...]]

    def __init__(self, epochs: int = 12, learning_rate: float = 1e-3, random_state: int = 0):
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.random_state = random_state

    @abstractmethod
    def _loss(self, outputs: "Tensor", inputs: "Tensor", is_signal: "Tensor") -> "Tensor": ...

    def _network(self) -> "nn.Module":
        from torch import nn

        from jetlens.embedding.networks import perceptron

        return nn.Sequential(*(perceptron(widths, nn.ReLU) for widths in self.stacks))

    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]:
        import torch

        inputs, labels = torch.tensor(_flat(features)), torch.tensor(is_signal, dtype=torch.float32)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.random_state)
            network = self._network()
            batches = [rows for _ in range(self.epochs) for rows in torch.randperm(len(inputs)).split(_BATCH)]
        optimiser = torch.optim.Adam(network.parameters(), self.learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(batches))
        for rows in batches:
            optimiser.zero_grad()
            self._loss(network(inputs[rows]), inputs[rows], labels[rows]).backward()
            optimiser.step()
            schedule.step()
        return {name: value.half().numpy() for name, value in network.state_dict().items()}

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        for at, widths in enumerate(self.stacks):
            inputs = in_batches(Perceptron(self.arrays_, str(at), RELU), inputs, _SCORED_AT_ONCE)
            if inputs.shape[1] != widths[-1]:
                raise misfit()
        return inputs


class Autoencoder(_Network):
    """Finds jets that a network, trained to reproduce background jets, reproduces badly.

    Its input is the 48 numbers of a preprocessed jet. Layers of 500, 500 and 100 units squeeze those into 3,
    and the same layers in reverse restore them. The score is the mean squared error of the result.

    epochs         How often the training goes through the jets.
    learning_rate  Adam's first rate, which falls to zero along a cosine.
    random_state   The seed of the first weights and of the order of the jets.

    >>> import jetlens as jl
    >>> jets = jl.Atlas.open("toy").jets(slice(60))
    >>> jl.detectors.Autoencoder(epochs=1).fit(jets).score_samples(jets[:3]).shape
    (3,)
    """

    stacks = ((*_ENCODER, 3), (3, *reversed(_ENCODER)))

    def _loss(self, outputs: "Tensor", inputs: "Tensor", is_signal: "Tensor") -> "Tensor":
        return (outputs - inputs).square().mean()

    def _score(self, features: JetFeatures) -> np.ndarray:
        inputs = _flat(features)
        return ((self._outputs(inputs) - inputs) ** 2).mean(axis=1) / _INPUT_SCALE**2


class MLP(_Network):
    """A neural classifier, or multi-layer perceptron, that is trained on signal against background.

    Its input is the 48 numbers of a preprocessed jet, and it has layers of 500, 500 and 100 units. The score
    is the log odds that the jet is signal.

    epochs         How often the training goes through the jets.
    learning_rate  Adam's first rate, which falls to zero along a cosine.
    random_state   The seed of the first weights and of the order of the jets.

    >>> import jetlens as jl
    >>> jets = jl.Atlas.open("toy").jets(slice(60))
    >>> detector = jl.detectors.MLP(epochs=1).fit(jets, is_signal=[False, True] * 30)
    >>> detector.score_samples(jets[:3]).shape
    (3,)
    """

    supervised = True
    stacks = ((*_ENCODER, 1),)

    def _loss(self, outputs: "Tensor", inputs: "Tensor", is_signal: "Tensor") -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(outputs[:, 0], is_signal)

    def _score(self, features: JetFeatures) -> np.ndarray:
        return self._outputs(_flat(features))[:, 0]


def _flat(features: JetFeatures) -> np.ndarray:
    return (features.clouds.reshape(len(features), -1) * _INPUT_SCALE).astype(np.float32)
