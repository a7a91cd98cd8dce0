"""The parts of an HDF5 data set that hold no data. HDF5 reads them as zeros, and says nothing."""

import math
import os
from pathlib import Path

import h5py
import numpy as np

from jetlens.errors import JetlensError

_IN_USE = (
    "it is in use: another program has it open for writing. Close it there first. "
    "If that program was killed, run h5clear -s on the file."
)
_whole: set[tuple] = set()  # Counting a data set's chunks walks its whole index, so it is done once.


def unwritten(dataset: h5py.Dataset, start: int, stop: int) -> np.ndarray:
    """Which of these entries were never written. Data that lies in a missing file is refused.

    An entry that is written in part is whole: the rest of it is padding.
    """
    gaps = np.ones(len(range(len(dataset))[start:stop]), bool)
    for first, last in _stored_ranges(dataset):
        gaps[max(first - start, 0) : max(last - start, 0)] = False
    return gaps


def _stored_ranges(dataset: h5py.Dataset) -> list[tuple[int, int]]:
    whole = [(0, len(dataset))]
    if not dataset.size:
        return whole
    if dataset.is_virtual:
        return [_mapped_range(dataset, source) for source in dataset.virtual_sources()]
    if dataset.external:
        _check_external(dataset)
        return whole
    if dataset.chunks is None:
        return whole if dataset.id.get_storage_size() else []
    expected = math.prod(-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    status = Path(dataset.file.filename).stat()
    key = (status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size, dataset.name, dataset.shape)
    if key in _whole or dataset.id.get_num_chunks() == expected:
        _whole.add(key)
        return whole
    firsts: set[int] = set()
    dataset.id.chunk_iter(lambda chunk: firsts.add(chunk.chunk_offset[0]))
    return [(first, first + dataset.chunks[0]) for first in firsts]


def _mapped_range(dataset: h5py.Dataset, source: tuple) -> tuple[int, int]:
    """The entries of a virtual data set that one of its sources fills."""
    target, file_name, name, selection = source
    if "%b" in file_name + name:  # a numbered series of sources, which ends where the next is missing
        return 0, len(dataset)
    here, given = Path(dataset.file.filename), Path(file_name)
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", str(here.parent)).split(os.pathsep)
    relative = given.name if given.is_absolute() else file_name
    places = [given] * given.is_absolute()  # in the order in which HDF5 looks
    places += [Path(folder, relative) for folder in (*filter(None, prefixes), str(here.parent), ".")]
    path = here if file_name == "." else next(filter(Path.is_file, places), None)
    if path is not None:
        with open_file(path) as file:
            if isinstance(found := file.get(name), h5py.Dataset):
                first, last = _rows(selection, len(found)) if found.shape else (0, 0)
                if not found.shape or (last <= len(found) and not unwritten(found, first, last).any()):
                    return _rows(target, len(dataset))
    raise JetlensError(
        f"part of the virtual data set {dataset.name!r} is missing: its source {name!r} in {file_name!r} "
        "is absent or incomplete. Put the whole source file beside this one."
    )


def _rows(space: h5py.h5s.SpaceID, length: int) -> tuple[int, int]:
    """The first row of a selection, and the one after its last."""
    if space.get_select_type() != h5py.h5s.SEL_HYPERSLABS:
        return 0, length
    if space.is_regular_hyperslab():
        first, _, count, block = (each[0] for each in space.get_regular_hyperslab())
        if h5py.h5s.UNLIMITED in (count, block):
            return first, length
    low, high = space.get_select_bounds()
    return low[0], high[0] + 1


def _check_external(dataset: h5py.Dataset) -> None:
    left = dataset.size * dataset.id.get_type().get_size()
    folder = os.fsdecode(dataset.id.get_access_plist().get_efile_prefix())
    for name, offset, size in dataset.external:
        path, needed = Path(folder, name), min(size, left)
        if needed and not (path.is_file() and path.stat().st_size >= offset + needed):
            raise JetlensError(
                f"part of the data set {dataset.name!r} is missing: its external storage {name!r} is absent "
                f"or too short. HDF5 looks for it at {str(path.absolute())!r}, so put the whole file there."
            )
        left -= needed


def open_file(path: Path) -> h5py.File:
    """For reading, with no lock: many cluster file systems have none."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "already open" in str(error):  # a mark in the file, which its writer clears on closing
            raise JetlensError(_IN_USE) from None
        refuse_if_in_use(path)
        if "locking" not in str(error):
            raise
        return h5py.File(path, "r")  # HDF5 shares a file that this process has open only on the same terms


def refuse_if_in_use(path: Path) -> None:
    """A file whose writer has not flushed it looks damaged. The writer's lock tells the two apart."""
    try:
        h5py.File(path, "r").close()
    except BlockingIOError:
        raise JetlensError(_IN_USE) from None
    except OSError:
        pass
