"""Edits to the named regions. Each takes a state and gives a new one."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from jetlens import JetlensError
from jetlens import queries as q
from jetlens_dashboard.session.state import Region, State, inspecting


def with_blind_spot(resolved: q.ResolvedView, shapes: Iterable[q.Shape], number: int) -> State:
    """Explore a blind spot. Only the brushes that it was found under stay, so it holds the jets it listed."""
    state = q.with_region(resolved.view, shapes, f"Blind spot {number}")
    return state.but(page="explore", brushes=resolved.measured.brushes, kind=None)


def with_kind(resolved: q.ResolvedView, kind: int) -> State:
    """Explore the measured jets of one kind, with a typical one in the inspector."""
    view, jets = resolved.view, resolved.measured
    state = view.but(kind=kind, brushes=jets.brushes, active=view.active if jets.shapes else None)
    resolved = q.ResolvedView(resolved.store, state.but(page="explore", panel="jet", row=None))
    row = q.typical_row(resolved)
    return resolved.view if row is None else inspecting(resolved, row)


def with_shape(state: State, shape: q.Shape, mode: str) -> State:
    """Apply a lasso or box to the selected region. `mode` is replace, add, subtract or new."""
    region = state.region
    if region is None and mode == "subtract":
        return edited(q.with_region(state, [shape]), inverted=True)
    if region is None or mode == "new":
        return q.with_region(state, [shape])
    if mode == "replace":
        return edited(state, shapes=[shape], inverted=False)
    if len(region.shapes) == q.MAX_SHAPES:
        raise JetlensError(f"A region has room for {q.MAX_SHAPES} shapes. Start another.")
    # Inverting comes last, so adding to an inverted region takes away from its shapes.
    subtract = (mode == "subtract") != region.inverted
    return edited(state, shapes=[*region.shapes, replace(shape, subtract=subtract)])


def edited(state: State, **changes: object) -> State:
    """Change fields of the selected region."""
    regions = [r.but(**changes) if place == state.active else r for place, r in enumerate(state.regions)]
    return state.but(regions=regions)


def renamed(state: State, name: str) -> State:
    if not 1 <= len(name) <= q.MAX_NAME:
        raise JetlensError(f"Give the region a name of 1 to {q.MAX_NAME} characters.")
    if any(region.name == name for place, region in enumerate(state.regions) if place != state.active):
        raise JetlensError(f"Another region is called {name}. Choose another name.")
    return edited(_compared_as(state, name), name=name)


def without_selected(state: State) -> State:
    """Nothing is selected afterwards, so that a second click or the next lasso cannot harm another region."""
    regions = [region for place, region in enumerate(state.regions) if place != state.active]
    return _compared_as(state, "").but(regions=regions, active=None)


def without(state: State, gone: Sequence[Region]) -> State:
    """The selected region stays selected, if it stays."""
    kept = [region for region in state.regions if region not in gone]
    return state.but(regions=kept, active=kept.index(state.region) if state.region in kept else None)


def _compared_as(state: State, name: str) -> State:
    """The Differences tab knows the region that it compares with by name."""
    options = state.section(q.DifferenceOptions)
    if state.region is None or state.region.name != options.against:
        return state
    return state.with_section(options.but(against=name))
