"""A trained network as a detector."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jetlens.detectors.network.batches import Reading
from jetlens.detectors.network.features import Filling
from jetlens.detectors.network.feed import Feed
from jetlens.detectors.network.fingerprint import fingerprint
from jetlens.detectors.network.function_model import FunctionModel
from jetlens.detectors.network.images import JetImage
from jetlens.detectors.network.inputs import Input, checked_fill, checked_inputs
from jetlens.detectors.network.onnx_model import OnnxModel
from jetlens.detectors.network.outputs import Output, as_rule
from jetlens.detectors.network.passes import Pass
from jetlens.detectors.network.torch_model import TorchModel, is_exported_program, is_torch_module
from jetlens.detectors.network.weaver import weaver_settings
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets

DEFAULT_PARTICLES, MAX_PARTICLES = 128, 10_000
ONLY_SCORE = "score"


@dataclass
class NetworkResult:
    """What one pass gives: each score by its name, and the (jets, dimensions) latent vectors if asked for."""

    scores: dict[str, np.ndarray]
    latent: np.ndarray | None

    def __len__(self) -> int:
        return len(next(iter(self.scores.values())))


class Network:
    """A detector made of your own trained network, which `atlas.score(network, "mine")` runs.

    model           A torch module, the path of an ONNX file, or any function of NumPy arrays, such as a Keras
                    or JAX model. The module may be scripted, traced, frozen or from `torch.export`.
    inputs          For each argument of the network, the list of its features, or a `JetImage`. A list gives
                    the shape (jets, particles, features), with zeros as padding. A list of only `jet_...`
                    names gives (jets, features), and the lone name "mask" gives (jets, particles) booleans. A
                    function, such as `lambda f: np.log(f["pt"] / 20)`, can stand in for any name.
    particles       How many of each jet's particles the network reads. The default is 128, or all of them if
                    every input is an image.
    score           How the outputs become a score: `Output`, `Classes`, `Reconstruction` or a function of
                    what the network returns. A dictionary of these gives several scores in one pass. Leave it
                    out if the network returns one number for each jet.
    latent          The name or position of the output that is a latent vector, the name of a layer inside a
                    torch module, or a function of what the network returns. An atlas then gets a map of it.
    channels_first  Give the inputs the shape (jets, features, particles), as convolutions expect.
    class_names     The names of a classifier's classes in order, for `Classes` to refer to.
    fill            For each variable that the jets lack, the name of another feature, a function of the
                    features or a constant. The score's record lists what was filled in.
    order           "pt" puts the hardest particle first, and any other feature its largest value. "slot" puts
                    each particle where its file had it. That is the default for jets with fixed slots.
    batch_size      How many jets the network is called with at once.
    trim            Cut the padding short, wherever the network is shown to give the same answer.
    device          Such as "cuda". By default a module runs where it is, and an ONNX file on the CPU.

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
        particles: int | None = None,
        *,
        score: Any = None,
        latent: Any = None,
        channels_first: bool = False,
        class_names: Sequence[str] = (),
        fill: Mapping[str, Filling] | None = None,
        order: str | None = None,
        batch_size: int = 64,
        trim: bool = True,
        device: str | None = None,
    ):
        self.model = _as_model(model)
        self.inputs = checked_inputs(inputs)
        if particles is None and not all(isinstance(entry, JetImage) for entry in self.inputs.values()):
            particles = DEFAULT_PARTICLES
        self.particles = None if particles is None else _count(particles, "particles", MAX_PARTICLES)
        self.batch_size = _count(batch_size, "batch_size", sys.maxsize)
        rules = score if isinstance(score, Mapping) else {ONLY_SCORE: Output() if score is None else score}
        if not rules:
            raise JetlensError("score names no scores. Give at least one, or leave it out.")
        self.scores = {str(name): as_rule(rule, "A score") for name, rule in rules.items()}
        latent = Output(latent) if isinstance(latent, str | int) else latent
        self.latent = None if latent is None else as_rule(latent, "The latent vector")
        self.channels_first = channels_first
        self.class_names = tuple(map(str, class_names))
        self.fill = checked_fill(fill)
        self.order = None if order is None else str(order)
        self.trim = trim
        self.device = None if device is None else str(device)
        self._read_from: tuple[Path, ...] = ()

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
        """The network of an ONNX file and a `preprocess.json`, as weaver writes them and CMSSW reads them.

        onnx        The path of the model.
        preprocess  The path of the JSON file. Its variables must be those of JetClass, JetClass-II or CMSSW's
                    particles, be fields or columns of the jets, or be named in `fill`.
        padding     The `pad_mode` of its training, "wrap" or "constant", which the file leaves out. It is
                    taken as "constant" for CMSSW's variables, else as "wrap", with a warning if it matters.
        logits      That of `Classes`, for the default score.
        options     Those of `Network`, such as `score`, `class_names` and `fill`. In `fill`, a name such as
                    "sv_*" stands for every variable that it matches.

        Returns a `Network`. By default its score is the probability of any class but QCD, and if no class is
        called QCD each gets a score.

        >>> Network.from_weaver("model.onnx", "preprocess.json", fill={"pfcand_quality": 5})  # doctest: +SKIP
        <Network model: inputs ['pf_points', 'pf_features', 'pf_mask'], 100 particles>
        """
        network = cls(onnx, **weaver_settings(OnnxModel(onnx), preprocess, padding, logits, options))
        network._read_from = (Path(preprocess).expanduser().absolute(),)
        return network

    def __repr__(self) -> str:
        return f"<Network {self.model.name}: inputs {list(self.inputs)}, {self.particles or 'all'} particles>"

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that the network is read from."""
        return (*self.model.files, *self._read_from) if isinstance(self.model, OnnxModel) else ()

    def on(self, device: str | None) -> Network:
        """The same network, to be run on another device.

        device  Such as "cpu" or "cuda". None leaves it where it would run anyway.

        Returns a copy, which shares the model.

        >>> Network(np.sum, {"x": ["pt"]}).on("cpu").device
        'cpu'
        """
        moved = copy.copy(self)
        moved.device = self.device if device is None else str(device)
        return moved

    def describe(self) -> dict[str, Any]:
        """The model's hash and how it is fed, as an atlas's manifest records them.

        Returns a dictionary. Its entry "filled" says what stands in for each variable of `fill`.

        >>> Network(np.sum, {"x": ["pt", "charge"]}, fill={"charge": 0}).describe()["filled"]
        {'charge': 'constant 0'}
        """
        return self.model.describe() | self._feed.describe()

    def score_names(self, name: str) -> dict[str, str]:
        """What an atlas calls each score.

        name  The name that is given to `Atlas.score`.

        Returns `name` for a lone score and `name_KEY` for those of a dictionary, by their keys.

        >>> Network(np.sum, {"x": ["pt"]}, score={"w": Output(0), "top": Output(1)}).score_names("mine")
        {'w': 'mine_w', 'top': 'mine_top'}
        """
        return {key: name if key == ONLY_SCORE else f"{name}_{key}" for key in self.scores}

    def score_samples(self, jets: Jets) -> np.ndarray:
        """Score some jets, without an atlas.

        jets  The `Jets` to score.

        Returns one score for each jet, higher for the more anomalous.

        >>> Network(lambda x: x.sum(axis=1), {"x": "pt"}).score_samples(Jets.from_padded([[[9, 0, 0]]]))
        array([9.])
        """
        if len(self.scores) > 1:
            raise JetlensError(f"This network gives the scores {', '.join(self.scores)}. Call run(jets).")
        return next(iter(self.run(jets).scores.values()))

    def run(self, jets: Jets) -> NetworkResult:
        """Get everything that one pass over some jets gives.

        jets  The `Jets` to score.

        Returns all the scores, as the dictionary `.scores`, and the latent vectors, as `.latent`.

        >>> network = Network(lambda x: x, {"x": "pt"}, 2, score={"first": Output(column=0)}, latent=0)
        >>> network.run(Jets.from_padded([[[9, 0, 0], [4, 0, 0]]]))
        NetworkResult(scores={'first': array([9.])}, latent=array([[9., 4.]], dtype=float32))
        """
        _require_jets(jets)
        answers = np.empty((0, len(self.scores)))
        if len(jets):
            with running(self) as started:
                rows, parts = zip(*started.over(jets, np.arange(len(jets))), strict=True)
            answers = np.concatenate(parts)[np.argsort(np.concatenate(rows))]
        scores = {name: answers[:, column].copy() for column, name in enumerate(self.scores)}
        latent = None if self.latent is None else answers[:, len(self.scores) :].astype(np.float32)
        return NetworkResult(scores, latent)

    def arrays(self, jets: Jets) -> dict[str, np.ndarray]:
        """What the network gets, to train it on or to compare with the inputs of your training.

        jets  The `Jets` to make the inputs of.

        Returns each argument by its name, with all its padding.

        >>> Network(np.sum, {"x": "pt"}, 3).arrays(Jets.from_padded([[[4, 0, 0], [9, 0, 0]]]))
        {'x': array([[9., 4., 0.]])}
        """
        _require_jets(jets)
        return self._feed.prepare(jets).arrays

    @property
    def _feed(self) -> Feed:
        return Feed(self.inputs, self.particles, self.channels_first, self.order, self.fill)


@contextmanager
def running(network: Network) -> Iterator[Pass]:
    """The network with its model loaded and in evaluation mode, for as many jets as the block gives it."""
    rules = [*network.scores.values(), network.latent]
    keys = {getattr(rule, "key", getattr(rule, "output", None)) for rule in rules}
    with network.model.running(network.device, [key for key in keys if isinstance(key, str)]) as session:
        reading = Reading(network.scores, network.latent, network.class_names)
        yield Pass(session, network._feed, reading, network.batch_size, network.trim)


def identity(network: Network) -> str:
    """A hash of all that decides the network's answers, by which an interrupted run knows its own work."""
    settings = [network._feed, network.scores, network.latent, network.class_names, network.trim]
    return fingerprint([network.model.identity(), settings], with_code=True)[0]


def _as_model(model: Any) -> TorchModel | OnnxModel | FunctionModel:
    if isinstance(model, str | os.PathLike):
        return OnnxModel(model)
    if is_exported_program(model):
        return TorchModel(model.module())
    if is_torch_module(model):
        return TorchModel(model)
    if callable(model) and not isinstance(model, type):
        return FunctionModel(model)
    raise JetlensError(
        "A Network is made of a torch.nn.Module, the path of an ONNX file or a function of arrays, not of "
        f"{type(model).__name__}. Load a state_dict into its module first, and of an estimator give a method."
    )


def _require_jets(jets: Any) -> None:
    if not isinstance(jets, Jets):
        raise JetlensError(f"A network takes Jets, not {type(jets).__name__}. See Jets.from_padded.")


def _count(value: Any, name: str, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise JetlensError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if value > most:
        raise JetlensError(f"{name} can be at most {most:,}, not {value:,}.")
    return int(value)
