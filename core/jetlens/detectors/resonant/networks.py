"""The classifier and the normalising flow that NeuralCWoLa, ANODE and CATHODE are made of."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
import zuko
from scipy.special import expit, logit, logsumexp

from jetlens.detectors.resonant.batch_norm import BatchNorm
from jetlens.detectors.resonant.boosted import Labelled
from jetlens.errors import JetlensError

_CHUNK = 4096
_EDGE = 1e-5  # real jets have masses and tau21 of exactly 0, whose logit is infinite
_FARTHEST = 1e6
_DECAYED = 1e-10

Loss = Callable[..., torch.Tensor]


class Schedule(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float
    best_epochs: int
    validation_fraction: float
    anneal: bool = False
    weight_decay: float = 0.0


class Shape(NamedTuple):
    blocks: int
    width: int
    layers: int
    batch_norm: bool


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def _train(network: torch.nn.Module, loss: Loss, tensors: list[torch.Tensor], schedule: Schedule) -> list:
    """Train by Adam on `loss(network, *batch)`, one value a row. Returns the epochs best on validation."""
    order = torch.randperm(len(tensors[0]))
    held = min(max(1, round(len(order) * schedule.validation_fraction)), len(order) - 1)
    validation, training = order[:held], order[held:]
    optimiser = torch.optim.Adam(
        network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    # Equal batches, since a last one of a few rows would upset a batch normalisation.
    batches = max(1, len(training) // schedule.batch_size)
    shares = [0, 1, 0] if schedule.anneal else [1, 1, 1]
    steps = batches * schedule.epochs
    rates = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: float(np.interp((step + 0.5) / steps, [0, 0.1, 1], shares))
    )
    best: list[tuple[float, torch.nn.Module]] = []
    for _ in range(schedule.epochs):
        network.train()
        for rows in training[torch.randperm(len(training))].tensor_split(batches):
            optimiser.zero_grad()
            loss(network, *(each[rows] for each in tensors)).mean().backward()
            optimiser.step()
            rates.step()
        if schedule.weight_decay:
            _drop_decayed(optimiser)
        network.eval()
        with torch.no_grad():
            parts = [loss(network, *(each[rows] for each in tensors)) for rows in validation.split(_CHUNK)]
        if np.isfinite(value := float(torch.cat(parts).mean())):
            best = sorted([*best, (value, copy.deepcopy(network))], key=lambda each: each[0])
            del best[schedule.best_epochs :]
    if not best:
        raise JetlensError("Training diverged: no epoch had a finite loss. Lower the learning rate.")
    return [network.requires_grad_(False) for _, network in best]


def _drop_decayed(optimiser: torch.optim.Adam) -> None:
    """Unused weights decay into subnormal numbers, with which a CPU computes far more slowly than with 0."""
    for weights, state in optimiser.state.items():
        unused = weights.abs() < _DECAYED
        weights.data[unused] = state["exp_avg"][unused] = 0


class _Standardiser:
    def __init__(self, values: np.ndarray):
        self.centre = values.mean(axis=0)
        self.spread = np.where(np.ptp(values, axis=0), values.std(axis=0), 1.0)

    def __call__(self, values: np.ndarray) -> torch.Tensor:
        scaled = np.clip((values - self.centre) / self.spread, -_FARTHEST, _FARTHEST)
        return torch.as_tensor(scaled, dtype=torch.float32)


class NeuralClassifier:
    """A ReLU network. Its score is the mean log odds of the best epochs."""

    def __init__(self, events: Labelled, hidden: tuple[int, ...], schedule: Schedule, seed: int):
        self.limits = events.table.min(axis=0), events.table.max(axis=0)
        self.scale = _Standardiser(events.table)
        targets = [torch.as_tensor(each, dtype=torch.float32) for each in (events.is_data, events.weights)]
        with _seeded(seed):
            network = zuko.nn.MLP(events.table.shape[1], 1, hidden)
            self.networks = _train(network, _cross_entropy, [self.scale(events.table), *targets], schedule)

    def score(self, table: np.ndarray) -> np.ndarray:
        chunks = self.scale(np.clip(table, *self.limits)).split(_CHUNK)
        return np.mean([torch.cat([each(x)[:, 0] for x in chunks]).numpy() for each in self.networks], axis=0)


def _cross_entropy(
    network: torch.nn.Module, x: torch.Tensor, y: torch.Tensor, w: torch.Tensor
) -> torch.Tensor:
    return torch.nn.functional.binary_cross_entropy_with_logits(network(x)[:, 0], y, w, reduction="none")


class FlowSpace:
    """Where the flows live: features min-max scaled, logit-transformed and standardised."""

    def __init__(self, table: np.ndarray, masses: np.ndarray):
        self.low, self.width = table.min(axis=0), np.where(np.ptp(table, axis=0), np.ptp(table, axis=0), 1.0)
        self.scale, self.context = _Standardiser(self._logit(table)), _Standardiser(masses[:, None])

    def encode(self, table: np.ndarray, masses: np.ndarray) -> list[torch.Tensor]:
        return [self.scale(self._logit(table)), self.context(masses[:, None])]

    def decode(self, points: torch.Tensor) -> np.ndarray:
        return self.low + self.width * expit(self.scale.centre + self.scale.spread * points.numpy())

    def _logit(self, table: np.ndarray) -> np.ndarray:
        return logit(np.clip((table - self.low) / self.width, _EDGE, 1 - _EDGE))


def _untrained_flow(features: int, shape: Shape) -> zuko.lazy.Flow:
    flow = zuko.flows.MAF(features, 1, transforms=shape.blocks, hidden_features=[shape.width] * shape.layers)
    if shape.batch_norm:
        for block in range(shape.blocks):
            flow.transform.transforms.insert(2 * block + 1, BatchNorm(features))
    return flow


class ConditionalFlow:
    """An affine masked autoregressive flow of the features given the mass, averaged over the best epochs.

    `start` is the shape of a new flow, or a trained one to go on from.
    """

    def __init__(
        self,
        space: FlowSpace,
        table: np.ndarray,
        masses: np.ndarray,
        start: "Shape | ConditionalFlow",
        schedule: Schedule,
        seed: int,
    ):
        self.space = space
        with _seeded(seed):
            if isinstance(start, Shape):
                flow = _untrained_flow(table.shape[1], start)
            else:
                flow = copy.deepcopy(start.flows[0]).requires_grad_(True)
            self.flows: list = _train(
                flow, lambda f, x, m: -f(m).log_prob(x), space.encode(table, masses), schedule
            )

    def log_density(self, table: np.ndarray, masses: np.ndarray) -> np.ndarray:
        """ln p(x | m) in the flow's space. The Jacobian of that space cancels in a ratio."""
        chunks = list(zip(*(each.split(_CHUNK) for each in self.space.encode(table, masses)), strict=True))
        values = [torch.cat([flow(m).log_prob(x) for x, m in chunks]).numpy() for flow in self.flows]
        return logsumexp(np.array(values, np.float64), axis=0) - np.log(len(values))

    def sample(self, masses: np.ndarray, seed: int) -> np.ndarray:
        """One row of features for each mass, an equal share from each epoch."""
        shares = self.space.context(masses[:, None]).tensor_split(len(self.flows))
        with _seeded(seed):
            drawn = [
                flow(m).sample()
                for flow, share in zip(self.flows, shares, strict=True)
                for m in share.split(_CHUNK)
            ]
        return self.space.decode(torch.cat(drawn))
