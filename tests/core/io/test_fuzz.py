"""A damaged file gives usable jets or one line of error, and nothing else."""

import os
import random
import warnings

import numpy as np
import pytest
from jet_files import FORMATS, narrow_jets

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.read import read
from jetlens.io.tables import read_table
from jetlens.jets.observables import observables

ROUNDS = int(os.environ.get("JETLENS_FUZZ_ROUNDS", 8))
WORDS = [b"\n", b",", b";", b'"', b"-", b"nan", b"1e999", b"99999999999999999999", b"\0", b"\xff" * 4]


def damaged(content, draw):
    content = bytearray(content)
    for _ in range(draw.choice([1, 1, 3])):
        # Headers and footers hold most of the structure.
        at = draw.choice([draw.randrange(600), -draw.randrange(600), draw.randrange(10**9)]) % len(content)
        word = draw.choice(WORDS)
        match draw.randrange(5):
            case 0:
                del content[at + 1 : at + draw.choice([2, 50, len(content)])]
            case 1:
                content[at:at] = word
            case 2:
                content[at : at + len(word)] = word
            case _:
                content[at] ^= 1 << draw.randrange(8)
    return bytes(content)


@pytest.mark.parametrize("name", FORMATS)
def test_damaged_files(name, tmp_path):
    write, _, _, options = FORMATS[name]
    write(narrow_jets(6, 8), tmp_path / "whole")
    content, draw = (tmp_path / "whole").read_bytes(), random.Random(name)
    for i in range(ROUNDS):
        path = tmp_path / f"damaged{i}"
        path.write_bytes(damaged(content, draw))
        with warnings.catch_warnings(action="ignore", category=JetlensWarning):
            try:
                if i % 4 == 3:
                    assert len(read_table(path)) > 0
                    continue
                jets = read(path, **options)
            except JetlensError as error:
                assert str(error).startswith(f"{path}: ") and str(error).isprintable()
            else:
                assert np.isfinite(observables(jets)[["pt", "mass", "tau1", "tau4"]]).all(axis=None)
                assert np.isfinite(jets.columns["weight"]).all()
