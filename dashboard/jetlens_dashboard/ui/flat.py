"""The switch that makes every score flat in mass, and the notice that says when it is on."""

from jetlens import queries as q
from jetlens_dashboard.session import regions
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State, threshold_kinds
from jetlens_dashboard.ui import controls, html

_FLAT = "Change every score so that a cut keeps the same share of the background at every {}"


def flat_switch(session: Session) -> html.Html:
    """Buttons for the jet mass and pT. An atlas with no mass gets a list of its observables."""
    block, observables = html.Html(label="flat"), session.atlas.observables
    choices: dict[tuple[str, ...], tuple[str, str]] = {(): ("Raw", "Use the scores as they are stored")}
    masses = q.jet_masses(session.atlas.store)
    if masses:
        named = "plain and groomed jet mass" if len(masses) > 1 else "jet mass"
        choices[masses] = ("Flat in mass", _FLAT.format(named))
        if "pt" in observables:
            choices[*masses, "pt"] = ("Mass and pT", _FLAT.format(f"{named}, and pT"))
    block.on("flat", lambda place: _make_flat(session, list(choices)[int(place)]))
    block.on("column", lambda column: _make_flat(session, (column,) if column else ()))

    def draw(state: State) -> None:
        if masses:
            buttons = (
                html.button(title, "flat", place, tooltip=tooltip, on=columns == state.flat)
                for place, (columns, (title, tooltip)) in enumerate(choices.items())
            )
            control = html.element("div", *buttons, classes="group fill")
        else:
            listed = {"": "nothing"} | {name: session.display.title(name) for name in observables}
            tooltip = _FLAT.format("value of an observable")
            menu = controls.dropdown("column", listed, next(iter(state.flat), ""), tooltip=tooltip)
            control = html.element("label", "Flat in", menu, classes="setting")
        reason = "" if session.is_fitting else session.resolved.why_not_flat(state.detectors)
        block.show(html.heading("Scores"), control, html.note(reason) if reason else "")

    session.watch(draw, "detectors", lambda _: (session.index.flattening, session.is_fitting))
    return block


def flat_notice(session: Session) -> html.Html:
    """It stands in the header, where every page has it in view."""
    block = html.Html(label="flat-notice", sizing_mode=None, align="center", styles={"flex": "0 1 auto"})
    block.on("raw", lambda _: _make_flat(session, ()))

    def draw(state: State) -> None:
        flattening = session.index.flattening
        if flattening is None:
            block.show()
            return
        text = f"Scores are {flattening.describe()} \N{MULTIPLICATION SIGN}"
        if session.is_fitting:
            text = f"Making the scores {flattening.describe()}\N{HORIZONTAL ELLIPSIS}"
        elif state.detectors and all(session.resolved.why_not_flat([name]) for name in state.detectors):
            text = f"Scores cannot be made {flattening.describe()} \N{MULTIPLICATION SIGN}"
        block.show(
            html.button(text, "raw", tooltip="Go back to the scores as they are stored", classes="notice")
        )

    session.watch(draw, "detectors", lambda _: (session.index.flattening, session.is_fitting))
    return block


def _make_flat(session: Session, columns: tuple[str, ...]) -> None:
    """A cut on one scale of scores means nothing on another. The threshold's efficiency carries over."""

    def changed(state: State) -> State:
        if state.threshold_as == "score":
            kind = threshold_kinds(session.index)[0]
            state = state.but(threshold_as=kind, efficiency=float(f"{session.resolved.efficiency(kind):.3g}"))
        store = session.atlas.store
        cuts: list[q.Brush | q.AnyFilter] = [*state.brushes, *state.filters]
        gone = [each for each in cuts if q.cuts_a_score(store, each)]
        drawn = [each for each in state.regions if any(q.cuts_a_score(store, shape) for shape in each.shapes)]
        if gone or drawn:
            named = ", ".join([*map(session.resolved.describe_range, gone), *(each.name for each in drawn)])
            session.notify(f"The scores are on another scale now, so this no longer applies: {named}.")
        brushes, filters = (
            [each for each in some if each not in gone] for some in (state.brushes, state.filters)
        )
        return regions.without(state, drawn).but(flat=columns, brushes=brushes, filters=filters)

    if columns != session.state.flat:
        session.edit(changed)
