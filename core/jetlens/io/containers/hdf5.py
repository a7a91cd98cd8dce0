"""HDF5 files through h5py, with the two layouts of pandas.

`pandas.read_hdf` unpickles attributes, which can run any code. Here the column names in those attributes
are picked out of the pickle's list of opcodes, and nothing is executed.
"""

import os
import pickletools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import awkward as ak
import h5py
import hdf5plugin  # noqa: F401 (registers Blosc and the other compressors)
import numpy as np

from jetlens.errors import JetlensError
from jetlens.io.containers.base import PICKLED, Container, listing
from jetlens.io.containers.flat import with_gaps
from jetlens.io.containers.hdf5_gaps import open_file, refuse_if_in_use, unwritten

_UNNAMED = "__index_level_"


class _Column(NamedTuple):
    dataset: h5py.Dataset
    field: str | None = None
    position: int | None = None
    categories: np.ndarray | None = None
    no_text: bytes | None = None  # what pandas wrote in place of missing text


class Hdf5(Container):
    kind = "HDF5"

    def __init__(self, path: Path, group: str | None):
        super().__init__()
        self.path, self.file = path, open_file(path)
        try:
            self.columns = self._columns(group)
            self.index_levels = [name for name in self.columns if name.startswith(_UNNAMED)]
            shapes = {name: _shape(column) for name, column in self.columns.items()}
            self._declare({name: shape for name, shape in shapes.items() if name not in self.index_levels})
            self.provenance = self.file.attrs.get("jetlens")
        except BaseException as error:
            self.file.close()
            if not isinstance(error, JetlensError):
                refuse_if_in_use(path)
            raise

    def _columns(self, wanted: str | None) -> dict[str, _Column]:
        if wanted is not None and not isinstance(self.file.get(wanted), h5py.Group):
            raise JetlensError(f"there is no group {wanted!r}. Choose from {listing(self.file)}.")
        top = self.file[wanted or "/"]
        nodes = {"": top}
        top.visititems(nodes.__setitem__)
        linked = dict(self._linked(nodes))
        own, nodes = set(nodes), nodes | linked
        frames = [name for name, node in nodes.items() if "pandas_type" in node.attrs]
        frames = [name for name in frames if "/meta/" not in f"/{name}"]
        if len(frames) > 1:
            raise JetlensError(f"it holds several pandas tables: {listing(frames)}. Choose one with --tree.")
        if frames and "table" in nodes[frames[0]]:
            return _pandas_table(nodes[frames[0]])
        if frames and ("block0_items" in nodes[frames[0]] or "values" in nodes[frames[0]]):
            return self._pandas_fixed(nodes[frames[0]])

        columns: dict[str, _Column] = {}
        own_names: list[str] = []
        for name, node in nodes.items():
            if isinstance(node, h5py.Dataset) and node.shape:
                fields = {f"{name}.{field}": field for field in node.dtype.names or ()} or {name: None}
                columns |= {full: _Column(node, field) for full, field in fields.items()}
                own_names += fields if name in own else []
        # A group or compound data set that holds everything, links apart, is left out of the names.
        shared = os.path.commonprefix(own_names or list(columns))  # noqa: RUF071 (these are no paths)
        shared = shared[: max(shared.rfind("/"), shared.rfind(".")) + 1]
        return {name.removeprefix(shared): column for name, column in columns.items()}

    def _linked(self, nodes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """What `visititems` passes over: soft and external links, and a data set's second name."""
        seen = {node.id for node in nodes.values()}
        groups = [(name, node) for name, node in nodes.items() if isinstance(node, h5py.Group)]
        for parent, group in groups:  # which grows as links lead to further groups
            for key in group:
                if (name := f"{parent}/{key}".lstrip("/")) in nodes:
                    continue
                try:
                    node = group[key]
                except (KeyError, OSError, RuntimeError):
                    link = group.get(key, getlink=True)
                    target = f"{link.path!r} in {getattr(link, 'filename', self.path.name)!r}"
                    why = f"is a link to {target}, which is missing or in use. Put that beside this file."
                    self.unreadable[name] = why
                    self._doubt(f"{self.path}: left out {listing([name])}: it {why}")
                    continue
                if isinstance(node, h5py.Group):
                    if node.id in seen:
                        continue
                    seen.add(node.id)
                    groups.append((name, node))
                yield name, node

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
                self.unreadable |= dict.fromkeys(names, PICKLED)
            elif "shape" not in values.attrs:  # which marks the stand-in for an empty block
                columns |= {
                    name: _Column(values, None, i if values.ndim == 2 else None)
                    for i, name in enumerate(names)
                }
        if "axis0" in frame:
            columns = {name: columns[name] for name in map(_text, frame["axis0"][:]) if name in columns}
        index = frame.get("axis1", frame.get("index"))
        if index is not None and "shape" not in index.attrs:
            name = _label(index.attrs.get("name")) or f"{_UNNAMED}0__"
            if "PSEUDOATOM" in index.attrs:
                self.unreadable[name] = PICKLED
            else:
                columns.setdefault(name, _Column(index))
        axis = "index" if "values" in frame else "axis1"
        for level in range(frame.attrs.get(f"{axis}_nlevels", 0)):
            values = frame[f"{axis}_level{level}"]
            name = _label(values.attrs.get("name")) or f"{_UNNAMED}{level}__"
            columns.setdefault(name, _Column(frame[f"{axis}_label{level}"], categories=values[:]))
        return columns

    def _length(self, name: str) -> int:
        return len(self.columns[name].dataset)

    def shares_entries(self, name: str, other: str) -> bool:
        return self.length(name) == self.length(other)

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        blocks: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        arrays = {}
        for name in names:
            dataset, field, index, categories, no_text = self.columns[name]
            if id(dataset) not in blocks:
                blocks[id(dataset)] = self._block(dataset, start, stop)
            block, gaps = blocks[id(dataset)]
            values = block[field] if field else block
            values = values if index is None else values[:, index]
            if categories is not None:
                values, gaps = np.append(categories, np.zeros(1, categories.dtype))[values], values < 0
            elif no_text is not None and values.dtype.kind == "S":
                gaps = gaps | (values == no_text)
            if _shape(self.columns[name])[-1:] == (None,):
                arrays[name] = _jagged(values)
            else:
                arrays[name] = with_gaps(values, gaps) if gaps.any() else values
        return arrays

    def _block(self, dataset: h5py.Dataset, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Entries of a data set, and which of them hold no data."""
        gaps = unwritten(dataset, start, stop)
        if gaps.any():
            self._doubt(f"{self.path}: some entries of {dataset.name!r} were never written, so are missing.")
        block = dataset[start:stop]
        return block if block.dtype.isnative else block.astype(block.dtype.newbyteorder("=")), gaps

    def close(self) -> None:
        self.file.close()


def _pandas_table(frame: h5py.Group) -> dict[str, _Column]:
    table = frame["table"]
    no_text = (_label(frame.attrs.get("nan_rep")) or "nan").encode()
    columns: dict[str, _Column] = {}
    for field in table.dtype.names:
        if field == "index":
            info = _literals(frame.attrs.get("info"))
            named = info[info.index("index_name") + 1 :][:1] if "index_name" in info else []
            columns[next(filter(None, named), f"{_UNNAMED}0__")] = _Column(table, field)
            continue
        names = [name for name in _literals(table.attrs.get(f"{field}_kind")) if name is not None]
        meta = frame.get(f"meta/{field}/meta/table")
        categories = None if meta is None else meta["values"]
        if table.dtype[field].shape == (len(names),):
            columns |= {name: _Column(table, field, i, categories, no_text) for i, name in enumerate(names)}
        else:
            columns[field] = _Column(table, field, None, categories, no_text)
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
    kind = h5py.check_vlen_dtype(rows.dtype) or float
    lists = ak.unflatten(
        np.concatenate([np.empty(0, kind), *rows.flat]), np.fromiter(map(len, rows.flat), int)
    )
    for size in reversed(rows.shape[1:]):
        lists = ak.unflatten(lists, size)
    return lists
