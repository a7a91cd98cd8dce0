"""The Resonance page: the user's own hunt, two samples against each other, or the shipped study."""

from collections.abc import Callable

import panel as pn

from jetlens.queries import NO_HUNT, ExcessOptions, hunt_names, shows
from jetlens_dashboard.pages.resonance import checks, excess, hunt, paper, parts, samples
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import html
from jetlens_dashboard.ui.tabs import Tab

_SHOWN = [
    ("hunt", "Your hunt", "A hunt that was stored in this atlas, and the jets of its excess"),
    ("samples", "Two samples", "Compare any two samples, such as data and simulation"),
    ("study", "The shipped study", "How each method bears noise features, on a simulated W'"),
]
_CONTROLS = {
    "hunt": ("map", "filters", "samples"),
    "samples": ("map", "filters"),
    "study": ("detectors", "flat", "threshold", "filters", "samples"),
}


def build(session: Session) -> pn.Column:
    return pn.Column(
        _menu(session),
        _part(session, hunt.build, "hunt"),
        _part(session, samples.build, "samples"),
        _part(session, excess.build, "hunt", "samples"),
        _part(session, checks.build, "hunt"),
        _part(session, paper.build, "study"),
        sizing_mode="stretch_both",
        margin=(2, 12, 4, 12),
        styles={"overflow-y": "auto", "gap": "6px"},
    )


def _menu(session: Session) -> html.Html:
    block, has_hunt = parts.block("resonance-menu"), bool(hunt_names(session.atlas.store))
    block.on("show", lambda name: session.update(ExcessOptions, show=name))

    def draw(state: State) -> None:
        entries = (
            html.button(title, "show", name, tooltip=tooltip, on=name == shows(session.atlas.store, state))
            for name, title, tooltip in _SHOWN[0 if has_hunt else 1 :]
        )
        advice = html.with_code(f"This atlas holds no hunt. {NO_HUNT}")
        aside = "" if has_hunt else html.element("span", advice, classes="note clip push")
        block.show(html.element("nav", *entries, aside, classes="panels line"))

    session.watch(draw, lambda state: shows(session.atlas.store, state))
    return block


def _part(session: Session, make: Callable[[Session], pn.viewable.Viewable], *names: str) -> pn.Column:
    """A part of the page that is built when it is first shown, and drawn only while it is."""
    holder, outer = parts.stack(visible=False), session.visible

    def is_shown(state: State) -> bool:
        return shows(session.atlas.store, state) in names

    def draw(state: State) -> None:
        holder.visible = is_shown(state)
        if holder.visible and not holder.objects:
            with session.within(lambda now: outer(now) and is_shown(now)):
                holder.objects = [make(session)]

    session.watch(draw, is_shown)
    return holder


TAB = Tab(
    name="resonance",
    title="Resonance",
    order=30,
    build=build,
    tooltip="What a hunt found and where its jets lie, or how two samples differ",
    controls=lambda atlas, state: _CONTROLS[shows(atlas.store, state)],
)
