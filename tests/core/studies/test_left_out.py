import numpy as np
import pytest

import jetlens as jl
from jetlens.detectors.jet.wide import Wide
from jetlens.studies import left_out


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Some probes to train on, and an atlas of others."""
    probes = jl.Atlas.open("probes")
    training, tested = (probes.jets(np.arange(start, len(probes), 60), fields=()) for start in (0, 30))
    path = tmp_path_factory.mktemp("left-out") / "probes.atlas"
    return training, jl.build(tested, path, embeddings=["euclidean"], detectors=["xgboost"]).store


def test_the_families_are_left_out_of_training_and_alone_in_the_test(small, monkeypatch):
    training, probes = small
    seen, fit = [], Wide.fit
    monkeypatch.setattr(Wide, "fit", lambda self, jets, labels: seen.append(jets) or fit(self, jets, labels))
    (found,) = left_out.measure(training, probes, [("leptons", "photons")], epochs=6)["groups"]
    assert set(probes.samples) - set(seen[1].jets.columns["sample"]) == {"leptons", "photons"}
    table = probes.to_pandas()
    assert found["n_kinds"] == table.loc[table["sample"].isin(["leptons", "photons"]), "kind"].nunique()
    assert 0.2 < found["flat"][left_out.LEFT_OUT]["value"] < found["flat"][left_out.KEPT_IN]["value"]


def test_other_samples_are_refused_before_any_training(small):
    with pytest.raises(jl.JetlensError, match="jets has no sample 2p"):
        left_out.measure(small[0], jl.Atlas.open("jets").store)
