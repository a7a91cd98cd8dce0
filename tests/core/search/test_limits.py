import json
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from brute_force import atlas_of
from dijet_jets import jet_table
from resonances import WINDOW, dijet_table, toy
from scipy.stats import norm

import jetlens as jl
from jetlens.atlas.limits import InjectionScan
from jetlens.search.limits import exclusion, injection

EVENTS, SHIFT = 40_000, 3.0


def fixed_score(shift=SHIFT, true=0):
    """The first four arguments of a scan whose score is a unit Gaussian, shifted for the signal."""
    options = {"relevant": 1, "shift": shift, "width": 1.0}
    return *toy(EVENTS, true, **options)[:2], *toy(0, 3000, seed=1, **options)[:2]


def scanned(events, folder, **options):
    options = {"detector": None, "sizes": [30, 120], "repeats": 1, "remove_dependence": False} | options
    return jl.injection_scan(*events, options.pop("window", WINDOW), folder, **options)


@pytest.fixture
def no_fits(monkeypatch):
    """For the tests that do not look at the limits."""
    monkeypatch.setattr(exclusion.cls, "upper_limits", lambda *_: np.ones(6))
    monkeypatch.setattr("jetlens.atlas.limits._draw", lambda _, path: path.touch())


def test_a_fixed_score_gives_the_limit_of_a_counting_experiment(tmp_path):
    X, m, signal_X, signal_m = fixed_score()
    # All of the signal passes, and lies in one bin, so that the others fix the background.
    signal_X[:], signal_m[:] = 10, 3.52
    signal_X += np.random.default_rng(0).random(signal_X.shape)
    options = {"sizes": [25, 200], "cut": 0.1, "luminosity": 100, "acceptance": 0.5}
    scan = scanned((X, m, signal_X, signal_m), tmp_path, **options)
    # A tenth of the signal would pass a random cut, and is taken for background. The fit's error adds little.
    limit = norm.isf(0.025) * np.sqrt(0.1 * np.sum((m > 3.5) & (m < 3.55))) / 0.9
    assert limit < scan.limits["expected"] < 1.2 * limit
    assert list(scan.table["efficiency"]) == [1, 1]
    assert scan.cross_sections["expected"] == scan.limits["expected"] / 50
    stored = json.loads((tmp_path / "limits.json").read_text(encoding="utf-8"))
    assert stored["limits"]["expected"] == pytest.approx(scan.limits["expected"], rel=1e-5)
    assert (tmp_path / "limits.pdf").read_bytes().startswith(b"%PDF")


def test_a_random_score_excludes_nothing_though_half_the_signal_passes(tmp_path):
    scan = scanned(fixed_score(shift=0), tmp_path, sizes=[1000, 2000], cut=0.5)
    np.testing.assert_allclose(scan.table["efficiency"], 0.5, atol=0.04)
    assert set(scan.limits.values()) == {None} and scan.workspace is None
    assert "Add larger sizes" in scan.reasons["observed"]
    assert not (tmp_path / "workspace.json").exists()


