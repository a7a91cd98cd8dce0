"""A network's linear layer and its activation, compiled.

BLAS rounds a row differently according to its place in the batch and the number of threads. Here each output
is one sum in one order, so a jet gets the same bits whichever jets come with it.
"""

import math
from collections.abc import Mapping

import numpy as np

from jetlens import lanes
from jetlens.compiled import loop, step
from jetlens.errors import JetlensError

LINEAR, RELU, SILU = range(3)

# The sums of six rows in one vector of units fill the registers, and so do four vectors of one row.
_UNITS, _ROWS, _PANELS = lanes.SINGLES, 6, 4
_BLOCK = 16 * _ROWS
# A layer with this many inputs skips those that are 0, as most are after a ReLU. It takes a `_STRETCH` of
# them at a time, whose weights fit in the nearest cache.
_MANY_INPUTS, _STRETCH = 256, 100
_ONE, _HALF, _LARGEST_EXPONENT = np.float32(1), np.float32(0.5), np.float32(80)
_LOG2_E = np.float32(1 / np.log(2))
# ln 2 in two parts, of which the first has few enough bits that its whole multiples are exact.
_LN2, _LN2_REST = np.float32(0.693359375), np.float32(np.log(2) - 0.693359375)
_SERIES = tuple(np.float32(1 / factorial) for factorial in (5040, 720, 120, 24, 6, 2, 1, 1))


def misfit() -> JetlensError:
    return JetlensError("The model's weights do not fit its card. Copy or train it again.")


