"""The methods that search a signal region, by the names that the command line uses."""

from typing import Any

from jetlens import detectors
from jetlens.errors import JetlensError

METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "cwola": ("CWoLa", {}),
    "cwola-screened": ("CWoLa", {"recipe": "screened"}),
    "cwola-plain": ("CWoLa", {"recipe": "plain"}),
    "cwola-ensemble": ("CWoLa", {"recipe": "ensemble"}),
    "cwola-paper": ("CWoLa", {"recipe": "paper"}),
    "tree-anode": ("TreeANODE", {}),
    "tree-anode-decorrelated": ("TreeANODE", {"decorrelate": True}),
    "neural-cwola": ("NeuralCWoLa", {}),
    "anode": ("ANODE", {}),
    "cathode": ("CATHODE", {}),
}


def untrained(name: str, **settings: Any) -> Any:
    try:
        estimator, own = METHODS[name.lower().replace("_", "-")]
    except KeyError:
        raise JetlensError(f"Unknown method {name!r}. Choose from {', '.join(METHODS)}.") from None
    return getattr(detectors, estimator)(**own | settings)
