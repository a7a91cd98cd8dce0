"""Every public file builds, or is refused for the right reason."""

import numpy as np
import pandas as pd
import pytest

import jetlens as jl
from jetlens.detectors.jet.registry import DEFAULT

LHCO = "lhco/events_anomalydetection_tiny.h5"
BUILT = {
    "delphes/delphes342_sample.root": 6,
    "fastjet/single-event.dat": 2,
    "hepmc/sk_example_HS.hepmc.zst": 39,
    "jetclass/JetClassII_example.parquet": 100,
    "nanoaod/pfnano.root": 24,
}
REFUSED = {
    "nanoaod/nanoAOD_2015_CMS_Open_Data_ttbar.root": "constituents",
    "lhco/benchtools_test_file.csv": "--embedding",
    "lhco/innerdata_train.npy": "hunt",
    "lhco/innerdata_test.npy": "hunt",
    "lhco/innerdata_extrasig.npy": "hunt",
    "mnist/t10k-images-idx3-ubyte.gz": "format is unknown",
    "mnist/t10k-labels-idx1-ubyte.gz": "format is unknown",
}


def build(run_cli, file, output):
    status, _, error = run_cli("build", file, "-o", output)
    assert status == 0, error
    atlas = jl.Atlas.open(output)
    assert atlas.detectors == DEFAULT and atlas.maps == ("euclidean", "poincare")
    assert np.isfinite(atlas.to_pandas().filter(regex="^score_|_x$|_y$")).all(axis=None)
    assert np.linalg.norm(atlas.points("poincare"), axis=1).max() < 1
    assert np.array_equal(atlas.jets().counts, atlas.column("n_constituents"))
    return atlas


def test_the_lhco_file_gives_the_known_masses(public_data, tmp_path, run_cli):
    atlas = build(run_cli, public_data / LHCO, tmp_path / "lhco.atlas")
    assert len(atlas) == 2000 and atlas.labels.sum() == 2 * 93
    known = pd.read_csv(public_data / "lhco/benchtools_test_file.csv")[["m_j1", "m_j2"]]
    masses = atlas.to_pandas()["mass"].to_numpy().reshape(-1, 2)
    np.testing.assert_allclose(masses[:200], known, atol=1e-6)
    np.testing.assert_allclose(masses[0], [106.9121, 63.1642], atol=1e-4)


@pytest.mark.parametrize("name", BUILT)
def test_jet_files_build(public_data, tmp_path, run_cli, name):
    assert len(build(run_cli, public_data / name, tmp_path / "a")) == BUILT[name]


@pytest.mark.parametrize("name", REFUSED)
def test_other_files_are_refused_for_the_right_reason(public_data, tmp_path, run_cli, name):
    status, _, error = run_cli("build", public_data / name, "-o", tmp_path / "a")
    assert status == 1 and error.count("\n") == 1 and name in error and REFUSED[name] in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", [LHCO, "jetclass/JetClassII_example.parquet", "nanoaod/pfnano.root"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_truncated_and_empty_files_get_one_line(public_data, tmp_path, run_cli, name, share):
    content = (public_data / name).read_bytes()
    (tmp_path / "cut").write_bytes(content[: int(share * len(content))])
    status, _, error = run_cli("build", tmp_path / "cut", "-o", tmp_path / "a")
    assert status == 1 and error.count("\n") == 1
    assert str(tmp_path / "cut") in error and ("truncated" if share else "empty") in error
