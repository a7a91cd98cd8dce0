"""The controls that every page shares: the map, the detectors and their threshold, filters and samples."""

from collections.abc import Callable, Collection

from jetlens import Poincare
from jetlens import queries as q
from jetlens.plot import maps
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State, own_detectors
from jetlens_dashboard.ui import controls, html, names
from jetlens_dashboard.ui.flat import flat_switch
from jetlens_dashboard.ui.threshold import Threshold

WIDTH = 232
MAP_TITLES = {"euclidean": "Plane", "poincare": "Poincaré disk"}
LAYERS = {
    "cells": ("Coverage", "Outline the cells whose signal the detector covers at the threshold"),
    "background": ("Background", "Outline the cells whose background the detector covers at the threshold"),
    "labels": ("Labels", "Name each sample where it is densest"),
    "contours": ("Contours", "Draw the contours that hold 50% and 80% of each sample"),
    "images": ("Mean jets", "Lay the mean image of the jets in each part of the map over it"),
    "guide": ("Guide", "Show how the mass over pT and the prongs run across the map"),
}
JETS = {
    "heavier": ("Heavier", "Show each event once, by its heavier jet"),
    "lighter": ("Lighter", "Show each event once, by its lighter jet"),
    "both": ("Both", "Show both jets of each event"),
}


def sidebar(session: Session, used: Callable[[State], Collection[str]]) -> html.Html:
    """Only the controls that the open page has `used` are shown. `tabs.CONTROLS` names them."""
    parts: dict[str, html.Html] = {}
    threshold = Threshold(session) if session.atlas.detectors else None
    if threshold:
        parts |= {"detectors": _detectors(session), "threshold": threshold.value}
        parts |= {"flat": flat_switch(session)} if session.atlas.observables else {}
    parts |= {"map": _maps(session), "colours": _colours(session), "samples": _samples(session)}
    parts |= {"filters": _filters(session)} | ({"cells": threshold.cells} if threshold else {})

    def draw(state: State) -> None:
        for name, part in parts.items():
            part.visible = name in used(state)

    session.watch(draw, used)
    return html.together(
        *parts.values(),
        layout="display:grid;grid-template-columns:minmax(0,1fr);gap:12px;padding:10px 12px",
        width=WIDTH,
        sizing_mode="stretch_height",
        styles={"overflow-y": "auto", "scrollbar-width": "thin", "box-shadow": "1px 0 var(--rule)"},
    )


def _filters(session: Session) -> html.Html:
    """Cuts that are typed, with buttons for the usual ones in an atlas of two-jet events."""
    block, atlas = html.Html(label="filters"), session.atlas
    usual = q.JETS_OF_AN_EVENT if q.default_filters(atlas.store) else {}
    refused = [""]  # stays in the field, to be corrected

    def add(text: str) -> None:
        def filtered(state: State) -> State:
            # Without flat scores, which would be fitted here and now, or the kinds, which may be unusable.
            typed = q.typed_filter(atlas.store, state, text)
            where = "signal: " * typed.signal_only + typed.text()
            after = q.resolve_view(atlas.store, state.but(flat=(), kinds=(), kind=None), where=where)
            for each in typed.comparisons():
                next(each.blocks(atlas.store))  # refuses a column of text while nothing has changed yet
            refused[0] = ""
            return state.but(filters=after.view.filters)

        refused[0] = text.strip()
        session.edit(filtered if text.strip() else lambda state: state)

    def remove(text: str) -> None:
        describe = session.resolved.describe_range
        session.update(filters=[each for each in session.state.filters if describe(each) != text])

    def draw(state: State) -> None:
        chosen = next((jet for jet, filters in usual.items() if set(filters) <= set(state.filters)), "both")
        jets = [
            html.button(JETS[jet][0], "jet", jet, tooltip=JETS[jet][1], on=jet == chosen) for jet in usual
        ]
        typed = (each for each in state.filters if each not in usual.get(chosen, ()))
        chips = (
            html.button(
                f"{text} \N{MULTIPLICATION SIGN}",
                "remove",
                text,
                tooltip=f"Remove the filter {text}",
                classes="whole",
            )
            for text in map(session.resolved.describe_range, typed)
        )
        tooltip = (
            "Keep only the jets that pass a cut, such as 100 < mass < 200 or abs(eta) < 1. Cuts are joined "
            "by and, or and brackets. Thresholds are set on the jets that pass. "
            "Start with signal: to cut the signal alone."
        )
        field = html.field(refused[0], "add", tooltip=tooltip, width="13em", hint="100 < mass < 200")
        block.show(
            html.element("label", html.heading("Filter"), field, classes="setting"),
            html.element("div", *jets, classes="group fill") if usual else "",
            html.element("div", *chips, classes="wrap", style="padding-top:3px"),
        )

    block.on("add", add)
    block.on("remove", remove)
    block.on("jet", lambda jet: session.edit(lambda state: state.but(filters=q.with_jet(state.filters, jet))))
    session.watch(draw, "scope", lambda _: refused[0])
    return block


