"""NumPy .npy and .npz files, never loaded whole and never unpickled. A .npy holds one array, `array`."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from jetlens.errors import JetlensError
from jetlens.io.containers.base import PICKLED, Container
from jetlens.io.containers.cursor import batches_between

_BATCH_BYTES = 1 << 22


class NumpyFile(Container):
    kind = "NumPy"

    def __init__(self, path: Path, archive: bool):
        super().__init__()
        self.path, self.archive = path, archive
        if archive:
            with zipfile.ZipFile(path) as members:
                headers = {}
                for member in members.namelist():
                    if member.endswith(".npy"):
                        with members.open(member) as stream:
                            headers[member.removesuffix(".npy")] = _header(stream)
            if not headers:
                raise JetlensError(
                    "it is a zip archive or workbook, not a NumPy one. Unpack it, or save as CSV."
                )
        else:
            with path.open("rb") as stream:
                headers = {"array": _header(stream)}

        self.headers, shapes, self.routes = headers, {}, {}
        self.unreadable = {member: PICKLED for member, (_, _, dtype) in headers.items() if dtype.hasobject}
        for member, (shape, _, dtype) in headers.items():
            if shape and not dtype.hasobject:
                for field in dtype.names or [None]:
                    name = member if field is None else field if len(headers) == 1 else f"{member}.{field}"
                    self.routes[name] = member, field
                    shapes[name] = shape[1:] + (dtype[field].shape if field else ())
        self._declare(shapes)
        if not shapes:
            self.refuse_unreadable(self.unreadable)

    def _length(self, name: str) -> int:
        return self.headers[self.routes[name][0]][0][0]

    def shares_entries(self, name: str, other: str) -> bool:
        return self.length(name) == self.length(other)

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        routes = {name: self.routes[name] for name in names}
        arrays = {
            member: self._rows(member, start, stop) for member in {member for member, _ in routes.values()}
        }
        return {
            name: arrays[member][field] if field else arrays[member]
            for name, (member, field) in routes.items()
        }

    def _rows(self, member: str, start: int, stop: int) -> np.ndarray:
        shape, fortran_order, dtype = self.headers[member]
        native = dtype.newbyteorder("=")
        if not self.archive:
            return np.array(np.load(self.path, mmap_mode="r")[start:stop], dtype=native)

        def begin() -> Iterator[np.ndarray]:
            with zipfile.ZipFile(self.path) as members, members.open(f"{member}.npy") as stream:
                if fortran_order:  # an entry's values lie all over the array
                    yield npy.read_array(stream)
                    return
                _header(stream)
                row_bytes = math.prod(shape[1:]) * dtype.itemsize
                step = max(1, _BATCH_BYTES // max(row_bytes, 1))
                for first in range(0, shape[0], step):
                    rows = min(step, shape[0] - first)
                    content = stream.read(rows * row_bytes)
                    if len(content) != rows * row_bytes:
                        raise EOFError(f"{member} is shorter than its header says")
                    yield np.frombuffer(content, dtype).reshape(rows, *shape[1:])

        batches = batches_between(self.path, member, begin, start, stop)
        return np.concatenate([np.empty((0, *shape[1:]), dtype), *batches]).astype(native, copy=False)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    return read(stream)
