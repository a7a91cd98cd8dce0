import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import jetlens as jl
from jetlens import arrays


def carriers(values):
    """The ways in which users hold one column. None in `values` is a gap."""
    gaps = [value is None for value in values]
    masked = np.ma.array([values[0] if value is None else value for value in values], mask=gaps)
    return [
        values,
        [pd.NA if value is None else value for value in values],
        masked,
        masked[:, None],
        ak.Array(values),
        ak.Array([[value] for value in values]),
        pa.array(values),
        pa.array(values).dictionary_encode(),
        pa.chunked_array([values[:2], values[2:]], pa.array(values).type),
        pa.table({"a": values}),
        pd.array(values),
        pd.Series(values, dtype=object),
        pd.Series(pd.array(values)),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
        pd.Series(pd.array(values), dtype="category"),
        pd.DataFrame({"a": pd.array(values)}),
    ]


@pytest.mark.parametrize(
    "scores", [*carriers([0.5, None, 2.0]), [0.5, np.ma.masked, 2], [b"0.5", None, b"2"]]
)
def test_a_missing_score_is_nan(scores):
    assert_array_equal(arrays.as_scores(scores), [0.5, np.nan, 2])


@pytest.mark.parametrize("flags", carriers([True, None, False]))
def test_a_missing_label_or_weight_is_refused(flags):
    with pytest.raises(jl.JetlensError, match=r"is_signal is missing .* 1 of 3 jets, first at position 1"):
        jl.roc([1, 2, 3], flags)
    with pytest.raises(jl.JetlensError, match="weights is missing"):
        jl.roc([1, 2, 3], [1, 0, 1], flags)


@pytest.mark.parametrize("flags", [*carriers([True, False, True]), ak.Array([1, None, 0, 1])[[0, 2, 3]]])
def test_a_type_that_could_hold_gaps_is_ordinary_without_any(flags):
    assert arrays.as_booleans(flags, "mask").tolist() == [True, False, True]


@pytest.mark.parametrize("values", [[2**60 + 1, None, 3], ["qcd", None, "top"], [True, None, False]])
def test_a_column_keeps_its_values_and_its_gaps(values):
    for given in carriers(values):
        assert [None if pd.isna(each) else each for each in arrays.as_column(given, "a").tolist()] == values


def test_text_is_decoded_and_nan_is_no_name():
    assert arrays.as_column(np.array(["é".encode(), b"w"]), "sample").tolist() == ["é", "w"]
    assert arrays.as_column(["qcd", np.nan], "sample").isna().tolist() == [False, True]


def test_tensors_are_ordinary():
    import torch

    for dtype in (torch.float32, torch.bfloat16):
        scores = arrays.as_scores(torch.tensor([[0.5], [2.0]], dtype=dtype, requires_grad=True))
        assert (scores.tolist(), scores.dtype) == ([0.5, 2], np.float32)


def test_points_keep_their_gaps():
    table = pd.DataFrame({"x": pd.array([1, None]), "y": [3.0, 4.0]})
    for points in (table, pa.table(table), ak.Array([[1, 3], [None, 4]]), [[1, 3], [None, 4]]):
        assert_array_equal(arrays.as_floats(points, "points"), [[1, 3], [np.nan, 4]])


@pytest.mark.parametrize("scores", [ak.Array([[1], [1, 2]]), [[1], [1, 2]], ["a"], [1j], 3, np.eye(2), {}])
def test_what_is_not_one_number_per_jet_is_refused(scores):
    with pytest.raises(jl.JetlensError, match="scores"):
        arrays.as_scores(scores)


def test_an_event_is_its_whole_id():
    ids = pd.DataFrame({"run": [1, 1, 2, 1], "event": np.array([0, 1, 0, 0], np.uint64) + 2**63})
    assert arrays.as_groups(ids, "events").tolist() == [0, 1, 2, 0]
    assert arrays.as_groups([2**63, 2**63 + 1, 1], "events").tolist() == [0, 1, 2]
    with pytest.raises(jl.JetlensError, match="events is missing"):
        arrays.as_groups(["a", None], "events")


def test_row_numbers_are_followed():
    shuffled = pd.Series([20, 0, 10], index=[2, 0, 1])
    for values in (shuffled, shuffled.to_frame(), xr.DataArray(shuffled.rename_axis("row"))):
        assert np.ravel(arrays.in_row_order(values, 3, "a")).tolist() == [0, 10, 20]
    assert arrays.in_row_order({"a": shuffled + 1}, np.array([1, 2, 0]), "b")["a"].tolist() == [11, 21, 1]


@pytest.mark.parametrize("index", [[1, 2, 3], [0, 0, 1], list("abc"), pd.Index([2, 0, 1], name="event")])
def test_any_other_index_is_refused(index):
    with pytest.raises(jl.JetlensError, match=r"index of a .*to_numpy"):
        arrays.in_row_order(pd.Series([1, 2, 3], index=index), 3, "a")


def test_curves_match_their_arguments_by_index():
    rng = np.random.default_rng(0)
    jets = pd.DataFrame(rng.random((300, 4)), columns=["x", "y", "score", "w"], index=np.arange(300) * 7)
    label = jets.score + jets.x > 1
    shuffled = label.sample(frac=1, random_state=0)
    assert jl.roc(jets.score, shuffled, jets.w[::-1]).auc == jl.roc(jets.score, label, jets.w).auc
    areas = [jl.area_roc(jets[["x", "y"]], jets.score, each, bins=4).auc for each in (label, shuffled)]
    assert areas[0] == areas[1]
    with pytest.raises(jl.JetlensError, match="weights has no index"):
        jl.roc(jets.score, shuffled, jets.w.to_numpy())
    with pytest.raises(jl.JetlensError, match="different pandas indexes"):
        jl.roc(jets.score, label.reset_index(drop=True))
