"""`jetlens train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jetlens.cli.app import app, console, progress_bar
from jetlens.cli.options import Overwrite, listed
from jetlens.cli.slips import existing_file, existing_jets
from jetlens.stored_model import locate
from jetlens_pretrained import EMBEDDERS


def _setting(text: str, **limits: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Settings", show_default=False, **limits)


@app.command()
def train(
    inputs: Annotated[
        list[str], typer.Argument(help="One atlas, or jet files, folders and globs.", callback=existing_jets)
    ],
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
    recipe: Annotated[
        Path | None,
        typer.Option(help="A TOML file of settings; options override it.", callback=existing_file),
    ] = None,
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
    if start_from is not None:
        locate(start_from, EMBEDDERS)  # before the slow imports

    from jetlens.building import training

    options: dict[str, Any] = {"geometry": geometry, "dim": dim, "network": network, "rotation": rotation}
    options |= {"steps": steps, "blocks": blocks, "learning_rate": learning_rate, "seed": seed}
    if output is None:
        name = name or "trained"
    with progress_bar() as bar:
        task = bar.add_task("Preparing", total=None)

        def report(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total)

        embedder = training.train(
            inputs,
            output,
            name=name,
            start_from=start_from,
            samples=listed(sample),
            max_per_sample=max_per_sample,
            recipe=recipe,
            device=device,
            overwrite=overwrite,
            on_progress=report,
            **options,
        )

    count, error = embedder.card["training"]["rows"], embedder.card["validation"]["mean_relative_error"]
    console.print(f"Trained on {count:,} jets. Mean relative error on those held out: {error:.3f}.")
    if output is not None:
        console.print(f"Saved {output}. Use it with: jetlens build FILE -o ATLAS --embedding NAME={output}")
    if name:
        console.print(f"Added the map {name!r}. Next: jetlens serve {inputs[0]}")
