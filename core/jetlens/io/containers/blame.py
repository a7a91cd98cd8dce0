"""Whose fault an exception is: the user's, the machine's, the file's, or jetlens's own."""

import csv
import errno
import lzma
import struct
import traceback
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from jetlens.errors import JetlensError

# Only bytes that break their format raise these. The containers raise EOFError for what they find themselves.
_DAMAGE = (EOFError, csv.Error, lzma.LZMAError, struct.error, zipfile.BadZipFile, zlib.error)
# The libraries that decode files, and raise every kind of exception for a damaged one.
_DECODERS = ("uproot", "h5py", "pyarrow", "awkward", "pyhepmc", "zipfile", "pickletools", "json", "numpy.lib")
_READ_NO_FILE = ("memory", "flat", "cells")
# How HDF5 says that it lacks the plugin for a compression.
_MISSING_FILTER = ("required filter", "can't open directory", "can't find plugin")


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Name the file in whatever is wrong with it. Any other exception passes through."""
    try:
        with np.errstate(all="ignore"):  # non-finite values are counted where the jets are checked
            yield
    except JetlensError as error:
        raise JetlensError(f"{path}: {error}") from None
    except Exception as error:
        if cause := _cause(error):
            raise JetlensError(f"{path}: {cause}") from error
        error.add_note(f"jetlens failed while working on {path}. Please report this.")
        raise


def _cause(error: Exception) -> str | None:
    detail = "".join(filter(str.isprintable, " ".join(str(error).split())[:160])) or type(error).__name__
    if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError):
        return f"{error.strerror or 'cannot be opened'}. Check the path."
    if isinstance(error, MemoryError):
        return "it does not fit in memory. Use smaller chunks, or check the sizes that it claims."
    if isinstance(error, UnicodeDecodeError):
        return "the format is unknown, or text that is not UTF-8. Save it as UTF-8."
    if (
        isinstance(error, OSError) and error.errno and error.errno != errno.EINVAL
    ):  # which a seek to a bad offset gives
        return f"the system could not read it ({detail}). Check the disk or the network, and try again."
    if isinstance(error, ImportError) or not (isinstance(error, _DAMAGE) or _came_from_decoding(error)):
        return None
    if isinstance(error, NotImplementedError) or any(words in detail for words in _MISSING_FILTER):
        return f"it is stored in a way that cannot be read here ({detail}). Save it with default settings."
    return f"it is truncated or damaged ({detail}). Copy or write it again."


def _came_from_decoding(error: Exception) -> bool:
    """Whether the last thing that jetlens did was to ask a library for the content of a file."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [at for at, name in enumerate(modules) if name.startswith("jetlens.")]
    package, _, module = modules[own[-1]].rpartition(".") if own else ("", "", "")
    if package != __package__ or module in _READ_NO_FILE:
        return False
    return any(name.startswith(_DECODERS) for name in modules[own[-1] + 1 : own[-1] + 2])
