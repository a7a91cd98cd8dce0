"""What an injection scan found."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from jetlens.search.result import STATISTIC, Window

Workspace = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Limits:
    """`jl.InjectionScan` describes the fields, and adds the drawing."""

    signal_region: Window
    cut: float
    significance: float | None
    limits: dict[str, float | None]
    reasons: dict[str, str]
    cross_sections: dict[str, float | None] | None = None
    table: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    failures: list[str] = field(default_factory=list, repr=False)
    workspace: Workspace | None = field(default=None, repr=False)
    version: str = field(default="", repr=False)
    statistic: int = 1
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    features: tuple[str, ...] = field(default=(), repr=False)
    events: int | None = field(default=None, repr=False)
    copies: int = field(default=0, repr=False)
    input_hash: str = field(default="", repr=False)
    signal_hash: str = field(default="", repr=False)

    @property
    def is_older(self) -> bool:
        """Whether an earlier release made it, with a background that could not bend."""
        return self.statistic < STATISTIC
