"""ROOT TTrees and RNTuples, through uproot."""

from pathlib import Path
from typing import Any

import awkward as ak
import uproot
from uproot.interpretation.numerical import TruncatedNumerical

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, Shape, listing
from jetlens.io.containers.memory import leaf, leaves

_USUAL_TREES = ("Delphes", "Events", "tree")


class Root(Container):
    kind = "ROOT"

    def __init__(self, path: Path, tree: str | None):
        self.stream = path.open("rb")  # given a name, uproot would look for URLs and tree names in it
        try:
            self.file = uproot.open(self.stream, array_cache=None)
            if self.file.file.fEND > path.stat().st_size:
                raise EOFError("it is shorter than its header says")
            self.tree = self.file[self._choose(tree)]
            self.shapes = {}
            self.routes: dict[str, tuple[str, ...]] = {}
            self.is_ttree = isinstance(self.tree, uproot.TTree)
            self._list_branches() if self.is_ttree else self._list_fields()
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
        self.branches = {}
        for branch in self.tree.itervalues():
            if branch.branches:
                continue
            self.branches[branch.name] = branch
            if branch.name.endswith(".Constituents"):  # Delphes' lists of references, one for each jet
                self.shapes[branch.name], self.routes[branch.name] = (None, None), (branch.name, "refs")
            elif isinstance(branch.interpretation, uproot.AsStrings):
                self.shapes[branch.name], self.routes[branch.name] = (), (branch.name,)
            elif (shape := _plain_shape(branch.interpretation)) is not None:
                self.shapes[branch.name], self.routes[branch.name] = shape, (branch.name,)
            elif isinstance(branch.interpretation, uproot.AsDtype) or _is_vector(branch):
                self._add(branch.interpretation.awkward_form(self.file.file).type, (branch.name,))

    def _list_fields(self) -> None:
        self._add(self.tree.arrays(entry_stop=0).type.content, ())

    def _add(self, kind: ak.types.Type, top: tuple[str, ...]) -> None:
        for route, shape in leaves(kind, top):
            self.routes[".".join(route)], self.shapes[".".join(route)] = route, shape

    def _length(self, name: str) -> int:
        return self.tree.num_entries

    def _read(self, names: list[str], start: int, stop: int) -> dict[str, Any]:
        stored = self.branches if self.is_ttree else self.tree
        tops = dict.fromkeys(self.routes[name][0] for name in names)
        arrays = {top: stored[top].array(entry_start=start, entry_stop=stop) for top in tops}
        return {name: leaf(arrays[self.routes[name][0]], self.routes[name][1:]) for name in names}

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
    """Whether a branch is (nested) vectors of plain values. Other objects are left alone."""
    inner = branch.typename.replace("std::", "").replace("ROOT::VecOps::RVec<", "vector<")
    plain = inner.replace("vector<", "").rstrip("> ").removesuffix("_t")
    return inner.startswith("vector<") and plain.islower() and "<" not in plain
