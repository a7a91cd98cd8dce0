"""Keeping torch's choice among equally near neighbours from depending on the length of the padding.

`topk` settles ties in a way that changes with the length of the axis. Rounded angles make ties common, and
ParticleNet's score then moves by a few percent for a third of the jets if only their padding is cut.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any


def as_if_padded(width: int, particles: int) -> AbstractContextManager[Any]:
    """Within it, `topk` along an axis of length `width` chooses as it would along one of `particles`."""

    def topk(values: Any, k: int, dim: int, largest: bool, is_sorted: bool) -> tuple[Any, Any]:
        import torch

        if values.shape[dim] != width:
            return torch.topk(values, k, dim, largest, is_sorted)
        # The farthest slot is padding, which the added ones are copies of.
        worst, place = values.min(dim, keepdim=True) if largest else values.max(dim, keepdim=True)
        shape = list(values.shape)
        shape[dim] = particles - width
        best, chosen = torch.topk(torch.cat([values, worst.expand(shape)], dim), k, dim, largest, is_sorted)
        return best, torch.where(chosen < width, chosen, place)

    return nullcontext() if width == particles else _with_topk(topk)


def first_of_equals() -> AbstractContextManager[Any]:
    """Within it, `topk` settles every tie by position."""

    def topk(values: Any, k: int, dim: int, largest: bool, is_sorted: bool) -> tuple[Any, Any]:
        best, chosen = values.sort(dim=dim, descending=largest, stable=True)
        return best.narrow(dim, 0, k), chosen.narrow(dim, 0, k)

    return _with_topk(topk)


def _with_topk(replacement: Callable[..., tuple[Any, Any]]) -> AbstractContextManager[Any]:
    if "torch" not in sys.modules:
        return nullcontext()
    import torch

    def topk(input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
        return torch.return_types.topk(replacement(input, k, dim, largest, sorted))

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            is_topk = function in (torch.topk, torch.Tensor.topk, torch.ops.aten.topk.default)
            return (topk if is_topk else function)(*args, **(kwargs or {}))

    return Mode()
