"""The looks of a default hunt, the explanation of an excess, and its confirmation in held-back events."""

import numpy as np
import pandas as pd
import pytest
from resonances import WINDOW, dijet_table, hunt, toy
from scipy.stats import kstest, norm

import jetlens as jl
from jetlens.detectors import CWoLa
from jetlens.search.events import read_events
from jetlens.search.looks import priors, prongs
from jetlens.search.looks.importance import groups
from jetlens.search.looks.look import Data, Look
from jetlens.search.looks.templates import best_template
from jetlens.search.looks.window import bins_to_try, search_window
from jetlens.search.settings import Plan

REGION = (3300, 3700)


@pytest.fixture(scope="module")
def events():
    every = read_events("dijets-features")
    return every[(every.masses > 3100) & (every.masses < 3900)]


@pytest.fixture(scope="module")
def found(events):
    return jl.hunt(events.to_pandas(), REGION, inject=150, folds=2)


def by_template(prior, features, masses):
    data, plan = Data.of(features, masses), Plan()
    choices, inputs = bins_to_try(masses, REGION, plan), data.features[priors.columns_of(prior)]
    template = best_template(prior, inputs, masses, choices[0], [0.01, 0.001], plan)
    return template, search_window(data, Look(prior, inputs, template=template), choices, plan).found


def test_the_prongs_find_a_w_prime_and_name_its_jets(found, events):
    window = found.best_window
    names = ["trees", "ensemble", "wide-ensemble", "prongs", "wide", "emd_radiation"]
    assert [look.name for look in window.looks] == names and window.look == "prongs"
    assert found.global_significance > 5 and not window.left_out
    words = window.best_look.description.replace(",", "").split()
    assert [float(word) for word in words if word.isdecimal()] == pytest.approx([500, 100], rel=0.12)
    assert window.best_look.description.count("two quarks") == 2
    assert (events.labels[found.scores > 1 - found.best.efficiency] == 1).mean() > 0.7
    assert next(iter(window.shuffled)) in ("jet masses", "N-subjettiness")


def test_the_global_p_value_pays_for_every_look_template_cut_and_peak(found):
    look = found.best_window.best_look
    guesses = 1 + 6 + 5 * 35  # an ordinary jet, six decays, and five of them at each mass
    assert look.choices == guesses * (guesses + 1) // 2 - 1
    assert found.n_tests == 6 * look.choices * len(found.best_window.cuts) * 6
    assert norm.sf(found.global_significance) == pytest.approx(
        found.n_tests * norm.sf(look.significance), rel=1e-3
    )


def test_a_hunt_with_looks_is_saved_and_drawn(found, tmp_path):
    found.save(tmp_path / "hunt.json")
    assert jl.Hunt.open(tmp_path / "hunt.json") == found and len(found.plot()) == 3


@pytest.mark.slow
def test_real_background_gives_no_excess_in_any_look():
    found = jl.hunt("dijets-features", REGION, inject=0)
    assert found.global_significance < 2 and not found.best_window.shuffled
    assert all(look.significance is not None for look in found.best_window.looks)


def test_the_prongs_measure_the_masses_of_jets_that_they_never_saw(events):
    signal = events.features[events.labels == 1]
    for side, mass in (("heavy", 500), ("light", 100)):
        jets = signal.rename(columns={f"m_{side}": f"mass_{side}"}).rename(
            columns=lambda name, side=side: name.removesuffix(f"_{side}")
        )
        verdicts = prongs.verdicts(jets)
        assert np.exp(np.median(verdicts.log_mass)) == pytest.approx(mass, rel=0.05)
        assert list(prongs.DECAYS)[np.median(verdicts.odds, axis=0).argmax()] == "2p"


def test_a_template_that_moving_masses_sweep_through_is_refused(events):
    background = events[events.labels == 0]
    wave = 10 + 10 * np.sin(2.5 * (background.masses - 3500) / 400 + 1)
    moved = {
        name: background.features[name] + wave for name in ("softdrop_mass_heavy", "softdrop_mass_light")
    }
    assert not by_template("wide", background.features, background.masses)[1].refusals
    assert (
        "jet mass"
        in by_template("wide", background.features.assign(**moved), background.masses)[1].refusals[0]
    )


