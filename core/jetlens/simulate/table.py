"""Simulated jets as they are stored: one row for each, with its particles in lists."""

import numpy as np
import pyarrow as pa

from jetlens.jets.container import Jets


def jet_table(jets: Jets) -> pa.Table:
    table = pa.Table.from_pandas(jets.columns.astype({"sample": "string"}), preserve_index=False)
    momenta = dict(zip(("pt", "eta", "phi", "mass"), jets.particles.T, strict=True))
    for name, values in (momenta | jets.fields).items():
        lists = pa.LargeListArray.from_arrays(jets.offsets, values.astype(np.float32))
        table = table.append_column(f"part_{name}", lists)
    return table.replace_schema_metadata()
