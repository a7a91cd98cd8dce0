"""Scoring an atlas with a user's network, from Python and from the command line."""

import hashlib
import json
import pickle
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from particle_networks import Formula, Tagger, export_onnx, jets_with_fields, tagger_inputs
from sklearn.decomposition import PCA
from synthetic import from_table, synthetic_table

import jetlens as jl
from jetlens.detectors import Classes, Network, Output
from jetlens.scoring import networks, progress

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")

JETS = jets_with_fields(300)
INPUTS = {"x": ["pt_fraction", "charge"], "mask": "mask"}
W, TOP = (Classes(each, logits=True, output=0) for each in (1, 2))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return jl.build(JETS, tmp_path_factory.mktemp("networks") / "a", ["euclidean"], [], chunk_jets=110)


@pytest.fixture
def atlas(built, tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "PIECE", 130)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return built.copy(tmp_path / "a")


@pytest.fixture(scope="module")
def expected():
    with torch.no_grad():
        logits, latent = Tagger().eval()(*tagger_inputs(JETS))
    return logits.softmax(1).numpy(), latent.numpy()


def contents(atlas):
    return {file: file.read_bytes() for file in atlas.path.rglob("[!.]*") if file.is_file()}


def test_scores_are_those_of_the_bare_module(atlas, expected):
    steps = []
    network = Network(Tagger(), inputs=INPUTS, particles=256, score=W)
    assert atlas.score(network, "mine", on_progress=lambda *step: steps.append(step)) == "mine"
    assert_allclose(atlas.column("score_mine"), expected[0][:, 1], atol=1e-6)
    assert steps == sorted(steps) and len(steps) > 5 and steps[-1] == (300, 300)
    entry = jl.Atlas.open(atlas.path).manifest["detectors"]["mine"]
    assert entry["inputs"] == INPUTS and entry["particles"] == 256 and len(entry["sha256"]) == 64
    assert atlas.score(network, lower_is_anomalous=True) == "tagger"
    assert_array_equal(atlas.column("score_tagger"), -atlas.column("score_mine"))


def test_a_long_run_shows_a_bar(atlas, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_BAR_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    atlas.score(Network(Tagger(), INPUTS, score=W))
    assert "Scoring: 100%" in capsys.readouterr().err


def test_one_pass_gives_several_scores_and_a_map(atlas, expected):
    probabilities, latent = expected
    atlas.score(Network(Tagger(), INPUTS, score={"w": W, "top": TOP}, latent=1), "net")
    atlas = jl.Atlas.open(atlas.path)
    assert_allclose(atlas.to_pandas(["score_net_w", "score_net_top"]), probabilities[:, 1:], atol=1e-6)
    assert_allclose(atlas.points("net_latent"), latent, atol=1e-5)
    assert_allclose(np.abs(atlas.points("net")), np.abs(PCA(2).fit_transform(latent)), atol=1e-4)
    assert atlas.maps == ("euclidean", "net")
    assert atlas.select([[-99, -99], [99, -99], [0, 99]], "net").all()

    flat = Network(Tagger(), INPUTS, score=W, latent=lambda outputs: outputs[1][:, :2])
    with pytest.raises(jl.JetlensError, match="already has an embedding 'net'"):
        atlas.score(flat, "net")
    assert "net" not in atlas.detectors
    atlas.score(flat, "net", overwrite=True)
    assert_allclose(atlas.points("net"), latent[:, :2], atol=1e-5)


def test_memory_does_not_grow_with_the_atlas(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "PIECE", 512)
    network = Network(Formula(lambda x: x.sum((1, 2))), {"x": ["pt_fraction", "charge"]}, 64, batch_size=512)
    peaks = []
    for n in (1024, 1024, 8000):
        maps = {"m": ("euclidean_x", "euclidean_y")}
        atlas = from_table(synthetic_table(n), tmp_path / str(len(peaks)), maps, None, jets_with_fields(n))
        tracemalloc.start()
        atlas.score(network)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def nan_for_the_last_jet(x):
    return torch.where(x[:, 0, 0] == np.float32(JETS.constituents(-1)[0, 0]), torch.nan, 1.0)


@pytest.mark.parametrize(
    ("detector", "options", "message"),
    [
        (
            Network(Tagger(), {"x": ["pt", "puppi"], "mask": "mask"}),
            {},
            "no feature or particle field 'puppi'",
        ),
        (Network(Tagger(), INPUTS, score=Output(0)), {}, r"shape \(64, 3\)"),
        (Network(Formula(nan_for_the_last_jet), {"x": ["pt"]}), {}, "not finite .* in row 299"),
        (Network(Tagger(), INPUTS, score=W, latent=lambda out: out[1][:, :1]), {}, "at least 2"),
        (Network(Tagger(2000), INPUTS, score=W, latent=1), {}, "at most 1,000 columns"),
        (Network(Tagger(), INPUTS, score=W), {"train": True}, "Leave out train"),
        (Network(Tagger(), INPUTS, score=W), {"device": "nowhere"}, "'nowhere' cannot be used"),
        (Tagger(), {}, r"Network\(module, inputs="),
        (torch.nn.Linear(2, 1), {}, r"Network\(module, inputs="),
        ("mass", {"device": "cpu"}, "Only a network"),
    ],
)
def test_a_failure_leaves_the_atlas_as_it_was(atlas, detector, options, message):
    before = contents(atlas)
    with pytest.raises(jl.JetlensError, match=message):
        atlas.score(detector, "mine", **options)
    assert contents(atlas) == before


def test_an_atlas_without_the_field_or_the_particles_says_how_to_get_them(tmp_path):
    atlas = jl.build(JETS.with_fields(None), tmp_path / "a", ["euclidean"], [], compact=16)
    summed = Formula(lambda x: x.sum((1, 2)))
    for features, particles, message in [
        (["charge"], 16, "needs each particle's charge.*Build the atlas again"),
        (["is_muon"], 16, "needs each particle's type"),
        (["mass"], 16, "needs each particle's mass"),
        (["pt"], 17, "reads 17 particles.* only the 16 hardest.*without --compact"),
    ]:
        with pytest.raises(jl.JetlensError, match=message):
            atlas.score(Network(summed, {"x": features}, particles), "mine")
    atlas.score(Network(summed, {"x": ["pt_rel", "delta_r"]}, 16), "unaffected")
    with pytest.warns(jl.JetlensWarning, match=f"truncates {(JETS.counts > 16).sum()} of its 300"):
        atlas.score(Network(summed, {"x": ["pt_fraction"]}, 16), "affected")


def test_a_function_of_the_jets_is_refused_the_masses_that_an_atlas_has_lost(atlas, tmp_path):
    def heaviest(jets):
        return jets.pad(jets.particles[:, 3]).max(axis=1)

    rounded = jl.build(JETS, tmp_path / "b", ["euclidean"], [], rounded=True)
    atlas.score(heaviest, features="jets")
    with pytest.raises(jl.JetlensError, match="massless"):
        rounded.score(heaviest, features="jets")
    rounded.score(lambda jets: jl.observables(jets)["mass"].to_numpy(), "mass", features="jets")


def test_an_image_autoencoder_runs_from_the_command_line(atlas, tmp_path, run_cli):
    module, example = torch.nn.Conv2d(2, 2, 3, padding=1), torch.ones(4, 2, 8, 8)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, (example,), tmp_path / "ae.onnx", dynamo=False)
    image = "x=image(pixels=8,width=0.9,rotate=true,channels=charged+neutral)"
    options = ["--input", image, "--channels-first", "--reconstruction", "mse"]
    assert run_cli("score", atlas.path, "--onnx", tmp_path / "ae.onnx", *options)[0] == 0
    inputs = {"x": jl.detectors.JetImage(8, 0.9, rotate=True, channels=["charged", "neutral"])}
    x = torch.tensor(Network(module, inputs, channels_first=True).arrays(atlas.jets())["x"]).float()
    expected = (module(x) - x).square().mean((1, 2, 3)).detach()
    assert_allclose(jl.Atlas.open(atlas.path).column("score_ae"), expected, rtol=1e-4)


