"""Filters: cuts such as "100 < mass < 200 or abs(eta) < 1", that decide which jets are looked at.

The text is read by the small grammar here. It is never run as code.
"""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, StrictBool, model_validator

from jetlens.errors import JetlensError
from jetlens.store.columns import find
from jetlens.store.store import Store
from jetlens.view.validation import Number, Value, one_of, only_if_set, validated

MAX_FILTERS = 16
SIGNAL_ONLY = "signal: "
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
_COMPARISONS |= {"<": operator.lt, ">": operator.gt}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_LONGEST, _DEEPEST = 400, 8

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_SIGN = r"<=|>=|==|!=|<|>|="
_WORDS = {"and": r"\s*(?:\band\b|&&?)", "or": r"\s*(?:\bor\b|\|\|?)"}
# A column's name may hold spaces, brackets and even "and", so it runs on until the comparison is whole.
_NAME = r"(?:[^<>=()]|\((?:[^<>=()]|\([^<>=()]*\))*\))+?"
_ONE = re.compile(
    rf"\s*(?:(?P<left>{_NUMBER})\s*(?P<before>{_SIGN})\s*)?"
    rf"(?:abs\((?P<inner>{_NAME})\)|(?P<name>{_NAME}))"
    rf"(?:\s*(?P<after>{_SIGN})\s*(?P<right>{_NUMBER})|(?(left)|(?!)))"
    rf"(?=\s*$|\s*\)|{_WORDS['and']}|{_WORDS['or']})"
)


@validated
class Filter(Value):
    """The jets whose value in a column, or its `absolute` value, compares so with a number.

    A jet with no value passes no comparison. A filter that is `signal_only` lets all background and
    unlabelled jets through, as a cut on the truth must.
    """

    column: str
    comparison: Literal["<", "<=", ">", ">=", "==", "!="]
    # A whole number stays one, because event ids have more digits than a float.
    value: Annotated[int, Field(strict=True, ge=-(2**63), lt=2**64)] | Number
    signal_only: StrictBool = False
    absolute: StrictBool = False

    _stored = only_if_set("absolute")

    @staticmethod
    def parse(text: str) -> "AnyFilter":
        """
        >>> Filter.parse("signal: truth_prongs = 3").describe()
        'signal: truth_prongs == 3'
        >>> Filter.parse("200>mass>100 && (abs(eta)<1 || pt>=500)").describe()
        '100 < mass < 200 and (abs(eta) < 1 or pt >= 500)'
        """
        cut = text.strip().removeprefix(SIGNAL_ONLY.strip())
        found = _read_whole(cut) if len(text) <= _LONGEST else None
        if found is None:
            raise JetlensError(
                f"Cannot read the cut {text[:80]!r}. Write COLUMN>NUMBER, with one of < <= > >= == !=, "
                "or cuts such as 100 < mass < 200 and (abs(eta) < 1 or pt > 500)."
            )
        return replace(found, signal_only=cut != text.strip())

    @property
    def columns(self) -> tuple[str, ...]:
        """The column of each comparison."""
        return (self.column,)

    @property
    def quantity(self) -> str:
        return f"abs({self.column})" if self.absolute else self.column

    def describe(self) -> str:
        for jet, filters in JETS_OF_AN_EVENT.items():
            if self in filters:
                return f"{jet} of each event"
        return SIGNAL_ONLY * self.signal_only + self.text()

    def text(self) -> str:
        return f"{self.quantity} {self.comparison} {self.value}"

    def renamed(self, name_of: Callable[[str], str]) -> Self:
        return replace(self, column=name_of(self.column))

    def spelt_for(self, store: Store) -> Self:
        """The same filter with the column spelt as the atlas spells it. An unknown column is refused."""
        return self.renamed(lambda column: find(column, store.columns, store.name))

    def comparisons(self) -> list["Filter"]:
        return [self]

    def split(self) -> list["AnyFilter"]:
        return [self]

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
            compared = np.abs(values) if self.absolute else values
            return _COMPARISONS[self.comparison](compared, self.value) & ~np.isnan(values)


