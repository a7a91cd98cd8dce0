"""What every method of `atlas.plot` needs: a view of the store, and charts as HoloViews objects."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from jetlens.measures.arguments import ViewSource, resolve_view
from jetlens.measures.resolved import ResolvedView
from jetlens.plot.chart import Chart
from jetlens.store.columns import find
from jetlens.store.store import Store
from jetlens.view.view import DetectorOptions, Section

if TYPE_CHECKING:
    pass


class PlotsOfStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def _column(self, name: str) -> str:
        return find(name, self._store.columns, self._store.name)

    def _resolve(
        self,
        view: ViewSource,
        settings: Mapping[str, Any],
        section: type[Section] | None = None,
        **options: Any,
    ) -> ResolvedView:
        """The view with its settings changed, and those `options` of one of its sections that are given."""
        resolved = resolve_view(self._store, view, **settings)
        if section is DetectorOptions and settings.get("detectors"):  # they stand in for a saved pair
            options |= {"first": "", "second": ""}
        if section is None:
            return resolved
        given = {name: value for name, value in options.items() if value is not None}
        changed = resolved.view.with_section(resolved.view.section(section).but(**given))
        return ResolvedView(self._store, changed)


def shown(*charts: Chart) -> Any:
    from jetlens.plot import elements

    return elements.layout(charts)
