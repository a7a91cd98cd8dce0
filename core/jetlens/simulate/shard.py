"""One shard of a simulated sample: a fixed number of jets or events from its own seed."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from jetlens.errors import JetlensError
from jetlens.files import replacing
from jetlens.jets.container import Jets
from jetlens.simulate.acceptance import Acceptance, leading_jets
from jetlens.simulate.delphes import Delphes
from jetlens.simulate.probes import ProbeGenerator
from jetlens.simulate.processes import Process
from jetlens.simulate.pythia import MAX_SEED
from jetlens.simulate.table import jet_table

MAX_SHARDS = 100_000
_EVENTS_PER_SHARD = 10**8  # room for event numbers
_MIN_BATCH, _MAX_BATCH = 50, 3000
_FRUITLESS_BATCHES = 30  # in a row, after which the missing jets are taken to be impossible


@dataclass(frozen=True)
class Shard:
    acceptance: Acceptance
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
        rows = self.size * self.acceptance.jets_per_unit
        return self.path(folder).exists() and pq.read_metadata(self.path(folder)).num_rows >= rows

    def write(self, folder: Path) -> int:
        table = jet_table(self.simulate())
        with replacing(self.path(folder)) as temporary:
            pq.write_table(table, temporary, compression="zstd", use_dictionary=["sample"])
        return self.size

    def simulate(self) -> Jets:
        acceptance = self.acceptance
        random = np.random.default_rng([self.seed, zlib.crc32(self.process.name.encode()), self.index])
        generator = acceptance.generator(self.process, int(random.integers(1, MAX_SEED)), self.multiparton)
        quota = np.diff(np.round(np.cumsum([0, *acceptance.shares]) * self.size)).astype(int)
        missing = quota * acceptance.jets_per_unit
        parts, fruitless = [], 0
        # A first batch that is too large is wasted, and most events of the probes give two jets.
        batch_size = self.size // 2 if acceptance.name == "probes" else self.size
        while missing.any():
            if (fruitless := fruitless + 1) > _FRUITLESS_BATCHES:
                raise JetlensError(
                    f"Hardly any jets of {self.process.name} pass the cuts. Check the pT range, the radius "
                    "and the Delphes card, or leave this sample out by naming the others with --sample."
                )
            batch = generator.next_batch(int(np.clip(batch_size, _MIN_BATCH, _MAX_BATCH)))
            if self.delphes is None:
                candidates = batch.visible.as_lists(batch.events)
            else:
                events = acceptance.promising(batch, self.process, missing > 0)
                if len(events) == 0:
                    continue
                seed = int(random.integers(1, 2**31))
                candidates = self.delphes.detect(batch.visible.of_events(events), events, seed)
            jets = leading_jets(candidates, acceptance.radius)
            bins = acceptance.bins(jets, self.process, batch.prongs)
            taken = [np.flatnonzero(bins == number)[:room] for number, room in enumerate(missing)]
            parts.append(acceptance.with_truth(jets[np.sort(np.concatenate(taken))], batch))
            missing = missing - [len(rows) for rows in taken]
            fruitless = 0 if any(map(len, taken)) else fruitless
            found = np.bincount(bins[bins >= 0], minlength=len(missing))
            shortfall = (missing / np.maximum(found, 0.5)).max()
            if isinstance(generator, ProbeGenerator) and missing.any():  # it can aim at the unfilled bins
                generator.shares = missing / missing.sum()
                shortfall = 1.5 * missing.sum() / max(sum(map(len, taken)), 1)
            batch_size = int(1.1 * len(batch.events) * shortfall)

        jets = Jets.concatenate(parts)
        shard_number = acceptance.processes.index(self.process) * MAX_SHARDS + self.index
        event = jets.columns["event"]
        return jets.with_columns(None).assign(
            sample=self.process.name,
            is_signal=self.process.is_signal,
            weight=1.0,
            event=shard_number * _EVENTS_PER_SHARD + event,
            jet=jets.columns["jet"],
            jet_radius=acceptance.radius,
            **jets.columns.filter(like="truth_"),
        )
