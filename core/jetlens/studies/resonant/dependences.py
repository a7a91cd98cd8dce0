"""Ways in which the features of the dijet sample can be made to follow the mass, to try to fool a hunt."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jetlens.search.events import Events

# Given the features and u, which runs from -1 at 3.1 TeV to 1 at 3.9 TeV, returns the columns that change.
Change = Callable[[pd.DataFrame, np.ndarray], dict[str, pd.Series]]


@dataclass(frozen=True)
class Dependence:
    """`held_out` ones were not looked at while the removal and its checks were designed."""

    description: str
    change: Change
    held_out: bool = False

    def applied(self, events: Events) -> Events:
        """For events in TeV."""
        changed = self.change(events.features, (events.masses - 3.5) / 0.4)
        return replace(events, features=events.features.assign(**changed))


def _shifted(by: Callable[[np.ndarray], np.ndarray]) -> Change:
    return lambda x, u: {name: x[name] + by(u) for name in ("m_light", "delta_m")}


def _turned(x: pd.DataFrame, u: np.ndarray) -> dict[str, pd.Series]:
    light, heavy = x["tau21_light"] - 0.55, x["tau21_heavy"] - 0.5
    return {"tau21_heavy": 0.5 + heavy * np.sqrt(1 - (0.4 * u) ** 2) + 0.4 * u * light}


DEPENDENCES = {
    "none": Dependence("As simulated", lambda x, u: {}),
    "shift": Dependence("Both masses shifted by 0.02 mjj", _shifted(lambda u: 0.008 * u)),
    "large-shift": Dependence("Both masses shifted by 0.1 mjj", _shifted(lambda u: 0.04 * u)),
    "scale": Dependence(
        "Both masses scaled by up to 20%",
        lambda x, u: {name: x[name] * (1 + 0.2 * u) for name in ("m_light", "delta_m")},
    ),
    "floor": Dependence(
        "`delta_m` raised to a floor that moves by 20 GeV",
        lambda x, u: {"delta_m": np.maximum(x["delta_m"], 0.01 * (1 + u))},
    ),
    "shear": Dependence(
        "A changing share of `m_light` added to `delta_m`",
        lambda x, u: {"delta_m": x["delta_m"] + 0.4 * u * (x["m_light"] - 0.1)},
    ),
    "parabola": Dependence("Both masses shifted along a parabola", _shifted(lambda u: 0.02 * u**2)),
    "wave": Dependence("Both masses shifted along a sine", _shifted(lambda u: 0.01 * np.sin(2.5 * u + 1))),
    "logarithm": Dependence(
        "The logarithm of mjj added to both masses, as in the paper",
        _shifted(lambda u: np.log(3.5 + 0.4 * u)),
        True,
    ),
    "widths": Dependence(
        "Both τ21 spread about 0.5 by up to 15%",
        lambda x, u: {
            name: 0.5 + (x[name] - 0.5) * (1 + 0.15 * u) for name in ("tau21_light", "tau21_heavy")
        },
        True,
    ),
    "ceiling": Dependence(
        "`tau21_light` held under a ceiling that moves from 0.7 to 0.9",
        lambda x, u: {"tau21_light": np.minimum(x["tau21_light"], 0.8 + 0.1 * u)},
    ),
    "correlation": Dependence("The correlation of the two τ21 moves by ±0.4", _turned, True),
    "power": Dependence(
        "`tau21_heavy` raised to a power that grows with mjj",
        lambda x, u: {"tau21_heavy": x["tau21_heavy"] ** np.exp(0.3 * u)},
        True,
    ),
    "exponential": Dependence(
        "`m_light` scaled and `delta_m` shifted by exponentials of mjj",
        lambda x, u: {
            "m_light": x["m_light"] * np.exp(0.3 * u),
            "delta_m": x["delta_m"] + 0.01 * np.exp(1.5 * u),
        },
        True,
    ),
    "step": Dependence(
        "Both masses shifted by a smooth step inside the window",
        _shifted(lambda u: 0.01 * np.tanh(4 * u)),
        True,
    ),
    "edge": Dependence(
        "`tau21_heavy` reflected at a lower edge that moves from 0.1 to 0.3",
        lambda x, u: {"tau21_heavy": 0.2 + 0.1 * u + (x["tau21_heavy"] - 0.2 - 0.1 * u).abs()},
    ),
    "wall": Dependence(
        "`m_light` raised to a floor that moves from 20 to 40 GeV",
        lambda x, u: {"m_light": np.maximum(x["m_light"], 0.03 + 0.01 * u)},
        True,
    ),
}
