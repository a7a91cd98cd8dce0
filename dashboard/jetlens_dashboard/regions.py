"""Edits to the named regions. Each takes a state and gives a new one."""

from collections.abc import Iterable

from jetlens import query as q
from jetlens.errors import JetlensError
from jetlens.query.breadth_tables import typical_row
from jetlens.query.resolving import with_region
from jetlens.query.view import MAX_SHAPES
from jetlens_dashboard.state import State


def with_blind_spot(resolved: q.ResolvedView, shapes: Iterable[q.Shape], number: int) -> State:
    """Explore a blind spot. Only the brushes that it was found under stay, so it holds the jets it listed."""
    state = with_region(resolved.view, shapes, f"Blind spot {number}")
    return state.but(page="explore", brushes=resolved.measured.brushes, kind=None)


def with_kind(resolved: q.ResolvedView, kind: int) -> State:
    """Explore the measured jets of one kind, with a typical one in the inspector."""
    view, jets = resolved.view, resolved.measured
    state = view.but(kind=kind, brushes=jets.brushes, active=view.active if jets.shapes else None)
    row = typical_row(q.ResolvedView(resolved.store, state))
    return state.but(page="explore", panel="jet", row=row)


def with_shape(state: State, shape: q.Shape, mode: str) -> State:
    """Apply a lasso or box to the selected region. `mode` is replace, add, subtract or new."""
    region = state.region
    if region is None and mode == "subtract":
        return edited(with_region(state, [shape]), inverted=True)
    if region is None or mode == "new":
        return with_region(state, [shape])
    if mode == "replace":
        return edited(state, shapes=[shape], inverted=False)
    if len(region.shapes) == MAX_SHAPES:
        raise JetlensError(f"A region has room for {MAX_SHAPES} shapes. Start another.")
    # Inverting comes last, so adding to an inverted region takes away from its shapes.
    subtract = (mode == "subtract") != region.inverted
    return edited(state, shapes=[*region.shapes, q.Shape(shape.embedding, shape.vertices, subtract)])


def edited(state: State, **changes: object) -> State:
    """Change fields of the selected region."""
    regions = [r.but(**changes) if place == state.active else r for place, r in enumerate(state.regions)]
    return state.but(regions=regions)


def renamed(state: State, name: str) -> State:
    if any(region.name == name for place, region in enumerate(state.regions) if place != state.active):
        raise JetlensError(f"Another region is called {name}. Choose another name.")
    return edited(state, name=name)


def without_selected(state: State) -> State:
    regions = [region for place, region in enumerate(state.regions) if place != state.active]
    return state.but(regions=regions, active=len(regions) - 1 if regions else None)
