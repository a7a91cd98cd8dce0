import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot

import jetlens as jl

EVENTS = 2**60 + np.repeat([5, 3, 8, 1], 2)  # A float cannot tell these apart.
SCORES = np.arange(8) / 4


def make_atlas(folder, **columns):
    table = pd.DataFrame({"x": np.arange(8.0), "y": 0.0, "event": EVENTS, "jet": [0, 1] * 4} | columns)
    return jl.build(table, folder, {"m": ("x", "y")})


@pytest.fixture
def atlas(tmp_path):
    return make_atlas(tmp_path / "a.atlas")


@pytest.fixture
def shuffled():
    table = pd.DataFrame({"event": EVENTS, "jet": [0, 1] * 4, "score": SCORES})
    return table.iloc[[6, 1, 4, 3, 0, 7, 2, 5]].reset_index(drop=True)


def write_root(table, path):
    with uproot.recreate(path) as file:
        file.mktree("scores", dict(table.dtypes)).extend({name: table[name].to_numpy() for name in table})


WRITERS = {
    "csv": lambda table, path: table.to_csv(path),
    "tsv": lambda table, path: table.rename(columns=str.upper).to_csv(
        path, sep=";", decimal=",", index=False
    ),
    "parquet": lambda table, path: table.to_parquet(path),
    "npz": lambda table, path: np.savez(path, **table),
    "npy": lambda table, path: np.save(path, table.to_records(index=False)),
    "root": write_root,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_files_join_by_id(atlas, shuffled, tmp_path, run_cli, suffix):
    WRITERS[suffix](shuffled, tmp_path / f"mine.{suffix}")
    status, output, _ = run_cli("add-scores", atlas.path, tmp_path / f"mine.{suffix}")
    assert status == 0 and "joined on event, jet" in output
    assert np.array_equal(jl.Atlas.open(atlas.path).column("score_mine"), SCORES)


@pytest.mark.parametrize("header", ["", "loss"])
def test_a_bare_column_joins_by_order_and_can_be_negated(atlas, tmp_path, run_cli, header):
    np.savetxt(tmp_path / "s.txt", SCORES, header=header, comments="")
    assert (
        run_cli("add-scores", atlas.path, tmp_path / "s.txt", "--name", "p", "--lower-is-anomalous")[0] == 0
    )
    assert np.array_equal(jl.Atlas.open(atlas.path).column("score_p"), -SCORES)


def test_ids_under_other_names(atlas, shuffled, tmp_path, run_cli):
    shuffled.rename(columns={"event": "evtTag", "jet": "ij"}).to_csv(tmp_path / "s.csv", index=False)
    status, _, error = run_cli("add-scores", atlas.path, tmp_path / "s.csv")
    assert status == 1 and "--on event=evtTag" in error
    assert run_cli("add-scores", atlas.path, tmp_path / "s.csv", "--on", "event=evttag,jet=ij")[0] == 0
    assert np.array_equal(jl.Atlas.open(atlas.path).column("score_s"), SCORES)


@pytest.mark.parametrize(("event", "jet"), [("eventNumber", "jet_idx"), ("Event ID", "jet")])
def test_sorted_scores_join_on_the_ids_that_the_readers_know(atlas, shuffled, event, jet):
    atlas.add_scores(shuffled.sort_values(["event", "jet"]).rename(columns={"event": event, "jet": jet}), "a")
    assert np.array_equal(atlas.column("score_a"), SCORES)


def test_sorted_scores_join_on_the_ids_that_the_build_was_given(shuffled, tmp_path):
    table = pd.DataFrame({"x": 0.0, "y": 0.0, "collision": EVENTS, "jet": [0, 1] * 4})
    scores = shuffled.sort_values(["event", "jet"]).rename(columns={"event": "collision"})
    atlas = jl.build(table, tmp_path / "a", {"m": ("x", "y")}, columns={"event": "collision"})
    atlas.add_scores(scores, "a")
    assert np.array_equal(atlas.column("score_a"), SCORES)


def test_jet_alone_joins_where_it_is_unique(atlas, tmp_path):
    numbered = make_atlas(tmp_path / "b", jet=np.arange(8)[::-1])
    for each, expected in ((numbered, SCORES[::-1]), (atlas, SCORES)):
        each.add_scores({"jet": np.arange(8), "score_a": SCORES})
        assert np.array_equal(each.column("score_a"), expected)


def test_text_ids_join_on_the_column_that_keeps_them(tmp_path):
    atlas = make_atlas(tmp_path / "a", input_event=list("bbaaddcc"))
    atlas.add_scores({"event": list("abcd"), "score_a": [1, 2, 3, 4]})
    assert atlas.column("score_a").tolist() == [2, 2, 1, 1, 4, 4, 3, 3]


@pytest.mark.parametrize(
    ("name", "values"), [("sample", ["QCD"] * 4 + ["W"] * 4), ("label", [0] * 4 + [1] * 4)]
)
def test_scores_in_order_must_not_contradict_the_labels(tmp_path, name, values):
    atlas = make_atlas(tmp_path / "a", sample=["QCD"] * 4 + ["W"] * 4, is_signal=[0] * 4 + [1] * 4)
    with pytest.raises(jl.JetlensError, match=f"{name}' contradicts the atlas for 8 of 8"):
        atlas.add_scores({name: values[::-1], "score_a": SCORES})
    atlas.add_scores({name: values, "score_a": SCORES})
    assert np.array_equal(atlas.column("score_a"), SCORES)


def test_jets_with_equal_ids_do_not_share_one_jets_score(shuffled, tmp_path):
    with pytest.raises(jl.JetlensError, match="cannot tell its jets apart"):
        make_atlas(tmp_path / "a", jet=0).add_scores(shuffled, "a")


def test_an_export_joins_back_though_only_some_jets_have_a_run(tmp_path):
    atlas = make_atlas(tmp_path / "a", run=[1.0] * 4 + [np.nan] * 4)
    atlas.export(tmp_path / "out.csv")
    atlas.add_scores(pd.read_csv(tmp_path / "out.csv").assign(score_a=SCORES)[::-1])
    assert np.array_equal(atlas.column("score_a"), SCORES)


def test_another_column_is_not_taken_for_scores_that_are_lists(atlas, tmp_path):
    events = {"event": np.unique(EVENTS), "pileup": np.arange(4.0), "score": ak.unflatten(SCORES, [2] * 4)}
    ak.to_parquet(ak.Array(events), tmp_path / "s.parquet")
    with pytest.raises(jl.JetlensError, match="score holds a list in each row"):
        atlas.add_scores(tmp_path / "s.parquet")


def test_scores_per_event(atlas):
    atlas.add_scores([10, 20, 30, 40], "ordered", per="event")
    atlas.add_scores(pd.Series([40, 30, 20, 10], pd.Index(EVENTS[::-2], name="event"), name="joined"))
    for name in ("ordered", "joined"):
        assert atlas.column(f"score_{name}").tolist() == [10, 10, 20, 20, 30, 30, 40, 40]


def test_several_columns_at_once(atlas, shuffled):
    assert atlas.add_scores(shuffled.rename(columns={"score": "score_a"}).assign(score_b=1, pt=2)) == (
        "a",
        "b",
    )
    assert np.array_equal(atlas.column("score_a"), SCORES) and atlas.detectors == ("a", "b")


def test_a_reordered_index_is_not_guessed_at(atlas):
    scores = pd.Series(SCORES, name="mine")[::-1]
    with pytest.raises(jl.JetlensError, match="on='row'"):
        atlas.add_scores(scores)
    atlas.add_scores(scores, on="row")
    atlas.add_scores(scores, "reversed", on="order")
    assert np.array_equal(atlas.column("score_mine"), SCORES)
    assert np.array_equal(atlas.column("score_reversed"), SCORES[::-1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: SCORES[:7], "7 scores for 8 jets in 4 events"),
        (lambda t: SCORES[:4], "--per event"),
        (lambda t: np.ones((8, 2)), r"shape \(8, 2\)"),
        (lambda t: t[:6], "2 of the atlas's 8 jets are missing"),
        (
            lambda t: t.assign(event=t["event"] + 100),
            "8 of the atlas's 8 jets .* 8 of its 8 rows match no jet",
        ),
        (lambda t: pd.concat([t, t[:3]]), "3 of its 11 rows are duplicates"),
        (lambda t: pd.DataFrame({"evtTag": np.sort(EVENTS), "score": SCORES}), "--on event=evtTag"),
        (lambda t: t.drop(columns="jet"), "4 of its 8 rows are duplicates.*`jet`"),
        (lambda t: t.assign(event=t["event"].astype(float)), "rounded"),
        (lambda t: t.assign(jet=t["jet"].where(t.index > 0)), "1 of its 8 rows are missing the id 'jet'"),
        (lambda t: t.assign(score=["high", *"1234567"]), "'high' in data row 1"),
        (lambda t: t.assign(score=np.nan), "Every score"),
        (lambda t: t.rename(columns={"score": "a"}).assign(b=1.0), "--column"),
    ],
)
def test_what_does_not_fit_is_refused_with_counts(atlas, shuffled, change, message):
    with pytest.raises(jl.JetlensError, match=message):
        atlas.add_scores(change(shuffled), "mine")
    assert jl.Atlas.open(atlas.path).detectors == ()


