"""How `jetlens build` scales with jets and workers, and how it compares with a plain script.

    python tests/benchmarks/build.py INPUT [--jets 100000] [--peer-jets 10000] [--folder DIR]
    python tests/benchmarks/build.py JETCLASS.parquet --fields [--jets 100000] [--rounds 3]

INPUT is anything that jetlens reads, such as a folder from `jetlens simulate jets`. A random draw of its
jets makes the small input, and ten links to that file the large one. Each build is a whole process, with
its start-up, both shipped maps and the default detectors. The plain script is timed after its imports,
and computes only tau1..tau4 and one map.

With --fields, it measures what the particle fields cost instead. The rows of a JetClass file are drawn at
random, in the file's own columns, and built by default and with --no-fields in turn.
"""

import argparse
import filecmp
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def write_input(source, path, count):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    import jetlens as jl

    pool = source if isinstance(source, jl.Jets) else jl.read(source)
    jets = pool[np.resize(np.random.default_rng(0).permutation(len(pool)), count)]
    table = pa.Table.from_pandas(jets.columns[["sample", "is_signal"]], preserve_index=False)
    for name, values in zip(("pt", "eta", "phi", "mass"), jets.particles.T, strict=True):
        lists = pa.LargeListArray.from_arrays(jets.offsets, values.astype(np.float32))
        table = table.append_column(f"part_{name}", lists)
    pq.write_table(table, path, row_group_size=10_000, compression="zstd", use_dictionary=["sample"])
    return float(jets.counts.mean())


def repeat_rows(source, path, count):
    import numpy as np
    import pyarrow.parquet as pq

    table = pq.read_table(source)
    rows = np.random.default_rng(0).integers(len(table), size=count)
    # A dictionary would store the repeated values far more cheaply than those of a real file.
    pq.write_table(table.take(rows), path, row_group_size=10_000, use_dictionary=False)


def plain_script(path, output, count):
    """Seconds per jet. The transformer is untrained, which does not change its cost."""
    import awkward as ak
    import fastjet
    import numpy as np
    import pandas as pd
    import pyarrow.parquet as pq
    import torch
    import vector

    from jetlens.embedding.networks import Transformer
    from jetlens.jets.container import Jets
    from jetlens.jets.preprocess import preprocess

    torch.set_num_threads(1)
    fastjet._swig.ClusterSequence.set_fastjet_banner_stream(None)
    network = Transformer().eval()
    fields = ("pt", "eta", "phi", "mass")

    def run(count):
        batch = next(pq.ParquetFile(path).iter_batches(count, columns=[f"part_{name}" for name in fields]))
        lists = {name: ak.from_arrow(batch[f"part_{name}"]) for name in fields}
        particles = vector.zip({name: ak.drop_none(ak.values_astype(lists[name], float)) for name in fields})
        momenta = ak.zip({name: getattr(particles, name) for name in ("px", "py", "pz", "E")})
        sequence = fastjet.ClusterSequence(momenta, fastjet.JetDefinition(fastjet.antikt_algorithm, 0.8))
        taus = np.asarray(sequence.njettiness(njets=[1, 2, 3, 4]))
        flat = np.column_stack(
            [np.asarray(ak.flatten(particles[key])) for key in ("rho", "eta", "phi", "tau")]
        )
        offsets = np.append(0, np.cumsum(np.asarray(ak.num(particles))))
        clouds = torch.tensor(preprocess(Jets(flat, offsets)), dtype=torch.float32)
        with torch.inference_mode():
            points = torch.cat([network(some) for some in clouds.split(128)]).numpy()
        names = ["tau1", "tau2", "tau3", "tau4", "x", "y"]
        pd.DataFrame(np.column_stack([taus, points]), columns=names).to_parquet(output)
        return len(taus)

    run(20)
    start = time.perf_counter()
    done = run(count)
    return (time.perf_counter() - start) / done


