"""`jetlens study breadth` and `jetlens study left-out`."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from jetlens.cli.app import console, progress_bar, study
from jetlens.cli.options import AtlasName, Overwrite
from jetlens.cli.slips import existing_file, known_atlas
from jetlens.files import refuse_existing


@study.command()
def breadth(
    atlas: AtlasName = "jets",
    whole: Annotated[
        str | None,
        typer.Option(
            help="An atlas of whole jets, on which to try the kinds and plain cuts. Default: ATLAS."
        ),
    ] = None,
    deals: Annotated[
        int, typer.Option(min=1, max=100, help="How often to deal the events into sixteenths.")
    ] = 2,
    repeats: Annotated[int, typer.Option(min=5, max=10_000, help="Made-up samples of each sort.")] = 60,
    seed: Annotated[int, typer.Option(min=0, help="For everything that is drawn at random.")] = 0,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A folder for breadth.json.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Every detector's breadth, raw and flat, and the checks that the number can be trusted."""
    from jetlens.store.store import Store
    from jetlens.studies import breadth, stored

    if output:
        refuse_existing(output / "breadth.json", overwrite)
    results = breadth.measure(Store.open(atlas), Store.open(whole) if whole else None, deals, repeats, seed)
    console.print("\n\n".join(tables(results)))
    if output:
        stored.write(output / "breadth.json", results)
        console.print(f"\nWrote breadth.json to {output}.")


@study.command()
def left_out(
    training: Annotated[
        Path,
        typer.Argument(help="A folder from `jetlens simulate probes`, to train on.", callback=existing_file),
    ],
    atlas: Annotated[
        str, typer.Option(help="Probes from another seed, to test on.", callback=known_atlas)
    ] = "probes",
    epochs: Annotated[int, typer.Option(min=1, max=1000, help="The length of each training.")] = 12,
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
        results = left_out.measure(
            read(training), Store.open(atlas), epochs=epochs, on_progress=lambda: bar.advance(task)
        )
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
    blinded = results["blinded"]
    return [
        _known_truth(results["known_truth"]),
        _parts(ranked, results["n_parts"]),
        _plain_cuts(results["cuts"]),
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
            ["Background efficiency of the flat scores", "χ² for each tenth of a mass"],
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


def _known_truth(found: dict[str, Any]) -> str:
    header = ["Background jets", "Efficiency", "Truth", f"Mean of {found['repeats']}", "Scatter", "Error"]
    rows = [
        [
            f"{row['background_jets']:,}{', weighted' * row['weighted']}",
            f"{100 * row['efficiency']:g}%",
            *(f"{row[key]:.3f}" for key in ("truth", "mean", "scatter", "error")),
            *(f"{row[key]:.0%}" for key in ("covered_68", "covered_95")),
        ]
        for row in found["rows"]
    ]
    return _markdown([*header, "68% intervals cover", "95% intervals cover"], rows)


def _parts(ranked: list[tuple[str, dict[str, Any]]], n_parts: int) -> str:
    titles = {"raw": "Raw, 10%", "flat": "Flat, 10%", "tight": "Flat, 1%"}
    header, last = ["Detector"], [f"All, {n_parts} parts each"]
    for key, title in titles.items():
        header += [title, "Mean at 1/16", "Covered"]
        last += [
            "",
            "",
            _shown(sum(_number(found[key]["coverage"]) for _, found in ranked) / len(ranked), ".0%"),
        ]
    rows = [[name, *(cell for key in titles for cell in _cells(found[key]))] for name, found in ranked]
    return _markdown(header, [*rows, last])


def _plain_cuts(found: dict[str, Any]) -> str:
    title = f"Flat breadth at 1% on {found['atlas']}, {found['group']} signals"
    observables = sorted(
        found["observables"].items(),
        key=lambda item: -max(_number(each["value"]) for each in item[1].values()),
    )
    return _markdown(
        [title, "High values pass", "Low values pass"],
        ([name, _with_error(cuts["high"]), _with_error(cuts["low"])] for name, cuts in observables),
    )


def _cells(found: dict[str, float]) -> list[str]:
    return [_with_error(found), _shown(found["small_mean"], ".3f"), _shown(found["coverage"], ".0%")]


def _with_error(found: dict[str, float]) -> str:
    return _shown(found["value"], ".3f", f" ± {_number(found['error']):.3f}")


def _shown(value: float | None, form: str, after: str = "") -> str:
    """A dash where too few jets pass to quote a number."""
    return "-" if math.isnan(_number(value)) else f"{value:{form}}{after}"


def _number(value: float | None) -> float:
    """JSON keeps a NaN as null."""
    return math.nan if value is None else value


def _range(values: Sequence[float]) -> str:
    return f"{min(values):.1f} to {max(values):.1f}"


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])
