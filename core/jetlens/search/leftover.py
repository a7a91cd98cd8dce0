"""Testing whether the features still depend on the mass, in a way that a signal does not set off.

A signal adds events with high scores, and leaves the others alone. A dependence moves events everywhere. So
the test leaves out the highest scores, and asks whether the rest look the same at every mass.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from jetlens.search.dependence import normal_scores, smooth_shapes
from jetlens.search.peak import among_many
from jetlens.search.result import Leftover, defined

LEFT_OUT = 0.3
_MASS_DEGREE = 4
_CELL_LEVELS = np.array([0, 0.003, 0.01, 0.03, *np.arange(1, 10) / 10, 0.97, 0.99, 0.997, 1])
_LEAST_IN_CELL = 100


def leftover(
    table: np.ndarray,
    names: Sequence[str],
    masses: np.ndarray,
    ranks: np.ndarray,
    window: tuple[float, float],
    rng: np.random.Generator,
) -> Leftover:
    """Test the score, each feature and each pair of features among the events that score low."""
    kept = ranks >= LEFT_OUT
    modes = _mass_modes(masses[kept], window)
    normal = [normal_scores(values, rng) for values in table[kept].T]
    # The score is one test that the classifier has aimed, so it does not pay for the many others.
    score = _strongest(_pulls(smooth_shapes(normal_scores(ranks[kept], rng)), modes))
    single = np.array([_feature_pulls(each, modes) for each in normal])
    tests = [(score[0], "the score")]
    value, (j, *_) = _strongest(single)
    tests.append((value, names[j]))
    if len(names) > 1:
        first, second = np.triu_indices(len(names), 1)
        value, (pair, *_) = _strongest(_pair_pulls(normal, modes)[first, second])
        tests.append((value, f"the correlation of {names[first[pair]]} and {names[second[pair]]}"))
    value, subject = max(tests)
    return Leftover(significance=defined(among_many(value, len(tests))), subject=subject)


def _mass_modes(masses: np.ndarray, window: tuple[float, float]) -> np.ndarray:
    """Columns of mean 0 and variance 1: polynomials of the mass, and the window against its sidebands."""
    degree = min(_MASS_DEGREE, len(np.unique(masses)) - 1)
    position = np.interp(masses, [masses.min(), masses.max()], [-1, 1])
    polynomials = np.linalg.qr(np.polynomial.legendre.legvander(position, degree))[0][:, 1:]
    modes = np.column_stack([polynomials, (masses >= window[0]) & (masses <= window[1])])
    return (modes - modes.mean(axis=0)) / np.maximum(modes.std(axis=0), 1e-12)


def _pulls(shapes: np.ndarray, modes: np.ndarray) -> np.ndarray:
    return shapes @ modes / np.linalg.norm(shapes, axis=1, keepdims=True)


def _feature_pulls(normal: np.ndarray, modes: np.ndarray) -> np.ndarray:
    levels = _CELL_LEVELS[1:-1]
    levels = levels[np.minimum(levels, 1 - levels) * len(normal) >= _LEAST_IN_CELL]
    cells = np.searchsorted(levels, ndtr(normal))
    counts = np.bincount(cells)
    sums = np.column_stack([np.bincount(cells, mode) for mode in modes.T])
    errors = np.sqrt(np.maximum(counts * (1 - counts / len(normal)), 1))
    return np.vstack([_pulls(smooth_shapes(normal), modes), sums / errors[:, None]])


def _pair_pulls(normal: list[np.ndarray], modes: np.ndarray) -> np.ndarray:
    """Indexed by the two features, the shape of each, and the mode."""
    count, size = len(modes), 2 * len(normal)
    shapes = np.concatenate([smooth_shapes(each) for each in normal])
    variance = shapes**2 @ (shapes**2).T / count - (shapes @ shapes.T / count) ** 2
    sums = np.stack([(shapes * mode) @ shapes.T for mode in modes.T.astype(np.float32)], axis=-1)
    pulls = sums / np.sqrt(count * np.maximum(variance, 1e-9))[..., None]
    return pulls.reshape(size // 2, 2, size // 2, 2, -1).swapaxes(1, 2)


def _strongest(pulls: np.ndarray) -> tuple[float, list[int]]:
    """The significance of the largest of many pulls of either sign, and its index."""
    at = np.unravel_index(np.abs(pulls).argmax(), pulls.shape)
    return among_many(float(abs(pulls[at])), 2 * pulls.size), list(map(int, at))
