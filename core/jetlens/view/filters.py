"""Filters: cuts on one column, such as "pt > 500", that decide which jets are looked at."""

import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, StrictBool

from jetlens.errors import JetlensError
from jetlens.store.columns import find
from jetlens.store.store import Store
from jetlens.view.validation import Number, Value, one_of, validated

MAX_FILTERS = 16
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
_COMPARISONS |= {"<": operator.lt, ">": operator.gt}
_TYPED = re.compile(r"(.+?)(<=|>=|==|!=|<|>|=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")
_LONGEST = 400
SIGNAL_ONLY = "signal: "


@validated
class Filter(Value):
    """The jets whose value in a column compares so with a number. A jet with no value passes no filter.

    One that is `signal_only` lets all background and unlabelled jets through, as a cut on the truth must.
    """

    column: str
    comparison: Literal["<", "<=", ">", ">=", "==", "!="]
    # A whole number stays one, because event ids have more digits than a float.
    value: Annotated[int, Field(strict=True, ge=-(2**63), lt=2**64)] | Number
    signal_only: StrictBool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """
        >>> Filter.parse("pt>500")
        Filter(column='pt', comparison='>', value=500, signal_only=False)
        >>> Filter.parse("signal: truth_prongs = 3").describe()
        'signal: truth_prongs == 3'
        """
        parts = _TYPED.fullmatch(text) if len(text) <= _LONGEST else None
        if not parts:
            raise JetlensError(
                f"Cannot read the cut {text[:80]!r}. Write COLUMN>NUMBER, with one of < <= > >= == !=."
            )
        named, comparison, number = (each.strip() for each in parts.groups())
        column = named.removeprefix(SIGNAL_ONLY.strip()).strip()
        value = int(number) if number.lstrip("+-").isdecimal() else float(number)
        return cls(column, "==" if comparison == "=" else comparison, value, column != named)  # type: ignore[arg-type]

    def describe(self) -> str:
        for jet, filters in JETS_OF_AN_EVENT.items():
            if self in filters:
                return f"{jet} of each event"
        return f"{SIGNAL_ONLY if self.signal_only else ''}{self.column} {self.comparison} {self.value}"

    def spelt_for(self, store: Store) -> Self:
        """The same filter with the column spelt as the atlas spells it. An unknown column is refused."""
        return replace(self, column=find(self.column, store.columns, store.name))

    def mask(self, store: Store) -> np.ndarray:
        """One boolean for each row. The comparison is made in the column's own precision, as in pandas."""
        return np.concatenate([passes for _, passes in self.blocks(store)])

    def blocks(self, store: Store) -> Iterator[tuple[slice, np.ndarray]]:
        """The same as `mask`, a piece at a time."""
        column = self.spelt_for(store).column
        exempt = store.labels != 1 if self.signal_only else None
        for rows, values in store.blocks(column):
            if values.dtype.kind not in "fiub" or column == "sample":
                raise JetlensError(f"The column {column!r} holds text, not numbers. Choose samples by name.")
            passes = self.passes(values)
            yield rows, passes if exempt is None else passes | exempt[rows]

    def passes(self, values: np.ndarray) -> np.ndarray:
        """The comparison alone, whatever the jets' labels."""
        with np.errstate(over="ignore"):
            return _COMPARISONS[self.comparison](values, self.value) & ~np.isnan(values)


# An atlas of two-jet events marks one jet of each as the heavier. Keeping one jet counts each event once.
HEAVIER = "is_heavier"
JETS_OF_AN_EVENT = {
    "heavier": (Filter(HEAVIER, "==", 1),),
    "lighter": (Filter(HEAVIER, "!=", 1),),
    "both": (),
}


def default_filters(store: Store) -> tuple[Filter, ...]:
    """The filters that a first look at an atlas has: the heavier jet, if its events have two."""
    return JETS_OF_AN_EVENT["heavier"] if HEAVIER in store.columns else ()


def with_jet(filters: Iterable[Filter], jet: str) -> tuple[Filter, ...]:
    """The filters, with their choice of the heavier jet, the lighter or both replaced."""
    one_of(jet, tuple(JETS_OF_AN_EVENT), "jet")
    return (*JETS_OF_AN_EVENT[jet], *(each for each in filters if each.column != HEAVIER or each.signal_only))


def typed_mask(store: Store, samples: Sequence[str], cuts: Sequence[str]) -> np.ndarray:
    """The jets that pass every cut, such as "mass>100", and belong to one of `samples` if any is named."""
    mask = np.ones(len(store), bool)
    if samples:
        codes = [store.samples.index(find(name, store.samples, store.name, "sample")) for name in samples]
        mask &= np.isin(store.sample_codes, codes)
    for cut in cuts:
        mask &= Filter.parse(cut).mask(store)
    return mask
