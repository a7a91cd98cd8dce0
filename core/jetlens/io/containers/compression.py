"""Text files, which often come compressed."""

import io
import lzma
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}


def decompressed(path: Path) -> IO[bytes]:
    with path.open("rb") as stream:
        magic = stream.read(6)
    if magic == b"\xfd7zXZ\x00":
        return cast(IO[bytes], lzma.open(path))
    for start, codec in _CODECS.items():
        if magic.startswith(start):
            return io.BufferedReader(pa.input_stream(path, compression=codec))
    return path.open("rb")
