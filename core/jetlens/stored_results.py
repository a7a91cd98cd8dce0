"""Results as JSON files: those of hunts and limit scans, and those that the studies ship."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

import jetlens_pretrained as pretrained
from jetlens.errors import JetlensError
from jetlens.files import replacing

FORMAT_VERSION = 1

Result = dict[str, Any]


def shipped(name: str) -> Result:
    """A shipped result, such as "embedding/distortion"."""
    return read(pretrained.STUDIES / f"{name}.json")


def write(path: Path, content: Result) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        written = plain({"format_version": FORMAT_VERSION, **content})
        temporary.write_text(json.dumps(written, separators=(",", ":")) + "\n", encoding="utf-8")


def read(path: Path) -> Result:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        version = int(content["format_version"])
    except (ValueError, KeyError, TypeError):
        raise JetlensError(
            f"{path} is not a result of jetlens, or is damaged. Delete it and run again."
        ) from None
    if version > FORMAT_VERSION:
        raise JetlensError(f"{path} has format {version}, from a newer jetlens. Upgrade to read it.")
    return content


def plain(value: Any) -> Any:
    """As JSON types, with six digits, and null for what is undefined."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value
