"""A trained network as a detector."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jetlens.detectors.network.features import Features
from jetlens.detectors.network.inputs import Input, call, checked_inputs, described, input_array
from jetlens.detectors.network.onnx_model import OnnxModel, OnnxSession
from jetlens.detectors.network.outputs import Batch, Output, Rule, as_rule
from jetlens.detectors.network.torch_model import TorchModel, TorchSession, is_torch_module
from jetlens.detectors.network.weaver import weaver_settings
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets

MAX_PARTICLES = 10_000
ONLY_SCORE = "score"
# Features are computed for about this many jets at once, however small the network's batches are.
_BLOCK = 512


@dataclass
class NetworkResult:
    """What one pass gives: each score by its name, and the (jets, dimensions) latent vectors if asked for."""

    scores: dict[str, np.ndarray]
    latent: np.ndarray | None

    def __len__(self) -> int:
        return len(next(iter(self.scores.values())))

    @classmethod
    def concatenate(cls, parts: Sequence[NetworkResult]) -> NetworkResult:
        latent = [part.latent for part in parts if part.latent is not None]
        return cls(
            {name: np.concatenate([part.scores[name] for part in parts]) for name in parts[0].scores},
            np.concatenate(latent) if latent else None,
        )


class Network:
    """A detector made of your own trained network, which `atlas.score(network, "mine")` runs.

    Parameters
    ----------
    model : a `torch.nn.Module`, or the path of an ONNX file.
    inputs : for each argument of the network, the list of its features. The argument has the shape
        (jets, particles, features), with the hardest particle first and zeros as padding. A list of only
        `jet_...` names gives (jets, features), and the lone name "mask" gives (jets, particles) booleans.
        A function of the features, such as `lambda f: np.log(f["pt"] / 20)`, can stand in for any name.
    particles : how many of each jet's hardest particles the network reads.
    score : how the outputs become a score: `Output`, `Classes`, `Reconstruction` or a function of what the
        network returns. A dictionary of these gives several scores in one pass. It can be left out if the
        network returns one number for each jet.
    latent : the name or position of the output that is a latent vector, the name of a layer inside a torch
        module, or a function of what the network returns. Scoring an atlas then adds a map of it.
    channels_first : give the inputs the shape (jets, features, particles), as convolutions expect.
    class_names : the names of a classifier's classes in order, for `Classes` to refer to.
    batch_size : how many jets the network is called with at once.
    device : such as "cpu" or "cuda". By default a module runs where it is, and an ONNX file on the CPU.

    >>> import torch
    >>> class Leading(torch.nn.Module):
    ...     def forward(self, x):
    ...         return x[:, 0, 0]
    >>> network = Network(Leading(), inputs={"x": ["pt_fraction"]}, particles=4)
    >>> network.score_samples(Jets.from_padded([[[10, 0, 0], [30, 0.1, 0]]]))
    array([0.75])
    """

    def __init__(
        self,
        model: Any,
        inputs: Mapping[str, Input],
        particles: int = 128,
        *,
        score: Any = None,
        latent: Any = None,
        channels_first: bool = False,
        class_names: Sequence[str] = (),
        batch_size: int = 64,
        device: str | None = None,
    ):
        self.model = _as_model(model)
        self.inputs = checked_inputs(inputs)
        self.particles = _count(particles, "particles", MAX_PARTICLES)
        self.batch_size = _count(batch_size, "batch_size", sys.maxsize)
        rules = score if isinstance(score, Mapping) else {ONLY_SCORE: Output() if score is None else score}
        if not rules:
            raise JetlensError("score names no scores. Give at least one, or leave it out.")
        self.scores = {str(name): as_rule(rule, "A score") for name, rule in rules.items()}
        latent = Output(latent) if isinstance(latent, str | int) else latent
        self.latent = None if latent is None else as_rule(latent, "The latent vector")
        self.channels_first = channels_first
        self.class_names = tuple(map(str, class_names))
        self.device = None if device is None else str(device)

    @classmethod
    def from_weaver(
        cls,
        onnx: str | os.PathLike[str],
        preprocess: str | os.PathLike[str],
        *,
        padding: str | None = None,
        logits: bool | None = None,
        **options: Any,
    ) -> Network:
        """The network that `weaver --export-onnx` wrote as an ONNX file and a `preprocess.json`.

        Its variables must be those of JetClass or JetClass-II, or fields and columns of the jets. By default
        the score is the probability of any class but QCD, and if no class is called QCD each gets a score.

        `padding` is the `pad_mode` that it was trained with, "wrap" or "constant", which weaver leaves out
        of the file. The default is "wrap", with a warning if the network can tell the two apart.
        `logits` is that of `Classes`, for the default score.
        The other options are those of `Network`, such as `score=Classes("label_Hbb", "label_QCD")`.
        """
        return cls(onnx, **weaver_settings(OnnxModel(onnx), preprocess, padding, logits, options))

    def __repr__(self) -> str:
        return f"<Network {self.model.name}: inputs {list(self.inputs)}, {self.particles} particles>"

    def on(self, device: str | None) -> Network:
        """The same network, to be run on this device. None leaves it where it would run anyway."""
        moved = copy.copy(self)
        moved.device = self.device if device is None else str(device)
        return moved

    def describe(self) -> dict[str, Any]:
        """The model's hash and how it is fed, as an atlas's manifest records them."""
        inputs = {name: described(entry) for name, entry in self.inputs.items()}
        layout = {"particles": self.particles, "channels_first": self.channels_first}
        return self.model.describe() | {"inputs": inputs} | layout

    def score_names(self, name: str) -> dict[str, str]:
        """What an atlas calls each score: `name` for a lone one, and `name_KEY` for those of a dictionary."""
        return {key: name if key == ONLY_SCORE else f"{name}_{key}" for key in self.scores}

    def score_samples(self, jets: Jets) -> np.ndarray:
        """One score for each jet, higher for the more anomalous."""
        if len(self.scores) > 1:
            raise JetlensError(f"This network gives the scores {', '.join(self.scores)}. Call run(jets).")
        return next(iter(self.run(jets).scores.values()))

    def run(self, jets: Jets) -> NetworkResult:
        """All the scores, as the dictionary `.scores`, and the latent vectors, as `.latent`."""
        if not isinstance(jets, Jets):
            raise JetlensError(f"A network takes Jets, not {type(jets).__name__}. See Jets.from_padded.")
        if not len(jets):
            latent = None if self.latent is None else np.empty((0, 0), np.float32)
            return NetworkResult({name: np.empty(0) for name in self.scores}, latent)
        parts: list[NetworkResult] = []
        self.stream([jets], lambda _, part: parts.append(part))
        return NetworkResult.concatenate(parts)

    def arrays(self, jets: Jets) -> dict[str, np.ndarray]:
        """The arguments that the network gets for these jets, to compare with those of your training."""
        return self._arrays(Features(jets, self.particles))

    def stream(
        self,
        pieces: Iterable[Jets],
        receive: Callable[[int, NetworkResult], None],
        first_row: int = 0,
    ) -> None:
        """Run over consecutive pieces of jets, and hand `receive` each batch's first row and its result."""
        rules = [*self.scores.values(), self.latent]
        layers = {getattr(rule, "key", getattr(rule, "output", None)) for rule in rules}
        with self.model.running(self.device, [name for name in layers if isinstance(name, str)]) as session:
            size = session.batch_size or self.batch_size
            for features in self._blocks(pieces, size * max(_BLOCK // size, 1)):
                arrays = self._arrays(features)
                for start in range(0, len(features), size):
                    rows = np.arange(start, min(start + size, len(features)))
                    receive(
                        first_row + start, self._batch(session, features, arrays, rows, first_row + start)
                    )
                first_row += len(features)

    def _arrays(self, features: Features) -> dict[str, np.ndarray]:
        return {
            name: input_array(name, entry, features, self.channels_first)
            for name, entry in self.inputs.items()
        }

    def _blocks(self, pieces: Iterable[Jets], size: int) -> Iterator[Features]:
        for jets in pieces:
            for start in range(0, len(jets), size):
                yield Features(jets.view(start, min(start + size, len(jets))), self.particles)

    def _batch(
        self,
        session: TorchSession | OnnxSession,
        features: Features,
        arrays: dict[str, np.ndarray],
        rows: np.ndarray,
        first_row: int,
    ) -> NetworkResult:
        count = len(rows)
        # Repeats fill a batch of fixed size. A lone jet is doubled, or a squeeze() would drop its axis.
        rows = np.resize(rows, session.batch_size or max(count, 2))
        inputs = {name: values[rows] for name, values in arrays.items()}
        batch = Batch(
            inputs,
            features.mask[rows],
            call(session, inputs),
            session.layers,
            self.channels_first,
            self.class_names,
            session.as_native,
        )
        scores = {name: _score(rule, batch, first_row)[:count] for name, rule in self.scores.items()}
        latent = None if self.latent is None else _latent(self.latent, batch, first_row)[:count]
        return NetworkResult(scores, latent)


def _as_model(model: Any) -> TorchModel | OnnxModel:
    if isinstance(model, str | os.PathLike):
        return OnnxModel(model)
    if is_torch_module(model):
        return TorchModel(model)
    raise JetlensError(
        f"A Network is made of a torch.nn.Module or the path of an ONNX file, not of {type(model).__name__}. "
        "Load a state_dict into its module first."
    )


def _count(value: Any, name: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise JetlensError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if value > most:
        raise JetlensError(f"{name} can be at most {most:,}, not {value:,}.")
    return int(value)


def _score(rule: Rule, batch: Batch, first_row: int) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = rule(batch)
    count = len(batch.mask)
    if values.shape[:1] != (count,) or values.size != count:
        raise JetlensError(
            f"The network gave shape {values.shape} for {count} jets, and a score is one number for each. "
            "Say how to make it with score=: Classes(1) for a class, Output(column=0) for one value, "
            "Reconstruction() for an autoencoder, or a function. On the command line, use --class."
        )
    return _finite(values.reshape(count).astype(np.float64), "score", batch, first_row)


def _latent(rule: Rule, batch: Batch, first_row: int) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = rule(batch).astype(np.float32)
    count = len(batch.mask)
    if values.shape[:1] != (count,) or values.size != count * max(values.shape[1:], default=0):
        raise JetlensError(
            f"The latent vector has shape {values.shape} for {count} jets, and must be (jets, dimensions). "
            "Choose another output or layer, or give a function that pools it."
        )
    return _finite(values.reshape(count, -1), "latent vector", batch, first_row)


def _finite(values: np.ndarray, what: str, batch: Batch, first_row: int) -> np.ndarray:
    bad = ~np.isfinite(values.reshape(len(values), -1)).all(axis=1)
    if bad.any():
        jet = int(bad.argmax())
        raise JetlensError(
            f"The network's {what} is not finite (NaN or infinite) for the jet in row {first_row + jet:,}, "
            f"which has {batch.mask[jet].sum()} particles. Check that the inputs are scaled as in training, "
            "and that no logarithm or division meets the zeros of the padding."
        )
    return values
