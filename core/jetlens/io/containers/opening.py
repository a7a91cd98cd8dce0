"""Telling a file's type by its content, and turning whatever goes wrong with it into one line."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from jetlens.errors import JetlensError
from jetlens.io import limits
from jetlens.io.containers.base import Container
from jetlens.io.containers.compression import decompressed

_HDF5 = b"\x89HDF\r\n\x1a\n"


@contextmanager
def opened(
    path: str | Path, tree: str | None = None, jets: bool = True, units: str = "GeV"
) -> Iterator[Container]:
    """The file as a container. Any failure within the block becomes a JetlensError that names the file."""
    with blaming(path), closing(_open(Path(path), tree, jets, units)) as container:
        yield container


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # non-finite values are counted where the jets are checked
            yield
    except JetlensError as error:
        raise JetlensError(f"{path}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise JetlensError(f"{path}: {error.strerror or 'cannot be opened'}. Check the path.") from None
    except MemoryError as error:
        raise JetlensError(
            f"{path}: it does not fit in memory, or is damaged. Use smaller chunks."
        ) from error
    except UnicodeDecodeError:
        raise JetlensError(
            f"{path}: the format is unknown, or text that is not UTF-8. Save it as UTF-8."
        ) from None
    except ImportError:
        raise
    except Exception as error:  # the libraries underneath raise every kind for a damaged file
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        cause = "".join(filter(str.isprintable, cause))
        raise JetlensError(
            f"{path}: it is truncated or damaged ({cause}). Copy or write it again."
        ) from error


def _open(path: Path, tree: str | None, jets: bool, units: str) -> Container:
    with path.open("rb") as stream:
        head = stream.read(4096)
    if head.startswith(b"PAR1"):
        from jetlens.io.containers.parquet import Parquet

        return Parquet(path)
    if head.startswith(b"root\0"):
        from jetlens.io.containers.root import Root

        return Root(path, tree)
    if any(head.startswith(_HDF5, user_block) for user_block in (0, 512, 1024, 2048)):
        from jetlens.io.containers.hdf5 import Hdf5

        return Hdf5(path, tree)
    if head.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        from jetlens.io.containers.numpy_files import NumpyFile

        return NumpyFile(path, archive=head.startswith(b"PK"))

    with decompressed(path) as text:
        head = text.read(limits.TEXT_LINE_BYTES)
    if not head.strip():
        raise JetlensError("the file is empty. Copy or write it again.")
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
