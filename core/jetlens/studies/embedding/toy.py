"""A map of toy jets, trained on 1 to 3 prongs and tested on 4 (section 4.2 of arXiv:2208.05484)."""

from pathlib import Path

import numpy as np

from jetlens import detectors
from jetlens.atlas import Atlas, build
from jetlens.embedding import training
from jetlens.embedding.embedder import Embedder
from jetlens.embedding.settings import TrainingSettings
from jetlens.jets.container import Jets
from jetlens.measures.distances.distortion import class_distances
from jetlens.simulate.toy import PARTICLES, PRONGS, toy_jets
from jetlens.studies.embedding import accuracy
from jetlens.studies.stored import Result

TRAINED = (1, 2, 3)
# Pairs within one class are nearer, and so harder: the unseen class is to be judged against 3 prongs alone.
SETS = {"1 to 3 prongs": TRAINED, "3 prongs": (3,), "4 prongs, unseen": (4,)}
TRAINING_SEED, ATLAS_SEED, FIRST_DRAW_SEED = 0, 1, 2


def generate(generator: str, prongs: tuple[int, ...], each: int, seed: int) -> Jets:
    return Jets.concatenate([toy_jets(each, number, generator, seed) for number in prongs])


def train(
    generator: str,
    each: int,
    settings: TrainingSettings,
    checkpoints: Path | None = None,
    progress: training.Progress = lambda stage, done, total: None,
) -> Embedder:
    jets = generate(generator, TRAINED, each, TRAINING_SEED)
    return training.train(jets, settings, checkpoints=checkpoints, progress=progress)


def make_atlas(generator: str, each: int, model: Embedder, output: Path, overwrite: bool = False) -> Atlas:
    """New jets of every class, scored by two detectors that were fitted to one-prong jets alone."""
    background = toy_jets(each, 1, generator, TRAINING_SEED)
    jets = generate(generator, PRONGS, each, ATLAS_SEED)
    atlas = build(
        jets,
        output,
        {model.geometry.name: model},
        (),
        compact=PARTICLES,
        description=(
            f"Jets of the {generator} toy generator, with 1 to 4 prongs. The map was trained on 1 to 3. "
            "theta_branch and z_g are the rest-frame angle and the pT share of a jet's first splitting."
        ),
        overwrite=overwrite,
    )
    for name, detector in (
        ("autoencoder", detectors.Autoencoder),
        ("isolation_forest", detectors.IsolationForest),
    ):
        atlas.add_columns({f"score_{name}": detector().fit(background).score_samples(jets)})
    atlas.add_distortion()
    return atlas


def measure(generator: str, atlas: Atlas, model: Embedder, jets: int, draws: int) -> Result:
    seeds = range(FIRST_DRAW_SEED, FIRST_DRAW_SEED + draws)
    sets = {
        name: accuracy.measure(
            [generate(generator, prongs, jets // len(prongs), seed) for seed in seeds],
            {model.geometry.name: model},
        )
        for name, prongs in SETS.items()
    }
    classes = class_distances(atlas.store, np.arange(len(atlas)), seconds=(jets / 500) ** 2)
    return {"title": f"{generator.capitalize()} toy jets", "metric": "EMD", "sets": sets, "classes": classes}
