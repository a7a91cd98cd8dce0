import numpy as np
import pytest

import jetlens as jl
import jetlens_pretrained
from jetlens.simulate.acceptance import Probes


@pytest.fixture(scope="module")
def probes():
    return jl.Atlas.open("probes")


def test_the_probes_hold_every_family_within_their_budget(probes):
    files = (jetlens_pretrained.ATLASES / "probes").rglob("*")
    assert sum(file.stat().st_size for file in files if file.is_file()) < 30e6
    assert len(probes) >= 60_000
    assert set(probes.samples) == {process.name for process in Probes().processes}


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
    assert np.bincount(signal["kind"], minlength=len(jl.Kinds.load())).min() >= 50
