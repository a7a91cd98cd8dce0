"""A session's state, which is the library's view, and how it is made true of the atlas that is shown."""

import math

import jetlens_pretrained as pretrained
from jetlens import Atlas, Poincare
from jetlens import View as State
from jetlens import queries as q
from jetlens.plot import maps
from jetlens.queries import Region, Section, Window
from jetlens_dashboard.session.catalogue import AtlasDisplay

__all__ = [
    "Region",
    "Section",
    "State",
    "Window",
    "adapted",
    "initial",
    "inspecting",
    "own_detectors",
    "threshold_kinds",
]

PAPER_DETECTORS = ("autoencoder", "mlp")
REFERENCE = "wide"
# Further out, the isometry loses more digits than a coordinate has.
MAX_CENTRE_RADIUS = 0.9999


def own_detectors(atlas: Atlas) -> list[str]:
    """Those that did not ship with jetlens, in the order in which they were added."""
    entries = atlas.store.manifest.detectors
    own = [name for name in atlas.detectors if not entries[name].origin.startswith("shipped detector")]
    return [name for name in own if not entries[name].credit]


def initial(display: AtlasDisplay) -> State:
    """The first screen. It has two detectors switched on, as more would crowd the curves.

    The user's own come first. One alone is set beside the reference, and with none the paper's two are shown.
    If the newest score is that of a hunt, the page is the one that shows the hunt.
    """
    atlas, shipped = display.atlas, pretrained.names(pretrained.DETECTORS)
    own = own_detectors(atlas)
    usual = sorted(atlas.detectors, key=lambda name: name not in PAPER_DETECTORS)
    own.sort(key=lambda name: (name in shipped, usual.index(name)))
    reference = [REFERENCE] if own and REFERENCE in usual else []
    detectors = list(dict.fromkeys([*own, *reference, *usual]))[:2]
    state = adapted(
        q.default_view(atlas.store).but(detectors=detectors, detector=next(iter(detectors), None)), display
    )
    if atlas.detectors and atlas.detectors[-1] in q.hunt_names(atlas.store):
        state = state.but(page="resonance")
    is_first = state.detectors == tuple(detectors)
    return state if is_first else state.with_section(q.DetectorOptions(first=detectors[0]))


def adapted(state: State, display: AtlasDisplay) -> State:
    """The state without what the atlas lacks, so that a stale link still opens with all the rest."""
    atlas = display.atlas
    embedding = state.embedding if state.embedding in atlas.maps else atlas.maps[0]
    index = q.map_index(atlas.store, embedding)
    same_map, in_disk = embedding == state.embedding, isinstance(index.geometry, Poincare)
    can_recentre = in_disk and math.hypot(*state.centre or (0, 0)) <= MAX_CENTRE_RADIUS
    regions = [r for r in state.regions if all(_can_apply(shape, display) for shape in r.shapes)]
    detectors = [name for name in atlas.detectors if name in state.detectors]
    kinds = threshold_kinds(index)
    colourings = ("sample", "density", *(f"column:{column}" for column in display.columns))
    same_kinds = set(state.kinds) <= set(atlas.columns)
    n_kinds = (
        len(q.kinds_of(atlas.store, state.kind_source).table) if same_kinds and state.kind is not None else 0
    )
    state = state.but(
        atlas=display.name,
        embedding=embedding,
        window=state.window if same_map else None,
        centre=state.centre if same_map and can_recentre else None,
        extent=state.extent if same_map and not in_disk else None,
        colour_by=state.colour_by if state.colour_by in colourings else "sample",
        hidden_samples=sorted(set(state.hidden_samples).intersection(atlas.samples)),
        filters=[each for each in state.filters if set(each.columns) <= set(display.numeric_columns)],
        brushes=[brush for brush in state.brushes if brush.column in display.columns],
        regions=regions,
        active=regions.index(state.region) if state.region in regions else None,
        row=state.row if state.row is not None and state.row < len(atlas) else None,
        detectors=detectors,
        detector=state.detector if state.detector in detectors else next(iter(detectors), None),
        threshold_as=state.threshold_as if state.threshold_as in kinds else kinds[0],
        sculpting=state.sculpting if state.sculpting in display.columns else None,
        flat=state.flat if set(state.flat) <= set(display.columns) else (),
        kinds=state.kinds if same_kinds else (),
        kind=state.kind if state.kind in range(n_kinds) else None,
    )
    if q.why_no_group(q.ResolvedView(atlas.store, state)):
        state = state.but(groups={})
    if q.why_no_group(q.ResolvedView(atlas.store, state)):
        state = state.but(group=None)
    return state


def _can_apply(shape: q.Shape, display: AtlasDisplay) -> bool:
    if shape.columns:
        return set(shape.columns) <= set(display.numeric_columns)
    return shape.embedding in display.atlas.maps


def inspecting(resolved: q.ResolvedView, row: int) -> State:
    """The view with a jet in the inspector. If it is out of sight, the map moves to it."""
    state, window = resolved.view.but(row=row, page="explore", panel="jet"), maps.window(resolved)
    x, y = maps.place(resolved, row).tolist()
    if abs(x - window.x) > window.width / 2 or abs(y - window.y) > window.height / 2:
        return state.but(window=window.but(x=x, y=y))
    return state


def threshold_kinds(index: q.MapIndex) -> list[str]:
    """The ways in which a threshold can be given, for the labels that an atlas has."""
    offered = {
        "background_efficiency": index.has_background,
        "efficiency": not index.has_background,
        "signal_efficiency": index.has_signal,
        "score": True,
    }
    return [kind for kind, possible in offered.items() if possible]
