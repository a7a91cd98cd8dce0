"""What a reader has to say about the jets that it read."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadReport:
    """The jets kept, counts of what was left out by reason, and messages. Reports add up.

    >>> chunk = ReadReport(5, {"jets with no constituents": 1})
    >>> (chunk + chunk + chunk).summary()
    'Left out: 3 jets with no constituents.'
    """

    kept: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __add__(self, other: ReadReport) -> ReadReport:
        return ReadReport(
            self.kept + other.kept,
            dict(Counter(self.left_out) + Counter(other.left_out)),
            tuple(dict.fromkeys((*self.notes, *other.notes))),
            tuple(dict.fromkeys((*self.warnings, *other.warnings))),
        )

    def summary(self) -> str:
        """One sentence on what was left out, or "" if nothing was."""
        counts = ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())
        return f"Left out: {counts}." if counts else ""
