"""Taking things away: the selection, the curves, figures, the view, and the Python that selects again."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from jetlens import query as q
from jetlens.errors import JetlensError
from jetlens.io.export import export_table
from jetlens.plot import curves, histograms, maps
from jetlens.plot.chart import Chart
from jetlens_dashboard import html
from jetlens_dashboard.session import Session
from jetlens_dashboard.snippet import python_for_view
from jetlens_dashboard.state import State, adapted
from jetlens_dashboard.tabs import Tab

TABLES = {"parquet": "Parquet", "csv": "CSV", "root": "ROOT"}
FIGURES = {"pdf": "PDF", "svg": "SVG", "png": "PNG"}
FILES = {
    "selection": ("Selection", TABLES),
    "curves": ("Points of the curves", TABLES),
    "map": ("Figure of the map", FIGURES),
    "roc": ("Figure of the curves", FIGURES),
    "histograms": ("Figure of the histograms", FIGURES),
}
RAW_SCORES = "The selection holds its scores as stored. `jetlens decorrelate` adds flat ones to the atlas."
# A download is held in the memory of both the server and the browser.
MAX_VALUES = 50_000_000


class Files:
    """The files of one view, as it was when this was made. They are slow, so make them on a thread."""

    def __init__(self, session: Session) -> None:
        self.display, self.state, self.index = session.display, session.state, session.index
        self.resolved = session.resolved
        self.provenance = {"selection": self.state.selection.to_dict(), "view": self.state.to_dict()}

    def make(self, what: str, suffix: str) -> bytes:
        if suffix in FIGURES:
            from jetlens.plot import export

            charts = self.charts(what)
            return export.content(charts, suffix, columns=2 if len(charts) == 4 else 3)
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
        self._need_curves()
        drawn = {"all": state.scope} | ({"selection": state.selection} if state.selection.is_region else {})
        tables = [
            q.curves_table(self.index, state.detectors, selection, state.cells).assign(jets=name)
            for name, selection in drawn.items()
        ]
        export_table(path, [pd.concat(tables, ignore_index=True)], self.provenance, False)

    def _need_curves(self) -> None:
        if not self.state.detectors:
            raise JetlensError("There are no curves. Choose a detector in the sidebar.")
        if reason := q.roc(self.index, self.state.detectors[0], self.state.scope).reason:
            raise JetlensError(f"There are no curves. {reason}")

    def charts(self, what: str) -> list[Chart]:
        """What the screen shows, in the light theme."""
        if what == "map":
            return [maps.map_chart(self.resolved)]
        if what == "roc":
            self._need_curves()
            return curves.all_charts(self.resolved)
        if not (columns := self.resolved.histogram_columns):
            raise JetlensError("There are no histograms. Add one in the Histograms tab.")
        return [histograms.histogram_chart(self.resolved, column) for column in columns]


class Export:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.stem = re.sub(r"[^\w.-]+", "_", session.display.name)
        self.block = block = html.Html(label="export", margin=(8, 0))
        block.on("file", self._start)
        block.on("save", lambda _: session.bridge.download(f"{self.stem}-view.json", session.state.to_json()))
        block.on("load", lambda text: session.edit(lambda state: self._loaded(state, text)))
        block.on("copy", self._copy)
        session.watch(self._draw, "selection", "flat", lambda _: session.computing(self._deliver))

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
        self.session.bridge.copy(python_for_view(self.session.atlas, self.session.state))
        self.session.notify("The Python is on the clipboard, if the browser allows it.")

    def _draw(self, state: State) -> None:
        session, lines = self.session, []
        labelled = session.index.has_signal and session.index.has_background
        busy = "idle" if session.computing(self._deliver) else ""
        for what, (title, formats) in FILES.items():
            if what in ("curves", "roc") and not (session.atlas.detectors and labelled):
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
            html.note(RAW_SCORES) if state.flat else "",
            html.note("Preparing the download\N{HORIZONTAL ELLIPSIS}") if busy else "",
            html.element("pre", python_for_view(session.atlas, state)),
        )


def _line(title: str, buttons: Iterable[str]) -> str:
    return html.element("div", title, html.element("span", *buttons, classes="group even"), classes="setting")


TAB = Tab(
    "export", "Export", 60, lambda session: Export(session).block, "Download data, figures and the view"
)