def test_ids_of_a_narrow_type_do_not_wrap(tmp_path):
    atlas = make_atlas(tmp_path / "a", event=np.arange(8, dtype=np.uint32))
    with pytest.raises(jl.JetlensError, match="8 jets are missing"):
        atlas.add_scores({"event": np.arange(8) + 2**32, "score_a": SCORES})


def test_samples_that_each_count_events_from_zero(tmp_path):
    samples = ["QCD"] * 4 + ["W"] * 4
    atlas = make_atlas(tmp_path / "a", event=[0, 0, 1, 1] * 2, sample=samples)
    with pytest.raises(jl.JetlensError, match=r"cannot tell its events apart.*sample"):
        atlas.add_scores({"event": [0, 1], "score_a": [1, 2]})
    atlas.add_scores({"sample": ["W", "W", "QCD", "QCD"], "event": [0, 1, 0, 1], "score_a": [3, 4, 1, 2]})
    atlas.add_scores([1, 2, 3, 4], "b", per="event")
    assert atlas.column("score_a").tolist() == atlas.column("score_b").tolist() == [1, 1, 2, 2, 3, 3, 4, 4]


def test_nan_and_unknown_rows_are_counted(atlas, shuffled, tmp_path, run_cli):
    shuffled.loc[0, "jet"] = 2
    with pytest.warns(jl.JetlensWarning) as caught:
        atlas.add_scores(shuffled, "mine", allow_missing=True)
    assert [str(warning.message)[:19] for warning in caught] == ["1 of 8 rows match n", "1 of 8 scores of 'm"]
    assert np.flatnonzero(np.isnan(atlas.column("score_mine"))).tolist() == [6]
    assert (
        "Wrote 7 of 8"
        in run_cli("export", atlas.path, "-o", tmp_path / "x.csv", "--where", "score_mine!=9")[1]
    )


def test_replacing_scores_takes_overwrite_and_frees_the_old_file(atlas):
    atlas.add_scores(SCORES, "mine")
    with pytest.raises(jl.JetlensError, match="--overwrite"):
        atlas.add_scores(SCORES + 1, "mine")
    atlas.add_scores(SCORES + 1, "mine", overwrite=True)
    assert np.array_equal(atlas.column("score_mine"), SCORES + 1)
    assert len(list((atlas.path / "columns").iterdir())) == 1