def test_a_feature_that_cannot_be_mended_is_left_out_and_named():
    X, m, _ = toy(8000, 200, relevant=2, noise=1)
    X[:, 2] += 1.0 * (np.abs(m - 3.5) < 0.15)  # which the sidebands cannot show
    found = hunt(X, m, CWoLa(n_folds=2), [WINDOW])
    assert found.best_window.left_out == ("2",) and found.best_window.importances[2] is None
    assert found.global_significance > 4


@pytest.mark.slow
def test_a_feature_whose_far_tail_follows_the_mass_still_finds_its_signal():
    X, m, _ = toy(30_000, 400, relevant=2)
    X[(X[:, 0] < -2.2) & (np.abs(m - 3.5) < 0.2), 0] = -2.2  # so the window lacks that tail
    window = hunt(X, m, CWoLa(n_folds=2), [WINDOW]).best_window
    assert window.best_cut.significance > 5 and not window.left_out
    assert "'0' was clipped" in window.notes[-1]


@pytest.mark.parametrize("taken", [0.0, 0.8])
def test_an_excess_beside_a_dip_is_refused(taken):
    rng = np.random.default_rng(0)
    m = toy(200_000, 0)[1]
    rate = 0.01 * (1 + 1.5 * (np.abs(m - 3.4) < 0.07) - taken * (np.abs(m - 3.6) < 0.07))
    table = pd.DataFrame({"mjj": m, "mine": rng.random(len(m)) + (rng.random(len(m)) < rate)})
    found = jl.hunt(table, WINDOW, score="mine", remove_dependence=False)
    assert "dips below" in found.refusals[0] if taken else found.global_significance > 3


def test_shuffling_names_the_features_that_an_excess_needs():
    X, m, _ = toy(8000, 200, relevant=1, noise=2, shift=3)
    table = pd.DataFrame({"mjj": m, "telling": X[:, 0], "twin": X[:, 0] + 0.1 * X[:, 1], "noise": X[:, 2]})
    window = jl.hunt(table, WINDOW, folds=2).best_window
    assert list(window.shuffled) == ["telling, twin", "noise"]
    assert window.shuffled["telling, twin"] < 2 and window.shuffled["noise"] > 0.8 * window.unshuffled > 4


def test_made_features_are_grouped_by_name(events):
    found = groups(events.features.assign(mine=1.0))
    assert sum(map(len, found.values())) == 128 and found["mine"] == ["mine"]
    assert {"m_light", "delta_m", "softdrop_mass_heavy"} <= set(found["jet masses"])


def test_held_back_events_confirm_a_signal_and_have_no_part_in_finding_it():
    table = dijet_table(8000, 500)
    first = jl.hunt(table, REGION, hold_back=0.4, folds=2)
    held = np.isnan(first.scores) & table["mjj"].between(
        first.windows[0].edges[0], first.windows[0].edges[-1]
    )
    assert first.confirmation.events == pytest.approx(0.4 * len(table), rel=0.05) == len(table) - first.events
    assert first.confirmation.significance > 4
    assert (first.confirmation.cut.efficiency, first.confirmation.cut.peak) == (
        first.best.efficiency,
        first.best_cut.peak,
    )

    table.loc[held, "mjj"] = np.random.default_rng(1).permutation(table.loc[held, "mjj"])
    second = jl.hunt(table, REGION, hold_back=0.4, folds=2)
    assert second.best == first.best and second.confirmation.significance < 2.5


def test_a_chance_excess_is_not_confirmed():
    values = []
    for seed in range(40):
        X, m, _ = toy(3000, 0, seed, relevant=1)
        found = jl.hunt({"mjj": m, "mine": X[:, 0]}, WINDOW, score="mine", cuts=[0.1], hold_back=0.5)
        values.append(found.confirmation.significance)
    assert kstest(values, "norm").pvalue > 0.01


@pytest.mark.parametrize("share", [-0.1, 1, float("nan"), "half"])
def test_the_share_to_hold_back_is_checked(share):
    with pytest.raises(jl.JetlensError, match="share to hold back"):
        jl.hunt("dijets", REGION, hold_back=share)


@pytest.mark.slow
def test_workers_and_dask_give_the_same_scan_and_toys():
    from distributed import Client

    options = {"scan": 200, "toys": 2, "folds": 2, "cuts": [0.05]}
    table = dijet_table(4000, 100)
    here = jl.hunt(table, **options)
    with Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        elsewhere = [jl.hunt(table, workers=2, **options), jl.hunt(table, scheduler=client, **options)]
    for each in elsewhere:
        assert each == here and np.array_equal(each.scores, here.scores, equal_nan=True)
