"""Which Parquet files are the parts of one data set, in what order, and what their folders say of them."""

import glob
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

SUFFIXES = (".parquet", ".pq", ".parq")
_PARTITION = re.compile(r"[^\W\d][\w.-]*=[^=]*")
_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_PART = re.compile(
    r"(.*[-_.])?(?:part[-_.]?\d+|\d+-of-\d+)([-_.].*)?"  # Dask, Spark, dask-awkward and Hugging Face
    rf"|{_UUID}(?:[-_]\d+)*"  # pyarrow
    rf"|\d+_(?:{_UUID}_)?\d{{6}}_\d{{6}}(?:-\d+)?"  # Ray
)
# DuckDB, Polars and users' own loops
_COUNTED = re.compile(r"(?:data[-_.]?|(chunk|batch|shard)[-_.]?)?(\d+)")
_RANDOM = re.compile(rf"\D*?({_UUID}).*")
_NAME = re.compile(r"sample|.*name", re.I)
_FIRST_ROWS = 4096


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def natural(path: Path) -> list[list[str | int]]:
    """A key that sorts by the numbers in a name, so that part 2 comes before part 10."""
    return [
        [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"([0-9]+)", name))]
        for name in path.parts
    ]


def matches(path: Path) -> list[Path]:
    """The file or folder at a path, or else whatever it matches as a glob."""
    if path.exists():
        return [path]
    found = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    return sorted(found, key=natural) if any(map(is_parquet, found)) else found


def in_folder(folder: Path) -> list[Path]:
    """The Parquet files of a folder and of its partitions, in their natural order."""
    files = []
    for entry in sorted(folder.iterdir(), key=natural):
        if is_hidden(entry):
            continue
        if not entry.is_dir():
            files += [entry] if is_parquet(entry) else []
        elif is_parquet(entry) or _PARTITION.fullmatch(entry.name):
            files += in_folder(entry)
    return files


def is_hidden(path: Path) -> bool:
    """Writers keep their notes and unfinished work under such names."""
    return path.name.startswith((".", "_"))


def parts_of(path: Path) -> list[Path]:
    """The files that a file, folder or glob stands for, if it is read as one Parquet data set."""
    if path.is_file():
        return [path]
    files = []
    for entry in matches(path):
        if entry.is_dir():
            files += in_folder(entry) if entry == path or not is_hidden(entry) else []
        elif not is_hidden(entry):
            files.append(entry)
    return sorted(set(files), key=natural)


def is_reordered(path: Path) -> bool:
    """Whether the parts' natural order differs from the alphabetical one, which pandas and pyarrow follow."""
    names = [str(file) for file in parts_of(path) if is_parquet(file)]
    return names != sorted(names)


def has_no_order(path: Path) -> bool:
    """Whether some parts that share a folder are told apart only by random names."""
    writes = set()
    for file in parts_of(path):
        found = _RANDOM.fullmatch(file.stem.lower())
        if found and not is_empty(file):
            writes.add((file.parent, found[1]))
    return len(writes) > len({folder for folder, _ in writes})


def partition_folders(file: Path) -> list[str]:
    """The folders named KEY=VALUE that hold a file, outermost first."""
    return list(itertools.takewhile(_PARTITION.fullmatch, reversed(file.absolute().parent.parts)))[::-1]


def root(file: Path) -> Path:
    """The folder of the data set that a file would be part of."""
    return file.absolute().parents[len(partition_folders(file))]


def is_nameless(file: Path) -> bool:
    """Whether a program named the file, so that its name says nothing about its jets."""
    found = _PART.fullmatch(file.stem.lower())
    return is_parquet(file) and found is not None and found[1] is None


def is_empty(file: Path) -> bool:
    """Whether this is a whole Parquet file with no rows. A damaged one is reported when it is read."""
    with suppress(pa.ArrowException, OSError):
        return is_parquet(file) and file.is_file() and pq.read_metadata(file).num_rows == 0
    return False


def are_one_data_set(files: Sequence[Path], find_ids: Callable[[list[str]], list[str]]) -> bool:
    """Whether files under one root are the parts of one table, and not each a sample or a job of its own."""
    if not all(map(is_parquet, files)) or not _are_numbered(files):
        return False
    with suppress(pa.ArrowException, OSError):
        filled = [file for file in files if not is_empty(file)]
        columns = {frozenset(stored_columns(pq.read_schema(file))) for file in filled}
        return len(columns) <= 1 and not _ids_start_again(filled, find_ids)
    return False


def stored_columns(schema: pa.Schema) -> list[str]:
    """Without pandas' unnamed index, which it stores as a column in some parts and not in others."""
    return [name for name in schema.names if not name.startswith("__index_level_")]


def _are_numbered(files: Iterable[Path]) -> bool:
    """Bare numbers may be masses or years, so they must begin at 0. A prefix may name a sample."""
    stems = [file.stem.lower() for file in files]
    parts = [found for found in map(_PART.fullmatch, stems) if found]
    if len(parts) == len(stems):
        return len({found[1] for found in parts}) == 1
    counted = [found for found in map(_COUNTED.fullmatch, stems) if found]
    if len(counted) < len(stems):
        return False
    are_called_pieces = all(found[1] for found in counted)
    return min(int(found[2]) for found in counted) <= (1 if are_called_pieces else 0)


def _ids_start_again(files: Sequence[Path], find_ids: Callable[[list[str]], list[str]]) -> bool:
    """Separate jobs each count their events from the start. As one table, their jets would be merged."""
    starts = set()
    for file in files:
        with pq.ParquetFile(file) as opened:
            names = [field.name for field in opened.schema_arrow if pa.types.is_integer(field.type)]
            names = find_ids(names)
            if not names:
                return False
            ids = next(opened.iter_batches(_FIRST_ROWS, columns=names, use_threads=False)).to_pandas()
        rows = list(ids[names].itertuples(index=False, name=None))
        if rows == sorted(rows) and rows[-1][0] > rows[0][0]:
            if (file.parent, rows[0]) in starts:
                return True
            starts.add((file.parent, rows[0]))
    return False


def partition_values(files: Sequence[Path]) -> dict[str, pa.Array]:
    """For each key of the Hive partitions, its value for each file."""
    folders = [partition_folders(file) for file in files]
    keys = list(dict.fromkeys(name.partition("=")[0] for names in folders for name in names))
    if not keys:
        return {}
    import pyarrow.dataset as ds

    # Read as text, since pyarrow would take a sample "007" for a number, and a weight of 0.5 for text.
    hive = ds.partitioning(pa.schema([(key, pa.string()) for key in keys]), flavor="hive")
    found = [ds.get_partition_keys(hive.parse("/".join([*names, "file"]))) for names in folders]
    return {key: _typed(key, pa.array([each.get(key) for each in found], pa.string())) for key in keys}


def _typed(key: str, text: pa.Array) -> pa.Array:
    if not _NAME.fullmatch(key):
        for kind in (pa.int64(), pa.uint64(), pa.float64(), pa.bool_()):
            with suppress(pa.ArrowInvalid):
                return pc.cast(text, kind)
    return text
