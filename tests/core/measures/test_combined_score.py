"""A set of detectors, stored as a score."""

import numpy as np
import pytest
from brute_force import atlas_of
from synthetic import synthetic_table

from jetlens import Atlas, JetlensError


@pytest.fixture
def table():
    table = synthetic_table(6000, weighted=True)
    return table.assign(score_flag=1.0 * (table["score_xgboost"] > 0.3))


@pytest.fixture
def atlas(table, tmp_path):
    return atlas_of(table, tmp_path / "a")


def test_a_cut_keeps_what_any_member_keeps_among_the_chosen_background(atlas, table):
    name = atlas.combine(["autoencoder", "mlp"], where="pt > 600")
    jets = table[~table["is_signal"] & (table["pt"] > 600)]
    passes = np.zeros(len(table), bool)
    for column in ("score_autoencoder", "score_mlp"):
        cut = np.quantile(jets[column], 0.95, weights=jets["weight"], method="inverted_cdf")
        passes |= table[column].to_numpy() >= cut
    assert np.mean(passes != (atlas.column(f"score_{name}") > 0.95)) < 0.005


@pytest.mark.parametrize(("members", "flat"), [(("autoencoder", "mlp"), True), (("mlp", "flag"), False)])
def test_it_does_what_the_table_of_combinations_says(atlas, members, flat):
    sets = atlas.combinations(detectors=members, flat=flat, bins=8)
    row = sets[sets["detectors"].map(len) == 2].iloc[0]
    name = atlas.combine(members, flat=flat)
    assert name.endswith("_flat") == flat == ("flat in mass" in atlas.store.manifest.detectors[name].origin)
    stored = atlas.leaderboard(detectors=name, background_efficiency=row["fpr"]).iloc[0]
    assert stored["tpr"] == pytest.approx(row["tpr"], abs=0.005 if flat else 0.02)


def test_a_jet_needs_one_score_and_the_command_refuses_what_makes_no_set(table, tmp_path, run_cli):
    table.loc[:9, "score_mlp"] = table.loc[:4, "score_xgboost"] = np.nan
    path = atlas_of(table, tmp_path / "b").path
    status, printed, warned = run_cli("combine", path, "mlp", "xgboost", "--name", "both")
    assert status == 0 and "mlp or xgboost" in printed and "5 of 6,000" in warned
    assert np.flatnonzero(np.isnan(Atlas.open(path).column("score_both"))).tolist() == list(range(5))
    assert "--overwrite" in run_cli("combine", path, "mlp,flag", "--name", "both")[2]
    assert "two different" in run_cli("combine", path, "mlp", "mlp")[2]
    with pytest.raises(JetlensError, match="no background"):
        Atlas.open(path).combine(["mlp", "flag"], where="pt < 0")
