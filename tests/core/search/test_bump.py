"""The bump statistics against pyhf, and on spectra whose cause is known."""

import numpy as np
import pyhf
import pytest
from scipy.stats import chi2, poisson

from jetlens.search.bump import bend_gain, fit_bump

CENTRES = np.arange(16.0)
INSIDE = (CENTRES >= 4) & (CENTRES < 12)
EXPOSURE = np.exp(-CENTRES / 12) / np.exp(-CENTRES / 12).sum()


def in_pyhf(counts, degree):
    """The same likelihood: each bin is a sample, and exponential interpolation makes exp(polynomial).

    Its coefficients have pyhf's Gaussian constraint, which the fits below take out again.
    """
    events, samples = counts[~INSIDE].sum() / EXPOSURE[~INSIDE].sum(), []
    groups = np.vstack([np.eye(16)[~INSIDE], INSIDE])
    for at, powers in enumerate(np.vander(CENTRES / 7.5 - 1, degree + 1) / np.sqrt(events)):
        modifiers = [
            {"name": f"c{k}", "type": "normsys", "data": {"hi": np.exp(power), "lo": np.exp(-power)}}
            for k, power in enumerate(powers)
        ]
        data = (groups[:, at] * events * EXPOSURE[at]).tolist()
        samples.append({"name": f"bin{at}", "data": data, "modifiers": modifiers})
    factor = [{"name": "mu", "type": "normfactor", "data": None}]
    samples.append({"name": "signal", "data": [0] * 8 + [np.sqrt(events)], "modifiers": factor})
    model = pyhf.Model({"channels": [{"name": "mass", "samples": samples}]}, poi_name="mu", validate=False)
    totals = groups @ counts

    def fit(fixed):
        def objective(values, *_):
            return -2 * np.atleast_1d(model.mainlogpdf(totals, values))

        start = [0.0] * model.config.npars
        held = [(model.config.poi_index, 0.0)] if fixed else None
        bounds = [(-50, 50)] * len(start)
        return pyhf.optimizer.minimize(
            objective, totals, model, start, bounds, held, return_fitted_val=True, tolerance=1e-10
        )

    (best, free), (_, null) = fit(False), fit(True)
    excess = best[model.config.poi_index] * np.sqrt(events)
    deviance = free + 2 * poisson.logpmf(totals, totals).sum()
    return totals[-1] - excess, np.sign(excess) * np.sqrt(null - free), chi2.sf(deviance, 7 - degree)


@pytest.mark.parametrize(
    ("events", "degree", "excess"),
    [(40, 0, 1.0), (40, 1, 1.5), (400, 1, -0.3), (400, 2, 0.8), (5000, 1, 0.5), (200_000, 3, 0.03)],
)
def test_the_background_the_significance_and_the_fits_p_value_are_those_of_pyhf(events, degree, excess):
    counts = np.random.default_rng(degree).poisson(events * EXPOSURE * (1 + excess * INSIDE))
    bump = fit_bump(counts, EXPOSURE, CENTRES, INSIDE, degree)
    expected, significance, p_value = in_pyhf(counts, degree)
    assert bump.expected == pytest.approx(expected, rel=2e-3)
    assert bump.significance == pytest.approx(significance, abs=0.01)
    assert bump.fit_p_value == pytest.approx(p_value, abs=0.002)


@pytest.mark.parametrize("on", [120, 180])
def test_a_flat_fit_is_pyhfs_discovery_test_with_a_control_region(on):
    inside = np.arange(3) == 1
    bump = fit_bump(np.array([90, on, 110]), np.ones(3), np.arange(3), inside, 0)
    model = pyhf.simplemodels.uncorrelated_background([20], [100], [100 / np.sqrt(200)], validate=False)
    p_value = pyhf.infer.hypotest(0, [on, *model.config.auxdata], model, test_stat="q0")
    assert bump.significance == pytest.approx(np.sqrt(chi2.isf(2 * p_value, 1)), abs=0.005)
    assert bump.error == pytest.approx(100 / np.sqrt(200), rel=1e-3)


POSITIONS = CENTRES / 7.5 - 1


@pytest.mark.parametrize(
    ("rate", "curved"),
    [
        (np.exp(-0.4 * POSITIONS**2), True),
        (np.exp(0.5 * POSITIONS - 0.4 * POSITIONS**2), True),
        (1 + 0.25 * INSIDE, False),
        (1 + 0.6 * np.exp(-0.5 * (POSITIONS / 0.15) ** 2), False),
        (1 + 0.45 * np.exp(-0.5 * (POSITIONS / 0.33) ** 2), False),
    ],
    ids=["parabola", "tilted parabola", "box", "narrow peak", "peak that spills"],
)
def test_a_bent_background_is_told_from_a_bump_that_the_sidebands_fit_cannot_tell(rate, curved):
    fit = np.round(2500 * EXPOSURE * rate), EXPOSURE, CENTRES, INSIDE, 1
    bump = fit_bump(*fit)
    assert bump.significance > 4 and bump.fit_p_value > 0.05
    assert bend_gain(*fit) > 4 if curved else bend_gain(*fit) < 0
