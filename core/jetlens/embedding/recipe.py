"""Reading the settings of a map's training from a TOML file, so that the training can be repeated."""

import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from jetlens.embedding.settings import TrainingSettings
from jetlens.errors import JetlensError


@dataclass(frozen=True)
class Recipe:
    """`settings` holds the fields of `TrainingSettings` that differ from their defaults."""

    description: str = ""
    samples: list[str] = field(default_factory=list)
    max_per_sample: int = 50_000
    settings: dict[str, Any] = field(default_factory=dict)


def read_recipe(path: Path) -> Recipe:
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise JetlensError(f"{path} is not TOML: {error}.") from None
    for key, value in stored.items():
        default = getattr(Recipe(), key, value)
        if type(value) is not type(default):
            raise JetlensError(f"{path}: {key} must be a {type(default).__name__}, not {value!r}.")
    for table, holder in ((stored, Recipe), (stored.get("settings", {}), TrainingSettings)):
        known = [each.name for each in fields(holder)]
        unknown = [key for key in table if key not in known]
        if unknown:
            raise JetlensError(f"{path}: unknown key {unknown[0]!r}. Choose from {', '.join(known)}.")
    return Recipe(**stored)
