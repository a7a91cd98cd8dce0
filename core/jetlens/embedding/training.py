"""Train a network so that distances between its points match a metric (Eq. 2.2 of arXiv:2208.05484)."""

import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from torch import nn

from jetlens.embedding.blocks import Blocks, PairMetric, draw_blocks
from jetlens.embedding.checkpoint import Checkpoints
from jetlens.embedding.distortion import SAME, summarise
from jetlens.embedding.embedder import Embedder
from jetlens.embedding.emd import emd_pairs
from jetlens.embedding.geometry import Euclidean, Poincare
from jetlens.embedding.networks import make_network
from jetlens.embedding.settings import TrainingSettings
from jetlens.embedding.space import Curvature, pair_distances, relative_error
from jetlens.errors import JetlensError
from jetlens.jets.container import Jets
from jetlens.jets.kinematics import kinematics
from jetlens.jets.preprocess import preprocess

Progress = Callable[[str, int, int], None]
"""Called with a stage, the work done and its total."""

MIN_ROWS = 20
CHECKPOINT_EVERY = 250
_VALIDATION_SHARE = 20
_MAX_NARROWING = 1.3  # e-folds


def train(
    jets: Jets,
    settings: TrainingSettings | None = None,
    *,
    start_from: Embedder | None = None,
    checkpoints: Path | None = None,
    device: str = "cpu",
    progress: Progress = lambda stage, done, total: None,
) -> Embedder:
    """Train an embedder on the exact EMDs of `jets`, or fine-tune `start_from`.

    One jet in 20 is held out, and the card's "validation" is measured on those. A run that is given the
    `checkpoints` folder of an interrupted one continues it, to the same result.
    """
    settings = settings or TrainingSettings()
    if settings.network == "cnn":
        raise JetlensError("The cnn network takes images. For jets choose deepset or transformer.")
    clouds = preprocess(jets, settings.n_particles, settings.rotation)
    _, training_rows = _split(len(clouds), settings.seed)
    narrowed = training_rows[: int(settings.narrowed_share * len(training_rows))]
    e_folds = np.random.default_rng([settings.seed, 4]).uniform(0, _MAX_NARROWING, len(narrowed))
    clouds[narrowed, :, 1:] *= np.exp(-e_folds)[:, None, None]

    def metric(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        rows, local = np.unique([first, second], return_inverse=True)
        return emd_pairs(clouds[rows], *local.reshape(2, -1))

    embedder = fit(
        clouds,
        metric,
        settings,
        start_from=start_from,
        checkpoints=checkpoints,
        device=device,
        progress=progress,
    )
    measured = kinematics(jets[:: max(1, len(jets) // 5000)])
    embedder.card["training_range"] = {
        "pt": [float(measured["pt"].min()), float(measured["pt"].max())],
        "width": [0.0, float(measured["width"].max())],
    }
    if "sample" in jets.columns:
        counts = jets.columns["sample"].value_counts(sort=False)
        embedder.card["training"]["samples"] = {str(name): int(n) for name, n in counts.items() if n}
    return embedder


def fit(
    inputs: np.ndarray,
    metric: PairMetric,
    settings: TrainingSettings,
    *,
    groups: np.ndarray | None = None,
    start_from: Embedder | None = None,
    checkpoints: Path | None = None,
    device: str = "cpu",
    progress: Progress = lambda stage, done, total: None,
) -> Embedder:
    """`train` for any inputs that the network takes, and any metric between their rows.

    With a number for each row in `groups`, each group gets as many blocks of its own as are drawn from all
    rows together. Pairs within a small group would otherwise hardly be seen.
    """
    if len(inputs) < MIN_ROWS:
        raise JetlensError(f"Training needs at least {MIN_ROWS} jets, and there are {len(inputs)}.")
    _check_device(device)
    store = Checkpoints(checkpoints, _fingerprint(inputs, settings, start_from))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        model = _starting_model(settings, start_from).to(device)
        training, validation = _blocks(len(inputs), groups, metric, settings, store, progress)
        # The network works in units of the mean distance, whatever the metric's scale.
        unit = start_from.card["unit"] if start_from else float(training.distances.mean())
        if not training.distances.max() > SAME:
            raise JetlensError("All the training jets are the same, so there are no distances to learn.")
        _optimise(model, torch.tensor(inputs, dtype=torch.float32), training, unit, settings, store, progress)

    geometry = Poincare(model["curvature"]().item()) if "curvature" in model else Euclidean()
    card = {
        "geometry": geometry.to_dict(),
        "dim": settings.dim,
        "unit": unit,
        "network": {"name": settings.network, "options": settings.network_options},
        "preprocessing": {"n_particles": settings.n_particles, "rotation": settings.rotation},
        "training": {"rows": len(inputs), "fine_tuned": start_from is not None, "settings": asdict(settings)},
    }
    embedder = Embedder(
        card, {key: value.cpu().numpy() for key, value in model["network"].state_dict().items()}
    )
    if isinstance(geometry, Poincare):
        # Every point of the disk is alike to the loss, but only its middle is easy to read.
        card["centre"] = geometry.centroid(embedder.embed_clouds(inputs[training.rows[:64].ravel()])).tolist()
    points = embedder.embed_clouds(inputs[validation.rows.ravel()]).reshape(*validation.rows.shape, -1)
    first, second = np.triu_indices(validation.rows.shape[1], 1)
    card["validation"] = summarise(
        geometry.distance(points[:, first], points[:, second]), validation.distances
    )
    return embedder


def _starting_model(settings: TrainingSettings, start_from: Embedder | None) -> nn.ModuleDict:
    network = make_network(settings.network, settings.dim, settings.n_particles, settings.network_options)
    model = nn.ModuleDict({"network": network})
    scale = settings.max_scale / 3
    if start_from is not None:
        try:
            network.load_state_dict(start_from.network.state_dict())
        except RuntimeError:
            raise JetlensError("Fine-tuning must keep the model's network and dimension.") from None
        scale = getattr(start_from.geometry, "scale", scale)
    if settings.geometry == Poincare.name:
        model["curvature"] = Curvature(scale, settings.max_scale)
    return model


def _split(n_rows: int, seed: int) -> list[np.ndarray]:
    """The validation rows and the training rows, each in random order."""
    return np.split(np.random.default_rng(seed).permutation(n_rows), [max(4, n_rows // _VALIDATION_SHARE)])


def _blocks(
    n_rows: int,
    groups: np.ndarray | None,
    metric: PairMetric,
    settings: TrainingSettings,
    store: Checkpoints,
    progress: Progress,
) -> tuple[Blocks, Blocks]:
    held_out, kept = _split(n_rows, settings.seed)

    def draw(name: str, rows: np.ndarray, count: int, stream: int) -> Blocks:
        stored = store.read(name)
        if stored is not None:
            return Blocks(stored["rows"].numpy(), stored["distances"].numpy())
        done = iter(range(1, count + 1))
        within = [] if groups is None else [rows[groups[rows] == group] for group in np.unique(groups)]
        drawn = draw_blocks(
            [rows, *within],
            count,
            settings.block_size,
            metric,
            np.random.default_rng([settings.seed, stream]),
            lambda: progress(f"Distances for {name}", next(done), count),
        )
        store.write(name, {"rows": torch.tensor(drawn.rows), "distances": torch.tensor(drawn.distances)})
        return drawn

    validation_blocks = max(1, settings.blocks // _VALIDATION_SHARE)
    return draw("training", kept, settings.blocks, 1), draw("validation", held_out, validation_blocks, 2)


def _optimise(
    model: nn.ModuleDict,
    inputs: torch.Tensor,
    blocks: Blocks,
    unit: float,
    settings: TrainingSettings,
    store: Checkpoints,
    progress: Progress,
) -> None:
    device = next(model.parameters()).device
    inputs = inputs.to(device)
    rows, distances = torch.tensor(blocks.rows, device=device), torch.tensor(blocks.distances, device=device)
    optimisers = _optimisers(model)
    for step in range(store.restore_step(model, optimisers), settings.steps):
        # Seeding by the step makes a resumed run repeat an uninterrupted one.
        random = np.random.default_rng([settings.seed, 3, step])
        torch.default_generator.manual_seed(int(random.integers(2**62)))
        chosen = torch.tensor(random.integers(len(rows), size=settings.blocks_per_step), device=device)

        vectors = model["network"](inputs[rows[chosen].ravel()]).view(len(chosen), -1, settings.dim) * unit
        scale = model["curvature"]() if "curvature" in model else None
        loss = relative_error(pair_distances(vectors, scale), distances[chosen])
        model.zero_grad()
        loss.backward()
        if not torch.isfinite(nn.utils.clip_grad_norm_(model.parameters(), 1.0)):
            raise JetlensError(f"Training diverged at step {step}. Lower the learning rate.")
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = settings.learning_rate * _schedule(step / settings.steps)
            optimiser.step()
        if (step + 1) % CHECKPOINT_EVERY == 0:
            store.save_step(step + 1, model, optimisers)
        progress("Training", step + 1, settings.steps)


def _optimisers(model: nn.ModuleDict) -> list[torch.optim.Optimizer]:
    """Muon for small hidden matrices, where it needs far fewer steps, and Adam for the rest.

    A step of Muon on a large matrix costs more on a CPU than the forward and backward pass.
    """
    hidden = [p for p in model.parameters() if p.ndim == 2 and min(p.shape) > 20 and max(p.shape) <= 256]
    rest = [p for p in model.parameters() if not any(p is matrix for matrix in hidden)]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.Adam(rest, betas=(0.9, 0.99), foreach=True)]
    if hidden:
        optimisers.append(torch.optim.Muon(hidden, weight_decay=0.01, adjust_lr_fn="match_rms_adamw"))
    return optimisers


def _schedule(fraction: float) -> float:
    """A short warm-up, then half a cosine."""
    return min(1.0, 0.05 + fraction / 0.02) * (1 + math.cos(math.pi * fraction)) / 2


def _check_device(device: str) -> None:
    try:
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:120]
        raise JetlensError(f"The device {device!r} cannot be used ({cause}). Try --device cpu.") from None


def _fingerprint(inputs: np.ndarray, settings: TrainingSettings, start_from: Embedder | None) -> str:
    digest = hashlib.sha256(json.dumps(asdict(settings), sort_keys=True).encode())
    for array in (inputs, *(value for _, value in sorted(start_from.weights.items() if start_from else ()))):
        digest.update(array.tobytes())
    return digest.hexdigest()
