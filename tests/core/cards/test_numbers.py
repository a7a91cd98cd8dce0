"""What a card measures, against the public functions and sums by hand."""

import numpy as np
import pandas as pd
import pytest
from synthetic import from_table

import jetlens as jl
from jetlens.cards import probes as probes_module
from jetlens.cards import wording
from jetlens.cards.results import Results
from jetlens.cards.subsets import stratified
from jetlens.cards.trainings import difference, mean_efficiency
from jetlens.evaluation.pulls import standard_errors
from jetlens.scoring.scores import store_scores

MASSES = ["mass", "softdrop_mass"]


def card(*arguments, **options):
    return jl.card(*arguments, **{"variations": False} | options)


def flat_of(probes, scores):
    jets = probes.to_pandas()
    return jl.decorrelate(
        scores, jets[MASSES], probes.labels == 0, jets["weight"], events=probes.store.events()
    )


def by_hand(probes, scores, samples, rate):
    """The cut is the weighted quantile of the QCD, and every kind counts the same."""
    jets = probes.to_pandas().assign(score=np.asarray(scores))
    qcd = jets[jets["sample"] == "QCD"].sort_values("score", ascending=False)
    threshold = qcd["score"][qcd["weight"].cumsum() >= rate * qcd["weight"].sum()].iloc[0]
    signal = jets[jets["sample"].isin(samples)]
    kept = (signal["weight"] * (signal["score"] > threshold)).groupby(signal["kind"]).sum()
    return kept / signal["weight"].groupby(signal["kind"]).sum()


def test_each_group_has_its_own_breadth_gain_and_count(probes):
    made, raw = card("autoencoder"), probes.column("score_autoencoder")
    for group, samples in (("hadronic", ["2p", "4p"]), ("leptonic", ["photons"])):
        for rate in (0.1, 0.01):
            for flat, scores in ((True, flat_of(probes, raw)), (False, raw)):
                found, expected = made.breadth(group, rate, flat=flat), by_hand(probes, scores, samples, rate)
                assert found.value == pytest.approx(expected.mean())
                assert found.gain == pytest.approx(expected.mean() / rate**0.5)
                assert found.kinds_gaining == (expected / rate**0.5 > 2).sum()
    results = made.results
    assert results["breadth"]["detector"]["flat"]["value"] == made.breadth("hadronic", 0.01).value
    assert (results["standard"], results["probes"]["name"], results["probes"]["version"]) == (
        True,
        "probes",
        7,
    )
    assert list(results["detectors"][0]["sculpting"]) == results["flat_in"] == MASSES
    for asked, cause in ((("dark", 0.01), "no group 'dark'"), (("hadronic", 0.05), "not 0.05")):
        with pytest.raises(jl.JetlensError, match=cause):
            made.breadth(*asked)


def test_the_best_plain_cut_is_the_best_of_every_observable_in_either_direction(probes):
    made = card("autoencoder")
    cuts = {(each["keeps"], each["observable"]): each["breadth"] for each in made.results["observables"]}
    assert len(cuts) == 2 * len(jl.observables(probes.jets([0])).columns)
    expected = by_hand(probes, 1 - flat_of(probes, probes.column("tau21")), ["2p", "4p"], 0.01).mean()
    assert cuts["low", "tau21"]["hadronic"] == pytest.approx(expected)
    for group in ("hadronic", "leptonic"):
        best = np.nanmax([each[group] for each in cuts.values()])
        assert made.breadth(group, detector="best_cut").value == pytest.approx(best)


def test_only_shipped_detectors_that_saw_no_signal_are_the_best_without_it(probes, tmp_path):
    copied = probes.copy(tmp_path / "copy")
    copied.add_scores(probes.labels.astype(float), "wide")
    for name in ("isolation_forest", "xgboost"):
        copied.score(name)
    results = card("autoencoder", atlas=copied).results
    assert results["standard"]
    assert "reference" not in results["references"]
    assert results["references"]["best_unsupervised"]["hadronic"]["name"] == "isolation_forest"


