"""Pictures of jets: one jet's particles, the transport plan between two jets, and the average of many."""

import numpy as np

from jetlens.embedding.images import SIDE
from jetlens.index.map_index import map_index
from jetlens.jets.fields import TYPES
from jetlens.measures.distances import jet_images
from jetlens.measures.distances.metric import ImageMetric, metric_of
from jetlens.plot import palette
from jetlens.plot.chart import Chart, Dots, Image, Mark, Marker, Outline, Scale, short, strokes, swatch
from jetlens.plot.palette import LIGHT, Theme
from jetlens.plot.titles import holds_images, noun
from jetlens.store.store import Store

FRAME = 360
_LARGEST, _SMALLEST = 0.17 * FRAME, 4  # the diameter of a particle that carries the whole jet, and the least
_THUMBNAIL = 96  # pixels
_DECADES = 4
_FLOW_WIDTHS = 6
_CHARGES: dict[int, tuple[Marker, str]] = {1: ("up", "positive"), -1: ("down", "negative"), 0: ("circle", "")}


def jet_chart(store: Store, row: int, axes: int = 2, theme: Theme = LIGHT) -> Chart:
    """A jet's particles around its axis, with their area by pT, colour by type and shape by charge."""
    title = _name(store, row)
    if holds_images(store):
        image = ImageMetric(store).inputs(store.row_numbers([row]))[0]
        return _square(store, [_ink(image, theme.text)], SIDE / 2, theme).but(title=title)
    jet = jet_images.jet_image(store, row)
    reach, marks = jet_images.reach_of(jet.particles), _particles(jet, theme)
    if axes:
        marks.append(Dots(jet.axes[axes], theme.text, f"{axes}-subjettiness axes", 16, marker="cross"))
    outside = np.count_nonzero(np.abs(jet.particles[:, 1:]).max(axis=1) > reach)
    note = f"{len(jet.particles)} stored constituents, area by pT" + f"; {outside} outside" * bool(outside)
    if jet.is_truncated:
        note += ". The atlas dropped the softest, so the axes are those of the rest."
    return _square(store, marks, reach, theme).but(x="Δη", y="Δφ [rad]", title=title, note=note)


def _particles(jet: jet_images.JetImage, theme: Theme) -> list[Mark]:
    pt, sizes = jet.particles[:, 0], _sizes(jet.particles[:, 0])
    details = {"pT [GeV]": pt, "Δη": jet.particles[:, 1], "Δφ": jet.particles[:, 2]}
    types, signs = np.full(len(pt), ""), np.zeros(len(pt))
    if "type" in jet.fields:
        details["type"] = types = np.array(
            [TYPES.get(code, "unknown") for code in jet.fields["type"].tolist()]
        )
    if "charge" in jet.fields:
        details["charge"] = jet.fields["charge"]
        signs = np.sign(np.nan_to_num(jet.fields["charge"]))
    marks: list[Mark] = []
    for name, colour in ({"": theme.accent} | palette.PARTICLES).items():
        for sign, (marker, _) in _CHARGES.items():
            own = (types == name) & (signs == sign)
            if own.any():
                shown = {title: values[own] for title, values in details.items()}
                marks.append(Dots(jet.particles[own, 1:], colour, "", sizes[own], None, marker, 0.55, shown))
    marks += [swatch(colour, name, "circle") for name, colour in palette.PARTICLES.items() if name in types]
    return marks + [
        swatch(theme.muted, name, shape) for n, (shape, name) in _CHARGES.items() if n and n in signs
    ]


