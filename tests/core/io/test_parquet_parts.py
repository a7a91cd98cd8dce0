"""A folder of Parquet parts is one data set, for jets, tables and scores alike."""

import uuid

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from jet_files import POLAR, jagged, long_table, narrow_jets
from numpy.testing import assert_allclose, assert_array_equal

import jetlens as jl
from jetlens.io.read import plan, read_chunk
from jetlens.io.source import Source
from jetlens.io.tables import read_table

JETS = narrow_jets(26)
ROWS = pd.DataFrame({name: lists.tolist() for name, lists in jagged(JETS, POLAR, "part_").items()})
TABLE = pd.DataFrame({"u": np.arange(26.0), "v": 1.0, "mass": np.arange(26.0) ** 2})


def write_parts(table, folder, rows, name="part.{}.parquet"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, len(table), rows)):
        table[start : start + rows].to_parquet(folder / name.format(number), index=False)
    return folder


def build_table(inputs, path):
    return jl.build(inputs, path / "a.atlas", {"plane": ("u", "v")})


@pytest.mark.parametrize(
    "name",
    [
        "part.{}.parquet",
        "part-{}-c000.snappy.parquet",
        "data_{}.pq",
        "{}.parquet",
        "part.{}.parq",
        "train-{:05}-of-00013.parquet",
        "3_{:06}_000000.parquet",
    ],
)
@pytest.mark.parametrize("pattern", ["", "*"])
def test_parts_are_one_sample_in_their_natural_order(tmp_path, name, pattern):
    folder = write_parts(ROWS, tmp_path / "qcd.parquet", 2, name)
    (folder / "_SUCCESS").touch()
    jets = jl.read(str(folder / pattern))
    assert_allclose(jets.particles, JETS.particles)
    assert jets.columns["event"].tolist() == list(range(26)) and "file" not in jets.columns
    assert set(jets.columns["sample"]) == {"qcd"}


def test_chunks_may_span_parts(tmp_path):
    chunks = plan(Source(write_parts(ROWS, tmp_path / "jets", 4)), chunk_jets=7)
    assert [(chunk.start, chunk.stop) for chunk in chunks] == [(0, 7), (7, 14), (14, 21), (21, 26)]
    parts = [read_chunk(chunk)[0] for chunk in reversed(chunks)]
    assert_allclose(jl.Jets.concatenate(parts[::-1]).particles, JETS.particles)


def test_files_with_names_of_their_own_stay_samples(tmp_path):
    for name, rows in {"1000": ROWS[:2], "500": ROWS[2:5], "700": ROWS[:0]}.items():
        rows.to_parquet(tmp_path / f"{name}.parquet")
    assert jl.read(tmp_path).columns["sample"].tolist() == ["500"] * 3 + ["1000"] * 2


def test_each_folder_of_a_glob_is_a_data_set(tmp_path):
    write_parts(ROWS[:24], tmp_path / "qcd", 2)
    write_parts(ROWS[24:], tmp_path / "top", 1)
    for pattern in ("*", "*/*.parquet", "**/*.parquet"):
        jets = jl.read(str(tmp_path / pattern))
        assert jets.columns["sample"].tolist() == ["qcd"] * 24 + ["top"] * 2
        assert_array_equal(jets.counts, JETS.counts)


def test_a_jet_may_lie_in_two_parts_of_a_long_table(tmp_path):
    assert_array_equal(jl.read(write_parts(long_table(JETS), tmp_path / "long", 17)).counts, JETS.counts)


def test_jobs_that_each_count_from_the_start_are_not_merged(tmp_path):
    table = long_table(JETS)
    write_parts(pd.concat([table, table]), tmp_path / "jobs", len(table))
    jets = jl.read(tmp_path / "jobs")
    assert_array_equal(jets.counts, np.tile(JETS.counts, 2))
    assert jets.columns["file"].tolist() == [0] * 26 + [1] * 26


def test_partitions_are_columns_of_their_own_types(tmp_path):
    keys = {"sample": ["007"] * 20 + ["W' / top"] * 6, "is_signal": [False] * 20 + [True] * 6}
    keys |= {"weight": [0.5] * 20 + [2.0] * 6, "run": 2**40 + 1}
    ROWS.assign(**keys).to_parquet(tmp_path / "jets", partition_cols=list(keys))
    expected = pd.DataFrame(keys).to_dict("list")
    assert jl.read(tmp_path / "jets").columns[list(keys)].to_dict("list") == expected
    some = jl.read(str(tmp_path / "jets/*/is_signal=true/*/*/*.parquet")).columns
    assert some[list(keys)].to_dict("list") == {key: values[20:] for key, values in expected.items()}


def test_parts_may_be_empty_or_of_narrower_types(tmp_path):
    parts = [
        pd.DataFrame({"x": [], "name": []}, dtype=object),
        pd.DataFrame({"x": np.int8([1, 2]), "name": pd.Categorical(["b", "a"])}),
        pd.DataFrame({"x": [2.5], "name": ["c"]}),
        pd.DataFrame({"x": [None], "name": [None]}),
    ]
    for number, part in enumerate(parts):
        part.to_parquet(tmp_path / f"part-{number}.parquet", index=False)
    table = read_table(tmp_path)
    assert_array_equal(table["x"], [1, 2, 2.5, np.nan])
    assert table["name"].tolist()[:3] == ["b", "a", "c"]


