"""Making a state true of an atlas, so that a stale link loses only what the atlas no longer has."""

import math

from jetlens import query as q
from jetlens.embedding.geometry import Poincare
from jetlens_dashboard.catalogue import AtlasDisplay
from jetlens_dashboard.state import State

PAPER_DETECTORS = ("autoencoder", "mlp")
# Further out, the isometry loses more digits than a coordinate has.
MAX_CENTRE_RADIUS = 0.9999


def initial(display: AtlasDisplay) -> State:
    atlas = display.atlas
    detectors = sorted(atlas.detectors, key=lambda name: name not in PAPER_DETECTORS)[:2]
    colour_by = "sample" if len(atlas.samples) > 1 else "density"
    return adapted(State(detectors=tuple(detectors), colour_by=colour_by), display)


def adapted(state: State, display: AtlasDisplay) -> State:
    atlas = display.atlas
    embedding = state.embedding if state.embedding in atlas.maps else atlas.maps[0]
    index = q.map_index(atlas, embedding)
    same_map = embedding == state.embedding
    in_disk = (
        isinstance(index.geometry, Poincare) and math.hypot(*state.centre or (0, 0)) <= MAX_CENTRE_RADIUS
    )
    regions = [r for r in state.regions if all(shape.embedding in atlas.maps for shape in r.shapes)]
    active = state.region if state.active is not None and state.active < len(state.regions) else None
    detectors = [name for name in atlas.detectors if name in state.detectors]
    kinds = threshold_kinds(index)
    colourings = ("sample", "density", *(f"column:{column}" for column in display.columns))
    return state.but(
        atlas=display.name,
        embedding=embedding,
        window=state.window if same_map else None,
        centre=state.centre if same_map and in_disk else None,
        colour_by=state.colour_by if state.colour_by in colourings else "sample",
        hidden_samples=sorted(set(state.hidden_samples).intersection(atlas.samples)),
        jet=(state.jet or "heavier") if index.has_jet_pairs else None,
        brushes=[brush for brush in state.brushes if brush.column in display.columns],
        regions=regions,
        active=regions.index(active) if active in regions else None,
        row=state.row if state.row is not None and state.row < len(atlas) else None,
        detectors=detectors,
        detector=state.detector if state.detector in detectors else next(iter(detectors), None),
        threshold_as=state.threshold_as if state.threshold_as in kinds else kinds[0],
    )


def threshold_kinds(index: q.MapIndex) -> list[str]:
    """The ways in which a threshold can be given, for the labels that an atlas has."""
    offered = {
        "background_efficiency": index.has_background,
        "efficiency": not index.has_background,
        "signal_efficiency": index.has_signal,
        "score": True,
    }
    return [kind for kind, possible in offered.items() if possible]
