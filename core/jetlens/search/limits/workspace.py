"""The likelihood of a limit as a pyhf workspace, to publish or to combine with others."""

from typing import Any

import numpy as np

from jetlens.search.likelihood import Fit
from jetlens.search.limits.result import Workspace

_ROOM = 5  # the bound on mu, over the highest limit


def workspace(best: Fit, counts: np.ndarray, signal: np.ndarray, error: float, highest: float) -> Workspace:
    """The model of the `best` fit, with `mu` times `signal`, whose size has a log-normal `error`.

    HistFactory multiplies a whole sample by exp(nuisance times a number), which must be the same in all its
    bins. So each bin is a channel.
    """
    model = best.model
    nominal = best.background / np.exp(model.shapes @ best.values[1:])
    names = [f"shape_{number}" for number in range(model.shapes.shape[1])]
    on_signal = [_factor("mu"), *([_log_normal("signal_size", error)] if error else [])]
    channels, observations = [], []
    for at, shapes in enumerate(model.shapes):
        on_background = [_factor("level"), *map(_log_normal, names, shapes)]
        samples = [
            {"name": "signal", "data": [float(signal[at])], "modifiers": on_signal},
            {"name": "background", "data": [float(nominal[at])], "modifiers": on_background},
        ]
        channels.append({"name": f"bin_{at:03}", "samples": samples})
        observations.append({"name": f"bin_{at:03}", "data": [float(counts[at])]})
    parameters = [{"name": "mu", "bounds": [[0, float(_ROOM * highest)]], "inits": [0]}]
    for name, value in zip(names, best.values[1:].tolist(), strict=True):
        parameters.append({"name": name, "bounds": [[value - 7, value + 7]], "inits": [value]})
    return {
        "version": "1.0.0",
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": parameters}}],
    }


def _factor(name: str) -> dict[str, Any]:
    return {"name": name, "type": "normfactor", "data": None}


def _log_normal(name: str, size: float) -> dict[str, Any]:
    return {"name": name, "type": "normsys", "data": {"hi": float(np.exp(size)), "lo": float(np.exp(-size))}}
