"""Detectors that are made of many decision trees, which cut on the jets' observables."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from jetlens.compiled import loop
from jetlens.detectors.jet.interface import JetDetector, JetFeatures
from jetlens.errors import JetlensError
from jetlens.files import replacing

# Without pT, eta and phi, which tell of how a sample was made and not of the jet's structure.
SUBSTRUCTURE = (
    *("mass", "softdrop_mass", "n_constituents", "width", "pt_dispersion"),
    *("tau1", "tau2", "tau3", "tau4", "tau21", "tau32", "tau43"),
)
_BOOSTER = "booster.json"


class XGBoost(JetDetector):
    """A classifier of boosted trees that is trained on signal against background.

    The score is the log odds that the jet is signal.

    columns        The observables that it reads.
    n_estimators   The number of trees.
    max_depth      The greatest depth of a tree.
    learning_rate  The factor on each tree's output.
    random_state   XGBoost's seed.

    >>> import jetlens as jl
    >>> jets = jl.Atlas.open("toy").jets(slice(60))
    >>> detector = jl.detectors.XGBoost(n_estimators=5).fit(jets, is_signal=[False, True] * 30)
    >>> detector.score_samples(jets[:3]).shape
    (3,)
    """

    supervised = True

    def __init__(
        self,
        columns: Sequence[str] = SUBSTRUCTURE,
        n_estimators: int = 150,
        max_depth: int = 5,
        learning_rate: float = 0.12,
        random_state: int = 0,
    ):
        self.columns = columns
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]:
        import xgboost

        settings = {"max_depth": self.max_depth, "eta": self.learning_rate, "seed": self.random_state}
        data = xgboost.DMatrix(features.table(self.columns), is_signal)
        booster = xgboost.train({"objective": "binary:logistic", **settings}, data, self.n_estimators)
        return {_BOOSTER: np.frombuffer(booster.save_raw("json"), np.uint8)}

    def _score(self, features: JetFeatures) -> np.ndarray:
        booster = _booster(self.arrays_[_BOOSTER].tobytes())
        return booster.inplace_predict(features.table(self.columns), predict_type="margin")

    def _write_arrays(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / _BOOSTER) as temporary:
            self.arrays_[_BOOSTER].tofile(temporary)

    def _read_arrays(self, folder: Path) -> None:
        self.arrays_ = {_BOOSTER: np.fromfile(folder / _BOOSTER, np.uint8)}
        _booster(self.arrays_[_BOOSTER].tobytes())  # fails now, and not at the first score


@lru_cache(maxsize=4)
def _booster(stored: bytes) -> Any:
    import xgboost

    if not stored:
        raise ValueError(f"{_BOOSTER} is empty")
    return xgboost.Booster(model_file=bytearray(stored))


class IsolationForest(JetDetector):
    """Finds jets that a few random cuts on the observables are enough to separate from the background.

    It is scikit-learn's isolation forest. The score lies between 0 and 1. It is 2^(-n / c), where n is the
    mean number of cuts that isolate the jet and c is the number expected for a typical one.

    columns       The observables that it reads. A ratio of taus that is undefined counts as 0.
    n_estimators  The number of trees.
    max_samples   How many jets each tree is grown on.
    random_state  The seed of those jets and of the cuts.

    >>> import jetlens as jl
    >>> jets = jl.Atlas.open("toy").jets(slice(60))
    >>> jl.detectors.IsolationForest(n_estimators=5).fit(jets).score_samples(jets[:3]).shape
    (3,)
    """

    def __init__(
        self,
        columns: Sequence[str] = SUBSTRUCTURE,
        n_estimators: int = 150,
        max_samples: int = 256,
        random_state: int = 0,
    ):
        self.columns = columns
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.random_state = random_state

    def _learn(self, features: JetFeatures, is_signal: np.ndarray) -> dict[str, np.ndarray]:
        from sklearn import ensemble

        size = min(self.max_samples, len(features))
        forest = ensemble.IsolationForest(
            n_estimators=self.n_estimators, max_samples=size, random_state=self.random_state
        ).fit(np.nan_to_num(features.table(self.columns)))

        shape = len(forest.estimators_), max(tree.tree_.node_count for tree in forest.estimators_)
        children, column = np.zeros((*shape, 2), np.int32), np.zeros(shape, np.int32)
        cut, length = np.zeros(shape), np.zeros(shape)
        for number, tree in enumerate(estimator.tree_ for estimator in forest.estimators_):
            nodes = np.arange(tree.node_count)
            below = np.column_stack([tree.children_left, tree.children_right])
            children[number, nodes] = np.where(below < 0, nodes[:, None], below)  # a leaf leads to itself
            column[number, nodes], cut[number, nodes] = np.maximum(tree.feature, 0), tree.threshold
            length[number, nodes] = tree.compute_node_depths() - 1 + _expected_path(tree.n_node_samples)
        depth = np.array([tree.tree_.max_depth for tree in forest.estimators_], np.int32)
        length /= _expected_path(np.array(size)) * len(depth)
        return {"children": children, "column": column, "cut": cut, "length": length, "depth": depth}

    def _score(self, features: JetFeatures) -> np.ndarray:
        children, column, cut, length, depth = (
            self.arrays_[name] for name in ("children", "column", "cut", "length", "depth")
        )
        # The kernel checks no bounds, and these arrays may come from a file.
        if not (
            children.shape == (*column.shape, 2)
            and cut.shape == length.shape == column.shape == (len(depth), cut.shape[-1])
            and 0 <= children.min() <= children.max() < cut.shape[1]
            and 0 <= column.min() <= column.max() < len(self.columns)
            and depth.max() <= cut.shape[1]
        ):
            raise JetlensError("The isolation forest's trees are damaged. Copy or train it again.")
        table = np.ascontiguousarray(np.nan_to_num(features.table(self.columns)))
        total = np.zeros(len(table))
        _add_path_lengths(table, children, column, cut, length, depth, np.zeros(256, np.uint32), total)
        return 2**-total


def _expected_path(n: np.ndarray) -> np.ndarray:
    """The mean depth at which one of n points is isolated by random cuts."""
    return np.where(n > 2, 2 * (np.log(np.maximum(n - 1, 1)) + np.euler_gamma) - 2 * (n - 1) / n, n - 1)


@loop()
def _add_path_lengths(
    table: np.ndarray,
    children: np.ndarray,
    column: np.ndarray,
    cut: np.ndarray,
    length: np.ndarray,
    depth: np.ndarray,
    nodes: np.ndarray,
    total: np.ndarray,
) -> None:
    """A row for each of the `nodes` descends together, a level at a time, so that the look-ups overlap."""
    for start in range(0, len(table), len(nodes)):
        block = table[start : start + len(nodes)]
        for tree in range(len(depth)):
            for _ in range(depth[tree]):
                for row in range(len(block)):
                    node = nodes[row]
                    right = block[row, np.uint32(column[tree, node])] > cut[tree, node]
                    nodes[row] = children[tree, node, np.uint32(right)]
            for row in range(len(block)):
                total[start + row] += length[tree, nodes[row]]
                nodes[row] = 0
