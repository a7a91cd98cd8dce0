"""The settings with which a map is trained, and their allowed ranges."""

from dataclasses import dataclass, field
from typing import Any

from jetlens.errors import JetlensError


@dataclass(frozen=True)
class TrainingSettings:
    geometry: str = "euclidean"
    dim: int = 2
    network: str = "deepset"
    network_options: dict[str, Any] = field(default_factory=dict)
    n_particles: int = 16
    rotation: str = "principal"
    steps: int = 8000
    learning_rate: float = 4e-3
    blocks: int = 1000
    block_size: int = 64
    blocks_per_step: int = 2
    max_scale: float = 15.0  # the disk's curvature is -scale^2; beyond 15 the jets crowd into the rim
    narrowed_share: float = 0.0  # of the training jets, shrunk in angle as a higher pT would
    seed: int = 0

    def __post_init__(self) -> None:
        if self.geometry not in ("euclidean", "poincare"):
            raise JetlensError(f"Unknown geometry {self.geometry!r}. Choose euclidean or poincare.")
        least = {"dim": 1, "n_particles": 2, "steps": 1, "blocks": 1, "block_size": 2, "blocks_per_step": 1}
        for name, bound in (least | {"seed": 0}).items():
            if not isinstance(getattr(self, name), int) or getattr(self, name) < bound:
                raise JetlensError(
                    f"{name} must be a whole number from {bound}, not {getattr(self, name)!r}."
                )
        if not isinstance(self.narrowed_share, int | float) or not 0 <= self.narrowed_share <= 1:
            raise JetlensError(f"narrowed_share must lie from 0 to 1, not {self.narrowed_share!r}.")
        for name in ("learning_rate", "max_scale"):
            if not isinstance(getattr(self, name), int | float) or not 0 < getattr(self, name) < 1e6:
                raise JetlensError(f"{name} must be a positive number, not {getattr(self, name)!r}.")


def for_fine_tuning(card: dict[str, Any]) -> dict[str, Any]:
    """The settings that continue the model with this card."""
    return {
        "geometry": card["geometry"]["name"],
        "dim": card["dim"],
        "network": card["network"]["name"],
        "network_options": card["network"]["options"],
        "learning_rate": 1e-3,
        **card["preprocessing"],
    }
