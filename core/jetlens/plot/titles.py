"""What axes and jets are called on a plot."""

from jetlens.embedding.geometry import Poincare
from jetlens.index.map_index import MapIndex
from jetlens.jets.observables import LABELS
from jetlens.measures.resolved import ResolvedView
from jetlens.plot.chart import LONGEST_NAME, short, short_names
from jetlens.store.columns import DISTORTION_PREFIX, SCORE_PREFIX
from jetlens.store.store import Store
from jetlens.view.selection import Selection
from jetlens.view.settings import exact as exact


def holds_images(store: Store) -> bool:
    return store.manifest.kind == "images"


def noun(store: Store) -> str:
    return "images" if holds_images(store) else "jets"


def label(store: Store, name: str, longest: int = LONGEST_NAME) -> str:
    """The name of a detector, sample or column, cut short so that no other of those reads the same."""
    if len(name) <= longest:
        return name
    peers = next(
        (names for names in (store.detectors, store.samples, store.columns) if name in names), [name]
    )
    return short_names(tuple(peers), longest)[name]


def axis_title(store: Store, column: str) -> str:
    """A column's name for people, with its unit."""
    if column.startswith(SCORE_PREFIX):
        return f"{label(store, column.removeprefix(SCORE_PREFIX))} score"
    embedding = column.removeprefix(DISTORTION_PREFIX)
    if embedding != column and embedding in store.embeddings:
        return f"Local distortion, {embedding}"
    return LABELS.get(column, label(store, column))


def value_title(index: MapIndex, column: str) -> str:
    """The title of a column as the index reads it, which says so if a score was made flat."""
    is_flat = index.flattening and column.startswith(SCORE_PREFIX)
    return axis_title(index.store, column) + (", flat" if is_flat else "")


def map_axes(index: MapIndex, centre: tuple[float, float] | None = None) -> tuple[str, str]:
    """Coordinates that came without a model have no known unit. A `centre` moves the stored ones."""
    unit = ""
    if isinstance(index.geometry, Poincare):
        unit = f", recentred on ({centre[0]:.3g}, {centre[1]:.3g})" if centre else ""
        unit += " [disk radius]"
    elif index.store.embeddings[index.embedding].model:
        unit = " [pixels]" if holds_images(index.store) else " [EMD]"
    return f"{short(index.embedding)} x{unit}", f"{short(index.embedding)} y{unit}"


def covered_jets(resolved: ResolvedView, selection: Selection | None = None) -> str:
    """The atlas and the jets of it that a plot is of, by default the selected ones."""
    return f"{short(resolved.store.name)}: {resolved.describe(selection)}"


def selection_name(resolved: ResolvedView) -> str:
    return resolved.view.region.name if resolved.view.region else "the selection"
