"""The sets of probes: a weighted sample of their simulated QCD, and a check that it is not biased.

Searches keep 0.1% of the background at every mass, and an even sample of a size that can be shipped has
almost no heavy jets there. So each QCD jet is drawn with a chance that is high if its masses are rare or if
one of a few detectors finds it unusual, and its weight is the inverse of that chance.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.optimize import brentq

import jetlens as jl
import jetlens_pretrained as shipped
from jetlens.detectors.jet import registry
from jetlens.kinds.groups import group_samples
from jetlens.simulate.acceptance import Probes
from jetlens.store.folder import MAIN_TABLE
from jetlens.store.parquet import rounded, write_columns

VERSION = 2
GUIDES = {"wide": 3, "xgboost": 1, "emd_radiation": 1}  # and how much say each has
OTHERS = ("autoencoder", "mlp", "isolation_forest", "rarity")
MASSES = ["mass", "softdrop_mass"]
LEAST_CHANCE = 1 / 15  # so that a detector unlike the guides can still be measured at 0.1%
STEPS = {"d0": 2**-8, "dz": 2**-6, "d0_error": 2**-10, "dz_error": 2**-10}  # in mm
_SIZES = 24
_GROOMED_EDGES = (0.4, 0.7, 0.9, 0.999)  # jets that grooming leaves whole are a class of their own


def simulated(name: str) -> jl.Jets:
    return jl.read([f"{name}/{process.name}-*.parquet" for process in Probes().processes])


def parent(name: str) -> pd.DataFrame:
    """The observables, kinds and scores of all the simulated jets. They are kept beside them."""
    path = Path(f"{name}-parent.atlas")
    if not path.exists():
        jl.build(simulated(name), path, ["euclidean"], [*GUIDES, *OTHERS], compact=16)
    return jl.Atlas.open(path).to_pandas()


def flat(table: pd.DataFrame, detector: str) -> np.ndarray:
    background = ~table["is_signal"].to_numpy(bool)
    scores, masses = table[f"score_{detector}"].to_numpy(), table[MASSES].to_numpy()
    return jl.decorrelate(scores, masses, background, table["weight"].to_numpy())


def chances(qcd: pd.DataFrame, count: int) -> np.ndarray:
    """Each jet's chance of being drawn. They add up to `count`."""
    size = np.log((qcd["mass"] / qcd["pt"]).clip(0.015, 0.6))
    groomed = (qcd["softdrop_mass"] / qcd["mass"]).fillna(1)
    cells = [pd.cut(size, _SIZES), np.digitize(groomed, _GROOMED_EDGES)]
    rarity = 1 / size.groupby(cells, observed=True).transform("size").to_numpy()
    unusual = sum(say * (1.001 - flat(qcd, name)) ** -0.8 for name, say in GUIDES.items())
    wanted = rarity**0.8 * unusual

    def scaled(factor: float) -> np.ndarray:
        return np.clip(factor * wanted, LEAST_CHANCE, 1)

    return scaled(brentq(lambda factor: scaled(factor).sum() - count, 0, 1 / wanted.min()))


def draw(table: pd.DataFrame, chance: np.ndarray, seed: int) -> pd.DataFrame:
    """The signal, after a systematic sample of the QCD in random order. The index is the parent's row."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(chance))
    steps = np.floor(np.cumsum([random.random(), *chance[order]]))
    rows = order[np.diff(steps) > 0]
    # Rounding the weights to a thousandth makes them much smaller to store.
    qcd = table.iloc[rows].assign(weight=rounded(1 / chance[rows], 10).astype(float))
    return pd.concat([qcd, table[table["is_signal"].to_numpy(bool)]])


def ship(name: str, pt: list[int], drawn: int, seed: int) -> None:
    table = parent(name)
    qcd = table[table["sample"] == "QCD"]
    chosen = draw(table, chances(qcd, drawn), seed)
    jets = simulated(name)[chosen.index.to_numpy()].assign(weight=chosen["weight"].to_numpy())
    # At a build's own precision, the impact parameters would take half of the atlas.
    coarse = {key: rounded(np.rint(jets.fields[key] / step) * step + 0, 3) for key, step in STEPS.items()}
    built = jl.build(
        jets.with_fields(jets.fields | coarse),
        f"{name}.atlas",
        detectors=list(registry.CLASSES),
        rounded=True,
        description=(
            f"The standard probes, version {VERSION}. Pythia 8 and Delphes jets of {pt[0]:,} to {pt[1]:,} "
            "GeV: 2 to 6 prongs of any mass, prongs of gluons, heavy flavour, taus, leptons and photons, "
            f"dark showers, and weighted QCD that stands for {len(qcd):,} jets."
        ),
        overwrite=True,
    )
    built.add_kinds(overwrite=True)  # of the rounded constituents, so that anyone can work them out again
    built.copy(shipped.ATLASES / name, overwrite=True)
    _shrink(shipped.ATLASES / name / MAIN_TABLE)


def _shrink(path: Path) -> None:
    """Store the scores and maps to five digits and the truth to three. A build keeps them as given."""
    table = pq.read_table(path).drop_columns("row")
    floats = [each.name for each in table.schema if pa.types.is_floating(each.type) and each.name != "weight"]
    bits = {name: 10 if name.startswith("truth_") else 15 for name in floats}
    write_columns(path, [table], table.schema, bits)


def bias(name: str, drawn: int, draws: int = 4) -> pd.DataFrame:
    """The flat hadronic breadth on all the simulated QCD, and its mean and spread over some draws."""
    table = parent(name)
    chance = chances(table[table["sample"] == "QCD"], drawn)
    rows = []
    for detector in ("wide", *OTHERS):
        whole = _breadths(table, detector)
        each = np.array([_breadths(draw(table, chance, seed), detector) for seed in range(draws)])
        texts = map("{:.4f} / {:.4f} ± {:.4f}".format, whole, each.mean(axis=0), each.std(axis=0, ddof=1))
        rows.append([detector, *texts])
    return pd.DataFrame(rows, columns=["detector", "10%", "1%", "0.1%"])


def _breadths(table: pd.DataFrame, detector: str) -> list[float]:
    table = table[table["sample"].isin(["QCD", *group_samples(table["sample"])["hadronic"]])]
    given = table["kind"].to_numpy(), flat(table, detector), table["is_signal"].to_numpy(bool)
    weights = table["weight"].to_numpy()
    return [jl.breadth(*given, weights, background_efficiency=rate).value for rate in (0.1, 0.01, 0.001)]
