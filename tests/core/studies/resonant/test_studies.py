import json
from dataclasses import replace

import numpy as np
import pytest
from resonances import dijet_table

from jetlens import JetlensError
from jetlens.measures.excess import study as results
from jetlens.search.events import read_events
from jetlens.search.features import LHCO
from jetlens.studies import stored
from jetlens.studies.resonant import sample, signals
from jetlens.studies.resonant.plan import PARTS, Setup
from jetlens.studies.resonant.runs import Study, significance_improvement


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "events.parquet"
    dijet_table(6000, 1200).to_parquet(path)
    return path


def test_the_split_holds_out_its_test_events_and_injects_to_the_papers_significance(table):
    events = sample.load(table)
    split, inside = sample.Split.of(events, 3), sample.in_region(events)
    data = split.data(events, split.background)
    assert not set(data) & set(split.test)
    assert inside[split.test].all()
    background, signal = np.bincount(events.labels[data[inside[data]]])
    assert signal / np.sqrt(background) == pytest.approx(2.2, abs=0.02)


def test_with_a_test_sample_nothing_is_held_out_and_no_test_event_is_trained_on(table, tmp_path):
    events = sample.load(table)
    dijet_table(3000, 600, seed=1).to_parquet(tmp_path / "test.parquet")
    test = sample.load(tmp_path / "test.parquet")
    study, setup = Study(events, tmp_path, "quick", test), Setup("cwola_paper", 4, "rotated")
    both, split = study._split(setup, 0)
    data = both[split.data(both, split.background)]
    assert np.sum(data.labels == 0) == np.sum(study.events.labels == 0)
    assert np.isin(data.masses, events.masses).all()
    assert np.array_equal(both.masses[split.test], test.masses[sample.in_region(test)])
    # The noise of both samples is mixed by one matrix.
    ours, theirs = (np.corrcoef(each.features.iloc[:, 4:].T) for each in (data, both[split.test]))
    assert ours == pytest.approx(theirs, abs=0.1)
    assert study._path(setup, 0, "") != Study(events, tmp_path, "quick")._path(setup, 0, "")
    with pytest.raises(JetlensError, match="also in the sample that is trained on"):
        Study(events, tmp_path, "quick", events)


def test_the_variants_are_the_papers(table):
    events = sample.load(table)
    plain, shifted, rotated = (
        sample.with_noise(events, 4, 0, each).features for each in ("plain", "shifted", "rotated")
    )
    assert (shifted - plain).to_numpy() == pytest.approx(
        np.log(events.masses)[:, None] * [1, 1, 0, 0, 0, 0, 0, 0]
    )
    assert np.cov(plain.iloc[:, 4:].T) == pytest.approx(np.eye(4), abs=0.06)
    # The rotated noise is exactly a linear mixture of the plain noise, which keeps all four dimensions.
    mixing = np.linalg.lstsq(plain.iloc[:, 4:], rotated.iloc[:, 4:])[0]
    assert rotated.iloc[:, 4:].to_numpy() == pytest.approx(plain.iloc[:, 4:].to_numpy() @ mixing, abs=1e-9)
    assert np.linalg.matrix_rank(mixing) == 4
    assert np.abs(np.corrcoef(rotated.iloc[:, 4:].T) - np.eye(4)).max() > 0.3


def test_the_sic_of_known_rankings():
    is_signal = np.arange(11_000) >= 10_000
    scores = np.concatenate([np.linspace(0, 1, 10_000), np.linspace(0.9, 1, 1000)])
    found = significance_improvement(scores, is_signal)
    assert (found["sic_at_0.4"], found["background_at_0.4"]) == pytest.approx((2.0, 400), rel=0.01)
    assert significance_improvement(0 * scores, is_signal)["sic"] == pytest.approx(
        results.EFFICIENCIES**0.5, abs=0.01
    )
    assert np.isnan(significance_improvement(1.0 * is_signal, is_signal)["sic"][:-1]).all()


@pytest.mark.slow
def test_a_quick_study_draws_every_figure_and_resumes(run_cli, table, tmp_path):
    parts = [word for number in range(1, 8) for word in ("--part", f"fig{number}")]
    command = ["study", "resonant", "--sample", table, "--quick", "--seeds", 1, "-o", tmp_path]
    assert "still to do" in run_cli(*command, "--part", "fig1", "--minutes", 0)[1]
    assert run_cli(*command, "--part", "fig7")[0] == 0
    first = {path: path.stat().st_mtime_ns for path in (tmp_path / "fits").iterdir()}
    assert run_cli(*command, *parts)[0] == 0
    assert first and first == {path: path.stat().st_mtime_ns for path in first}
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == parts[1::2]
    curves = stored.read(tmp_path / "curves.json")["curves"]
    assert {Setup(c["method"], c["noise"], c["variant"]) for c in curves} == {
        s for p in parts[1::2] for s in PARTS[p]
    }
    moved = stored.read(tmp_path / "decorrelation.json")
    assert moved["after"]["distance_correlation"][0] < 0.2 < 0.6 < moved["before"]["distance_correlation"][0]


