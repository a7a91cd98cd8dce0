"""From what a user gives, a view, a file, a link or settings by name, to a view that fits the atlas."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from jetlens.errors import JetlensError
from jetlens.index.flat_scores import flat_name, jet_masses
from jetlens.index.map_index import map_index, map_name
from jetlens.kinds.groups import ALL
from jetlens.measures.resolved import MAX_LISTED, ResolvedView
from jetlens.store.columns import SCORE_PREFIX, find
from jetlens.store.store import Store
from jetlens.view.filters import AnyFilter, Filter, default_filters, with_jet
from jetlens.view.keywords import Names
from jetlens.view.selection import Shape
from jetlens.view.view import MAX_REGIONS, DetectorOptions, DifferenceOptions, View

ViewSource = View | str | PathLike[str] | None

_WORKING_POINTS = ("background_efficiency", "signal_efficiency", "efficiency", "threshold")


def default_view(store: Store, embedding: str | None = None) -> View:
    """Every detector at 10% of the background, or of all jets if none is labelled as background."""
    index = map_index(store, embedding)
    return View(
        atlas=store.name,
        embedding=index.embedding,
        colour_by="sample" if len(store.samples) > 1 else "density",
        filters=default_filters(store),
        detectors=store.detectors,
        only_chosen=len(store.detectors) > MAX_LISTED,
        threshold_as="background_efficiency" if index.has_background else "efficiency",
    )


def resolve_view(store: Store, view: ViewSource = None, **settings: Any) -> ResolvedView:
    """Apply a view, a saved file or a link to an atlas, changed by the settings that `ViewSettings` lists.

    A name that the atlas lacks is refused. Leaving it out would give numbers for other jets.
    """
    if view is None:
        view = default_view(store, settings.get("embedding"))
    elif isinstance(view, str | PathLike):
        view = View.open(view)
    elif not isinstance(view, View):
        raise JetlensError(
            f"The first argument is a view, a saved view's file or a link, not {type(view).__name__}. "
            "Give other settings by name, as in background_efficiency=0.1."
        )
    given = {
        name: value for name, value in settings.items() if value is not None or name in ("region", "kind")
    }
    kind = given.pop("kind") if isinstance(given.get("kind"), str) else None
    resolved = ResolvedView(store, _spelt_for(store, _changed(store, view, given)))
    if resolved.view.kinds and resolved.kinds.reason:
        raise JetlensError(resolved.kinds.reason)
    kind = resolved.view.kind if kind is None else kind
    if kind is not None:
        resolved = ResolvedView(store, resolved.view.but(kind=resolved.kinds.number(kind)))
    reason = why_no_group(resolved) or resolved.why_not_flat(resolved.detectors[:1])
    if reason:
        raise JetlensError(reason)
    return resolved


def why_no_group(resolved: ResolvedView) -> str:
    """Why the atlas lacks the view's own groups of samples or the chosen one, or "" if it has them."""
    try:
        groups = resolved.groups
    except JetlensError as error:
        return str(error)
    if resolved.view.group in (None, ALL, *groups):
        return ""
    return f"There is no group {resolved.view.group!r} of signal samples. Choose from: {', '.join(groups)}."


def _changed(store: Store, view: View, settings: dict[str, Any]) -> View:
    """Turn the settings that users type into the view's own fields. Any field may be set by name too."""
    points, filtering, selecting = (
        {name: settings.pop(name) for name in names if name in settings}
        for names in (
            _WORKING_POINTS,
            ("without", "where", "signal_where", "jet"),
            ("polygon", "plane", "region", "against"),
        )
    )
    unknown = settings.keys() - View.model_fields.keys()
    if unknown:
        raise JetlensError(f"There is no setting {min(unknown)!r}. The help of Atlas.view lists them.")
    if len(points) > 1:
        raise JetlensError("Give the working point once: as one of the efficiencies, or as a threshold.")
    fields: dict[str, Any] = {}
    for kind, value in points.items():
        kind, field = ("score", "score") if kind == "threshold" else (kind, "efficiency")
        fields |= {"threshold_as": kind, field: value}
    if "detectors" in settings:
        settings["detectors"] = _names(settings["detectors"])
        fields["only_chosen"] = True
        # A score that stays the working point still belongs to the detector that it was set for.
        if view.detector not in settings["detectors"] and (points or view.threshold_as != "score"):
            fields["detector"] = None
    if "flat" in settings:
        settings["flat"] = _flat_columns(store, settings["flat"])
    if "groups" in settings:
        settings["groups"], fields["group"] = _groups(settings["groups"]), None
    if "kinds" in settings:
        settings["kinds"] = _columns(store, settings["kinds"])
    if any(settings.get(name, getattr(view, name)) != getattr(view, name) for name in ("kinds", "kind_bins")):
        fields["kind"] = None
    if "embedding" in settings and map_name(store, settings["embedding"]) != view.embedding:
        fields |= {"window": None, "centre": None, "extent": None}
    return _selected(store, _filtered(store, view.but(**fields | settings), **filtering), selecting)


