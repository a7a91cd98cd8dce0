"""Made-up probes that stand where the shipped ones do."""

import numpy as np
import pytest
from synthetic import from_table, synthetic_jets, synthetic_table

import jetlens as jl
import jetlens_pretrained as pretrained


def _made_up(folder, n, scale, seed):
    """QCD has one blob, and the signals two to four. `autoencoder` is a score of the user's own."""
    table = synthetic_table(n, n_detectors=1, seed=seed, weighted=True)
    prongs = table["sample"].cat.codes.to_numpy() + 1
    jets = jl.vary(synthetic_jets(n, seed, prongs), energy_scale=scale)
    table["sample"] = table["sample"].cat.rename_categories(["QCD", "2p", "photons", "4p"])
    measured = jl.observables(jets)
    table = table.drop(columns=["poincare_x", "poincare_y"]).assign(
        **measured, truth_prongs=prongs, truth_mass=np.round(measured["mass"])
    )
    maps = {"euclidean": ("euclidean_x", "euclidean_y")}
    atlas = from_table(table, folder, maps, {}, jets, description="Probes, version 7.")
    if not atlas.manifest.get("kinds"):
        atlas.add_kinds()


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards") / "shipped"
    folder.mkdir()
    _made_up(folder / "probes", 4_000, 2.0, 0)
    _made_up(folder / "probes-500", 900, 1.0, 1)
    return folder


@pytest.fixture
def probes(shipped, monkeypatch):
    monkeypatch.setattr(pretrained, "ATLASES", shipped)
    monkeypatch.setenv("XDG_CACHE_HOME", str(shipped.with_name("cache")))
    return jl.Atlas.open("probes")
