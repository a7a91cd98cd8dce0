"""ROOT TTrees and RNTuples, through uproot."""

import re
from pathlib import Path
from typing import Any

import awkward as ak
import uproot
from uproot.interpretation.numerical import TruncatedNumerical

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, Shape, listing
from jetlens.io.containers.leaf_list import counted_leaves, read_counted
from jetlens.io.containers.memory import leaf, leaves
from jetlens.io.containers.rntuple import fields_between

_USUAL_TREES = ("Delphes", "Events", "tree")


class Root(Container):
    kind = "ROOT"

    def __init__(self, path: Path, tree: str | None):
        super().__init__()
        self.stream = path.open("rb")  # given a name, uproot would look for URLs and tree names in it
        try:
            self.file = uproot.open(self.stream, array_cache=None)
            status = path.stat()
            if self.file.file.fEND > status.st_size:
                raise EOFError("it is shorter than its header says")
            name = self._choose(tree)
            self.tree = self.file[name]
            self.identity = (status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size, name)
            self.stored: dict[str, Shape] = {}
            self.routes: dict[str, tuple[str, ...]] = {}
            self.is_ttree = isinstance(self.tree, uproot.TTree)
            self._list_branches() if self.is_ttree else self._list_fields()
            if self.file.classnames(recursive=False, cycle=False).get("provenance") == "TObjString":
                self.provenance = str(self.file["provenance"])
            self._declare({k: v for k, v in self.stored.items() if not (self.provenance and k == "npart")})
        except BaseException:
            self.stream.close()
            raise

    def _choose(self, wanted: str | None) -> str:
        classes = self.file.classnames(cycle=False)
        trees = [
            name for name, kind in classes.items() if kind.startswith(("TTree", "TNtuple", "ROOT::RNTuple"))
        ]
        if not trees:
            raise JetlensError("the ROOT file holds no TTree or RNTuple. Give the file with the jets.")
        if wanted is not None and wanted not in trees:
            raise JetlensError(f"there is no tree {wanted!r}. Choose from {listing(trees)}.")
        usual = [name for name in _USUAL_TREES if name in trees]
        if wanted is None and len(trees) > 1 and not usual:
            raise JetlensError(f"it holds several trees: {listing(trees)}. Choose one with --tree.")
        return wanted or (usual or trees)[0]

    def _list_branches(self) -> None:
        self.branches, self.counted = {}, set()
        for branch in self.tree.itervalues():
            if branch.branches:
                continue
            name, kind = branch.name, branch.interpretation
            self.branches[name] = branch
            if name.endswith(".Constituents"):  # Delphes' lists of references, one for each jet
                self.stored[name], self.routes[name] = (None, None), (name, "refs")
            elif isinstance(kind, uproot.AsStrings):
                self.stored[name], self.routes[name] = (), (name,)
            elif (shape := _plain_shape(kind)) is not None:
                self.stored[name], self.routes[name] = shape, (name,)
            elif _is_vector(branch):
                self._add(kind.awkward_form(self.file.file).type, (name,))
            elif re.match(r"(std::)?vector<.*LorentzVector", branch.typename):
                self.unreadable[name] = (
                    "holds ROOT::Math vectors that were not split, which uproot cannot read. "
                    "Write the branch with ROOT's default split level."
                )
            elif isinstance(kind, uproot.AsDtype) and not counted_leaves(branch):
                self._add(kind.awkward_form(self.file.file).type, (name,))
            elif len(branch.member("fLeaves")) > 1:
                for field, (dtype, counter) in counted_leaves(branch).items():
                    self.routes[f"{name}.{field}"] = name, field
                    self.stored[f"{name}.{field}"] = (None, *dtype.shape) if counter else dtype.shape
                    self.counted |= {name} if counter else set()

    def _list_fields(self) -> None:
        self._add(self.tree.arrays(entry_stop=0).type.content, ())

    def _add(self, kind: ak.types.Type, top: tuple[str, ...]) -> None:
        for route, shape in leaves(kind, top):
            self.routes[".".join(route)], self.stored[".".join(route)] = route, shape

    def _length(self, name: str) -> int:
        return self.tree.num_entries

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        tops = list(dict.fromkeys(self.routes[name][0] for name in names))
        if self.is_ttree:
            arrays = {top: self._branch(top, start, stop) for top in tops}
        else:
            arrays = fields_between(self.tree, self.identity, tops, start, stop)
        return {name: leaf(arrays[self.routes[name][0]], self.routes[name][1:]) for name in names}

    def _branch(self, name: str, start: int, stop: int) -> ak.Array:
        branch = self.branches[name]
        if name in self.counted:
            return read_counted(branch, start, stop)
        if start == stop and "TLorentzVector" in branch.typename:  # uproot gives no entries another type
            return ak.Array(branch.interpretation.awkward_form(self.file.file).length_zero_array())
        return branch.array(entry_start=start, entry_stop=stop)

    def close(self) -> None:
        self.file.close()
        self.stream.close()


def _plain_shape(interpretation: Any) -> Shape | None:
    """The shape of a branch of plain numbers, found without building its form: there may be thousands."""
    if isinstance(interpretation, uproot.AsJagged):
        inner = _plain_shape(interpretation.content)
        return None if inner is None else (None, *inner)
    if isinstance(interpretation, uproot.AsDtype | TruncatedNumerical):
        return None if interpretation.to_dtype.base.names else interpretation.to_dtype.shape
    return None


def _is_vector(branch: Any) -> bool:
    """Whether a branch is (nested) vectors of plain values or of TLorentzVector, and of no other object."""
    inner = branch.typename.replace("std::", "").replace("ROOT::VecOps::RVec<", "vector<")
    plain = inner.replace("vector<", "").rstrip("> ").removesuffix("_t")
    return inner.startswith("vector<") and (plain.islower() or plain == "TLorentzVector") and "<" not in plain
