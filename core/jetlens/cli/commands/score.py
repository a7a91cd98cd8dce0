"""`jetlens score`."""

from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli import network_options as net
from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import AtlasName, CopyTo, Lower, Overwrite, adding_to, listed, reporting
from jetlens.errors import JetlensError
from jetlens.stored_model import locate
from jetlens_pretrained import DETECTORS


@app.command()
def score(
    atlas: AtlasName,
    detector: Annotated[
        str | None, typer.Option(help="A shipped detector, such as autoencoder, or a folder.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Default: the detector's, and _trained if it is.")] = None,
    train: Annotated[
        bool, typer.Option("--train", help="Train it on this atlas's background, and score out of fold.")
    ] = False,
    folds: Annotated[int, typer.Option(min=2, help="Folds of events, with --train.")] = 5,
    max_train: Annotated[int, typer.Option(min=1, help="The most jets to train each fold on.")] = 100_000,
    unweighted: Annotated[bool, typer.Option("--unweighted", help="Ignore the weights in training.")] = False,
    features: Annotated[
        list[str] | None, typer.Option(help="Columns to train isolation_forest or xgboost on.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    lower_is_anomalous: Lower = False,
    workers: Annotated[int, typer.Option(min=1, help="Local worker processes.")] = 1,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    output: CopyTo = None,
    overwrite: Overwrite = False,
    onnx: net.Onnx = None,
    preprocess: net.Preprocess = None,
    padding: net.Padding = None,
    inputs: net.Inputs = None,
    fill: net.Fill = None,
    order: net.Order = None,
    particles: net.Particles = None,
    channels_first: net.ChannelsFirst = False,
    signal_classes: net.SignalClasses = None,
    against: net.Against = None,
    logits: net.Logits = None,
    reconstruction: net.ReconstructionError = None,
    class_names: net.ClassNames = None,
    score_output: net.ScoreOutput = None,
    latent: net.Latent = None,
    batch_size: net.BatchSize = None,
    device: net.Device = None,
) -> None:
    """Run a detector or your own ONNX network over an atlas's jets, and add its scores."""
    if (detector is None) == (onnx is None):
        raise JetlensError("Give either --detector with a name or folder, or --onnx with a network's file.")
    if detector is not None and not train and not Path(detector).exists():
        locate(detector, DETECTORS)  # before the slow imports
    network = net.NetworkOptions.of(locals()).network()
    with adding_to(atlas, output, overwrite) as opened, progress_bar() as bar:
        before = dict(opened.store.manifest.columns)
        first = opened.score(
            network or detector,
            name,
            features=listed(features) or None,
            train=train,
            folds=folds,
            max_train=max_train,
            seed=seed,
            weighted=not unweighted,
            lower_is_anomalous=lower_is_anomalous,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            on_progress=reporting(bar, "Scoring"),
        )
    new = [column for column, entry in opened.store.manifest.columns.items() if entry != before.get(column)]
    added = [column for column in new if column.startswith("score_")]
    added += [f"the map {each}" for each in opened.maps if opened.embeddings[each].columns[0] in new]
    console.print(f"Added {', '.join(added)} for {len(opened):,} jets to {output or atlas}.")
    origin = opened.store.manifest.detectors[first]
    if origin.features:
        console.print(f"Its features: {', '.join(origin.features)}. --features chooses others.")
    if network and network.fill:
        filled = ", ".join(f"{name} ({what})" for name, what in origin.filled.items())
        console.print(f"Filled in: {filled}.")
    if network and len(network.scores) == 1:
        console.print(f"The score is {origin.score}. --class and --against choose another.")
