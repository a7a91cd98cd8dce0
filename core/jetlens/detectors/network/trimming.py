"""Finding how little padding each jet can be given without changing the network's answer."""

import numpy as np

from jetlens.detectors.network.batches import Block
from jetlens.errors import JetlensError

# With fewer jets, or less padding to save, the proof would cost more than it gains.
MIN_JETS = 128
_MIN_SAVING = 0.2
_WITNESSES = 16
# Answers agree if they differ by less than this share of their spread, plus that share of their size.
_OF_SPREAD, _OF_SIZE = 1e-4, 1e-6


def is_worth_trying(block: Block) -> bool:
    layouts = block.prepared.layouts.values()
    can_be_cut = all(layout.is_known and not layout.unfolded for layout in layouts)
    if len(block) < MIN_JETS or not can_be_cut or not any(layout.axes for layout in layouts):
        return False
    return _wanted(block).mean() < (1 - _MIN_SAVING) * block.particles


def proven_widths(block: Block) -> np.ndarray | None:
    """The number of slots to give each jet, or None unless the network is shown to answer the same.

    For each width, the fullest and the emptiest of its jets are run with all the slots too.
    """
    wanted = _wanted(block)
    widths = np.unique(wanted[wanted < block.particles])[::-1]
    each = max(2, -(-_WITNESSES // len(widths)))
    witnesses = np.concatenate([_spanning(block, np.flatnonzero(wanted == width), each) for width in widths])
    try:
        expected = block.answer(witnesses, block.particles)
    except JetlensError:  # The run itself will meet the same error, and report it.
        return None
    spread, size = expected.std(axis=0), np.abs(expected).max(axis=0)
    if not (spread > 10 * _OF_SIZE * size).any():  # Answers that are all alike prove nothing.
        return None

    def agrees(chosen: np.ndarray, width: int) -> bool:
        found = block.answer(witnesses[chosen], width)
        if found.shape != expected[chosen].shape:
            return False
        return bool((np.abs(found - expected[chosen]) <= _OF_SPREAD * spread + _OF_SIZE * size).all())

    narrowest = block.particles
    for width in widths.tolist():
        try:
            if not agrees(wanted[witnesses] == width, width):
                return None
        except JetlensError:  # A network of nearest neighbours needs as many slots as it has neighbours.
            break
        narrowest = width
    if narrowest == block.particles:
        return None
    shorter = wanted[witnesses] < narrowest
    if shorter.any() and not agrees(shorter, narrowest):
        return None
    return np.maximum(wanted, narrowest)


def _wanted(block: Block) -> np.ndarray:
    """One slot of padding always stays, as a maximum over all the slots may come from it."""
    needed = block.lengths + 1
    step = np.maximum(8, 2 ** np.floor(np.log2(needed)) // 4)
    return np.minimum(np.ceil(needed / step) * step, block.particles).astype(int)


def _spanning(block: Block, rows: np.ndarray, count: int) -> np.ndarray:
    by_length = rows[np.argsort(block.lengths[rows], kind="stable")]
    return by_length[np.unique(np.linspace(0, len(rows) - 1, count).astype(int))]
