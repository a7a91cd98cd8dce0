"""Which fits each figure needs, and how much training each gets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jetlens import detectors
from jetlens.detectors.density.estimator import BoostedDensity
from jetlens.errors import JetlensError

Settings = dict[str, Any]


class Setup(NamedTuple):
    method: str
    noise: int
    variant: str = "plain"


def _grid(methods: Sequence[str], noise: Sequence[int], variant: str = "plain") -> list[Setup]:
    return [Setup(method, count, variant) for method in methods for count in noise]


PARTS = {
    "noise": _grid(("cwola", "cwola_paper"), (0, 4, 16, 64)),
    "fig1": _grid(("cwola", "cwola_paper", "cwola_tuned", "neural_cwola"), (0, 4, 16)),
    "fig2": _grid(("cwola_paper", "cwola_tuned", "cwola_retuned", "neural_cwola"), (4, 16)),
    "fig3": _grid(("cwola_retuned", "cwola_paper", "cwola"), (16,)),
    "fig4": _grid(("tree_anode", "anode"), (0, 4, 16)),
    "fig5": [],
    "fig6": _grid(("tree_anode_decorrelated", "tree_anode", "anode"), (0, 16), "shifted"),
    "fig7": [Setup("tree_anode", 16), Setup("tree_anode", 16, "rotated")],
    "references": _grid(("supervised", "idealised", "cathode"), (0, 4, 16)),
    "idealised": _grid(("idealised", "idealised_paper"), (0, 16, 64)),
}
COSTLY = ("neural_cwola", "anode", "cathode")


@dataclass(frozen=True)
class Effort:
    """Seeds for the cheap and the `COSTLY` methods, and settings that replace the estimators' defaults."""

    seeds: int
    costly_seeds: int
    trees: Settings
    tuning: Settings
    network: Settings
    density: Settings
    flow: Settings
    most_events: int | None = None
    most_signal: int | None = None
    training: Settings = field(default_factory=dict)  # of both the networks and the flows
    tree_anode: Settings = field(default_factory=dict)
    anode: Settings = field(default_factory=dict)
    cathode: Settings = field(default_factory=dict)


EFFORTS = {
    "paper": Effort(10, 10, {}, {"tuning_trials": 30, "tuning_folds": 10}, {}, {}, {}),
    "reduced": Effort(
        seeds=5,
        costly_seeds=3,
        trees={},
        tuning={"tuning_trials": 8, "tuning_folds": 2},
        network={"epochs": 40, "batch_size": 512},
        density={},
        flow={"blocks": 5, "width": 64, "epochs": 20, "batch_size": 512, "learning_rate": 2e-3}
        | {"layers": 1, "batch_norm": False, "weight_decay": 0.0},
        most_signal=10_000,
        tree_anode={"whiten": False, "pin_edges": False},
        cathode={"oversampling": 1},
    ),
    "standard": Effort(
        seeds=5,
        costly_seeds=3,
        trees={},
        tuning={"tuning_trials": 30, "tuning_folds": 3},
        network={"epochs": 60, "batch_size": 1024, "learning_rate": 3e-3},
        density={},
        flow={"blocks": 6, "width": 64, "epochs": 25, "batch_size": 1024, "learning_rate": 4e-3},
        training={"anneal": True, "validation_fraction": 0.1},
        anode={"fine_tune": 1.0, "width": 48, "batch_norm": False, "epochs": 30, "best_epochs": 3},
    ),
    "quick": Effort(
        seeds=2,
        costly_seeds=1,
        trees={"n_estimators": 4},
        tuning={"tuning_trials": 2, "tuning_folds": 2},
        network={"epochs": 1, "batch_size": 512},
        density={"n_marginal_trees": 5, "n_copula_trees": 5},
        flow={"blocks": 1, "width": 32, "epochs": 1, "batch_size": 512},
        most_events=4000,
        cathode={"oversampling": 1},
    ),
}


def effort_named(name: str) -> Effort:
    if name.lower() not in EFFORTS:
        raise JetlensError(f"Unknown effort {name!r}. Choose from {', '.join(EFFORTS)}.")
    return EFFORTS[name.lower()]


def detector(method: str, effort: Effort, seed: int) -> Any:
    """An unfitted detector. The test is on held-out events, so the paper's methods need no folds."""
    whole: Settings = {"n_folds": 1, "random_state": seed}
    trees: Settings = {"params": effort.trees or None}
    match method:
        case "cwola" | "idealised":
            kind = detectors.CWoLa if method == "cwola" else detectors.Idealised
            return kind(recipe="screened", random_state=seed, **trees)
        case "cwola_paper" | "idealised_paper":
            kind = detectors.CWoLa if method == "cwola_paper" else detectors.Idealised
            return kind(recipe="paper", **trees, **whole)
        case "cwola_tuned" | "cwola_retuned":
            return detectors.CWoLa(recipe="paper", **trees, **effort.tuning, **whole)
        case "supervised":
            return detectors.Supervised(**trees, **whole)
        case "neural_cwola":
            return detectors.NeuralCWoLa(**effort.network, **effort.training, **whole)
        case "tree_anode" | "tree_anode_decorrelated":
            settings = {"decorrelate": method != "tree_anode", **effort.tree_anode, **whole}
            return detectors.TreeANODE(density=BoostedDensity(**effort.density), **settings)
        case "anode":
            return detectors.ANODE(**effort.flow | effort.training | effort.anode, **whole)
        case "cathode":
            classifier = {f"classifier_{name}": value for name, value in effort.network.items()}
            return detectors.CATHODE(**effort.flow | effort.training | classifier | effort.cathode, **whole)
    raise JetlensError(f"Unknown method {method!r}.")
