"""The user's cache folder, which holds the indexes of shipped and read-only atlases, and is kept in bounds.

Each index has a folder, with a note that names its atlas. The note's date is that of the last use.
"""

import hashlib
import os
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from jetlens.files import replacing
from jetlens.store.folder import is_folder
from jetlens.store.manifest import FILE_NAME

MAX_BYTES = 2e9
IN_USE_SECONDS = 3600  # or two large atlases that are used side by side would keep removing each other

_NOTE = "atlas.txt"
_OWN_FOLDER = re.compile(r".*-[0-9a-f]{24}", re.DOTALL)


@dataclass(frozen=True, order=True)
class _Index:
    used: float
    size: int
    place: Path
    is_orphan: bool


def place_of(atlas: Path) -> Path:
    digest = hashlib.sha256(repr(str(atlas)).encode()).hexdigest()[:24]
    return platformdirs.user_cache_path("jetlens") / "index" / f"{atlas.name[:60]}-{digest}"


def note_use(atlas: Path) -> None:
    """Then remove the indexes of atlases that are gone and, past MAX_BYTES, those unused for longest."""
    own = place_of(atlas)
    with suppress(OSError):  # a cache that cannot be tidied still serves
        with replacing(own / _NOTE) as note:
            note.write_bytes(os.fsencode(atlas))
        indexes = _indexes(own.parent)
        total = sum(index.size for index in indexes if not index.is_orphan)
        for index in sorted(indexes):
            if index.is_orphan:
                shutil.rmtree(index.place, ignore_errors=True)
            elif total > MAX_BYTES and index.place != own and time.time() - index.used > IN_USE_SECONDS:
                shutil.rmtree(index.place, ignore_errors=True)
                total -= index.size


def _indexes(folder: Path) -> list[_Index]:
    found = []
    for place in folder.iterdir():
        if _OWN_FOLDER.fullmatch(place.name) and is_folder(place):
            with suppress(OSError):  # another process may be tidying too
                files = [file.stat() for file in place.iterdir()]
                used = max(each.st_mtime for each in files or [place.stat()])
                found.append(_Index(used, sum(each.st_size for each in files), place, _is_orphan(place)))
    return found


def _is_orphan(place: Path) -> bool:
    """An index with no note waits until its room is needed."""
    with suppress(OSError):
        atlas = Path(os.fsdecode((place / _NOTE).read_bytes()))
        return not (atlas / FILE_NAME).exists()
    return False
