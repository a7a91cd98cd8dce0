"""Noticing that a file of an open atlas has changed, even if it keeps its size and date.

Copying tools can set a file's date, but not its ctime. That also changes with its permissions or links, so
the index goes by a digest of the content, which is worked out again only when the ctime has changed.
"""

import os
from pathlib import Path

import numpy as np
import xxhash

from jetlens.store.folder import ChangedAtlasError
from jetlens.store.index_folder import IndexFolder

_STEP = 1 << 20


class WatchedFile:
    def __init__(self, path: Path, found: os.stat_result) -> None:
        self.path = path
        self._found = found
        self._digest: int | None = None
        self._refused: tuple[int, ...] = ()  # so that asking again does not read the file again

    def stamp(self, index: IndexFolder) -> tuple[int, ...]:
        """What the file held when it was opened. With the inode, an index from a copy is never trusted."""

        def read() -> dict[str, np.ndarray]:
            try:
                return {"digest": np.array([self._read_digest()], np.uint64)}
            finally:
                self.check_unchanged()

        if self._digest is None:
            source = (_version(self._found), self._found.st_ino)
            self._digest = int(index.kept(("digest", self.path.name), source, read)[0]["digest"][0])
        return self._digest, self._found.st_ino

    def check_unchanged(self) -> None:
        try:
            now = self.path.stat()
            if _version(now) == _version(self._found):
                return
            if _version(now) != self._refused and self._has_same_content(now):
                self._found = now
                return
            self._refused = _version(now)
        except (FileNotFoundError, NotADirectoryError):
            pass
        raise ChangedAtlasError.of(self.path)

    def _has_same_content(self, now: os.stat_result) -> bool:
        before = self._found
        if (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            return False
        if self._digest is not None:
            return self._read_digest() == self._digest
        # Nothing is indexed from it yet, and chmod, chown or a hard link explains the new ctime.
        return now.st_ino == before.st_ino and _access(now) != _access(before)

    def _read_digest(self) -> int:
        total = xxhash.xxh3_64()
        with self.path.open("rb") as file:
            for _ in range(0, self._found.st_size, _STEP):
                total.update(file.read(_STEP))
        return total.intdigest()


def _version(found: os.stat_result) -> tuple[int, ...]:
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _access(found: os.stat_result) -> tuple[int, ...]:
    return found.st_mode, found.st_uid, found.st_gid, found.st_nlink
