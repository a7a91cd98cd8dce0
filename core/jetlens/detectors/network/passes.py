"""One pass of a network over many jets: in blocks, and within a block in batches of like multiplicity."""

from collections.abc import Iterator

import numpy as np

from jetlens.detectors.network import trimming
from jetlens.detectors.network.batches import Block, Reading
from jetlens.detectors.network.feed import Feed
from jetlens.detectors.network.independence import checked_answer
from jetlens.detectors.network.session import Session
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets

# Features are computed for about this many jets at once, however small the network's batches are.
_BLOCK = 1024


class Pass:
    """A network that is running. `Network.running` makes one."""

    def __init__(self, session: Session, feed: Feed, reading: Reading, batch_size: int, trim: bool):
        self._session, self._feed, self._reading, self._trim = session, feed, reading, trim
        self._batch_size = session.batch_size or batch_size
        self._is_checked = False
        self._columns: int | None = None
        self._proofs = self._refutations = 0

    def over(self, jets: Jets, numbers: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each batch, the positions of its jets, and a row of scores and latent vector for each.

        The batches come in no particular order. `numbers` are the rows by which a message refers to the jets.
        """
        size = self._batch_size * max(_BLOCK // self._batch_size, 1)
        for start in range(0, len(jets), size):
            stop = min(start + size, len(jets))
            prepared = self._feed.prepare(jets.view(start, stop))
            block = Block(self._session, self._reading, prepared, numbers[start:stop])
            for rows, width in self._batches(block):
                yield start + rows, self._answer(block, rows, width)

    def _batches(self, block: Block) -> Iterator[tuple[np.ndarray, int]]:
        widths = self._widths(block)
        distinct, counts = np.unique(widths, return_counts=True)
        # The commonest width comes first, so that the batch which is checked is a full one.
        for width in distinct[np.argsort(-counts, kind="stable")].tolist():
            rows = np.flatnonzero(widths == width)
            for start in range(0, len(rows), self._batch_size):
                yield rows[start : start + self._batch_size], width

    def _widths(self, block: Block) -> np.ndarray:
        # One failed proof may be a tie among neighbours. A network that keeps failing is not tried again.
        is_trusted = self._trim and self._refutations <= 1 + self._proofs // 4
        if is_trusted and trimming.is_worth_trying(block):
            widths = trimming.proven_widths(block)
            if widths is not None:
                self._proofs += 1
                return widths
            self._refutations += 1
        return np.full(len(block), block.particles)

    def _answer(self, block: Block, rows: np.ndarray, width: int) -> np.ndarray:
        answer = block.answer(rows, width) if self._is_checked else checked_answer(block, rows, width)
        self._is_checked |= len(block) > 1
        self._columns = self._columns or answer.shape[1]
        if answer.shape[1] != self._columns:
            raise JetlensError(
                "The latent vector is longer for some jets than for others. Pool it over the particles."
            )
        return answer
