import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import synthetic_jets

import jetlens as jl
import jetlens_pretrained as shipped
from jetlens.jets.kinematics import kinematics
from jetlens.kinds.catalogue import Catalogue
from jetlens.studies.breadth import with_soft_particles, with_splittings

ROWS = np.arange(0, 155_000, 50)


@pytest.fixture(scope="module")
def kinds():
    return jl.Kinds.load()


@pytest.fixture(scope="module")
def demo():
    return jl.Atlas.open("jets").jets(ROWS, ["kind"]).with_truncation(None)


def ring(shares, radius, centre=(0, 0)):
    angles = 2 * np.pi * np.arange(len(shares)) / len(shares)
    return np.column_stack([shares, centre[0] + radius * np.cos(angles), centre[1] + radius * np.sin(angles)])


def shape_of(kinds, *parts):
    return kinds.table()["shape"][kinds.assign(jl.Jets.from_padded([np.concatenate(parts)]))[0]]


@pytest.mark.parametrize(
    ("shares", "shape"),
    [
        ([1], "one prong"),
        ([5, 4], "two even prongs"),
        ([4, 1], "two uneven prongs"),
        ([9, 1], "a hard and a soft prong"),
        ([4, 3, 3], "three even prongs"),
        ([5, 3.7, 1.3], "three uneven prongs"),
        ([3, 3, 2, 2], "four prongs"),
        ([1] * 6, "five or more prongs"),
    ],
)
def test_clean_prongs_get_their_names_and_their_mass(kinds, shares, shape):
    particles = ring(100 * np.array(shares), 0.15, (1.2, 3.1))
    jet = jl.Jets.from_padded([particles])
    assert shape_of(kinds, particles) == shape
    mass, pt = kinematics(jet).loc[0, ["mass", "pt"]]
    assert kinds.measure(jet).loc[0, "size"] == pytest.approx(mass / pt, rel=0.02, abs=1e-6)


def test_soft_radiation_is_seen_when_there_is_enough_of_it(kinds):
    halo = ring(np.ones(200), 0.6)
    assert shape_of(kinds, ring([800], 0), halo) == "one prong in a halo"
    assert shape_of(kinds, ring([400, 400], 0.15), halo) == "two prongs in a halo"
    assert shape_of(kinds, ring([270] * 3, 0.15), halo) == "many prongs in a halo"
    spray = np.column_stack([np.ones(300), np.random.default_rng(0).normal(0, 0.25, (300, 2))])
    assert shape_of(kinds, spray) == "many prongs in a halo"


@pytest.mark.parametrize(("change", "amount"), [(with_soft_particles, 1e-3), (with_splittings, 1e-3)])
def test_it_is_infrared_and_collinear_safe(kinds, demo, change, amount):
    rng = np.random.default_rng(0)
    assert np.mean(kinds.assign(change(demo, amount, rng)) != kinds.assign(demo)) < 0.02


def test_a_splitting_of_no_angle_moves_no_jet(kinds, demo):
    rng = np.random.default_rng(0)
    # The demo's angles are rounded, so some distances tie. The noise breaks the ties.
    untied = jl.Jets(demo.particles + rng.normal(0, 1e-4, demo.particles.shape) * [0, 1, 1, 0], demo.offsets)
    np.testing.assert_array_equal(kinds.assign(with_splittings(untied, 1e-9, rng)), kinds.assign(untied))


def test_pt_position_and_orientation_do_not_matter(kinds):
    pt, eta, phi = np.moveaxis(synthetic_jets(500).to_padded(), 2, 0)
    turned = (eta - eta[:, :1] - 1j * np.angle(np.exp(1j * (phi - phi[:, :1])))) * np.exp(0.7j)
    moved = jl.Jets.from_padded(np.dstack([3 * pt, turned.real - 2, turned.imag + np.pi]))
    pd.testing.assert_frame_equal(kinds.measure(moved), kinds.measure(synthetic_jets(500)), atol=1e-9)


def test_the_catalogue_is_fixed(kinds, demo):
    """Published numbers depend on it. A change to the rules or to the code needs a new version."""
    assert (kinds.name, len(kinds)) == ("kinds-1", 75)
    np.testing.assert_array_equal(kinds.assign(demo), demo.columns["kind"])
    recipe = (Path(shipped.__file__).parents[1] / "recipes" / "kinds.toml").read_text(encoding="utf-8")
    card = json.loads((shipped.KINDS / "kinds-1" / "model.json").read_text(encoding="utf-8"))
    assert json.loads(Catalogue(**tomllib.loads(recipe)).model_dump_json()) == card["catalogue"]


def test_every_kind_has_a_label_an_image_and_examples(kinds):
    assert kinds.table()["label"].is_unique
    assert kinds.table(pt=500)["label"].is_unique
    for kind in range(len(kinds)):
        assert 0.5 < kinds.image(kind).sum() < 1.001
        assert kinds.assign(kinds.examples(kind)).tolist() == [kind] * 6
    assert all(kinds.shape_image(row).shape == (32, 32) for row in range(len(kinds.shapes)))


def test_the_grid_puts_each_kind_in_its_row_and_column(kinds):
    table = kinds.table(pt=1200)
    grid = kinds.grid(np.arange(len(kinds)), pt=1200)
    assert [grid.loc[row["shape"], row["mass"]] for _, row in table.iterrows()] == list(table.index)
    assert kinds.grid(pd.Series({40: 0.5, 3: 0.25})).stack().dropna().tolist() == [0.25, 0.5]


def test_bad_input_is_refused(kinds, tmp_path):
    assert kinds.assign(jl.Jets.concatenate([])).shape == (0,)
    shutil.copytree(shipped.KINDS / "kinds-1", tmp_path / "cut")
    (tmp_path / "cut" / "weights.safetensors").write_bytes(b"")
    for call, message in [
        (lambda: kinds.assign(jl.Jets.from_padded([[[0, 0, 0]], [[1, np.nan, 0]]])), "2 jets have no"),
        (lambda: kinds.assign(np.ones((2, 3, 3))), "from_padded"),
        (lambda: kinds.label(-1), "0 to 74"),
        (lambda: kinds.label(1, pt=0), "positive"),
        (lambda: kinds.grid(pd.Series({"top": 1.0})), "0 to 74"),
        (lambda: jl.Kinds.load("kinds-9"), "kinds-1"),
        (lambda: jl.Kinds.load(tmp_path / "cut"), "damaged"),
    ]:
        with pytest.raises(jl.JetlensError, match=message):
            call()


def test_binned_kinds_are_the_cells_of_a_histogram():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"mass": rng.uniform(0, 500, 999), "tau21": rng.random(999)}, rng.permutation(999))
    table.iloc[:9, 1] = np.nan
    edges = {"mass": [50, 100, 100.001, 400], "tau21": [0, 0.5, 1]}
    found = jl.Kinds.binned(table, edges)
    expected = np.histogram2d(*table.to_numpy()[9:].T, list(edges.values()))[0]
    assert found.value_counts(sort=False).tolist() == expected.ravel().tolist()
    assert found.index.equals(table.index)
    assert jl.Kinds.binned(table, 3).isna().sum() == 9
    assert jl.Kinds.binned(table.to_numpy(), 3).nunique() == 9


@pytest.mark.parametrize("bins", [0, 200, [2, 1], {"a": 3}, "many"])
def test_bad_bins_are_refused(bins):
    with pytest.raises(jl.JetlensError):
        jl.Kinds.binned({"a": [1, 2], "b": [3, 4]}, bins)
