"""Weighted histograms of a region against the rest, and which observables tell them apart."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.index.binning import JETS, SQUARED_WEIGHT, WEIGHT, Binning, bin_codes, codes_of
from jetlens.index.map_index import CLASSES, MapIndex, column_cache
from jetlens.index.members import fraction, resolve, sample_totals
from jetlens.index.tiles import Subset, slices
from jetlens.measures.curves import NO_JETS
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.thresholds import passing_total, why_no_threshold, working_point_of
from jetlens.store.index_folder import Arrays
from jetlens.view.selection import EVERYTHING, Selection
from jetlens.view.settings import Axis, Cut
from jetlens.view.view import HistogramOptions, View

MAX_BINS = 62
MAX_SAMPLES = 12
_TAIL = 0.001  # of each class, left to the underflow and to the overflow
_JETS_FOR_RANGE = 50_000


@dataclass(frozen=True, eq=False)
class Binned:
    """A weighted histogram, with the bins `edges[i] <= value < edges[i + 1]`.

    It also keeps the weight below and above the bins, and that of the jets that have no value.
    """

    edges: np.ndarray
    sums: np.ndarray  # (underflow, bins..., overflow, missing) x (jets, weight, squared weight)

    @property
    def values(self) -> np.ndarray:
        return self.sums[1:-2, WEIGHT]

    @property
    def errors(self) -> np.ndarray:
        return np.sqrt(self.sums[1:-2, SQUARED_WEIGHT])

    @property
    def jets(self) -> np.ndarray:
        """Rounded up, where tied jets pass a cut in part."""
        return np.ceil(self.sums[1:-2, JETS].round(6)).astype(np.int64)

    @property
    def underflow(self) -> float:
        return float(self.sums[0, WEIGHT])

    @property
    def overflow(self) -> float:
        return float(self.sums[-2, WEIGHT])

    @property
    def missing(self) -> float:
        return float(self.sums[-1, WEIGHT])

    @property
    def total(self) -> float:
        """The weight of the jets that have a value, in or outside the bins."""
        return float(self.sums[:-1, WEIGHT].sum())

    def folded(self) -> "Binned":
        """With the underflow added to the first bin and the overflow to the last."""
        sums = self.sums.copy()
        sums[1] += sums[0]
        sums[-3] += sums[-2]
        sums[[0, -2]] = 0
        return replace(self, sums=sums)

    def unit_area(self, total: float | None = None) -> "Binned":
        """As a density, normalised to its own `total` unless one is given. NaN if there is no weight."""
        total = self.total if total is None else total
        scale = fraction(1, total * (self.edges[1] - self.edges[0]))
        return replace(self, sums=self.sums * [1, scale, scale**2])


@dataclass(frozen=True, eq=False)
class Histogram:
    """One column in a region and in the rest. `reason` says why the region's is empty, if it is."""

    region: Binned
    rest: Binned
    reason: str = ""

    @property
    def edges(self) -> np.ndarray:
        return self.region.edges

    def folded(self) -> "Histogram":
        return Histogram(self.region.folded(), self.rest.folded(), self.reason)

    def ratio(self) -> tuple[np.ndarray, np.ndarray]:
        """The region's shape over the rest's, and its error. It is NaN where the rest has no weight."""
        region, rest = self.region.unit_area(), self.rest.unit_area()
        ratio = fraction(region.values, rest.values)
        return ratio, fraction(np.hypot(region.errors, ratio * rest.errors), rest.values)

    def share(self) -> tuple[np.ndarray, np.ndarray]:
        """The region's part of the weight in each bin, and its binomial error."""
        both = self.region.values + self.rest.values
        share = fraction(self.region.values, both)
        return share, fraction(np.hypot((1 - share) * self.region.errors, share * self.rest.errors), both)


