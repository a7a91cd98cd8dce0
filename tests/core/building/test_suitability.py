"""A build says when the standard kinds or the shipped detectors do not suit its jets."""

import numpy as np
import pytest

import jetlens as jl
from jetlens.jets.variations import vary
from jetlens.scoring import suitability

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside what the embedder")


@pytest.fixture(scope="module")
def qcd():
    probes = jl.Atlas.open("probes")
    return probes.jets(np.flatnonzero(probes.labels == 0)[:150], ())


def build(inputs, folder, **options):
    return jl.build(inputs, folder / "a.atlas", ["euclidean"], ["mlp", "mass"], **options).manifest


def test_the_jets_that_they_were_made_for_draw_no_remark(qcd, tmp_path):
    manifest = build(qcd, tmp_path)
    assert "unfit" not in manifest["kinds"] and "unfit" not in manifest["detectors"]["mlp"]


def test_pileup_is_seen_before_the_jets_are_cut_short(qcd, tmp_path):
    with pytest.warns(jl.JetlensWarning, match="pileup"):
        manifest = build(vary(qcd, pileup=60), tmp_path, compact=16, chunk_jets=100)
    assert "pileup" in manifest["kinds"]["unfit"] and "pileup" in manifest["detectors"]["mlp"]["unfit"]
    assert "unfit" not in manifest["detectors"]["mass"]


@pytest.mark.filterwarnings("ignore:Left out")
def test_real_jets_of_low_pt(public_data, tmp_path):
    with pytest.warns(jl.JetlensWarning, match="pT"):
        manifest = build(public_data / "nanoaod" / "pfnano.root", tmp_path, collection="Jet")
    assert "below 200 GeV" in manifest["kinds"]["unfit"] and "pT" in manifest["detectors"]["mlp"]["unfit"]


def test_other_simulations_suit_the_kinds_and_only_the_wide_detectors(public_data):
    found = suitability.tally(jl.read(public_data / "case" / "test_input_QCD.h5"))
    assert not suitability.why_kinds_are_unfit(found) and not suitability.why_detector_is_unfit("wide", found)
    assert "1,000 to 1,450 GeV" in suitability.why_detector_is_unfit("xgboost", found)
    jetclass = jl.read(public_data / "jetclass" / "JetClassII_example.parquet")
    assert not suitability.why_kinds_are_unfit(suitability.tally(jetclass))


def test_a_small_jets_own_radiation_is_no_pileup(public_data):
    found = suitability.tally(jl.read(public_data / "case" / "test_input_QCD.h5", radius=0.4))
    assert not suitability.why_kinds_are_unfit(found)
    assert "radius" in suitability.why_detector_is_unfit("wide", found)
