import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from synthetic import DISK, SAMPLES, from_table, synthetic_atlas, synthetic_jets, synthetic_table

import jetlens as jl
import jetlens_pretrained
from jetlens.store.summary import doubts, summary

N = 40_000
MAP = {"m": ("x", "y")}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return synthetic_atlas(tmp_path_factory.mktemp("store") / "large.atlas", N, weighted=True)


@pytest.fixture
def small(tmp_path):
    return synthetic_atlas(tmp_path / "small.atlas", 50, constituents=True)


def edit_manifest(atlas, change):
    manifest = json.loads((atlas.path / "manifest.json").read_text())
    change(manifest)
    (atlas.path / "manifest.json").write_text(json.dumps(manifest))


def test_every_value_comes_back_exactly(large):
    given, stored = synthetic_table(N, weighted=True), large.to_pandas()
    pd.testing.assert_frame_equal(stored[given.columns].astype({"is_signal": bool}), given)
    assert (len(large), large.samples, large.maps) == (N, SAMPLES, ("euclidean", "poincare"))
    assert large.detectors == ("autoencoder", "mlp", "xgboost")
    assert large.embeddings["poincare"].geometry == DISK
    assert np.array_equal(large.sample_codes, given["sample"].cat.codes)
    assert np.array_equal(large.column("sample"), given["sample"])
    assert np.array_equal(large.points("poincare"), given[["poincare_x", "poincare_y"]])


@pytest.mark.parametrize(
    "rows", [[39_999, 0, 16_384, 16_383, 0], [], [-1], slice(16_000, 33_000, 7), np.arange(N) % 3 == 0]
)
def test_rows_come_in_the_order_asked(large, rows):
    expected = large.to_pandas().iloc[rows]
    pd.testing.assert_frame_equal(large.to_pandas(rows=rows), expected, check_index_type=False)


@pytest.mark.parametrize("rows", [[N], [-N - 1], [0.5], [True, False], [[1]]])
def test_rows_that_do_not_exist_are_refused(large, rows):
    with pytest.raises(jl.JetlensError, match=r"no row|whole numbers"):
        large.to_pandas(rows=rows)


def test_pandas_reads_it_without_jetlens(small):
    small.add_scores(np.arange(50.0), "mine")
    file = json.loads((small.path / "manifest.json").read_text())["columns"]["score_mine"]["file"]
    table = pd.read_parquet(small.path / "jets.parquet").merge(pd.read_parquet(small.path / file), on="row")
    assert table["score_mine"].tolist() == table["row"].tolist() == list(range(50))
    assert table["sample"].tolist() == small.column("sample").tolist()
    lists = pd.read_parquet(small.path / "constituents")
    assert np.array_equal(lists["pt"][7], small.jets(7).particles[:, 0])


def test_constituents_across_files_and_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("jetlens.building.table.JETS_PER_PART", 700)
    jets = synthetic_jets(1500)
    table = pd.DataFrame({"x": np.arange(1500.0), "y": 0.0})
    atlas = from_table(table, tmp_path / "a", MAP, jets=jets)
    rows = [1499, 0, 700, 699, 512, 0]
    found = atlas.jets(rows)
    assert np.array_equal(found.counts, jets.counts[rows])
    np.testing.assert_allclose(found.particles, jets[rows].particles, rtol=1e-7)
    assert found.columns["event"].tolist() == rows


def test_compact_rounds_as_far_as_it_says(tmp_path):
    jets = synthetic_jets(300)
    table = synthetic_table(300, weighted=True).astype({"poincare_x": float})
    table.loc[0, ["poincare_x", "poincare_y"]] = 1 - 1e-12, 0
    maps = {"poincare": ("poincare_x", "poincare_y")}
    atlas = from_table(table, tmp_path / "a", maps, {"poincare": DISK}, jets, compact=8)
    assert atlas.manifest["constituents"]["max_per_jet"] == 8
    stored, given = atlas.jets().to_padded(), jets.to_padded(8)
    np.testing.assert_allclose(stored[..., 0], given[..., 0], rtol=2**-9)
    np.testing.assert_allclose(np.sort(stored[..., 1]), np.sort(given[..., 1]), atol=2**-10)
    np.testing.assert_allclose(atlas.column("mass"), table["mass"], rtol=2**-12)
    assert np.array_equal(atlas.column("weight"), table["weight"])
    assert np.array_equal(atlas.column("score_mlp"), table["score_mlp"])
    assert atlas.points("poincare")[0, 0] < 1