def column_binning(index: MapIndex, column: str, axis: Axis | None = None) -> Binning:
    """In the bins of `axis`, or else in round ones that hold all but the far tails."""
    if axis is not None:
        return Binning(
            **index.kept(("histogram", column, axis), [column], lambda: _rebinned(index, column, axis), False)
        )

    def compute() -> Arrays:
        of_classes = _rows_for_range(index)
        sampled = [
            [values[_within(each, rows)] for each in of_classes] for rows, values in index.blocks(column)
        ]
        edges = _edges([np.concatenate(of_class) for of_class in zip(*sampled, strict=True)])
        with np.errstate(over="ignore"):  # so that a value at an edge falls on the side that a cut there does
            rounded = edges.astype(sampled[0][0].dtype)
        codes = index.arranged((rows, codes_of(values, rounded)) for rows, values in index.blocks(column))
        return bin_codes(index, codes, edges)

    return Binning(**index.kept(("histogram", column), [column], compute))


def _rebinned(index: MapIndex, column: str, axis: Axis) -> Arrays:
    values, edges = index.values(column), axis.edges
    codes = index.store.index_folder.scratch(len(values), np.uint8)
    with np.errstate(over="ignore"):
        rounded = edges.astype(values.dtype)
    for part in slices(len(values)):
        codes[part] = codes_of(values[part], rounded)
    return bin_codes(index, codes, edges)


def axis_of(resolved: ResolvedView, column: str) -> Axis:
    """The bins that a view has for a column."""
    return resolved.view.section(HistogramOptions).axes.get(column) or _axis(
        column_binning(resolved.index, column).edges
    )


