"""One browser tab: its state, and the views that are functions of that state."""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlencode

from jetlens import JetlensError
from jetlens import queries as q
from jetlens_dashboard.session import regions
from jetlens_dashboard.session.bridge import Bridge
from jetlens_dashboard.session.catalogue import AtlasDisplay
from jetlens_dashboard.session.frames import Frames
from jetlens_dashboard.session.history import History
from jetlens_dashboard.session.state import Section, State, adapted, inspecting, threshold_kinds

T = TypeVar("T")
Input = str | type[Section] | Callable[[State], object]
Ahead = Callable[[q.ResolvedView], object]
Fit = tuple[q.Flattening, tuple[str, ...]]

# Tornado refuses request headers past 64 kB, and Bokeh repeats the address inside one of them.
MAX_LINK = 24_000
# In an atlas of more jets, a frame's queries run on a thread first, so that they hold up no other session.
LARGE = 2_000_000
_SHOWING_SECONDS = 0.1

log = logging.getLogger("jetlens")


@dataclass
class Watcher:
    draw: Callable[[State], object]
    inputs: tuple[Input, ...]
    visible: Callable[[State], bool]
    ahead: Ahead | None = None
    first: bool = False
    drawn_for: list[object] | None = None

    def changed_inputs(self, state: State, read: Callable[[Input], object]) -> list[object] | None:
        if not self.visible(state):
            return None
        values = list(map(read, self.inputs))
        return None if values == self.drawn_for else values

    def refresh(self, state: State, read: Callable[[Input], object]) -> None:
        values = self.changed_inputs(state, read)
        if values is not None:
            self.drawn_for = values
            self.draw(state)


