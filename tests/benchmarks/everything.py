"""Every command, public call and page on a small and a large input, worst first, each against a peer.

    python tests/benchmarks/everything.py FOLDER [--only PATTERN] [--size small|large] [--against DIR]

The small input has 10,000 rows with 6 detectors, 100 jets and 5,000 events. The large one has a million rows
with 30 detectors, 100,000 jets and 100,000 events. The rows have kinds and uneven weights. All are drawn from
the shipped samples, and kept in FOLDER.

Times are CPU seconds on one thread, unless a name says "by the clock". A small job that had to import
or compile anything is run again. The worst is the job that takes longest beyond its peer.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy reads it

import argparse
import re
import sys
import tempfile
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from jobs import SIZES, calls, commands, first_runs, pages
from jobs.inputs import Inputs
from jobs.peers import PEERS
from jobs.timing import Timer, ranked


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regular expression that a job's name must hold")
    parser.add_argument("--size", choices=SIZES, help="default: both")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the large table")
    parser.add_argument("--detectors", type=int, default=30, help="of the large table")
    parser.add_argument(
        "--lengthy", action="store_true", help="also simulate, run the studies and train flows"
    )
    parser.add_argument("--against", type=Path, help="a checkout of another version, to compare builds with")
    parser.add_argument("--list", action="store_true", help="only name the jobs")
    options = parser.parse_args()
    jobs = [*PEERS, *commands.jobs(), *calls.jobs(), *pages.jobs(), *first_runs.jobs(options.against)]
    chosen = [job for job in jobs if job.peer and re.search(options.only, job.name)]
    chosen = [job for job in chosen if options.lengthy or not job.lengthy]
    if options.list:
        print(*(job.name for job in chosen), sep="\n")
        return

    warnings.simplefilter("ignore")
    home, results = options.folder.resolve(), []
    home.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        small = Inputs(home, Path(scratch), 10_000, 6, 100, 5_000)
        large = Inputs(home, Path(scratch), options.rows, options.detectors, 100_000, 100_000)
        timer = Timer(jobs, {"small": small, "large": large})
        for size in [options.size] if options.size else SIZES:
            for job in (job for job in chosen if size in job.sizes):
                results.append(timer.result(job, size))
                print(results[-1], file=sys.stderr, flush=True)
    print(ranked(results))
    sys.exit(any(result.failure for result in results))


if __name__ == "__main__":
    main()
