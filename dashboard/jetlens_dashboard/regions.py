"""Edits to the named regions. Each takes a state and gives a new one."""

from collections.abc import Iterable
from itertools import count

from jetlens import query as q
from jetlens.errors import JetlensError
from jetlens_dashboard.state import MAX_REGIONS, MAX_SHAPES, Region, State


def with_region(state: State, shapes: Iterable[q.Shape], name: str | None = None) -> State:
    """Add a region and select it. One that has this name already is replaced."""
    kept = [region for region in state.regions if region.name != name]
    if len(kept) == MAX_REGIONS:
        raise JetlensError(f"There is room for {MAX_REGIONS} regions. Delete one first.")
    names, colours = {region.name for region in kept}, {region.colour for region in kept}
    region = Region(
        name=name or next(free for number in count(1) if (free := f"Region {number}") not in names),
        shapes=tuple(shapes),
        colour=min(set(range(MAX_REGIONS)) - colours),
    )
    return state.but(regions=[*kept, region], active=len(kept))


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
