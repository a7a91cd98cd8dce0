"""The per-jet detectors by the names that `--detector` takes."""

import pkgutil
from collections.abc import Iterator
from pathlib import Path

import jetlens_pretrained
from jetlens import stored_model
from jetlens.detectors.jet.interface import JetDetector
from jetlens.errors import JetlensError

# One line registers a detector: its name, then its file in this folder and its class.
CLASSES = {
    "autoencoder": "neural:Autoencoder",
    "mlp": "neural:MLP",
    "xgboost": "trees:XGBoost",
    "isolation_forest": "trees:IsolationForest",
    "rarity": "neighbours:Rarity",
    "mass": "baselines:MassCut",
    "emd_knn": "neighbours:NeighbourEMD",
    "emd_radiation": "neighbours:NeighbourRadiation",
    "wide": "wide:Wide",
}
DEFAULT = ("autoencoder", "mlp", "xgboost", "isolation_forest", "rarity", "mass")
"""What a build scores with. The others would each slow it markedly."""


def untrained(name: str) -> JetDetector:
    """A new detector of this name, with its default settings."""
    if name not in CLASSES:
        raise JetlensError(f"Unknown detector {name!r}. Choose from {', '.join(CLASSES)}.")
    return _registered(name)()


def load(name_or_folder: str | Path) -> JetDetector:
    """Load a trained detector.

    name_or_folder  The name of a shipped one, such as "autoencoder", or a folder that `save` wrote. A folder
                    holds no code, so a class of your own must be defined or imported first.

    Returns the `JetDetector`.

    >>> load("xgboost").supervised
    True
    """
    shipped = jetlens_pretrained.DETECTORS
    if name_or_folder in CLASSES.keys() - jetlens_pretrained.names(shipped):
        raise JetlensError(f"No trained {name_or_folder} ships with jetlens. Pass --train to train one.")
    folder = stored_model.locate(name_or_folder, shipped)
    with stored_model.opening(folder, "detector") as card:
        return _saved_class(folder, card["detector"], card.get("module")).load(folder)


def _registered(name: str) -> type[JetDetector]:
    return pkgutil.resolve_name(f"{__package__}.{CLASSES[name]}")


def _saved_class(folder: Path, class_name: str, module: str | None) -> type[JetDetector]:
    """Only a user's class has its module on the card. That module is never imported, as a card is input."""
    for name, place in CLASSES.items():
        if module is None and place.endswith(f":{class_name}"):
            return _registered(name)
    named = [each for each in _subclasses(JetDetector) if each.__name__ == class_name and each._home()]
    # A notebook defines a class anew each time that its cell is run, and the last one counts.
    found = {each._home(): each for each in named}
    if module in found:
        return found[module]
    if len(found) == 1:
        return named[-1]
    raise JetlensError(
        f"{folder} holds a {class_name}, which is not one of jetlens's own detectors. Import that class in "
        f"Python, and call {class_name}.load(folder)."
    )


def _subclasses(base: type) -> Iterator[type[JetDetector]]:
    below: list[type[JetDetector]] = base.__subclasses__()
    for each in below:
        yield each
        yield from _subclasses(each)
