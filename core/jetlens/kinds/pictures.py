"""The mean image and the examples that show what each kind of jet looks like."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.preprocess import preprocess

PIXELS = 32
_EXAMPLES = 6
_MOST_JETS = 1000


def draw(jets: Jets, measured: pd.DataFrame, kinds: np.ndarray, reaches: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays that a catalogue stores. `reaches` has the angle from each image's centre to its sides."""
    images, examples = [], []
    for kind, reach in enumerate(reaches):
        rows = np.random.default_rng(kind).permutation(np.flatnonzero(kinds == kind))[:_MOST_JETS]
        if len(rows) < _EXAMPLES:
            raise JetlensError(f"Kind {kind} has {len(rows)} jets, and its picture needs {_EXAMPLES}.")
        images.append(_mean_image(jets[rows], reach))
        # The examples are the jets nearest to the kind's median in all that defines it.
        ranks = measured.iloc[rows].rank(pct=True)
        examples.append(jets[rows[np.argsort(((ranks - 0.5) ** 2).sum(axis=1).to_numpy())[:_EXAMPLES]]])
    chosen = Jets.concatenate(examples)
    return {
        "images": np.array(images, np.float16),
        "particles": chosen.particles[:, :3].astype(np.float32),
        "counts": chosen.counts.reshape(len(reaches), _EXAMPLES).astype(np.int32),
    }


def _mean_image(jets: Jets, reach: float) -> np.ndarray:
    weight, x, y = preprocess(jets, int(jets.counts.max()), "principal").reshape(-1, 3).T
    edges = np.linspace(-reach, reach, PIXELS + 1)
    image = gaussian_filter(np.histogram2d(y, x, [edges, edges], weights=weight)[0], 0.6, mode="constant")
    return image / len(jets)
