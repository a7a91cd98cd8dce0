"""`jetlens score`."""

from typing import Annotated

import typer

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import AtlasName, CopyTo, Overwrite, adding_to, listed, reporting


@app.command()
def score(
    atlas: AtlasName,
    detector: Annotated[str, typer.Option(help="A shipped detector, such as autoencoder, or a folder.")],
    name: Annotated[str | None, typer.Option(help="Default: the detector's, and _trained if it is.")] = None,
    train: Annotated[
        bool, typer.Option("--train", help="Train it on this atlas's background, and score out of fold.")
    ] = False,
    folds: Annotated[int, typer.Option(min=2, help="Folds of events, with --train.")] = 5,
    max_train: Annotated[int, typer.Option(min=1, help="The most jets to train each fold on.")] = 100_000,
    features: Annotated[
        list[str] | None, typer.Option(help="Columns to train isolation_forest or xgboost on.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    output: CopyTo = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a detector over an atlas's jets, and add its scores."""
    with adding_to(atlas, output, overwrite) as opened, progress_bar() as bar:
        added = opened.score(
            detector,
            name,
            features=listed(features) or None,
            train=train,
            folds=folds,
            max_train=max_train,
            seed=seed,
            overwrite=overwrite,
            on_progress=reporting(bar, "Scoring"),
        )
    console.print(f"Added score_{added} for {len(opened):,} jets to {output or atlas}.")
    if used := opened.manifest["detectors"][added].get("features"):  # A table's may include the truth.
        console.print(f"Its features: {', '.join(used)}. --features chooses others.")
