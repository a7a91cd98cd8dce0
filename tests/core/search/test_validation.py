import numpy as np
import pandas as pd
import pytest
from resonances import dijet_table, falling

import jetlens as jl
from jetlens.search.validation import running
from jetlens.search.validation.reach import smallest_discovery
from jetlens.search.validation_result import Injected, Reach

REGION = (3300, 3700)
FIXED = {"score": "mine", "cuts": [0.1, 0.01]}


def sample(count, shift=0.0, seed=0):
    rng = np.random.default_rng([seed, count])
    mjj = rng.normal(3500, 90, count).clip(3110, 3890) if shift else 1000 * falling(rng, count)
    return pd.DataFrame({"mjj": mjj, "mine": rng.normal(shift, 1, count)})


def test_a_hunt_of_that_much_signal_reaches_five_sigma(tmp_path):
    background, signal = sample(10_000).assign(is_signal=False), sample(1500, 2.5)
    options = {"signals": {"a": signal}, "searches": ["hunt", "inclusive", "two-prong"], "toys": 0}
    found = jl.validate(background, REGION, tmp_path, simulated=True, **options, **FIXED)
    assert (
        found.background == "the simulated background"
        and found.in_window == background.mjj.between(*REGION).sum()
    )
    assert "m_light" in found.skipped["two-prong"]
    count = round(
        found.sigma_min.loc["a", "hunt"] * found.in_window**0.5 / signal.mjj.between(*REGION).mean()
    )
    others = (pd.concat([background, sample(count, 2.5, seed)]) for seed in range(1, 6))
    assert np.median(
        [jl.hunt(each, REGION, **FIXED).global_significance for each in others]
    ) == pytest.approx(5, abs=0.8)
    assert not found.sigma_min.loc["a", "inclusive"] < 5


def test_data_stay_blind_and_a_peak_in_the_control_region_fails(tmp_path):
    data = pd.concat([sample(6000), sample(250, 3)]).assign(truth_label=0)  # as in CMS's files of data
    assert jl.hunt(data, REGION, **FIXED).global_significance > 6
    blind = jl.validate(
        data, REGION, tmp_path / "a", control=sample(6000, seed=1), searches="hunt", toys=3, **FIXED
    )
    assert blind.passes and blind.background == "toys"
    assert [(test.sample, len(test.significances)) for test in blind.nulls] == [
        ("the control region", 1),
        ("toys", 3),
    ]

    both = pd.concat([data.assign(gap=2.0), sample(5000, seed=2).assign(gap=0.5)])
    failed = jl.validate(
        both, REGION, tmp_path / "b", control="1.3 < gap < 3", searches="hunt", toys=1, **FIXED
    )
    assert (failed.nulls[0].events, failed.events) == (6250, 5000)
    assert not failed.passes and "in the control region" in failed.verdict


def test_the_signal_and_the_hunt_leave_out_the_control_region(tmp_path):
    def with_gap(table):
        return table.assign(gap=np.where(np.arange(len(table)) % 4, 2.0, 0.5))

    events, signals = with_gap(sample(8000)), {"a": with_gap(sample(80, 0.1))}
    checks = jl.validate(
        events, REGION, tmp_path, control="gap > 1.3", signals=signals, searches="hunt", toys=0, **FIXED
    )
    assert max(each.events for each in checks.reach["hunt", "a"].tried) == 20
    found = jl.hunt(events, REGION, where="gap <= 1.3", validation=checks, **FIXED)
    assert found.windows == jl.hunt(events[::4], REGION, **FIXED).windows
    with pytest.raises(jl.JetlensError, match="differs in its where"):
        jl.hunt(events, REGION, where=["gap <= 1.3", "mine > -1"], validation=checks, **FIXED)


def test_it_resumes_adds_parts_and_keeps_another_validations_folder(tmp_path, monkeypatch):
    options, events = {"searches": "hunt", **FIXED}, sample(3000)
    first = jl.validate(events, REGION, tmp_path, toys=2, **options)
    ran, run = [], running._run
    monkeypatch.setattr(running, "_run", lambda job, task: ran.append(task.toy) or run(job, task))
    more = jl.validate(events, REGION, tmp_path, toys=3, **options)
    assert ran == [2] and more.nulls[0].significances[:2] == first.nulls[0].significances
    with pytest.raises(jl.JetlensError, match="other events or settings"):
        jl.validate(events, REGION, tmp_path, toys=3, degree=2, **options)
    assert jl.Validation.open(tmp_path) == more
    with pytest.raises(jl.JetlensError, match="other files"):
        jl.validate(events, REGION, tmp_path / "parts", **options)


def test_the_command_compares_the_searches_and_a_hunt_keeps_its_report(run_cli, tmp_path):
    table = dijet_table(3000, 900)
    table.loc[table.is_signal, ["tau21_light", "tau21_heavy"]] -= 0.4
    table[~table.is_signal].to_parquet(tmp_path / "qcd.parquet")
    table[table.is_signal].to_parquet(tmp_path / "<b>.parquet")
    search = [tmp_path / "qcd.parquet", "--signal-region", *REGION, "--method", "cwola-plain", "--folds", 2]
    status, text, _ = run_cli(
        "validate",
        *search,
        "--signal",
        tmp_path / "<b>.parquet",
        "--simulated",
        "--toys",
        0,
        "-o",
        tmp_path / "v",
    )
    sigma_min = jl.Validation.open(tmp_path / "v").sigma_min.loc["<b>"]
    assert status == 0 and list(sigma_min.index) == ["hunt", "inclusive", "two-prong", "supervised"]
    assert sigma_min["supervised"] < sigma_min["hunt"] and f"{sigma_min['hunt']:.2f}" in text
    report = (tmp_path / "v" / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in report and "<b>" not in report and "three-prong search was left out" in report

    assert run_cli("hunt", *search, "--validation", tmp_path / "v", "-o", tmp_path / "hunt.json")[0] == 0
    assert jl.Hunt.open(tmp_path / "hunt.json").validation.reach["hunt", "<b>"].sigma_min == sigma_min["hunt"]
    assert (
        "differs in its degree" in run_cli("hunt", *search, "--degree", 2, "--validation", tmp_path / "v")[2]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"toys": 0}, "nothing to test"),
        ({"searches": ["magic"]}, "Unknown search 'magic'"),
        ({"scan": 200}, "no option 'scan'"),
        ({"control": "mine > 1"}, "cannot be a feature too"),
        ({"control": "gap > 1"}, "no column 'gap'"),
        ({"signals": {"a": sample(50, 3).assign(mjj=3.5)}}, "Check its units"),
        ({"signals": {"a": sample(50, 3).assign(is_signal=0)}}, "labelled as background"),
    ],
)
def test_bad_input_is_named(options, message, tmp_path):
    with pytest.raises(jl.JetlensError, match=message):
        jl.validate(sample(2000), REGION, tmp_path, **options, **FIXED)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        (lambda s: 8 * s**0.5, "0.39"),
        (lambda s: 1.0, "over 9.0"),
        (lambda s: None, "refused"),
        (lambda s: 9.0, "under 0.10"),
    ],
)
def test_the_crossing_is_found_or_bounded(curve, expected):
    found, tried = smallest_discovery(lambda s: Injected(events=0, strength=s, significance=curve(s)), 1.2, 9)
    assert Reach(search="hunt", signal="a", sigma_min=found, tried=tried).describe() == expected