class Layer:
    """`rows @ matrix.T + bias` in single precision. As in torch, `matrix` is (outputs, inputs)."""

    def __init__(self, matrix: np.ndarray, bias: np.ndarray):
        if matrix.ndim != 2 or bias.shape != matrix.shape[:1]:
            raise misfit()
        self.matrix, self.width = matrix, len(bias)
        self._skips_zeros = matrix.shape[1] >= _MANY_INPUTS
        spare = -self.width % (_UNITS * _PANELS if self._skips_zeros else _UNITS)
        # A panel has, for one vector of units, their biases and then their weights on each input.
        padded = np.pad(np.column_stack([bias, matrix]), ((0, spare), (0, 0)))
        self._panels = _aligned((len(padded) // _UNITS, padded.shape[1], _UNITS))
        self._panels[:] = padded.reshape(-1, _UNITS, padded.shape[1]).mT

    @classmethod
    def stored(cls, weights: Mapping[str, np.ndarray], name: str) -> "Layer":
        try:
            return cls(weights[f"{name}.weight"], weights[f"{name}.bias"])
        except KeyError:
            raise misfit() from None

    def __call__(self, rows: np.ndarray, activation: int = LINEAR) -> np.ndarray:
        if rows.shape[1:] != self.matrix.shape[1:]:
            raise misfit()
        rows, outputs = (
            np.require(rows, np.float32, ["C", "W"]),
            _aligned((len(rows), len(self._panels) * _UNITS)),
        )
        if self._skips_zeros:
            places = np.empty((_BLOCK, _STRETCH), np.uint32)
            _multiply_skipping_zeros(rows, self._panels, places, np.empty(_BLOCK, np.int64), outputs)
        else:
            _multiply(rows, self._panels, outputs)
        _activate(outputs.reshape(-1), activation)
        return outputs[:, : self.width]


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An empty array in which no vector straddles two lines of the cache."""
    size = math.prod(shape)
    room = np.empty(size + _UNITS, np.float32)
    start = -room.ctypes.data // room.itemsize % _UNITS
    return room[start : start + size].reshape(shape)


@loop()
def _multiply(rows: np.ndarray, panels: np.ndarray, outputs: np.ndarray) -> None:
    """Past the last row, that row is done again."""
    (n, n_inputs), width = rows.shape, outputs.shape[1]
    for start in range(0, n, _BLOCK):
        for number in range(len(panels)):
            panel, unit = panels[number], number * _UNITS
            for a in range(start, min(start + _BLOCK, n), _ROWS):
                b, c, d = min(a + 1, n - 1), min(a + 2, n - 1), min(a + 3, n - 1)
                e, f = min(a + 4, n - 1), min(a + 5, n - 1)
                of_a = of_b = of_c = of_d = of_e = of_f = lanes.load(panel, 0)
                for k in range(n_inputs):
                    weights = lanes.load(panel, (k + 1) * _UNITS)
                    of_a = lanes.multiply_add(weights, rows[a, k], of_a)
                    of_b = lanes.multiply_add(weights, rows[b, k], of_b)
                    of_c = lanes.multiply_add(weights, rows[c, k], of_c)
                    of_d = lanes.multiply_add(weights, rows[d, k], of_d)
                    of_e = lanes.multiply_add(weights, rows[e, k], of_e)
                    of_f = lanes.multiply_add(weights, rows[f, k], of_f)
                lanes.store(outputs, a * width + unit, of_a)
                lanes.store(outputs, b * width + unit, of_b)
                lanes.store(outputs, c * width + unit, of_c)
                lanes.store(outputs, d * width + unit, of_d)
                lanes.store(outputs, e * width + unit, of_e)
                lanes.store(outputs, f * width + unit, of_f)


@loop()
def _multiply_skipping_zeros(
    rows: np.ndarray, panels: np.ndarray, places: np.ndarray, counts: np.ndarray, outputs: np.ndarray
) -> None:
    (n, n_inputs), apart = rows.shape, panels.shape[1] * _UNITS
    for start in range(0, n, _BLOCK):
        length = min(_BLOCK, n - start)
        for first in range(0, n_inputs, _STRETCH):
            for row in range(length):
                count, inputs = np.uint64(0), rows[start + row, first : first + _STRETCH]
                for k in range(len(inputs)):
                    places[row, count] = first + k
                    count += np.uint64(inputs[k] != 0)
                counts[row] = count
            for number in range(0, len(panels), _PANELS):
                for row in range(length):
                    inputs, sums = rows[start + row], outputs[start + row, number * _UNITS :]
                    # The first stretch starts from the biases, and the others from the sums so far.
                    so_far, gap = (sums, _UNITS) if first else (panels[number, 0], apart)
                    a, b = lanes.load(so_far, 0), lanes.load(so_far, gap)
                    c, d = lanes.load(so_far, 2 * gap), lanes.load(so_far, 3 * gap)
                    for k in places[row, : counts[row]]:
                        value, at = inputs[k], number * apart + (k + 1) * _UNITS
                        a = lanes.multiply_add(lanes.load(panels, at), value, a)
                        b = lanes.multiply_add(lanes.load(panels, at + apart), value, b)
                        c = lanes.multiply_add(lanes.load(panels, at + 2 * apart), value, c)
                        d = lanes.multiply_add(lanes.load(panels, at + 3 * apart), value, d)
                    lanes.store(sums, 0, a)
                    lanes.store(sums, _UNITS, b)
                    lanes.store(sums, 2 * _UNITS, c)
                    lanes.store(sums, 3 * _UNITS, d)


@loop(fastmath={"contract"})
def _activate(values: np.ndarray, activation: int) -> None:
    if activation == RELU:
        for at in range(0, len(values), _UNITS):
            vector = lanes.load(values, at)
            lanes.store(values, at, lanes.where(vector < 0.0, 0.0, vector))
    elif activation == SILU:
        for at in range(len(values)):
            values[at] /= _ONE + _exp(-values[at])


@step(forceinline=True, fastmath={"contract"})
def _exp(value: np.float32) -> np.float32:
    """Good to the last bit or two. Unlike the C library's, the compiler can do eight at once."""
    value = value if value < _LARGEST_EXPONENT else _LARGEST_EXPONENT
    value = value if value > -_LARGEST_EXPONENT else -_LARGEST_EXPONENT
    doublings = np.floor(value * _LOG2_E + _HALF)
    rest = value - doublings * _LN2 - doublings * _LN2_REST
    series = np.float32(0)
    for coefficient in _SERIES:
        series = series * rest + coefficient
    return series * np.int32((np.int32(doublings) + 127) << 23).view(np.float32)
