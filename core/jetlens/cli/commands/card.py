"""`jetlens card`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jetlens.cli import network_options as net
from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import Overwrite, listed, reporting
from jetlens.cli.slips import existing_file, existing_jets
from jetlens.errors import JetlensError

Names = list[str] | None
_SEVERAL = "Repeat it for more detectors, and write NAME=A,B for several trainings."
_FOR_SAVED = ("given", "group", "background_efficiency", "output", "overwrite")


def _elsewhere(text: str, *flags: str) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Scores computed elsewhere")


@app.command()
def card(
    context: typer.Context,
    given: Annotated[
        Names,
        typer.Argument(
            metavar="[ATLAS | CARD.json...]",
            help="Other jets to measure on than the probes. Or saved cards, to rank or to draw again.",
            callback=existing_jets,
        ),
    ] = None,
    detector: Annotated[
        Names,
        typer.Option(help=f"A score in the atlas, a shipped detector, or a saved one's folder. {_SEVERAL}"),
    ] = None,
    name: Annotated[str | None, typer.Option(help="The card's title.")] = None,
    probes: Annotated[
        str | None, typer.Option(help="probes, which is the default, or probes-500.", callback=existing_jets)
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Use a fixed part of the probes.")] = False,
    background: Annotated[
        str | None,
        typer.Option(
            help="Your own background, as an atlas or a file, to compare with the QCD.",
            callback=existing_jets,
        ),
    ] = None,
    background_efficiency: Annotated[
        float | None, typer.Option(help="The headline's working point, from 0 to 1. Default: 0.01.")
    ] = None,
    group: Annotated[
        Names,
        typer.Option(help="A group of your own, as NAME=SAMPLE,SAMPLE. Of saved cards, the one to rank by."),
    ] = None,
    signal_where: Annotated[
        Names, typer.Option(help="A cut on the signal alone, such as truth_prongs==3.")
    ] = None,
    flat: Annotated[
        Names, typer.Option(help="What the score is made flat in. Default: mass,softdrop_mass.")
    ] = None,
    kinds: Annotated[
        Names, typer.Option(help="Kinds of your own: a column of labels, or two observables to bin.")
    ] = None,
    kind_bins: Annotated[int | None, typer.Option(help="Bins in each of those two. Default: 8.")] = None,
    versus: Annotated[Names, typer.Option(help="Further columns to show the efficiency against.")] = None,
    variations: Annotated[
        bool | None, typer.Option(help="Run the detector on changed jets too. Default: unless --quick.")
    ] = None,
    lower_is_anomalous: Annotated[
        bool, typer.Option("--lower-is-anomalous", help="Negate the scores.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A .pdf, .html, .svg or .png, with the JSON beside it. Default: card.pdf."
        ),
    ] = None,
    overwrite: Overwrite = False,
    scores: Annotated[Names, _elsewhere(f"A file of scores for the exported probes. {_SEVERAL}")] = None,
    column: Annotated[
        Names, _elsewhere("The column of scores, or one for each training. Default: score, or the only one.")
    ] = None,
    on: Annotated[Names, _elsewhere("Ids to join on, as in add-scores. Default: those both have.")] = None,
    allow_missing: Annotated[
        bool, _elsewhere("Jets that the file lacks never pass.", "--allow-missing")
    ] = False,
    tree: Annotated[str | None, _elsewhere("ROOT tree or HDF5 group.")] = None,
    onnx: Annotated[
        Names, typer.Option(help=f"A network in an ONNX file. {_SEVERAL}", rich_help_panel="Your own network")
    ] = None,
    preprocess: net.Preprocess = None,
    padding: net.Padding = None,
    fill: net.Fill = None,
    order: net.Order = None,
    inputs: net.Inputs = None,
    particles: net.Particles = None,
    channels_first: net.ChannelsFirst = False,
    signal_classes: net.SignalClasses = None,
    against: net.Against = None,
    class_names: net.ClassNames = None,
    reconstruction: net.ReconstructionError = None,
    logits: net.Logits = None,
    score_output: net.ScoreOutput = None,
    batch_size: net.BatchSize = None,
    device: net.Device = None,
) -> None:
    """Write a card on how wide a net a detector casts over the probes. Or rank saved cards."""
    arguments = dict(locals())
    from jetlens.cards import entrants

    for entry in [*(onnx or []), *(scores or [])]:
        existing_file(entrants.split_entry(entry)[1])
    from jetlens.cards import making, saving
    from jetlens.kinds.groups import parse_groups

    paths = given or []
    if len(paths) > 1 or (paths and paths[0].lower().endswith(".json") and not Path(paths[0]).is_dir()):
        _refuse_unused(context)
        _of_saved(paths, group, background_efficiency, output, overwrite)
        return

    def network_of(file: Path | None) -> Any:
        return net.NetworkOptions.of(arguments | {"onnx": file}).network()

    if not onnx:
        network_of(None)  # which refuses a network's options
    keys = {ours: theirs or ours for ours, _, theirs in (entry.partition("=") for entry in listed(on))}
    joining = {"columns": listed(column), "on": keys, "allow_missing": allow_missing, "tree": tree}
    options: dict[str, Any] = {key: value for key, value in joining.items() if value}
    output = output or Path("card.pdf")
    with progress_bar() as bar:
        made = making.card(
            entrants.from_text(detector or [], onnx or [], scores or [], name, network_of),
            name,
            probes=probes,
            atlas=paths[0] if paths else None,
            background=background,
            background_efficiency=background_efficiency,
            groups=parse_groups(group or []),
            signal_where=listed(signal_where),
            flat=listed(flat),
            kinds=listed(kinds),
            kind_bins=kind_bins,
            versus=listed(versus),
            variations=variations,
            quick=quick,
            lower_is_anomalous=lower_is_anomalous,
            output=output,
            overwrite=overwrite,
            on_progress=reporting(bar, "Scoring"),
            **options,
        )
    console.print(str(made))
    console.print("Wrote {} and {}.".format(*saving.paths_for(output)))


def _refuse_unused(context: typer.Context) -> None:
    for option in context.command.params:
        value = context.params.get(str(option.name))
        if option.name not in _FOR_SAVED and value not in (option.default, (), []):
            raise JetlensError(
                f"Saved cards are not measured again. Leave out {option.opts[0]}, or give one atlas."
            )


def _of_saved(
    paths: list[str], group: Names, rate: float | None, output: Path | None, overwrite: bool
) -> None:
    from jetlens.cards import wording
    from jetlens.cards.card import Card

    if output is None:
        console.print("\n".join(wording.ranking(Card.rank(paths, group[-1] if group else None, rate))))
    elif len(paths) > 1 or group or rate:
        raise JetlensError("-o draws one saved card again, as it was made. A ranking is printed.")
    else:
        console.print("Wrote {} and {}.".format(*Card.open(paths[0]).save(output, overwrite=overwrite)))
