"""What `everything.py` times."""

from collections.abc import Callable
from dataclasses import dataclass

SIZES = ("small", "large")


@dataclass(frozen=True)
class Job:
    """`prepare(inputs)` is not timed, and returns the work that is. `peer` names a job to compare it with.

    Work that keeps its own time, as that of a server, returns it as `Seconds`. A `lengthy` job takes minutes
    by design, and is run only on request.
    """

    name: str
    prepare: Callable
    peer: str | None = None
    sizes: tuple[str, ...] = SIZES
    lengthy: bool = False


class Seconds(float):
    pass
