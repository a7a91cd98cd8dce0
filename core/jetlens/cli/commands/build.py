"""`jetlens build`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import Overwrite, pairs, reporting
from jetlens.cli.slips import existing_file
from jetlens.errors import JetlensError
from jetlens.stored_model import locate
from jetlens_pretrained import DETECTORS, EMBEDDERS

_PER_INPUT = ("sample", "role", "weight", "units", "collection", "tree")


def _option(panel: str, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **settings)


@app.command()
def build(
    inputs: Annotated[
        list[str],
        typer.Argument(help="Files, folders or globs. Each may end in ,sample=NAME,role=ROLE,weight=W."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The atlas. Run again to resume.")],
    overwrite: Overwrite = False,
    sample: Annotated[
        str | None, _option("Input", "Sample name. Default: the file's own, or its name.")
    ] = None,
    role: Annotated[str | None, _option("Input", "signal, background or unlabelled.")] = None,
    weight: Annotated[float | None, _option("Input", "Multiplies the file's own weights.")] = None,
    units: Annotated[str | None, _option("Input", "GeV (the default) or MeV.")] = None,
    columns: Annotated[list[str] | None, _option("Input", "pt=NAME,eta=NAME,phi=NAME,event=NAME,...")] = None,
    collection: Annotated[
        str | None, _option("Input", "Jet collection. Default: the large-radius one.")
    ] = None,
    tree: Annotated[str | None, _option("Input", "ROOT tree or HDF5 group.")] = None,
    extra: Annotated[
        list[str] | None, _option("Input", "Per-jet column or pattern to keep; repeatable.")
    ] = None,
    no_fields: Annotated[
        bool, _option("Input", "Leave out the particles' charge, type and other fields.", "--no-fields")
    ] = False,
    radius: Annotated[
        float | None,
        _option("Input", "The jets' R, or the anti-kT R for whole events. Default: the format's."),
    ] = None,
    cluster: Annotated[
        bool, _option("Whole events", "The entries are events: cluster them.", "--cluster")
    ] = False,
    max_jets: Annotated[
        int | None, _option("Whole events", "Jets per event: 2, or 0 for all.", min=0)
    ] = None,
    min_pt: Annotated[float | None, _option("Whole events", "Least jet pT in GeV. Default: 20.")] = None,
    embedding: Annotated[
        list[str] | None,
        _option(
            "Atlas",
            "A shipped name, NAME=FOLDER, or NAME=XCOL,YCOL of a flat table; repeatable. "
            "Default: euclidean and poincare.",
        ),
    ] = None,
    poincare: Annotated[
        list[str] | None, _option("Atlas", "NAME or NAME=SCALE: this map of a table is a Poincaré disk.")
    ] = None,
    detector: Annotated[
        list[str] | None,
        _option("Atlas", "A shipped name, NAME=FOLDER or none; repeatable. Default: the shipped set."),
    ] = None,
    compact: Annotated[int | None, _option("Atlas", "Keep this many constituents, and round.", min=1)] = None,
    rounded: Annotated[bool, _option("Atlas", "Round, but keep every constituent.", "--rounded")] = False,
    description: Annotated[str, _option("Atlas", "Shown by info and in the dashboard.")] = "",
    workers: Annotated[int, _option("Scale", "Local worker processes.", min=1)] = 1,
    scheduler: Annotated[str | None, _option("Scale", "A Dask scheduler's address.")] = None,
    chunk_jets: Annotated[int, _option("Scale", "Jets per chunk. Default: 10,000.", min=1)] = 10_000,
) -> None:
    """Measure, embed and score jets, or take a table of your own coordinates, and store an atlas."""
    # Before the slow imports, so that a slip is reported at once.
    split = [_split_input(each) for each in inputs]
    existing_file([path for path, _ in split])
    embeddings = {
        name: tuple(where.split(",")) if "," in where and not Path(where).is_dir() else where
        for name, where in _named(embedding or ["euclidean", "poincare"], "--embedding").items()
    }
    scales = {name: scale or "1" for name, _, scale in (each.partition("=") for each in poincare or [])}
    detectors = _named([each for each in detector if each != "none"], "--detector") if detector else None
    for where in embeddings.values():
        if isinstance(where, str):
            locate(where, EMBEDDERS)
    for where in (detectors or {}).values():
        locate(where, DETECTORS)

    from jetlens.atlas import build as build_atlas
    from jetlens.embedding.geometry import Poincare
    from jetlens.io.source import Source
    from jetlens.store.summary import summary

    given: dict[str, Any] = {
        "sample": sample,
        "role": role,
        "weight": weight,
        "units": units,
        "columns": pairs(columns, "--columns") or None,
        "collection": collection,
        "tree": tree,
        "extra": extra,
        "cluster": cluster or None,
        "radius": radius,
        "min_pt": min_pt,
        "fields": False if no_fields else None,
    }
    shared = {name: value for name, value in given.items() if value is not None}
    shared |= {} if max_jets is None else {"max_jets": max_jets or None}
    sources = [Source(path, **shared | own) for path, own in split]
    with progress_bar() as bar:
        atlas = build_atlas(
            sources,
            output,
            embeddings,
            detectors,
            geometries={name: Poincare(_number(scale, "--poincare")) for name, scale in scales.items()},
            workers=workers,
            scheduler=scheduler,
            chunk_jets=chunk_jets,
            compact=compact,
            rounded=rounded,
            description=description,
            overwrite=overwrite,
            on_progress=reporting(bar, "Building, in chunks"),
        )
    console.print(summary(atlas.store))
    console.print(f"Next: jetlens serve {output}")


def _split_input(text: str) -> tuple[str, dict[str, Any]]:
    """
    >>> _split_input("qcd_*.root,sample=QCD,weight=0.5")
    ('qcd_*.root', {'sample': 'QCD', 'weight': 0.5})
    >>> _split_input("scan,m=3/w.root,tree=ana/jets")
    ('scan,m=3/w.root', {'tree': 'ana/jets'})
    """
    # An unknown key before a slash is part of a folder's name.
    start = re.search(rf",\s*(\w+\s*=[^/]*$|({'|'.join(_PER_INPUT)})\s*=)", text, re.IGNORECASE)
    if start is None or Path(text).exists():
        return text, {}
    own: dict[str, Any] = {key.lower(): value for key, value in pairs([text[start.start() :]], text).items()}
    if unknown := [key for key in own if key not in _PER_INPUT]:
        raise JetlensError(f"{text}: unknown setting {unknown[0]!r}. Choose from {', '.join(_PER_INPUT)}.")
    if "weight" in own:
        own["weight"] = _number(own["weight"], text)
    return text[: start.start()], own


def _named(entries: list[str], option: str) -> dict[str, str]:
    """From NAME=WHAT, and from bare names and folders, of which several may share an entry."""
    named = {}
    for entry in entries:
        bare = [] if "=" in entry else entry.split(",")
        found = [[Path(each).name, each] for each in bare] or [entry.split("=", 1)]
        for name, what in found:
            if name.strip() in named:
                raise JetlensError(f"{option} names {name!r} twice. Give each its own name.")
            named[name.strip()] = what.strip()
    return named


def _number(text: str, where: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise JetlensError(f"{where}: {text!r} is not a number. Write it as in 0.25 or 1e-3.") from None
