"""A gap stays a gap in every file type, and what only looks unusual is ordinary input."""

import subprocess
import sys

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from jet_files import POLAR, narrow_jets, padded, write_hdf5, write_pandas, write_tree
from numpy.testing import assert_array_equal

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.read import read
from jetlens.io.tables import read_table

JETS = narrow_jets(4)
PARTICLES = {f"part_{key}": padded(JETS, POLAR)[..., i].copy() for i, key in enumerate(POLAR)}
WEIGHTS = np.array([0.5, 1.5, 2.5, 3.5])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


def save_npz(path, **arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays)


def save_awkward(path, **arrays):
    ak.to_parquet(ak.Array(arrays), path)


def listed(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    "write",
    [
        lambda path, columns: pq.write_table(pa.table(columns), path),
        lambda path, columns: save_awkward(path, **columns),
        lambda path, columns: pd.DataFrame(columns, dtype=object).to_csv(path, index=False),
    ],
)
def test_gaps_of_every_type(path, write):
    columns = {"event": [2**62 + 1, None, 3], "x": [None, 0.5, 1.5], "ok": [True, False, None]}
    columns["sample"] = ["QCD", None, "W"]
    write(path, columns)
    assert {name: listed(values) for name, values in read_table(path).items()} == columns


@pytest.mark.parametrize(
    "write",
    [
        lambda path, table: write_pandas(path, table, format="table"),
        lambda path, table: write_pandas(path, table, format="table", nan_rep="?"),
        lambda path, table: write_pandas(path, table.astype({"sample": "category"}), format="table"),
        lambda path, table: write_hdf5(path, sample=[b"QCD", b"", b"W"], x=table["x"]),
        lambda path, table: save_npz(path, sample=np.array(["QCD", np.nan, "W"]), x=table["x"]),
        lambda path, table: table.to_csv(path, na_rep="nan", index=False),
    ],
)
def test_a_missing_name_is_never_text(path, write):
    write(path, pd.DataFrame({"sample": ["QCD", None, "W"], "x": [1.0, 2.0, 3.0]}))
    assert listed(read_table(path)["sample"]) == ["QCD", None, "W"]


@pytest.mark.parametrize("gap", [np.ma.masked_equal(WEIGHTS, 1.5), ak.Array([0.5, None, 2.5, 3.5])])
def test_a_masked_value_in_memory_is_no_number(gap):
    assert listed(read(ak.Array(PARTICLES | {"score_a": gap})).columns["score_a"]) == [0.5, None, 2.5, 3.5]


@pytest.mark.parametrize("write", [save_npz, write_hdf5, save_awkward])
def test_column_vectors_and_bytes_are_ordinary(path, write):
    names = np.array([b"QCD", b"QCD", "W\u2032".encode(), b"Z"])
    write(path, **PARTICLES, weight=WEIGHTS[:, None], label=np.array([[0], [0], [1], [1]]), sample=names)
    columns = read(path).columns
    assert columns["sample"].tolist() == ["QCD", "QCD", "W\u2032", "Z"]
    assert columns["weight"].tolist() == WEIGHTS.tolist()
    assert columns["is_signal"].tolist() == [False, False, True, True]


def test_option_types_with_no_gap_are_ordinary(path):
    arrays = PARTICLES | {"weight": WEIGHTS, "event": 2**60 + np.arange(4)}
    save_awkward(
        path, **{name: ak.mask(values, np.ones(values.shape, bool)) for name, values in arrays.items()}
    )
    jets = read(path)
    assert_array_equal(jets.particles, JETS.particles)
    assert_array_equal(jets.columns["event"], arrays["event"])


def test_scores_saved_as_lists_of_one(path):
    write_tree(path, {"score": ak.Array([[0.5], [1.5]])})
    assert read_table(path)["score"].tolist() == [0.5, 1.5]


def test_hdf5_links_are_followed(path, tmp_path):
    write_hdf5(tmp_path / "beside.h5", ids=np.arange(7, 11))
    write_hdf5(path, **PARTICLES, **{"variations/central": WEIGHTS})
    with h5py.File(path, "a") as file:
        file["weight"] = h5py.SoftLink("/variations/central")
        file["event"] = h5py.ExternalLink("beside.h5", "/ids")
        file["variations/loop"] = h5py.SoftLink("/")
    columns = read(path).columns
    assert (columns["weight"].tolist(), columns["event"].tolist()) == (WEIGHTS.tolist(), [7, 8, 9, 10])
    (tmp_path / "beside.h5").unlink()
    with pytest.raises(JetlensError, match=r"event is a link to '/ids' in 'beside\.h5'"):
        read(path)


@pytest.mark.parametrize("chunks", [(2,), None])
def test_entries_that_were_never_written_are_gaps(path, chunks):
    with h5py.File(path, "w") as file:
        file["event"] = np.arange(4)
        scores = file.create_dataset("score", (4,), "i8", chunks=chunks)
        if chunks:
            scores[:2] = 0, 5
    with pytest.warns(JetlensWarning, match="'/score' were never written"):
        assert listed(read_table(path)["score"]) == ([0, 5] if chunks else [None, None]) + [None, None]


def test_jets_that_were_never_written_are_left_out(path):
    with h5py.File(path, "w") as file:
        for name, values in PARTICLES.items():
            file.create_dataset(name, (6, 25), "f8", chunks=(2, 25), fillvalue=1)[:4] = values
    with pytest.warns(JetlensWarning, match="never written|Left out: 2 jets"):
        assert_array_equal(read(path).particles, JETS.particles)


def test_a_virtual_data_set_with_a_missing_source(path, tmp_path):
    layout = h5py.VirtualLayout((5,), "f8")
    for at in (0, 2):
        write_hdf5(tmp_path / f"from{at}.h5", x=WEIGHTS[at : at + 2])
        layout[at : at + 2] = h5py.VirtualSource(f"from{at}.h5", "x", (2,))
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("score", layout)
    with pytest.warns(JetlensWarning, match="never written"):
        assert listed(read_table(path)["score"]) == [*WEIGHTS, None]
    (tmp_path / "from2.h5").unlink()
    with pytest.raises(JetlensError, match=r"'x' in 'from2\.h5' is absent"):
        read_table(path)


def test_external_storage_that_is_too_short(path, tmp_path):
    (tmp_path / "raw").write_bytes(WEIGHTS.tobytes())
    with h5py.File(path, "w") as file:
        file.create_dataset("score", (4,), "f8", external=[(str(tmp_path / "raw"), 0, 32)])
    assert read_table(path)["score"].tolist() == WEIGHTS.tolist()
    (tmp_path / "raw").write_bytes(WEIGHTS[:2].tobytes())
    with pytest.raises(JetlensError, match="too short"):
        read_table(path)


@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_an_hdf5_file_that_is_being_written(path, version):
    writer = (
        f"import h5py; f = h5py.File({str(path)!r}, 'w', libver={version!r}); f['x'] = [1.0]; input('\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", writer], **pipes) as process:
        process.stdout.readline()
        with pytest.raises(JetlensError, match="in use"):
            read_table(path)
        process.communicate(b"\n")


def test_an_hdf5_file_that_is_open_in_this_process(path):
    with h5py.File(path, "w") as file:
        file["score"] = WEIGHTS
        file.flush()
        assert read_table(path)["score"].tolist() == WEIGHTS.tolist()