def test_a_published_detector_is_credited_never_negated_and_competes_if_it_saw_no_signal(probes, tmp_path):
    copied, noise = probes.copy(tmp_path / "copy"), np.random.default_rng(0).normal(size=len(probes))
    for name, shift, supervised in (("theirs", 1, False), ("tagger", 3, True)):
        origin = {"credit": f"{name} of the Other Collaboration", "supervised": supervised}
        store_scores(copied.store, {name: noise + shift * probes.labels}, origin, False)
    results = card("tagger", atlas=copied).results
    assert results["references"]["best_unsupervised"]["hadronic"]["name"] == "theirs"
    assert "Other Collaboration" in wording.origin(Results.model_validate(results).detectors[0])[0]
    with pytest.raises(jl.JetlensError, match="would negate tagger too"):
        card({"mine": noise, "tagger": "tagger"}, atlas=copied, lower_is_anomalous=True)


def test_a_constant_score_gets_what_a_random_one_does(probes):
    made = card(scores=np.ones(len(probes)))
    assert [made.breadth("hadronic", rate, flat=False).value for rate in (0.1, 0.01)] == pytest.approx(
        [0.1, 0.01]
    )
    low, high = made.breadth("hadronic", 0.1).interval
    assert low - 0.02 < 0.1 < high + 0.02
    assert "pass in proportion" in str(made)


def test_no_number_rests_on_too_few_jets(probes):
    tight = card("autoencoder").breadth("hadronic", 0.001)
    assert np.isnan([tight.value, tight.error, tight.gain]).all()
    assert "tightest cut" in tight.reason
    for rate in (1e-4, 0.003):  # no score could set the first, and this one cannot set the second
        with pytest.raises(jl.JetlensError, match="tightest cut that this sample supports"):
            card("autoencoder", background_efficiency=rate)
    small = card("autoencoder", probes="probes-500")
    assert (small.results["probes"]["name"], small.results["background_efficiency"]) == ("probes-500", 0.1)
    assert np.isnan(small.breadth("hadronic", 0.01).value)
    assert "The headline is at 10%" in str(small)


def test_every_route_gives_one_card_and_leaves_the_probes_alone(probes, shipped, tmp_path):
    def contents():
        return {
            path: path.read_bytes()
            for path in shipped.rglob("*")
            if path.is_file() and "index" not in path.parent.name
        }

    before, scores = contents(), probes.column("tau21")
    pd.DataFrame({"event": np.arange(len(probes)), "score": -scores})[::-1].to_parquet(
        tmp_path / "mine.parquet"
    )
    copied = probes.copy(tmp_path / "copy")
    copied.add_scores(scores, "ratio")
    cards = [
        card(scores=tmp_path / "mine.parquet"),
        card(lambda jets: jets["tau21"], lower_is_anomalous=True),
        card("ratio", atlas=copied, lower_is_anomalous=True),
    ]
    assert [each.breadth().value for each in cards] == pytest.approx([cards[0].breadth().value] * 3)
    assert cards[0].results["name"] == "mine"
    assert contents() == before


def test_other_jets_kinds_and_groups_are_called_out(probes, tmp_path):
    table = probes.to_pandas().drop(columns="kind")[:-100]
    own = from_table(table, tmp_path / "own", {"euclidean": ("euclidean_x", "euclidean_y")})
    made = card("autoencoder", atlas=own, kinds="sample", groups={"even": "?p"}, variations=True)
    assert not made.results["standard"]
    assert made.results["groups"] == {"even": ["2p", "4p"]}
    assert made.breadth("even").kinds == 2
    for words in (
        "not the standard probes",
        "not the standard breadth",
        "cannot be told apart",
        "No variations",
    ):
        assert words in str(made)
    made.save(tmp_path / "own.svg")


def test_efficiency_against_the_truth_and_any_column(probes):
    jets = probes.to_pandas()
    made = card("autoencoder", versus="eta")
    versus, threshold = made.results["detectors"][0]["versus"], made.breadth(flat=False).threshold
    assert list(versus) == ["truth_mass", "truth_prongs", "eta"]
    for found in versus["truth_prongs"]["hadronic"]:
        chosen = jets[jets["truth_prongs"] == found["centre"]]
        expected = np.average(chosen["score_autoencoder"] > threshold, weights=chosen["weight"])
        assert (found["jets"], found["raw"]["value"]) == (len(chosen), pytest.approx(expected))
    assert sum(each["jets"] for each in versus["eta"]["leptonic"]) == (jets["sample"] == "photons").sum()


