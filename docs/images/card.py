"""Draw the first page of the manual's card from the probes: `python docs/images/card.py`."""

import io
from pathlib import Path

from PIL import Image

import jetlens as jl

content = io.BytesIO()
jl.card("autoencoder", background="jets").figure().savefig(content, format="png", dpi=125)
Image.open(content).convert("RGB").save(Path(__file__).with_suffix(".png"), optimize=True)
