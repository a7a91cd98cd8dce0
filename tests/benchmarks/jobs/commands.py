"""A job for every command, as a whole process, and another for a wrong path."""

from functools import partial

import typer

import jetlens_pretrained
from jetlens.cli.main import load_commands
from jobs import SIZES, Job
from jobs.peers import TORCH, process


def _copy(atlas, inputs):
    return atlas.copy(inputs.new(".atlas")).path


def _simulated(inputs, kind, *options):
    def write(path):
        process("-m", "jetlens", "simulate", kind, "-o", path, *options)()

    return inputs.kept(f"simulated-{kind}", write)


_REGION = ("--signal-region", 3300, 3700)
_DIJETS = jetlens_pretrained.SAMPLES / "dijets.parquet"
ARGUMENTS = {
    "build": lambda i: [i.jet_file, "-o", i.new()],
    "info": lambda i: [i.atlas_path],
    "index": lambda i: [_copy(i.atlas, i)],
    "roc": lambda i: [i.atlas_path],
    "export": lambda i: [i.atlas_path, "-o", i.new(".parquet"), "--where", "mass>100"],
    "add-scores": lambda i: [_copy(i.atlas, i), i.score_file],
    "decorrelate": lambda i: [_copy(i.atlas, i), "mlp", "--against", "mass,softdrop_mass"],
    "combine": lambda i: [_copy(i.atlas, i), "mlp", "wide"],
    "add-kinds": lambda i: [_copy(i.jet_atlas, i), "--overwrite"],
    "distortion": lambda i: [_copy(i.jet_atlas, i)],
    "score": lambda i: [_copy(i.jet_atlas, i), "--detector", "wide"],
    "train": lambda i: [i.jet_file, "-o", i.new(), "--steps", 100, "--blocks", 20],
    "card": lambda i: ["--detector", "wide", "-o", i.new(".pdf"), *["--quick"] * (i.n_jets < 1000)],
    "hunt": lambda i: [i.event_file, *_REGION],
    "validate": lambda i: [i.event_file, *_REGION, "-o", i.new(), "--toys", 1, "--search", "hunt"],
    "add-features": lambda i: [_copy(i.jet_atlas, i)],
    "limit": lambda i: [
        i.event_file,
        *_REGION,
        "-o",
        i.new(),
        "--size",
        "10,40",
        "--repeats",
        1,
        "--cut",
        0.05,
    ],
    "simulate toy": lambda i: ["-o", i.new(".parquet"), "--count", i.n_jets],
}
# These have one size. Nearly all their time goes into Pythia, or into training.
LENGTHY = {
    "simulate jets": lambda i: ["-o", i.new(), "--sample", "QCD=100"],
    "simulate dijets": lambda i: ["-o", i.new(), "--sample", "Wprime=100"],
    "simulate probes": lambda i: ["-o", i.new(), "--sample", "2p=100", "--no-delphes"],
    "study breadth": lambda i: ["jets", "--deals", 1, "--repeats", 5],
    "study left-out": lambda i: [_simulated(i, "probes", "--count", 200, "--no-delphes"), "--epochs", 1],
    "study distortion": lambda i: ["-o", i.new(), "--quick"],
    "study comparison": lambda i: ["-o", i.new(), "--quick"],
    "study toy": lambda i: ["-o", i.new(), "--quick"],
    "study digits": lambda i: ["-o", i.new(), "--quick"],
    "study stability": lambda i: [i.atlas_path],
    "study resonant": lambda i: ["-o", i.new(), "--quick", "--seeds", 1],
    "study resonant-trials": lambda i: ["-o", i.new(), "--trials", 2],
    "study resonant-dependences": lambda i: ["-o", i.new(), "--only", "Logarithm"],
    "study resonant-toys": lambda i: ["-o", i.new(), "--hunts", 2, "--toys", 1],
    "study resonant-signals": lambda i: ["-o", i.new(), "--seeds", 1],
    "study dijet-agreement": lambda i: [_DIJETS],
    "study dijet-table": lambda i: [_simulated(i, "dijets", "--count", 2000), "-o", i.new(".parquet")],
    "study dijet-atlas": lambda i: [*_dijet_study(i), "-o", i.new(), "--effort", "reduced", "--events", 500],
}
_NOWHERE = "nowhere.parquet"
_OUT = ("-o", "out")
WRONG_PATHS = {
    **{name: [_NOWHERE] for name in ("info", "index", "roc", "add-kinds", "distortion", "serve", "card")},
    **{name: [_NOWHERE, *_OUT] for name in ("build", "export", "train")},
    **{name: [_NOWHERE, "mlp"] for name in ("decorrelate", "combine")},
    "add-scores": ["toy", _NOWHERE],
    "score": ["toy", "--onnx", _NOWHERE],
    "hunt": [_NOWHERE, *_REGION],
    "validate": [_NOWHERE, *_REGION, *_OUT],
    "add-features": [_NOWHERE],
    "limit": [_NOWHERE, *_REGION, *_OUT],
    "simulate jets": [*_OUT, "--card", _NOWHERE],
    "study toy": [*_OUT, "--recipe", _NOWHERE],
    "study resonant": [*_OUT, "--sample", _NOWHERE],
}


def _dijet_study(inputs):
    shards, table = _simulated(inputs, "dijets", "--count", 2000), inputs.new(".parquet")
    process("-m", "jetlens", "study", "dijet-table", shards, "-o", table)()
    return [shards, "--sample", table, "--fits", inputs.new()]


def _prepare(command, arguments, inputs):
    return process("-m", "jetlens", *command.split(), *arguments(inputs))


def _refused(command, inputs):
    return process("-m", "jetlens", *command.split(), *WRONG_PATHS[command], status=1)


def jobs():
    for command, arguments in (ARGUMENTS | LENGTHY).items():
        lengthy = command in LENGTHY
        yield Job(
            f"jetlens {command}", partial(_prepare, command, arguments), TORCH, SIZES[: 2 - lengthy], lengthy
        )
    for command in WRONG_PATHS:
        yield Job(f"jetlens {command}, with a wrong path", partial(_refused, command), TORCH, ("small",))


def _names(group, above=""):
    for name, command in group.commands.items():
        yield from _names(command, f"{above}{name} ") if hasattr(command, "commands") else [above + name]


def missing():
    """The commands that have no job, and the jobs that have no command. `serve` is timed with the pages."""
    commands, timed = set(_names(typer.main.get_command(load_commands()))), {*ARGUMENTS, *LENGTHY, "serve"}
    return [f"jetlens {name} is gone" for name in timed - commands] + [
        f"jetlens {name} needs a line in ARGUMENTS" for name in commands - timed
    ]
