"""A card's two files: where they go, what they must not replace, and writing them as a pair."""

import json
import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from jetlens.cards.results import FORMAT
from jetlens.errors import JetlensError, JetlensWarning
from jetlens.files import refuse_existing, refuse_own_input, replacing_together

PAGES = (".pdf", ".html", ".svg", ".png")
_MAX_BYTES = 64 << 20


def paths_for(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    """Where the page and the results go, given either of them, their stem or a folder."""
    path = Path(path).expanduser()
    page = path / "card.pdf" if path.is_dir() else path
    if page.suffix.lower() not in PAGES:
        page = page.with_suffix(".pdf") if page.suffix.lower() == ".json" else Path(f"{page}.pdf")
    return page, page.with_suffix(".json")


def check_free(targets: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """No input is ever replaced, by whatever link or spelling it is reached."""
    folders = [each for each in inputs if each.is_dir()]
    for target in targets:
        # Of an atlas's or a model's folder only a JSON could be hit, and an earlier card's is no input.
        if target.suffix == ".json" and target.exists() and _card_in(target) is None:
            refuse_own_input([target], [file for folder in folders for file in folder.rglob("*.json")])
        if target.is_dir():
            raise JetlensError(f"{target} is a folder. Save the card under another name.")
    refuse_own_input(targets, inputs)
    for target in targets:
        refuse_existing(target, overwrite)


def write(
    path: str | os.PathLike[str],
    results: dict[str, Any],
    draw: Callable[[Path], None],
    inputs: Sequence[Path],
    overwrite: bool,
) -> tuple[Path, Path]:
    """Results that are there already stay as they are, so that one card can be saved in several formats."""
    page, numbers = paths_for(path)
    content = _strict(results)
    is_there = _card_in(numbers) == content
    # The JSON comes first, so that a kill leaves at worst one with no page, which `Card.open` can draw again.
    targets = [page] if is_there else [numbers, page]
    check_free(targets, inputs, overwrite)
    page.parent.mkdir(parents=True, exist_ok=True)
    was_there = numbers.exists()
    with replacing_together(targets) as drafts:
        draw(drafts[-1])
        if not is_there:
            drafts[0].write_text(json.dumps(content, indent=1, ensure_ascii=False), encoding="utf-8")
    others = [each for each in map(page.with_suffix, PAGES) if each.exists() and not each.samefile(page)]
    if was_there and not is_there and others:
        message = f"{others[0]} was not drawn again, and no longer goes with {numbers.name}."
        warnings.warn(message, JetlensWarning, stacklevel=3)
    return page, numbers


def read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise JetlensError(f"There is no file {path}. Give the JSON that was saved beside a card.")
    content = _card_in(path)
    if content is None:
        raise JetlensError(f"{path} is not the JSON of a jetlens card.")
    return content


def _card_in(path: Path) -> dict[str, Any] | None:
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        return None
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return None
    return content if isinstance(content, dict) and content.get("format") == FORMAT else None


def _strict(value: Any) -> Any:
    """JSON has no NaN and no infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
