import numpy as np
import pytest
from synthetic import synthetic_jets

import jetlens as jl
from jetlens.building.training_jets import training_jets


def test_what_the_reader_reports_reaches_whoever_trains_on_files(tmp_path):
    padded = synthetic_jets(8).to_padded()
    padded[0] = 0
    np.save(tmp_path / "gev.npy", padded)
    with pytest.warns(jl.JetlensWarning, match="1 jets with no constituents"):
        assert len(training_jets([tmp_path / "gev.npy"])) == 7
    np.save(tmp_path / "mev.npy", padded * [1000, 1, 1])
    with pytest.raises(jl.JetlensError, match=r"MeV.*train on its atlas"):
        training_jets([tmp_path / "mev.npy"])
