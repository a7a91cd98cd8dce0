"""A file is called damaged only when it is."""

import bz2
import errno
import gzip
import lzma
import tarfile

import h5py
import jet_files
import pytest

import jetlens as jl
from jetlens.io.containers import hdf5
from jetlens.io.layouts import particles
from jetlens.io.tables import read_table

JETS = jet_files.narrow_jets()


@pytest.mark.parametrize(
    ("write", "compress", "words"),
    [
        (jet_files.hdf5_compound, gzip.compress, "HDF5 file that was compressed with gzip"),
        (jet_files.jetclass_1, lzma.compress, "ROOT file that was compressed with xz"),
        (jet_files.simulation_shard, bz2.compress, "Parquet file that was compressed with bz2"),
    ],
)
def test_a_compressed_binary_file_is_called_compressed(tmp_path, write, compress, words):
    write(JETS, tmp_path / "plain")
    (tmp_path / "packed").write_bytes(compress((tmp_path / "plain").read_bytes()))
    with pytest.raises(jl.JetlensError, match=words):
        jl.read(tmp_path / "packed")


def test_a_tar_archive_is_called_one(tmp_path):
    jet_files.hdf5_compound(JETS, tmp_path / "jets.h5")
    for mode in ("w", "w:gz"):
        with tarfile.open(tmp_path / "all", mode, format=tarfile.GNU_FORMAT) as archive:
            archive.add(tmp_path / "jets.h5", "jets.h5")
        with pytest.raises(jl.JetlensError, match="tar archive"):
            jl.read(tmp_path / "all")


@pytest.mark.parametrize(("module", "name"), [(particles, "_fields"), (hdf5, "_shape")])
def test_a_bug_is_not_blamed_on_the_file(tmp_path, monkeypatch, module, name):
    jet_files.hdf5_compound(JETS, tmp_path / "jets.h5")
    monkeypatch.setattr(module, name, lambda *arguments: {}["oops"])
    with pytest.raises(KeyError, match="oops"):
        jl.read(tmp_path / "jets.h5")


def test_a_failing_disk_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ESTALE, "Stale file handle")

    jet_files.hdf5_compound(JETS, tmp_path / "jets.h5")
    monkeypatch.setattr(hdf5, "unwritten", fail)
    with pytest.raises(jl.JetlensError, match=r"the system could not read it.*Stale"):
        jl.read(tmp_path / "jets.h5")


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        for name in ("event", "pt", "eta", "phi"):
            file.create_dataset(name, (10**12,), "f4", chunks=(10**6,))
    for read in (read_table, jl.read):
        with pytest.raises(jl.JetlensError, match="1,000,000,000,000 entries, over the limit"):
            read(tmp_path / "huge.h5")
