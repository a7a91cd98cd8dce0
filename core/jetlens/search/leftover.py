"""Testing whether the features still depend on the mass, in a way that a signal does not set off.

A signal adds events with high scores, and leaves the others alone. A dependence moves events everywhere. So
the test leaves out the highest scores, and asks whether the rest look the same at every mass. Among the
highest scores, it asks only whether any are missing.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from jetlens.search.dependence import beyond_harmless, normal_scores, smooth_shapes
from jetlens.search.peak import among_many
from jetlens.search.result import HuntCut, Leftover, defined
from jetlens.search.shapes import centres_of

LEFT_OUT = 0.3
_MASS_DEGREE = 6  # enough for the wave that the removal's cubic leaves of a step inside the window
_CELL_LEVELS = np.array([0, 0.003, 0.01, 0.03, *np.arange(1, 10) / 10, 0.97, 0.99, 0.997, 1])
_LEAST_IN_CELL = 100
_QUARTERS = np.linspace(-0.375, 0.375, 7)  # their middles
_TAIL = 3  # A drift changes the count of a cell in the tail so many times as much as it moves the mean.


def leftover(
    table: np.ndarray,
    names: Sequence[str],
    masses: np.ndarray,
    ranks: np.ndarray,
    window: tuple[float, float],
    rng: np.random.Generator,
    limit: float = np.inf,
    tilts: bool = True,
) -> Leftover:
    """Test the score, each feature and each pair of features among the events that score low.

    The result blames the fewest features without which no test of a feature or a pair exceeds `limit`.
    Without `tilts`, a dependence that is a straight line passes.
    """
    kept = ranks >= LEFT_OUT
    modes = _mass_modes(masses[kept], window)
    modes[:, 0] *= tilts
    normal = [normal_scores(values, rng) for values in table[kept].T]
    # The score is one test that the classifier has aimed, so it does not pay for the many others.
    score = _pulls(smooth_shapes(normal_scores(ranks[kept], rng)), modes)
    single = np.array([_feature_pulls(each, modes) for each in normal])
    families = [(score[None], ["the score"]), (single, [repr(name) for name in names])]
    first, second = np.triu_indices(len(names), 1)
    if len(names) > 1:
        pairs = [
            f"the correlation of {names[i]!r} and {names[j]!r}"
            for i, j in zip(first.tolist(), second.tolist(), strict=True)
        ]
        families.append((_pair_pulls(normal, modes)[first, second], pairs))
    found = [_significances(pulls, len(families)) for pulls, _ in families]
    worst = int(np.argmax([each.max() for each in found]))

    is_blamed = found[1] > limit
    failing = np.column_stack([first, second])[found[2] > limit] if len(names) > 1 else np.empty((0, 2), int)
    while not is_blamed[failing].any(axis=1).all():
        is_blamed[np.bincount(failing[~is_blamed[failing].any(axis=1)].ravel()).argmax()] = True
    return Leftover(
        significance=defined(found[worst].max()),
        subject=families[worst][1][found[worst].argmax()],
        blamed=tuple(name for name, blamed in zip(names, is_blamed, strict=True) if blamed),
    )


def dip(edges: np.ndarray, cuts: Sequence[HuntCut], trained: bool) -> float:
    """The global significance with which a pass rate lies below both sidebands', in a quarter of the window.

    A sharp edge that shifts within the window moves only events of high scores, from one part of it to
    another. The first of the `cuts` keeps every event, and `edges` are in widths of the window.
    """
    centres = centres_of(edges)[:, None]
    sides = np.abs(centres - [-0.75, 0.75]) < 0.25
    parts = np.hstack([sides, np.abs(centres - _QUARTERS) < 0.125])
    every, found = np.array(cuts[0].counts) @ parts, []
    for cut in cuts[1:]:
        passing = np.array(cut.counts) @ parts + 0.5
        rates, variances = np.log(passing / np.maximum(every, 1e-9)), (1 + trained) / passing
        depths = rates[:2, None] - rates[2:] - (cut.bend or 0)
        found += list((depths / np.sqrt(variances[:2, None] + variances[2:])).min(axis=0))
    return among_many(max(found), len(found)) if found else -np.inf


def _mass_modes(masses: np.ndarray, window: tuple[float, float]) -> np.ndarray:
    """Columns of mean 0 and variance 1: polynomials of the mass, and the window against its sidebands.

    The first is a line, of which the others have no part.
    """
    degree = min(_MASS_DEGREE, len(np.unique(masses)) - 1)
    position = np.interp(masses, [masses.min(), masses.max()], [-1, 1])
    polynomials = np.linalg.qr(np.polynomial.legendre.legvander(position, degree))[0][:, 1:]
    modes = np.column_stack([polynomials, (masses >= window[0]) & (masses <= window[1])])
    modes -= modes.mean(axis=0)
    modes[:, -1] -= modes[:, 0] * (modes[:, 0] @ modes[:, -1]) / max(modes[:, 0] @ modes[:, 0], 1e-12)
    return modes / np.maximum(modes.std(axis=0), 1e-12)


def _pulls(shapes: np.ndarray, modes: np.ndarray) -> np.ndarray:
    pulls = shapes @ modes / np.linalg.norm(shapes, axis=1, keepdims=True)
    pulls[:, 0] = beyond_harmless(pulls[:, 0], len(modes))
    return pulls


def _feature_pulls(normal: np.ndarray, modes: np.ndarray) -> np.ndarray:
    levels = _CELL_LEVELS[1:-1]
    levels = levels[np.minimum(levels, 1 - levels) * len(normal) >= _LEAST_IN_CELL]
    cells = np.searchsorted(levels, ndtr(normal))
    counts = np.bincount(cells)
    sums = np.column_stack([np.bincount(cells, mode) for mode in modes.T])
    errors = np.sqrt(np.maximum(counts * (1 - counts / len(normal)), 1))
    pulls = sums / errors[:, None]
    pulls[:, 0] = beyond_harmless(pulls[:, 0], _TAIL**2 * counts)
    return np.vstack([_pulls(smooth_shapes(normal), modes), pulls])


def _pair_pulls(normal: list[np.ndarray], modes: np.ndarray) -> np.ndarray:
    """Indexed by the two features, the shape of each, and the mode."""
    count, size = len(modes), 2 * len(normal)
    shapes = np.concatenate([smooth_shapes(each) for each in normal])
    variance = shapes**2 @ (shapes**2).T / count - (shapes @ shapes.T / count) ** 2
    sums = np.stack([(shapes * mode) @ shapes.T for mode in modes.T.astype(np.float32)], axis=-1)
    pulls = sums / np.sqrt(count * np.maximum(variance, 1e-9))[..., None]
    pulls[..., 0] = beyond_harmless(pulls[..., 0], count)
    return pulls.reshape(size // 2, 2, size // 2, 2, -1).swapaxes(1, 2)


def _significances(pulls: np.ndarray, n_families: int) -> np.ndarray:
    """For each row, the significance of its largest pull of either sign, allowing for all the tests."""
    largest = np.abs(pulls).reshape(len(pulls), -1).max(axis=1)
    return np.array([among_many(float(each), 2 * pulls.size * n_families) for each in largest])