def test_an_onnx_file_runs_from_the_command_line(atlas, expected, tmp_path, run_cli):
    path = export_onnx(Tagger(), tmp_path / "tagger.onnx")
    inputs = ["--input", "x=pt_fraction,charge", "--input", "mask=mask", "--particles", 24]
    outputs = ["--class", 2, "--against", 0, "--logits", "--latent", "latent"]
    status, printed, _ = run_cli("score", atlas.path, "--onnx", path, *inputs, *outputs, "--device", "cpu")
    assert status == 0 and "Added score_tagger, the map tagger for 300 jets" in printed
    atlas, p = jl.Atlas.open(atlas.path), expected[0]
    assert_allclose(atlas.column("score_tagger"), p[:, 2] / (p[:, 0] + p[:, 2]), atol=1e-6)
    assert hashlib.sha256(path.read_bytes()).hexdigest() in json.dumps(atlas.manifest["detectors"])
    assert "ONNX model tagger.onnx" in run_cli("info", atlas.path)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--onnx saved.pt --input x=pt", "never loads"),
        ("--onnx renamed.onnx --input x=pt", "never loads"),
        ("--onnx pickled.onnx --preprocess text.onnx", "never loads"),
        ("--detector saved.pt", "never loaded"),
        ("--onnx text.onnx --input x=pt", "cannot be loaded as an ONNX model"),
        ("--onnx absent.onnx --input x=pt", "absent.onnx: no such file"),
        ("--onnx text.onnx", "either --preprocess"),
        ("--onnx text.onnx --input pt", "NAME=FEATURE"),
        ("--onnx text.onnx --input x=image(size=3)", "no option 'size'"),
        ("--onnx text.onnx --input x=image(pixels=2.5)", "from 1 to 512 pixels"),
        ("--detector mass --class 1", "need --onnx"),
        ("", "either --detector"),
    ],
)
def test_the_command_line_refuses_in_one_line(atlas, arguments, message, tmp_path, run_cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("saved.pt", "renamed.onnx"):
        torch.save(torch.nn.Linear(1, 1), name)
    (tmp_path / "pickled.onnx").write_bytes(pickle.dumps({}))
    (tmp_path / "text.onnx").write_text("not a model")
    status, _, error = run_cli("score", atlas.path, *arguments.split())
    assert status == 1 and message in error and error.count("\n") == 1


@pytest.mark.slow
def test_workers_give_the_same_answers(atlas):
    network = Network(Tagger(), INPUTS, score=lambda outputs: outputs[0][:, 1], latent=1)
    for name, workers in (("here", 1), ("there", 2)):
        atlas.score(network, name, workers=workers)
    assert_allclose(atlas.column("score_there"), atlas.column("score_here"), atol=1e-6)
    assert_allclose(atlas.points("there"), atlas.points("here"), atol=1e-5)
