"""Which jets are observed, and which give the expectation: a hunt's window and sidebands, or two samples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from jetlens.errors import JetlensError
from jetlens.evaluation.excess import Excess, against_sample, against_sidebands
from jetlens.evaluation.shapes import TwoSamples
from jetlens.index.flat_scores import cuts_a_score, events_of
from jetlens.index.members import mask
from jetlens.measures.arguments import ViewSource, resolve_view
from jetlens.measures.resolved import ResolvedView
from jetlens.search.result import HuntCut, HuntResult, HuntWindow
from jetlens.search.stored import hunt_names, passing_jets, stored_hunt
from jetlens.store.columns import MAX_SAMPLES, SCORE_PREFIX
from jetlens.store.store import Store
from jetlens.view.selection import Brush
from jetlens.view.validation import one_of, within
from jetlens.view.view import Section, View

REFUSED = "The hunt failed a check, so no significance is given."


class ExcessOptions(Section):
    key = "excess"

    show: Literal["", "hunt", "samples", "study"] = Field(default="", description="By default, a hunt.")
    hunt: str = Field(default="", description="By default, the newest.")
    window: int | None = Field(default=None, ge=0, description="A place in the scan. By default, the best.")
    kept: float | None = Field(default=None, description="One of the hunt's cuts. By default, the best.")
    observed: str = ""
    expected: tuple[str, ...] = Field(default=(), max_length=MAX_SAMPLES)
    normalise: bool = True
    column: str = ""
    across: Annotated[int, within(2, 128)] = Field(default=16, description="Cells across the map.")


@dataclass(frozen=True, eq=False)
class Contrast:
    """The `rows` that take part, and how to `count` them in cells, given a cell for each of them.

    `view` selects the jets that were counted, on the whole map. `searches` is the number of such contrasts
    that a significance allows for, and `withheld` says why none may be shown, if that is so.
    """

    view: View
    rows: np.ndarray
    count: Callable[[np.ndarray, int], Excess]
    observed: str
    expected: str
    searches: int = 1
    withheld: str = ""
    is_hunt: bool = False
    samples: TwoSamples | None = None


def chosen_test(resolved: ResolvedView) -> tuple[HuntResult, HuntWindow, HuntCut]:
    """The hunt, window and cut that a view asks for. Where it asks for none that exists, it gets the best."""
    store, options = resolved.store, resolved.view.section(ExcessOptions)
    hunt = stored_hunt(store, options.hunt if options.hunt in hunt_names(store) else None)
    window = dict(enumerate(hunt.windows)).get(-1 if options.window is None else options.window)
    window = window or hunt.best_window
    return hunt, window, window.cut(options.kept or 0) or window.cut(hunt.best.efficiency) or window.cuts[-1]


def chosen_samples(resolved: ResolvedView) -> tuple[str, tuple[str, ...]]:
    """By default the first unlabelled sample, or else the first signal, against all the background."""
    store, options, index = resolved.store, resolved.view.section(ExcessOptions), resolved.index
    if len(store.samples) < 2:
        raise JetlensError(
            f"{store.name} has one sample. Build an atlas of two, such as data and simulation."
        )
    classes = dict(zip(index.tile_samples.tolist(), index.tile_classes.tolist(), strict=True))
    by_class = {name: classes.get(code, 0) for code, name in enumerate(store.samples)}
    free = [name for name in store.samples if name not in options.expected] or store.samples
    observed = options.observed if options.observed in by_class else max(free, key=by_class.__getitem__)
    others = [name for name in store.samples if name != observed]
    expected = [name for name in others if name in options.expected]
    return observed, tuple(expected or [name for name in others if by_class[name] == 0] or others[:1])


def shows(store: Store, view: View) -> str:
    """What the view compares: "hunt" or "samples", or "study" for the page's shipped results."""
    wanted = view.section(ExcessOptions).show
    return wanted if wanted in ("samples", "study") else "hunt" if hunt_names(store) else "study"


