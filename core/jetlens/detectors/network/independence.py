"""Refusing a network whose answer for a jet depends on the other jets of its batch."""

import numpy as np

from jetlens.detectors.network.batches import Block
from jetlens.detectors.network.ties import first_of_equals
from jetlens.errors import JetlensError

_TRIED_JETS = 8
# Rounding stays below this share of the answers' spread, plus that share of their size.
_OF_SPREAD, _OF_SIZE = 1e-3, 2e-5
_COARSE_OF_SPREAD, _COARSE_OF_SIZE = 1e-1, 1e-2


def checked_answer(block: Block, rows: np.ndarray, width: int) -> np.ndarray:
    """`block.answer(rows, width)`, once some jets have had the same answer alone as in company."""
    strangers = np.setdiff1d(np.flatnonzero(block.lengths <= width), rows)
    company = np.append(rows, strangers[: max(_TRIED_JETS - len(rows), 0)])
    try:
        apart = _alone(block, company, 2, width)
        together = block.answer(company, width)
    except JetlensError:  # The batch itself meets the same error, unless the network takes only its size.
        return block.answer(rows, width)
    if _differing(block, together, apart, 0.0).any():
        _refuse_if_confirmed(block, company, width)
    return together if len(company) == len(rows) else block.answer(rows, width)


def _alone(block: Block, company: np.ndarray, count: int, width: int) -> np.ndarray:
    """The answers for the first jets of a batch, each with no other beside it."""
    rows = company[:count]
    try:
        return np.array([block.answer(np.full(1, row), width)[0] for row in rows])
    except JetlensError:  # The size of a batch may be written into the network.
        return np.array([block.answer(np.full(len(company), row), width)[0] for row in rows])


def _differing(
    block: Block, together: np.ndarray, apart: np.ndarray, noise: np.ndarray | float
) -> np.ndarray:
    if together.shape[1:] != apart.shape[1:]:
        return np.ones(len(apart), bool)
    is_coarse = block.session.is_coarse
    of_spread, of_size = (_COARSE_OF_SPREAD, _COARSE_OF_SIZE) if is_coarse else (_OF_SPREAD, _OF_SIZE)
    # A latent vector's dimensions share one scale, as some of them may hold nothing but rounding.
    spread, size = together.std(axis=0), np.abs(together).max(axis=0)
    latent = slice(len(block.reading.scores), None)
    spread[latent], size[latent] = spread[latent].max(initial=0), size[latent].max(initial=0)
    tolerance = of_spread * spread + of_size * size + noise + 1e-12
    return (np.abs(together[: len(apart)] - apart) > tolerance).any(axis=1)


def _refuse_if_confirmed(block: Block, rows: np.ndarray, width: int) -> None:
    """A difference is innocent if the network draws random numbers, or if it only settles a rare tie."""
    with first_of_equals():
        together, *again = (block.answer(rows, width) for _ in range(4))
        apart = _alone(block, rows, _TRIED_JETS, width)
    noise = 4 * np.abs(np.array(again) - together).max(axis=(0, 1))
    if _differing(block, together, apart, noise).mean() > 0.25:
        raise JetlensError(
            "The network's answer for a jet depends on the other jets in its batch. Look for a batch norm "
            "without running statistics or in training mode, or for a softmax, mean or attention along the "
            "first axis, such as that of a transformer without batch_first=True."
        )
