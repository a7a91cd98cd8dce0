"""Indexing atlases while the server already answers, and the page that says how far that has got."""

import logging
import math
import threading
import time
from contextlib import suppress

import panel as pn

from jetlens import queries as q
from jetlens.errors import JetlensError
from jetlens.index.cache import Cache
from jetlens.measures.precomputation import load_first_answers
from jetlens.plot import maps, palette
from jetlens_dashboard.server.catalogue import AtlasDisplay
from jetlens_dashboard.session.bridge import Bridge
from jetlens_dashboard.session.frames import Frames
from jetlens_dashboard.session.state import initial
from jetlens_dashboard.ui import html, shell

REFRESH_SECONDS = 0.4
PATIENCE_SECONDS = 3


class Preparation:
    """One atlas's index and the answers of its first page, worked out on a thread."""

    def __init__(self, display: AtlasDisplay) -> None:
        self.display, self.atlas = display, display.atlas
        self.steps = (0, 1)
        self.problem = ""
        self.done = threading.Event()
        self._patient_until = time.monotonic() + PATIENCE_SECONDS
        threading.Thread(target=self._run, daemon=True).start()

    def is_done_soon(self) -> bool:
        """An index that is there already opens in a moment, which is not worth a page of its own."""
        return self.done.wait(max(self._patient_until - time.monotonic(), 0))

    def _run(self) -> None:
        try:
            q.precompute(self.atlas.store, lambda done, total: setattr(self, "steps", (done, total + 1)))
            first = q.ResolvedView(self.atlas.store, initial(self.display))
            with suppress(JetlensError):  # a page that meets the same error shows it
                load_first_answers(first)
                maps.jets(first, maps.viewport(first, (64, 64)), palette.LIGHT)
        except JetlensError as error:
            self.problem = str(error).replace(str(self.atlas.path), self.atlas.name)
        except Exception:
            logging.getLogger("jetlens").exception("Indexing %s failed", self.atlas.path)
            self.problem = "The atlas could not be indexed. The server's log has the details."
        finally:
            self.done.set()


def preparation_of(display: AtlasDisplay) -> Preparation:
    """It starts when it is first asked for."""
    return display.atlas.store.cache.setdefault("preparations", Cache(math.inf)).get(
        None, lambda: Preparation(display)
    )


def notice_page(*content: str, preparation: Preparation | None = None) -> pn.Column:
    """A page of a few words. With a `preparation`, it shows its progress and then opens the atlas."""
    block = html.Html(label="message", margin=40)

    def draw() -> None:
        progress = []
        if preparation:
            done, total = preparation.steps
            bar = html.element("progress", value=done, max=total, style="width:100%")
            progress = [
                bar,
                html.note(f"Step {min(done + 1, total)} of {total}. Later starts only check the index."),
            ]
        block.show(html.element("div", html.element("p", *content), *progress, classes="prose"))
        is_ready = preparation is not None and preparation.done.is_set()
        bridge.param.update(frame=bridge.frame + 1, busy=preparation is not None, reload=is_ready)

    def check() -> None:
        if not bridge.reload:
            frames.request()

    frames = Frames(draw)
    bridge = Bridge({"painted": frames.painted})
    draw()
    if preparation:
        frames.every(REFRESH_SECONDS, check)
    return shell.frame(block, bridge)
