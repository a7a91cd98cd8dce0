"""Vectors of the processor for compiled loops: several numbers, its lanes, that are worked on at once.

Numba vectorises long, simple loops by itself. These are for the short ones over a jet's particles, and for
sums that must stay in registers. Vectors take + - * / < and ==, with each other or with a number. All of
this works only in compiled code, and nothing checks that a vector lies within its array.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

SINGLES, DOUBLES = 16, 8
"""The lanes in a vector of float32, and of float64 or int64."""


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int | None = None):
        self.dtype, self.count = dtype, count or (SINGLES if dtype == types.float32 else DOUBLES)
        super().__init__(f"Lanes({dtype} x {self.count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes):
        super().__init__(
            manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count)
        )


def _define(
    function: Any, patterns: list[tuple[Any, ...]], result: Callable[..., Any], generate: Callable[..., Any]
) -> None:
    """Teach Numba a function. `generate` gets its arguments with every number spread over the lanes."""

    def typer(*given: Any) -> Any:
        fits = any(len(each) == len(given) and all(map(isinstance, given, each)) for each in patterns)
        return result(*given) if fits else None

    # Numba reads the number of arguments from the typer's signature.
    typers: dict[int, Any] = {
        1: lambda a: typer(a),
        2: lambda a, b: typer(a, b),
        3: lambda a, b, c: typer(a, b, c),
    }
    type_callable(function)(lambda _: typers[len(patterns[0])])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(signature.args[0], types.Array):
            return generate(builder, _address(context, builder, signature.args, values), *values[2:])
        kind = _widest(signature.return_type, *signature.args)
        pairs = zip(values, signature.args, strict=True)
        return generate(builder, *(_spread(context, builder, value, own, kind) for value, own in pairs))

    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)


def _widest(*kinds: Any) -> Lanes:
    """The first vector of numbers among these."""
    return next(kind for kind in kinds if isinstance(kind, Lanes) and kind.dtype != types.boolean)


def _spread(context: Any, builder: Any, value: Any, own: Any, kind: Lanes) -> Any:
    if isinstance(own, Lanes):
        return value
    # Whole numbers stay so, as they are the bits for `tagged`.
    value = context.cast(builder, value, own, types.int64 if isinstance(own, types.Integer) else kind.dtype)
    one = builder.insert_element(ir.VectorType(value.type, kind.count)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), kind.count)(None))


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    array = context.make_array(kinds[0])(context, builder, values[0])
    vector = context.get_value_type(Lanes(kinds[0].dtype))
    return builder.bitcast(builder.gep(array.data, [values[1]]), vector.as_pointer())


def _llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    suffix = f"v{kind.count}f{32 if kind.element == ir.FloatType() else 64}"
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), vectors
    )


def _lesser(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", one, other), one, other)


def _folded(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    count, number = vector.type.count, ir.IntType(32)
    for level in range(1, count.bit_length()):
        partners = ir.VectorType(number, count)([number(lane ^ (count >> level)) for lane in range(count)])
        vector = combine(vector, builder.shuffle_vector(vector, vector, partners))
    return builder.extract_element(vector, number(0))


def _tagged(builder: Any, values: Any, mask: Any, tags: Any) -> Any:
    kept = builder.and_(builder.bitcast(values, mask.type), mask)
    return builder.bitcast(builder.or_(kept, builder.bitcast(tags, mask.type)), values.type)


def _stored(builder: Any, address: Any, vector: Any) -> Any:
    # Without the fence, LLVM may store only the lanes that changed, which on AMD is ten times as slow.
    builder.store(_llvm(builder, "arithmetic.fence", vector), address, align=4)
    return cgutils.voidptr_t(None)


def load(array: Any, place: int) -> Any:
    """The vector that starts at this place of a contiguous array, counted as if that were flat."""


def store(array: Any, place: int, vector: Any) -> None:
    """The reverse of `load`."""


def spread(number: Any) -> Any:
    """A vector with this float in every lane."""


def lesser(one: Any, other: Any) -> Any:
    """The smaller in each lane, and `other` where either is NaN."""


def where(condition: Any, one: Any, other: Any) -> Any:
    """As in NumPy."""


def multiply_add(one: Any, other: Any, addend: Any) -> Any:
    """With one rounding, on a processor that can."""


def root(vector: Any) -> Any:
    """The square root."""


def tagged(values: Any, mask: int, tags: Any) -> Any:
    """The bits `values & mask | tags`, as floats again."""


def least(vector: Any) -> Any:
    """The smallest lane. None may be NaN."""


def total(vector: Any) -> Any:
    """The sum of the lanes."""


_EITHER = [(Lanes, Lanes), (Lanes, types.Float), (types.Float, Lanes)]
for _operator, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _operator), _EITHER, _widest, getattr(ir.IRBuilder, _instruction))


def _truths(*kinds: Any) -> Lanes:
    return Lanes(types.boolean, _widest(*kinds).count)


_define(operator.lt, _EITHER, _truths, lambda builder, *both: builder.fcmp_ordered("<", *both))
_define(operator.eq, _EITHER, _truths, lambda builder, *both: builder.fcmp_ordered("==", *both))
_define(abs, [(Lanes,)], _widest, lambda builder, vector: _llvm(builder, "fabs", vector))
_define(root, [(Lanes,)], _widest, lambda builder, vector: _llvm(builder, "sqrt", vector))
_define(spread, [(types.Float,)], Lanes, lambda _, vector: vector)
_define(lesser, _EITHER, _widest, _lesser)
_define(where, [(Lanes, *each) for each in _EITHER], _widest, ir.IRBuilder.select)
_define(
    multiply_add,
    [(Lanes, *each) for each in [*_EITHER, (types.Float, types.Float)]],
    _widest,
    lambda builder, *three: _llvm(builder, "fmuladd", *three),
)
_define(tagged, [(Lanes, types.Integer, tags) for tags in (Lanes, types.Integer)], _widest, _tagged)
_define(
    least,
    [(Lanes,)],
    lambda kind: kind.dtype,
    lambda builder, vector: _folded(builder, vector, lambda *both: _lesser(builder, *both)),
)
_define(
    total, [(Lanes,)], lambda kind: kind.dtype, lambda builder, vector: _folded(builder, vector, builder.fadd)
)
_define(
    load,
    [(types.Array, types.Integer)],
    lambda array, _: Lanes(array.dtype) if array.layout == "C" else None,
    lambda builder, address: builder.load(address, align=4),
)
_define(
    store,
    [(types.Array, types.Integer, Lanes)],
    lambda array, _, vector: types.void if array.layout == "C" and vector.dtype == array.dtype else None,
    _stored,
)
