"""Networks that others have published, made from their files of weights. jetlens ships none of those."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch.nn import functional

import jetlens as jl

_ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "linear": lambda x: x,
    "relu": torch.relu,
    "softmax": lambda x: x.softmax(-1),
}
_TYPES = ["charge", "is_charged_hadron", "is_neutral_hadron", "is_photon", "is_electron", "is_muon"]


class KerasSequential:
    """A saved Keras `Sequential` of the layers that CMS's autoencoder has, as a function of NumPy arrays."""

    def __init__(self, path: Path):
        with h5py.File(path) as file:
            self.layers = json.loads(file.attrs["model_config"])["config"]["layers"]
            stored = {name: group[name] for name, group in file["model_weights"].items() if name in group}
            self.weights = {
                name: [torch.tensor(group[key][:]) for key in ("kernel:0", "bias:0")]
                for name, group in stored.items()
            }

    def __call__(self, images: np.ndarray) -> np.ndarray:
        x = torch.from_numpy(images)
        for layer in self.layers:
            x = self.apply(layer["class_name"], layer["config"], x)
            activation = layer["config"].get("activation", "linear")
            x = _ACTIVATIONS[activation](x)
        return x.numpy()

    def apply(self, kind: str, settings: dict[str, Any], x: torch.Tensor) -> torch.Tensor:
        if kind in ("Flatten", "Reshape"):
            return x.reshape(len(x), *settings.get("target_shape", [-1]))
        if kind == "Dense":
            kernel, bias = self.weights[settings["name"]]
            return x @ kernel + bias
        if kind == "Activation":
            return x
        x = x.permute(0, 3, 1, 2)  # Keras keeps the channels last.
        if kind == "Conv2D":
            kernel, bias = self.weights[settings["name"]]
            x = functional.conv2d(x, kernel.permute(3, 2, 0, 1), bias, padding=settings["padding"])
        elif kind == "MaxPooling2D":
            x = functional.max_pool2d(x, settings["pool_size"])
        else:
            assert kind == "UpSampling2D"
            x = functional.interpolate(x, scale_factor=tuple(settings["size"]))
        return x.permute(0, 2, 3, 1)


def cms_autoencoder(path: Path) -> jl.detectors.Network:
    inputs = {"image": jl.detectors.JetImage(pixels=32, width=1.2)}
    return jl.detectors.Network(KerasSequential(path), inputs, 100, score=jl.detectors.Reconstruction())


def scaled(name: str, centre: float, factor: float) -> Callable[[Any], np.ndarray]:
    return lambda f: np.clip((f[name] - centre) * factor, -5, 5)


def particlenet(path: Path, folded: bool = False, **options: Any) -> jl.detectors.Network:
    """ParticleNet as trained on JetClass, with or without particle types. Its score is 1 - P(QCD).

    It runs as weaver's own module, or `folded` for speed. The options are those of `Network`.
    """
    from folded_particlenet import FoldedParticleNet
    from weaver.nn.model.ParticleNet import ParticleNet

    stored = torch.load(path, weights_only=True, map_location="cpu")
    weights = {name.removeprefix("mod."): values for name, values in stored.items()}
    width = len(weights["bn_fts.weight"])
    blocks = [(16, (channels,) * 3) for channels in (64, 128, 256)]
    module = ParticleNet(width, 10, blocks, [(256, 0.1)], use_fusion=False, trim=False, for_inference=True)
    module.load_state_dict(weights)
    features: list[Any] = [
        scaled("part_pt_log", 1.7, 0.7),
        scaled("part_e_log", 2.0, 0.7),
        scaled("part_logptrel", -4.7, 0.7),
        scaled("part_logerel", -4.7, 0.7),
        scaled("part_deltaR", 0.2, 4.0),
    ]
    if width > 7:
        features += _TYPES
    points = ["part_deta", "part_dphi"]
    inputs: dict[str, Any] = {"points": points, "features": features + points, "mask": ["mask"]}
    model: Any = FoldedParticleNet(module.eval()) if folded else module.eval()
    options = {"score": jl.detectors.Classes(against=0), "trim": not folded, **options}
    return jl.detectors.Network(model, inputs, 128, channels_first=True, **options)
