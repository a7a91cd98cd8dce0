"""A TTree branch of several leaves, one of which is an array counted by another, as in `n/I:pt[n]/F`.

uproot does not read these. An entry holds its leaves one after another, in big-endian order.
"""

import re
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
import uproot

_TYPES = {"O": "?", "B": "i1", "S": "i2", "I": "i4", "L": "i8", "G": "i8", "F": "f4", "D": "f8"}


class Leaf(NamedTuple):
    dtype: np.dtype  # of one item, with the fixed axes
    counter: str | None


def counted_leaves(branch: Any) -> dict[str, Leaf]:
    """The leaves by name, or none if one is of an unknown type or counted from outside the branch."""
    found: dict[str, Leaf] = {}
    for leaf in branch.member("fLeaves"):
        code, count = _TYPES.get(leaf.classname.removeprefix("TLeaf")), leaf.member("fLeafCount")
        counter = None if count is None else count.member("fName")
        if code is None or counter not in (None, *found):
            return {}
        axes = tuple(map(int, re.findall(r"\[(\d+)\]", leaf.member("fTitle"))))
        code = code.replace("i", "u") if leaf.member("fIsUnsigned") else code
        found[leaf.member("fName")] = Leaf(np.dtype((f">{code}", axes)), counter)
    return found


def read_counted(branch: Any, start: int, stop: int) -> ak.Array:
    entries = branch.array(uproot.AsJagged(uproot.AsDtype("u1")), entry_start=start, entry_stop=stop)
    data, ends = ak.to_numpy(ak.flatten(entries)), np.cumsum(ak.to_numpy(ak.num(entries)))
    at = ends - ak.to_numpy(ak.num(entries))
    fields: dict[str, Any] = {}
    for name, (dtype, counter) in counted_leaves(branch).items():
        counts = np.ones(len(at), np.int64) if counter is None else fields[counter].astype(np.int64)
        sizes = counts * dtype.itemsize
        if (sizes < 0).any() or (at + sizes > ends).any():
            raise EOFError(f"an entry of {branch.name} is shorter than its leaves")
        places = np.repeat(at - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        values = np.frombuffer(data[places], dtype).astype(dtype.base.newbyteorder("="))
        fields[name] = values if counter is None else ak.unflatten(values, counts)
        at = at + sizes
    return ak.Array(fields)
