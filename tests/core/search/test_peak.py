"""The significance of a peak: against formulae and pyhf, and on spectra whose cause is known."""

import numpy as np
import pyhf
import pytest
from resonances import in_pyhf
from scipy.special import expit, ndtr
from scipy.stats import kstest, norm

from jetlens.search import peak, shapes
from jetlens.search.bins import STEP, Bins, describable
from jetlens.search.likelihood import Model, fit
from jetlens.search.limits.workspace import workspace
from jetlens.search.peak import Spectrum

EDGES, WIDE = np.linspace(-1, 1, 17), np.linspace(-2.5, 2.5, 41)
PLACES = shapes.centres_of(EDGES)
BEFORE = 7000 * np.exp(-0.6 * PLACES)
PEAK = np.diff(norm.cdf(EDGES, 0, 0.25))


def peaks_of(width):
    places = peak.places_of_peaks(width)
    return places, np.full(len(places), width)


def find_peak(spectrum, width):
    return peak.find_peak(spectrum, *peaks_of(width))


def significance(counts, efficiency=0.01, seen=0.0, **options):
    spectrum = Spectrum.cut(EDGES, counts, BEFORE, peak.allowed_bend(efficiency, seen), 1, **options)
    return find_peak(spectrum, 0.25).significance


@pytest.mark.parametrize(("on", "off"), [(160, 80), (12, 1), (30_000, 29_000)])
def test_a_flat_background_and_a_box_give_li_and_mas_significance(on, off):
    flat, counts = Model(np.ones(2), np.empty((2, 0))), np.array([on, off])
    exact = 2 * (on * np.log(2 * on / (on + off)) + off * np.log(2 * off / (on + off)))
    best = fit(flat, counts, np.array([1.0, 0.0]))
    assert fit(flat, counts).deviance - best.deviance == pytest.approx(exact, abs=2e-3)
    assert best.strength == pytest.approx(on - off, rel=0.01)


def test_many_events_give_the_significance_of_generalised_least_squares():
    model = Spectrum.cut(EDGES, BEFORE, 100 * BEFORE, 0.02, 1).model
    background, signal = 10 * BEFORE, 4000 * PEAK
    covariance = np.diag(background) + np.outer(background, background) * (
        model.shapes @ model.shapes.T + 100
    )
    exact = signal @ np.linalg.solve(covariance, signal)
    assert fit(model, background + signal).deviance == pytest.approx(exact, rel=0.03)


def test_the_bends_have_the_stated_curvature_over_any_range():
    for edges in (np.linspace(-1, 1, 41), np.linspace(-2.5, 2.5, 101)):
        near = np.abs(shapes.centres_of(edges)) < 0.2
        curvatures = np.polyfit(shapes.centres_of(edges)[near], shapes.bends(edges)[near], 2)[0]
        assert np.linalg.norm(curvatures) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("efficiency", "signal"), [(0.001, 40), (0.1, 1500)])
def test_pyhf_gives_the_same_significance_from_the_workspace(efficiency, signal):
    counts = np.random.default_rng(0).poisson(efficiency * BEFORE * np.exp(0.3 * PLACES) + signal * PEAK)
    model = Spectrum.cut(EDGES, counts, BEFORE, 0.2, 1).model
    best = fit(model, counts, signal * PEAK)
    theirs, data = in_pyhf(workspace(best, counts, signal * PEAK, 0.0, 2.0))
    p_value = pyhf.infer.hypotest(0, data, theirs, test_stat="q0")
    assert np.sqrt(fit(model, counts).deviance - best.deviance) == pytest.approx(norm.isf(p_value), abs=0.02)


@pytest.mark.parametrize("efficiency", [0.0003, 0.1])
def test_backgrounds_that_bend_as_the_model_allows_give_normal_significances(efficiency):
    rng, values, modes = np.random.default_rng(0), [], shapes.bends(EDGES)
    for _ in range(200):
        counts = rng.poisson(efficiency * BEFORE * np.exp(0.15 * modes @ rng.normal(size=modes.shape[1])))
        values.append(find_peak(Spectrum.cut(EDGES, counts, BEFORE, 0.15, 1), 0.5).significance)
    assert kstest(values, "norm").pvalue > 0.01


def test_a_trained_cut_counts_as_half_as_many_events():
    counts = 0.001 * BEFORE + 80 * PEAK
    assert significance(counts, trained=True) == pytest.approx(significance(counts / 2))
    assert significance(counts) > 1.25 * significance(counts / 2) > 4


