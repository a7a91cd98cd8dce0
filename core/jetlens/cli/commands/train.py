"""`jetlens train`."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import Overwrite, listed, reporting
from jetlens.errors import JetlensError


def _setting(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Settings", show_default=False, **limits)


@app.command()
def train(
    inputs: Annotated[list[str], typer.Argument(help="One atlas, or jet files, folders and globs.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The model's folder. Run again to resume.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="Add the map to the atlas under this name. Without -o: trained.")
    ] = None,
    start_from: Annotated[
        str | None, typer.Option("--from", help="Fine-tune this shipped embedder or folder.")
    ] = None,
    sample: Annotated[list[str] | None, typer.Option(help="Train on these samples only.")] = None,
    max_per_sample: Annotated[int | None, typer.Option(help="Default: 50,000 jets.", min=1)] = None,
    recipe: Annotated[Path | None, typer.Option(help="A TOML file of settings; options override it.")] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda, cuda:1, mps, ...")] = "cpu",
    overwrite: Overwrite = False,
    geometry: Annotated[str | None, _setting("euclidean (the default) or poincare.")] = None,
    dim: Annotated[int | None, _setting("Default: 2.", max=256)] = None,
    network: Annotated[str | None, _setting("deepset (the default) or the paper's transformer.")] = None,
    rotation: Annotated[str | None, _setting("principal (the default) or the paper's two_hardest.")] = None,
    steps: Annotated[int | None, _setting("Default: 8,000.")] = None,
    blocks: Annotated[
        int | None, _setting("Blocks of 64 jets whose EMDs are solved. Default: 1,000.")
    ] = None,
    learning_rate: Annotated[float | None, _setting("Default: 0.004, or 0.001 to fine-tune.")] = None,
    seed: Annotated[int | None, _setting("Default: 0.")] = None,
) -> None:
    """Train a map that preserves the EMD between jets, or fine-tune one."""
    from jetlens.atlas import Atlas
    from jetlens.building.training import as_atlas, training_jets
    from jetlens.embedding import training
    from jetlens.embedding.checkpoint import discard_checkpoints
    from jetlens.embedding.embedder import Embedder
    from jetlens.embedding.recipe import Recipe, read_recipe
    from jetlens.embedding.settings import TrainingSettings, for_fine_tuning
    from jetlens.files import refuse_existing
    from jetlens.store.columns import check_embedding_name
    from jetlens.store.folder import check_writable
    from jetlens.stored_model import CARD, WEIGHTS

    plan = read_recipe(recipe) if recipe else Recipe()
    start = Embedder.load(start_from) if start_from else None
    options: dict[str, Any] = {"geometry": geometry, "dim": dim, "network": network, "rotation": rotation}
    options |= {"steps": steps, "blocks": blocks, "learning_rate": learning_rate, "seed": seed}
    given = {key: value for key, value in options.items() if value is not None}
    settings = TrainingSettings(**(for_fine_tuning(start.card) if start else {}) | plan.settings | given)

    # Whatever could refuse the result refuses before the training.
    atlas = as_atlas(inputs)
    if output is not None:
        for file in (CARD, WEIGHTS):
            refuse_existing(output / file, overwrite)
        checkpoints = output / ".checkpoints"
    if name or output is None:
        if atlas is None:
            raise JetlensError(
                "The input is not an atlas, so there is none to add a map to. Use -o FOLDER alone."
            )
        name = name or "trained"
        check_writable(atlas.path)
        check_embedding_name(name)
        if name in atlas.embeddings and not overwrite:
            raise JetlensError(
                f"{atlas.path} has a map {name!r}. Choose another --name, or pass --overwrite."
            )
        if output is None:
            checkpoints = atlas.path.with_name(f".{atlas.path.name}.{quote(name, safe='')}.checkpoints")

    samples = listed(sample) or plan.samples
    jets = training_jets(inputs, samples, max_per_sample or plan.max_per_sample, settings.seed)
    with progress_bar() as bar:
        task = bar.add_task("Preparing", total=None)
        embedder = training.train(
            jets,
            settings,
            start_from=start,
            checkpoints=checkpoints,
            device=device,
            progress=lambda stage, done, total: bar.update(
                task, description=stage, completed=done, total=total
            ),
        )
        embedder.card["description"] = plan.description
        if output is not None:
            embedder.save(output, overwrite)
        if atlas is not None and name:
            progress = reporting(bar, "Embedding")
            Atlas.open(atlas.path).add_embedding(name, embedder, overwrite=overwrite, on_progress=progress)
    discard_checkpoints(checkpoints)

    error = embedder.card["validation"]["mean_relative_error"]
    console.print(f"Trained on {len(jets):,} jets. Mean relative error on those held out: {error:.3f}.")
    if output is not None:
        console.print(f"Saved {output}. Use it with: jetlens build FILE -o ATLAS --embedding NAME={output}")
    if name:
        console.print(f"Added the map {name!r}. Next: jetlens serve {inputs[0]}")
