import numba
import numpy as np

from jetlens import lanes


@numba.njit
def every_operation(a, b, tags, results):
    x, y, n = lanes.load(a, 0), lanes.load(b, 0), lanes.DOUBLES
    lanes.store(results, 0, (2.0 - x) * y / (y + 3.0) + lanes.root(abs(x)))
    lanes.store(results, n, lanes.lesser(x, y))
    lanes.store(results, 2 * n, lanes.where(x < y, lanes.multiply_add(x, 2.0, y), -1.0))
    lanes.store(results, 3 * n, lanes.tagged(y, ~7, lanes.load(tags, 0)))
    lanes.store(results, 4 * n, lanes.where(y == b[2], lanes.spread(1.0), y))
    return lanes.least(y), lanes.total(y)


def test_vectors_do_as_numpy_does():
    (a, b), tags = np.random.default_rng(0).normal(size=(2, lanes.DOUBLES)), np.arange(lanes.DOUBLES)
    a[1], results = np.nan, np.empty((5, lanes.DOUBLES))
    np.testing.assert_allclose(every_operation(a, b, tags, results), (b.min(), b.sum()))
    expected = [(2 - a) * b / (b + 3) + np.sqrt(abs(a)), np.fmin(a, b), np.where(a < b, 2 * a + b, -1), b]
    np.testing.assert_allclose(results, [*expected, np.where(tags == 2, 1, b)], rtol=1e-14)
    assert (results[3].view(np.int64) & 7).tolist() == tags.tolist()
