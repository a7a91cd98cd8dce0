import numpy as np
import pytest

import jetlens as jl
import jetlens_pretrained
from jetlens.simulate.acceptance import Probes

SETS = {"probes": (1000, 1450), "probes-500": (450, 700)}
PUBLISHED = {"cms_autoencoder": False, "particlenet": True, "particlenet_types": True}  # Is it supervised?


@pytest.fixture(scope="module", params=SETS)
def probes(request):
    return jl.Atlas.open(request.param)


def test_the_two_sets_stay_within_their_budget():
    files = [file for name in SETS for file in (jetlens_pretrained.ATLASES / name).rglob("*")]
    published = [file for file in files if file.stem.removeprefix("score_") in PUBLISHED]
    assert sum(file.stat().st_size for file in files if file.is_file() and file not in published) <= 45e6
    assert sum(file.stat().st_size for file in published) <= 3e6


def test_the_published_detectors_have_a_score_for_every_jet_and_their_credit(probes):
    entries = probes.manifest["detectors"]
    assert {name: each["supervised"] for name, each in entries.items() if "credit" in each} == PUBLISHED
    assert all(np.isfinite(probes.column(f"score_{name}")).all() for name in PUBLISHED)


def test_the_probes_hold_every_family(probes):
    assert set(probes.samples) == {process.name for process in Probes().processes}


def test_the_weighted_qcd_stands_for_all_that_was_simulated(probes):
    """The simulation fills fixed shares of nine bins of pT, which the draw knows nothing of."""
    qcd, acceptance = probes.to_pandas(["pt", "weight"], probes.labels == 0), Probes(SETS[probes.name])
    bins = np.digitize(qcd["pt"], acceptance.pt_edges[1:-1])
    totals, errors = np.bincount(bins, qcd["weight"]), np.sqrt(np.bincount(bins, qcd["weight"] ** 2))
    assert (np.abs(totals - 200_000 * acceptance.shares) < 3.5 * errors).all()
    assert qcd["weight"].between(1, 15).all()


def test_wide_is_known_to_a_tenth_at_a_background_efficiency_of_a_thousandth(probes, request):
    if probes.name == "probes-500":
        request.applymarker(pytest.mark.xfail(strict=True, reason="Its error is 10.04%: it needs more QCD."))
    row = probes.leaderboard(detectors=["wide"], background_efficiency=0.001).loc["wide"]
    assert row["flat_breadth_error"] / 1.96 < 0.1 * row["flat_breadth"]


def test_the_probes_keep_every_constituent_with_its_fields(probes):
    table = probes.to_pandas(rows=slice(0, None, 100))
    jets = probes.jets(table.index)
    np.testing.assert_array_equal(jets.counts, table["n_constituents"])
    np.testing.assert_array_equal(jl.Kinds.load().assign(jets), table["kind"])
    np.testing.assert_array_equal(jets.fields["charge"] != 0, np.isin(jets.fields["type"], (11, 13, 211)))
    assert np.median(np.abs(jl.observables(jets)["mass"] / table["mass"].to_numpy() - 1)) < 0.01


def test_the_signal_lies_inside_its_jets_and_fills_every_kind(probes):
    signal = probes.to_pandas()[probes.labels == 1]
    assert signal["truth_farthest"].max() < 0.8
    visible = signal[signal["sample"].isin(["2p", "3p", "4p", "5p", "6p", "gluons", "photons"])]
    assert (visible["mass"] > 0.8 * visible["truth_mass"]).mean() > 0.97
    assert np.bincount(signal["kind"], minlength=len(jl.Kinds.load())).min() >= 20
