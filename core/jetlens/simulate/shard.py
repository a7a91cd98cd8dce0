"""One shard of a simulated sample: a fixed number of jets or events from its own seed."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from jetlens.files import replacing
from jetlens.jets.container import Jets
from jetlens.simulate.delphes import Delphes
from jetlens.simulate.processes import Process
from jetlens.simulate.pythia import Generator
from jetlens.simulate.selection import SELECTIONS, leading_jets
from jetlens.simulate.table import jet_table

MAX_SHARDS = 100_000
_EVENTS_PER_SHARD = 10**8  # room for event numbers
_MAX_PYTHIA_SEED = 900_000_000
_MIN_BATCH, _MAX_BATCH = 50, 3000


@dataclass(frozen=True)
class Shard:
    kind: str
    process: Process
    index: int
    size: int
    seed: int
    delphes: Delphes | None = None
    multiparton: bool = False

    def path(self, folder: Path) -> Path:
        return folder / f"{self.process.name}-{self.index:05d}.parquet"

    def is_done(self, folder: Path) -> bool:
        """A shard left by a larger request is kept."""
        rows = self.size * SELECTIONS[self.kind].jets_per_unit
        return self.path(folder).exists() and pq.read_metadata(self.path(folder)).num_rows >= rows

    def write(self, folder: Path) -> int:
        table = jet_table(self.simulate())
        with replacing(self.path(folder)) as temporary:
            pq.write_table(table, temporary, compression="zstd", use_dictionary=["sample"])
        return self.size

    def simulate(self) -> Jets:
        selection = SELECTIONS[self.kind]
        random = np.random.default_rng([self.seed, zlib.crc32(self.process.name.encode()), self.index])
        generator = Generator(self.process, int(random.integers(1, _MAX_PYTHIA_SEED)), self.multiparton)
        quota = np.diff(np.round(np.cumsum([0, *selection.shares]) * self.size)).astype(int)
        missing = quota * selection.jets_per_unit
        parts = []
        batch_size = self.size
        while missing.any():
            batch = generator.next_batch(int(np.clip(batch_size, _MIN_BATCH, _MAX_BATCH)))
            if self.delphes is None:
                candidates = batch.visible.as_lists(batch.events)
            else:
                events = selection.promising(batch, self.process, missing > 0)
                if len(events) == 0:
                    continue
                seed = int(random.integers(1, 2**31))
                candidates = self.delphes.detect(batch.visible.of_events(events), events, seed)
            jets = leading_jets(candidates, selection.radius)
            bins = selection.bins(jets, self.process, batch.prongs)
            taken = [np.flatnonzero(bins == number)[:room] for number, room in enumerate(missing)]
            parts.append(jets[np.sort(np.concatenate(taken))])
            missing = missing - [len(rows) for rows in taken]
            found = np.bincount(bins[bins >= 0], minlength=len(missing))
            batch_size = int(1.1 * len(batch.events) * (missing / np.maximum(found, 0.5)).max())

        jets = Jets.concatenate(parts)
        shard_number = selection.processes.index(self.process) * MAX_SHARDS + self.index
        event = jets.columns["event"]
        return Jets(jets.particles, jets.offsets).assign(
            sample=self.process.name,
            is_signal=self.process.is_signal,
            weight=1.0,
            event=shard_number * _EVENTS_PER_SHARD + event,
            jet=jets.columns["jet"],
        )
