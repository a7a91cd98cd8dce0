"""95% CLs upper limits on a signal in a mass window, with pyhf, and where an injection scan crosses them."""

import warnings
from typing import Any

import numpy as np
import pyhf
from scipy.interpolate import PchipInterpolator
from scipy.optimize import brentq
from scipy.special import ndtri
from scipy.stats import binom

ALPHA = 0.05
CURVES = ("observed", "expected_-2", "expected_-1", "expected", "expected_+1", "expected_+2")
# The bound on mu, in standard deviations of the window's count. It is far above any limit.
_ROOM = 100
_STEP = 1.7
_REFINEMENTS = 6

Workspace = dict[str, Any]


def workspace(
    counts: np.ndarray,
    background: np.ndarray,
    signal: np.ndarray,
    centres: np.ndarray,
    inside: np.ndarray,
    degree: int,
    *,
    simulated: np.ndarray | None = None,
    window_error: float = 0.0,
    signal_uncertainty: float = 0.0,
) -> Workspace:
    """The likelihood of the sideband bins and of the total `inside`, with `mu` times `signal` in both.

    `background` is multiplied by a free polynomial of `degree` in the mass. HistFactory has no such modifier,
    so each Bernstein polynomial is a sample with a free factor. Factors of 1 give `background` itself.

    `simulated` counts the events from which `signal` was estimated, which sets its statistical error.
    `window_error` is a further error of the background in the window, and `signal_uncertainty` one of the
    signal's size. Both are relative.
    """
    position = np.interp(centres, centres[[0, -1]], [0, 1])
    parts = [background * binom.pmf(k, degree, position) for k in range(degree + 1)]
    channels, observations = [], []
    sidebands = np.eye(len(counts))[~inside & (background > 0)]
    for name, bins in (("sidebands", sidebands), ("window", inside[None].astype(float))):
        on_signal = [_factor("mu"), *_log_normal("signal_size", np.log1p(signal_uncertainty))]
        on_background = _log_normal("shared_fluctuations", window_error) if name == "window" else []
        if simulated is not None and (events := (bins @ simulated).sum()):
            if name == "window":
                errors = (bins @ signal / np.sqrt(events)).tolist()
                on_signal.append({"name": "signal_in_window", "type": "staterror", "data": errors})
            else:
                on_signal += _log_normal("signal_in_sidebands", 1 / np.sqrt(events))
        samples = [{"name": "signal", "data": (bins @ signal).tolist(), "modifiers": on_signal}]
        for k, part in enumerate(parts):
            modifiers = [_factor(f"background_{k}"), *on_background]
            samples.append(
                {"name": f"background_{k}", "data": (bins @ part).tolist(), "modifiers": modifiers}
            )
        channels.append({"name": name, "samples": samples})
        observations.append({"name": name, "data": (bins @ counts).tolist()})
    most = (counts[inside].sum() + _ROOM * np.sqrt(counts.sum() + 1)) / (signal[inside].sum() or 1)
    parameters = [{"name": "mu", "bounds": [[0, float(most)]], "inits": [0]}]
    # A polynomial that is positive everywhere may have negative inner coefficients.
    parameters += [
        {"name": f"background_{k}", "bounds": [[-3 if 0 < k < degree else 1e-6, 10]]}
        for k in range(degree + 1)
    ]
    return {
        "version": "1.0.0",
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": parameters}}],
    }


def _factor(name: str) -> dict[str, Any]:
    return {"name": name, "type": "normfactor", "data": None}


def _log_normal(name: str, error: float) -> list[dict[str, Any]]:
    data = {"hi": float(np.exp(error)), "lo": float(np.exp(-error))}
    return [{"name": name, "type": "normsys", "data": data}] if error else []


def model_and_data(specification: Workspace) -> tuple[pyhf.Model, list[float]]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "jsonschema.RefResolver", DeprecationWarning)  # pyhf's own use
        whole = pyhf.Workspace(specification)
        model = whole.model(validate=False)
    return model, whole.data(model)


def upper_limits(specification: Workspace) -> np.ndarray:
    """The `mu` at which CLs falls to 5%, for each of `CURVES`; infinite where it stays above that.

    CLs comes from the asymptotic formulae for the test statistic q-tilde (arXiv:1007.1727).
    """
    model, data = model_and_data(specification)
    signal, *parts = (sample["data"][0] for sample in specification["channels"][-1]["samples"])
    # Even a known background would allow no limit below this.
    least = np.sqrt(sum(parts)) / signal if signal > 0 else np.inf
    # As a two-sided significance, CLs is nearly a straight line in mu, so a few tests fix all six crossings.
    target, tested = -ndtri(ALPHA / 2), {0.0: np.zeros(len(CURVES))}

    def test(mu: float) -> np.ndarray:
        with np.errstate(all="ignore"):  # The minimiser may try a negative rate on its way.
            observed, expected = pyhf.infer.hypotest(mu, data, model, return_expected_set=True)
        # Far beyond the limit both tail probabilities underflow, and their ratio is NaN.
        tested[mu] = -ndtri(np.clip(np.nan_to_num([observed, *expected]), 1e-300, 1) / 2)
        return tested[mu]

    def crossing(curve: int) -> float:
        strengths = sorted(tested)
        values = np.array([tested[mu][curve] for mu in strengths])
        if values[-1] < target:
            return np.inf
        last = np.flatnonzero(values < target)[-1]
        return brentq(PchipInterpolator(strengths, values - target), *strengths[last : last + 2])

    mu = 1.3 * least
    # Near its bound a fit cannot reach the best mu, and CLs falls for that reason alone.
    most = model.config.suggested_bounds()[model.config.poi_index][1] / 2
    while mu < most and test(mu).min() < target:
        mu *= _STEP
    # After an excess the observed curve has a knee, so its crossing is tested until it holds.
    for _ in range(_REFINEMENTS):
        if not np.isfinite(mu := crossing(0)) or abs(test(mu)[0] - target) < 0.01:
            break
    return np.array([crossing(curve) for curve in range(len(CURVES))])


def self_consistent(injected: np.ndarray, excluded: np.ndarray) -> tuple[float | None, str]:
    """The size above which each injected size is excluded by its own classifier, or None and the reason.

    `excluded` is the limit with the classifier that was trained at each of the rising `injected` sizes. It is
    infinite where that classifier sets none, and NaN where a check failed. Between two sizes it is taken to
    follow a power law.

    >>> round(self_consistent(np.array([100, 400]), np.array([400, 100]))[0])
    200
    """
    if np.isnan(excluded).all():
        return None, "The checks fail at every size."
    allowed = np.flatnonzero(excluded >= injected)
    above = allowed[-1] + 1 if len(allowed) else 0
    if above == len(injected):
        return None, f"The largest size, {injected[-1]:,}, is not excluded. Add larger sizes."
    if np.isnan(excluded[above]):
        return None, f"The checks fail at {injected[above]:,} events, where the limit may lie."
    if above == 0:
        return None, f"The smallest size, {injected[0]:,}, is already excluded. Add smaller sizes."
    low, high = injected[above - 1 : above + 1]
    if np.isinf(excluded[above - 1]):
        return float(high), ""
    over, under = np.log(excluded[above - 1] / low), np.log(excluded[above] / high)
    return float(low * (high / low) ** (over / (over - under))), ""
