"""The colours of every plot and page, in the light and the dark theme.

One colour means one thing everywhere. The hues follow those of Okabe and Ito, and of Petroff, which readers
with a colour-vision deficiency can tell apart, and each stands out against both white and near-black.
"""

import colorsys
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, cycle

import numpy as np

from jetlens.index.map_index import map_index
from jetlens.store.store import Store

SAMPLES = ("#3f90da", "#f28e0e", "#a05fd3", "#12a58b", "#d1402a", "#b9ac40", "#a96b59", "#62c5d0", "#e377c2")
GREY = "#8a9099"
BACKGROUNDS = (GREY, "#5f6b7d", "#b3aa9d")
DETECTORS = (
    "#009e73",
    "#d5479c",
    "#c9a000",
    "#22a7d0",
    "#a96b59",
    "#7a6ff0",
    "#7f9c26",
    "#e76300",
    "#3f6fe0",
)
REGIONS = ("#e42536", "#2563eb", "#b8860b", "#0f9fa8", "#b445e0", "#5b9a1e")
MAPS = ("#1f86c9", "#d55e00", "#8d8d8d", "#cc79a7", "#009e73", "#e69f00")
SIGNAL = "#f28e0e"
OTHER = "#e76300"  # the second of two jets or stages; the first has the theme's accent
PARTICLES = {
    "charged hadron": "#3f90da",
    "neutral hadron": "#a96b59",
    "photon": "#f2a20e",
    "electron": "#12a58b",
    "muon": "#d5479c",
    "unknown": GREY,
}
CLEAR = "#00000000"
MAX_FAMILY = 5
# Luminances that stand out from both pages. The lower has a contrast of 3 to 1 with the dark one.
_DARKEST, _PALEST = 0.127, 0.5


@dataclass(frozen=True)
class Theme:
    surface: str
    text: str
    muted: str
    rule: str
    accent: str

    # Ramps are cut short at the ends that would vanish into the page.
    @property
    def density(self) -> tuple[str, ...]:
        """From few jets to many."""
        ramp = _colorcet("b_linear_bmy_10_95_c71")
        return ramp[100::4] if self == DARK else ramp[225::-5]

    @property
    def values(self) -> tuple[str, ...]:
        """From low values of a column to high ones."""
        return _colorcet("b_linear_protanopic_deuteranopic_kbjyw_5_95_c25")[92:212:3]


LIGHT = Theme("#ffffff", "#1c2330", "#5d6676", "#e3e6eb", "#1f62c4")
DARK = Theme("#14171c", "#e6e9ee", "#9aa3b2", "#2b303a", "#7db2ff")


def _colorcet(name: str) -> tuple[str, ...]:
    import colorcet  # it brings Matplotlib, which the dashboard's first page does without

    return tuple(getattr(colorcet, name))


def theme(dark: bool) -> Theme:
    return DARK if dark else LIGHT


def of_samples(store: Store) -> dict[str, str]:
    """The colour of each of an atlas's samples, in the order in which they are listed."""
    signals = map_index(store).signal_samples if store.maps else ()
    return sample_colours(store.samples, [name for name in store.samples if name not in signals])


def sample_colours(samples: Sequence[str], backgrounds: Sequence[str]) -> dict[str, str]:
    """Backgrounds are grey beside signals. A mass scan such as 2p25, 2p80, 2p170 is shades of one hue."""
    grey = (
        list(backgrounds) if len(backgrounds) < len(samples) and len(backgrounds) <= len(BACKGROUNDS) else []
    )
    families: dict[str, list[str]] = {}
    for name in sorted((name for name in samples if name not in grey), key=natural_order):
        families.setdefault(re.sub(r"\d+$", "", name), []).append(name)
    if len(families) < 2 or max(map(len, families.values())) > MAX_FAMILY:
        families = {name: [name] for members in families.values() for name in members}
    colours = dict(zip(grey, BACKGROUNDS, strict=False))
    for members, hue in zip(families.values(), _endless(SAMPLES), strict=False):
        colours.update(zip(members, _shades(hue, len(members)), strict=True))
    return colours


def natural_order(name: str) -> list[str | int]:
    """A sorting key that puts 2p80 before 2p170."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,18})", name))]


def detector_colours(detectors: Sequence[str]) -> dict[str, str]:
    return dict(zip(detectors, _endless(DETECTORS), strict=False))


def rgb(colour: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(colour[1:7]), np.uint8)


def blend(start: str, end: str, steps: int) -> tuple[str, ...]:
    """A ramp from one colour to another.

    >>> blend("#000000", "#ff0040", 3)
    ('#000000', '#800020', '#ff0040')
    """
    shades = np.linspace(rgb(start), rgb(end), steps).round().astype(np.uint8)
    return tuple("#" + bytes(shade).hex() for shade in shades)


EFFICIENCY = (*blend("#fbfbd9", "#5bbfbf", 20), *blend("#5bbfbf", "#14286e", 25)[1:])


def _endless(first: Sequence[str]) -> Iterator[str]:
    yield from first
    yield from cycle(chain(_further_colours(), first))


@cache
def _further_colours() -> list[str]:
    """Glasbey's many colours. Those that must be made lighter or darker to be seen come last."""

    def visible(colour: str) -> str:
        ramp = blend(colour, "#ffffff" if _luminance(colour) < _DARKEST else "#000000", 50)
        return next(shade for shade in ramp if _DARKEST <= _luminance(shade) <= _PALEST)

    many = {colour: visible(colour) for colour in _colorcet("b_glasbey_category10")[10:]}
    return [many[colour] for colour in sorted(many, key=lambda colour: many[colour] != colour)]


def _luminance(colour: str) -> float:
    channels = rgb(colour) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return float(linear @ (0.2126, 0.7152, 0.0722))


@cache
def _shades(colour: str, count: int) -> list[str]:
    """From pale to dark, but never so dark as to vanish in the dark theme."""
    if count == 1:
        return [colour]
    hue, _, saturation = colorsys.rgb_to_hls(*rgb(colour) / 255)

    def shade(lightness: float) -> str:
        channels = colorsys.hls_to_rgb(hue, lightness, saturation)
        return "#" + bytes(round(255 * channel) for channel in channels).hex()

    darkest = next(each for each in np.arange(38, 100) / 100 if _luminance(shade(each)) >= _DARKEST)
    return [shade(each) for each in np.linspace(max(0.7, min(darkest + 0.26, 0.86)), darkest, count)]
