"""Telling a file's type by its content."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container
from jetlens.io.containers.blame import blaming
from jetlens.io.containers.compression import codec_of, decompressed
from jetlens.io.containers.parts import is_parquet, parts_of

__all__ = ["blaming", "opened"]

_HDF5 = b"\x89HDF\r\n\x1a\n"
# These are read a piece at a time, from anywhere in the file, which a compressed stream does not allow.
_BINARY = {_HDF5: "an HDF5", b"PAR1": "a Parquet", b"root\0": "a ROOT", b"\x93NUMPY": "a NumPy"}
_BINARY |= {b"PK\x03\x04": "a NumPy or zip"}


@contextmanager
def opened(
    path: str | Path, tree: str | None = None, jets: bool = True, units: str = "GeV"
) -> Iterator[Container]:
    """A file, or a folder or glob of Parquet parts, as a container. An error in the block names the path."""
    with blaming(path), closing(_open(Path(path), tree, jets, units)) as container:
        yield container


def _open_parts(path: Path) -> Container:
    from jetlens.io.containers.parquet import Parquet

    files = parts_of(path)
    if not files and not path.exists():
        raise JetlensError("No such file or directory. Check the path.")
    if not files or not all(map(is_parquet, files)):
        raise JetlensError("only Parquet files can be the parts of one table. Name one file.")
    return Parquet(files)


def _refuse_tar(head: bytes) -> None:
    """HDF5 would take the archive's header for a user block, and read its first file alone."""
    if head[257:263] in (b"ustar\0", b"ustar "):
        raise JetlensError("it is a tar archive. Unpack it, and give the files that it holds.")


def _refuse_packed(path: Path, head: bytes) -> None:
    """`head` is the start of the file's content, after any decompression."""
    _refuse_tar(head)
    for start, kind in _BINARY.items():
        if head.startswith(start):
            raise JetlensError(
                f"it is {kind} file that was compressed with {codec_of(path)}, and only text can be read "
                "in that form. Unpack it first."
            )


def _open(path: Path, tree: str | None, jets: bool, units: str) -> Container:
    if path.is_dir() or not path.exists():
        return _open_parts(path)
    with path.open("rb") as stream:
        head = stream.read(4096)
    _refuse_tar(head)
    if head.startswith(b"PAR1"):
        from jetlens.io.containers.parquet import Parquet

        return Parquet([path])
    if head.startswith(b"root\0"):
        from jetlens.io.containers.root import Root

        return Root(path, tree)
    if not codec_of(path) and any(head.startswith(_HDF5, block) for block in (0, 512, 1024, 2048)):
        from jetlens.io.containers.hdf5 import Hdf5

        return Hdf5(path, tree)
    if head.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        from jetlens.io.containers.numpy_files import NumpyFile

        return NumpyFile(path, archive=head.startswith(b"PK"))

    with decompressed(path) as text:
        head = text.read(limits.TEXT_LINE_BYTES)
    if not head.strip():
        raise JetlensError("the file is empty. Copy or write it again.")
    _refuse_packed(path, head)
    if b"\0" in head or head.startswith(b"\x80"):
        raise JetlensError(
            "the format is unknown, or text that is not UTF-8. Give ROOT, Parquet, HDF5, NumPy, HepMC or "
            "CSV in UTF-8 (pickles are never loaded)."
        )
    if b"<LesHouchesEvents" in head[:4096]:
        raise JetlensError(
            "it is a Les Houches (LHE) file, which holds the partons of the hard process and no jets. "
            "It must be showered first, for example with Pythia: give the HepMC or Delphes file from that."
        )
    if jets:
        from jetlens.io.containers.event_text import FastJetText, HepMC

        if head.lstrip().startswith(b"HepMC::"):
            return HepMC(path, head, convert_units=units == "GeV")
        if values := FastJetText.values_a_line(head):
            return FastJetText(path, values)
    from jetlens.io.containers.delimited import Delimited

    return Delimited(path, head)
