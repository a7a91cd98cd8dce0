"""Branches that only ROOT itself writes, RNTuples, and other ways to store four-vectors."""

from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot
import vector
from jet_files import CARTESIAN, POLAR, jagged, narrow_jets
from numpy.testing import assert_allclose, assert_array_equal

from jetlens.io.containers import rntuple
from jetlens.io.read import plan, read, read_chunk
from jetlens.io.source import Source
from jetlens.jets.container import Jets

OBJECTS = Path(__file__).parent / "root_files" / "objects.root"
WRITTEN = np.array([(100 * (i + 1) - 10 * k, 0.1 * k, i, 0.5) for i in range(3) for k in range(i + 1)])


@pytest.mark.parametrize(("tree", "values"), [("objects", 4), ("split", 4), ("leaves", 3), ("fixed", 3)])
def test_vectors_of_objects_and_leaf_lists(tree, values):
    jets = Jets.concatenate([read_chunk(chunk)[0] for chunk in plan(Source(OBJECTS, tree=tree), 2)])
    assert jets.counts.tolist() == [1, 2, 3]
    assert_allclose(jets.particles[:, :values], WRITTEN[:, :values], atol=1e-6)


def test_an_rntuples_clusters_are_decompressed_once(tmp_path, monkeypatch):
    jets, decoded, decode = narrow_jets(24), [], rntuple._decode
    records = ak.Array(jagged(jets, POLAR, "part_"))
    with uproot.recreate(tmp_path / "jets.root") as file:
        file.mkrntuple("jets", records[:10]).extend(ak.to_packed(records[10:]))

    def counting(ntuple, names, start, stop):
        decoded.extend((name, start) for name in names if stop > start)
        return decode(ntuple, names, start, stop)

    monkeypatch.setattr(rntuple, "_decode", counting)
    found = Jets.concatenate([read_chunk(chunk)[0] for chunk in plan(Source(tmp_path / "jets.root"), 4)])
    assert_array_equal(found.particles, jets.particles)
    assert sorted(decoded) == [(name, start) for name in sorted(records.fields) for start in (0, 10)]


@pytest.mark.parametrize("keys", [(*POLAR, "mass"), CARTESIAN])
def test_momenta_of_the_vector_library(tmp_path, keys):
    jets = narrow_jets()
    momenta = vector.zip(jagged(jets, keys))
    ak.to_parquet(ak.Array({"constituents": momenta}), tmp_path / "inner")
    ak.to_parquet(momenta, tmp_path / "bare")
    for given in (momenta, ak.Array({"particles": momenta}), tmp_path / "inner", tmp_path / "bare"):
        assert_allclose(read(given).to_padded(), jets.to_padded(), atol=1e-9)