def fitted_axis(resolved: ResolvedView, column: str) -> Axis:
    """Round bins that hold all but the far tails of the selected jets."""
    jets = resolve(resolved.index, resolved.selection)
    values = resolved.index.values(column)[jets.all_places(len(jets) // _JETS_FOR_RANGE + 1)]
    if not np.isfinite(values).any():
        raise JetlensError(f"No selected jet has a value of {column} to fit the bins to.")
    return _axis(_edges([values]))


def _axis(edges: np.ndarray) -> Axis:
    return Axis(len(edges) - 1, float(edges[0]), float(edges[-1]))


def with_axis(view: View, column: str, axis: Axis | None) -> View:
    """The view with these bins for a column, or for None with the usual ones."""
    options = view.section(HistogramOptions)
    others = {name: each for name, each in options.axes.items() if name != column}
    return view.with_section(options.but(axes=others | ({column: axis} if axis else {})))


def column_range(index: MapIndex, column: str) -> tuple[float, float]:
    """Round limits that hold all but the far tails of a column."""
    edges = column_binning(index, column).edges
    return float(edges[0]), float(edges[-1])


def _rows_for_range(index: MapIndex) -> list[np.ndarray]:
    """Some jets of each class, to choose the limits of the axes by. Every jet is then binned."""

    def of_class(label: int, rng: np.random.Generator) -> np.ndarray:
        n = int(np.diff(index.class_starts)[label % 3])
        ranks, seen, found = np.sort(rng.choice(n, min(n, _JETS_FOR_RANGE), replace=False)), 0, []
        for rows, labels in index.store.blocks("is_signal"):
            members = rows.start + np.flatnonzero(labels == label)
            found.append(members[_within(ranks, slice(seen, seen + len(members)))])
            seen += len(members)
        return np.concatenate(found)

    rng = np.random.default_rng(0)
    return column_cache(index.store).get("rows for range", lambda: [of_class(n, rng) for n in (-1, 0, 1)])


def _within(rising: np.ndarray, part: slice) -> np.ndarray:
    """Those of some rising numbers that lie in a slice, counted from its start."""
    return rising[slice(*np.searchsorted(rising, [part.start, part.stop]))] - part.start


def _edges(of_classes: list[np.ndarray]) -> np.ndarray:
    """Equal bins of a round width. Whole numbers get a whole width, so that no bin holds more of them."""
    limits, whole = [], True
    for values in of_classes:
        finite = values[np.isfinite(values)].astype(float).clip(-1e300, 1e300)
        if len(finite):
            limits += np.quantile(finite, [_TAIL, 1 - _TAIL], method="nearest").tolist()
            whole &= bool((finite == np.round(finite)).all())
    low, high = min(limits, default=0.0), max(limits, default=1.0)
    least = max((high - low) or abs(high) or 1, 1e-9 * abs(high), 1e-290) / (MAX_BINS - 2)
    least = max(least, 1.0) if whole else least
    decade = int(np.floor(np.log10(least)))
    factors = (1, 2, 3, 4, 5, 10) if whole else (1, 1.5, 2, 2.5, 4, 5, 10)
    factor = next(f for f in factors if f * 10.0**decade >= least)
    width = factor * 10.0**decade
    first, last = np.floor(low / width), np.floor(high / width) + 1
    if high == (last - 1) * width and last - first > MAX_BINS / 2 and not (whole and width == 1):
        last -= 1  # a bin for that one value would look like a cliff, so it joins the overflow
    steps = np.arange(first, last + 1)
    edges = np.array([float(f"{step * factor:.1f}e{decade}") for step in steps])
    return edges - 0.5 if whole and width == 1 else edges


def _sums(
    index: MapIndex,
    column: str,
    selection: Selection,
    passing: tuple[str, Cut] | None = None,
    axis: Axis | None = None,
    part: tuple[str, int] | None = None,
) -> np.ndarray:
    """`part` is "class" or "sample", and the number of the one to count."""

    def total(jets: Subset) -> np.ndarray:
        return column_binning(index, column, axis).sums(index, jets).sum(axis=0)

    def compute() -> np.ndarray:
        jets = resolve(index, selection)
        if part:
            jets = jets.within((index.tile_classes if part[0] == "class" else index.tile_samples) == part[1])
        if passing is None:
            return total(jets)
        point = working_point_of(index, *passing, selection)
        return passing_total(jets, index.scores(passing[0]), point, total)

    return index.answer(("histogram", column, selection, passing, axis, part), compute)


def without(everything: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The sums of `everything` less those of a `part` of it. A bin with no jets left is exactly empty."""
    rest = everything - part
    rest[:, SQUARED_WEIGHT] = rest[:, SQUARED_WEIGHT].clip(0)
    return np.where(rest[:, [JETS]] > 1e-9, rest, 0)


def histogram(
    index: MapIndex,
    column: str,
    selection: Selection = EVERYTHING,
    passing: tuple[str, Cut] | None = None,
    axis: Axis | None = None,
) -> Histogram:
    """A column in the selection and in the rest. With `passing`, only jets that pass that cut are counted."""
    edges = column_binning(index, column, axis).edges
    region = _sums(index, column, selection, passing, axis)
    rest = without(_sums(index, column, selection.population, passing, axis), region)
    reason = ""
    if not region[:, JETS].any():
        reason = NO_JETS
        if passing:
            reason = why_no_threshold(index, *passing, selection) or "No selected jets pass the threshold."
    elif not region[:-1, JETS].any():
        reason = "None of these jets has a value."
    return Histogram(Binned(edges, region), Binned(edges, rest), reason)


def by_class(
    index: MapIndex, column: str, selection: Selection, passing: tuple[str, Cut] | None, axis: Axis | None
) -> dict[str, Binned]:
    """A column in each class that the selection has jets of."""
    edges = column_binning(index, column, axis).edges
    present = np.unique(index.tile_classes[resolve(index, selection).sizes > 0]).tolist()
    return {
        CLASSES[code]: Binned(edges, _sums(index, column, selection, passing, axis, ("class", code)))
        for code in present
    }


def by_sample(
    index: MapIndex, column: str, selection: Selection, passing: tuple[str, Cut] | None, axis: Axis | None
) -> dict[str | None, Binned]:
    """A column in the samples that give the selection most weight. Any others are together under None."""
    edges = column_binning(index, column, axis).edges
    jets, weights = sample_totals(index, resolve(index, selection))
    present = [code for code in np.argsort(-np.abs(weights), kind="stable").tolist() if jets[code]]
    sums: dict[str | None, np.ndarray] = {
        index.store.samples[code]: _sums(index, column, selection, passing, axis, ("sample", code))
        for code in present[:MAX_SAMPLES]
    }
    if len(present) > MAX_SAMPLES:
        sums[None] = without(_sums(index, column, selection, passing, axis), np.sum([*sums.values()], axis=0))
    return {name: Binned(edges, each) for name, each in sums.items()}


@dataclass(frozen=True, eq=False)
class Plane:
    """The weight in the bins of two columns, with a row for each of y. `outside` counts the other jets."""

    x_edges: np.ndarray
    y_edges: np.ndarray
    weights: np.ndarray
    jets: np.ndarray
    outside: int


def plane(resolved: ResolvedView, x: str, y: str, selection: Selection, which: str = "all") -> Plane:
    """A histogram of two columns in the view's bins, for all the selected jets or those of one class."""
    index, axes = resolved.index, resolved.view.section(HistogramOptions).axes

    def compute() -> Plane:
        across, up = (column_binning(index, column, axes.get(column)) for column in (x, y))
        subset = resolve(index, selection)
        if which != "all":
            subset = subset.within(index.tile_classes == CLASSES.index(which))
        sums = np.zeros((2, up.n_codes * across.n_codes))
        for places in subset.chunks():
            codes = up.codes[places].astype(np.intp) * across.n_codes + across.codes[places]
            sums += [np.bincount(codes, amounts, sums.shape[1]) for amounts in (index.weights[places], None)]
        weights, jets = sums.reshape(2, up.n_codes, across.n_codes)[:, 1:-2, 1:-2]
        return Plane(across.edges, up.edges, weights, jets, len(subset) - int(jets.sum()))

    return index.answer(("histogram 2d", x, y, axes.get(x), axes.get(y), selection, which), compute)


def rank_observables(index: MapIndex, selection: Selection, against: Selection | None = None) -> pd.DataFrame:
    """How far each observable's histogram in a region lies from that in the rest, or in another region.

    `distance` is the total variation: the share of either histogram that the other does not overlap.
    `shift` is Cliff's delta, P(region higher) - P(region lower). Both are effect sizes, since with
    millions of jets every difference is significant.
    """
    effects = []
    for column in index.store.observables:
        region = _sums(index, column, selection)
        other = _sums(index, column, against or selection.population)
        other = other if against else without(other, region)
        p, q = (fraction(sums[:-1, WEIGHT], sums[:-1, WEIGHT].sum()) for sums in (region, other))
        # Bins of negative weight can take either past 1.
        effects.append(np.clip([np.abs(p - q).sum() / 2, p @ (2 * np.cumsum(q) - q - 1)], -1, 1))
    names = pd.Index(index.store.observables, name="column")
    table = pd.DataFrame(effects, index=names, columns=["distance", "shift"], dtype=float)
    table = table.sort_values("distance", ascending=False, kind="stable")
    table.attrs["reason"] = ""
    if table.empty:
        table.attrs["reason"] = "This atlas has no observables."
    elif table["distance"].isna().all():
        table.attrs["reason"] = _why_no_difference(index, selection, against)
    return table


def differences(resolved: ResolvedView) -> pd.DataFrame:
    """The observables, ranked by how much the selection differs from the rest or from another region."""
    other = resolved.view.selection_of(resolved.against) if resolved.against else None
    table = rank_observables(resolved.index, resolved.selection, other)
    table = resolved.described(table, resolved.selection, table.attrs["reason"])
    table.attrs["against"] = resolved.describe(other) if other else resolved.describe_rest()
    return table


def _why_no_difference(index: MapIndex, selection: Selection, against: Selection | None) -> str:
    selected = len(resolve(index, selection))
    if not selected:
        return NO_JETS
    if len(resolve(index, against or selection.population)) == (0 if against else selected):
        return "There are no other jets to compare with."
    return "On one side, the jets have no values, or weights that do not add up to more than zero."
