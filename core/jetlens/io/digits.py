"""Handwritten digits as 28 x 28 images: MNIST's idx files, and the 1,797 that scikit-learn bundles."""

import lzma
import math
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jetlens.embedding.images import SIDE
from jetlens.errors import JetlensError
from jetlens.io.containers.compression import decompressed

BUNDLED = "sklearn"
MAX_IMAGES = 300_000
UNLABELLED = -1

_IMAGE_FILE = re.compile(r"images[-._]idx3", re.IGNORECASE)
_UNSIGNED_BYTES = b"\x00\x00\x08"
_BOX = 20  # MNIST fits each digit into a box of this side


@dataclass(frozen=True)
class Digits:
    images: np.ndarray  # (n, 28, 28) float32, from 0 to 1
    labels: np.ndarray


def read_digits(source: str | Path) -> list[Digits]:
    """The sets in "sklearn", an idx file of images, or a folder of them. Labels lie beside their images."""
    if source == BUNDLED:
        return [_bundled()]
    path = Path(source).expanduser()
    if path.is_file():
        return [_from_idx(path)]
    found = sorted(each for each in path.glob("*") if _IMAGE_FILE.search(each.name) and each.is_file())
    if not found:
        raise JetlensError(
            f"{source} is not a file like t10k-images-idx3-ubyte.gz, nor a folder with one. "
            f"Name one, or {BUNDLED} for the digits that need no download."
        )
    # A file is often kept beside its own archive.
    return [_from_idx(each) for each in found if not (each.suffix and each.with_suffix("") in found)]


def _from_idx(path: Path) -> Digits:
    images = _read_idx(path, (SIDE, SIDE), "images of 28 x 28 bytes")
    if blank := np.count_nonzero(~images.any(axis=(1, 2))):
        raise JetlensError(f"{path} holds {blank:,} blank images, which have no ink to move. Remove them.")
    labels = np.full(len(images), UNLABELLED)
    if match := _IMAGE_FILE.search(path.name):
        pattern = re.compile(re.escape(path.name[: match.start()]) + r"labels[-._]idx1", re.IGNORECASE)
        beside = sorted(each for each in path.parent.iterdir() if pattern.match(each.name) and each.is_file())
        if beside:
            labels = _read_idx(beside[0], (), "labels").astype(int)
            if len(labels) != len(images):
                raise JetlensError(
                    f"{beside[0]} has {len(labels):,} labels for {len(images):,} images. Download both again."
                )
    return Digits(images / np.float32(255), labels)


def _read_idx(path: Path, item: tuple[int, ...], expected: str) -> np.ndarray:
    header = struct.Struct(f">3sB{1 + len(item)}I")
    try:
        with decompressed(path) as stream:
            magic, rank, count, *shape = header.unpack(stream.read(header.size))
            if (magic, rank, tuple(shape)) != (_UNSIGNED_BYTES, 1 + len(item), item):
                raise ValueError
            if 0 < count <= MAX_IMAGES:
                return np.frombuffer(stream.read(count * math.prod(item)), np.uint8).reshape(count, *item)
    except PermissionError:
        raise
    except (OSError, ValueError, EOFError, struct.error, lzma.LZMAError):
        raise JetlensError(
            f"{path} is not a whole idx file of {expected}. Check or download it again."
        ) from None
    raise JetlensError(f"{path} has {count:,} entries. Use a file of 1 to {MAX_IMAGES:,}.")


def _bundled() -> Digits:
    """Enlarged from 8 x 8, sharpened, and centred on their ink, to look as MNIST's do."""
    from scipy.ndimage import center_of_mass, zoom
    from sklearn.datasets import load_digits

    bundle = load_digits()
    images = np.zeros((len(bundle.images), SIDE, SIDE), np.float32)
    for image, small in zip(images, bundle.images, strict=True):
        blurred = zoom(small / small.max(), _BOX / len(small), order=1, mode="nearest", grid_mode=True)
        box = np.rint(255 * np.clip((blurred - 0.35) / 0.4, 0, 1)) / 255
        top, left = np.rint((SIDE - 1) / 2 - np.array(center_of_mass(box))).astype(int).clip(0, SIDE - _BOX)
        image[top : top + _BOX, left : left + _BOX] = box
    return Digits(images, bundle.target)
