import numpy as np
import pandas as pd
import pytest
from synthetic import from_table, synthetic_atlas

import jetlens as jl
from jetlens.measures.distances import jet_images
from jetlens.measures.distances.distortion import (
    all_pairs,
    class_distances,
    local_distortion,
    survey,
)
from jetlens.measures.distances.metric import metric_of

GAPS = np.linspace(0.1, 0.7, 41)


@pytest.fixture
def ruler(tmp_path):
    """Two equal particles a gap apart. The EMD is half the gaps' difference, and only row 0 is misplaced."""
    jets = jl.Jets.from_padded([[[100, 1, 3], [100, 1, 3 + gap]] for gap in GAPS])
    table = pd.DataFrame(
        {"x": np.append(-300, 700 * GAPS[1:]), "y": 0.0, "sample": np.where(GAPS < 0.3, "a", "b")}
    )
    return from_table(table, tmp_path / "ruler", {"mine": ("x", "y")}, jets=jets)


def test_local_distortion_finds_the_misplaced_jet_in_any_unit(ruler):
    values = local_distortion(ruler.store, references=41)["distortion_mine"]
    assert values[0] == pytest.approx(np.mean(370 / 700 / (GAPS[1:] - GAPS[0])), rel=1e-3)
    assert values[-1:].item() == pytest.approx(370 / 700 / 0.6 / 40, rel=1e-2)


def test_the_command_stores_what_brute_force_gives(tmp_path, run_cli):
    with pytest.warns(jl.JetlensWarning, match="truncated"):
        atlas = jl.build(jl.Atlas.open("jets").jets(slice(None, None, 4000)), tmp_path / "a", detectors=())
    status, out, _ = run_cli("distortion", atlas.path, "--references", 100, "--threads", 2)
    assert status == 0
    assert "Added distortion_poincare" in out
    atlas.reload()
    exact = jl.emd_matrix(atlas.embedder("poincare").preprocess(atlas.jets()))
    np.fill_diagonal(exact, np.nan)
    for name in atlas.maps:
        points = atlas.points(name)
        ratio = atlas.embeddings[name].geometry.distance(points[:, None], points) / exact
        np.testing.assert_allclose(
            atlas.column(f"distortion_{name}"), np.nanmean(abs(ratio - 1), axis=1), 1e-5
        )
        assert survey(atlas.store, np.arange(len(atlas)))["maps"][name]["mean_ratio"] == pytest.approx(
            np.nanmean(ratio)
        )
    assert "--overwrite" in run_cli("distortion", atlas.path)[2]
    assert "ships with jetlens" in run_cli("distortion", "toy", "--overwrite")[2]
    assert "no constituents" in run_cli("distortion", synthetic_atlas(tmp_path / "table", 20).path)[2]


def test_a_replaced_map_loses_its_local_distortion(ruler):
    ruler.add_distortion()
    assert "distortion_mine" in ruler.columns
    ruler.add_embedding("mine", np.column_stack([GAPS, 0 * GAPS]), overwrite=True)
    assert "distortion_mine" not in ruler.columns
    assert ruler.add_distortion()["distortion_mine"].max() < 1e-4


def test_distortion_within_a_region(ruler):
    assert survey(ruler.store, np.arange(1, 41))["maps"]["mine"]["mean_relative_error"] < 1e-4
    assert survey(ruler.store, np.arange(5))["maps"]["mine"]["mean_relative_error"] > 1
    for few in (0, 1):
        assert np.isnan(survey(ruler.store, np.arange(few))["maps"]["mine"]["mean_relative_error"])
    assert sum(class_distances(ruler.store, np.arange(41))["counts"]["a"]["b"]) == 14 * 27
    assert class_distances(ruler.store, np.arange(0))["counts"] == {}


def test_a_jet_image_is_centred_across_the_seam_of_phi(ruler):
    jet = jet_images.jet_image(ruler.store, 20)
    np.testing.assert_allclose(np.sort(jet.particles, axis=0), [[100, 0, -0.2], [100, 0, 0.2]], atol=0.03)
    np.testing.assert_allclose(np.sort(jet.axes[2], axis=0), np.sort(jet.particles[:, 1:], axis=0), atol=1e-6)
    assert len(jet.axes[4]) == 2


def test_transport_average_and_typical(ruler):
    plan = jet_images.transport(ruler.store, 0, 40)
    assert plan.distance == pytest.approx(0.3, abs=1e-6)
    moves = np.linalg.norm(plan.source[:, None, 1:] - plan.target[:, 1:], axis=2)
    assert (plan.flow * moves).sum() == pytest.approx(plan.distance)

    average = jet_images.average(ruler.store, np.arange(41))
    assert (average.reach, average.count) == (0.4, 41)
    assert average.image[:, jet_images.IMAGE_BINS // 2].sum() == pytest.approx(1)
    assert jet_images.typical(all_pairs(metric_of(ruler.store), np.arange(41), 100), 1).rows.tolist() == [20]


def test_the_table_of_distortion_covers_the_selection(ruler):
    whole, placed_well = ruler.distortion().loc["mine"], ruler.distortion(where="mine_x > 0").loc["mine"]
    assert (whole["compared"], placed_well["compared"]) == (41, 40)
    assert whole["mean_relative_error"] == pytest.approx(
        np.sum(370 / 700 / (GAPS[1:] - GAPS[0])) / 820, rel=1e-3
    )
    assert placed_well["mean_relative_error"] < 1e-4
    assert "two jets or more" in ruler.distortion(where="mine_x < 0").attrs["reason"]