def test_a_cut_on_the_signal_leaves_the_background_whole(probes):
    made = card("autoencoder", signal_where="truth_prongs==4")
    expected = by_hand(probes, probes.column("score_autoencoder"), ["4p"], 0.01).mean()
    assert made.breadth(flat=False).value == pytest.approx(expected)
    assert (made.results["groups"], made.results["standard"]) == ({"hadronic": ["4p"]}, False)


def test_a_card_says_which_variables_were_filled_in(probes, tmp_path):
    copied = probes.copy(tmp_path / "copy")
    origin = {"origin": "network", "filled": {"pfcand_quality": "constant 5"}}
    store_scores(copied.store, {"tagger": probes.column("tau21")}, origin, False)
    assert "Filled in for tagger: pfcand_quality (constant 5)." in str(card("tagger", atlas=copied))


def test_a_cut_on_the_groomed_mass_shows_in_its_sculpting_and_not_in_its_breadth(probes):
    made = card(lambda jets: jets["softdrop_mass"], background_efficiency=0.1)
    divergence = made.results["detectors"][0]["sculpting"]["softdrop_mass"]["divergence"]
    assert divergence["raw"] > 0.5 > 0.05 > divergence["flat"]
    assert made.breadth().value < 0.2 < 0.5 < made.breadth(flat=False).value


def test_trainings_are_averaged_and_their_spread_decides_a_comparison(probes):
    rng, signal = np.random.default_rng(0), probes.labels == 1
    seeds = [shift * signal + rng.normal(size=len(probes)) for shift in (1.0, 2.0, 3.0)]
    rival = 0.5 * signal + rng.normal(size=len(probes))
    made = card({"method": seeds, "lucky": seeds[2], "rival": rival}, background_efficiency=0.1)
    each = [by_hand(probes, scores, ["2p", "4p"], 0.1).mean() for scores in seeds]
    found = made.breadth(flat=False)
    assert (found.value, found.spread) == pytest.approx((np.mean(each), np.std(each, ddof=1)))
    assert found.error > found.spread / 3**0.5
    verdicts = {(one["first"], one["second"]): one["verdict"] for one in made.results["comparisons"]}
    assert verdicts["lucky", "rival"].startswith("Of these two models, lucky is ahead of rival")
    assert (
        "3 trainings of method and this one model of rival cannot be told apart"
        in verdicts["method", "rival"]
    )


@pytest.mark.parametrize("count", [2, 5])
def test_the_intervals_of_a_few_trainings_cover_their_method(count):
    rng, hits, ties, jets = np.random.default_rng(count), 0, 0, 0.005
    reach = standard_errors(0.95) * jets
    for _ in range(600):
        first, second = 0.3 + rng.normal(0, jets, (2, 1)) + rng.normal(0, 0.02, (2, count))
        low, high = mean_efficiency(first, jets, (first.mean() - reach, first.mean() + reach)).interval
        hits += low <= 0.3 <= high
        low, high = difference(first, second, 2**0.5 * jets).interval
        ties += low <= 0 <= high
    assert min(hits, ties) >= 0.935 * 600


def test_variations_move_a_detector_as_they_must(probes):
    changes = {"none": {}, "scale": {"energy_scale": 1.02}}
    made = jl.card(lambda jets: jets["pt"], variations=changes, background_efficiency=0.1, flat="eta")
    same, scaled = made.results["detectors"][0]["variations"]
    assert same["background_efficiency"]["value"] == pytest.approx(0.1)
    assert same["breadth"]["value"] == pytest.approx(made.breadth().value)
    qcd = probes.to_pandas().query("sample == 'QCD'")
    expected = np.average(1.02 * qcd["pt"] > made.breadth(flat=False).threshold, weights=qcd["weight"])
    assert scaled["background_efficiency"]["value"] == pytest.approx(expected, abs=0.015)
    assert expected > 0.15


