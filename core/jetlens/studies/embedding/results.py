"""The JSON files that the embedding studies write, and that the dashboard reads."""

import json
from pathlib import Path
from typing import Any

import jetlens_pretrained as pretrained
from jetlens.errors import JetlensError
from jetlens.files import replacing

FORMAT_VERSION = 1
SHIPPED = pretrained.STUDIES / "embedding"

Result = dict[str, Any]


def write(path: Path, content: Result) -> None:
    """Numbers keep five significant digits, and an undefined one becomes null."""
    rounded = json.loads(
        json.dumps(content),
        parse_float=lambda text: float(f"{float(text):.5g}"),
        parse_constant=lambda _: None,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        stored = json.dumps({"format_version": FORMAT_VERSION, **rounded}, separators=(",", ":"))
        temporary.write_text(stored + "\n", encoding="utf-8")


def read(path: Path) -> Result:
    content = json.loads(path.read_bytes())
    if content["format_version"] > FORMAT_VERSION:
        raise JetlensError(
            f"{path} has format version {content['format_version']}. Upgrade jetlens to read it."
        )
    return content
