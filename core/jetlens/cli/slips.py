"""Refusing a mistyped path or name. These are Typer callbacks, which run before a command's slow imports."""

import glob
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jetlens_pretrained as pretrained
from jetlens.errors import JetlensError
from jetlens.store.location import check_atlas, staging_folder


def known_atlas(name: str) -> str:
    check_atlas(name)
    return name


def existing(*names: str) -> Callable[[Any], Any]:
    """A callback for one or several files, folders or globs, for which these `names` may stand too."""

    def check(given: Any) -> Any:
        for each in given if isinstance(given, list | tuple) else [given]:
            if each is not None and str(each) not in names and not _is_there(Path(each).expanduser()):
                others = f", or name one of: {', '.join(names)}" if names else ""
                raise JetlensError(f"{each}: no such file. Check the path{others}.")
        return given

    return check


def _is_there(path: Path) -> bool:
    """An unfinished atlas counts, since the command has more to say about that."""
    matches = glob.iglob(str(path), recursive=True)  # noqa: PTH207
    return path.exists() or any(matches) or staging_folder(path).is_dir()


existing_file = existing()
existing_jets = existing(*pretrained.names(pretrained.ATLASES))
existing_events = existing(
    *dict.fromkeys([*pretrained.sample_names(), *pretrained.names(pretrained.ATLASES)])
)
