"""The detector card, on made-up probes that stand where the shipped ones do."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from synthetic import from_table, synthetic_jets, synthetic_table

import jetlens as jl
import jetlens_pretrained as pretrained
from jetlens.cards.background import background_distance
from jetlens.plot import card_text

N = 3_000


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    table = synthetic_table(N, n_detectors=1, weighted=True)
    jets = synthetic_jets(N, 0, table["sample"].cat.codes.to_numpy() + 1)
    measured = jl.observables(jets)
    folder = tmp_path_factory.mktemp("shipped")
    maps = {"euclidean": ("euclidean_x", "euclidean_y")}
    table = table.drop(columns=["poincare_x", "poincare_y"]).assign(**measured)
    atlas = from_table(table, folder / "probes", maps, {}, jets, description="Probes, version 7.")
    if not atlas.manifest.get("kinds"):
        atlas.add_kinds()
    return folder


@pytest.fixture
def probes(shipped, monkeypatch):
    monkeypatch.setattr(pretrained, "ATLASES", shipped)
    return jl.Atlas.open("probes")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def breadths(card):
    return [card.results["breadth"]["detector"][version]["value"] for version in ("flat", "raw")]


def test_the_card_has_the_leaderboards_numbers_and_its_baselines(probes):
    results = jl.card("autoencoder").results
    row, own = probes.leaderboard().loc["autoencoder"], results["breadth"]["detector"]
    assert [own["flat"]["value"], own["raw"]["value"]] == pytest.approx([row["flat_breadth"], row["breadth"]])
    jets = probes.to_pandas()
    mass = jl.breadth(jets["kind"], jets["mass"], jets["is_signal"], jets["weight"])
    assert results["breadth"]["mass_cut"]["raw"]["value"] == pytest.approx(mass.value)
    low, high = results["breadth"]["random_score"]["raw"]["interval"]
    assert low - 0.03 < 0.1 < high + 0.03
    assert results["sculpting"]["raw"]["divergence"] == pytest.approx(row["sculpting"])
    assert (results["standard"], results["probes"]["version"]) == (True, 7)
    assert len({kind["row"] for kind in results["worst_kinds"]}) == len(results["worst_kinds"]) > 1


def test_every_route_gives_one_card_and_leaves_the_probes_alone(probes, shipped, tmp_path):
    before, scores = contents(shipped), probes.column("tau21")
    by_function = jl.card(lambda jets: jets["tau21"], lower_is_anomalous=True)
    pd.DataFrame({"event": np.arange(N), "score": -scores})[::-1].to_parquet(tmp_path / "mine.parquet")
    by_file = jl.card(scores=tmp_path / "mine.parquet")
    copied = probes.copy(tmp_path / "copy")
    copied.add_scores(scores, "wide")
    in_a_copy = jl.card("wide", atlas=copied, lower_is_anomalous=True)
    assert breadths(by_function) == pytest.approx(breadths(by_file))
    assert breadths(in_a_copy) == pytest.approx(breadths(by_file))
    assert in_a_copy.results["standard"]
    assert "reference" not in in_a_copy.results["breadth"]
    assert by_file.results["name"] == "mine"
    assert contents(shipped) == before


def test_other_jets_and_tied_scores_are_called_out(probes, tmp_path):
    table = probes.to_pandas().drop(columns="kind")[: N - 100]
    table["score_flag"] = 1.0 * (table["eta"] > 0)
    own = from_table(table, tmp_path / "own", {"euclidean": ("euclidean_x", "euclidean_y")})
    results = jl.card("flag", atlas=own, kinds="sample").results
    said = " ".join(card_text.summary(results))
    assert not results["standard"]
    assert not results["breadth"]["detector"]["raw"]["comparable"]
    for words in (
        "not the standard probes",
        "not the standard breadth",
        "No threshold keeps 10%",
        "cannot be told apart",
    ):
        assert words in said


def test_what_cannot_give_a_card_is_refused_before_the_detector_runs(probes, run_cli, tmp_path):
    def never(jets):
        raise AssertionError

    for settings, message in (
        ({"background_efficiency": 10}, "between 0 and 1"),
        ({"flat": "mas"}, "mass"),
        ({"background": synthetic_jets(50)}, "at least 200"),
    ):
        with pytest.raises(jl.JetlensError, match=message):
            jl.card(never, **settings)
    (tmp_path / "card.json").write_text("mine")
    status, _, error = run_cli("card", "--detector", "autoencoder", "-o", tmp_path)
    assert (status, "already exists" in error) == (1, True)
    assert "Give one of" in run_cli("card")[2]


@pytest.mark.slow
def test_an_onnx_file_becomes_a_page_in_one_command(probes, run_cli, tmp_path):
    import torch
    from particle_networks import Formula

    model = Formula(lambda x: -x[:, 0, 0])
    with warnings.catch_warnings(action="ignore"):  # The newer exporter needs a further package.
        torch.onnx.export(
            model,
            (torch.ones(3, 8, 1),),
            tmp_path / "m.onnx",
            input_names=["x"],
            dynamic_axes={"x": [0]},
            dynamo=False,
        )
    probes.export(tmp_path / "mine.parquet", probes.labels == 0, constituents=True)
    name = r"$\broken{ $ {0} <b>"
    options = [
        "--input",
        "x=pt_fraction",
        "--particles",
        8,
        "--name",
        name,
        "--background",
        tmp_path / "mine.parquet",
    ]
    status, printed, error = run_cli(
        "card", "--onnx", tmp_path / "m.onnx", *options, "-o", tmp_path / "out.pdf"
    )
    assert status == 0, error
    page, results = (
        (tmp_path / "out.pdf").read_bytes(),
        json.loads((tmp_path / "out.json").read_text("utf-8")),
    )
    assert (page[:4], page.count(b"/Type /Page "), results["name"]) == (b"%PDF", 1, name)
    network = jl.detectors.Network(model, {"x": ["pt_fraction"]}, 8)
    assert results["breadth"]["detector"]["raw"]["value"] == pytest.approx(breadths(jl.card(network))[1])
    assert len(results["detector"]["sha256"]) == 64
    assert results["background"]["efficiency"] == pytest.approx(0.1, abs=0.005)
    assert "cannot be told apart" in printed


def background(seed, n=2_500, pt=1000.0, softness=1.0):
    """The mass follows the pT, and the number of constituents follows the softness."""
    rng = np.random.default_rng(seed)
    pts = pt + rng.exponential(200, n)
    return pd.DataFrame(
        {
            "weight": 1.0,
            "pt": pts,
            "mass": pts * rng.lognormal(-2.3, 0.1, n),
            "n_constituents": rng.poisson(40 * softness, n),
        }
    )


def test_the_distance_tells_a_shifted_pt_from_other_softness_and_finds_none_where_there_is_none():
    ours = background(0)
    for same in (background(1), ours):
        assert background_distance(same, ours)["verdict"] == "cannot be told apart from"
    harder = background_distance(background(1, pt=1150), ours)
    assert harder["auc"] > 0.7
    assert harder["auc_at_equal_pt"] == pytest.approx(0.5, abs=0.04)
    softer = background_distance(background(1, softness=1.2), ours)
    assert min(softer["auc"], softer["auc_at_equal_pt"]) > 0.75
    assert next(iter(softer["observables"])) == "n_constituents"
    apart = background_distance(background(1, pt=5000), ours)
    assert (apart["verdict"], np.isnan(apart["auc_at_equal_pt"])) == ("is far from", True)


def test_the_distance_follows_the_weights():
    ours, wrong = background(0), background(2, softness=2).assign(weight=1e-6)
    assert background_distance(pd.concat([background(1), wrong]), ours)["auc"] == pytest.approx(0.5, abs=0.03)
