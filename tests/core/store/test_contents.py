"""An atlas holds what it was given: each value on its own jet, exact ids, gaps as gaps, and its particles."""

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import from_table, synthetic_atlas, synthetic_jets

import jetlens as jl
from jetlens.store.summary import summary

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside")

N = 12
MAP = {"m": ("x", "y")}
VALUES = np.arange(N) * 10.0
SHUFFLE = np.random.default_rng(0).permutation(N)
QUICK = {"embeddings": ["euclidean"], "detectors": (), "chunk_jets": 5}


@pytest.fixture
def table():
    return pd.DataFrame({"x": VALUES, "y": 1.0})


@pytest.fixture
def atlas(table, tmp_path):
    return jl.build(table, tmp_path / "a", MAP)


def with_fields(jets):
    """Fields that can be recomputed from a particle's own pT, so that one on the wrong particle shows."""
    pt = jets.particles[:, 0].astype(np.float32)
    return jets.with_fields({"charge": np.floor(pt) % 3 - 1, "d0": 1 / pt, "pdg.id": 2212 + np.floor(pt)})


def test_columns_maps_and_masks_follow_their_index(atlas):
    shuffled = atlas.to_pandas().iloc[SHUFFLE]
    atlas.add_columns({"twice": 2 * shuffled["m_x"]})
    atlas.add_columns(shuffled[["m_x"]].rename(columns={"m_x": "again"}))
    atlas.add_embedding("copy", shuffled[["m_x", "m_y"]])
    assert_array_equal(atlas.to_pandas(["twice", "again", "copy_x"]).T, [2 * VALUES, VALUES, VALUES])
    assert atlas.to_pandas(rows=shuffled["m_x"] > 85).index.tolist() == [9, 10, 11]
    with pytest.raises(jl.JetlensError, match="index"):
        atlas.add_columns({"other": pd.Series(VALUES, SHUFFLE + 100)})


@pytest.mark.parametrize("index", [SHUFFLE, SHUFFLE * 3], ids=["shuffled", "filtered"])
def test_an_atlas_built_from_a_reordered_table_knows_that_tables_index(table, tmp_path, index):
    table.index = index
    atlas = jl.build(table, tmp_path / "a", MAP)
    atlas.add_columns({"own": table["x"], "stored": atlas.column("m_x")})
    atlas.add_scores(table["x"], "mine")
    assert_array_equal(atlas.to_pandas(["own", "stored", "score_mine"]).T, [VALUES] * 3)
    assert atlas.store.row_numbers(table["x"] > 85).tolist() == [9, 10, 11]
    with pytest.raises(jl.JetlensError, match="index of its own"):
        atlas.add_columns({"unclear": table["x"].iloc[::-1]})


def test_a_column_from_before_a_tables_shuffle_is_warned_of(table, tmp_path):
    atlas = jl.build(table.iloc[SHUFFLE], tmp_path / "a", MAP)
    for add in (atlas.add_scores, atlas.add_columns):
        with pytest.warns(jl.JetlensWarning, match="before the shuffle"):
            add({"mine": table["x"]})


def test_an_inputs_own_kinds_are_kept_and_named(tmp_path):
    with pytest.warns(jl.JetlensWarning, match="stored as `input_kind`"):
        atlas = jl.build(synthetic_jets(N).assign(kind="top"), tmp_path / "a", **QUICK)
    assert set(atlas.column("input_kind")) == {"top"}


