import gzip
import struct

import numpy as np
import pytest

from jetlens import JetlensError
from jetlens.io.digits import read_digits

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 28, 28), np.uint8)
LABELS = np.array([3, 1, 4, 1, 5], np.uint8)


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.tobytes()


def test_the_published_files(public_data):
    [digits] = read_digits(public_data / "mnist")
    assert digits.images.shape == (10_000, 28, 28)
    assert digits.labels[:10].tolist() == [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]
    assert digits.images.mean() == pytest.approx(0.1325, abs=1e-4)


def test_the_bundled_digits_look_like_mnist():
    [digits] = read_digits("sklearn")
    assert digits.images.shape == (1797, 28, 28)
    rows = digits.images.sum(axis=2) @ np.arange(28) / digits.images.sum(axis=(1, 2))
    assert np.abs(rows - 13.5).max() < 1.5
    middle = digits.images[:, 12:16, 13:15].mean(axis=(1, 2))
    assert middle[digits.labels == 0].mean() < 0.1 < 0.8 < middle[digits.labels == 1].mean()


@pytest.mark.parametrize(
    "names",
    [
        ["train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"],
        ["train-images.idx3-ubyte", "train-labels.idx1-ubyte"],
        ["TRAIN-IMAGES-IDX3-UBYTE", "train-labels-idx1-ubyte.gz"],
        ["a-images-idx3-ubyte", "a-images-idx3-ubyte.gz", "a-labels-idx1-ubyte"],
    ],
)
def test_files_as_they_are_saved(tmp_path, names):
    for name in names:
        content = idx(LABELS if "labels" in name else IMAGES)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    for source in (tmp_path, tmp_path / names[0]):
        [digits] = read_digits(source)
        np.testing.assert_allclose(digits.images * 255, IMAGES, atol=1e-4)
        assert digits.labels.tolist() == LABELS.tolist()


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (idx(IMAGES)[:-1], LABELS, "not a whole idx file"),
        (gzip.compress(idx(IMAGES))[:-500], LABELS, "not a whole idx file"),
        (b"", LABELS, "not a whole idx file"),
        (idx(IMAGES[:, :8]), LABELS, "28 x 28"),
        (idx(IMAGES * 0), LABELS, "5 blank images"),
        (idx(IMAGES), LABELS[:4], "4 labels for 5 images"),
        (bytes([0, 0, 8, 3]) + struct.pack(">3I", 2**32 - 1, 28, 28), LABELS, "1 to 300,000"),
    ],
    ids=["short", "short archive", "empty", "shape", "blank", "labels", "huge"],
)
def test_bad_files_name_their_fault(tmp_path, images, labels, cause):
    (tmp_path / "x-images-idx3-ubyte").write_bytes(images)
    (tmp_path / "x-labels-idx1-ubyte").write_bytes(idx(labels))
    with pytest.raises(JetlensError, match=cause):
        read_digits(tmp_path)


def test_images_need_no_labels_but_a_folder_needs_images(tmp_path):
    with pytest.raises(JetlensError, match="sklearn"):
        read_digits(tmp_path)
    (tmp_path / "mine.idx").write_bytes(idx(IMAGES))
    assert read_digits(tmp_path / "mine.idx")[0].labels.tolist() == [-1] * 5
