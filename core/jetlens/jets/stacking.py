"""Putting tables of jets end to end without rounding their ids."""

from collections.abc import Sequence

import pandas as pd

from jetlens.errors import JetlensError

_EXACT_AS_FLOAT = 2**53


def stack_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows of all the tables, numbered afresh.

    pandas alone would turn a column of integers into floats if it is signed in one table and unsigned in
    another, or if one table lacks it. That rounds large event numbers, so such columns stay integers here.

    >>> signed, unsigned = (pd.DataFrame({"event": [2**60 + 1]}, dtype=kind) for kind in ("int64", "uint64"))
    >>> (stack_tables([signed, unsigned])["event"] - 2**60).tolist()
    [1, 1]
    """
    stacked = pd.concat(tables, ignore_index=True)
    for name in stacked.columns[[dtype.kind in "fO" for dtype in stacked.dtypes]].drop_duplicates(keep=False):
        parts = [table[name] for table in tables if name in table and table[name].notna().any()]
        if not parts or any(part.ndim > 1 or part.dtype.kind not in "iu" for part in parts):
            continue
        least, most = min(int(part.min()) for part in parts), max(int(part.max()) for part in parts)
        if least < 0 and most >= 2**63:
            raise JetlensError(
                f"No 64-bit integer can hold both {least} and {most} of {name!r}. Renumber it."
            )
        has_gaps = stacked[name].hasnans
        if has_gaps and max(-least, most) <= _EXACT_AS_FLOAT:
            continue
        kind = "UInt64" if most >= 2**63 else "Int64"
        filled = [table.get(name, pd.Series(pd.NA, table.index, kind)).astype(kind) for table in tables]
        exact = pd.concat(filled, ignore_index=True)
        stacked[name] = exact if has_gaps else exact.astype(kind.lower())
    return stacked