def test_a_detector_that_cannot_see_changed_jets_is_not_called_robust(probes):
    stored = probes.column("score_autoencoder")
    for detector, cause in (
        (lambda jets: jets["euclidean_x"], "euclidean_x"),
        (lambda jets: stored[jets.index], "other scores"),
        (stored, "computed elsewhere"),
    ):
        found = jl.card(detector).results["detectors"][0]
        assert (found["variations"], cause in found["why_no_variations"]) == ([], True)


def test_a_quick_card_scores_a_fixed_part_and_keeps_every_kind(probes, monkeypatch):
    monkeypatch.setattr(probes_module, "_QUICK", (1_000, 700))
    seen = []

    def detector(jets):
        seen.append(jets.index)
        return jets["score_autoencoder"]

    quick, again = (jl.card(detector, quick=True, background_efficiency=0.1) for _ in range(2))
    whole = card("autoencoder", background_efficiency=0.1)
    assert len(seen) == 2
    assert seen[0].equals(seen[1])
    assert 1_700 <= len(seen[0]) < 1_850
    assert (quick.results["quick"], quick.breadth().value) == (True, again.breadth().value)
    part, full = quick.breadth(flat=False), whole.breadth(flat=False)
    assert part.kinds == full.kinds
    assert part.error > full.error
    assert part.interval[0] < full.value < part.interval[1]


def test_a_stratified_part_stands_for_the_whole():
    rng = np.random.default_rng(0)
    strata, weights = rng.choice(4, 20_000, p=[0.9, 0.09, 0.009, 0.001]), rng.lognormal(0, 1, 20_000)
    taken, chances = stratified(strata, weights, 1_000)
    assert len(taken) == pytest.approx(1_000, abs=4)
    assert np.bincount(strata[taken])[2:].tolist() == np.bincount(strata)[2:].tolist()
    np.testing.assert_allclose(
        np.bincount(strata[taken], weights[taken] / chances), np.bincount(strata, weights)
    )


def test_what_cannot_give_a_card_is_refused_before_the_detector_runs(probes):
    def never(jets):
        raise AssertionError

    for detector, settings, cause in (
        (never, {"background_efficiency": 10}, "between 0 and 1"),
        (never, {"flat": "mas"}, "mass"),
        (never, {"background": probes.jets(range(50))}, "at least 200"),
        (never, {"probes": "probes-900"}, "probes-500"),
        (never, {"probes": "probes", "atlas": probes}, "either"),
        (never, {"groups": {"tops": "3p"}}, "no signal sample"),
        (never, {"variations": {"odd": {"pileups": 1}}}, "must set some of"),
        (never, {"variations": {"odd": {"pileup": -1}}}, "pileup"),
        (never, {"versus": "sample"}, "sample"),
        (never, {"devise": "cpu"}, "no option"),
        ({"a": never, "b": "autoencodr"}, {}, "autoencoder"),
        (dict.fromkeys("abcde", never), {}, "1 to 4"),
        (["autoencoder"] * 2, {}, "same scores"),
    ):
        with pytest.raises(jl.JetlensError, match=cause):
            jl.card(detector, **settings)


@pytest.mark.parametrize("features", [None, "jets"])
def test_a_function_gets_no_truth(probes, features):
    def cheat(jets):
        return (jets.columns if features else jets)["truth_prongs"]

    with pytest.raises(jl.JetlensError, match="reads truth_prongs, which is truth"):
        card(cheat, features=features)


def test_a_card_of_a_detector_that_was_given_the_truth_is_not_standard(probes):
    made = card(lambda j: j["truth_prongs"] + 0.01 * j["tau21"], "x", features=["truth_prongs", "tau21"])
    assert not made.results["standard"]
    assert "x was given the truth (truth_prongs), which is not standard." in made.results["notes"]
    with pytest.raises(jl.JetlensError, match="cannot be ranked"):
        jl.Card.rank([made])


def test_a_card_says_that_a_function_of_the_masses_became_noise(probes):
    made = card(lambda jets: jets.columns["mass"], "heavy", features="jets")
    assert made.results["standard"]
    assert any("noise had to replace 100%" in note for note in made.results["notes"])