@validated
class Joined(Value):
    """The jets that pass all of some filters, or any of them."""

    word: Literal["and", "or"]
    parts: Annotated[tuple["Filter | Joined", ...], Field(min_length=2)]
    signal_only: StrictBool = False

    @model_validator(mode="after")
    def _is_short(self) -> Self:
        if len(self.comparisons()) > MAX_FILTERS:
            raise ValueError(f"A cut has room for {MAX_FILTERS} comparisons")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(each.column for each in self.comparisons())

    def comparisons(self) -> list[Filter]:
        return [each for part in self.parts for each in part.comparisons()]

    def describe(self) -> str:
        return SIGNAL_ONLY * self.signal_only + self.text()

    def text(self) -> str:
        return self._range() or f" {self.word} ".join(
            f"({part.text()})" if isinstance(part, Joined) and not part._range() else part.text()
            for part in self.parts
        )

    def _range(self) -> str:
        """The cut as "100 < mass < 200", if it is of that form."""
        if self.word != "and" or len(self.comparisons()) != 2:
            return ""
        high, low = sorted(self.comparisons(), key=lambda each: each.comparison)
        if low.quantity != high.quantity or (low.comparison[0], high.comparison[0]) != (">", "<"):
            return ""
        return f"{low.value} {_MIRRORED[low.comparison]} {high.text()}"

    def renamed(self, name_of: Callable[[str], str]) -> Self:
        return replace(self, parts=tuple(part.renamed(name_of) for part in self.parts))

    def spelt_for(self, store: Store) -> Self:
        return replace(self, parts=tuple(part.spelt_for(store) for part in self.parts))

    def split(self) -> list["AnyFilter"]:
        """Cuts that must all hold are filters of their own, just as if they had been given one by one."""
        if self.word == "or" or self._range():
            return [self]
        return [each for part in self._parts() for each in part.split()]

    def mask(self, store: Store) -> np.ndarray:
        return self.combined(lambda each: each.mask(store))

    def combined(self, passing: Callable[[Filter], np.ndarray]) -> np.ndarray:
        """Which jets pass, given which pass each comparison."""
        masks = (
            each.combined(passing) if isinstance(each, Joined) else passing(each) for each in self._parts()
        )
        return reduce(operator.and_ if self.word == "and" else operator.or_, masks)

    def _parts(self) -> list["AnyFilter"]:
        return [replace(part, signal_only=self.signal_only) for part in self.parts]


AnyFilter = Filter | Joined


def _read_whole(text: str) -> AnyFilter | None:
    """A lone comparison may be of a column with any name at all, such as score_lr=0.01."""
    found, rest = _read(text, "or", 0)
    if found and not rest.strip():
        return found
    lone = re.fullmatch(rf"(.+?)({_SIGN})\s*({_NUMBER})", text)
    return _compared(lone[1].strip(), lone[2], lone[3]) if lone else None


def _read(text: str, word: Literal["and", "or"], depth: int) -> tuple[AnyFilter | None, str]:
    """The cuts at the start of the text that this word joins, and the rest. "and" binds tighter."""
    parts = []
    while True:
        part, text = _read(text, "and", depth) if word == "or" else _read_one(text, depth)
        if part is None:
            return None, text
        parts.append(part)
        more = re.match(_WORDS[word], text)
        if not more:
            return Joined(word, tuple(parts)) if len(parts) > 1 else part, text
        text = text[more.end() :]


def _read_one(text: str, depth: int) -> tuple[AnyFilter | None, str]:
    """A comparison, a range, or anything in brackets."""
    if text.lstrip().startswith("(") and depth < _DEEPEST:
        inner, rest = _read(text.lstrip()[1:], "or", depth + 1)
        if inner and rest.lstrip().startswith(")"):
            return inner, rest.lstrip()[1:]
    found = _ONE.match(text)
    if not found:
        return None, text
    column, is_absolute = (found["inner"] or found["name"]).strip(), bool(found["inner"])
    sides = (
        (_MIRRORED.get(found["before"], found["before"]), found["left"]),
        (found["after"], found["right"]),
    )
    parts = tuple(_compared(column, sign, number, is_absolute) for sign, number in sides if number)
    return Joined("and", parts) if len(parts) > 1 else parts[0], text[found.end() :]


def _compared(column: str, sign: str, number: str, absolute: bool = False) -> Filter:
    value = int(number) if number.lstrip("+-").isdecimal() else float(number)
    return Filter(column, "==" if sign == "=" else sign, value, absolute=absolute)  # type: ignore[arg-type]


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


def with_jet(filters: Iterable[AnyFilter], jet: str) -> tuple[AnyFilter, ...]:
    """The filters, with their choice of the heavier jet, the lighter or both replaced."""
    one_of(jet, tuple(JETS_OF_AN_EVENT), "jet")
    others = (each for each in filters if each.columns != (HEAVIER,) or each.signal_only)
    return (*JETS_OF_AN_EVENT[jet], *others)


def typed_mask(store: Store, samples: Sequence[str], cuts: Sequence[str]) -> np.ndarray:
    """The jets that pass every cut, such as "mass>100", and belong to one of `samples` if any is named."""
    mask = np.ones(len(store), bool)
    if samples:
        codes = [store.samples.index(find(name, store.samples, store.name, "sample")) for name in samples]
        mask &= np.isin(store.sample_codes, codes)
    for cut in cuts:
        mask &= Filter.parse(cut).mask(store)
    return mask