def _filtered(
    store: Store,
    view: View,
    without: Names = (),
    where: Names = (),
    signal_where: Names = (),
    jet: str | None = None,
) -> View:
    usual, typed = default_filters(store), [typed_filter(store, view, text) for text in _names(where)]
    typed += [replace(typed_filter(store, view, text), signal_only=True) for text in _names(signal_where)]
    # A filter that the atlas starts with gives way to one of the user's own on the same column.
    columns = {column for each in typed if not each.signal_only for column in each.columns}
    filters = tuple(each for each in view.filters if not (each in usual and each.columns[0] in columns))
    if jet is not None:
        chosen = with_jet(filters, jet)
        filters = chosen if usual else filters  # where events have one jet, there is nothing to choose
    added = [part for each in typed for part in each.split()]
    return view.but(filters=[*filters, *added], hidden_samples=[*view.hidden_samples, *_names(without)])


def typed_filter(store: Store, view: View, text: str) -> AnyFilter:
    """In a view of flat scores, a score also goes by the name that its flat values are shown under."""
    scores = (SCORE_PREFIX + name for name in store.detectors if view.flat)
    stored = {flat_name(store, name): name for name in scores}
    return Filter.parse(text).renamed(lambda name: stored.get(name, name)).spelt_for(store)


def _selected(store: Store, view: View, settings: dict[str, Any]) -> View:
    if "polygon" in settings:
        shape = Shape.drawn(map_index(store, view.embedding).embedding, settings["polygon"])
        if "plane" in settings:
            plane = _columns(store, settings["plane"])
            if len(plane) != 2:
                raise JetlensError("Give the plane as two columns, such as ('mass', 'tau21').")
            shape = Shape.in_plane(*plane, settings["polygon"])
        view = with_region(view, [shape], "Polygon")
    elif "plane" in settings:
        raise JetlensError("A plane says where a polygon lies. Give the polygon too.")
    names = [region.name for region in view.regions]
    if "region" in settings:
        name = settings["region"]
        view = view.but(active=None if name is None else names.index(find(name, names, "The view", "region")))
    options = view.section(DetectorOptions)
    if settings.keys() & {"polygon", "region"} and options.whole_map:
        view = view.with_section(options.but(whole_map=False))
    if "against" in settings:
        others = [name for place, name in enumerate(names) if place != view.active]
        name = settings["against"] and find(settings["against"], others, "The view", "other region")
        view = view.with_section(DifferenceOptions(against=name))
    return view


def with_region(view: View, shapes: Iterable[Shape], name: str | None = None) -> View:
    """Add a region and select it. A region that has this name already is replaced."""
    kept = [region for region in view.regions if region.name != name]
    if len(kept) == MAX_REGIONS:
        raise JetlensError(f"There is room for {MAX_REGIONS} regions. Delete one first.")
    taken = {region.name for region in kept}
    free = min({f"Region {n}" for n in range(1, MAX_REGIONS + 1)} - taken)
    colour = min(set(range(MAX_REGIONS)) - {region.colour for region in kept})
    region = {"name": name or free, "shapes": tuple(shapes), "colour": colour}
    return view.but(regions=[*kept, region], active=len(kept))


def _names(given: Names) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise JetlensError(
            "Give detectors, samples and cuts as text, as in where='mass > 100'. To select by a mask, add it "
            "as a column with add_columns, and cut on that."
        )
    return list(map(str, names))


def _groups(given: Mapping[str, Names]) -> dict[str, list[str]]:
    if not isinstance(given, Mapping):
        raise JetlensError("Give groups as a dictionary of names and samples, such as {'tops': ['3p*']}.")
    return {str(name): _names(samples) for name, samples in given.items()}


def _columns(store: Store, given: Names) -> tuple[str, ...]:
    """Several columns may be given as one text, such as "mass,pt"."""
    if isinstance(given, str) and given not in store.columns:
        return tuple(filter(None, map(str.strip, given.split(","))))
    return tuple(_names(given))


def _flat_columns(store: Store, given: Names | bool) -> tuple[str, ...]:
    if not isinstance(given, bool):
        return _columns(store, given)
    if given and not jet_masses(store):
        raise JetlensError(f"{store.name} has no jet mass. Name the columns to make the scores flat in.")
    return jet_masses(store) if given else ()


def _spelt_for(store: Store, view: View) -> View:
    """The view with every name spelt as the atlas spells it."""

    def detector(name: str) -> str:
        return find(name, store.detectors, store.name, "detector")

    def sample(name: str) -> str:
        return find(name, store.samples, store.name, "sample")

    def column(name: str) -> str:
        return find(name, store.columns, store.name)

    for region in view.regions:
        for shape in region.shapes:
            if not shape.columns:
                map_name(store, shape.embedding)
    if view.active is not None and view.region is None:
        raise JetlensError(f"This view selects region {view.active + 1}, but it has {len(view.regions)}.")
    return view.but(
        embedding=map_index(store, view.embedding).embedding,
        hidden_samples=sorted(set(map(sample, view.hidden_samples))),
        filters=tuple(dict.fromkeys(each.spelt_for(store) for each in view.filters)),
        brushes=[brush.renamed(column) for brush in view.brushes],
        regions=[each.but(shapes=[shape.renamed(column) for shape in each.shapes]) for each in view.regions],
        detectors=tuple(dict.fromkeys(map(detector, view.detectors))),
        detector=view.detector and detector(view.detector),
        sculpting=view.sculpting and column(view.sculpting),
        flat=tuple(dict.fromkeys(map(column, view.flat))),
        kinds=tuple(dict.fromkeys(map(column, view.kinds))),
    )
