"""`jetlens study` for the neural embedding (arXiv:2208.05484)."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from jetlens.cli.app import console, progress_bar, study
from jetlens.cli.options import Overwrite, listed
from jetlens.cli.slips import existing, existing_file, known_atlas
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing

if TYPE_CHECKING:
    from jetlens.embedding.embedder import Embedder
    from jetlens.embedding.recipe import Recipe
    from jetlens.embedding.settings import TrainingSettings
    from jetlens.embedding.training import Progress

HeldOut = Annotated[
    str,
    typer.Argument(
        metavar="[ATLAS]", help="Jets that the embedders were not trained on.", callback=known_atlas
    ),
]
Folder = Annotated[Path, typer.Option("--output", "-o", help="Folder for the results and figures.")]
Quick = Annotated[bool, typer.Option("--quick", help="A test: a few jets, one draw, next to no training.")]
JetCount = Annotated[int, typer.Option("--jets", min=20, max=3000, help="In each draw.")]
Draws = Annotated[int, typer.Option(min=1, max=100)]
Embedders = Annotated[
    list[str] | None,
    typer.Option("--embedder", help="A further model, as FOLDER or NAME=FOLDER; repeatable."),
]

QUICK_JETS = 40
QUICK_TRAINING: dict[str, Any] = {"steps": 3, "blocks": 2, "block_size": 8, "blocks_per_step": 1}


@study.command()
def distortion(
    output: Folder,
    atlas: HeldOut = "jets",
    embedder: Embedders = None,
    jets: JetCount = 500,
    draws: Draws = 3,
    quick: Quick = False,
    overwrite: Overwrite = False,
) -> None:
    """Figs. 11 and 18 to 20: the embedders' distortion beside the floor, and the EMDs between classes."""
    from jetlens.atlas import Atlas
    from jetlens.studies.embedding import accuracy as measuring

    refuse_existing(output / "distortion.json", overwrite)
    opened, models = Atlas.open(atlas), _models(embedder)
    with progress_bar() as bar:
        task = bar.add_task("Measuring", total=len(models) * len(measuring.class_sets(opened)))
        found = measuring.run(opened, models, *_size(jets, draws, quick), lambda: bar.advance(task))
    _report(found, output, "distortion")


@study.command()
def comparison(
    output: Folder,
    atlas: HeldOut = "jets",
    embedder: Embedders = None,
    method: Annotated[
        list[str] | None, typer.Option(help="tsne, umap or mds; repeatable. Default: all that are installed.")
    ] = None,
    jets: JetCount = 500,
    draws: Draws = 3,
    quick: Quick = False,
    overwrite: Overwrite = False,
) -> None:
    """Fig. 21: the embedders against t-SNE, UMAP and MDS, in distortion, neighbour recall and time."""
    from jetlens.atlas import Atlas
    from jetlens.studies import stored
    from jetlens.studies.embedding import comparison as comparing
    from jetlens.studies.embedding import figures

    refuse_existing(output / "comparison.json", overwrite)
    opened, models, methods = Atlas.open(atlas), _models(embedder), comparing.choose_methods(listed(method))
    taken = models.keys() & set(methods)
    if taken:
        raise JetlensError(
            f"{min(taken)} is the name of a method. Give the embedder another, as NAME=FOLDER."
        )
    jets, draws = _size(jets, draws, quick)
    with progress_bar() as bar:
        task = bar.add_task("Mapping", total=draws * (len(models) + len(methods)))
        found = comparing.run(opened, models, methods, jets, draws, lambda: bar.advance(task))
    stored.write(output / "comparison.json", found)
    stored.save_figure(figures.layouts(found), output / "comparison.png")
    table = Table("Method", "Mean relative error", "Sigma-distortion", "Recall@10", "CPU s", box=None)
    for name, row in found["methods"].items():
        table.add_row(
            name,
            *(f"{row[key]:.3f}" for key in ("mean_relative_error", "sigma_distortion", "recall", "seconds")),
        )
    console.print(table, f"{draws} draws of {found['rows']} jets. Results and figures are in {output}.")
    if not method and "UMAP" not in methods:
        console.print("UMAP is left out. To add it: pip install umap-learn")


@study.command()
def toy(
    output: Folder,
    generator: Annotated[str, typer.Option(help="simple or realistic.")] = "realistic",
    recipe: Annotated[
        Path | None, typer.Option(help="A TOML file of training settings.", callback=existing_file)
    ] = None,
    count: Annotated[
        int, typer.Option("--count", "-n", min=100, help="Jets of each class in the atlas.")
    ] = 7000,
    jets: JetCount = 500,
    draws: Draws = 1,
    quick: Quick = False,
    overwrite: Overwrite = False,
) -> None:
    """Figs. 2, 3 and 6 to 10: train on toy jets of 1 to 3 prongs, test on 4, and make an atlas of them."""
    from jetlens.store.publishing import check_output
    from jetlens.studies import stored
    from jetlens.studies.embedding import figures
    from jetlens.studies.embedding import toy as toys

    generator = generator.lower()
    name, (plan, settings) = f"toy-{generator}", _training(recipe, quick)
    if settings.dim != 2:
        raise JetlensError(f"{recipe}: the atlas needs a map, so dim must be 2.")
    refuse_existing(output / f"{name}.json", overwrite)
    check_output(output / f"{name}.atlas", overwrite)
    with _resumable(output / f".{name}.checkpoints") as (checkpoints, progress):
        model = toys.train(generator, 100 if quick else plan.max_per_sample, settings, checkpoints, progress)
        model.card["description"] = plan.description
        atlas = toys.make_atlas(
            generator, 100 if quick else count, model, output / f"{name}.atlas", overwrite
        )
    stored.save_figure(figures.toy_map(atlas), output / f"{name}-map.png")
    _report(toys.measure(generator, atlas, model, *_size(jets, draws, quick)), output, name)
    console.print(f"Next: jetlens serve {output / name}.atlas")


