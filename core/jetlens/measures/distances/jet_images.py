"""What jets look like: one of them, the transport between two, and the average and most typical of many."""

from dataclasses import dataclass

import numpy as np

from jetlens.jets.kinematics import kinematics
from jetlens.jets.subjettiness import subjettiness_axes
from jetlens.measures.distances.distortion import Pairs, drawn
from jetlens.measures.distances.metric import ImageMetric, metric_of
from jetlens.store.store import Store

MAX_AXES = 4
AVERAGED, AVERAGED_FROM_DISK = 5000, 500
IMAGE_BINS = 49  # odd, so that the axis lies inside a pixel


@dataclass(frozen=True)
class JetImage:
    """One jet's particles, placed by their distance in eta and phi from its axis.

    `axes[n]` holds the positions of the n subjet axes that N-subjettiness measures to.
    """

    particles: np.ndarray  # (k, 3): pT [GeV] and position
    axes: dict[int, np.ndarray]
    is_truncated: bool  # whether the atlas dropped its softest particles, which moves the axes too
    fields: dict[str, np.ndarray]  # each particle's charge and type, if the atlas has them


def jet_image(store: Store, row: int) -> JetImage:
    jet = store.jets(
        row, columns=[], fields=[name for name in ("charge", "type") if name in store.particle_fields]
    )
    centre = kinematics(jet)[["eta", "phi"]].to_numpy()[0]

    def from_axis(positions: np.ndarray) -> np.ndarray:
        offset = positions[np.isfinite(positions).all(axis=1)] - centre
        return np.column_stack([offset[:, 0], (offset[:, 1] + np.pi) % (2 * np.pi) - np.pi])

    axes = {n: from_axis(subjettiness_axes(jet, n)[0]) for n in range(1, MAX_AXES + 1)}
    return JetImage(
        np.column_stack([jet.particles[:, 0], from_axis(jet.particles[:, 1:3])]),
        axes,
        bool(jet.is_truncated[0]),
        dict(jet.fields),
    )


@dataclass(frozen=True)
class Transport:
    """How the EMD moves one jet's momentum onto another's.

    `source` and `target` have a row of weight, x and y for each particle, and `flow[i, j]` is the weight that
    goes from `source[i]` to `target[j]`.
    """

    source: np.ndarray
    target: np.ndarray
    flow: np.ndarray
    distance: float


def transport(store: Store, row: int, other: int) -> Transport:
    """The cheapest way to turn one row into another, both aligned as the exact distance sees them."""
    metric = metric_of(store)
    a, b = inputs = metric.inputs(store.row_numbers([row, other]))
    distance = metric.pairs(inputs, np.array([0]), np.array([1]))[0]
    return Transport(metric.cloud(a), metric.cloud(b), metric.plan(a, b), float(distance))


@dataclass(frozen=True)
class Average:
    """The mean share of a jet's pT in each pixel. The first row is the top; the edges are at +-`reach`."""

    image: np.ndarray
    reach: float
    count: int


def average(store: Store, rows: np.ndarray) -> Average:
    """The unweighted average of at most a few thousand of these jets, each aligned as for the EMD."""
    metric = metric_of(store)
    inputs = metric.inputs(drawn(rows, AVERAGED if metric.held else AVERAGED_FROM_DISK))
    if isinstance(metric, ImageMetric):
        return Average(inputs.mean(axis=0), inputs.shape[1] / 2, len(inputs))
    weight, x, y = inputs.reshape(-1, 3).T
    reach = reach_of(np.column_stack([weight, x, y]))
    image = np.histogram2d(-y, x, IMAGE_BINS, [(-reach, reach)] * 2, weights=weight)[0]
    return Average(image / len(inputs), reach, len(inputs))


def reach_of(particles: np.ndarray, share: float = 0.99) -> float:
    """A round half-width for a square about the axis that holds that share of the weight.

    >>> reach_of(np.array([[99.5, 0.1, -0.3], [0.5, 2.0, 0.0]]))
    0.4
    """
    extent = np.abs(particles[:, 1:]).max(axis=1)
    needed = 1.1 * np.quantile(extent, share, weights=particles[:, 0], method="inverted_cdf")
    return next(
        (size for size in (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0, 1.5) if size >= needed), float(np.ceil(needed))
    )


@dataclass(frozen=True)
class Typical:
    """The most typical jets of a set: those with the least mean distance to the others.

    `compared` is how many jets of the set were drawn and compared.
    """

    rows: np.ndarray
    mean_distances: np.ndarray
    compared: int


def typical(pairs: Pairs, count: int = 6) -> Typical:
    means = pairs.matrix.sum(axis=1) / max(len(pairs.rows) - 1, 1)
    best = np.argsort(means, kind="stable")[:count]
    return Typical(pairs.rows[best], means[best], len(pairs.rows))