class Session:
    def __init__(self, display: AtlasDisplay, state: State, owns_page: bool = True) -> None:
        self.display, self.atlas = display, display.atlas
        self.state = adapted(state, display)
        self._resolved = q.ResolvedView(self.atlas.store, self.state)
        self.history = History()
        self.frames = Frames(self.draw, self._draw_first, self._ahead if len(self.atlas) > LARGE else None)
        self.bridge = Bridge(
            {"painted": self.frames.painted, "undo": self.undo, "redo": self.redo, "visit": self._visit}
        )
        self.show_message: Callable[[str], object] = lambda message: None
        self.visible: Callable[[State], bool] = lambda state: True
        self.after_draw: Callable[[], object] = lambda: None
        self.is_outdated = False  # whether the atlas is known to have changed on disk
        self.owns_page = owns_page
        self.lasso_mode = "replace"  # or add, subtract or new
        self._step = 0
        self._watchers: list[Watcher] = []
        self._jobs: dict[object, Callable[[], Any]] = {}
        self._finished: list[Callable[[], object]] = []
        self._inputs: tuple[State, dict[Input, object]] = (self.state, {})
        self._aside: object = None
        self._failures: deque[tuple[State, str]] = deque(maxlen=8)
        self._fit_asked: Fit | None = None
        self._fit_done: Fit | None = None

    @property
    def resolved(self) -> q.ResolvedView:
        """What every table and plot is made from. It never changes, so a thread may work on it."""
        if self._resolved.view is not self.state:
            self._resolved = q.ResolvedView(self.atlas.store, self.state)
        return self._resolved

    @property
    def index(self) -> q.MapIndex:
        return self.resolved.index

    def update(self, section: type[Section] | None = None, /, **changes: object) -> None:
        """Change fields of the state, or of one of its sections. An invalid value changes nothing."""
        if section is None:
            self.edit(lambda state: state.but(**changes))
        else:
            self.edit(lambda state: state.with_section(state.section(section).but(**changes)))

    def choose_detectors(self, **changes: object) -> None:
        """Change `detectors` or `detector`. If another comes onto the map, the working point stays.

        A detector that is left out also leaves the pair that is compared.
        """

        def chosen(state: State) -> State:
            after = adapted(state.but(**changes), self.display)
            pair = after.section(q.DetectorOptions)
            gone = [side for side in ("first", "second") if getattr(pair, side) not in ("", *after.detectors)]
            if gone:
                after = after.with_section(pair.but(**dict.fromkeys(gone, "")))
            if state.threshold_as != "score" or after.detector == state.detector:
                return after
            # A score means nothing to another detector. While none is chosen, its efficiency is kept.
            kind = threshold_kinds(self.index)[0]
            if after.detector is None:
                return after.but(efficiency=self.resolved.efficiency(kind))
            before = state if state.detector else state.but(threshold_as=kind)
            return after.but(score=q.ResolvedView(self.atlas.store, before).threshold(after.detector))

        self.edit(chosen)

    def lasso(self, shape: Callable[[State], q.Shape]) -> None:
        """Apply what was drawn, on the map or on a histogram of two columns."""

        def apply(state: State) -> State:
            after = regions.with_shape(state, shape(state), self.lasso_mode)
            if self.lasso_mode == "new":  # only now, or the lasso after a refusal would replace a region
                self.lasso_mode = "replace"
            return after

        self.edit(apply)

    def inspect(self, row: str | int) -> None:
        """Open a jet in the inspector, and bring it into view on the map."""
        self.edit(lambda _: inspecting(self.resolved, int(row)))

    def edit(self, change: Callable[[State], State]) -> None:
        """Go to `change(state)`, or say why that is not possible."""
        self._failures.clear()
        try:
            self.replace(change(self.state))
        except JetlensError as error:
            self.notify(f"Not changed. {self._explained(error)}")
        self.frames.request()  # even if nothing changed, as a field shows what was typed until then

    def replace(self, state: State) -> None:
        state = adapted(state, self.display)
        is_step = self.history.record(self.state, state)
        self._move_to(state, is_step or (state.page, state.panel) != (self.state.page, self.state.panel))

    def undo(self) -> None:
        self._move_to(self.history.undo(self.state))

    def redo(self) -> None:
        self._move_to(self.history.redo(self.state))

    def _visit(self, link: str) -> None:
        """The browser has gone back or forward, to an address with this view."""
        if not link:
            self.notify("That view was too large for a link. Undo may bring it back.")
            return
        with self._reporting():
            state = adapted(State.from_link(link), self.display).but(dark=self.state.dark)
            self.history.record(self.state, state)
            self._move_to(state, is_step=False)

    def _move_to(self, state: State, is_step: bool = True) -> None:
        """The browser's Back button returns to the view before a step."""
        if state != self.state:
            self.state = state
            self._step += is_step
            self.frames.request()

    def watch(
        self, draw: Callable[[State], object], *inputs: Input, ahead: Ahead | None = None, first: bool = False
    ) -> None:
        """Call `draw(state)` when the tab being built is first shown, and then whenever an input has changed.

        An input is a field's name, a `Section` class, or a function of the state. A view that reads
        scores names "flat" among them, and then waits while flat scores are being fitted.
        `ahead` asks the library what `draw` will, on a thread, so that `draw` finds the answers cached.
        A quick view that is drawn `first` is painted by the browser while the server works on the rest.
        """
        self._watchers.append(Watcher(draw, inputs, self.visible, ahead, first))

    def _read(self, source: Input) -> object:
        """Many views watch the same input, so it is worked out once for each state."""
        if not isinstance(source, str | type):
            return source(self.state)
        if self._inputs[0] is not self.state:
            self._inputs = (self.state, {})
        state, known = self._inputs
        if source not in known:
            known[source] = getattr(state, source) if isinstance(source, str) else state.section(source)
        return known[source]

    def _lacks_flat_scores(self) -> bool:
        flattening = self.index.flattening
        return flattening is not None and self._fit_done != (flattening, self.resolved.detectors)

    def _ahead(self) -> list[Callable[[], object]]:
        resolved, unfitted = self.resolved, self._lacks_flat_scores()
        due = (each for each in self._watchers if not (unfitted and "flat" in each.inputs))
        return [
            partial(each.ahead, resolved)
            for each in due
            if each.ahead and each.changed_inputs(self.state, self._read)
        ]

    @contextmanager
    def within(self, visible: Callable[[State], bool]) -> Iterator[None]:
        """Views that are built in this block are drawn only while `visible(state)`."""
        outer, self.visible = self.visible, visible
        try:
            yield
        finally:
            self.visible = outer

    def compute(self, work: Callable[[], T], show: Callable[[T], object]) -> None:
        """Run slow `work()` on a thread, and `show(result)` in a later frame.

        For each `show` one job runs at a time, and only the newest is shown. So pass the same function
        or method every time, and not a fresh lambda.
        """
        running = self.computing(show)
        self._jobs[show] = work
        if not running:
            self._start(work, show)

    def aside(self, work: Callable[[], T], show: Callable[[T], object]) -> None:
        """Like `compute`, for a hint that is no part of any frame. If it fails, it is not shown."""
        self._aside = work

        def run() -> None:
            with suppress(JetlensError):
                result = work()
                self.frames.soon(lambda: show(result) if self._aside is work else None)

        self._in_background(run)

    def _in_background(self, run: Callable[[], None]) -> None:
        if self.frames.served:
            threading.Thread(target=_giving_way, args=[run], daemon=True).start()
        else:
            run()

    def computing(self, show: Callable[[T], object]) -> bool:
        return show in self._jobs

    def _start(self, work: Callable[[], T], show: Callable[[T], object]) -> None:
        def run() -> None:
            finish: Callable[[], object]
            try:
                finish = partial(show, work())
            except Exception as error:
                finish = partial(self._report, error)
            self.frames.soon(lambda: deliver(finish))

        def deliver(finish: Callable[[], object]) -> None:
            if self._jobs[show] is not work:
                self._start(self._jobs[show], show)
                return
            del self._jobs[show]
            self._finished.append(finish)
            self.frames.request()

        self._in_background(run)

    def notify(self, message: str) -> None:
        """Show one line at the foot of the page for a few seconds."""
        self._finished.append(lambda: self.show_message(message))
        self.frames.request()

    def _draw_first(self) -> None:
        is_large, unfitted = len(self.atlas) > LARGE, self._lacks_flat_scores()
        for watcher in self._watchers:
            is_slow = (is_large and watcher.ahead) or (unfitted and "flat" in watcher.inputs)
            if watcher.first and not is_slow:
                with self._reporting():
                    watcher.refresh(self.state, self._read)

    def open(self) -> None:
        """Build the page. What a large atlas must work out ahead is left to the first frame."""
        self.draw(without_slow=self.frames.served and len(self.atlas) > LARGE)

    def draw(self, without_slow: bool = False) -> None:
        self._show_finished()
        self._fit_flat_scores()
        for watcher in self._watchers:  # grows as tabs are built
            if not (self.is_fitting and "flat" in watcher.inputs) and not (without_slow and watcher.ahead):
                with self._reporting():
                    watcher.refresh(self.state, self._read)
        busy = bool(self._jobs or self._finished) or self.frames.wanted
        query = query_for(self.state) if self.owns_page else ""
        if "view=" in self.bridge.query and "view=" not in query:
            self.notify("This view has grown too large for a link. Save it from the Export tab.")
        self.bridge.param.update(query=query, step=self._step, busy=busy, frame=self.bridge.frame + 1)
        self.after_draw()

    def _show_finished(self) -> None:
        """Building a plot holds up every session, so what is left after a moment waits for the next frame."""
        deadline = time.monotonic() + _SHOWING_SECONDS
        for _ in range(len(self._finished)):
            if self.frames.served and time.monotonic() > deadline:
                self.frames.request()
                return
            with self._reporting():
                self._finished.pop(0)()

    @property
    def is_fitting(self) -> bool:
        """Whether the flat scores of the chosen detectors are yet to come."""
        return self._fit_asked != self._fit_done

    def _fit_flat_scores(self) -> None:
        """A fit takes seconds. Left to the first view that needs it, it would hold up every session."""
        resolved = self.resolved
        flattening = resolved.index.flattening
        fit = (flattening, resolved.detectors) if flattening else None
        if fit == self._fit_asked:
            return
        self._fit_asked = fit
        if fit is None:
            self._fit_done = None
        else:
            self.compute(lambda: (fit, resolved.why_not_flat(resolved.detectors)), self._fitted)

    def _fitted(self, result: tuple[Fit, str]) -> None:
        if result[0] == self._fit_asked:
            self._fit_done = result[0]

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """One view's failure leaves the others working."""
        try:
            yield
        except Exception as error:
            # Saying so takes a frame, in which the same may fail again.
            failure = (self.state, repr(error))
            if failure not in self._failures or not self.frames.served:
                self._failures.append(failure)
                self._report(error)

    def _explained(self, error: JetlensError) -> str:
        """The library's messages name files, which mean nothing to a browser on another machine."""
        if isinstance(error, q.ChangedAtlasError):
            self.is_outdated = True
            return "The atlas has changed on disk. Parts of this page stay as they are until you reload it."
        return str(error).replace(str(self.atlas.path), self.display.name)

    def _report(self, error: Exception) -> None:
        if isinstance(error, JetlensError):
            self.notify(self._explained(error))
        elif self.frames.served:
            log.error("A view failed", exc_info=error)
            self.notify("Part of this page could not be drawn. The server's log has the details.")
        else:
            raise error


def _giving_way(run: Callable[[], None]) -> None:
    """Slow work leaves the processor to everyone's frames. Only on Linux is a priority the thread's own."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(10)
    run()


def query_for(state: State) -> str:
    link = state.to_link()
    return urlencode({"atlas": state.atlas} | ({"view": link} if len(link) <= MAX_LINK else {}))
