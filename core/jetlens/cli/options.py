"""Options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import Progress

from jetlens.cli.slips import known_atlas
from jetlens.errors import JetlensError

if TYPE_CHECKING:
    from jetlens.atlas import Atlas


AtlasName = Annotated[
    str, typer.Argument(metavar="ATLAS", help="An atlas's folder, or a shipped name.", callback=known_atlas)
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already there.")]
CopyTo = Annotated[
    Path | None, typer.Option("--output", "-o", help="Add to a new copy, and leave ATLAS as it is.")
]
Lower = Annotated[bool, typer.Option("--lower-is-anomalous", help="Store the negated scores.")]

_VALUE = re.compile(r"(?:\([^()]*\)|\[[^][]*\]|\{[^{}]*\}|[^,])+")


def listed(entries: list[str] | None, known: Collection[str] = ()) -> list[str]:
    """The values of a repeatable option, each of which may list several.

    A comma within brackets, or in one of the `known` names, is part of the value.

    >>> listed(["a, m(j1,j2)", "b,c"], known=["b,c"])
    ['a', 'm(j1,j2)', 'b,c']
    """
    split = ([entry] if entry in known else _VALUE.findall(entry) for entry in entries or [])
    return [item.strip() for items in split for item in items if item.strip()]


def pairs(entries: list[str] | None, where: str) -> dict[str, str]:
    found = {}
    for item in listed(entries):
        key, _, value = map(str.strip, item.partition("="))
        if not key or not value or key in found:
            raise JetlensError(f"{where}: cannot use {item!r}. Write KEY=VALUE,KEY=VALUE with each key once.")
        found[key] = value
    return found


def reporting(bar: Progress, description: str) -> Callable[[int, int], None]:
    task = bar.add_task(description, total=None)
    return lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def adding_to(name: str, output: Path | None, overwrite: bool) -> Iterator[Atlas]:
    """The atlas itself, or a copy that becomes `output` only if the addition succeeds."""
    from jetlens.atlas import Atlas
    from jetlens.store.additions import copying

    if output is None:
        yield Atlas.open(name)
    else:
        with copying(Atlas.open(name).store, output, overwrite) as folder:
            yield Atlas.open(folder)
