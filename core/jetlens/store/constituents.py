"""Constituents on disk: one row per jet, with a list for pT, eta, phi, mass and each particle field."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.jets.container import Jets
from jetlens.jets.fields import FIELDS
from jetlens.store.manifest import Constituents, Part, Rounding
from jetlens.store.parquet import ParquetRows, locate, rounded

FOLDER = "constituents"
MOMENTUM = ("pt", "eta", "phi", "mass")
RADIUS = "jet_radius"
ROW_GROUP = 512
ROUNDED_BITS = 8
ROUNDED_ANGLE_STEP = 2.0**-9

_FEW_VALUES = ("charge", "type")
_LENGTHS = [name for name, (unit, _) in FIELDS.items() if unit == "mm"]


@dataclass(frozen=True)
class Precision:
    """How much of each jet is stored. `max_per_jet` is None where all its constituents are."""

    max_per_jet: int | None = None
    rounded: bool = False

    @classmethod
    def of(cls, compact: int | None, rounded: bool = False) -> "Precision":
        """From the options of a build, where `compact` implies rounding."""
        if compact is not None and (isinstance(compact, bool) or compact < 1):
            raise JetlensError(
                f"compact is the number of constituents to keep per jet, such as 32, not {compact}."
            )
        return cls(compact, rounded or compact is not None)


@dataclass(frozen=True)
class Written:
    """What one file of constituents holds."""

    n_jets: int
    n_truncated: int
    fields: list[str]


def part_name(index: int) -> str:
    return f"{FOLDER}/part-{index:06d}.parquet"


def describe(parts: Sequence[Written], precision: Precision) -> Constituents:
    """The manifest's entry for these files, in order."""
    rounding = Rounding(pt_mantissa_bits=ROUNDED_BITS, angle_step=ROUNDED_ANGLE_STEP, massless=True)
    return Constituents(
        max_per_jet=precision.max_per_jet,
        n_truncated=sum(part.n_truncated for part in parts),
        rounding=rounding if precision.rounded else None,
        fields=list(dict.fromkeys(name for part in parts for name in part.fields)),
        files=[Part(file=part_name(index), n_jets=part.n_jets) for index, part in enumerate(parts)],
    )


def write_constituents(path: Path, jets: Jets, precision: Precision) -> Written:
    """Store the jets' constituents as float32. Rounded ones are massless."""
    if RADIUS in jets.fields:
        raise JetlensError(f"An atlas needs the name {RADIUS!r}. Give that particle field another.")
    kept = jets.truncated(precision.max_per_jet) if precision.max_per_jet else jets
    values = dict(zip(MOMENTUM, kept.particles.T, strict=True)) | kept.fields
    if precision.rounded:
        values |= {name: rounded(values[name], ROUNDED_BITS) for name in ("pt", *_LENGTHS) if name in values}
        values |= {
            name: np.rint(values[name] / ROUNDED_ANGLE_STEP) * ROUNDED_ANGLE_STEP for name in ("eta", "phi")
        }
        values["mass"] = np.zeros_like(values["mass"])
    starts = pa.array(kept.offsets, pa.int32())
    lists = {name: pa.ListArray.from_arrays(starts, each.astype(np.float32)) for name, each in values.items()}
    radius = {} if np.isnan(jets.radius).all() else {RADIUS: np.ascontiguousarray(jets.radius)}
    listed = [*_FEW_VALUES, *(_LENGTHS if precision.rounded else ())]  # smaller as a dictionary
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as temporary:
        pq.write_table(
            pa.table(lists | radius),
            temporary,
            row_group_size=4 * ROW_GROUP if precision.rounded else ROW_GROUP,
            compression="zstd",
            compression_level=15 if precision.rounded else 1,
            use_dictionary=[*_leaves(listed), RADIUS],
            use_byte_stream_split=_leaves(name for name in lists if name not in listed),
            write_statistics=False,
            write_page_checksum=True,
        )
    return Written(len(jets), int(np.count_nonzero(kept.counts < jets.counts)), list(jets.fields))


def read_constituents(parts: Sequence[ParquetRows], rows: np.ndarray, fields: Sequence[str] = ()) -> Jets:
    """The jets at ascending rows. A field is NaN for the jets of an input that did not have it."""
    found = locate(rows, [part.n_rows for part in parts])
    tables = (parts[at].take(MOMENTUM, within, optional=[*fields, RADIUS]) for at, within in found)
    jets = Jets.concatenate([_to_jets(table) for table in tables])
    gap = np.full(len(jets.particles), np.nan, np.float32)
    return jets.with_fields({name: jets.fields.get(name, gap) for name in fields})


def _leaves(names: Iterable[str]) -> list[str]:
    """Parquet's names for the values inside list columns."""
    return [f"{name}.list.element" for name in names]


def _to_jets(table: pa.Table) -> Jets:
    flat = {name: pc.list_flatten(table[name]).to_numpy() for name in table.column_names if name != RADIUS}
    particles = np.column_stack([flat.pop(name) for name in MOMENTUM])
    jets = Jets.from_flat(particles, pc.list_value_length(table["pt"]).to_numpy(), fields=flat)
    return jets.with_radius(table[RADIUS].to_numpy()) if RADIUS in table.column_names else jets
