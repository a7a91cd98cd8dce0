"""Where an atlas is. Nothing slow is imported here, so that a mistyped name is reported at once."""

from os import PathLike
from pathlib import Path

import jetlens_pretrained as pretrained
from jetlens.errors import JetlensError


def staging_folder(output: Path) -> Path:
    """Where an atlas lies while it is being built."""
    output = output.resolve()
    return output.with_name(f"{output.name}.partial")


def check_atlas(path: str | PathLike[str]) -> None:
    """Refuse a name that is no folder, no unfinished atlas and no shipped one."""
    folder, shipped = Path(path).expanduser(), pretrained.names(pretrained.ATLASES)
    if not (folder.exists() or str(path) in shipped or staging_folder(folder).is_dir()):
        others = f", or name a shipped one: {', '.join(shipped)}" if shipped else ""
        raise JetlensError(f"There is no atlas at {path}. Make one with `jetlens build`{others}.")
