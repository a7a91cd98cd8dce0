"""Rank the published and the shipped detectors on both sets of probes, as docs/ranking.md shows them.

    python pretrained/recipes/published.py [WEIGHTS_FOLDER WORK_FOLDER]

With no folders, the scores that ship are ranked. With them, the published networks first score the probes
again, and their scores replace those in the shipped atlases. That needs weaver-core, and these files:

    ParticleNet_kin.pt, ParticleNet_kinpid.pt   github.com/jet-universe/particle_transformer, in models/
    autoencoder.h5                              github.com/Boosted-X-H-bb-Y-anomalous-jet/DelphesDemonstrator

Finished scores stay in WORK_FOLDER, and an interrupted run resumes.
"""

import hashlib
import itertools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from published_networks import cms_autoencoder, particlenet

import jetlens as jl
from jetlens.cards.probes import shipped_sets
from jetlens.cards.results import MAX_DETECTORS, Results
from jetlens.cards.wording import figure, percent
from jetlens.files import replacing
from jetlens.scoring.detectors import compute
from jetlens.store.manifest import read_manifest, write_manifest
from jetlens.store.store import Store
from jetlens.store.writing import store_columns


@dataclass(frozen=True)
class Published:
    file: str  # a pattern
    network: Callable[[Path], jl.detectors.Network]
    score: str
    supervised: bool
    credit: str


_FOLDED, _NOT_QCD = partial(particlenet, folded=True), "1 - P(QCD)"
_JETCLASS = "by Qu and Gouskos (arXiv:1902.08570), trained on JetClass by Qu, Li and Qian (arXiv:2202.03772)"
PUBLISHED = {
    "cms_autoencoder": Published(
        "*autoencoder.h5",
        cms_autoencoder,
        "mean squared error of the image",
        False,
        "The jet autoencoder of the CMS Collaboration's search B2G-24-015 (arXiv:2509.13635)",
    ),
    "particlenet": Published(
        "ParticleNet_kin.pt", _FOLDED, _NOT_QCD, True, f"ParticleNet without particle types, {_JETCLASS}"
    ),
    "particlenet_types": Published(
        "ParticleNet_kinpid.pt", _FOLDED, _NOT_QCD, True, f"ParticleNet with particle types, {_JETCLASS}"
    ),
}
COLUMNS = [("hadronic", 0.1), ("hadronic", 0.01), ("hadronic", 0.001), ("leptonic", 0.01), ("dark", 0.01)]


def weights_of(name: str, folder: Path) -> Path:
    found = sorted(folder.glob(PUBLISHED[name].file))
    if len(found) != 1:
        raise jl.JetlensError(f"{folder} must hold one file {PUBLISHED[name].file}, and has {len(found)}.")
    return found[0]


def ship(probes: Store, name: str, weights: Path, work: Path) -> None:
    """Each score has a file of its own, so the probes' other files stay as they are."""
    entry, column = PUBLISHED[name], f"score_{name}"
    digest = hashlib.sha256(weights.read_bytes()).hexdigest()
    kept = work / f"{probes.name}-{probes.manifest.id[:8]}-{name}-{digest[:8]}.npy"
    if not kept.exists():
        scores, _ = compute(probes, entry.network(weights))
        with replacing(kept) as temporary:
            np.save(temporary, scores)
    table = pa.table({column: np.load(kept).astype(np.float32)})
    if column in probes.columns:
        same = np.isclose(table[column], probes.column(column), rtol=1e-3, atol=0).mean()
        print(
            f"{name} on {probes.name}: {same:.2%} of the scores are within 0.1% of those that they replace."
        )
    origin = {
        "origin": f"published detector {name}",
        "credit": entry.credit,
        "score": entry.score,
        "supervised": entry.supervised,
        "weights_sha256": digest,
    }
    manifest = read_manifest(probes.path)
    store_columns(probes.path, manifest, f"columns/{column}.parquet", [table], table.schema, {name: origin})
    write_manifest(probes.path, manifest)


def cards(probes: Store) -> dict[str, jl.Card]:
    """The card that each detector is on. The published ones share one, which compares them jet by jet."""
    names = list(dict.fromkeys([*PUBLISHED, "wide", *probes.detectors]))
    found: dict[str, jl.Card] = {}
    for start in range(0, len(names), MAX_DETECTORS):
        some = names[start : start + MAX_DETECTORS]
        card = jl.card({name: name for name in some}, probes=probes.name, variations=False)
        found |= dict.fromkeys(some, card)
    return found


def ranking(of: dict[str, jl.Card]) -> str:
    first = next(iter(of.values()))
    rows = []
    for name in jl.Card.rank(dict.fromkeys(of.values()))["detector"]:
        rows.append([f"`{name}`", *(figure(of[name].breadth(*each, detector=name)) for each in COLUMNS)])
    rows.append(["Best plain cut", *(figure(first.breadth(*each, detector="best_cut")) for each in COLUMNS)])
    rows.append(["Random score", *(f"{rate:g}" for _, rate in COLUMNS)])
    return _markdown(["Detector", *(f"{group.title()}, {percent(rate)}" for group, rate in COLUMNS)], rows)


def efficiencies(of: dict[str, jl.Card]) -> str:
    """What the flat cut at 1% keeps of each family, of each shape and at each true mass."""
    columns = {}
    for name, card in of.items():
        results = Results.model_validate(card.results)
        (detector,) = (each for each in results.detectors if each.name == name)
        kinds = pd.DataFrame(kind.model_dump() for kind in detector.groups["hadronic"].kinds)
        shapes = kinds.groupby("row")["flat"].mean().rename(dict(enumerate(results.catalogue.rows)))
        masses = detector.versus["truth_mass"]["hadronic"]
        columns[name] = {
            **{each.label: each.flat.value for each in detector.samples},
            **{f"hadronic, {shape}": value for shape, value in shapes.items()},
            **{f"hadronic, {each.label} GeV": each.flat.value for each in masses},
        }
    return pd.DataFrame(columns).to_string(float_format="{:.3f}".format)


def remarks(probes: Store, of: dict[str, jl.Card]) -> list[str]:
    qcd = probes.to_pandas(rows=np.flatnonzero(probes.labels == 0))
    results = of["particlenet"].results
    lines = [each["verdict"] for each in results["comparisons"] if each["reference"] is None]
    lines += [
        f"Best plain cut, {key}: {each['name']}" for key, each in results["references"]["best_cut"].items()
    ]
    shares = {
        "QCD within JetClass's 500 to 1,000 GeV": qcd["pt"].between(500, 1000),
        **{f"QCD that {name} calls QCD": qcd[f"score_{name}"] < 0.5 for name in PUBLISHED if "net" in name},
    }
    lines += [f"{what}: {np.average(which, weights=qcd['weight']):.1%}" for what, which in shares.items()]
    for name in PUBLISHED:
        raw = of[name].breadth("hadronic", 0.01, detector=name, flat=False)
        lines.append(f"Raw hadronic breadth of {name} at 1%: {figure(raw)}")
    return lines


def _markdown(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def main(*folders: str) -> None:
    if folders:
        weights, work = map(Path, folders)
        files = {name: weights_of(name, weights) for name in PUBLISHED}
        work.mkdir(parents=True, exist_ok=True)
        for probes, name in itertools.product(shipped_sets().values(), PUBLISHED):
            ship(probes, name, files[name], work)
    for probes in shipped_sets().values():
        of = cards(probes)
        parts = [f"## {probes.name}", ranking(of), efficiencies(of), "\n".join(remarks(probes, of))]
        print(*parts, sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (1, 3):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except jl.JetlensError as error:
        sys.exit(str(error))
