"""Indexing atlases while the server already answers, and the page that says how far that has got."""

import logging
import threading

import panel as pn

from jetlens import query as q
from jetlens.atlas import Atlas
from jetlens.errors import JetlensError
from jetlens_dashboard import html, shell
from jetlens_dashboard.bridge import Bridge
from jetlens_dashboard.frames import Frames

REFRESH_SECONDS = 0.4


class Preparation:
    """One atlas's index, built on a thread from the first time that it is asked for."""

    def __init__(self, atlas: Atlas) -> None:
        self.atlas = atlas
        self.steps = (0, 1)
        self.problem = ""
        self._started, self._done = threading.Lock(), threading.Event()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether it has ended within this time."""
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._run, daemon=True).start()
        return self._done.wait(seconds)

    def _run(self) -> None:
        try:
            q.precompute(self.atlas, lambda *steps: setattr(self, "steps", steps))
        except JetlensError as error:
            self.problem = str(error).replace(str(self.atlas.path), self.atlas.name)
        except Exception:
            logging.getLogger("jetlens").exception("Indexing %s failed", self.atlas.path)
            self.problem = "The atlas could not be indexed. The server's log has the details."
        finally:
            self._done.set()


def notice_page(*content: str, preparation: Preparation | None = None) -> pn.Column:
    """A page of a few words. With a `preparation`, it shows its progress and then opens the atlas."""
    block = html.Html(label="message", margin=40)

    def draw() -> None:
        progress = []
        if preparation:
            done, total = preparation.steps
            bar = html.element("progress", value=done, max=total, style="width:100%")
            progress = [bar, html.note(f"Step {min(done + 1, total)} of {total}. This is done only once.")]
        block.show(html.element("div", html.element("p", *content), *progress, classes="prose"))
        bridge.param.update(frame=bridge.frame + 1, busy=preparation is not None)

    def check() -> None:
        if preparation and preparation.wait(0):
            bridge.reload()
        else:
            frames.request()

    frames = Frames(draw)
    bridge = Bridge({"painted": frames.painted})
    draw()
    if preparation:
        frames.every(REFRESH_SECONDS, check)
    return shell.frame(block, bridge)
