"""The first of ATLAS's list of weights is the weight, by every route."""

import awkward as ak
import numpy as np
import pytest
from jet_files import POLAR, jagged, narrow_jets, write_tree
from numpy.testing import assert_allclose

import jetlens as jl
from jetlens.search.events import read_events

NOMINAL = np.linspace(-1, 4, 12)
WEIGHTS = {"EventInfo_mcEventWeights": ak.Array([[first, 7.0, 8.0] for first in NOMINAL])}
FLAT = {"mjj": np.linspace(3000, 4000, 12), "u": np.linspace(0, 1, 12), "v": np.linspace(2, 3, 12)}


def test_roots_count_of_the_list_is_not_the_weight(tmp_path):
    write_tree(tmp_path / "jets.root", jagged(narrow_jets(12), POLAR, "part_") | WEIGHTS)
    assert_allclose(jl.read(tmp_path / "jets.root").columns["weight"], NOMINAL)


@pytest.mark.parametrize("name", ["flat.root", "flat.parquet"])
def test_flat_tables_are_weighted(tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".root":
        write_tree(path, FLAT | WEIGHTS)
    else:
        ak.to_parquet(ak.Array(FLAT | WEIGHTS), path)
    atlas = jl.build(path, tmp_path / "a.atlas", {"plane": ("u", "v")})
    assert_allclose(atlas.column("weight"), NOMINAL, rtol=1e-6)
    events = read_events(path)
    assert_allclose(events.weights, NOMINAL)
    assert list(events.features) == ["u", "v"]


def test_an_empty_list_is_named(tmp_path):
    ak.to_parquet(ak.Array({"mjj": [1.0, 2.0], "mcEventWeights": [[1.0], []]}), tmp_path / "flat.parquet")
    with pytest.raises(jl.JetlensError, match="lists of mcEventWeights are too short"):
        read_events(tmp_path / "flat.parquet")
