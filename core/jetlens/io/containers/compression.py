"""Text files, which often come compressed."""

import io
import lzma
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\x00": "xz"}


def codec_of(path: Path) -> str | None:
    with path.open("rb") as stream:
        magic = stream.read(6)
    return next((codec for start, codec in _CODECS.items() if magic.startswith(start)), None)


def decompressed(path: Path) -> IO[bytes]:
    codec = codec_of(path)
    if codec == "xz":
        return cast(IO[bytes], lzma.open(path))
    return path.open("rb") if codec is None else io.BufferedReader(pa.input_stream(path, compression=codec))