def _maps(session: Session) -> html.Html:
    block = html.Html(label="maps")
    block.on("embedding", lambda name: session.update(embedding=name, window=None, centre=None, extent=None))

    def map_button(name: str, chosen: bool) -> str:
        in_disk = isinstance(session.atlas.embeddings[name].geometry, Poincare)
        tooltip = f"Show the map {name}, in {'the hyperbolic disk' if in_disk else 'the flat plane'}"
        return html.button(MAP_TITLES.get(name, name), "embedding", name, tooltip=tooltip, on=chosen)

    def draw(state: State) -> None:
        buttons = [map_button(name, name == state.embedding) for name in session.atlas.maps]
        block.show(
            html.heading("Map"),
            html.element("div", *buttons, classes="group fill" if len(buttons) < 3 else "wrap"),
        )

    session.watch(draw, "embedding")
    return block


def _colours(session: Session) -> html.Html:
    block, display = html.Html(label="map-settings", styles={"margin-top": "-12px"}), session.display
    block.on("colour_by", lambda colour_by: session.update(colour_by=colour_by))
    block.on("layer", lambda layer: session.update(layers=controls.toggled(session.state.layers, layer)))
    block.on("colour_log", lambda on: _rescale(session, lambda: {"log": on}))
    block.on(
        "colour_low", lambda text: _rescale(session, lambda: {"low": controls.typed_number(text, "From")})
    )
    block.on(
        "colour_high", lambda text: _rescale(session, lambda: {"high": controls.typed_number(text, "To")})
    )
    colourings = {"sample": "Sample", "density": "Density"}
    colourings |= {f"column:{column}": display.title(column) for column in display.columns}

    def draw(state: State) -> None:
        colour = controls.dropdown(
            "colour_by", colourings, state.colour_by, tooltip="What the map's colours show"
        )
        index, atlas = session.index, session.atlas
        possible = {
            "cells": atlas.detectors,
            "background": atlas.detectors and index.has_signal and index.has_background,
            "images": atlas.has_constituents,
            "guide": q.has_guide(index),
        }
        layers = (
            html.button(title, "layer", layer, tooltip=tooltip, on=layer in state.layers)
            for layer, (title, tooltip) in LAYERS.items()
            if possible.get(layer, True)
        )
        block.show(
            html.element("label", "Colour by", colour, classes="setting"),
            "" if state.colour_by == "sample" else _scale(maps.colour_options(state)),
            html.element("div", *layers, classes="layers"),
        )

    session.watch(draw, "colour_by", "layers", q.ColourOptions)
    return block


def _rescale(session: Session, changes: Callable[[], dict[str, object]]) -> None:
    session.edit(lambda state: state.with_section(maps.colour_options(state).but(**changes())))


