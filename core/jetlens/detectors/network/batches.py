"""Calling a network on some jets of a block, and turning what it returns into scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jetlens.detectors.network.feed import Prepared
from jetlens.detectors.network.inputs import call
from jetlens.detectors.network.outputs import Batch, Rule
from jetlens.detectors.network.session import Session
from jetlens.detectors.network.ties import as_if_padded
from jetlens.errors import JetlensError


@dataclass(frozen=True)
class Reading:
    """How a network's outputs are read."""

    scores: Mapping[str, Rule]
    latent: Rule | None
    class_names: Sequence[str]


class Block:
    """Jets whose arguments are ready. `numbers` are the rows by which a message refers to them."""

    def __init__(self, session: Session, reading: Reading, prepared: Prepared, numbers: np.ndarray):
        self.session, self.reading, self.prepared, self.numbers = session, reading, prepared, numbers
        self.particles = prepared.mask.shape[1]
        # Up to the last slot in use, as fixed slots have gaps.
        self.lengths = (prepared.mask * np.arange(1, self.particles + 1)).max(axis=1)

    def __len__(self) -> int:
        return len(self.numbers)

    def answer(self, rows: np.ndarray, width: int) -> np.ndarray:
        """A row for each of these jets, with its scores and then its latent vector, from `width` slots."""
        count, session, prepared = len(rows), self.session, self.prepared
        size = session.batch_size
        if size and count > size:
            return np.concatenate([self.answer(rows[at : at + size], width) for at in range(0, count, size)])
        if session.may_compile and width < self.particles:
            size = max(1 << (count - 1).bit_length(), 2)  # Groups of like multiplicity come in every size.
        # Repeats fill a batch of fixed size. A lone jet is doubled, or a squeeze() would drop its axis.
        rows = np.resize(rows, size or max(count, 2))
        inputs = {}
        for name, values in prepared.arrays.items():
            kept = values if width == self.particles else prepared.layouts[name].trimmed(values, width)
            inputs[name] = kept[rows]
        with as_if_padded(width, self.particles):
            returned = call(session, inputs)
        batch = Batch(
            inputs,
            prepared.mask[rows, :width],
            returned,
            session.layers,
            prepared.layouts,
            self.reading.class_names,
            session.as_native,
        )
        with np.errstate(all="ignore"):
            columns = [
                self._finite(_score(rule, batch), "score", rows) for rule in self.reading.scores.values()
            ]
            if self.reading.latent is not None:
                columns.append(self._finite(_latent(self.reading.latent, batch), "latent vector", rows))
        return np.concatenate(columns, axis=1, dtype=np.float64)[:count]

    def _finite(self, values: np.ndarray, what: str, rows: np.ndarray) -> np.ndarray:
        bad = ~np.isfinite(values).all(axis=1)
        if bad.any():
            jet = rows[bad.argmax()]
            raise JetlensError(
                f"The network's {what} is not finite (NaN or infinite) for the jet in row "
                f"{self.numbers[jet]:,}, which has {self.prepared.mask[jet].sum()} particles. Check that the "
                "inputs are scaled as in training, and that no logarithm or division meets the zeros of the "
                "padding."
            )
        return values


def _score(rule: Rule, batch: Batch) -> np.ndarray:
    values, count = rule(batch), len(batch.mask)
    if values.shape[:1] != (count,) or values.size != count:
        raise JetlensError(
            f"The network gave shape {values.shape} for {count} jets, and a score is one number for each. "
            "Say how to make it with score=: Classes(1) for a class, Output(column=0) for one value, "
            "Reconstruction() for an autoencoder, or a function. On the command line, use --class or "
            "--reconstruction."
        )
    return values.reshape(count, 1)


def _latent(rule: Rule, batch: Batch) -> np.ndarray:
    values, count = rule(batch).astype(np.float32), len(batch.mask)
    if values.shape[:1] != (count,) or values.size != count * max(values.shape[1:], default=0):
        raise JetlensError(
            f"The latent vector has shape {values.shape} for {count} jets, and must be (jets, dimensions). "
            "Choose another output or layer, or give a function that pools it."
        )
    return values.reshape(count, -1)