def apart(function, *arguments):
    """Run in another process. A child's peak memory starts from its parent's, so this one must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def build(inputs, output, workers=1, options=()):
    """Seconds, the peak resident megabytes of the largest process, and the CPU seconds of all."""
    command = [sys.executable, "-m", "jetlens", "build", *inputs, "-o", output, "--workers", str(workers)]
    start = time.perf_counter()
    with subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The build failed.")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, megabytes, usage.ru_utime + usage.ru_stime


def cost_of_fields(source, folder, count, rounds):
    for name, rows in (("few", 100), ("jets", count)):
        apart(repeat_rows, source, folder / f"{name}.parquet", rows)
    variants = {"default": [], "--no-fields": ["--no-fields"]}
    build([folder / "few.parquet"], folder / "few")  # Compiles the kernels, once per installation.
    runs = {name: [] for name in variants}
    for turn in range(rounds):
        for name, options in variants.items():
            output = folder / f"{name.strip('-')}-{turn}"
            runs[name].append(build([folder / "jets.parquet"], output, options=options))
    print(f"{count:,} jets, the least of {rounds} builds")
    print(f"{'':>12} {'seconds':>8} {'peak MB':>8} {'CPU seconds':>12}")
    best = {name: [min(values) for values in zip(*each, strict=True)] for name, each in runs.items()}
    for name, (seconds, megabytes, cpu) in best.items():
        print(f"{name:>12} {seconds:>8.1f} {megabytes:>8.0f} {cpu:>12.1f}")
    default = best.pop("default")
    for name, other in best.items():
        wall, cpu = (default[at] / other[at] for at in (0, 2))
        print(f"Against {name}: {wall:.2f}x the time, {cpu:.2f}x the CPU time (target: at most 1.15)")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("input")
    parser.add_argument("--jets", type=int, default=100_000, help="the small size; the large is ten times it")
    parser.add_argument("--peer-jets", type=int, default=10_000)
    parser.add_argument("--folder", help="where to write; needs 2 GB")
    parser.add_argument("--fields", action="store_true", help="compare a default build with --no-fields")
    parser.add_argument("--rounds", type=int, default=3, help="of that comparison")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as temporary:
        folder, count = Path(temporary), options.jets
        if options.fields:
            cost_of_fields(options.input, folder, count, options.rounds)
            return
        files = [folder / f"jets-{number}.parquet" for number in range(10)]
        particles = apart(write_input, options.input, files[0], count)
        for file in files[1:]:
            file.hardlink_to(files[0])
        apart(write_input, files[0], folder / "few.parquet", 100)
        build([folder / "few.parquet"], folder / "few")  # Compiles the kernels, once per installation.

        print(f"Jets of {particles:.0f} particles on average")
        print(f"{'jets':>10} {'workers':>8} {'seconds':>8} {'jets/s':>8} {'peak MB':>8} {'CPU seconds':>12}")
        results = {}
        for name, inputs, workers in (("small", files[:1], 1), ("large", files, 1), ("two", files, 2)):
            seconds, megabytes, cpu = results[name] = build(inputs, folder / name, workers)
            jets = count * len(inputs)
            figures = f"{seconds:>8.1f} {jets / seconds:>8,.0f} {megabytes:>8.0f} {cpu:>12.1f}"
            print(f"{jets:>10,} {workers:>8} {figures}", flush=True)
        peer = apart(plain_script, files[0], folder / "plain.parquet", options.peer_jets)
        stored = [file.relative_to(folder / "large") for file in (folder / "large").rglob("*.parquet")]
        same = filecmp.cmpfiles(folder / "large", folder / "two", stored, shallow=False)[0] == stored
        size = sum((folder / "large" / name).stat().st_size for name in stored) / (10 * count)

    small, large, two = results.values()
    print(f"Plain script: {1 / peer:,.0f} jets/s")
    print(f"Ten times the jets: {large[0] / small[0]:.2f}x the time (target: at most 11)")
    print(f"Ten times the jets: {large[1] / small[1]:.2f}x the peak memory (at most 1.5)")
    print(f"Two workers: {large[0] / two[0]:.2f}x as fast as one (at least 1.7); the same bytes: {same}")
    print(f"One worker: {peer * 10 * count / large[0]:.1f}x as fast as the plain script (at least 4)")
    print(f"On disk: {size:.0f} bytes a jet")


if __name__ == "__main__":
    main()
