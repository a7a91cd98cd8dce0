"""A jet as an image of its pT in eta and phi."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from jetlens.detectors.network.derived import wrapped
from jetlens.detectors.network.features import Features
from jetlens.detectors.network.inputs import WholeInput
from jetlens.errors import JetlensError

MAX_PIXELS = 512
# Each channel by the feature that tells its particles.
_CHANNELS = {
    "all": "mask",
    "charged": "charge",
    "neutral": "charge",
    **{name: f"is_{name}" for name in ("charged_hadron", "neutral_hadron", "photon", "electron", "muon")},
}
_CHOICES = {
    "centre": ("centroid", "axis", "hardest"),
    "origin": ("pixel", "middle"),
    "axes": ("phi_eta", "eta_phi"),
}


@dataclass(frozen=True)
class JetImage(WholeInput):
    """An input of a `Network`: the pT of a jet's particles on a square grid in eta and phi.

    The defaults are those of the jet autoencoder that CMS has released.

    pixels     The number of pixels along each side.
    width      The length of each side. Particles beyond it are left out.
    centre     What the image is centred on: "centroid", the pT-weighted mean of eta and phi, "axis", the
               direction of the jet's momentum, or "hardest", its hardest particle.
    origin     Where that centre lies: "pixel", in the middle of pixel number `pixels // 2`, or "middle", in
               the middle of the image. The two differ by half a pixel if `pixels` is even.
    axes       "phi_eta" if phi runs along the first axis and eta along the second, or else "eta_phi".
    rotate     Turn the jet so that its principal axis lies along eta, with its longer tail at positive eta.
    flip       Mirror the jet, after any rotation, so that most of its pT is at positive eta and phi.
    channels   The particles of each channel: "all", "charged", "neutral", "charged_hadron", "neutral_hadron",
               "photon", "electron" or "muon".
    normalise  Divide by the pT of all the particles in the image. Otherwise the pixels are in GeV.

    The network gets the shape (jets, pixels, pixels, channels), or (jets, channels, pixels, pixels) if it has
    `channels_first=True`.

    >>> import jetlens as jl
    >>> jets = jl.Jets.from_padded([[[75, 0.0, 1.0], [25, 0.4, 1.0]]])
    >>> network = jl.detectors.Network(lambda x: x.max(axis=(1, 2)), {"x": JetImage(pixels=3, width=1.2)})
    >>> network.arrays(jets)["x"][0, :, :, 0].tolist()
    [[0.0, 0.0, 0.0], [0.0, 0.75, 0.25], [0.0, 0.0, 0.0]]
    """

    pixels: int = 32
    width: float = 1.2
    _: KW_ONLY
    centre: str = "centroid"
    origin: str = "pixel"
    axes: str = "phi_eta"
    rotate: bool = False
    flip: bool = False
    channels: Sequence[str] = ("all",)
    normalise: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.pixels, int | np.integer) or not 1 <= self.pixels <= MAX_PIXELS:
            raise JetlensError(f"An image has from 1 to {MAX_PIXELS} pixels a side, not {self.pixels!r}.")
        if not isinstance(self.width, int | float | np.number) or not 0 < self.width < np.inf:
            raise JetlensError(f"An image's width must be a positive number, not {self.width!r}.")
        for option, choices in _CHOICES.items():
            if getattr(self, option) not in choices:
                raise JetlensError(
                    f"An image's {option} cannot be {getattr(self, option)!r}. Choose {' or '.join(choices)}."
                )
        channels = (self.channels,) if isinstance(self.channels, str) else tuple(self.channels)
        if not channels or not set(channels) <= set(_CHANNELS):
            raise JetlensError(
                f"An image cannot have the channels {channels}. Choose from {list(_CHANNELS)}."
            )
        # Plain types, as the manifest is JSON.
        for name, value in {
            "channels": channels,
            "pixels": int(self.pixels),
            "width": float(self.width),
        }.items():
            object.__setattr__(self, name, value)

    def describe(self) -> dict[str, Any]:
        """The settings, as an atlas's manifest records them."""
        return {"image": asdict(self) | {"channels": list(self.channels)}}

    def readers(self) -> dict[str, Callable[[Features], Any]]:
        """The features that the channels are made of."""
        return {_CHANNELS[channel]: itemgetter(_CHANNELS[channel]) for channel in self.channels}

    def array(self, features: Features, channels_first: bool = False) -> np.ndarray:
        """The images of some jets, for use inside a function of the features.

        features        What such a function receives.
        channels_first  Put the channels before the pixels.

        Returns an array of the shape (jets, pixels, pixels, channels), or with the channels second.

        >>> import jetlens as jl
        >>> logarithm = {"x": lambda f: np.log1p(JetImage(normalise=False).array(f))}
        >>> jl.detectors.Network(np.sum, logarithm).arrays(jl.Jets.from_padded([[[9, 0, 0]]]))["x"].shape
        (1, 32, 32, 1)
        """
        eta, phi = self._offsets(features)
        rows, columns = map(self._pixel, (phi, eta) if self.axes == "phi_eta" else (eta, phi))
        inside = features.mask & (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < self.pixels)
        pt = np.where(inside, features["pt"], 0.0)
        if self.normalise:
            pt = pt / _nonzero(pt.sum(axis=1, keepdims=True))
        shape = (len(features), self.pixels, self.pixels)
        cells = np.ravel_multi_index(
            (np.nonzero(inside)[0], rows[inside].astype(int), columns[inside].astype(int)), shape
        )
        layers = []
        for channel in self.channels:
            weights = (pt * _members(features, channel))[inside]
            layers.append(np.bincount(cells, weights, np.prod(shape)).reshape(shape))
        return np.stack(layers, axis=1 if channels_first else 3, dtype=np.float64)

    def _offsets(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Each particle's eta and phi from the centre, after any rotation and mirroring."""
        pt = features["pt"]
        share = pt / _nonzero(pt.sum(axis=1, keepdims=True))

        def mean(values: np.ndarray) -> np.ndarray:
            return (share * values).sum(axis=1, keepdims=True)

        if self.centre == "axis":
            eta, phi = features["delta_eta"], features["delta_phi"]
        else:
            hardest = pt.argmax(axis=1, keepdims=True)
            eta = features["eta"] - np.take_along_axis(features["eta"], hardest, axis=1)
            phi = wrapped(features["phi"] - np.take_along_axis(features["phi"], hardest, axis=1))
        if self.centre == "centroid":
            eta, phi = eta - mean(eta), phi - mean(phi)
        if self.rotate:
            angle = np.arctan2(2 * mean(eta * phi), mean(eta**2 - phi**2)) / 2
            eta, phi = eta * np.cos(angle) + phi * np.sin(angle), phi * np.cos(angle) - eta * np.sin(angle)
            half_turn = np.where(mean(eta**3) < 0, -1, 1)
            eta, phi = half_turn * eta, half_turn * phi
        if self.flip:
            eta, phi = (np.where(mean(np.sign(each)) < 0, -each, each) for each in (eta, phi))
        return eta, phi

    def _pixel(self, offsets: np.ndarray) -> np.ndarray:
        steps = offsets * self.pixels / self.width
        if self.origin == "pixel":
            return self.pixels // 2 + np.ceil(steps - 0.5)
        return np.floor(steps + self.pixels / 2)


def _members(features: Features, channel: str) -> np.ndarray:
    """1 for the particles of a channel and 0 for the others, with NaN for one whose kind is unknown."""
    values = features[_CHANNELS[channel]]
    if channel in ("charged", "neutral"):
        return np.where(np.isnan(values), np.nan, (values == 0) == (channel == "neutral"))
    return values


def _nonzero(totals: np.ndarray) -> np.ndarray:
    return np.where(totals > 0, totals, 1.0)