def test_the_injected_events_never_count_as_data(tmp_path, no_fits):
    X, m, signal_X, signal_m = fixed_score()
    signal_m[::2] += 5  # beyond the data
    scan = scanned((X, m, signal_X, signal_m), tmp_path, sizes=[1000, 3000])
    passing = np.sort(X[:, 0])[-EVENTS // 100]
    hunt = json.loads((tmp_path / "hunts" / "3000-0.json").read_text(encoding="utf-8"))
    assert hunt["edges"][-1] <= 3.9 and sum(hunt["before"]) == EVENTS
    assert sum(hunt["cuts"][1]["counts"]) == EVENTS // 100
    inside = (signal_m > WINDOW[0]) & (signal_m < WINDOW[1])
    assert scan.table["efficiency"][3000] == np.mean(inside & (signal_X[:, 0] >= passing))
    assert scan.table["significance"][1000] > 5


def test_data_that_fail_the_hunts_checks_get_no_limit_and_no_scan(tmp_path):
    X, m, *signal = fixed_score()
    scan = scanned((X - 8 * (m[:, None] - 3.5) ** 2, m, *signal), tmp_path)
    assert scan.significance is None and set(scan.limits.values()) == {None}
    assert "fails its checks" in scan.reasons["expected"]
    assert [path.name for path in (tmp_path / "hunts").iterdir()] == ["0-0.json"]
    with pytest.raises(jl.JetlensError, match="no scan to draw"):
        scan.figure()


def test_a_size_counts_by_its_median_repeat_and_a_failed_one_excludes_nothing():
    def repeat(size, excluded):
        hunt, cut = (
            {"size": size, "significance": excluded and 1000 / excluded, "inside": [1]},
            {"signal": [5]},
        )
        if excluded is None:
            return exclusion.Exclusion(hunt, cut, ["failed"])
        return exclusion.Exclusion(hunt, cut, [], None, np.full(6, float(excluded)))

    found = {10: [100, 500, 200], 20: [100, None, 250], 30: [None, 100, None], 40: [100, 500]}
    table = exclusion.by_size([repeat(size, each) for size in found for each in found[size]])
    np.testing.assert_equal(table["observed"].to_numpy(), [200, 250, np.nan, 500])
    np.testing.assert_equal(table["significance"].to_numpy(), [5, 4, np.nan, 2])
    assert list(table["failed"]) == [0, 1, 2, 0]


def test_an_interrupted_scan_resumes_and_another_scan_is_kept_out(tmp_path, monkeypatch, no_fits):
    events, ran, hunt_at = fixed_score(), [], injection.hunt_at
    monkeypatch.setattr(injection, "hunt_at", lambda job, point: ran.append(point) or hunt_at(job, point))

    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scanned(events, tmp_path, on_progress=interrupt)
    resumed = scanned(events, tmp_path)
    scanned(events, tmp_path, sizes=[30, 80, 120], cut=0.1, signal_uncertainty=0.2)
    assert ran == [(0, 0), (30, 0), (120, 0), (80, 0)]
    with pytest.raises(jl.JetlensError, match=r"differs in its data and seed\. .* --overwrite"):
        scanned(fixed_score(true=1), tmp_path, seed=1)
    assert (tmp_path / "limits.json").exists()
    pd.testing.assert_frame_equal(scanned(events, tmp_path, overwrite=True).table, resumed.table)
    assert len(ran) == 7


def test_a_second_scan_cannot_enter_a_running_scans_folder(tmp_path, no_fits):
    refusals = []

    def start_another(done, total):
        with pytest.raises(jl.JetlensError, match="Another process") as refusal:
            scanned(fixed_score(shift=1), tmp_path, overwrite=True)
        refusals.append(refusal)

    shared = scanned(fixed_score(), tmp_path, on_progress=start_another)
    assert refusals
    pd.testing.assert_frame_equal(shared.table, scanned(fixed_score(), tmp_path, overwrite=True).table)


def test_a_scan_by_the_older_statistic_is_given_back_as_that_and_never_resumed(tmp_path, no_fits):
    first = scanned(fixed_score(), tmp_path)
    for name in ("settings.json", "limits.json"):
        content = json.loads((tmp_path / name).read_text())
        (tmp_path / name).write_text(
            json.dumps({key: content[key] for key in content.keys() - {"statistic"}})
        )
    with pytest.warns(jl.JetlensWarning, match="older statistic"):
        again = scanned(fixed_score(), tmp_path)
    assert again.is_older and again.significance == pytest.approx(first.significance, rel=1e-5)
    with pytest.raises(jl.JetlensError, match="differs in its statistic"):
        scanned(fixed_score(), tmp_path, sizes=[30, 60, 120])
    assert not scanned(fixed_score(), tmp_path, overwrite=True).is_older


def test_a_hunt_that_was_copied_in_from_another_scan_is_refused(tmp_path, no_fits):
    scanned(fixed_score(), tmp_path / "mine")
    scanned(fixed_score(shift=1), tmp_path / "other")
    (tmp_path / "other/hunts/30-0.json").replace(tmp_path / "mine/hunts/30-0.json")
    with pytest.raises(jl.JetlensError, match="belongs to another scan"):
        scanned(fixed_score(), tmp_path / "mine")


def test_a_scan_records_what_repeats_it_and_opens_again(tmp_path, no_fits):
    first = scanned(fixed_score(), tmp_path / "first", seed=3, cut=0.1)
    opened = InjectionScan.open(tmp_path / "first")
    again = jl.injection_scan(*fixed_score(), folder=tmp_path / "again", **opened.settings)
    for each in (opened, again):
        pd.testing.assert_frame_equal(each.table, first.table, rtol=1e-5)
        assert (each.input_hash, each.signal_hash) == (first.input_hash, first.signal_hash)
    other = scanned(fixed_score(shift=2), tmp_path / "other")
    assert other.input_hash == first.input_hash and other.signal_hash != first.signal_hash
    assert opened.version == version("jetlens") and not opened.is_older


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [100]}, "two or more whole numbers"),
        ({"sizes": [0, 100]}, "two or more whole numbers"),
        ({"sizes": [10.5, 100]}, "two or more whole numbers"),
        ({"sizes": [100, 5000]}, "only 3,000"),
        ({"cut": 1}, "between 0 and 1"),
        ({"cut": 1e-4}, "looser cut"),
        ({"repeats": 0}, "repeats must be a whole number from 1"),
        ({"repeats": 10**18}, "repeats must be a whole number from 1"),
        ({"sizes": range(1, 2000)}, "at most 100 sizes"),
        ({"signal_uncertainty": 20}, "such as 0.2"),
        ({"acceptance": 0.5}, "luminosity too"),
        ({"luminosity": -1}, "must be positive"),
        ({"window": (3300, 3700)}, "TeV|GeV|holds 0 events"),
        ({"detector": "cola"}, "Unknown method"),
        ({"workers": 2, "scheduler": "any"}, "only one"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(jl.JetlensError, match=message):
        scanned(fixed_score(), tmp_path / "scan", **options)
    assert not (tmp_path / "scan").exists()


def test_a_signal_that_does_not_match_and_a_folder_of_other_files_are_refused(tmp_path):
    X, m, signal_X, signal_m = fixed_score()
    for events, message in [
        ((X, m, signal_X, 1000 * signal_m), "data's units"),
        ((X, m, np.hstack([signal_X] * 2), signal_m), "the signal has 2"),
        (({"a": X[:, 0]}, m, {"b": signal_X[:, 0]}, signal_m), "lacks the features"),
    ]:
        with pytest.raises(jl.JetlensError, match=message):
            scanned(events, tmp_path)
    for name, text in (
        ("limits.pdf", "mine"),
        ("settings.json", "{}"),
        ("settings.json", '{"format_version": 1}'),
    ):
        (tmp_path / name).write_text(text)
        with pytest.raises(jl.JetlensError, match="new or empty folder"):
            scanned((X, m, signal_X, signal_m), tmp_path, overwrite=True)
        assert (tmp_path / name).read_text() == text


def test_the_samples_of_an_atlas_are_named_and_a_cut_enters_the_cross_section(tmp_path, run_cli, monkeypatch):
    table = jet_table(3000, 400)
    table.loc[table.event >= 3300, "sample"] = "other"
    path, asked = atlas_of(table.reset_index(drop=True), tmp_path / "a").path, {}
    command = ["limit", path, "--signal-region", 3300, 3700, "-o", tmp_path / "scan"]
    assert "each with --sample" in run_cli(*command)[2]

    def record(X, m, signal_X, *_, acceptance, **__):
        asked.update(signal=len(signal_X), acceptance=acceptance)
        raise jl.JetlensError("That is all.")

    monkeypatch.setattr("jetlens.atlas.limits.injection_scan", record)
    options = ["--sample", "QCD", "--sample", "Wprime", "--luminosity", 100, "--acceptance", 0.5]
    run_cli(*command, *options, "--where", "mass<500")
    passing = (table.query("sample == 'Wprime'").groupby("event").mass.max() < 500).sum()
    assert asked == {"signal": passing, "acceptance": pytest.approx(0.5 * passing / 300)}


@pytest.mark.slow
def test_the_command_sets_a_limit_where_the_classifier_learns_and_pyhf_reads_its_workspace(tmp_path, run_cli):
    table = dijet_table(12_000, 2000)
    table.to_parquet(tmp_path / "all.parquet")
    options = ["--signal-region", 3300, 3700, "--size", "8,30,240", "--repeats", 1, "--folds", 3]
    status, out, err = run_cli("limit", tmp_path / "all.parquet", *options, "-o", tmp_path / "scan")
    assert status == 0, err
    results = json.loads((tmp_path / "scan" / "limits.json").read_text(encoding="utf-8"))
    rows, limit = pd.DataFrame(results["table"]).set_index("injected"), results["limits"]["observed"]
    assert rows["efficiency"][8] < 0.3 and rows["efficiency"][240] > 0.8
    assert rows["significance"][8] < 2 and rows["significance"][240] > 5
    # The classifier of the largest size would claim more than the search can do.
    assert rows["observed"][240] < limit <= 240 and f"{limit:,.0f}" in out

    size = rows.index[rows.index >= limit][0]
    command = ["cls", tmp_path / "scan" / "workspace.json", "--test-poi", rows["observed"][size] / size]
    program = [sys.executable, "-c", "from pyhf.cli import cli; cli()", *map(str, command)]
    assert json.loads(subprocess.check_output(program))["CLs_obs"] == pytest.approx(0.05, abs=0.002)

    # The same events as two files, with the signal's columns in another order, are the same scan.
    table.query("not is_signal").drop(columns="is_signal").to_parquet(tmp_path / "data.parquet")
    table.query("is_signal").iloc[:, ::-1].to_parquet(tmp_path / "signal.parquet", index=False)
    files = [tmp_path / "data.parquet", "--signal", tmp_path / "signal.parquet"]
    assert run_cli("limit", *files, *options, "-o", tmp_path / "scan")[:2] == (0, out)
    assert "--signal FILE" in run_cli("limit", files[0], *options, "-o", tmp_path / "other")[2]


@pytest.mark.slow
def test_a_signal_in_the_data_is_not_excluded_and_dask_gives_the_same_scan(tmp_path):
    events, options = fixed_score(true=300), {"sizes": [150, 300, 600]}
    scan = scanned(events, tmp_path / "here", **options)
    assert scan.significance > 5 and 300 < scan.limits["observed"] < 450
    assert "already excluded" in scan.reasons["expected"]
    pd.testing.assert_frame_equal(scanned(events, tmp_path / "dask", workers=2, **options).table, scan.table)
