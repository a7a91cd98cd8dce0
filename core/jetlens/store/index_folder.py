"""Where an atlas's query index is kept: files of arrays that are mapped into memory.

It is only a cache. A file holds a line of JSON and then its arrays. The line gives the stamp of what they
were made from, and their checksum. A file that fails either is made again.

Copying an atlas over another writes into the files that are there, and a mapped file would change under its
reader, or kill it. So a file's name holds its stamp, and only a copy of that very file can land on it.
"""

import hashlib
import json
import os
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import DTypeLike

from jetlens.store import index_cache
from jetlens.store.folder import ChangedAtlasError, is_folder, is_shipped

NAME = ".jetlens-index"
VERSION = 2  # raise it whenever what is stored, or how it is worked out, changes
SCRATCH_BYTES = 16 << 20  # a larger array is built in a file, and not in memory
MAPPED_BYTES = 4 << 20  # a smaller file is read into memory, where no copy can touch it

Arrays = Mapping[str, np.ndarray]

_HEADER_BYTES, _ALIGNMENT, _STEP = 4096, 64, 8 << 20
_OWN_FILE = re.compile(r"[0-9a-f]{24}(-[0-9a-f]{24})?\.(arrays|[0-9a-f]{8}\.partial)")
_ABANDONED_SECONDS = 3600


class IndexFolder:
    """The index lies in the atlas if that can be written to, and otherwise in the user's cache folder."""

    def __init__(self, atlas: Path) -> None:
        self._cache = cache = index_cache.place_of(atlas)
        self.places = [cache] if is_shipped(atlas) or (atlas / NAME).is_symlink() else [atlas / NAME, cache]
        self._atlas = atlas
        self._mapped: dict[Path, os.stat_result] = {}
        self._has_used_cache = False

    def kept(self, key: object, stamp: object, compute: Callable[[], Arrays]) -> tuple[Arrays, str]:
        """The arrays that are stored under this key and stamp, or else computed, and their checksum."""
        stamp = _digest((VERSION, key, stamp))
        name = f"{_digest(key)}-{stamp}.arrays"
        for place in self.places:
            found = self._read(place / name, stamp)
            if found:
                return found
        arrays = {title: np.asarray(array, order="C") for title, array in compute().items()}
        for place in self._writable():
            with suppress(OSError):
                _write(place / name, stamp, arrays)
                found = self._read(place / name, stamp)
                if found:
                    return found
        return arrays, _checksum(arrays)

    def check_whole(self) -> None:
        """Refuse while a mapped file is cut short, as it is when a backup of the atlas is copied back."""
        for path, mapped in list(self._mapped.items()):
            with suppress(OSError):  # a file that was deleted stays mapped
                now = path.stat()
                if now.st_ino == mapped.st_ino and now.st_size < mapped.st_size:
                    raise ChangedAtlasError.of(path)

    def scratch(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """An array of zeros. A large one lies in a nameless file, so the system can take its memory back."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        for place in self._writable() if size > SCRATCH_BYTES else ():
            with suppress(OSError), tempfile.TemporaryFile(dir=place) as file:
                # Written out now, as a disk that fills up under a mapped file would kill the process.
                zeros = memoryview(bytes(_STEP))
                file.writelines(zeros[: size - start] for start in range(0, size, _STEP))
                file.flush()
                return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
        return np.zeros(shape, dtype)

    def files(self) -> list[Path]:
        return [file for place in self.places for file in _own_files(place)]

    def _read(self, path: Path, stamp: str) -> tuple[Arrays, str] | None:
        try:
            found = path.stat()
            is_large = found.st_size > MAPPED_BYTES
            # Unlike Python's mmap, Arrow's leaves no file open.
            with pa.memory_map(str(path)) if is_large else pa.OSFile(str(path)) as file:
                arrays, checksum = _parse(file.read_buffer(), stamp)
        except (OSError, ValueError, KeyError, TypeError, IndexError, SyntaxError):
            return None
        if is_large:
            self._mapped[path] = found
        if path.parent == self._cache:
            self._use_cache()
        return arrays, checksum

    def _use_cache(self) -> None:
        if not self._has_used_cache:
            self._has_used_cache = True
            index_cache.note_use(self._atlas)

    def _writable(self) -> Iterator[Path]:
        for place in self.places:
            try:  # an atlas that has been deleted is not brought back as an empty folder
                place.mkdir(parents=place.parent != self._atlas, exist_ok=True)
            except OSError:
                continue
            yield place


def remove_index(atlas: Path) -> None:
    """Delete the index that lies in an atlas. Any other file in its folder stays."""
    with suppress(OSError):
        for file in _own_files(atlas / NAME):
            file.unlink(missing_ok=True)
        (atlas / NAME).rmdir()


def _own_files(place: Path) -> list[Path]:
    return [file for file in place.iterdir() if _OWN_FILE.fullmatch(file.name)] if is_folder(place) else []


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


def _layout(arrays: Arrays) -> list[tuple[str, str, tuple[int, ...]]]:
    return [(title, array.dtype.str, array.shape) for title, array in arrays.items()]


def _bytes(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _checksum(arrays: Arrays) -> str:
    total = xxhash.xxh3_64(repr(_layout(arrays)).encode())
    for content in map(_bytes, arrays.values()):
        for start in range(0, len(content), _STEP):
            total.update(content[start : start + _STEP])
    return total.hexdigest()


def _write(path: Path, stamp: str, arrays: Arrays) -> None:
    """The checksum finds what a crash leaves, so nothing waits for the disk."""
    for left in path.parent.glob("*.partial"):
        with suppress(OSError):
            if _OWN_FILE.fullmatch(left.name) and time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                left.unlink()
    header = {"stamp": stamp, "checksum": _checksum(arrays), "arrays": _layout(arrays)}
    partial = path.with_suffix(f".{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as file:
            file.write(json.dumps(header).encode().ljust(_HEADER_BYTES))
            for array in arrays.values():
                file.writelines([_bytes(array), bytes(-array.nbytes % _ALIGNMENT)])
        partial.replace(path)
        for older in path.parent.glob(f"{path.name.partition('-')[0]}*.arrays"):
            if older != path and _OWN_FILE.fullmatch(older.name):
                with suppress(OSError):
                    older.unlink()
    finally:
        partial.unlink(missing_ok=True)


def _parse(content: pa.Buffer, stamp: str) -> tuple[Arrays, str]:
    header = json.loads(content[:_HEADER_BYTES].to_pybytes())
    arrays, offset = {}, _HEADER_BYTES
    for title, dtype, shape in header["arrays"]:
        arrays[title] = array = np.frombuffer(content, dtype, int(np.prod(shape)), offset).reshape(shape)
        array.flags.writeable = False
        offset += array.nbytes + -array.nbytes % _ALIGNMENT
    if (header["stamp"], header["checksum"]) != (stamp, _checksum(arrays)):
        raise ValueError("The file is stale or damaged.")
    return arrays, header["checksum"]
