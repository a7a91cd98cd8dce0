import shutil

import awkward as ak
import jet_files
import numpy as np
import pandas as pd
import pytest
from synthetic import synthetic_jets

import jetlens as jl
from jetlens.detectors.jet.registry import DEFAULT
from jetlens.io.source import Source

# Made-up jets need not resemble those that the shipped embedders learned from.
pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")


def save(jets, path):
    path.parent.mkdir(exist_ok=True)
    np.save(path, jets.to_padded())
    return path


def test_the_atlas_holds_what_the_library_computes(tmp_path):
    jets, seen = synthetic_jets(250), []
    atlas = jl.build(jets, tmp_path / "a", chunk_jets=100, on_progress=lambda *step: seen.append(step))
    assert seen == [(0, 3), (1, 3), (2, 3), (3, 3)]
    measured = jl.observables(jets)
    pd.testing.assert_frame_equal(atlas.to_pandas(measured.columns), measured)
    assert atlas.detectors == DEFAULT and set(atlas.labels) == {-1}
    for name in DEFAULT:
        expected = jl.detectors.load(name).score_samples(jets)
        np.testing.assert_allclose(atlas.column(f"score_{name}"), expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(atlas.jets().particles, jets.particles, rtol=1e-7)
    first, second = np.triu_indices(250, 1)
    true = jl.emd_matrix(jl.Embedder.load("euclidean").preprocess(jets))[first, second]
    for name in ("euclidean", "poincare"):
        model = jl.Embedder.load(name)
        points = model.embed(jets)
        np.testing.assert_allclose(atlas.points(name), points, atol=1e-6)
        error = np.abs(model.geometry.distance(points[first], points[second]) / true - 1).mean()
        assert atlas.embeddings[name].distortion["mean_relative_error"] == pytest.approx(error, rel=1e-3)
    assert [entry.name for entry in tmp_path.iterdir()] == ["a"]


def test_the_same_jets_give_the_same_atlas(tmp_path):
    jets, random = synthetic_jets(40), np.random.default_rng(0)
    padded = jets.to_padded(40)[:, random.permutation(40)]
    turned = padded + np.array([0, 0, 2.5])
    np.save(tmp_path / "narrow.npy", turned.astype(np.float32))
    pt, eta, phi = np.moveaxis(padded, 2, 0)
    momenta = {
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": pt * np.sinh(eta),
        "energy": pt * np.cosh(eta),
    }
    jet_files.write_hdf5(tmp_path / "mev.h5", **{name: 1000 * values for name, values in momenta.items()})
    records = ak.unflatten(
        ak.zip(dict(zip(("pt", "eta", "phi"), jets.particles.T, strict=False))), jets.counts
    )

    inputs = [jets, tmp_path / "narrow.npy", Source(tmp_path / "mev.h5", units="MeV"), records]
    atlas = jl.build(inputs, tmp_path / "a", detectors=["autoencoder", "mlp", "rarity"], chunk_jets=25)
    compared = [name for name in atlas.columns if name not in ("sample", "is_signal", "file", "phi")]
    first, *others = atlas.to_pandas(compared).to_numpy(float).reshape(4, 40, -1)
    for other in others:
        np.testing.assert_allclose(other, first, rtol=1e-3, atol=1e-4)


def test_many_files_each_with_a_sample_role_and_weight(tmp_path, run_cli):
    for seed, name in enumerate(["qcd/1.npy", "qcd/2.npy", "w, z.npy", "run=7/data.npy"]):
        save(synthetic_jets(5, seed), tmp_path / name)
    inputs = [
        f"{tmp_path}/qcd/*.npy,sample=QCD,role=background,weight=0.5",
        f"{tmp_path}/w, z.npy, Role=Signal",
        tmp_path / "run=7",
    ]
    status, output, _ = run_cli("build", *inputs, "-o", tmp_path / "a", "--weight", 3, "--detector", "mass")
    assert status == 0 and "20 jets" in output and "distortion" in output
    atlas = jl.Atlas.open(tmp_path / "a")
    found = atlas.to_pandas(["file", "sample", "weight"]).assign(label=atlas.labels)[::5]
    assert found.to_numpy().tolist() == [
        [0, "QCD", 0.5, 0],
        [1, "QCD", 0.5, 0],
        [2, "w, z", 3, 1],
        [3, "data", 3, -1],
    ]
    assert [each["n_jets"] for each in atlas.manifest["provenance"]["inputs"]] == [5] * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{},colour=red"], "unknown setting 'colour'"),
        (["{},weight=0,5"], "cannot use '5'"),
        (["{},weight=half"], "'half' is not a number"),
        (["{},role=sgnal"], "unknown role"),
        (["{}.gone"], "no such file"),
        (["{}", "--embedding", "flat"], "euclidean"),
        (["{}", "--embedding", "euclidean", "--embedding", "mine=x,y"], "no constituents to embed"),
        (["{}", "--detector", "best"], "autoencoder"),
        (["{}", "--workers", "2", "--scheduler", "tcp://127.0.0.1:1"], "only one"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(tmp_path, run_cli, arguments, message):
    file = save(synthetic_jets(5), tmp_path / "jets.npy")
    status, _, error = run_cli("build", *(each.format(file) for each in arguments), "-o", tmp_path / "a")
    assert status == 1 and message in error and error.count("\n") == 1
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("from_file", [False, True])
def test_unusable_jets_are_counted_and_tiny_ones_kept(tmp_path, run_cli, from_file):
    padded = synthetic_jets(8).to_padded()
    padded[:2], padded[2, 3, 1], padded[3, 1:], padded[4, 2:] = 0, np.nan, 0, 0
    np.save(tmp_path / "jets.npy", padded)
    jets = tmp_path / "jets.npy" if from_file else jl.Jets.from_padded(padded)
    with pytest.warns(jl.JetlensWarning) as caught:
        atlas = jl.build(jets, tmp_path / "a", chunk_jets=2)
    assert "2 jets with no constituents, 1 jets with non-finite" in str(caught[-1].message)
    assert "2 jets with no constituents" in run_cli("info", atlas.path)[1]
    assert atlas.column("event").tolist() == [3, 4, 5, 6, 7]
    assert atlas.column("n_constituents")[:2].tolist() == [1, 2]
    assert np.isfinite(atlas.to_pandas().filter(regex="score_|_x|_y")).all(axis=None)
    with pytest.raises(jl.JetlensError, match="left out 3"):
        atlas.add_scores(np.arange(8), "mine")


def test_input_without_usable_jets_is_refused(tmp_path):
    with pytest.raises(jl.JetlensError, match=r"no usable jets.*3 jets with no constituents"):
        jl.build(jl.Jets.from_padded(np.zeros((3, 2, 3))), tmp_path / "a", detectors=())
    assert not list(tmp_path.iterdir())


def test_a_compact_atlas_keeps_the_constituents_that_its_distortion_needs(tmp_path):
    jets = synthetic_jets(20)
    with pytest.raises(jl.JetlensError, match="--compact 16 or more"):
        jl.build(jets, tmp_path / "a", compact=15)
    whole, compact = (
        jl.build(jets, tmp_path / str(n), ["euclidean"], [], compact=n).embeddings["euclidean"].distortion
        for n in (None, 16)
    )
    assert compact == pytest.approx(whole, rel=0.02)


def test_jets_far_from_the_training_range_are_reported(tmp_path):
    jets = jl.Jets.from_padded(synthetic_jets(20).to_padded() * [1000, 1, 1])
    with pytest.warns(jl.JetlensWarning, match="far outside .* 20 in pt"):
        jl.build(jets, tmp_path / "a", detectors=())


def test_extra_columns_survive_clashes_and_differences_between_inputs(tmp_path):
    first = synthetic_jets(2).assign(
        npv=[3, 4], tag=["a", "b"], mass=1.0, score_mass=2.0, euclidean_x=3.0, row=4
    )
    second = synthetic_jets(2, 1).assign(npv=[0.5, 1.5], score_own=[1, 2])
    atlas = jl.build(
        [first, second], tmp_path / "a", ["euclidean"], {"mass": "mass", "f": lambda t: t["npv"]}
    )
    assert atlas.column("npv").tolist() == atlas.column("score_f").tolist() == [3, 4, 0.5, 1.5]
    assert atlas.column("tag").tolist() == ["a", "b", "", ""]
    kept = atlas.to_pandas(["input_mass", "score_input_mass", "input_euclidean_x", "input_row"], [0])
    assert kept.to_numpy().tolist() == [[1, 2, 3, 4]]
    assert atlas.manifest["detectors"]["own"]["n_nan"] == 2


def test_too_many_samples_or_particles_are_refused_before_any_work(tmp_path):
    for number in range(1001):
        (tmp_path / f"{number:04d}.npy").touch()
    save(synthetic_jets(2), tmp_path / "0000.npy")
    with pytest.raises(jl.JetlensError, match=r"1,001 files.*--sample"):
        jl.build(tmp_path, tmp_path / "a")
    with pytest.raises(jl.JetlensError, match="10,001 particles"):
        jl.build(jl.Jets.from_padded(np.ones((1, 10_001, 3))), tmp_path / "a")


def test_an_added_embedder_is_copied_into_the_atlas(tmp_path):
    jets = synthetic_jets(30)
    atlas = jl.build(jets, tmp_path / "a", ["euclidean"], ())
    jl.Embedder.load("euclidean16").save(tmp_path / "model")
    atlas.add_embedding("mine", tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
    moved = jl.Atlas.open(atlas.path.rename(tmp_path / "moved"))
    np.testing.assert_allclose(moved.points("mine"), moved.embedder("mine").embed(jets), atol=1e-5)
    assert moved.maps == ("euclidean",) and moved.embeddings["mine"].dim == 16

    with pytest.raises(jl.JetlensError, match="--overwrite"):
        moved.add_embedding("mine", "poincare")
    moved.add_embedding("mine", 2 * moved.points("euclidean"), overwrite=True)
    ratios = [moved.embeddings[name].distortion["mean_ratio"] for name in moved.maps]
    assert ratios[1] == pytest.approx(2 * ratios[0])
    assert len(list((moved.path / "models").iterdir())) == 1 and "mine_0" not in moved.manifest["columns"]