def test_fits_of_another_sample_are_not_reused(table, tmp_path):
    events = sample.load(table)
    Study(events, tmp_path, "quick").run(["idealised"], seeds=1)
    assert len(Study(events, tmp_path, "quick").summary()["curves"]) == 6
    assert Study(events[np.arange(1, len(events))], tmp_path, "quick").summary()["curves"] == []


def test_trees_tuned_with_no_noise_keep_their_settings_when_it_is_added(table, tmp_path):
    study = Study(sample.load(table), tmp_path, "quick")
    study.effort = replace(study.effort, tuning={"tuning_trials": 8, "tuning_folds": 2})
    for method in ("cwola_tuned", "cwola_retuned"):
        study.scores(Setup(method, 16), 0)
    clean, noisy, retuned = (curve["tuned"] for curve in study.summary()["curves"])
    assert clean == noisy != retuned


def test_background_trials_are_summarised(run_cli, table, tmp_path):
    status, text, _ = run_cli("study", "resonant-trials", "--sample", table, "--trials", 2, "-o", tmp_path)
    found = stored.read(tmp_path / "trials-cwola.json")
    assert (status, sum(found["whole"]["windows"][0]["cuts"][0]["counts"])) == (0, 6000)
    assert len(set(found["shuffled"][0]["significances"])) == 2
    assert "2 disjoint" in text


@pytest.mark.slow
def test_the_dependences_and_the_toys_are_summarised(run_cli, table, tmp_path):
    options = ["--sample", table, "-o", tmp_path]
    assert run_cli("study", "resonant-dependences", *options, "--only", "Logarithm", "--signal", 300)[0] == 0
    (row,) = stored.read(tmp_path / "dependences.json")["dependences"]
    assert row["background"]["global"] < 3 < row["signal"]["global"]
    assert row["kept"]["global"] is None
    assert "Choose from none, shift" in run_cli("study", "resonant-dependences", *options, "--only", "x")[2]
    assert "of 2." in run_cli("study", "resonant-toys", *options, "--hunts", 2, "--toys", 1)[1]
    assert set(stored.read(tmp_path / "toys.json")["p_values"]) <= {0.5, 1.0}


def test_a_signal_of_the_suite_is_tested_on_events_that_were_not_trained_on():
    data, template, test, is_signal = signals.case(signals.SIGNALS["diffuse-8"], 16, 0)
    assert (len(data) - len(template)) / len(template) ** 0.5 == pytest.approx(5, abs=0.01)
    rows = np.vstack([data, template, test])
    assert len(np.unique(rows[:, -2:].copy().view(np.uint64))) == len(rows)
    assert test[is_signal, 4:].mean(axis=0) == pytest.approx([0.9] * 8 + [0] * 8, abs=0.06)


def test_the_agreement_table_sees_a_shifted_feature(run_cli, table, tmp_path):
    other = dijet_table(6000, 1200)
    other.assign(delta_m=other.delta_m + 40 * ~other.is_signal).to_parquet(tmp_path / "other.parquet")
    arguments = [tmp_path / "other.parquet", "--sample", table, "-o", tmp_path / "ks.json"]
    assert "over the limit" in run_cli("study", "dijet-agreement", *arguments)[1]
    classes = stored.read(tmp_path / "ks.json")["classes"]
    assert classes["background"]["ks"]["delta_m"] == pytest.approx(0.383, abs=0.03)  # 2 Phi(1/2) - 1
    assert classes["signal"]["ks"]["delta_m"] == classes["background"]["ks"]["m_light"] == 0


def test_the_compact_table_keeps_five_digits(run_cli, table, tmp_path):
    assert run_cli("study", "dijet-table", table, "-o", tmp_path / "small.parquet")[0] == 0
    whole, small = read_events(table), read_events(tmp_path / "small.parquet")
    assert np.allclose(small.features, whole.features, rtol=2e-5, atol=0)
    assert np.array_equal(small.ids, whole.ids) and np.array_equal(small.labels, whole.labels)


def test_unlabelled_samples_and_newer_results_are_refused(tmp_path):
    dijet_table(500, 0)[["mjj", *LHCO]].to_parquet(tmp_path / "data.parquet")
    with pytest.raises(JetlensError, match="jetlens hunt"):
        sample.load(tmp_path / "data.parquet")
    (tmp_path / "curves.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(JetlensError, match="newer jetlens"):
        stored.read(tmp_path / "curves.json")
