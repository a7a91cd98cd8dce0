"""Rebuild the shipped catalogue of kinds from kinds.toml, with pictures and examples from these atlases.

python pretrained/recipes/kinds.py jets
"""

import sys
import tomllib
from pathlib import Path

import numpy as np

import jetlens as jl
import jetlens_pretrained as shipped
from jetlens.kinds.catalogue import Catalogue, Kinds


def main(*atlases: str) -> None:
    recipe = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    catalogue = Catalogue.model_validate(tomllib.loads(recipe))
    opened = [jl.Atlas.open(name) for name in atlases]
    jets = jl.Jets.concatenate([atlas.jets(np.arange(len(atlas))) for atlas in opened])
    kinds = Kinds._illustrated(catalogue, jets)
    kinds._save(shipped.KINDS / kinds.name)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
