"""A model's folder: a JSON card, and weights in formats that hold no code."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

import jetlens_pretrained
from jetlens.errors import JetlensError
from jetlens.files import replacing

FORMAT_VERSION = 1
CARD = "model.json"
WEIGHTS = "weights.safetensors"


def locate(name_or_folder: str | Path, shipped: Path) -> Path:
    """A string that names a shipped model means that model; write ./name for a folder of the same name."""
    names = jetlens_pretrained.names(shipped)
    if isinstance(name_or_folder, str) and name_or_folder in names:
        return shipped / name_or_folder
    if not (Path(name_or_folder) / CARD).is_file():
        raise JetlensError(
            f"{name_or_folder} is not a folder with a {CARD}, nor one of the shipped {shipped.name}: "
            f"{', '.join(names)}."
        )
    return Path(name_or_folder)


def write_card(folder: Path, kind: str, card: dict[str, Any]) -> None:
    """Call this last: a folder with a card is a whole model."""
    with replacing(folder / CARD) as temporary:
        stored = {**card, "kind": kind, "format_version": FORMAT_VERSION}
        temporary.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")


@contextmanager
def opening(folder: Path, kind: str) -> Iterator[dict[str, Any]]:
    """Yield the card. Whatever then fails to load is reported as damage to the folder."""
    try:
        card = json.loads((folder / CARD).read_text(encoding="utf-8"))
        if card["format_version"] > FORMAT_VERSION:
            raise JetlensError(
                f"{folder} has model format {card['format_version']}. Upgrade jetlens to use it."
            )
        if card["kind"] != kind:
            raise JetlensError(f"{folder} holds a model of kind {card['kind']}, where {kind} is needed.")
        yield card
    except JetlensError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise JetlensError(f"{folder} is damaged ({cause}). Copy or train it again.") from None