def transport_chart(store: Store, row: int, other: int, theme: Theme = LIGHT) -> Chart:
    """The cheapest way to turn one jet into another, with a line for each move: thicker for more weight."""
    plan = jet_images.transport(store, row, other)
    reach = SIDE / 2 if holds_images(store) else jet_images.reach_of(np.vstack([plan.source, plan.target]))
    marks: list[Mark] = []
    for cloud, colour, each in ((plan.source, theme.accent, row), (plan.target, palette.OTHER, other)):
        marks += [_cloud(cloud, colour), swatch(colour, _name(store, each), "circle")]
    moves = np.argwhere(plan.flow > 1e-9)
    ends = np.stack([plan.source[moves[:, 0], 1:], plan.target[moves[:, 1], 1:]], axis=1)
    widths = np.ceil(_FLOW_WIDTHS * np.sqrt(plan.flow[*moves.T]))
    marks += [Outline(strokes(ends[widths == w]), theme.text, width=w, alpha=0.6) for w in np.unique(widths)]
    note = f"Transport plan: {metric_of(store).name} {plan.distance:.3g}"
    return _square(store, marks, reach, theme).but(note=note)


def average_chart(store: Store, average: jet_images.Average, theme: Theme = LIGHT) -> Chart:
    """The mean of many jets, each turned and centred as the EMD sees it."""
    reach, top = average.reach, float(average.image.max())
    if holds_images(store):
        mark = _ink(average.image, theme.text)
    else:
        scale = Scale(theme.density, (top / 10**_DECADES, top), "pT share per pixel", log=True)
        values = np.where(average.image > scale.span[0], average.image, np.nan)[::-1]
        mark = Image(values, (-reach, reach, -reach, reach), scale)
    kind = "Unweighted average" if store.maps and map_index(store).is_weighted else "Average"
    return _square(store, [mark], reach, theme).but(title=f"{kind} of {average.count:,} {noun(store)}")


def thumbnail(store: Store, one: np.ndarray, reach: float, colour: str) -> np.ndarray:
    """An aligned cloud or an image as uint32 RGBA pixels, in one colour and with no axes."""
    if holds_images(store):
        return _ink(one, colour).values
    weight, x, y = one[one[:, 0] > 0].T[:, :, None, None]
    across = np.linspace(-reach, reach, _THUMBNAIL)
    distances = np.hypot(across - x, across[:, None] - y) * _THUMBNAIL / (2 * reach)
    radii = np.maximum(0.13 * _THUMBNAIL * np.sqrt(weight / weight.sum()), 1)
    covered = np.clip(radii - distances + 0.5, 0, 1)
    rgba = np.empty((_THUMBNAIL, _THUMBNAIL, 4), np.uint8)
    rgba[..., :3], rgba[..., 3] = palette.rgb(colour), 255 * (1 - np.prod(1 - 0.6 * covered, axis=0))
    return rgba.view(np.uint32)[..., 0]


def _square(store: Store, marks: list[Mark], reach: float, theme: Theme) -> Chart:
    x, y = ("x [pixels]", "y [pixels]") if holds_images(store) else ("Aligned Δη", "Aligned Δφ")
    span = (-reach, reach)
    return Chart(marks, x, y, span, span, equal=True, size=(FRAME, FRAME), legend="right", theme=theme)


def _name(store: Store, row: int) -> str:
    return f"{short(store.to_pandas(['sample'], [row])['sample'].iloc[0])}, row {row:,}"


def _sizes(weights: np.ndarray) -> np.ndarray:
    return np.maximum(_LARGEST * np.sqrt(weights / weights.sum()), _SMALLEST)


def _cloud(cloud: np.ndarray, colour: str) -> Dots:
    filled = cloud[cloud[:, 0] > 0]
    details = {"Share": filled[:, 0], "x": filled[:, 1], "y": filled[:, 2]}
    return Dots(filled[:, 1:], colour, size=_sizes(filled[:, 0]), alpha=0.55, details=details)


def _ink(image: np.ndarray, colour: str) -> Image:
    """One colour, as opaque as the image is bright."""
    rgba = np.empty((*image.shape, 4), np.uint8)
    rgba[..., :3], rgba[..., 3] = palette.rgb(colour), 255 * image[::-1] / image.max()
    return Image(rgba.view(np.uint32)[..., 0], (-SIDE / 2, SIDE / 2, -SIDE / 2, SIDE / 2))
