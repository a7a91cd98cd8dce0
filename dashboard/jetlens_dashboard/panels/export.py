"""Taking things away: the selection, the curves, figures, the view, and the Python that selects again."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from jetlens import query as q
from jetlens.errors import JetlensError
from jetlens.io.export import export_table
from jetlens_dashboard import palette
from jetlens_dashboard.panels.histograms import HistogramOptions, chosen_columns, passing
from jetlens_dashboard.session import Session
from jetlens_dashboard.snippet import python_for
from jetlens_dashboard.state import WHOLE_DISK, State, adapted
from jetlens_dashboard.tabs import Tab
from jetlens_dashboard.widgets import html

TABLES = {"parquet": "Parquet", "csv": "CSV", "root": "ROOT"}
FIGURES = {"pdf": "PDF", "svg": "SVG", "png": "PNG"}
FILES = {
    "selection": ("Selection", TABLES),
    "curves": ("Points of the curves", TABLES),
    "map": ("Figure of the map", FIGURES),
    "roc": ("Figure of the curves", FIGURES),
    "histograms": ("Figure of the histograms", FIGURES),
}
# A download is held in the memory of both the server and the browser.
MAX_VALUES = 50_000_000
MAP_PIXELS = 360


class Files:
    """The files of one view, as it was when this was made. They are slow, so make them on a thread."""

    def __init__(self, session: Session) -> None:
        self.display, self.state, self.index = session.display, session.state, session.index
        self.cuts = {detector: session.resolved.cut(detector) for detector in self.state.detectors}
        self.provenance = {"selection": self.state.selection.to_dict(), "view": self.state.to_dict()}

    def make(self, what: str, suffix: str) -> bytes:
        if suffix in FIGURES:
            return self._figure(what, suffix)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"table.{suffix}")
            (self._selection if what == "selection" else self._curves)(path)
            return path.read_bytes()

    def _selection(self, path: Path) -> None:
        atlas, selection = self.display.atlas, self.state.selection
        selected, most = q.counts(self.index, selection).selected, MAX_VALUES // len(atlas.columns)
        if selected > most:
            raise JetlensError(
                f"A download holds up to {most:,} rows, not {selected:,}. Copy the Python instead."
            )
        atlas.export(path, q.rows(self.index, selection), self.provenance)

    def _curves(self, path: Path) -> None:
        state = self.state
        if not state.detectors:
            raise JetlensError("There are no curves. Choose a detector in the sidebar.")
        drawn = {"all": state.scope} | ({"selection": state.selection} if state.selection.is_region else {})
        tables = [
            q.curves_table(self.index, state.detectors, selection, state.cells).assign(jets=name)
            for name, selection in drawn.items()
        ]
        export_table(path, [pd.concat(tables, ignore_index=True)], self.provenance, False)

    def _figure(self, what: str, suffix: str) -> bytes:
        from jetlens import plot as figures

        state, index, display = self.state, self.index, self.display
        if what == "map":
            detector = state.detector if "cells" in state.layers else None
            figure = figures.map_figure(
                index,
                state.selection,
                detector,
                state.cut,
                state.cells,
                colours=display.sample_colours,
                viewport=_in_view(state),
            )
        elif what == "roc":
            figure = figures.curves_figure(
                index,
                state.detectors,
                self.cuts,
                state.selection,
                state.cells,
                colours=display.detector_colours,
            )
        else:
            options, region = state.section(HistogramOptions), state.region
            figure = figures.histograms_figure(
                index,
                chosen_columns(state, display),
                state.selection,
                passing(state),
                unit_area=options.unit_area,
                log=options.log,
                name=region.name if region else "Selection",
                colour=palette.REGIONS[region.colour if region else 0],
            )
        return figures.render(figure, suffix)


def _in_view(state: State) -> q.Viewport | None:
    """A square around what is on screen, or None for the whole map."""
    if (window := state.window or (WHOLE_DISK if state.centre else None)) is None:
        return None
    x, y, half = window.x, window.y, max(window.width, window.height) / 2
    return q.Viewport(x - half, x + half, y - half, y + half, MAP_PIXELS, MAP_PIXELS, state.centre)


class Export:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.stem = re.sub(r"[^\w.-]+", "_", session.display.name)
        self.block = block = html.Html(label="export", margin=(8, 0))
        block.on("file", self._start)
        block.on("save", lambda _: session.bridge.download(f"{self.stem}-view.json", session.state.to_json()))
        block.on("load", lambda text: session.edit(lambda state: self._loaded(state, text)))
        block.on("copy", self._copy)
        session.watch(self._draw, "selection", lambda _: session.computing(self._deliver))

    def _start(self, name: str) -> None:
        what, _, suffix = name.partition(".")
        if what in FILES and suffix in FILES[what][1] and not self.session.computing(self._deliver):
            files = Files(self.session)
            self.session.compute(lambda: (f"{self.stem}-{name}", files.make(what, suffix)), self._deliver)
            self.session.frames.request()

    def _deliver(self, file: tuple[str, bytes]) -> None:
        self.session.bridge.download(*file)

    def _loaded(self, present: State, text: str) -> State:
        saved = State.from_json(text.encode(errors="replace"))
        state = adapted(saved, self.session.display)
        if state != saved:
            self.session.notify(
                f"This view was saved for {saved.atlas[:80]}. What does not fit here is left out."
            )
        return state.but(dark=present.dark)

    def _copy(self, _: str) -> None:
        self.session.bridge.copy(python_for(self.session.atlas, self.session.state.selection))
        self.session.notify("The Python is on the clipboard, if the browser allows it.")

    def _draw(self, state: State) -> None:
        session, lines = self.session, []
        busy = "idle" if session.computing(self._deliver) else ""
        for what, (title, formats) in FILES.items():
            if what in ("curves", "roc") and not session.atlas.detectors:
                continue
            if what == "selection":
                title += f": {q.counts(session.index, state.selection).selected:,} {session.display.noun}"
            buttons = (
                html.button(name, "file", f"{what}.{suffix}", tooltip=f"Download as {name}", classes=busy)
                for suffix, name in formats.items()
            )
            lines.append(_line(title, buttons))
        save = html.button("Save", "save", tooltip="Download the whole view as a small file")
        load = html.upload("Open", "load", tooltip="Open a saved view")
        copy = html.button("Copy", "copy", tooltip="Copy the code below")
        self.block.show(
            *lines,
            _line("This view", [save, load]),
            _line("Python that makes the selection", [copy]),
            html.note("Preparing the download\N{HORIZONTAL ELLIPSIS}") if busy else "",
            html.element("pre", python_for(session.atlas, state.selection)),
        )


def _line(title: str, buttons: Iterable[str]) -> str:
    return html.element("div", title, html.element("span", *buttons, classes="group even"), classes="setting")


TAB = Tab(
    "export", "Export", 60, lambda session: Export(session).block, "Download data, figures and the view"
)
