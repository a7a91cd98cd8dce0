"""One colour means one thing on every page. The hues are those of Okabe and Ito, and of Petroff."""

import colorsys
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import colorcet
import numpy as np

SAMPLES = ("#3f90da", "#f28e0e", "#a05fd3", "#12a58b", "#d1402a", "#b9ac40", "#a96b59", "#62c5d0", "#e377c2")
GREY = "#8a9099"
BACKGROUNDS = (GREY, "#5f6b7d", "#b3aa9d")
DETECTORS = ("#009e73", "#d5479c", "#c9a000", "#22a7d0", "#a96b59", "#7a6ff0", "#7f9c26", "#e76300")
REGIONS = ("#e42536", "#2563eb", "#b8860b", "#0f9fa8", "#b445e0", "#5b9a1e")
MAX_FAMILY = 5


@dataclass(frozen=True)
class Theme:
    surface: str
    text: str
    muted: str
    rule: str
    accent: str


LIGHT = Theme(surface="#ffffff", text="#1c2330", muted="#5d6676", rule="#e3e6eb", accent="#1f62c4")
DARK = Theme(surface="#14171c", text="#e6e9ee", muted="#9aa3b2", rule="#2b303a", accent="#7db2ff")


def theme(dark: bool) -> Theme:
    return DARK if dark else LIGHT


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
    for members, hue in zip(families.values(), cycle([*SAMPLES, *colorcet.b_glasbey_category10[10:]])):
        colours.update(zip(members, _shades(hue, len(members)), strict=True))
    return colours


def natural_order(name: str) -> list[str | int]:
    """A sorting key that puts 2p80 before 2p170."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,18})", name))]


def detector_colours(detectors: Sequence[str]) -> dict[str, str]:
    return dict(zip(detectors, cycle([*DETECTORS, *colorcet.b_glasbey_category10[10:]])))


def _shades(colour: str, count: int) -> list[str]:
    if count == 1:
        return [colour]
    hue, _, saturation = colorsys.rgb_to_hls(*np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255)
    shades = (colorsys.hls_to_rgb(hue, lightness, saturation) for lightness in np.linspace(0.7, 0.38, count))
    return ["#" + bytes(round(255 * channel) for channel in shade).hex() for shade in shades]
