"""`jetlens study breadth` and `jetlens study left-out`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from jetlens.cli.app import console, progress_bar, study
from jetlens.cli.options import AtlasName, Overwrite
from jetlens.files import refuse_existing


@study.command()
def breadth(
    atlas: AtlasName = "jets",
    whole: Annotated[
        str | None,
        typer.Option(help="An atlas with all its constituents, on which to test the kinds. Default: ATLAS."),
    ] = None,
    deals: Annotated[int, typer.Option(min=1, help="How often to deal the events into sixteenths.")] = 4,
    seed: Annotated[int, typer.Option(min=0, help="For the random score and the deals.")] = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A folder for breadth.json.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Every detector's breadth, raw and flat in mass, and the checks that the number can be trusted."""
    from jetlens.store.store import Store
    from jetlens.studies import breadth, stored

    if output:
        refuse_existing(output / "breadth.json", overwrite)
    results = breadth.measure(Store.open(atlas), Store.open(whole) if whole else None, deals, seed)
    console.print("\n\n".join(tables(results)))
    if output:
        stored.write(output / "breadth.json", results)
        console.print(f"\nWrote breadth.json to {output}.")


@study.command()
def left_out(
    training: Annotated[Path, typer.Argument(help="A folder from `jetlens simulate probes`, to train on.")],
    atlas: Annotated[str, typer.Option(help="Probes from another seed, to test on.")] = "probes",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A folder for left-out.json.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """The flat breadth of `wide` on whole families of signal, when it is trained without them."""
    from jetlens.io.read import read
    from jetlens.store.store import Store
    from jetlens.studies import left_out, stored

    if output:
        refuse_existing(output / "left-out.json", overwrite)
    with progress_bar() as bar:
        task = bar.add_task("Training", total=len(left_out.GROUPS))
        results = left_out.measure(read(training), Store.open(atlas), on_progress=lambda: bar.advance(task))
    rows = (
        [
            ", ".join(group["families"]),
            str(group["n_kinds"]),
            *(f"{each['value']:.3f} ± {each['error']:.3f}" for each in group["flat"].values()),
        ]
        for group in results["groups"]
    )
    console.print(_markdown(["Families", "Kinds", *results["groups"][0]["flat"]], rows))
    if output:
        stored.write(output / "left-out.json", results)
        console.print(f"\nWrote left-out.json to {output}.")


def tables(results: dict[str, Any]) -> list[str]:
    """The study's tables in Markdown."""
    ranked = sorted(results["detectors"].items(), key=lambda item: -item[1]["flat"]["value"])
    scores, blinded = ("raw", "flat"), results["blinded"]
    return [
        _markdown(
            ["Detector", "Breadth", "Mean at 1/16", "Covered", "Flat in mass", "Mean at 1/16", "Covered"],
            ([name, *(cell for score in scores for cell in _cells(found[score]))] for name, found in ranked),
        ),
        _markdown(
            [f"Signal that {blinded['detector']} is made to reject", *blinded["costs"]],
            [
                [
                    "Its efficiency before",
                    *(f"{each['efficiency']:.2f}" for each in blinded["costs"].values()),
                ],
                ["Breadth lost", *(f"{each['cost']:.3f}" for each in blinded["costs"].values())],
            ],
        ),
        _markdown(
            ["Background efficiency of the flat scores", "χ² for each tenth of the mass distribution"],
            (
                [f"{100 * cuts[0]['efficiency']:g}%", _range([cut["chi2"] for cut in cuts])]
                for cuts in zip(*(found["flatness"] for _, found in ranked), strict=True)
            ),
        ),
        _markdown(
            [f"Change to the jets of {results['moved']['atlas']}", "Jets that change kind"],
            ([change, f"{share:.1%}"] for change, share in results["moved"]["shares"].items()),
        ),
    ]


def _cells(found: dict[str, float]) -> list[str]:
    return [
        f"{found['value']:.3f} ± {found['error']:.3f}",
        f"{found['small_mean']:.3f}",
        f"{found['coverage']:.0%}",
    ]


def _range(values: Sequence[float]) -> str:
    return f"{min(values):.1f} to {max(values):.1f}"


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])
