"""A trained network that gives each jet its place on a map."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import safetensors.numpy

import jetlens_pretrained
from jetlens import stored_model
from jetlens.arrays import as_padded
from jetlens.embedding.geometry import Geometry, Poincare, geometry_from_dict
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing
from jetlens.jets.container import Jets
from jetlens.jets.preprocess import preprocess

if TYPE_CHECKING:
    from torch import nn

_BATCH = 512  # keeps the activations in the processor's cache
_FAR = 2.0
_MAX_RADIUS = 1 - 1e-6  # still inside the rim when stored as float32


class Embedder:
    """A network that places jets so that the distance between two points is close to their EMD.

    Load a shipped one with `Embedder.load("euclidean")`, or train your own with `jetlens train`. Its
    `geometry` measures the distances between points. Its `card` is a dictionary that records the network, the
    preprocessing and how it was trained.
    """

    def __init__(self, card: dict[str, Any], weights: dict[str, np.ndarray]):
        self.card = card
        self.weights = weights
        self.geometry: Geometry = geometry_from_dict(card["geometry"])
        self.dim: int = card["dim"]

    @classmethod
    def load(cls, name_or_folder: str | Path) -> Embedder:
        """Load a shipped embedder by its name, such as "euclidean" or "poincare", or one from a folder."""
        folder = stored_model.locate(name_or_folder, jetlens_pretrained.EMBEDDERS)
        with stored_model.opening(folder, "embedder") as card:
            return cls(card, safetensors.numpy.load_file(folder / stored_model.WEIGHTS))

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the card and the weights to a folder, which `load` reads."""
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
        return {name: value for name, value in vars(self).items() if name != "network"}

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
            raise JetlensError(
                "The embedder's weights do not fit its card. Copy or train it again."
            ) from None
        return network.eval()

    @property
    def _n_particles(self) -> int:
        return self.card["preprocessing"]["n_particles"]

    def preprocess(self, jets: Jets) -> np.ndarray:
        """Turn jets into the clouds that the network sees and that the EMD is measured on.

        A cloud is a jet's 16 hardest constituents, centred and turned to a standard orientation. The result
        has the shape (jets, 16, 3), and holds each particle's share of the pT, its eta and its phi.
        """
        if self.card["network"]["name"] == "cnn":
            raise JetlensError("This embedder maps images, not jets. Choose another, such as euclidean.")
        return preprocess(jets, self._n_particles, self.card["preprocessing"]["rotation"])

    def embed(self, jets: Jets) -> np.ndarray:
        """Place jets on the map. The result has a row of coordinates for each jet."""
        return self.embed_clouds(self.preprocess(jets))

    def embed_clouds(self, clouds: np.ndarray) -> np.ndarray:
        """Place clouds from `preprocess` on the map. An embedder of images takes the images here."""
        import torch

        from jetlens.embedding.space import to_disk

        clouds = as_padded(clouds, "clouds")
        with torch.inference_mode():
            vectors = forward_in_batches(self.network, clouds).double() * self.card["unit"]
        if not isinstance(self.geometry, Poincare):
            return vectors.numpy()
        points = to_disk(vectors, self.geometry.scale).numpy()
        points = self.geometry.recentre(points, self.card.get("centre", np.zeros(self.dim)))
        radius = np.linalg.norm(points, axis=1, keepdims=True)
        return points * (_MAX_RADIUS / np.maximum(radius, _MAX_RADIUS))

    def outside_training(self, observables: pd.DataFrame) -> dict[str, int]:
        """Count the jets that are unlike those the map was trained on, for each observable.

        A jet counts if it lies more than a factor of 2 outside the training range.
        """
        counts = {
            name: int(((observables[name] < low / _FAR) | (observables[name] > high * _FAR)).sum())
            for name, (low, high) in self.card.get("training_range", {}).items()
            if name in observables
        }
        return {name: count for name, count in counts.items() if count}


def forward_in_batches(network: nn.Module, inputs: np.ndarray) -> Any:
    """Every batch has one size, so that a row's result does not depend on how many rows came with it."""
    import torch

    batch = torch.zeros(_BATCH, *inputs.shape[1:])
    outputs = []
    for start in range(0, max(len(inputs), 1), _BATCH):
        rows = inputs[start : start + _BATCH]
        batch[: len(rows)] = torch.tensor(rows)
        outputs.append(network(batch)[: len(rows)])
    return torch.cat(outputs)
