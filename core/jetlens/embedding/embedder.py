"""A trained network that gives each jet its place on a map."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import safetensors.numpy

import jetlens_pretrained
from jetlens import stored_model
from jetlens.arrays import as_padded
from jetlens.embedding.geometry import Geometry, Poincare, geometry_from_dict, step_from_centre
from jetlens.embedding.inference import deep_set, in_batches
from jetlens.embedding.layers import misfit
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing
from jetlens.jets.container import Jets
from jetlens.jets.preprocess import preprocess

if TYPE_CHECKING:
    from torch import nn

_BATCH = 192
_FAR = 2.0
_MAX_RADIUS = 1 - 1e-6  # still inside the rim when stored as float32


class Embedder:
    """A network that places jets so that the distance between two points is close to their EMD.

    Get one from `Embedder.load` or `jl.train`. It has these attributes:

    geometry   Measures the distances between its points.
    dim        The number of coordinates of a point.
    card       A dictionary that records the network, the preprocessing and how it was trained.
    weights    The network's weights, by name.

    >>> model = Embedder.load("euclidean")
    >>> model.geometry, model.dim
    (Euclidean(), 2)
    """

    def __init__(self, card: dict[str, Any], weights: dict[str, np.ndarray]):
        self.card = card
        self.weights = weights
        self.geometry: Geometry = geometry_from_dict(card["geometry"])
        self.dim: int = card["dim"]

    @classmethod
    def load(cls, name_or_folder: str | Path) -> Embedder:
        """Load an embedder.

        name_or_folder   A shipped name, such as "euclidean" or "poincare", or a folder that `save` wrote.

        Returns the `Embedder`.

        >>> Embedder.load("euclidean16").dim
        16
        """
        folder = stored_model.locate(name_or_folder, jetlens_pretrained.EMBEDDERS)
        with stored_model.opening(folder, "embedder") as card:
            return cls(card, safetensors.numpy.load_file(folder / stored_model.WEIGHTS))

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the card and the weights to a folder, which `load` reads.

        folder      Where to write them. It is made if it is not there.
        overwrite   Whether to replace a model that is there already.

        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Embedder.load("euclidean").save(folder)
        ...     Embedder.load(folder).dim
        2
        """
        folder = Path(folder)
        for file in (stored_model.CARD, stored_model.WEIGHTS):
            refuse_existing(folder / file, overwrite)
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / stored_model.WEIGHTS) as temporary:
            temporary.write_bytes(safetensors.numpy.save(self.weights))
        stored_model.write_card(folder, "embedder", self.card)

    def __repr__(self) -> str:
        return f"<Embedder: {self.card['network']['name']} into {self.dim} dimensions, {self.geometry}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("network", "_forward")}

    @cached_property
    def network(self) -> nn.Module:
        """The torch module itself, ready to be evaluated."""
        import torch

        from jetlens.embedding.networks import make_network

        stored = self.card["network"]
        network = make_network(stored["name"], self.dim, self._n_particles, stored["options"])
        try:
            network.load_state_dict({name: torch.tensor(value) for name, value in self.weights.items()})
        except RuntimeError:
            raise misfit() from None
        return network.eval()

    @cached_property
    def _forward(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.card["network"]["name"] == "deepset":
            return deep_set(self.weights, self.dim)
        import torch

        def forward(batch: np.ndarray) -> np.ndarray:
            # Every batch has one size, so that a row's result does not depend on how many came with it.
            filled = torch.zeros(_BATCH, *batch.shape[1:])
            filled[: len(batch)] = torch.from_numpy(batch)
            with torch.inference_mode():
                return self.network(filled)[: len(batch)].numpy()

        return forward

    @property
    def _n_particles(self) -> int:
        return self.card["preprocessing"]["n_particles"]

    def preprocess(self, jets: Jets) -> np.ndarray:
        """Turn jets into the clouds that the network sees and that the EMD is measured on.

        jets   The `Jets`.

        Returns an array of shape (jets, 16, 3). It holds each jet's 16 hardest constituents, centred and
        turned to a standard orientation, as their share of the pT, their eta and their phi.

        >>> import jetlens as jl
        >>> jets = jl.Atlas.open("toy").jets(range(5))
        >>> Embedder.load("euclidean").preprocess(jets).shape
        (5, 16, 3)
        """
        if self.card["network"]["name"] == "cnn":
            raise JetlensError("This embedder maps images, not jets. Choose another, such as euclidean.")
        return preprocess(jets, self._n_particles, self.card["preprocessing"]["rotation"])

    def embed(self, jets: Jets) -> np.ndarray:
        """Place jets on the map.

        jets   The `Jets`.

        Returns a row of coordinates for each jet.

        >>> import jetlens as jl
        >>> jets = jl.Atlas.open("toy").jets(range(5))
        >>> Embedder.load("euclidean").embed(jets).shape
        (5, 2)
        """
        return self.embed_clouds(self.preprocess(jets))

    def embed_clouds(self, clouds: np.ndarray) -> np.ndarray:
        """Place clouds on the map.

        clouds   What `preprocess` gave. An embedder of images takes the images here.

        Returns a row of coordinates for each cloud.

        >>> import jetlens as jl
        >>> jets = jl.Atlas.open("toy").jets(range(5))
        >>> model = Embedder.load("euclidean")
        >>> np.array_equal(model.embed_clouds(model.preprocess(jets)), model.embed(jets))
        True
        """
        vectors = (
            in_batches(self._forward, as_padded(clouds, "clouds"), _BATCH).astype(float) * self.card["unit"]
        )
        if not isinstance(self.geometry, Poincare):
            return vectors
        points = step_from_centre(vectors, self.geometry.scale)
        points = self.geometry.recentre(points, self.card.get("centre", np.zeros(self.dim)))
        radius = np.linalg.norm(points, axis=1, keepdims=True)
        return points * (_MAX_RADIUS / np.maximum(radius, _MAX_RADIUS))

    def outside_training(self, observables: pd.DataFrame) -> dict[str, int]:
        """Count the jets that are unlike those the map was trained on, for each observable.

        observables   A table such as `jl.observables` gives. Its `pt` and `width` are looked at.

        Returns, by observable, how many jets lie more than a factor of 2 outside the training range.

        >>> Embedder.load("euclidean").outside_training(pd.DataFrame({"pt": [100, 1200]}))
        {'pt': 1}
        """
        counts = {
            name: int(((observables[name] < low / _FAR) | (observables[name] > high * _FAR)).sum())
            for name, (low, high) in self.card.get("training_range", {}).items()
            if name in observables
        }
        return {name: count for name, count in counts.items() if count}
