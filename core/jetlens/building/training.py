"""Training a map from start to end: from an atlas, files or jets to a saved model or a new map."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jetlens.building.training_jets import as_atlas, chosen_from, training_jets
from jetlens.embedding.embedder import Embedder
from jetlens.embedding.recipe import Recipe, read_recipe
from jetlens.embedding.settings import TrainingSettings, for_fine_tuning
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing
from jetlens.jets.container import Jets
from jetlens.scoring.embeddings import add_embedding, check_embedding_free
from jetlens.store.columns import check_embedding_name
from jetlens.store.folder import check_writable
from jetlens.store.store import Store
from jetlens.stored_model import CARD, WEIGHTS


def train(
    inputs: Any,
    output: str | PathLike[str] | None = None,
    *,
    name: str | None = None,
    start_from: Embedder | str | Path | None = None,
    samples: str | Sequence[str] = (),
    max_per_sample: int | None = None,
    recipe: str | PathLike[str] | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    on_progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    **settings: Any,
) -> Embedder:
    """Train a map whose distances follow the EMD between jets, or fine-tune one.

    inputs           An atlas, `Jets`, or one or more jet files, folders and globs.
    output           A folder to save the model in.
    name             Add the map to the atlas under this name.
    start_from       An `Embedder`, a shipped name or a folder to fine-tune. Otherwise it starts afresh.
    samples          Train on these samples only.
    max_per_sample   The most jets to take from each sample, at random. The default is 50,000.
    recipe           A TOML file of settings. Those given here override it.
    device           Where torch trains, such as "cpu" or "cuda".
    overwrite        Whether to replace a model in `output`, or a map called `name`.
    on_progress      Called with the stage, the work done and its total.
    settings         `geometry` ("euclidean" or "poincare"), `dim` (2), `network` ("deepset" or
                     "transformer"), `rotation` ("principal" or "two_hardest"), `steps` (8,000), `blocks`
                     (1,000), `learning_rate` (0.004, or 0.001 to fine-tune), `seed` (0), and a recipe's.

    With `output` or `name`, the same call resumes an interrupted run. With neither, nothing is written.

    Returns the `Embedder`. Its `card["validation"]` is measured on one jet in 20, which is held out.

    >>> model = train("toy", max_per_sample=20, geometry="poincare", steps=2, blocks=1)
    >>> model.geometry.name, model.dim
    ('poincare', 2)
    """
    plan = read_recipe(Path(recipe)) if recipe else Recipe()
    start = Embedder.load(start_from) if isinstance(start_from, str | PathLike) else start_from
    chosen = _settings(start, plan, settings)
    wanted = [samples] if isinstance(samples, str) else list(samples) or plan.samples
    most = plan.max_per_sample if max_per_sample is None else max_per_sample
    if most < 1:
        raise JetlensError(f"max_per_sample must be at least 1, not {most}.")
    store, paths = _sources(inputs)
    checkpoints = _check_destinations(store, output, name, chosen.dim, overwrite)
    if isinstance(inputs, Jets):
        jets = chosen_from(inputs, wanted, most, chosen.seed)
    else:
        jets = training_jets(paths, wanted, most, chosen.seed)

    from jetlens.embedding import training
    from jetlens.embedding.checkpoint import discard_checkpoints

    embedder = training.train(
        jets, chosen, start_from=start, checkpoints=checkpoints, device=device, progress=on_progress
    )
    embedder.card["description"] = plan.description
    if output is not None:
        embedder.save(Path(output), overwrite)
    if store is not None and name:
        store.reload()
        add_embedding(store, name, embedder, None, overwrite, partial(on_progress, "Embedding"))
    if checkpoints:
        discard_checkpoints(checkpoints)
    return embedder


def _settings(start: Embedder | None, plan: Recipe, given: dict[str, Any]) -> TrainingSettings:
    known = [each.name for each in fields(TrainingSettings)]
    for key in given:
        if key not in known:
            raise JetlensError(f"Unknown setting {key!r}. Choose from {', '.join(known)}.")
    inherited = for_fine_tuning(start.card) if start else {}
    stated = {key: value for key, value in given.items() if value is not None}
    return TrainingSettings(**inherited | plan.settings | stated)


def _sources(inputs: Any) -> tuple[Store | None, list[Any]]:
    """The atlas, if the inputs are one, and the paths to read."""
    if isinstance(inputs, Jets):
        return None, []
    if isinstance(getattr(inputs, "store", None), Store):
        return inputs.store, [inputs.store.path]
    paths = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    if not paths or not all(isinstance(each, str | PathLike) for each in paths):
        raise JetlensError("There is no input to train on. Give an atlas, `Jets`, or the paths of jet files.")
    return as_atlas(paths), paths


def _check_destinations(
    store: Store | None, output: str | PathLike[str] | None, name: str | None, dim: int, overwrite: bool
) -> Path | None:
    """Refuse now whatever could refuse the result, and say where the checkpoints go."""
    checkpoints = None
    if name:
        if store is None:
            raise JetlensError(
                "The input is not an atlas, so there is none to add a map to. Use -o FOLDER alone."
            )
        check_writable(store.path)
        check_embedding_name(name)
        check_embedding_free(store.manifest, name, dim, overwrite)
        checkpoints = store.path.with_name(f".{store.path.name}.{quote(name, safe='')}.checkpoints")
    if output is not None:
        for file in (CARD, WEIGHTS):
            refuse_existing(Path(output, file), overwrite)
        checkpoints = Path(output, ".checkpoints")
    return checkpoints
