import json
from dataclasses import replace

import numpy as np
import pytest
from synthetic import synthetic_atlas, synthetic_jets

import jetlens as jl
from jetlens.building.training import train
from jetlens.building.training_jets import training_jets
from jetlens.embedding import distortion, training
from jetlens.embedding.floor import floor
from jetlens.embedding.networks import Transformer
from jetlens.embedding.settings import TrainingSettings

JETS, UNSEEN = synthetic_jets(600), synthetic_jets(80, seed=1)
BRIEF = TrainingSettings(steps=12, blocks=6, block_size=16)


def error(model, jets=UNSEEN):
    points, (first, second) = model.embed(jets), np.triu_indices(len(jets), 1)
    true = jl.emd_matrix(model.preprocess(jets))[first, second]
    embedded = model.geometry.distance(points[first], points[second])
    return distortion.summarise(embedded, true)["mean_relative_error"]


@pytest.mark.parametrize("geometry", ["euclidean", "poincare"])
@pytest.mark.slow
def test_training_nears_the_floor_on_unseen_jets(geometry, tmp_path):
    demo = jl.Atlas.open("jets").jets(slice(0, None, 220))
    seen, unseen = demo[np.arange(len(demo)) % 9 > 0], demo[::9]
    settings = TrainingSettings(
        geometry, steps=300, learning_rate=0.01, blocks=60, block_size=32, max_scale=4.0
    )
    model = training.train(seen, settings)
    least = floor(jl.emd_matrix(model.preprocess(unseen)), model.embed(unseen), model.geometry)
    assert least < error(model, unseen) < 1.5 * least
    if geometry == "poincare":
        assert 0 < model.geometry.scale < 4
        assert model.geometry.scale != pytest.approx(4 / 3)
    model.save(tmp_path)
    np.testing.assert_array_equal(jl.Embedder.load(tmp_path).embed(UNSEEN), model.embed(UNSEEN))


def test_the_floor_of_points_that_lie_in_a_plane_is_zero():
    points, guess = np.random.default_rng(0).normal(size=(2, 40, 2))
    assert floor(jl.Euclidean().distance(points[:, None], points), guess, jl.Euclidean()) < 1e-5


def test_the_transformer_has_the_size_in_table_3():
    assert sum(p.numel() for p in Transformer().parameters()) == pytest.approx(1.3e6, rel=0.04)


@pytest.mark.parametrize("network", ["deepset", "transformer"])
@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(network, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY", 5)
    settings = replace(BRIEF, network=network, geometry="poincare", dim=3, steps=8, block_size=6)

    def interrupt(stage, done, total):
        if stage == "Training" and done == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training.train(JETS, settings, checkpoints=tmp_path, progress=interrupt)
    seen = []
    resumed = training.train(JETS, settings, checkpoints=tmp_path, progress=lambda *call: seen.append(call))
    assert seen == [("Training", step, 8) for step in (6, 7, 8)]
    whole = training.train(JETS, settings)
    assert resumed.geometry == whole.geometry
    for name, value in whole.weights.items():
        np.testing.assert_array_equal(resumed.weights[name], value)
    with pytest.raises(jl.JetlensError, match="other jets or settings"):
        training.train(JETS[1:], settings, checkpoints=tmp_path)


@pytest.mark.slow
def test_fine_tuning_on_an_atlas_adds_a_better_map(run_cli, tmp_path):
    atlas = synthetic_atlas(tmp_path / "a.atlas", 500, constituents=True)
    command = ("train", atlas.path, "--from", "poincare", "--name", "mine", "--steps", 150, "--blocks", 20)
    assert run_cli(*command)[0] == 0
    atlas.reload()
    tuned = atlas.embedder("mine")
    np.testing.assert_allclose(atlas.points("mine"), tuned.embed(atlas.jets()), atol=1e-6)
    assert isinstance(tuned.geometry, jl.Poincare)
    assert error(tuned) < error(jl.Embedder.load("poincare"))
    assert [entry.name for entry in tmp_path.iterdir()] == ["a.atlas"]
    assert "--overwrite" in run_cli(*command)[2]


def test_training_from_files_follows_the_recipe(run_cli, tmp_path):
    files = [tmp_path / f"{name}.npy" for name in "abc"]
    for seed, file in enumerate(files):
        np.save(file, synthetic_jets(90, seed).to_padded())
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'samples = ["a", "C"]\nmax_per_sample = 40\n[settings]\nsteps = 3\nblocks = 2\ndim = 5\n'
    )
    assert run_cli("train", *files, "-o", tmp_path / "model", "--recipe", recipe, "--dim", 4)[0] == 0
    model = jl.Embedder.load(tmp_path / "model")
    assert (model.card["training"]["samples"], model.dim) == ({"a": 40, "c": 40}, 4)
    assert len(training_jets(files)) == 270
    recipe.write_text("[settings]\nstep = 3\n")
    assert "unknown key 'step'" in run_cli("train", *files, "-o", tmp_path / "other", "--recipe", recipe)[2]


def test_the_python_call_takes_an_atlas_or_jets_and_writes_only_where_told(tmp_path):
    atlas = synthetic_atlas(tmp_path / "a.atlas", 200, constituents=True)
    brief = {"steps": 3, "blocks": 2, "block_size": 8, "max_per_sample": 30, "samples": atlas.samples[0]}
    from_jets = train(atlas.jets(), **brief)
    assert [entry.name for entry in tmp_path.iterdir()] == ["a.atlas"]
    assert from_jets.card["training"]["samples"] == {atlas.samples[0]: 30}

    model = train(atlas, tmp_path / "model", name="mine", **brief)
    np.testing.assert_allclose(atlas.points("mine"), from_jets.embed(atlas.jets()), atol=1e-6)
    np.testing.assert_array_equal(jl.Embedder.load(tmp_path / "model").embed(UNSEEN), model.embed(UNSEEN))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: training.train(JETS[:5], BRIEF), "at least 20"),
        (lambda: training.train(JETS[[0] * 30], BRIEF), "are the same"),
        (lambda: training.train(JETS, BRIEF, device="abacus"), "--device cpu"),
        (lambda: training.train(JETS, replace(BRIEF, network="gnn")), "Unknown network"),
        (lambda: replace(BRIEF, geometry="sphere"), "Unknown geometry"),
        (lambda: train(JETS, name="mine"), "not an atlas"),
        (lambda: train(JETS, step=3), "Unknown setting 'step'"),
        (lambda: train(JETS, max_per_sample=0), "max_per_sample"),
        (lambda: train([]), "no input"),
        (lambda: train("toy", name="mine"), "ships with jetlens"),
        (lambda: jl.Embedder.load("nowhere"), "euclidean"),
    ],
)
def test_bad_requests_name_their_cause(call, cause):
    with pytest.raises(jl.JetlensError, match=cause):
        call()


def test_damaged_and_newer_models_are_refused(tmp_path):
    jl.Embedder.load("euclidean").save(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(jl.JetlensError, match="damaged"):
        jl.Embedder.load(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(jl.JetlensError, match="Upgrade jetlens"):
        jl.Embedder.load(tmp_path)
