"""A few words for the user: on a page of their own, or for a moment at the foot of any page."""

import panel as pn

from jetlens_dashboard.session.bridge import Bridge
from jetlens_dashboard.session.frames import Frames
from jetlens_dashboard.session.preparation import Preparation
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import html, shell

REFRESH_SECONDS = 0.4


def toast(session: Session) -> html.Html:
    """The block that shows what is given to `session.notify`."""
    block = html.Html(label="toast", width=0, height=0)
    block.on("dismiss", lambda _: block.show())

    def show(message: str) -> None:
        close = html.button("\N{MULTIPLICATION SIGN}", "dismiss", tooltip="Dismiss", classes="link")
        key = session.bridge.frame  # so that the same message is shown afresh
        block.show(html.element("div", message, close, classes="toast", role="alert", data_key=key))

    session.show_message = show
    return block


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
