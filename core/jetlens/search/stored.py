"""The hunts that an atlas holds. Each is kept in the manifest, as the origin of its score."""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from jetlens.errors import JetlensError
from jetlens.store.columns import SCORE_PREFIX
from jetlens.store.store import Store
from jetlens.view.selection import Brush
from jetlens.view.validation import Model, explained

QUANTILES = (0.16, 0.5, 0.84)
NO_HUNT = "Store one with `jetlens hunt ATLAS --signal-region LOW HIGH --store NAME`."

Span = tuple[float, float]
Share = Annotated[float, Field(gt=0, le=1)]


class _Part(Model):
    model_config = ConfigDict(extra="ignore")


class HuntCut(_Part):
    """One test. `quantiles` are those of each described feature, among the window's events that pass."""

    efficiency: Share
    counts: tuple[NonNegativeInt, ...]
    background: tuple[NonNegativeFloat, ...]
    observed: int
    expected: float
    expected_error: float | None
    significance: float | None
    fit_p_value: float | None
    quantiles: tuple[tuple[float | None, float | None, float | None], ...]

    def describe(self) -> str:
        return "no cut" if self.efficiency == 1 else f"{100 * self.efficiency:g}% kept"


class HuntWindow(_Part):
    window: Span
    edges: tuple[float, ...] = Field(min_length=2)
    importances: tuple[float | None, ...] | None
    cuts: tuple[HuntCut, ...] = Field(min_length=1)
    refusals: tuple[str, ...] = ()

    def describe(self) -> str:
        return "{:g} to {:g}".format(*self.window)

    def cut(self, efficiency: float) -> HuntCut | None:
        return next((each for each in self.cuts if each.efficiency == efficiency), None)


class _Best(_Part):
    window: Span
    efficiency: Share


class StoredHunt(_Part):
    """A hunt's JSON. `name` is that of its score, which is the best window's, and `column` its mass.

    `features` are what it searched, `score` the user's own if it trained nothing, and `jets` the number of
    jets in an event.
    """

    name: str
    column: str
    mass: str
    method: str | None
    score: str | None
    events: int
    jets: PositiveInt
    features: tuple[str, ...]
    described: tuple[str, ...]
    n_tests: PositiveInt
    best: _Best
    global_significance: float | None
    refusals: tuple[str, ...] = ()
    windows: tuple[HuntWindow, ...]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not any(
            each.window == self.best.window and each.cut(self.best.efficiency) for each in self.windows
        ):
            raise ValueError("its best test is not among its windows")
        for window in self.windows:
            sizes = {(len(each.counts), len(each.background), len(each.quantiles)) for each in window.cuts}
            bins, shares = len(window.edges) - 1, window.importances or self.features
            if sizes != {(bins, bins, len(self.described))} or len(shares) != len(self.features):
                raise ValueError("its lists differ in length")
        return self

    @property
    def is_refused(self) -> bool:
        """Whether a check failed. None of its significances may be shown then, local or global."""
        return self.global_significance is None

    @property
    def best_window(self) -> HuntWindow:
        return next(each for each in self.windows if each.window == self.best.window)

    def significance(self, window: HuntWindow, cut: HuntCut) -> float:
        """A test's local significance, or NaN if the hunt or that window failed a check."""
        return np.nan if self.is_refused or window.refusals or cut.significance is None else cut.significance

    def passing(self, cut: HuntCut) -> Brush:
        """The jets of the events that pass a cut of the best window. A rank equal to the share fails it."""
        return Brush(SCORE_PREFIX + self.name, 0.0 if cut.efficiency == 1 else 1 - cut.efficiency + 1e-13)


def features_table(hunt: StoredHunt, window: HuntWindow, cut: HuntCut) -> pd.DataFrame:
    """Each feature's share of the model's importance, and its quantiles in the window after and before a cut.

    `shift` is how far the cut moves the median, in half-widths of the central 68% before the cut.
    """
    kept, every = (np.array(each.quantiles, float).reshape(-1, 3) for each in (cut, window.cuts[0]))
    names = [f"{which}_{part}" for which in ("kept", "all") for part in ("low", "median", "high")]
    table = pd.DataFrame(np.hstack([kept, every]), pd.Index(hunt.described, name="feature"), names)
    half_width = (table["all_high"] - table["all_low"]) / 2
    table["shift"] = (table["kept_median"] - table["all_median"]) / half_width.where(half_width > 0)
    shares = dict(zip(hunt.features, window.importances, strict=True)) if window.importances else {}
    table.insert(0, "importance", pd.Series(shares, dtype=float))
    return table.sort_values(["importance", "shift"], ascending=False, key=abs)


def hunt_names(store: Store) -> tuple[str, ...]:
    """The names of the stored hunts, oldest first."""
    return tuple(name for name, entry in store.manifest.detectors.items() if entry.hunt is not None)


def stored_hunt(store: Store, name: str | None = None) -> StoredHunt:
    """A hunt by its name, or the newest."""
    if not (names := hunt_names(store)):
        raise JetlensError(f"{store.name} holds no hunt. {NO_HUNT}")
    name = store.find(name, names, "hunt") if name else names[-1]
    if ("hunt", name) not in store.cache:
        entry = store.manifest.detectors[name].hunt
        with explained(f"The hunt {name} is damaged, so run it again. "):
            found = StoredHunt.model_validate(entry | {"name": name} if isinstance(entry, dict) else entry)
        store.cache["hunt", name] = found
    return store.cache["hunt", name]