def _scale(options: q.ColourOptions) -> str:
    """The colour scale's two ends, and its log switch."""
    low, high = (
        html.field(
            "" if value is None else q.exact(value),
            f"colour_{end}",
            tooltip=f"The {end} end of the colour scale. Left empty, it follows the jets.",
            width="4.6em",
            hint="auto",
        )
        for end, value in (("low", options.low), ("high", options.high))
    )
    is_log = options.of == "density" if options.log is None else options.log
    log = html.button("Log", "colour_log", not is_log, tooltip="Use a logarithmic colour scale", on=is_log)
    return html.element("div", "From", low, "to", high, log, classes="setting", style="gap:4px")


def _detectors(session: Session) -> html.Html:
    """Those that the page opens with head the list, and then a user's own, the newest first."""
    block, every, first = html.Html(label="detectors"), session.atlas.detectors, session.state
    own = reversed(own_detectors(session.atlas))
    order = dict.fromkeys(filter(None, [first.detector, *first.detectors, *own, *every]))

    def toggle(name: str) -> None:
        session.choose_detectors(detectors=controls.toggled(session.state.detectors, name))

    def line(name: str, state: State) -> str:
        chosen = name in state.detectors
        tooltip = f"{'Hide' if chosen else 'Draw'} the curves of {name}"
        entry = html.button(
            names.detector(session, name), "toggle", name, tooltip=tooltip, on=chosen, classes="entry"
        )
        tooltip = f"Show the cells that {name} covers on the map"
        on_map = html.button(
            "on map", "map", name, tooltip=tooltip, on=name == state.detector, classes="push small"
        )
        return html.element("div", entry, on_map if chosen else "", classes="line")

    def draw(state: State) -> None:
        block.show(
            html.element(
                "div",
                _counted("Detectors", len(state.detectors), len(every)),
                html.button("all", "all", tooltip="Choose every detector", classes="link push"),
                html.button("none", "none", tooltip="Choose no detector", classes="link"),
                classes="line",
            ),
            html.element("div", *(line(name, state) for name in order), classes="list"),
        )

    block.on("toggle", toggle)
    block.on("all", lambda _: session.choose_detectors(detectors=every))
    block.on("none", lambda _: session.choose_detectors(detectors=()))
    block.on("map", lambda name: session.choose_detectors(detector=name))
    session.watch(draw, "detectors", "detector")
    return block


def _counted(title: str, on: int, every: int) -> str:
    """A long list scrolls, so its heading says how long it is."""
    return html.heading(title) + html.element("span", f"{on} of {every}", classes="note count")


def _samples(session: Session) -> html.Html:
    block, colours = html.Html(label="samples"), session.display.sample_colours
    sizes = {entry.name: entry.n_jets for entry in session.atlas.store.manifest.samples}
    block.on(
        "toggle",
        lambda name: session.update(hidden_samples=controls.toggled(session.state.hidden_samples, name)),
    )
    block.on("all", lambda _: session.update(hidden_samples=()))
    block.on("none", lambda _: session.update(hidden_samples=session.display.samples))

    def draw(state: State) -> None:
        entries = (
            html.button(
                names.sample(session, name, 28),
                "toggle",
                name,
                tooltip=f"{name}: {sizes[name]:,} {session.display.noun}. Switch them on or off.",
                on=name not in state.hidden_samples,
                classes="entry",
            )
            for name in colours
        )
        every = html.button("all", "all", tooltip="Switch every sample on", classes="link push")
        none = html.button("none", "none", tooltip="Switch every sample off", classes="link")
        block.show(
            html.element(
                "div",
                _counted("Samples", len(colours) - len(state.hidden_samples), len(colours)),
                every,
                none,
                classes="line",
            ),
            html.element("div", *entries, classes="list columns" if max(map(len, colours)) < 8 else "list"),
        )

    session.watch(draw, "hidden_samples")
    return block
