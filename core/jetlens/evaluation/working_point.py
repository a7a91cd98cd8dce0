"""A cut that keeps an exact share of the jets, and whether enough background passes it to quote a number."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

# An efficiency counts as reached when only the rounding of a sum of weights falls short.
ROUNDING = 1e-10
# With fewer effective background jets above it, a cut's efficiency is uncertain by over a third.
FEWEST_JETS = 10


@dataclass(frozen=True)
class WorkingPoint:
    """A cut on a score. A jet above the `threshold` passes, and one exactly on it counts as `tied_share`.

    That is what breaking the ties at random gives on average, so a constant score does as a random one does.
    A threshold of NaN says that no cut could be set.

    >>> WorkingPoint(2.0, 0.25).passing(np.array([1, 2, 3, np.nan]))
    array([0.  , 0.25, 1.  , 0.  ])
    """

    threshold: float
    tied_share: float = 1.0

    @classmethod
    def of(cls, cut: "float | WorkingPoint") -> "WorkingPoint":
        """A plain threshold is the cut `score >= threshold`."""
        return cut if isinstance(cut, WorkingPoint) else cls(cut)

    @classmethod
    def reaching(cls, wanted: float, threshold: float, above: float, through: float) -> Self:
        """The cut that keeps the `wanted` weight, given the weight `above` a threshold and `through` it."""
        if wanted >= through * (1 - ROUNDING) or through <= above:
            return cls(float(threshold))
        return cls(float(threshold), max(0.0, float((wanted - above) / (through - above))))

    def passing(self, scores: np.ndarray) -> np.ndarray:
        """How much of each jet passes, from 0 to 1. Multiply its weight by that. A NaN score gets 0."""
        with np.errstate(over="ignore"):
            return (scores > self.threshold) + self.tied_share * (scores == self.threshold)


def effective_jets(weight: ArrayLike, squared_weight: ArrayLike) -> np.ndarray:
    """How many jets of equal weight would be as precise as jets with this sum of weights and of squares.

    >>> effective_jets([4.0, 13.0], [4.0, 103.0]).round(1)  # four of weight 1; three of 1 and one of 10
    array([4. , 1.6])
    """
    total, squares = np.maximum(weight, 0.0), np.asarray(squared_weight, float)
    # Rounded, so that ten jets of weight 0.1 are not 9.999.
    return np.round(total**2 / np.where(squares > 0, squares, np.inf), 6)


def tightest_efficiency(fpr: np.ndarray, jets: np.ndarray) -> float:
    """The lowest background efficiency from which on at least FEWEST_JETS effective jets pass every cut.

    `fpr` and `jets` are those of a ROC curve's points, from the cut that keeps nothing to the loosest.
    The result is NaN if even the loosest keeps too few.

    >>> tightest_efficiency(np.array([0.0, 1.0]), np.array([0, 2000]))  # 2,000 jets, all tied
    0.005
    """
    last = np.flatnonzero(~(jets >= FEWEST_JETS)).max(initial=0)
    if last == len(jets) - 1:
        return np.nan
    ends, counts = fpr[last : last + 2].clip(0), jets[last : last + 2]
    squares = ends**2 / np.where(counts > 0, counts, np.inf)
    # Across tied jets the squared weights grow in step with the efficiency, which leaves a quadratic.
    slope = FEWEST_JETS * (squares[1] - squares[0]) / max(ends[1] - ends[0], 1e-300)
    offset = FEWEST_JETS * squares[0] - slope * ends[0]
    root = slope / 2 + np.sqrt(max(slope**2 / 4 + offset, 0))
    return float(f"{min(max(root, ends[0]), ends[1]):.9g}")


def why_too_tight(efficiency: float, tightest: float, jets: str = "background") -> str:
    """Why no number is quoted at this efficiency, given the `tightest_efficiency`; or "" if one can be.

    `jets` is the class whose efficiency sets the cut, or "" for all jets.

    >>> why_too_tight(0.01, 0.005), why_too_tight(0.001, 0.005).split(". ")[-1]
    ('', 'The tightest cut that this sample supports keeps 0.5%.')
    """
    if efficiency >= tightest * (1 - 1e-6):
        return ""
    noun, rate = (f"{jets} jets", f"a {jets} efficiency") if jets else ("jets", "an efficiency")
    if np.isnan(tightest):
        return (
            f"There are too few {noun} for any cut. At least {FEWEST_JETS} must have a score and "
            "pass, counted by effective weight."
        )
    # Rounded up, so that the cut which is named does work.
    unit = 10.0 ** (np.floor(np.log10(tightest)) - 1)
    named = min(1.0, np.ceil(tightest / unit - 1e-6) * unit)
    return (
        f"Too few {noun} pass at {rate} of {100 * efficiency:.3g}%. It "
        f"takes {FEWEST_JETS}, counted by effective weight. The tightest cut that this sample supports keeps "
        f"{100 * named:.3g}%."
    )
