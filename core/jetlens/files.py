"""Writing files so that an interruption never leaves half of one."""

import itertools
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from jetlens.errors import JetlensError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` if the block succeeds."""
    with replacing_together([path]) as (temporary,):
        yield temporary


@contextmanager
def replacing_together(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """As `replacing`, for files that belong together. A kill never leaves an old one beside a new one.

    No file system swaps several files at once, so a kill may leave some missing, though never the first.
    """
    temporaries = [path.with_name(f".tmp-{uuid.uuid4().hex[:12]}{path.suffix}") for path in paths]
    try:
        yield temporaries
        for temporary in temporaries:
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        for path in paths[1:]:
            path.unlink(missing_ok=True)
        for temporary, path in zip(temporaries, paths, strict=True):
            temporary.replace(path)
    finally:
        for temporary in temporaries:
            temporary.unlink(missing_ok=True)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise JetlensError(f"{path} already exists. Choose another name, or pass --overwrite.")


def refuse_own_input(outputs: Iterable[Path], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse to write over an input, by whatever name or link. Inputs that are no files are passed over."""
    for output, given in itertools.product(outputs, inputs):
        if output.exists() and Path(given).exists() and output.samefile(given):
            raise JetlensError(f"{output} would replace the input {given}. Choose another name.")
