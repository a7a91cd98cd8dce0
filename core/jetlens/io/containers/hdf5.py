"""HDF5 files through h5py, with the two layouts of pandas.

`pandas.read_hdf` unpickles attributes, which can run any code. Here the column names in those attributes
are picked out of the pickle's list of opcodes, and nothing is executed.
"""

import pickletools
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import h5py
import hdf5plugin  # noqa: F401 (registers Blosc and the other compressors)
import numpy as np

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, listing


class _Column(NamedTuple):
    dataset: h5py.Dataset
    field: str | None = None
    position: int | None = None
    categories: np.ndarray | None = None


class Hdf5(Container):
    kind = "HDF5"

    def __init__(self, path: Path, group: str | None):
        self.file = h5py.File(path, "r", locking=False)
        self.pickled: list[str] = []
        try:
            self.columns = self._columns(group)
            self.shapes = {name: _shape(column) for name, column in self.columns.items()}
        except BaseException:
            self.file.close()
            raise

    def _columns(self, wanted: str | None) -> dict[str, _Column]:
        if wanted is not None and not isinstance(self.file.get(wanted), h5py.Group):
            raise JetlensError(f"there is no group {wanted!r}. Choose from {listing(self.file)}.")
        top = self.file[wanted or "/"]
        nodes = {"": top}
        top.visititems(nodes.__setitem__)
        frames = [name for name, node in nodes.items() if "pandas_type" in node.attrs]
        frames = [name for name in frames if "/meta/" not in f"/{name}"]
        if len(frames) > 1:
            raise JetlensError(f"it holds several pandas tables: {listing(frames)}. Choose one with --tree.")
        if frames and "table" in nodes[frames[0]]:
            return _pandas_table(nodes[frames[0]])
        if frames and ("block0_items" in nodes[frames[0]] or "values" in nodes[frames[0]]):
            return self._pandas_fixed(nodes[frames[0]])

        columns = {}
        for name, node in nodes.items():
            if isinstance(node, h5py.Dataset) and node.shape:
                for field in node.dtype.names or [None]:
                    columns[f"{name}.{field}" if field else name] = _Column(node, field)
        for separator in "/.":  # a group or compound data set that holds everything is left out of the names
            while len({name.partition(separator)[0] for name in columns}) == 1 and all(
                separator in name for name in columns
            ):
                columns = {name.partition(separator)[2]: column for name, column in columns.items()}
        return columns

    def _pandas_fixed(self, frame: h5py.Group) -> dict[str, _Column]:
        blocks = (
            [([_label(frame.attrs.get("name")) or "column_0"], frame["values"])] if "values" in frame else []
        )
        while f"block{len(blocks)}_items" in frame:
            items, values = (frame[f"block{len(blocks)}_{part}"] for part in ("items", "values"))
            blocks.append(([_text(item) for item in items[:]], values))
        columns: dict[str, _Column] = {}
        for names, values in blocks:
            if "PSEUDOATOM" in values.attrs:
                self.pickled += names
            elif "shape" not in values.attrs:  # which marks the stand-in for an empty block
                columns |= {
                    name: _Column(values, None, i if values.ndim == 2 else None)
                    for i, name in enumerate(names)
                }
        if "axis0" in frame:
            columns = {name: columns[name] for name in map(_text, frame["axis0"][:]) if name in columns}
        index = frame.get("axis1", frame.get("index"))
        if index is not None and (name := _label(index.attrs.get("name"))):
            columns.setdefault(name, _Column(index))
        for level in range(frame.attrs.get("axis1_nlevels", 0)):
            values = frame[f"axis1_level{level}"]
            if name := _label(values.attrs.get("name")):
                columns.setdefault(name, _Column(frame[f"axis1_label{level}"], categories=values[:]))
        return columns

    def _length(self, name: str) -> int:
        return len(self.columns[name].dataset)

    def shares_entries(self, name: str, other: str) -> bool:
        return self.length(name) == self.length(other)

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        blocks: dict[int, np.ndarray] = {}
        arrays = {}
        for name in names:
            dataset, field, index, categories = self.columns[name]
            if id(dataset) not in blocks:
                block = dataset[start:stop]
                blocks[id(dataset)] = (
                    block if block.dtype.isnative else block.astype(block.dtype.newbyteorder("="))
                )
            values = blocks[id(dataset)][field] if field else blocks[id(dataset)]
            values = values if index is None else values[:, index]
            if categories is not None:
                values = (
                    categories[values]
                    if (values >= 0).all()
                    else np.array([*categories, None], object)[values]
                )
            arrays[name] = _jagged(values) if self.shapes[name] == (None,) else values
        return arrays

    def close(self) -> None:
        self.file.close()


def _pandas_table(frame: h5py.Group) -> dict[str, _Column]:
    table = frame["table"]
    columns: dict[str, _Column] = {}
    for field in table.dtype.names:
        if field == "index":
            info = _literals(frame.attrs.get("info"))
            named = info[info.index("index_name") + 1 :][:1] if "index_name" in info else []
            columns |= {name: _Column(table, field) for name in named if name is not None}
            continue
        names = [name for name in _literals(table.attrs.get(f"{field}_kind")) if name is not None]
        meta = frame.get(f"meta/{field}/meta/table")
        categories = None if meta is None else meta["values"]
        if table.dtype[field].shape == (len(names),):
            columns |= {name: _Column(table, field, i, categories) for i, name in enumerate(names)}
        else:
            columns[field] = _Column(table, field, None, categories)
    axes = _literals(frame.attrs.get("non_index_axes"))[1:]
    return {name: columns[name] for name in axes if name and name in columns} | columns


def _literals(pickled: Any) -> list[str | None]:
    """The strings, integers and Nones that a pickle spells out, in order and as text."""
    if not isinstance(pickled, bytes):
        return []
    kinds = ("INT", "LONG", "STRING", "UNICODE")
    return [
        None if opcode.name == "NONE" else _text(value)
        for opcode, value, _ in pickletools.genops(bytes(pickled))
        if opcode.name == "NONE" or any(kind in opcode.name for kind in kinds)
    ]


def _label(attribute: Any) -> str | None:
    """The name of a pandas index or series. "N." is the pickle of None."""
    return _text(attribute) if isinstance(attribute, bytes | str) and _text(attribute) != "N." else None


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _shape(column: _Column) -> tuple[int | None, ...]:
    dtype = column.dataset.dtype[column.field] if column.field else column.dataset.dtype
    shape = column.dataset.shape[1:] + dtype.shape
    if isinstance(h5py.check_vlen_dtype(dtype), np.dtype):
        return (*shape, None)
    return shape if column.position is None else shape[:-1]


def _jagged(rows: np.ndarray) -> Any:
    return ak.unflatten(np.concatenate([np.empty(0), *rows]), np.array([len(row) for row in rows], np.int64))
