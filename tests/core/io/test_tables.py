import gzip
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
from jet_files import save_npy, write_hdf5, write_pandas, write_tree

from jetlens.errors import JetlensError, JetlensWarning
from jetlens.io.tables import read_table

TABLE = pd.DataFrame(
    {"event": [2**62 + 1, 2**53 + 1, 7], "score_ae": [0.25, -1234.5, np.nan], "n": [1, 2, 3]}
)
CSV = TABLE.to_csv(index=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def npz(path):
    with path.open("wb") as file:
        np.savez(file, **TABLE)


@pytest.mark.parametrize(
    "write",
    [
        lambda p: TABLE.to_parquet(p, index=True),
        lambda p: TABLE.set_index("event").to_parquet(p),
        lambda p: write_pandas(p, TABLE, complib="blosc", complevel=3),
        lambda p: write_pandas(p, TABLE.set_index("event")),
        lambda p: write_pandas(p, TABLE.set_index(["event", "n"])),
        lambda p: write_pandas(p, TABLE, format="table"),
        lambda p: write_pandas(p, TABLE.set_index("event"), format="table", data_columns=["n"]),
        lambda p: write_pandas(p, TABLE.set_index(["event", "n"]), format="table"),
        lambda p: write_hdf5(p, **TABLE),
        lambda p: write_hdf5(p, rows=TABLE.to_records(index=False)),
        lambda p: write_tree(p, {name: TABLE[name].to_numpy() for name in TABLE}),
        lambda p: save_npy(p, TABLE.to_records(index=False)),
        lambda p: p.write_bytes(gzip.compress(CSV.encode())),
        npz,
    ],
)
def test_every_file_type_gives_the_same_table(path, write):
    write(path)
    pd.testing.assert_frame_equal(read_table(path), TABLE, check_like=True, check_exact=True)
    assert read_table(path, ["EVENT"]).to_dict("list") == {"EVENT": TABLE["event"].tolist()}


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        TABLE.to_csv(),
        CSV.replace(",n\n", ",n\n-,-,[GeV]\n"),
        TABLE.to_csv().replace(",event", "Unnamed: 0,event"),
        TABLE.to_csv(index=False, sep=";", decimal=","),
        TABLE.to_csv(index=False, decimal=","),
        TABLE.to_csv(index=False, sep="\t", na_rep="#N/A", lineterminator="\r"),
        TABLE.to_csv(index=False, sep="|", quoting=1),
        TABLE.to_string(index=False),
        "# " + TABLE.to_csv(index=False, sep=" ", na_rep="nan"),
        "\ufeffsep=,\r\n" + CSV.replace("\n", ",,\r\n"),
        "My scores,,\nRun,2024,3\n\n" + CSV.replace("\n", "\n,,\n\n"),
        '# a 5" comment\n' + CSV.replace(",", " , "),
        CSV.replace("event,score_ae", "Event,SCORE_ae"),
        CSV.replace("-1234.5", '"\u22121,234.5"'),
        CSV.replace("\n7,", ".0\nevent,score_ae,n\n7.0,").replace("2.0", "2"),
    ],
)
def test_csv_as_people_save_it(path, text):
    path.write_bytes(text.encode())
    pd.testing.assert_frame_equal(read_table(path), TABLE, check_exact=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("score\n0,5\n1,25\n", {"score": [0.5, 1.25]}),
        ("Made on Monday\nscore\n0.5\n\n1.25\n", {"score": [0.5, 1.25]}),
        ('score\n""\n0.5\n""\n1.5\n', {"score": [np.nan, 0.5, np.nan, 1.5]}),
        ("nan\nnan\n0.5\n1e3\n", {"column_0": [np.nan, np.nan, 0.5, 1000]}),
        ("0,0.5\n1,0.7\n", {"column_0": [0, 1], "column_1": [0.5, 0.7]}),
        (",0\n0,0.5\n1,0.7\n", {"0": [0.5, 0.7]}),
        ("a;b\n1.234;0,5\n12;1.000,5\n", {"a": [1234, 12], "b": [0.5, 1000.5]}),
        (
            "kind,x\nQCD,nan\n#gamma,1\n# end\n",
            {"kind": ["QCD", "#gamma"], "x": pd.array([None, 1], "Int64")},
        ),
        ("event,x\n1,\n2,\n", {"event": [1, 2], "x": [np.nan, np.nan]}),
        ("Run,2024\n\nsample,kind,x\nQCD,a,0.5\n", {"sample": ["QCD"], "kind": ["a"], "x": [0.5]}),
        ('"event" "x"\n"1" 7 0.5\n"2" 3 NA\n', {"event": [7, 3], "x": [0.5, np.nan]}),
        ("event\tx\n1\t7\t0.5\n2\t3\t1\n", {"event": [7, 3], "x": [0.5, 1]}),
        ('"";"event";"x"\n"1";7;0,5\n"2";3;NA\n', {"event": [7, 3], "x": [0.5, np.nan]}),
        ("sample,'-x\n'3-4,1\n't Hooft,2\n", {"sample": ["3-4", "'t Hooft"], "-x": [1, 2]}),
        (f"event,x\n{2**64 - 1},1\n,2\n", {"event": pd.array([2**64 - 1, None], "UInt64"), "x": [1, 2]}),
        ("a;b\n1,234;0,5\n", {"a": [1.234], "b": [0.5]}),
        (
            "sample,is signal,x\n007,TRUE,1\nNA,false,2\n",
            {"sample": ["007", "NA"], "is_signal": [True, False], "x": [1, 2]},
        ),
        (f"event,x\n{2**62 + 1},1\n,2\n", {"event": pd.array([2**62 + 1, None], "Int64"), "x": [1, 2]}),
    ],
)
def test_small_csv_files(path, text, expected):
    path.write_text(text)
    pd.testing.assert_frame_equal(read_table(path), pd.DataFrame(expected), check_exact=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"event;score\n1;1,234\n2;2,500\n", "line 2: .*'1,234' could have a decimal comma"),
        (b"event;score\n1;0,5\n2;0.25\n3;0,1\n", "line 3: '0.25' .* another decimal mark"),
        (b"event,score\n1,0.5\n2,0.25\nTotal,0.75\n", "line 4: 'Total' in column 'event' is not a number"),
        (b"sample,score\nQCD,0.5\nW,0.25\nGrand total,0.75\n", "row 3, at the end .* 'Grand total'"),
        (b",score\n0,0.5\n1,0.25\nTotal,0.75\n", "Total"),
        (b"event,score\n1,0.5\n2,0,25\n3,0.1\n", "line 3 has 3 values"),
        (b"event,score\n1,0,5\n2,0,25\n3,0,1\n", "line 2 has 3 values"),
        (b"event,score\n1,0.5\n2,0.3\n3", "line 4 has 1 values"),
        (b"event,score\n1.23457E+12,0.5\n", "has been rounded"),
        (b"score,score\n1,2\n", "more than once"),
        (b"score,Score\n1,2\n", "only in letter case"),
        (b"event,score\n", "no rows"),
        ("sample,x\nZ\xe9,1\n".encode("latin-1"), "Save it as UTF-8"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (b",".join([b"1"] * 10_001), "over 10,000 columns"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_ambiguous_or_damaged_csv_is_refused(path, content, message):
    path.write_bytes(content)
    with pytest.raises(JetlensError, match=f"table: .*{message}"):
        read_table(path)


@pytest.mark.parametrize("empty", [3, 300, 30_000])
@pytest.mark.parametrize("separator", ",;\t")
def test_scores_that_start_with_empty_cells(path, empty, separator):
    table = pd.DataFrame({"event": np.arange(empty + 5), "loss": [np.nan] * empty + [0.5] * 5})
    table.to_csv(path, sep=separator, index=False)
    pd.testing.assert_frame_equal(read_table(path), table)


@pytest.mark.parametrize("index", [[2, 0, 1], pd.RangeIndex(2, -1, -1), [[1, 1, 0], [5, 4, 5]]], ids=str)
@pytest.mark.parametrize(
    "write", [pd.DataFrame.to_parquet, pd.DataFrame.to_csv, lambda table, path: write_pandas(path, table)]
)
def test_a_saved_index_with_no_name_comes_back_as_the_index(path, write, index):
    table = TABLE.set_axis(index)
    write(table, path)
    pd.testing.assert_frame_equal(read_table(path), table, check_like=True)
    assert read_table(path, ["n"]).index.tolist() == table.index.tolist()


def test_the_index_of_a_pandas_hdf5_table_or_series(path):
    write_pandas(path, TABLE.set_axis([2, 0, 1]), format="table")
    assert read_table(path)["n"].to_dict() == {2: 1, 0: 2, 1: 3}
    write_pandas(path, TABLE["n"].set_axis([2, 0, 1]), mode="w")
    assert read_table(path)["n"].to_dict() == {2: 1, 0: 2, 1: 3}


@pytest.mark.parametrize("other", ["z\xe9", "Z\xe9.", "Ze\u0301"])
def test_samples_that_look_alike_draw_a_warning(path, other):
    path.write_text(f"sample,x\nZ\xe9,1\n{other},2\n", encoding="utf-8")
    with pytest.warns(JetlensWarning, match="look like one"):
        assert read_table(path)["sample"].tolist() == ["Z\xe9", other]


def test_arrays_without_names(path):
    save_npy(path, np.arange(3.0))
    assert read_table(path).to_dict("list") == {"column_0": [0, 1, 2]}
    write_hdf5(path, score=np.ones((2, 1)), z=np.eye(2))
    assert read_table(path).to_dict("list") == {"score": [1, 1], "z_0": [1, 0], "z_1": [0, 1]}
    write_hdf5(path, a=np.ones(2), b=np.ones(3))
    with pytest.raises(JetlensError, match=r"differ in length \(a 2, b 3\)"):
        read_table(path)


def test_evenly_spaced_ids_in_a_parquet_index(path):
    TABLE[["n"]].set_axis(pd.RangeIndex(10, 16, 2, name="event")).to_parquet(path)
    assert read_table(path)["event"].tolist() == [10, 12, 14]


def test_text_in_pandas_hdf5(path):
    table = pd.DataFrame({"sample": pd.Categorical(["b", "a"]), "note": ["é", "y"], "x": [1.0, 2.0]})
    write_pandas(path, table, format="table")
    assert read_table(path).to_dict("list") == table.to_dict("list")
    write_pandas(path, table[["note", "x"]], mode="w")
    with pytest.warns(JetlensWarning, match="left out note"):
        assert list(read_table(path)) == ["x"]
    with pytest.raises(JetlensError, match="note is stored as a Python pickle"):
        read_table(path, ["note"])


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_pickled_attributes_are_never_run(path, tmp_path, layout):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    write_pandas(path, TABLE, format=layout)
    with h5py.File(path, "r+") as file:
        for name in ("non_index_axes", "info", "encoding"):
            file["df"].attrs[name] = np.bytes_(pickle.dumps(Marker(), protocol=0))
    pd.testing.assert_frame_equal(read_table(path), TABLE, check_like=True)
    assert not (tmp_path / "ran").exists()
