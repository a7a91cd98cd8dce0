"""Write the tables on which the reach of a hunt is measured: `python reach_tables.py DIJET_FOLDER TABLES`.

Each sample gets a file of its first 100,000 events from 3.1 to 3.9 TeV, with the features of a hunt. The QCD
beyond that range goes into `outside.parquet`, which widens the sidebands of the shipped sample.
"""

import sys
from pathlib import Path

from jetlens.search.events import read_events
from jetlens.simulate.processes import DIJET_RANGE

MOST_EVENTS = 100_000


def main(dijets: Path, tables: Path) -> None:
    tables.mkdir(parents=True, exist_ok=True)
    for name in {shard.name.partition("-")[0] for shard in dijets.glob("*.parquet")}:
        table = read_events(sorted(dijets.glob(f"{name}-*.parquet")), features=["particles"]).to_pandas()
        within = table["mjj"].between(*DIJET_RANGE)
        table[within][:MOST_EVENTS].to_parquet(tables / f"{name}.parquet", index=False)
        if name == "QCD":
            table[~within].to_parquet(tables / "outside.parquet", index=False)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
