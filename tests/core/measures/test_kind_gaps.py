import numpy as np
import pandas as pd
import pytest

import jetlens as jl
from jetlens.errors import JetlensWarning
from jetlens.measures.arguments import resolve_view
from jetlens.measures.breadth.by_kind import efficiency_by_kind


def test_a_gap_in_a_column_of_kinds_is_no_kind(tmp_path):
    table = pd.DataFrame(
        {
            "x": np.arange(130.0),
            "y": np.arange(130.0) % 7,
            "is_signal": [False] * 100 + [True] * 30,
            "score_mine": [*range(100), *[200] * 10, *[0] * 10, *[200] * 10],
            "topology": [None] * 100 + ["top"] * 10 + ["W"] * 10 + [None] * 10,
        }
    )
    atlas = jl.build(table, tmp_path / "gaps.atlas", embeddings={"map": ("x", "y")})
    with pytest.warns(JetlensWarning, match="10 signal jets have no kind"):
        found = efficiency_by_kind(resolve_view(atlas.store, kinds="topology"), "mine")
    assert found["label"].tolist() == ["W", "top"]
    assert found.attrs["breadth"] == pytest.approx(0.5)
    assert len(resolve_view(atlas.store, kinds="sample").kinds.table) == 2