def test_parts_that_do_not_fit_are_named(tmp_path):
    write_parts(TABLE, tmp_path, 13)
    TABLE[["u"]].to_parquet(tmp_path / "part.2.parquet")
    with pytest.raises(jl.JetlensError, match=r"part\.2\.parquet differ in the columns mass, v"):
        read_table(tmp_path)
    (tmp_path / "part.2.parquet").write_bytes((tmp_path / "part.1.parquet").read_bytes()[:-20])
    with pytest.raises(jl.JetlensError, match=r"truncated.*part\.2\.parquet"):
        read_table(tmp_path)


def test_tables_and_scores_from_dask_keep_their_rows(tmp_path):
    dd.from_pandas(TABLE, npartitions=13).to_parquet(tmp_path / "table")
    dd.from_pandas(TABLE[["mass"]] * 2, npartitions=11).to_parquet(tmp_path / "twice.parquet")
    atlas = build_table(tmp_path / "table", tmp_path)
    assert atlas.add_scores(tmp_path / "twice.parquet", "twice", on="order") and atlas.observables == (
        "mass",
    )
    assert_array_equal(atlas.column("mass"), TABLE["mass"])
    assert_array_equal(atlas.column("score_twice"), 2 * TABLE["mass"])


def test_partitioned_scores_need_ids_unless_the_atlas_is_grouped_alike(tmp_path):
    scores = pd.DataFrame({"event": range(26), "fold": np.arange(26) % 3, "score": TABLE["mass"]})
    scores.to_parquet(tmp_path / "ids", partition_cols=["fold"])
    scores.drop(columns="event").to_parquet(tmp_path / "bare", partition_cols=["fold"])
    atlas = build_table(TABLE, tmp_path)
    atlas.add_scores(tmp_path / "ids")
    assert_array_equal(atlas.column("score_ids"), TABLE["mass"])
    with pytest.raises(jl.JetlensError, match="grouped by the partition 'fold'"):
        atlas.add_scores(tmp_path / "bare")

    TABLE.assign(fold=scores["fold"]).to_parquet(tmp_path / "alike/table", partition_cols=["fold"])
    alike = build_table(tmp_path / "alike/table", tmp_path / "alike")
    alike.add_scores(tmp_path / "bare")
    assert_array_equal(alike.column("score_bare"), alike.column("mass"))


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_a_build_notices_a_part_that_changes(tmp_path, monkeypatch):
    write_parts(ROWS, tmp_path / "[scan]/jets", 10)
    monkeypatch.chdir(tmp_path / "[scan]")
    atlas = jl.build("jets/*.parquet", "a.atlas", ["euclidean"], [], chunk_jets=15)
    assert_array_equal(atlas.column("n_constituents"), JETS.counts)
    assert len(atlas.manifest["provenance"]["inputs"]) == 1

    def add_a_part(done, total):
        ROWS[:1].to_parquet(f"jets/part.{done + 3}.parquet", index=False)

    with pytest.raises(jl.JetlensError, match="changed while it was being read"):
        jl.build("jets", "b.atlas", ["euclidean"], [], on_progress=add_a_part)


@pytest.mark.parametrize(("stem", "samples"), [("chunk_{}", 1), ("Zprime_{}", 2), ("{}", 2)])
def test_only_chunks_may_count_from_one(tmp_path, stem, samples):
    for number in (1, 2):
        ROWS.to_parquet(tmp_path / f"{stem.format(number)}.parquet")
    assert jl.read(tmp_path).columns["sample"].nunique() == samples


@pytest.mark.filterwarnings("ignore:.*far outside")
@pytest.mark.parametrize("of_jets", [False, True])
def test_scores_need_ids_where_pandas_reads_another_order(tmp_path, of_jets):
    folder = write_parts(ROWS.assign(mass=TABLE["mass"]) if of_jets else TABLE, tmp_path / "parts", 2)
    atlas = (
        jl.build(folder, tmp_path / "a.atlas", ["euclidean"], [])
        if of_jets
        else build_table(folder, tmp_path)
    )
    theirs = pd.read_parquet(folder)["mass"]
    assert theirs.tolist() != TABLE["mass"].tolist()
    with pytest.raises(jl.JetlensError, match="alphabetical order"):
        jl.Atlas.open(atlas.path).add_scores(theirs, "mine")
    atlas.add_scores(pd.DataFrame({"event": np.sqrt(theirs).astype(int), "score": theirs}), "mine")
    assert_array_equal(atlas.column("score_mine"), TABLE["mass"])


def test_scores_in_parts_with_random_names_need_ids(tmp_path):
    atlas = build_table(write_parts(TABLE, tmp_path / "table", 13), tmp_path)
    first, second = (uuid.UUID(int=number).hex for number in (2, 1))
    folder = write_parts(TABLE[["mass"]], tmp_path / "scores", 13, first + "-{}.parquet")
    assert atlas.add_scores(folder, "one_write")
    (folder / f"{first}-1.parquet").rename(folder / f"{second}-0.parquet")
    with pytest.raises(jl.JetlensError, match="random names"):
        atlas.add_scores(folder, "two_writes")


def test_clashing_types_and_names_are_not_called_damage(tmp_path):
    for number, value in enumerate([2**60 + 1, 0.5]):
        pd.DataFrame({"x": [value]}).to_parquet(tmp_path / f"part.{number}.parquet")
    with pytest.raises(jl.JetlensError, match=r"column x different types.*part\.0"):
        read_table(tmp_path)
    pq.write_table(pa.table([[1], [2]], names=["u", "u"]), tmp_path / "twice.parquet")
    with pytest.raises(jl.JetlensError, match="several columns are named u"):
        read_table(tmp_path / "twice.parquet")
