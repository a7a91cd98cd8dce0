"""A hunt that is stored in its atlas, and the map of its excess."""

import json

import numpy as np
import pandas as pd
import pytest
from dijet_jets import dijet_atlas
from resonances import dijet_table
from scipy.stats import binom

from jetlens import Atlas, JetlensError
from jetlens.plot.resonance.hunt import hunt_charts
from jetlens.search.stored import stored_hunt

WINDOW = ("--signal-region", 3300, 3700)
OWN = ("--score", "prongs", "--jet", "both")


@pytest.fixture
def atlas(tmp_path):
    return dijet_atlas(tmp_path / "a.atlas", 4000, 300)


@pytest.fixture
def hunt(run_cli, tmp_path):
    def run(atlas, *options):
        written = tmp_path / "hunt.json"
        status, text, error = run_cli("hunt", atlas.path, *options, "-o", written, "--overwrite")
        assert status == 0, error
        atlas.reload()
        return json.loads(written.read_text()), text

    return run


def test_the_stored_score_makes_the_hunts_own_cuts(atlas, hunt):
    result, text = hunt(atlas, *WINDOW, "--folds", 2, "--inject", 200, "--store", "mine")
    assert "score_mine, mjj, is_heavier" in text and result["global_significance"] > 4
    events = atlas.selection().dropna(subset="score_mine")
    assert (len(events), events.is_signal.sum()) == (4200, 200)
    assert events.mjj.to_numpy() == pytest.approx(events.true_mjj)
    assert (atlas.to_pandas().groupby("event").mass.max()[events.event] == events.mass.values).all()
    for cut in result["windows"][0]["cuts"]:
        inside = events[events.score_mine > 1 - cut["efficiency"]].query("3300 <= mjj < 3700")
        assert len(inside) == cut["observed"] == atlas.excess(kept=cut["efficiency"]).observed.sum()
        features = atlas.excess(by="feature", kept=cut["efficiency"])
        assert features.kept_median["tau21_heavy"] == pytest.approx(inside.tau21.median(), rel=1e-5)
    assert (
        features.importance.sum() == pytest.approx(1, abs=1e-3)
        and features.importance.is_monotonic_decreasing
    )
    assert features.kept_median["delta_m"] == pytest.approx(400, abs=20)
    assert stored_hunt(atlas.copy(atlas.path.with_name("copy")).store) == stored_hunt(atlas.store)
    assert len(atlas.plot.hunt()) == 2 and atlas.plot.figure(atlas.plot.excess()).axes


def test_a_second_hunt_replaces_only_a_hunt_and_only_when_told_to(atlas, hunt, run_cli):
    before = dict(atlas.manifest)
    assert "add --store NAME" in hunt(atlas, *WINDOW, *OWN)[1] and atlas.manifest == before
    hunt(atlas, *WINDOW, *OWN, "--store", "mine")
    result, text = hunt(atlas, "--signal-region", 3400, 3600, *OWN, "--store", "mine")
    assert stored_hunt(atlas.store).best.window == (3400, 3600) and result["mass"] == "mjj [GeV]"
    assert "new columns score_mine." in text
    for options, message in [
        (["--store", "mine"], "already has a column"),
        (["--store", "prongs", "--overwrite"], "never replaces"),
        (["--store", ""], "cannot name"),
        (["--score", "mine"], "score of a hunt"),
        (["--where", "score_mine>0.9"], "score of a hunt"),
        (["--feature", "score_mine"], "no column 'score_mine'"),
        (["--score", "prongs", "--method", "anode"], "nothing is trained"),
    ]:
        assert message in run_cli("hunt", atlas.path, *WINDOW, *options)[2]
    assert "needs an atlas" in run_cli("hunt", "dijets", *WINDOW, "--store", "mine")[2]
    assert "never changed" in run_cli("hunt", Atlas.open("dijets").path, *WINDOW, "--store", "mine")[2]

    manifest = json.loads((atlas.path / "manifest.json").read_text())
    manifest["detectors"]["mine"]["hunt"]["windows"][0]["edges"].pop()
    (atlas.path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(JetlensError, match="damaged, so run it again"):
        Atlas.open(atlas.path).excess()


def test_a_users_score_that_sculpts_a_bump_gives_no_significance_anywhere(tmp_path, hunt):
    atlas = dijet_atlas(tmp_path / "a.atlas", 6000, 0)
    table = atlas.to_pandas()
    noise = np.random.default_rng(0).normal(size=len(table))
    atlas.add_scores(noise - ((table.true_mjj.to_numpy() - 3500) / 150) ** 2, "peaked")
    result, text = hunt(atlas, *WINDOW, "--score", "peaked", "--keep-dependence", "--store", "mine")
    assert result["global_significance"] is None and result["refusals"][0] in text
    cells = atlas.excess()
    assert cells[["local", "global"]].isna().all(axis=None) and "failed a check" in cells.attrs["reason"]
    *_, scan = hunt_charts(stored_hunt(atlas.store))
    assert "failed a check" in scan.reason and not scan.marks


def test_a_column_of_a_file_is_hunted_as_a_score(tmp_path, run_cli):
    table = dijet_table(4000, 200)
    table.assign(mine=table.m_light + table.delta_m).to_parquet(tmp_path / "events.parquet")
    arguments = ["hunt", tmp_path / "events.parquet", *WINDOW, "--score", "mine", "-o", tmp_path / "h.json"]
    assert "Score: mine." in run_cli(*arguments)[1]
    result = json.loads((tmp_path / "h.json").read_text())
    assert (result["method"], result["features"]) == (None, ["mine"]) and result["global_significance"] > 3


@pytest.mark.slow
def test_maps_of_trained_hunts_in_drifting_background_find_nothing(tmp_path, hunt):
    highest = []
    for seed in range(20):
        atlas = dijet_atlas(tmp_path / f"{seed}.atlas", 4000, 0, seed=seed, drift=0.03 * (seed % 4))
        hunt(atlas, *WINDOW, "--folds", 2, "--store", "mine")
        looks = [(kept, jet) for kept in (1, 0.1, 0.01) for jet in ("heavier", "lighter")]
        highest.append(pd.concat(atlas.excess(kept=kept, jet=jet) for kept, jet in looks)["global"].max())
    assert np.isfinite(highest).sum() >= 18 and np.nanmax(highest) < 3
    assert np.sum(np.array(highest) > 1.645) <= binom.isf(0.01, 20, 0.05)
