import json

import pytest
from synthetic import synthetic_atlas

import jetlens as jl
from jetlens.studies import stability


def test_the_study_repeats_the_public_function_under_each_setting(tmp_path, run_cli):
    atlas = synthetic_atlas(tmp_path / "a", 12_000, n_detectors=2)
    status, out, _ = run_cli("study", "stability", atlas.path, "-o", tmp_path / "out")
    assert status == 0
    assert "minimum count" in out
    assert (tmp_path / "out" / "stability.pdf").read_bytes().startswith(b"%PDF")
    results = json.loads((tmp_path / "out" / "stability.json").read_text())
    runs = {(run["kind"], run["value"]): run for run in results["runs"]}

    table, points = atlas.to_pandas(), atlas.points("euclidean")
    arrays = (points, table["score_mlp"], atlas.labels)
    whole = jl.area_roc(*arrays)
    alone = table["sample"].isin(["QCD", "3p170"]).to_numpy()
    expected = {
        ("reference", ""): whole,
        ("minimum count", "10"): jl.area_roc(*arrays, min_count=10),
        ("cells across", "16"): jl.area_roc(*arrays, bins=16),
        ("one signal", "3p170"): jl.area_roc(*(array[alone] for array in arrays), extent=whole.grid.extent),
    }
    for key, curve in expected.items():
        assert runs[key]["area"]["mlp"]["auc"] == pytest.approx(curve.auc, abs=1e-4)
    quarter = runs["background size", "1/4"]
    assert quarter["signal_jets"] == table["is_signal"].sum()
    assert quarter["background_jets"] == pytest.approx((~table["is_signal"]).sum() / 4, rel=0.1)
    assert run_cli("study", "stability", atlas.path, "-o", tmp_path / "out")[0] == 1


def test_the_summary_finds_the_gap_that_a_setting_reverses():
    def run(kind, *aucs):
        area = {name: {"auc": auc} for name, auc in zip("abc", aucs, strict=True)}
        return {"kind": kind, "area": area, "auc": dict.fromkeys("abc", 0.5), "random": {"auc": 0.5}}

    runs = [run("reference", 0.9, 0.8, 0.5), run("x", 0.9, 0.8, 0.5), run("x", 0.6, 0.8, 0.5)]
    assert stability.summary({"runs": runs}).loc["x"].tolist() == pytest.approx([2, 0, 0.1, 0, 5 / 6, 0.1])


def test_too_few_jets_are_refused(tmp_path):
    with pytest.raises(jl.JetlensError, match="too few jets"):
        stability.measure(synthetic_atlas(tmp_path / "a", 30))
