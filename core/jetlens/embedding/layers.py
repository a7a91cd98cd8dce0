"""A network's linear layer and its activation, compiled.

BLAS rounds a row differently according to its place in the batch and the number of threads. Here each output
is one sum in one order, so a jet gets the same bits whichever jets come with it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from jetlens.compiled import loop, step
from jetlens.errors import JetlensError

LINEAR, RELU, SILU = range(3)

# The sums of a tile of this many rows and units fill the vector registers.
_ROWS, _UNITS = 6, 16
_BLOCK = 16 * _ROWS
_ONE, _HALF, _LARGEST_EXPONENT = np.float32(1), np.float32(0.5), np.float32(80)
_LOG2_E = np.float32(np.log2(np.e))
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
        # A panel has, for the units of one tile, their biases and then their weights on each input.
        padded = np.pad(np.column_stack([bias, matrix]), ((0, -self.width % _UNITS), (0, 0)))
        self._panels = padded.reshape(-1, _UNITS, padded.shape[1]).mT.astype(np.float32, order="C")

    @classmethod
    def stored(cls, weights: Mapping[str, np.ndarray], name: str) -> "Layer":
        try:
            return cls(weights[f"{name}.weight"], weights[f"{name}.bias"])
        except KeyError:
            raise misfit() from None

    def __call__(self, rows: np.ndarray, activation: int = LINEAR) -> np.ndarray:
        if rows.shape[1:] != self.matrix.shape[1:]:
            raise misfit()
        outputs = np.empty((len(rows), len(self._panels) * _UNITS), np.float32)
        _apply(np.require(rows, np.float32, "CW"), self._panels, activation, outputs)
        return outputs[:, : self.width]


@loop(fastmath={"contract"})
def _apply(rows: np.ndarray, panels: np.ndarray, activation: int, outputs: np.ndarray) -> None:
    for start in range(0, len(rows), _BLOCK):
        stop = min(start + _BLOCK, len(rows))
        for panel in range(len(panels)):
            for row in range(start, stop, _ROWS):
                _fill_tile(rows, panels, outputs, row, panel)
        for row in range(start, stop):
            for unit in range(outputs.shape[1] if activation == RELU else 0):
                value = outputs[row, unit]
                outputs[row, unit] = np.float32(0) if value < 0 else value
            for unit in range(outputs.shape[1] if activation == SILU else 0):
                value = outputs[row, unit]
                outputs[row, unit] = value / (_ONE + _exp(-value))


@intrinsic
def _fill_tile(_: Any, *given: Any) -> Any:
    """Fill a panel's units in the rows from `row` on. Numba's own loops would not keep the sums in registers.

    The arguments are (rows, panels, outputs, row, panel). Past the last row, that row is done again.
    """
    signature = types.void(types.StarArgTuple.from_types(given))

    def generate(context: Any, builder: Any, _: Any, packed: Any) -> None:
        *arrays, first_row, panel = cgutils.unpack_tuple(builder, packed[0])
        rows, panels, outputs = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(given, arrays, strict=False)
        )
        n_rows, n_inputs = cgutils.unpack_tuple(builder, rows.shape)
        number, vector = n_rows.type, ir.VectorType(ir.FloatType(), _UNITS)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{_UNITS}f32"
        )

        def address(array: Any, *place: Any) -> Any:
            shape, strides = (cgutils.unpack_tuple(builder, each) for each in (array.shape, array.strides))
            return cgutils.get_item_pointer2(context, builder, array.data, shape, strides, "C", place)

        def units_at(array: Any, *place: Any) -> Any:
            return builder.bitcast(address(array, *place), vector.as_pointer())

        last = builder.sub(n_rows, number(1))
        wanted = [builder.add(first_row, number(down)) for down in range(_ROWS)]
        places = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in wanted]
        biases = builder.load(units_at(panels, panel, number(0), number(0)), align=4)
        sums = [cgutils.alloca_once_value(builder, biases) for _ in places]
        with cgutils.for_range(builder, n_inputs) as inputs:
            line = builder.add(inputs.index, number(1))
            weights = builder.load(units_at(panels, panel, line, number(0)), align=4)
            for row, total in zip(places, sums, strict=True):
                one = builder.insert_element(
                    vector(None), builder.load(address(rows, row, inputs.index)), number(0)
                )
                spread = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), _UNITS)(None))
                builder.store(builder.call(multiply_add, [spread, weights, builder.load(total)]), total)
        for row, total in zip(places, sums, strict=True):
            builder.store(
                builder.load(total), units_at(outputs, row, builder.mul(panel, number(_UNITS))), align=4
            )

    return signature, generate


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
