import numpy as np
import pandas as pd
import pytest
import vector
from resonances import dijet_table
from scipy.stats import ks_2samp

from jetlens import JetlensError, JetlensWarning
from jetlens.search.events import read_events
from jetlens.search.features import LHCO


def test_raw_lhco_events_match_an_independent_clustering(public_data):
    events = read_events(public_data / "lhco" / "events_anomalydetection_tiny.h5")
    known = pd.read_csv(public_data / "lhco" / "benchtools_test_file.csv")
    assert (len(events), events.labels.sum(), events.unit) == (1000, 93, "GeV")
    assert events.masses[:200] == pytest.approx(known["m_jj"], abs=1e-5)
    assert events.features["m_light"][:200].tolist() == pytest.approx(
        known[["m_j1", "m_j2"]].min(axis=1), abs=1e-4
    )
    assert events.features["delta_m"][:200].tolist() == pytest.approx(
        (known["m_j1"] - known["m_j2"]).abs(), abs=1e-4
    )


def test_raw_lhco_events_follow_the_official_features(public_data):
    raw = read_events(public_data / "lhco" / "events_anomalydetection_tiny.h5")
    official = read_events(public_data / "lhco" / "innerdata_*.npy")
    assert (np.sum(official.labels == 0), official.unit) == (121_352, "TeV")
    raw = raw[np.abs(raw.masses - 3500) < 200]
    for label in (0, 1):
        ours, theirs = raw[raw.labels == label].features, official[official.labels == label].features
        for name, scale in zip(LHCO, (1e3, 1e3, 1, 1), strict=True):
            assert ks_2samp(ours[name] / scale, theirs[name], method="asymp").pvalue > 0.005


def test_lhco_feature_files_are_ordered_by_mass(tmp_path):
    rng = np.random.default_rng(0)
    names = ["px", "py", "pz", "m", "tau1", "tau2", "tau3"]
    table = pd.DataFrame({f"{name}j{k}": rng.uniform(1, 900, 50) for k in (1, 2) for name in names})
    table.assign(label=np.arange(50) % 2).to_hdf(tmp_path / "features.h5", key="df")
    events = read_events(tmp_path / "features.h5")
    first, second = (
        vector.array({name: table[f"{name}j{k}"].to_numpy() for name in names[:4]}) for k in (1, 2)
    )
    lighter = np.where(table.mj1 < table.mj2, table.tau2j1 / table.tau1j1, table.tau2j2 / table.tau1j2)
    assert events.masses == pytest.approx((first + second).mass)
    assert events.features["tau21_light"].tolist() == pytest.approx(lighter)
    assert (tuple(events.features), events.labels.sum()) == (LHCO, 25)


def test_jets_are_paired_by_event_whatever_their_order(tmp_path):
    jets = pd.DataFrame(
        {
            "event": [7, 8, 9, 7, 8, 7],
            "part_pt": [[1000.0], [500.0], [300.0], [30.0], [500.0], [1000.0]],
            "part_eta": [[0.0]] * 6,
            "part_phi": [[0.0], [0.0], [0.0], [1.0], [np.pi], [np.pi]],
        }
    )
    jets.to_parquet(tmp_path / "jets.parquet")
    with pytest.warns(JetlensWarning, match="left out 1 events with one jet"):
        events = read_events(tmp_path / "jets.parquet")
    assert events.ids.tolist() == [7, 8]
    assert events.masses == pytest.approx([2000, 1000])
    jets.assign(mjj=300.0 * jets.event).to_parquet(tmp_path / "corrected.parquet")
    with pytest.warns(JetlensWarning, match="left out 1 events with one jet"):
        events = read_events(tmp_path / "corrected.parquet")
    assert (events.masses.tolist(), tuple(events.features)) == ([2100, 2400], LHCO)


def test_any_table_gives_its_numeric_columns_but_not_labels_or_ids(tmp_path):
    table = (
        dijet_table(20, 5)
        .rename(columns={"mjj": "M ll", "is_signal": "Truth"})
        .assign(note="a", day="2024-01-02", Run=1, weight=2)
    )
    table.to_csv(tmp_path / "events.csv", sep=";")
    events = read_events(tmp_path / "events.csv", mass="m_ll")
    assert (tuple(events.features), events.labels.sum(), events.mass_name) == (LHCO, 5, "M ll")
    assert events.masses == pytest.approx(table["M ll"])
    assert list(read_events(tmp_path / "events.csv", "m_ll", ["DELTA_M"]).features) == ["delta_m"]


def test_bad_tables_are_named(tmp_path):
    table, path = dijet_table(20, 5), tmp_path / "events.csv"
    for content, options, message in [
        (table.rename(columns={"mjj": "mll"}), {}, "name the resonant one with --mass"),
        (table, {"mass": "mll"}, "no column 'mll'"),
        (table, {"features": ["mjj"]}, "resonant mass or a truth label"),
        (table[["mjj", "is_signal"]], {}, "no numeric feature"),
        (table.assign(delta_m="150.5 GeV"), {}, "'delta_m' holds text"),
        (table.assign(delta_m=["oops", *range(24)]), {}, "'oops' in column 'delta_m'"),
    ]:
        content.to_csv(path, index=False)
        with pytest.raises(JetlensError, match=f"events.csv: .*{message}"):
            read_events(path, **options)
    table.assign(weight=range(25)).to_csv(path, index=False)
    assert read_events(path).weights.tolist() == list(range(25))
    table.assign(pu_weight=range(25), btag_weight=range(25)).to_csv(path, index=False)
    with pytest.raises(JetlensError, match="all look like weights"):
        read_events(path)


def test_a_label_under_another_name_is_never_a_silent_feature(tmp_path):
    table, path = dijet_table(20, 5), tmp_path / "events.parquet"
    table.rename(columns={"is_signal": "y"}).to_parquet(path)
    with pytest.warns(JetlensWarning, match="y holds only 0 and 1"):
        read_events(path)
    table.drop(columns="is_signal").assign(Class=np.arange(25) % 7).to_parquet(path)
    events = read_events(path)
    assert (tuple(events.features), set(events.labels)) == (LHCO, {-1})


def test_bookkeeping_is_no_feature_however_it_is_spelt(tmp_path):
    table, path = dijet_table(20, 5).rename(columns={"is_signal": "isSignal"}), tmp_path / "events.csv"
    names = ["eventNumber", "runNumber", "luminosityBlock", "evt", "Unnamed: 0.1", "mcChannelNumber"]
    table = table.assign(**dict.fromkeys(names, 3 * table["event"]), n=range(1, 26), pt_weighted=table["mjj"])
    table.assign(genWeight=np.arange(25) / 7).to_csv(path)
    events = read_events(path)
    assert events.weights == pytest.approx(np.arange(25) / 7)
    assert (tuple(events.features), events.labels.sum()) == ((*LHCO, "pt_weighted"), 5)
    table.rename(columns={"isSignal": "is_bkg"}).to_csv(path)
    assert read_events(path).labels.tolist() == [1] * 20 + [0] * 5
    assert list(read_events(path, features=["n"]).features) == ["n"]


def test_class_flags_are_labels():
    table = pd.DataFrame({"mjj": [1.0, 2, 3], "x": 0.5, "label_QCD_bb": [1, 0, 0], "label_H_bb": [0, 1, 0]})
    events = read_events(table)
    assert events.labels.tolist() == [0, 1, -1] and list(events.features) == ["x"]
    with pytest.raises(JetlensError, match="truth label"):
        read_events(table, features=["x", "label_H_bb"])