def test_looking_at_an_atlas_needs_no_heavy_library(small):
    code = (
        "import sys, jetlens as jl; a = jl.Atlas.open(sys.argv[1]); a.to_pandas(); a.jets([1]);"
        "print(*{'torch', 'xgboost', 'fastjet', 'sklearn', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, small.path]).strip() == b""


def test_a_newer_format_is_refused(small, run_cli):
    edit_manifest(small, lambda manifest: manifest.update(format_version=2, columns="rearranged"))
    status, _, error = run_cli("info", small.path)
    assert status == 1 and error.count("\n") == 1
    assert str(small.path) in error and "version 2" in error and "Upgrade jetlens" in error


@pytest.mark.parametrize("escape", ["../outside.parquet", "absolute", "link", "a\0b"])
@pytest.mark.parametrize("entry", ["column", "constituents", "model"])
def test_a_manifest_cannot_name_files_outside(small, tmp_path, escape, entry):
    outside = tmp_path / "outside.parquet"
    outside.write_bytes((small.path / "jets.parquet").read_bytes())
    (small.path / "link").symlink_to(outside)
    path = str(outside) if escape == "absolute" else escape
    changes = {
        "column": lambda manifest: manifest["columns"]["mass"].update(file=path),
        "constituents": lambda manifest: manifest["constituents"]["files"][0].update(file=path),
        "model": lambda manifest: manifest["embeddings"]["euclidean"].update(model=path),
    }
    edit_manifest(small, changes[entry])
    with pytest.raises(jl.JetlensError, match="outside the atlas"):
        jl.Atlas.open(small.path).embedder("euclidean")


def test_nothing_is_written_or_removed_through_a_link(small, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "data-0123abcd.parquet").write_text("mine")
    (small.path / "columns").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(jl.JetlensError, match="outside the atlas"):
        small.add_scores(np.arange(50.0), "mine")
    assert [entry.name for entry in (tmp_path / "elsewhere").iterdir()] == ["data-0123abcd.parquet"]


def test_any_broken_field_of_a_manifest_works_or_gets_one_line(small):
    original = (small.path / "manifest.json").read_text()

    def places(node, route=()):
        keys = list(node)[:2] if route == ("columns",) else node if isinstance(node, dict) else [0]
        for key in keys if isinstance(node, dict | list) and node else ():
            yield (*route, key)
            yield from places(node[key], (*route, key))

    refused = 0
    for *route, last in places(json.loads(original)):
        for value in (None, "x", [1]):
            manifest = node = json.loads(original)
            for key in route:
                node = node[key]
            node[last] = value
            (small.path / "manifest.json").write_text(json.dumps(manifest))
            try:
                atlas = jl.Atlas.open(small.path)
                summary(atlas.store), doubts(atlas.store), atlas.sample_codes
            except jl.JetlensError as error:
                assert "\n" not in str(error)
                refused += 1
    assert refused > 60


@pytest.mark.parametrize("damage", ["truncated", "missing", "flipped", "manifest"])
def test_damage_is_named(small, damage):
    file = small.path / ("manifest.json" if damage == "manifest" else "jets.parquet")
    content = bytearray(file.read_bytes())
    if damage == "flipped":
        content[content.index(small.column("mass").tobytes()) + 5] ^= 1
    file.write_bytes(content if damage == "flipped" else content[:-100])
    if damage == "missing":
        file.unlink()
    with pytest.raises(jl.JetlensError, match=f"{file.name}.*again"):
        jl.Atlas.open(small.path).to_pandas()


def test_a_reader_notices_that_its_atlas_was_rebuilt(small):
    synthetic_atlas(small.path, 60, overwrite=True)
    with pytest.raises(jl.JetlensError, match="changed since"):
        small.column("mass")
    with pytest.raises(jl.JetlensError, match="rebuilt since"):
        small.add_scores(np.arange(50.0), "mine")


def test_shipped_atlases_open_by_name_and_never_change(tmp_path, monkeypatch, run_cli):
    monkeypatch.setattr(jetlens_pretrained, "ATLASES", tmp_path / "shipped")
    shipped = synthetic_atlas(tmp_path / "shipped" / "demo", 20, constituents=True)
    before = (shipped.path / "manifest.json").read_bytes()
    np.save(tmp_path / "mine.npy", np.arange(20.0))
    for name in ("demo", shipped.path):
        status, _, error = run_cli("add-scores", name, tmp_path / "mine.npy")
        assert status == 1 and "--output" in error
    assert run_cli("add-scores", "demo", tmp_path / "mine.npy", "-o", tmp_path / "copy")[0] == 0
    copy = jl.Atlas.open(tmp_path / "copy")
    assert copy.column("score_mine").tolist() == list(range(20))
    assert np.array_equal(copy.jets().particles, shipped.jets().particles)
    assert (shipped.path / "manifest.json").read_bytes() == before
    with pytest.raises(jl.JetlensError, match=r"no atlas at dome.*demo"):
        jl.Atlas.open("dome")


def test_added_columns_cannot_replace_what_is_fixed(small):
    small.add_columns({"../odd name": np.arange(50), "flag": np.arange(50) > 3})
    assert small.observables[-2:] == ("../odd name", "flag")
    assert jl.Atlas.open(small.path).column("flag").sum() == 46
    for name in ("weight", "event", "euclidean_x", "row"):
        with pytest.raises(jl.JetlensError, match="fixed"):
            small.add_columns({name: np.zeros(50)}, overwrite=True)
    with pytest.raises(jl.JetlensError, match="--overwrite"):
        small.add_columns({"mass": np.zeros(50)})
    small.add_columns({"mass": np.zeros(50)}, overwrite=True)
    assert not small.column("mass").any()
