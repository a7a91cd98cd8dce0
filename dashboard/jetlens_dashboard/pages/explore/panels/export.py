"""Taking things away: the selection, the curves, figures, the view, and the Python that selects again."""

import re
import tempfile
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from jetlens import JetlensError
from jetlens import queries as q
from jetlens.plot import curves, histograms, maps, planes
from jetlens.plot.chart import Chart
from jetlens_dashboard.pages.explore.panels import lund, plane
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.snippet import python_for_view
from jetlens_dashboard.session.state import State, adapted
from jetlens_dashboard.ui import html
from jetlens_dashboard.ui.tabs import Tab

TABLES = {"parquet": "Parquet", "csv": "CSV", "root": "ROOT"}
FIGURES = {"pdf": "PDF", "svg": "SVG", "png": "PNG"}
FILES = {
    "selection": ("Selection", TABLES),
    "curves": ("Points of the curves", TABLES),
    "map": ("Figure of the map", FIGURES),
    "roc": ("Figure of the curves", FIGURES),
    "histograms": ("Figure of the histograms", FIGURES),
    "plane": ("Figure of the 2D histogram", FIGURES),
    "lund": ("Figure of the Lund planes", FIGURES),
}
FLAT_SCORES = "The selection holds each score twice: flat as flat_score_NAME, and as stored as score_NAME."
# A download is held in the memory of both the server and the browser.
MAX_VALUES = 50_000_000


def content(resolved: q.ResolvedView, what: str, suffix: str) -> bytes:
    """One of the FILES of a view. They are slow, so make them on a thread."""
    if suffix in FIGURES:
        from jetlens.plot import export

        drawn = charts(resolved, what)
        return export.content(drawn, suffix, columns=2 if len(drawn) == 4 else 3)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"table.{suffix}")
        if what == "selection":
            _refuse_too_many(resolved)
            q.write_selection(resolved, path)
        else:
            q.export_table(path, [q.curves_download(resolved)], q.provenance(resolved))
        return path.read_bytes()


def charts(resolved: q.ResolvedView, what: str) -> list[Chart]:
    """What the screen shows, in the light theme."""
    if what == "map":
        return [maps.map_chart(resolved)]
    if what == "roc":
        q.need_curves(resolved)
        return curves.all_charts(resolved)
    if what == "plane":
        return [planes.plane_chart(resolved, *planes.plane_columns(resolved))]
    if what == "lund":
        return planes.lund_charts(resolved)
    columns = resolved.histogram_columns
    if not columns:
        raise JetlensError("There are no histograms. Add one in the Histograms tab.")
    return [histograms.histogram_chart(resolved, column) for column in columns]


def _refuse_too_many(resolved: q.ResolvedView) -> None:
    selected = q.counts(resolved.index, resolved.selection).selected
    most = MAX_VALUES // len(resolved.store.columns)
    if selected > most:
        raise JetlensError(
            f"A download holds up to {most:,} rows, not {selected:,}. Copy the Python instead."
        )


class Export:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.stem = re.sub(r"[^\w.-]+", "_", session.display.name)
        self.block = block = html.Html(label="export", margin=(8, 0))
        # Each file is a job of its own, so that one need not wait for another.
        names = (f"{what}.{suffix}" for what, (_, formats) in FILES.items() for suffix in formats)
        self._deliveries = {name: partial(self._deliver, name) for name in names}
        block.on("file", self._start)
        block.on("save", lambda _: session.bridge.download(f"{self.stem}-view.json", session.state.to_json()))
        block.on("load", lambda text: session.edit(lambda state: self._loaded(state, text)))
        block.on("copy", self._copy)
        session.watch(self._draw, "selection", "region", "flat", self._is_busy)

    def _start(self, name: str) -> None:
        what, _, suffix = name.partition(".")
        if what not in FILES or suffix not in FILES[what][1]:
            return
        resolved, deliver = self.session.resolved, self._deliveries[name]
        if not self.session.computing(deliver):  # a double click asks for one file
            self.session.compute(lambda: content(resolved, what, suffix), deliver)
            self.session.frames.request()

    def _deliver(self, name: str, file: bytes) -> None:
        self.session.bridge.download(f"{self.stem}-{name}", file)

    def _is_busy(self, _: State) -> bool:
        return any(map(self.session.computing, self._deliveries.values()))

    def _loaded(self, present: State, text: str) -> State:
        saved = State.from_json(text.encode(errors="replace"))
        state = adapted(saved, self.session.display)
        if state != saved:
            self.session.notify(
                f"This view was saved for {saved.atlas[:80]}. What does not fit here is left out."
            )
        return state.but(dark=present.dark)

    def _copy(self, _: str) -> None:
        self.session.bridge.copy(python_for_view(self.session.atlas, self.session.resolved))
        self.session.notify("The Python is on the clipboard, if the browser allows it.")

    def _draw(self, state: State) -> None:
        session, lines = self.session, []
        has_curves = session.atlas.detectors and session.index.has_signal and session.index.has_background
        possible = {"curves": has_curves, "roc": has_curves}
        possible |= {tab.name: tab.available(session.atlas) for tab in (plane.TAB, lund.TAB)}
        for what, (title, formats) in FILES.items():
            if not possible.get(what, True):
                continue
            if what == "selection":
                title += f": {session.resolved.describe()}"
            buttons = (
                html.button(name, "file", f"{what}.{suffix}", tooltip=f"Download as {name}")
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
            html.note(FLAT_SCORES) if state.flat else "",
            html.note("Preparing the download\N{HORIZONTAL ELLIPSIS}") if self._is_busy(state) else "",
            html.element("pre", python_for_view(session.atlas, session.resolved)),
        )


def _line(title: str, buttons: Iterable[str]) -> str:
    text = html.element("span", title, classes="clip", title=title)
    return html.element("div", text, html.element("span", *buttons, classes="group even"), classes="setting")


TAB = Tab(
    "export", "Export", 60, lambda session: Export(session).block, "Download data, figures and the view"
)
