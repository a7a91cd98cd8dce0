"""Detectors by name."""

from pathlib import Path
from typing import TYPE_CHECKING

import jetlens_pretrained
from jetlens import detectors, stored_model
from jetlens.errors import JetlensError

if TYPE_CHECKING:
    from jetlens.detectors.jet.interface import JetDetector

CLASSES = {
    "autoencoder": "Autoencoder",
    "mlp": "MLP",
    "xgboost": "XGBoost",
    "isolation_forest": "IsolationForest",
    "rarity": "Rarity",
    "mass": "MassCut",
    "emd_knn": "NeighbourEMD",
}
DEFAULT = tuple(name for name in CLASSES if name != "emd_knn")
"""What a build scores with. Exact EMDs would more than double its time."""


def untrained(name: str) -> "JetDetector":
    if name not in CLASSES:
        raise JetlensError(f"Unknown detector {name!r}. Choose from {', '.join(CLASSES)}.")
    return getattr(detectors, CLASSES[name])()


def load(name_or_folder: str | Path) -> "JetDetector":
    """A shipped detector by its name, such as "autoencoder", or one saved in a folder."""
    folder = stored_model.locate(name_or_folder, jetlens_pretrained.DETECTORS)
    with stored_model.opening(folder, "detector") as card:
        name = {class_name: name for name, class_name in CLASSES.items()}[card["detector"]]
        detector = untrained(name).set_params(**card["settings"])
        detector._read_arrays(folder)
    return detector
