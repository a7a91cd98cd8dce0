"""How often a hunt finds a peak in background alone: `python tests/benchmarks/backgrounds.py [TOYS] [GROUP]`.

Each toy has Poisson counts in the bins around the window 3300 to 3700, before and after the default cuts on a
fixed score. It goes through the hunt's own choice of the range, its fits and its allowance for the looks. The
removal of the dependence on the mass and its check, which guard against these shapes too, are left out.

The statistic was adjusted on the group `developed`, and then run on the group `held-out`.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from jetlens.search.bins import Bins, describable
from jetlens.search.cuts import count_tests, fit_cuts
from jetlens.search.peak import among_many
from jetlens.search.settings import EFFICIENCIES, Plan

WINDOW, FINE = (3300.0, 3700.0), 10
NARROW, WIDE = 1.0, 2.5


def flat(x, decades=0):
    return np.ones(len(x))


class Kind(NamedTuple):
    """`x` is the mass in widths of the window from its centre. A cut keeps 10 ** -`decades` of the events.

    `events` lie within one width of the centre, and the spectrum runs out to `reach`.
    """

    rate: Callable = flat
    spectrum: Callable = flat
    reach: float = NARROW
    events: float = 100_000


def bend(size, growth):
    return lambda x, decades: np.exp(-size * (1 + growth * (decades - 0.57)) * (x**2 - 1 / 3))


GROUPS = {
    "plain": {
        "3,000 events": Kind(events=3000),
        "100,000 events, wide range": Kind(reach=WIDE),
    },
    "developed": {
        "A bend of 0.22": Kind(bend(0.22, 0)),
        "A bend of 0.3": Kind(bend(0.3, 0)),
        "A bend of 0.22 that grows as the cut tightens": Kind(bend(0.22, 1)),
        "A bend of 0.3 that grows twice as fast": Kind(bend(0.3, 2)),
        "A step of 60% in the pass rate": Kind(lambda x, _: 1 + 0.6 * (x > -0.45)),
        "A skim below the window": Kind(spectrum=lambda x: np.where(x > -0.93, 1, 0.05), reach=WIDE),
        "A step of 5% in the window": Kind(spectrum=lambda x: np.where(x > -0.25, 1, 0.95)),
        "A turn-on through the window": Kind(spectrum=lambda x: expit((x + 0.5) / 0.15), events=10_000),
        "A pass rate that levels off": Kind(lambda x, d: (1.2 - np.exp(-2 * (x + 1.2))) ** (d / 2)),
        "A pass rate with a kink": Kind(lambda x, d: np.exp(-0.25 * d * np.abs(x - 0.1))),
        "A pass rate that waves": Kind(lambda x, d: np.exp(0.12 * d * np.cos(2.2 * x + 0.3)), reach=WIDE),
    },
    "held-out": {
        "A pass rate that rises and saturates": Kind(lambda x, d: expit(3 * (x + 0.7)) ** (d / 3)),
        "A pass rate that falls off late": Kind(
            lambda x, d: np.exp(-0.4 * d * np.maximum(x - 0.3, 0) ** 2), reach=WIDE
        ),
        "A pass rate with a cubic term": Kind(lambda x, d: np.exp(0.15 * d * (x**3 - 0.5 * x**2))),
        "A bend of 0.3 in a million events": Kind(bend(0.3, 0.5), events=1_000_000),
        "A bend of 0.5 at the tightest cut alone": Kind(lambda x, d: np.exp(-0.5 * (d > 2.5) * x**2)),
        "A trigger's step in the spectrum and the rate": Kind(
            lambda x, _: np.where(x > -0.4, 1, 0.4), lambda x: np.where(x > -0.4, 1, 0.3), WIDE
        ),
        "A slow turn-on in both": Kind(
            lambda x, _: 0.5 + 0.5 * ndtr((x + 0.8) / 0.4),
            lambda x: np.exp(-np.exp(-2.5 * (x + 1))) + 1e-4,
            WIDE,
        ),
        "Three slices with steps between them": Kind(
            spectrum=lambda x: 1.15 ** np.digitize(x, [-1.4, -0.35, 0.9]), reach=WIDE
        ),
        "A spectrum with a kink": Kind(spectrum=lambda x: np.exp(-0.5 * np.maximum(x + 0.1, 0))),
    },
}


def toy(kind, rng):
    """The global significance."""
    edges = np.linspace(-kind.reach, kind.reach, round(16 * kind.reach) + 1)
    x = np.linspace(-kind.reach, kind.reach, 2 * FINE * (len(edges) - 1) + 1)[1::2]
    density = np.exp(-x / 1.5) * kind.spectrum(x)
    density *= kind.events / density[np.abs(x) < 1].sum()
    passing = [flat(x)]
    for cut in EFFICIENCIES:
        rate = kind.rate(x, -np.log10(cut))
        passing.append(np.minimum(cut * rate / np.average(rate, weights=density), passing[-1]))
    # Each cut keeps the events of the tighter ones too.
    between = -np.diff([*passing, 0 * x], axis=0) * density
    counts = np.cumsum(rng.poisson(between.reshape(len(passing), -1, FINE).sum(axis=2))[::-1], axis=0)[::-1]

    plan, whole = Plan(), Bins(WINDOW, 3500 + 400 * edges, edges)
    bins = describable(whole, counts[0], plan.degree)
    counts = counts[:, np.isin(whole.edges[:-1], bins.edges[:-1])]
    kept = {
        cut: row for cut, row in zip((1.0, *EFFICIENCIES), counts, strict=True) if cut * kind.events >= 10
    }
    cuts = fit_cuts(bins, kept, counts[1] - counts[2], plan)
    best = max(cut.significance for cut in cuts if cut.significance is not None)
    return among_many(best, count_tests(cuts, plan, WINDOW))


def main(toys=300, *groups):
    print(f"{'':>48} {'p<0.1':>6} {'p<0.01':>7} {'over 3':>7} {'highest':>8}   of {toys} toys")
    for group in groups or GROUPS:
        for name, kind in GROUPS[group].items():
            rng = np.random.default_rng(list(name.encode()))
            found = np.array([toy(kind, rng) for _ in range(int(toys))])
            counts = [np.count_nonzero(found > level) for level in (1.2816, 2.3263, 3)]
            print("{:>48} {:>6} {:>7} {:>7} {:>8.1f}".format(name, *counts, found.max()), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
