"""The lines under the map: how many jets are selected, and of which samples."""

from markupsafe import Markup

from jetlens import query as q
from jetlens.embedding.geometry import Poincare
from jetlens.plot import palette
from jetlens.plot.maps import MAX_NAMED_SAMPLES, ring_spacing
from jetlens.store.columns import DISTORTION_PREFIX
from jetlens_dashboard import html
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State

MAX_LISTED = 12


def selection_summary(session: Session) -> html.Html:
    block = html.Html(label="summary", height=80)
    noun = session.display.noun

    def draw(state: State) -> None:
        counts = q.counts(session.index, state.selection)
        if state.selection.is_region:
            line = f"{counts.selected:,} of {counts.total:,} {noun} selected"
        else:
            line = f"{counts.total:,} {noun}, none selected"
        headline = html.element("b", line, classes="headline")
        if len(state.hidden_samples) == len(session.atlas.samples):
            detail = html.note("Every sample is switched off. Switch one on in the sidebar.")
        elif not counts.total:
            detail = html.note(f"No {noun} pass the filters. Remove one in the sidebar.")
        elif not counts.selected:
            detail = html.note(
                f"There are no {noun} in this selection. Draw another lasso, or remove a filter."
            )
        else:
            detail = _composition(session, counts)
        block.show(html.element("div", headline, _distortion(session, state), classes="line"), detail)

    session.watch(draw, "selection", "embedding")
    return block


def _composition(session: Session, counts: q.Counts) -> Markup:
    colours = session.display.sample_colours
    present = counts.samples[counts.samples["jets"] > 0].sort_values("jets", ascending=False, kind="stable")
    bars, entries = [], []
    for sample, jets, total in zip(present.index[:100], present["jets"], present["total"], strict=False):
        share, name = jets / counts.selected, str(sample)
        tooltip = f"{name}: {jets:,} {session.display.noun}, {jets / total:.1%} of that sample"
        bars.append(
            html.element("span", style=f"width:{share:.3%};background:{colours[name]}", title=tooltip)
        )
        text = f"{name[:24]} {share:.0%}" if share >= 0.005 else f"{name[:24]} <1%"
        entries.append(html.element("span", html.swatch(colours[name]), text, title=tooltip))
    bar = html.element("div", *bars, classes="bar")
    return bar + html.element("div", *entries[:MAX_LISTED], classes="composition")


def _distortion(session: Session, state: State) -> str:
    column = DISTORTION_PREFIX + state.embedding
    if column not in session.atlas.observables:
        return ""
    mean = html.number(q.mean(session.index, column, state.selection), ".1%", "Nothing is selected")
    tooltip = "Mean local distortion of these jets: how far distances on the map are from the exact EMD"
    return html.element("span", "distortion ", mean, classes="note push", title=tooltip)


def overlay_key(session: Session) -> html.Html:
    """Says what the lines on the map mean."""
    block = html.Html(label="key", height=20)

    def draw(state: State) -> None:
        index, entries = session.index, []
        if state.detector and "cells" in state.layers:
            colour = session.display.detector_colours[state.detector]
            both_classes = index.has_signal and index.has_background
            covered = f"{state.detector} covers{' signal' if both_classes else ''}"
            entries.append(_entry(f"background:{colour}24;border:2px solid {colour}", covered))
            if both_classes:
                entries.append(_entry(f"border:1px solid {palette.theme(state.dark).text}", "background"))
        if len(session.display.samples) - len(state.hidden_samples) > MAX_NAMED_SAMPLES:
            entries.append(
                html.element("span", f"contours and labels need {MAX_NAMED_SAMPLES} samples or fewer")
            )
        elif "contours" in state.layers:
            entries.append(_entry("border:1px solid;border-radius:50%", "50%, 80%"))
        if isinstance(index.geometry, Poincare):
            entries.append(html.element("span", f"rings {ring_spacing(index.geometry):g} apart"))
        block.show(html.element("div", html.join(entries, "\N{EM SPACE}"), classes="note clip"))

    session.watch(draw, "detector", "layers", "embedding", "hidden_samples", "dark")
    return block


def _entry(style: str, text: str) -> str:
    return html.element("span", html.element("i", classes="swatch", style=style), text)