@study.command()
def digits(
    output: Folder,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            help="MNIST's idx files or their folder, or sklearn (the default: no download).",
            callback=existing("sklearn"),
        ),
    ] = None,
    recipe: Annotated[
        Path | None,
        typer.Option(
            help="Train by these TOML settings. Default: use the shipped weights.", callback=existing_file
        ),
    ] = None,
    images: Annotated[int, typer.Option(min=5, max=3000, help="Held-out images to measure on.")] = 120,
    quick: Quick = False,
    overwrite: Overwrite = False,
) -> None:
    """Figs. 4 and 5: map handwritten digits with the CNN, measure it, and make an atlas of them."""
    from jetlens.embedding.embedder import Embedder
    from jetlens.io.digits import BUNDLED
    from jetlens.store.publishing import check_output
    from jetlens.stored_model import CARD
    from jetlens.studies import stored
    from jetlens.studies.embedding import digits as handwriting
    from jetlens.studies.embedding import figures

    refuse_existing(output / "digits.json", overwrite)
    check_output(output / "digits.atlas", overwrite)
    pictures, table = handwriting.load(sources or [BUNDLED])
    if recipe is None:
        model = Embedder.load("digits")
    else:
        refuse_existing(output / "embedder" / CARD, overwrite)
        plan, settings = _training(recipe, quick)
        with _resumable(output / ".digits.checkpoints") as (checkpoints, progress):
            kept = ~table["held_out"].to_numpy()
            sets = table["set"].to_numpy()[kept]
            model = handwriting.train(pictures[kept], sets, settings, checkpoints, progress)
            model.card["description"] = plan.description
            model.save(output / "embedder", overwrite)
    atlas = handwriting.make_atlas(pictures, table, model, output / "digits.atlas", overwrite)
    stored.save_figure(figures.digit_map(atlas), output / "digits-map.png")
    _report(handwriting.measure(atlas, 12 if quick else images), output, "digits")
    console.print(f"Next: jetlens serve {output / 'digits.atlas'}")


def _size(jets: int, draws: int, quick: bool) -> tuple[int, int]:
    return (QUICK_JETS, 1) if quick else (jets, draws)


def _models(further: list[str] | None) -> dict[str, Embedder]:
    from jetlens.embedding.embedder import Embedder
    from jetlens.studies.embedding.accuracy import EMBEDDERS

    models = {name: Embedder.load(name) for name in EMBEDDERS}
    for entry in further or []:
        name, _, folder = entry.partition("=") if "=" in entry else (Path(entry).resolve().name, "", entry)
        if name in models:
            raise JetlensError(f"Two embedders are named {name!r}. Give this one another, as NAME={folder}.")
        models[name] = Embedder.load(folder)
    return models


def _training(path: Path | None, quick: bool) -> tuple[Recipe, TrainingSettings]:
    from jetlens.embedding.recipe import Recipe, read_recipe
    from jetlens.embedding.settings import TrainingSettings

    recipe = read_recipe(path) if path else Recipe()
    return recipe, TrainingSettings(**recipe.settings | (QUICK_TRAINING if quick else {}))


@contextmanager
def _resumable(checkpoints: Path) -> Iterator[tuple[Path, Progress]]:
    """The checkpoints outlive an interruption, and go once the block has saved the model."""
    from jetlens.embedding.checkpoint import discard_checkpoints

    with progress_bar() as bar:
        task = bar.add_task("Preparing", total=None)
        yield (
            checkpoints,
            lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total),
        )
    discard_checkpoints(checkpoints)


def _report(found: dict[str, Any], output: Path, name: str) -> None:
    from statistics import fmean

    from jetlens.studies import stored
    from jetlens.studies.embedding import figures

    stored.write(output / f"{name}.json", found)
    stored.save_figure(figures.distortion(found), output / f"{name}.png")
    stored.save_figure(figures.classes(found), output / f"{name}-classes.png")
    table = Table("Set", "Embedder", "Error", "Floor", "Over floor", "Mean ratio", "Sigma", box=None)
    for title, measured in found["sets"].items():
        for model, row in measured["maps"].items():
            floor = (
                (f"{row['floor']:.4f}", f"{fmean(row['over_floor']):.3f}") if "floor" in row else ("-", "-")
            )
            rest = (f"{row[key]:.3f}" for key in ("mean_ratio", "sigma_distortion"))
            table.add_row(title, model, f"{row['mean_relative_error']:.4f}", *floor, *rest)
    console.print(
        table,
        f"Error is the mean relative error of distances. Results and figures are in {output}.",
    )