@pytest.mark.parametrize("index", [SHUFFLE, SHUFFLE // 2, list("lkjihgfedcba")])
@pytest.mark.parametrize("route", ["series", "dict", "csv", "parquet"])
def test_scores_whose_index_shows_that_they_moved_are_refused(atlas, tmp_path, index, route):
    scores = pd.Series(VALUES, index, name="score_mine")
    given = {"series": scores, "dict": {"score_mine": scores}}.get(route, tmp_path / f"s.{route}")
    if route in ("csv", "parquet"):
        getattr(scores.to_frame(), f"to_{route}")(given)
    with pytest.raises(jl.JetlensError, match="index is out of order"):
        atlas.add_scores(given)


def test_a_saved_index_can_be_joined_on_and_batches_need_no_join(atlas, tmp_path):
    pd.DataFrame({"score_saved": VALUES}).iloc[SHUFFLE].to_csv(tmp_path / "s.csv")
    atlas.add_scores(tmp_path / "s.csv", on="row")
    atlas.add_scores(pd.concat([pd.Series(VALUES[:7]), pd.Series(VALUES[7:])]), "batches")
    assert_array_equal(atlas.to_pandas(["score_saved", "score_batches"]).T, [VALUES, VALUES])


def test_scores_join_on_the_whole_event_key_under_any_names(table, tmp_path):
    ids = {"RunNumber": np.arange(N) // 6, "lumiBlock": np.arange(N) // 3 % 2, "event_id": np.arange(N) % 3}
    atlas = jl.build(table.assign(**ids, genWeight=VALUES, isSignal=VALUES > 50), tmp_path / "a", MAP)
    assert atlas.events().tolist() == list(range(N))
    assert_array_equal(atlas.column("weight"), VALUES)
    assert_array_equal(atlas.labels, VALUES > 50)
    scores = pd.DataFrame(dict(zip(["run", "luminosityBlock", "event"], ids.values(), strict=True)))
    scores = scores.assign(nn=VALUES, genWeight=1.5).iloc[SHUFFLE]
    atlas.add_scores(scores)
    assert_array_equal(atlas.column("score_nn"), VALUES)


@pytest.mark.parametrize("source", ["tables", "jets"])
def test_large_integers_stay_exact_across_inputs_that_differ(table, tmp_path, source):
    large = [2**60 + number for number in range(N)]
    huge = [2**63 + number for number in range(N)]
    first = pd.DataFrame({"event": np.array(large, np.int64), "track": large, "tag": "a"})
    second = pd.DataFrame({"event": np.array(huge, np.uint64), "tag": [1.0, np.nan] * (N // 2)})
    if source == "tables":
        atlas = jl.build([table.join(first), table.join(second)], tmp_path / "a", MAP)
    else:
        inputs = [synthetic_jets(N).with_columns(each) for each in (first, second)]
        atlas = jl.build(inputs, tmp_path / "a", **QUICK)
    assert atlas.column("event").tolist() == large + huge
    assert atlas.column("track").tolist() == [*map(str, large), *[""] * N]
    assert atlas.column("tag")[[0, N + 1]].tolist() == ["a", ""]
    atlas.add_scores({"event": np.array(huge + large, np.uint64), "score_mine": np.arange(2.0 * N)})
    assert_array_equal(atlas.column("score_mine"), np.roll(np.arange(2.0 * N), N))


GAPPED = [None, *VALUES[1:]]


@pytest.mark.parametrize(
    "values",
    [GAPPED, np.ma.masked_equal(VALUES, 0), ak.Array(GAPPED), pa.array(GAPPED), pd.array(GAPPED, "Int64")],
    ids=["list", "masked", "awkward", "arrow", "pandas"],
)
def test_a_gap_stays_a_gap(atlas, values):
    atlas.add_columns({"mine": values})
    with pytest.warns(jl.JetlensWarning, match="1 of 12 scores"):
        atlas.add_scores(values, "mine")
    assert_array_equal(atlas.to_pandas(["mine", "score_mine"]).T, [[np.nan, *VALUES[1:]]] * 2)


def test_a_gap_is_no_coordinate_row_or_sample_name(atlas, table, tmp_path):
    with pytest.raises(jl.JetlensError, match="non-finite"):
        atlas.add_embedding("mine", np.ma.masked_equal(table.to_numpy(), 0))
    for rows in (np.ma.masked_equal([0, 1], 0), np.ma.array(VALUES > 50, mask=VALUES == 0)):
        with pytest.raises(jl.JetlensError, match="missing"):
            atlas.to_pandas(rows=rows)
    names = [b"QCD", None, "", np.nan] * 3
    assert jl.build(table.assign(sample=names), tmp_path / "b", MAP).samples == ("QCD", "data")


def test_compact_leaves_scores_and_a_users_columns_as_they_are(table, tmp_path):
    near_one = 1 - 1e-12 * VALUES
    atlas = jl.build(table.assign(score_a=near_one, nn_output=near_one), tmp_path / "a", MAP, compact=16)
    atlas.add_scores(near_one, "b")
    assert_array_equal(atlas.to_pandas(["score_a", "nn_output", "score_b"]).T, [near_one] * 3)


def test_a_build_keeps_fields_radius_and_kinds(tmp_path):
    rich, bare = with_fields(synthetic_jets(N)).with_radius(0.4), synthetic_jets(3, seed=1)
    atlas = jl.build([rich, bare], tmp_path / "a", **QUICK)
    found = atlas.jets(SHUFFLE)
    assert atlas.particle_fields == ("charge", "d0", "pdg.id") and "charge, d0, pdg.id" in summary(
        atlas.store
    )
    for name, values in with_fields(found).fields.items():
        assert_array_equal(found.fields[name], values)
    assert np.isnan(atlas.jets([N]).fields["charge"]).all()
    assert_array_equal(atlas.jets([0, N]).radius, [0.4, np.nan])
    assert list(atlas.jets([0], fields=["d0"]).fields) == ["d0"]
    with pytest.raises(jl.JetlensError, match="no particle field 'dz'"):
        atlas.jets([0], fields=["dz"])
    assert_array_equal(atlas.column("kind"), jl.Kinds.load().assign(jl.Jets.concatenate([rich, bare])))
    assert "kind" not in atlas.observables
    with pytest.warns(jl.JetlensWarning, match="replaces the standard kinds"):
        atlas.add_columns({"kind": np.zeros(N + 3)})
    assert atlas.manifest["kinds"] is None
    assert jl.build(rich, tmp_path / "b", fields=False, **QUICK).particle_fields == ()


def test_an_atlas_without_kinds_can_gain_them(tmp_path, run_cli):
    atlas = synthetic_atlas(tmp_path / "a", 40, constituents=True)
    assert run_cli("add-kinds", atlas.path)[0] == 0
    atlas.reload()
    assert_array_equal(atlas.column("kind"), jl.Kinds.load().assign(atlas.jets()))
    assert jl.Kinds.load().name in summary(atlas.store)


def test_rounding_alone_keeps_every_particle_and_every_code(table, tmp_path):
    jets = with_fields(synthetic_jets(N))
    atlas = from_table(table, tmp_path / "a", MAP, jets=jets, rounded=True)
    found = atlas.jets()
    assert atlas.truncation is None and found.counts.tolist() == jets.counts.tolist()
    assert sorted(found.fields["pdg.id"]) == sorted(jets.fields["pdg.id"])
    assert_allclose(found.fields["d0"], 1 / found.particles[:, 0], rtol=2**-7)


def test_truncation_is_recorded_and_warned_of_where_it_matters(tmp_path):
    jets = synthetic_jets(30)
    atlas = jl.build(jets, tmp_path / "a", compact=18, **QUICK)
    is_cut = jets.counts > 18
    assert atlas.manifest["constituents"]["n_truncated"] == is_cut.sum() > 0 and (jets.counts == 18).any()
    assert f"cuts {is_cut.sum()} jets" in summary(atlas.store)
    assert_array_equal(atlas.jets().is_truncated, is_cut)
    with pytest.warns(jl.JetlensWarning, match=f"{is_cut.sum()} of these 30 jets are truncated"):
        jl.detectors.load("xgboost").score_samples(atlas.jets())
    # Whole jets, and a map that needs only 16 constituents, lose nothing. A warning would fail here.
    jl.observables(atlas.jets(~is_cut))
    atlas.add_embedding("again", "euclidean")


def test_an_open_atlas_says_when_another_has_added_to_it(atlas):
    other = jl.Atlas.open(atlas.path)
    other.add_scores(VALUES, "mine")
    assert atlas.has_changed and not other.has_changed and atlas.detectors == ()
    with pytest.raises(jl.JetlensError, match=r"call its reload\(\)"):
        atlas.column("score_mine")
    atlas.reload()
    assert_array_equal(atlas.column("score_mine"), VALUES)
    other.add_scores(-VALUES, "mine", overwrite=True)
    for stale in (lambda: atlas.column("score_mine"), lambda: atlas.copy(atlas.path.with_name("copy"))):
        with pytest.raises(jl.JetlensError, match="changed since"):
            stale()
