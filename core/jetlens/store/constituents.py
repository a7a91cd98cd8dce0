"""Constituents on disk: one row per jet, with lists `pt`, `eta`, `phi` and `mass`, hardest first."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.jets.container import Jets
from jetlens.store.parquet import ParquetRows, locate, rounded

FOLDER = "constituents"
FIELDS = ("pt", "eta", "phi", "mass")
ROW_GROUP = 512
COMPACT_PT_BITS = 8
COMPACT_ANGLE_STEP = 2.0**-9


def part_name(index: int) -> str:
    return f"{FOLDER}/part-{index:06d}.parquet"


def check_compact(compact: int | None) -> None:
    if compact is not None and (isinstance(compact, bool) or compact < 1):
        raise JetlensError(
            f"compact is the number of constituents to keep per jet, such as 32, not {compact}."
        )


def describe(counts: dict[int, int], compact: int | None) -> dict[str, Any]:
    """The manifest's entry, from the number of jets in each part."""
    rounding = {"pt_mantissa_bits": COMPACT_PT_BITS, "angle_step": COMPACT_ANGLE_STEP, "massless": True}
    return {
        "max_per_jet": compact,
        "rounding": rounding if compact else None,
        "files": [{"file": part_name(index), "n_jets": count} for index, count in counts.items()],
    }


def write_constituents(path: Path, jets: Jets, compact: int | None = None) -> None:
    """As float32; or only the `compact` hardest of each jet, rounded and massless."""
    particles, offsets = jets.particles, jets.offsets
    if compact:
        rank = np.arange(len(particles)) - np.repeat(offsets[:-1], jets.counts)
        particles = particles[rank < compact]
        offsets = np.concatenate([[0], np.cumsum(np.minimum(jets.counts, compact))])
        particles[:, 0] = rounded(particles[:, 0], COMPACT_PT_BITS)
        particles[:, 1:3] = np.rint(particles[:, 1:3] / COMPACT_ANGLE_STEP) * COMPACT_ANGLE_STEP
        particles[:, 3] = 0
    starts = pa.array(offsets, pa.int32())
    lists = [pa.ListArray.from_arrays(starts, particles[:, at].astype(np.float32)) for at in range(4)]
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as temporary:
        pq.write_table(
            pa.table(lists, names=FIELDS),
            temporary,
            row_group_size=4 * ROW_GROUP if compact else ROW_GROUP,
            compression="zstd",
            compression_level=15 if compact else 1,
            use_dictionary=False,
            use_byte_stream_split=True,
            write_statistics=False,
            write_page_checksum=True,
        )


def read_constituents(parts: Sequence[ParquetRows], rows: np.ndarray) -> Jets:
    """The jets at ascending rows."""
    sizes = [part.n_rows for part in parts]
    return Jets.concatenate([_to_jets(parts[at].take(FIELDS, within)) for at, within in locate(rows, sizes)])


def _to_jets(table: pa.Table) -> Jets:
    particles = np.column_stack([pc.list_flatten(table[name]).to_numpy() for name in FIELDS])
    return Jets.from_flat(particles, pc.list_value_length(table["pt"]).to_numpy())
