"""What every reader promises: the same jets, whatever the format and however the file is cut up."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from jet_files import FORMATS, narrow_jets

from jetlens.errors import JetlensError
from jetlens.io.read import plan, read, read_chunk
from jetlens.io.report import ReadReport
from jetlens.io.source import Source
from jetlens.jets.container import Jets
from jetlens.jets.observables import observables

JETS = narrow_jets()


@pytest.fixture(scope="module", params=FORMATS)
def written(request, tmp_path_factory):
    """The file has no suffix, so that only its content can tell the format."""
    write, name, held, options = FORMATS[request.param]
    path = tmp_path_factory.mktemp("formats") / "jets"
    write(JETS, path)
    return Source(path, **options), name, held.split()


def test_the_same_jets_come_back(written):
    source, name, held = written
    jets = read(source)
    assert {chunk.format for chunk in plan(source)} == {name}
    assert jets.counts.tolist() == JETS.counts.tolist()
    np.testing.assert_allclose(jets.particles[:, :2], JETS.particles[:, :2], rtol=1e-6, atol=1e-6)

    found, expected = observables(jets, radius=0.8), observables(JETS)
    masses = ["mass", "softdrop_mass"]  # float32 momenta give a 900 GeV particle a mass of up to 1 GeV
    np.testing.assert_allclose(found[masses] ** 2, expected[masses] ** 2, rtol=1e-5, atol=1)
    np.testing.assert_allclose(
        found.drop(columns=[*masses, "phi"]), expected.drop(columns=[*masses, "phi"]), atol=2e-4
    )
    if name != "JetNet":  # which does not store the jet's phi
        np.testing.assert_allclose(np.exp(1j * found["phi"]), np.exp(1j * expected["phi"]), atol=1e-6)

    columns = jets.columns
    assert [str(columns[name].dtype) for name in ("is_signal", "weight", "event", "jet")] == [
        "boolean",
        "float64",
        "int64",
        "int64",
    ]
    assert all(isinstance(sample, str) for sample in columns["sample"])
    assert not columns.duplicated(["event", "jet"]).any()
    for column in held:
        assert columns[column].tolist() == JETS.columns[column].tolist()
    assert "is_signal" in held or columns["is_signal"].isna().all()
    assert "weight" in held or (columns["weight"] == 1).all()


def test_chunks_are_read_on_their_own_in_any_order(written):
    source = written[0]
    chunks = plan(source, chunk_jets=3)
    assert len(chunks) >= 4
    parts = {i: read_chunk(chunks[i]) for i in random.Random(0).sample(range(len(chunks)), len(chunks))}
    joined, whole = Jets.concatenate([parts[i][0] for i in sorted(parts)]), read(source)
    np.testing.assert_array_equal(joined.particles, whole.particles)
    pd.testing.assert_frame_equal(joined.columns, whole.columns)
    assert sum((report for _, report in parts.values()), ReadReport()).kept == len(JETS)


def test_the_source_sets_sample_role_and_weight(written):
    source, _, held = written
    stored = json.loads(json.dumps(source.to_json()))
    assert Source(**stored) == source
    columns = read(source, sample="mine", role="signal", weight=2).columns
    assert set(columns["sample"]) == {"mine"} and columns["is_signal"].all()
    np.testing.assert_array_equal(columns["weight"], 2 * JETS.columns["weight"] if "weight" in held else 2)


def test_a_truncated_file_is_refused_in_one_line(written, tmp_path):
    source, name, _ = written
    content = Path(source.path).read_bytes()
    cut = len(content) * 2 // 3
    if "CSV" in name or "text" in name:  # cut at the end of a line, these would be whole files
        cut = content.index(b"\n", cut) + 8
    (tmp_path / "cut").write_bytes(content[:cut])
    with pytest.raises(JetlensError, match=r"^\S+cut: [^\n]*truncated[^\n]*$"):
        read(replace(source, path=tmp_path / "cut"))