@pytest.mark.parametrize(
    "rate",
    [np.exp(-0.3 * PLACES**2), np.exp(-0.8 * PLACES**2), 1 + 0.4 * (PLACES > -0.5), expit(4 * PLACES + 3)],
    ids=["bend", "strong bend", "step", "levels off"],
)
def test_a_pass_rate_that_a_line_takes_for_a_discovery_is_none(rate):
    counts = 0.1 * BEFORE * rate
    seen = peak.seen_bend(EDGES, 0.9 * counts, BEFORE, 0.25)
    assert peak.counting_significance(EDGES, counts, BEFORE, 1, *peaks_of(0.25)) > 5
    assert significance(counts, 0.1, seen) < 2.5


def test_a_signal_among_the_control_events_is_no_bend():
    assert peak.seen_bend(EDGES, 0.09 * BEFORE + 5000 * PEAK, BEFORE, 0.25) == 0
    seen = peak.seen_bend(EDGES, 0.09 * BEFORE * np.exp(-0.25 * PLACES**2), BEFORE, 0.25)
    assert np.hypot(seen, 0.08) == pytest.approx(0.25, abs=0.01)  # Every cut allows for that much anyway.


@pytest.mark.parametrize("middle", [-0.7, -0.3, 0.1])
def test_a_turn_on_through_the_window_is_no_peak(middle):
    counts = np.random.default_rng(0).poisson(BEFORE * ndtr((PLACES - middle) / 0.3))
    bins = describable(Bins((-0.5, 0.5), EDGES, EDGES), counts, 1)
    assert bins.inside or find_peak(Spectrum.uncut(EDGES, counts, 1), 0.25).significance < 2.5


def test_a_peak_is_found_where_it_is_with_its_size_and_best_at_its_own_width():
    edges = np.linspace(-1, 1, 65)
    before = 2000 * np.exp(-0.6 * shapes.centres_of(edges))
    counts = 0.01 * before + 200 * np.diff(norm.cdf(edges, 0.25, 0.0625))
    own, broad = (find_peak(Spectrum.cut(edges, counts, before, 0.2, 1), width) for width in (0.0625, 0.25))
    assert (own.place, own.signal.sum()) == pytest.approx((0.25, 200), rel=0.01)
    assert own.significance > 1.5 * broad.significance


def test_sidebands_that_scatter_too_much_weaken_the_significance():
    counts = 0.01 * BEFORE + 400 * PEAK
    ragged = counts * np.where(np.abs(PLACES) > 0.5, 1 + 0.5 * (-1) ** np.arange(16), 1)
    assert significance(ragged) < 0.7 * significance(counts)


def test_a_background_from_empty_sidebands_is_no_surer_than_one_event_there():
    inside = np.abs(PLACES) < 0.5
    found = find_peak(Spectrum.cut(EDGES, np.rint(40 * PEAK) * inside, BEFORE, 0.2, 1), 0.25)
    assert found.fit.background.sum() < 0.1
    assert found.error == pytest.approx(BEFORE[inside].sum() / BEFORE[~inside].sum())


def test_empty_sidebands_and_no_events_at_all_give_finite_answers():
    assert 1 < significance(2 * (np.abs(PLACES) < 0.5), 0.001) < 6
    assert abs(significance(np.zeros(16), 0.001)) < 0.5


@pytest.mark.parametrize(
    ("change", "span", "inside"),
    [
        (lambda x: np.ones(len(x)), (-2.5, 2.5), None),
        (lambda x: 1 + 0.3 * np.exp(-8 * x**2), (-2.5, 2.5), None),
        (lambda x: np.where(x < -1.3, 0.05, 1), (-1.125, 2.5), None),
        (lambda x: np.where(x > 1.5, 1.3, 1), (-2.5, 1.375), None),
        (lambda x: 1 + 0.5 * np.exp(-32 * (x - 1.75) ** 2), (-2.5, 1.375), None),
        (lambda x: np.where(x < 0.125, 0.7, 1), None, STEP),
    ],
    ids=["smooth", "signal", "skim", "slices", "other peak", "step inside"],
)
def test_the_range_stops_short_of_a_break_but_not_of_a_signal(change, span, inside):
    places = shapes.centres_of(WIDE)
    counts = np.random.default_rng(0).poisson(7000 * np.exp(-0.6 * places) * change(places))
    found = describable(Bins((-0.5, 0.5), WIDE, WIDE), counts, 1)
    assert (found.inside and found.inside.kind) == inside
    if span:
        assert found.edges[[0, -1]] == pytest.approx(span, abs=0.13)
