"""Tables and jet files share one vocabulary, and an event is its whole key."""

import numpy as np
import pandas as pd
import pytest

from jetlens import JetlensError, JetlensWarning
from jetlens.io.identity import IDS, event_codes, standardise
from jetlens.io.vocabulary import is_bookkeeping, standard_names
from jetlens.jets.stacking import stack_tables


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("weight", "genWeight MCEVENTWEIGHT jets.mcEventWeight Event.Weight weights/nominal evtWeight"),
        ("event", "eventNumber event_id Event.Number jets.eventNumber evtNum"),
        ("run", "runNumber Run"),
        ("lumi", "luminosityBlock lumiBlock LumiSection"),
        ("is_signal", "isSignal jets/is_signal"),
        ("jet", "jet_id jetIdx"),
    ],
)
def test_the_experiments_names_are_known(key, names):
    for name in names.split():
        assert standard_names(["pt", "weight_up", "jetId", "truth.weight", name]) == {key: name}


def test_truth_and_ids_are_bookkeeping_and_measurements_are_not():
    kept_out = """label jet_label label_Hbb truth_pt truthPX genjet_pt GenJet_mass gen_pt genMass
        aux_genpart_pt
        pdgId FatJet_hadronFlavour FatJet_nBHadrons jets.HadronConeExclTruthLabelID isSignal is_bkg target
        genWeight weight_pileup_up eventNumber jets.eventNumber run luminosityBlock mcChannelNumber file
        input_file input_event input_row sample jet valid ttv y_true"""
    measured = "pt mass tau21 jet_sdmass pt_weighted generalised_angularity n_constituents score_label_free"
    assert [name for name in kept_out.split() if not is_bookkeeping(name)] == []
    assert [name for name in measured.split() if is_bookkeeping(name)] == []


def test_a_table_gains_the_standard_columns_and_keeps_its_own():
    table = pd.DataFrame(
        {"EventNumber": np.array([2**63 + 1, 5], "u8"), "runNumber": [3.0, 4.0], "is_bkg": [1, 0]}, [9, 4]
    ).assign(weight_scale_up=7.0, mcEventWeight=[0.5, -1])
    found = standardise(table)
    pd.testing.assert_frame_equal(found[table.columns], table)
    assert found.drop(columns=table.columns).to_dict("list") == {
        "weight": [0.5, -1],
        "event": [2**63 + 1, 5],
        "run": [3, 4],
        "is_signal": [False, True],
    }
    assert list(standardise(table, keys=IDS))[5:] == ["event", "run"]
    assert standardise(table, {"weight": "weight_scale_up"})["weight"].tolist() == [7, 7]
    assert standardise(pd.DataFrame({"evt": ["a", "b"]}))["event"].tolist() == ["a", "b"]
    assert "is_signal" not in standardise(pd.DataFrame({"target": [0.3, 1.0]}))
    with pytest.raises(JetlensError, match="rounded"):
        standardise(pd.DataFrame({"event_id": [2.0**60]}))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"weight_pileup_up": [1, 2]}, "weight 1, and weight_pileup_up is not applied"),
        ({"genWeight": [1, 2], "puWeight": [1, 3]}, "genWeight alone, and puWeight"),
        ({"valid": [True, False]}, "valid looks like a mask"),
    ],
)
def test_unused_weights_and_masks_are_named(columns, message):
    with pytest.warns(JetlensWarning, match=message):
        standardise(pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"event": [2**60, 2**60 + 1, 2**60]}, [0, 1, 0]),
        ({"event": 7, "file": [0, 0, 1], "lumiBlock": [1, 2, 2]}, [0, 1, 2]),
        ({"event": 7, "run": [np.nan, 1, np.nan]}, [0, 1, 0]),
        ({"event": [0, 1, 2, 3, 3], "input_event": ["a", "b", "a", "", ""]}, [0, 1, 0, 2, 2]),
        ({"event": ["a", None, None, "a"]}, [0, 1, 2, 0]),
        ({"event": 0, "jet": [0, 1], "sample": ["W", "QCD"]}, [0, 0]),
        ({"event": 0, "jet": [0, 0], "sample": ["W", "QCD"]}, [0, 1]),
        ({"run": [1, 1]}, [0, 1]),
    ],
)
def test_an_event_is_its_whole_key(columns, expected):
    assert event_codes(pd.DataFrame(columns)).tolist() == expected


def test_stacking_rounds_no_id():
    small, large = pd.DataFrame({"event": [2**60 + 1]}), pd.DataFrame({"event": [2**63 + 1], "id": 2**60 + 1})
    stacked = stack_tables([small, large])
    assert stacked["event"].tolist() == [2**60 + 1, 2**63 + 1]
    assert stacked["id"].tolist() == [pd.NA, 2**60 + 1]
    with pytest.raises(JetlensError, match="No 64-bit integer"):
        stack_tables([-small, large])
