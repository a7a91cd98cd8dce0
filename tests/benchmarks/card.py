"""The checks of the card in docs/validation-card.md: `python tests/benchmarks/card.py`.

Give `errors`, `quick`, `seeds`, `distance` or `time` to run only that part.
"""

import itertools
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import jetlens as jl
from jetlens.cards.background import COMPARED, background_distance
from jetlens.cards.own_background import Background
from jetlens.cards.probes import shipped_sets
from jetlens.cards.wording import figure
from jetlens.studies.breadth import Sample

sys.path.insert(0, str(Path(__file__).parents[1]))


def table(head, rows):
    print("|", " | ".join(head), "|\n" + "|---" * len(head) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)


def errors(draws=30):
    """The error of a flat hadronic breadth, over its scatter when the jets are drawn again and made flat."""
    rates, rows = (0.1, 0.01, 0.001), []

    def measured(sample, name):
        flat = sample.flat((sample.scores if name in sample.scores else sample.observables)[name].to_numpy())
        return [sample.breadth(flat, rate) for rate in rates]

    for probes, store in shipped_sets().items():
        _, jets = Sample.of(store).first_group()
        for name in ("wide", "emd_knn", "tau2", "tau21"):
            drawn = np.random.default_rng(0).integers(len(jets.signal), size=(draws, len(jets.signal)))
            values = [[each.value for each in measured(jets[again], name)] for again in drawn]
            ratios = [each.error for each in measured(jets, name)] / np.nanstd(values, axis=0, ddof=1)
            rows.append([f"`{probes}`", f"`{name}`", *(f"{ratio:.1f}" for ratio in ratios)])
    table(["Probes", "Score", *(f"{100 * rate:g}%" for rate in rates)], rows)


def quick():
    """Every stored score, on the fixed part and on the whole."""
    rows, pulls, widths = [], [], []
    for names in np.reshape(jl.Atlas.open("probes").detectors, (-1, 4)).tolist():
        cards = [
            jl.card({name: name for name in names}, quick=each, variations=False) for each in (True, False)
        ]
        for name, group in itertools.product(names, cards[0].results["groups"]):
            for rate in (0.1, 0.01):
                part, whole = (card.breadth(group, rate, detector=name) for card in cards)
                pulls.append(part.interval[0] <= whole.value <= part.interval[1])
                widths.append(part.error / whole.error)
        rows += [[f"`{name}`", *(figure(card.breadth(detector=name)) for card in cards)] for name in names]
    table(["Detector", "Quick", "Whole"], rows)
    print(f"{sum(pulls)} of {len(pulls)} quick intervals hold the whole set's value.")
    print(f"They are {np.nanmedian(widths):.1f} times as wide in the median.")


def seeds():
    """Ten isolation forests that differ only in their seed, one against one and five against five."""
    from sklearn.ensemble import IsolationForest

    demo, probes = jl.Atlas.open("jets"), jl.Atlas.open("probes")
    training = demo.to_pandas(COMPARED, np.flatnonzero(demo.labels == 0)).fillna(0)
    jets = probes.to_pandas(COMPARED).fillna(0)
    scores = [-IsolationForest(random_state=seed).fit(training).score_samples(jets) for seed in range(10)]
    both = jl.card({"first": scores[:5], "second": scores[5:]}, background_efficiency=0.1)
    values = [value for name in ("first", "second") for value in both.breadth(detector=name).trainings]
    ends = {"best": scores[np.argmax(values)], "worst": scores[np.argmin(values)]}
    for card in (jl.card(ends, background_efficiency=0.1), both):
        print(card.results["comparisons"][0]["verdict"])


def distances():
    """One half of the probes' QCD is changed, and compared with the other half as it is."""
    probes = jl.Atlas.open("probes")
    rows = np.random.default_rng(0).permutation(np.flatnonzero(probes.labels == 0))
    ours, theirs = (probes.jets(np.sort(half), ["weight"], fields=()) for half in np.array_split(rows, 2))
    padded = theirs.to_padded()
    pt = padded[..., :1]

    def with_pt(changed):
        return jl.Jets.from_padded(np.concatenate([changed, padded[..., 1:3]], axis=2), theirs.columns)

    cases = {
        "The same simulation": with_pt(pt),
        "Only 1,000 jets of it": with_pt(pt)[np.random.default_rng(1).permutation(len(pt))[:1000]],
        "Only its jets above 1150 GeV": with_pt(pt)[pt.sum(axis=(1, 2)) > 1150],
        "Every pT raised by 2%": with_pt(1.02 * pt),
        "Every pT halved": with_pt(pt / 2),
        "Particles under 1 GeV dropped": with_pt(pt * (pt >= 1)),
        "Particles under 3 GeV dropped": with_pt(pt * (pt >= 3)),
    }
    reference = Background.of(jl.Jets.from_padded(ours.to_padded()[..., :3], ours.columns)).table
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
        subprocess.run([sys.executable, "-m", "jetlens", *command], check=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        print(f"A card for a small ONNX network, from a new process: {seconds:.0f} s of CPU time")


if __name__ == "__main__":
    parts = {"errors": errors, "quick": quick, "seeds": seeds, "distance": distances, "time": timing}
    for part in sys.argv[1:] or parts:
        parts[part]()
