"""`jetlens card`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jetlens.cli import network_options as net
from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import Overwrite, listed, reporting
from jetlens.errors import JetlensError

Names = list[str] | None


def _elsewhere(text: str, *flags: str) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Scores computed elsewhere")


@app.command()
def card(
    atlas: Annotated[
        str, typer.Argument(metavar="[ATLAS]", help="The jets to measure on. Only the probes are standard.")
    ] = "probes",
    detector: Annotated[
        str | None, typer.Option(help="A score in the atlas, a shipped detector, or a saved one's folder.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What the card calls the detector.")] = None,
    background: Annotated[
        str | None, typer.Option(help="Your own background, as an atlas or a file, to compare with the QCD.")
    ] = None,
    background_efficiency: Annotated[float, typer.Option(help="The working point, from 0 to 1.")] = 0.1,
    flat: Annotated[Names, typer.Option(help="What the flat score is flat in: mass, or mass,pt.")] = None,
    kinds: Annotated[
        Names, typer.Option(help="Kinds of your own: a column of labels, or two observables to bin.")
    ] = None,
    kind_bins: Annotated[int | None, typer.Option(help="Bins in each of those two. Default: 8.")] = None,
    lower_is_anomalous: Annotated[
        bool, typer.Option("--lower-is-anomalous", help="Negate the scores.")
    ] = False,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The page, as .pdf, .svg or .png. The JSON goes beside it.")
    ] = Path("card.pdf"),
    overwrite: Overwrite = False,
    scores: Annotated[Path | None, _elsewhere("A file of scores for the exported probes.")] = None,
    column: Annotated[
        str | None, _elsewhere("The column of scores. Default: score, or the only one.")
    ] = None,
    on: Annotated[Names, _elsewhere("Ids to join on, as in add-scores. Default: those both have.")] = None,
    allow_missing: Annotated[
        bool, _elsewhere("Jets that the file lacks never pass.", "--allow-missing")
    ] = False,
    tree: Annotated[str | None, _elsewhere("ROOT tree or HDF5 group.")] = None,
    onnx: net.Onnx = None,
    preprocess: net.Preprocess = None,
    padding: net.Padding = None,
    inputs: net.Inputs = None,
    particles: net.Particles = None,
    channels_first: net.ChannelsFirst = False,
    signal_classes: net.SignalClasses = None,
    against: net.Against = None,
    logits: net.Logits = None,
    score_output: net.ScoreOutput = None,
    batch_size: net.BatchSize = None,
    device: net.Device = None,
) -> None:
    """Write one page, as PDF and JSON, on how wide a net a detector casts over the standard probes."""
    from jetlens.cards import making
    from jetlens.plot import card_text

    if [detector, onnx, scores].count(None) != 2:
        raise JetlensError("Give one of --detector NAME, --onnx FILE and --scores FILE.")
    keys = {ours: theirs or ours for ours, _, theirs in (entry.partition("=") for entry in listed(on))}
    given = {"columns": column, "on": keys, "allow_missing": allow_missing, "tree": tree}
    joining: dict[str, Any] = {key: value for key, value in given.items() if value}
    if joining and scores is None:
        raise JetlensError("--column, --on, --allow-missing and --tree describe a file. Give it as --scores.")
    making.free_paths(output, overwrite)
    network = net.NetworkOptions.of(locals()).network()
    with progress_bar() as bar:
        made = making.card(
            network or detector,
            name,
            scores=scores,
            atlas=atlas,
            background=background,
            background_efficiency=background_efficiency,
            flat=listed(flat) or None,
            kinds=listed(kinds) or None,
            kind_bins=kind_bins,
            lower_is_anomalous=lower_is_anomalous,
            on_progress=reporting(bar, "Scoring"),
            **joining,
        )
    page, results = made.save(output, overwrite=overwrite)
    console.print("\n".join(card_text.summary(made.results)))
    console.print(f"Wrote {page} and {results}.")