def resolve_contrast(store: Store, view: ViewSource, settings: dict[str, Any]) -> ResolvedView:
    """As `resolve_view`, with the further settings that `Atlas.excess` lists. An unknown name is refused."""
    names = ("hunt", "kept", "observed", "expected", "normalise", "across")
    taken = {name: settings.pop(name, None) for name in names}
    given = {name: value for name, value in taken.items() if value is not None}
    view = resolve_view(store, view, **settings).view
    of_hunt, of_samples = given.keys() & names[:2], given.keys() & names[2:5]
    if of_hunt and of_samples:
        raise JetlensError(f"{min(of_hunt)} belongs to a hunt, and {min(of_samples)} to samples. Give one.")
    if of_hunt:
        hunt = stored_hunt(store, given.get("hunt", view.section(ExcessOptions).hunt))
        given |= {"show": "hunt", "hunt": hunt.name, "window": None}
        if "kept" in given:
            one_of(given["kept"], tuple(each.efficiency for each in hunt.best_window.cuts), "cut")
    if of_samples:
        given["show"] = "samples"
    if "observed" in given:
        given["observed"] = store.find(given["observed"], store.samples, "sample")
    if "expected" in given:
        expected = [given["expected"]] if isinstance(given["expected"], str) else given["expected"]
        given["expected"] = [store.find(name, store.samples, "sample") for name in expected]
    resolved = ResolvedView(store, view.with_section(view.section(ExcessOptions).but(**given)))
    if "expected" in given:
        both, _ = chosen_samples(resolved)
        if both in given["expected"]:
            raise JetlensError(f"{both} cannot be both observed and expected. Name another as `observed`.")
    return resolved


def contrast_of(resolved: ResolvedView) -> Contrast:
    """It covers the view's scope and ignores its selection, which is what a click on an excess sets."""
    store, view = resolved.store, resolved.view.but(brushes=(), active=None, kind=None)
    if shows(store, view) == "hunt":
        return _of_hunt(ResolvedView(store, view.but(flat=())))
    # Flat scores are fitted again for other samples, so they are kept only if they decide which jets count.
    is_cut = any(cuts_a_score(store, each) for each in view.filters)
    return _of_samples(ResolvedView(store, view if is_cut else view.but(flat=())))


def _of_hunt(resolved: ResolvedView) -> Contrast:
    store, (hunt, window, cut) = resolved.store, chosen_test(resolved)
    if window is not hunt.best_window:
        raise JetlensError(
            f"The atlas has the scores of the best window alone, {hunt.best_window.describe()}. To map this "
            "one, hunt with --signal-region {:g} {:g}.".format(*window.window)
        )
    column = store.find(hunt.column, store.columns)
    scores, masses = store.column(SCORE_PREFIX + hunt.name), store.column(column)
    passing = passing_jets(hunt, cut, scores)
    # A line between the sidebands holds only near the window, though the hunt's fit reaches further.
    low, high = window.sidebands or (-np.inf, np.inf)
    near = (masses >= low) & (masses <= high) & ~np.isnan(scores)
    rows = np.flatnonzero(mask(resolved.index, resolved.scope) & near)
    passed, events = scores[rows] >= float(passing.low or 0), events_of(store)[rows]
    # As in the hunt: folds train on each other, which can double the variance of a count.
    look = window.best_look
    is_trained = look.is_trained if look else hunt.score is None
    spread = 2**0.5 if is_trained and cut.efficiency < 1 else 1.0

    def count(cells: np.ndarray, n_cells: int) -> Excess:
        found = against_sidebands(cells, n_cells, masses[rows], window.window, passed, events)
        return replace(found, significance=found.significance / spread)

    return Contrast(
        resolved.view.but(brushes=[Brush(column, *window.window), passing]),
        rows,
        count,
        f"{hunt.mass} from {window.describe()}, {cut.describe()}",
        "the sidebands",
        sum(len(each.cuts) for each in hunt.windows)
        * hunt.jets
        * hunt.n_looks
        * (look.choices if look else 1),
        REFUSED if hunt.is_refused else "",
        is_hunt=True,
    )


def _of_samples(resolved: ResolvedView) -> Contrast:
    store, (observed, expected) = resolved.store, chosen_samples(resolved)
    view = resolved.view.but(hidden_samples=sorted({*store.samples} - {observed, *expected}))
    rows = np.flatnonzero(mask(ResolvedView(store, view).index, view.scope))
    is_observed = store.sample_codes[rows] == store.samples.index(observed)
    weights, events = store.column("weight")[rows], events_of(store)[rows]
    normalise = view.section(ExcessOptions).normalise

    def count(cells: np.ndarray, n_cells: int) -> Excess:
        return against_sample(cells, n_cells, is_observed, weights, events, normalise)

    named = " + ".join(expected) if len(expected) <= 3 else f"{len(expected)} samples"
    samples = TwoSamples(is_observed, weights.astype(float), events, normalise)
    return Contrast(view, rows, count, observed, named, samples=samples)
