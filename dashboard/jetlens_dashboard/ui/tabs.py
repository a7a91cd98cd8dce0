"""Pages and Explore panels: how they are declared, found and built when first opened."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

import panel as pn
from panel.viewable import Viewable

from jetlens import Atlas
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui.html import Html, button, element

CONTROLS = ("map", "colours", "detectors", "flat", "threshold", "cells", "filters", "samples")


@dataclass(frozen=True)
class Tab:
    name: str
    title: str
    order: int
    build: Callable[[Session], Viewable]
    tooltip: str
    available: Callable[[Atlas], bool] = lambda atlas: True
    # The parts of the sidebar that a page uses, which may depend on what it shows.
    controls: tuple[str, ...] | Callable[[Atlas, State], tuple[str, ...]] = CONTROLS


def discover(package: ModuleType) -> list[Tab]:
    names = (module.name for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."))
    modules = map(importlib.import_module, names)
    return sorted((module.TAB for module in modules if hasattr(module, "TAB")), key=lambda tab: tab.order)


class Tabs:
    """A menu and a body that follow one field of the state. Only the open tab is drawn."""

    def __init__(self, session: Session, field: str, package: ModuleType, classes: str) -> None:
        self.session, self.field = session, field
        self.tabs = [tab for tab in discover(package) if tab.available(session.atlas)]
        self.menu = Html(label=f"{field}s")
        self.menu.on("open", lambda name: session.update(**{field: name}))
        self._classes = classes
        self._holders: dict[str, pn.Column] = {}
        self.body = pn.Column(sizing_mode="stretch_both", styles={"min-height": "0", "min-width": "0"})
        self._visible = session.visible
        session.watch(self._draw, field)

    def current(self, state: State) -> Tab:
        return next((tab for tab in self.tabs if tab.name == getattr(state, self.field)), self.tabs[0])

    def controls(self, state: State) -> tuple[str, ...]:
        used = self.current(state).controls
        return used(self.session.atlas, state) if callable(used) else used

    def _draw(self, state: State) -> None:
        current = self.current(state)
        entries = (button(t.title, "open", t.name, tooltip=t.tooltip, on=t is current) for t in self.tabs)
        self.menu.show(element("nav", *entries, classes=self._classes))
        for name, holder in self._holders.items():
            holder.visible = name == current.name
        if current.name not in self._holders:
            with self.session.within(lambda now: self._visible(now) and self.current(now) is current):
                content = current.build(self.session)
            styles = {"overflow": "auto", "min-height": "0"}
            self._holders[current.name] = holder = pn.Column(
                content, sizing_mode="stretch_both", styles=styles
            )
            self.body.append(holder)
