"""Try to fool the card's distance between backgrounds, and time a card: `python tests/benchmarks/card.py`.

Give `distance` or `time` to run only that part.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import jetlens as jl
from jetlens.cards.background import background_distance
from jetlens.cards.own_background import Background

sys.path.insert(0, str(Path(__file__).parents[1]))


def distances():
    """One half of the probes' QCD is changed, and compared with the other half as it is."""
    probes = jl.Atlas.open("probes")
    rows = np.random.default_rng(0).permutation(np.flatnonzero(probes.labels == 0))
    ours, theirs = (probes.jets(np.sort(half), (), fields=()) for half in np.array_split(rows, 2))
    padded = theirs.to_padded()
    pt = padded[..., :1]

    def with_pt(changed):
        return jl.Jets.from_padded(np.concatenate([changed, padded[..., 1:3]], axis=2))

    cases = {
        "The same simulation": with_pt(pt),
        "Only 300 jets of it": with_pt(pt)[:300],
        "Only its jets above 1150 GeV": with_pt(pt)[pt.sum(axis=(1, 2)) > 1150],
        "Every pT raised by 2%": with_pt(1.02 * pt),
        "Every pT halved": with_pt(pt / 2),
        "Particles under 1 GeV dropped": with_pt(pt * (pt >= 1)),
        "Particles under 3 GeV dropped": with_pt(pt * (pt >= 3)),
    }
    reference = Background.of(jl.Jets.from_padded(ours.to_padded()[..., :3])).table
    print("| Background | AUC | At equal pT | Differs most | Verdict |\n|---|---|---|---|---|")
    for name, jets in cases.items():
        found = background_distance(Background.of(jets).table, reference)
        aucs = (f"{found[key]:.2f} ± {2 * found[key + '_error']:.2f}" for key in ("auc", "auc_at_equal_pt"))
        cells = name, *aucs, next(iter(found["observables"])), found["verdict"]
        print("|", " | ".join(cells), "|", flush=True)


def timing():
    from particle_networks import Tagger, export_onnx

    with tempfile.TemporaryDirectory() as folder:
        model = export_onnx(Tagger(), Path(folder, "tagger.onnx"))
        inputs = ["--input", "x=pt_fraction,charge", "--input", "mask=mask", "--particles", "24"]
        command = ["card", "--onnx", str(model), *inputs, "--class", "0", "--logits", "-o", folder]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "jetlens", *command], check=True)
        print(f"A card for a small ONNX network, from a new process: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("distance", "time"):
        {"distance": distances, "time": timing}[part]()
