"""How often the map of a hunt finds an excess in background alone, when the features follow the mass.

    python tests/benchmarks/excess.py [HUNTS]

The events are the background of the sample `dijets`, and the map shows each jet's mass and tau21. For each
dependence, HUNTS different twentieths of them are hunted with the default method. All of them are hunted
once more on a fixed score. A hunt's result is its highest global significance on any of its maps.
"""

import contextlib
import io
import sys
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd

import jetlens as jl
from jetlens.cli.main import main as jetlens
from jetlens.search.events import read_events
from jetlens.search.stored import stored_hunt
from jetlens.studies.resonant.dependences import DEPENDENCES

PARTS = 20


def atlas_of(events, folder):
    x = events.features
    mass = 1000 * np.column_stack([x.m_light, x.m_light + x.delta_m]).ravel()
    tau21 = x[["tau21_light", "tau21_heavy"]].to_numpy().ravel()
    table = pd.DataFrame({"mass": mass, "tau21": tau21, "x": mass / 1000, "y": tau21, "score_prongs": -tau21})
    table = table.assign(event=table.index // 2, jet=table.index % 2, mjj=np.repeat(1000 * events.masses, 2))
    return jl.build(table, folder, {"map": ("x", "y")})


def highest(events, *options):
    """The highest global significance over the cuts and both jets, and the share of maps that give none."""
    with tempfile.TemporaryDirectory() as folder:
        atlas = atlas_of(events, f"{folder}/a.atlas")
        with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
            jetlens(["hunt", str(atlas.path), "--signal-region", "3300", "3700", "--store", "hunt", *options])
        atlas.reload()
        found = pd.Series(
            atlas.excess(kept=cut.efficiency, jet=jet)["global"].max()
            for cut in stored_hunt(atlas.store).best_window.cuts
            for jet in ("heavier", "lighter")
        )
    return found.max(), found.isna().mean()


def main(hunts=4):
    events = read_events("dijets")
    background = replace(events, masses=events.masses / 1000)[events.labels == 0]
    background.features[["m_light", "delta_m"]] /= 1000
    part, rows = np.random.default_rng(0).permutation(len(background)) % PARTS, []
    for place, (name, dependence) in enumerate(DEPENDENCES.items()):
        changed = dependence.applied(background)
        for number in range(place * hunts, (place + 1) * hunts):
            rows.append(
                (name, "a twentieth", *highest(changed[part == number % PARTS], "--seed", str(number)))
            )
        rows.append((name, "all", *highest(changed, "--score", "prongs")))
        print(name, *(f"{row[2]:.1f} ({row[3]:.0%} withheld)" for row in rows[-hunts - 1 :]), flush=True)
    table = pd.DataFrame(rows, columns=["dependence", "events", "highest", "withheld"])
    table = table.assign(above_5_percent=table.highest > 1.645).groupby("events")
    print(table.agg({"dependence": "size", "above_5_percent": "sum", "highest": "max", "withheld": "mean"}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
