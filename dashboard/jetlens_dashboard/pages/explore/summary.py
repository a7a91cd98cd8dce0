"""The lines under the map: how many jets are selected, and of which samples."""

import math

from markupsafe import Markup

from jetlens import Poincare
from jetlens import queries as q
from jetlens.plot import maps
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import html, names

MAX_LISTED = 12
_LETTERS = 160  # that fit in two lines under the map, where a swatch and a share take 8


def selection_summary(session: Session) -> html.Html:
    block = html.Html(label="summary", min_height=80)
    noun = session.display.noun

    def draw(state: State) -> None:
        selection = session.resolved.selection
        counts = q.counts(session.index, selection)
        if selection.is_region:
            line = f"{counts.selected:,} of {counts.total:,} {noun} selected"
        else:
            line = f"{counts.total:,} {noun}, none selected"
        headline = html.element("b", line, classes="headline")
        which = ", ".join(session.resolved.conditions(selection))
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
        aside = html.element("span", which, classes="note clip", title=which) if which else ""
        block.show(html.element("div", headline, aside, _distortion(session, state), classes="line"), detail)

    inputs = ("selection", "region", "embedding")
    session.watch(draw, *inputs, ahead=lambda resolved: q.counts(resolved.index, resolved.selection))
    return block


def _composition(session: Session, counts: q.Counts) -> Markup:
    """Each sample's share of the selected weight. The smallest are summed up if there is no room for them."""
    colours, noun = session.display.sample_colours, session.display.noun
    rows = zip(counts.samples.index, *counts.samples.to_numpy(object).T[:4], strict=True)
    present = sorted((row for row in rows if row[1]), key=lambda row: -row[4])
    if any(math.isnan(row[4]) for row in present):
        return html.note("Their weights do not add up to more than zero, so the samples have no shares.")
    bars, room = [], _LETTERS
    entries: list[str] = []
    for name, jets, total, weight, share in present[:100]:
        tooltip = f"{name}: {jets:,} of its {total:,} {noun}, with a weight of {weight:,.4g}"
        style = f"flex:{max(share, 0):.5f} 0 0;background:{colours[name]}"
        bars.append(html.element("span", style=style, title=tooltip))
        room -= min(len(name), names.LONGEST) + 8
        if room > 0 and len(entries) < MAX_LISTED:
            entries.append(
                html.element("span", names.sample(session, name), " ", _share(share), title=tooltip)
            )
    rest = [row[4] for row in present[len(entries) :]]
    if rest:
        entries.append(html.element("span", f"{len(rest)} more ", _share(sum(rest)), classes="note"))
    if session.index.is_weighted:
        entries.append(html.element("span", "by weight", classes="note"))
    return html.element("div", *bars, classes="bar") + html.element("div", *entries, classes="composition")


def _share(share: float) -> str:
    return f"{share:.0%}" if abs(share) >= 0.005 else "<1%"


def _distortion(session: Session, state: State) -> str:
    column, noun = q.DISTORTION_PREFIX + state.embedding, session.display.noun
    if column not in session.atlas.observables:
        return ""
    mean = html.number(q.mean(session.index, column, state.selection), ".1%", "Nothing is selected")
    tooltip = (
        f"How far the map's distances are from the exact ones, between these {noun} and {noun} from the "
        "whole atlas, unweighted. The Average tab and the Embedding page measure it within the selection."
    )
    return html.element("span", "distortion to the whole atlas ", mean, classes="note push", title=tooltip)


def overlay_key(session: Session) -> html.Html:
    """Says what the lines on the map mean, and what it does not show."""
    block = html.Html(label="key", min_height=20)

    def draw(state: State) -> None:
        resolved, index, entries = session.resolved, session.index, []
        if state.detector and {"cells", "background"} & set(state.layers):
            entries += _cells(session, state.detector)
        if state.colour_by == "sample" and len(session.atlas.samples) > 1:
            entries.append(maps.BY_SAMPLE)
        if len(session.display.samples) - len(state.hidden_samples) > maps.MAX_NAMED_SAMPLES:
            entries.append(f"contours and labels need {maps.MAX_NAMED_SAMPLES} samples or fewer")
        elif "contours" in state.layers:
            entries.append(
                _entry(
                    "border:1px solid;border-radius:50%",
                    "50% and 80% of a sample" + ", unweighted" * index.is_weighted,
                )
            )
        if isinstance(index.geometry, Poincare):
            entries.append(f"grey rings are {maps.ring_spacing(index.geometry):g} apart")
        parts = (html.element("span", entry) for entry in (*entries, *maps.not_drawn(resolved)))
        block.show(html.element("div", *parts, classes="note wrap", style="gap:0 12px"))

    inputs = ("detector", "layers", "embedding", "scope", "regions", "active", "cut", "flat", "colour_by")
    session.watch(draw, *inputs)
    return block


def _cells(session: Session, detector: str) -> list[str]:
    resolved, colour = session.resolved, session.display.detector_colours[detector]
    if maps.why_no_cells(resolved):
        return [names.cut(session, detector) + " has no threshold, so no cells are outlined"]
    both_classes = resolved.index.has_signal and resolved.index.has_background
    covered = names.cut(session, detector) + " covers" + " signal" * both_classes
    entries = [_entry(f"border:2px solid {colour}", covered)] * ("cells" in resolved.view.layers)
    if both_classes and "background" in resolved.view.layers:
        entries.append(_entry("border:1px solid var(--text)", "covers background"))
    return entries + [f"at {resolved.describe_cut_of(detector)}"] * bool(resolved.misses([detector]))


def _entry(style: str, text: str) -> str:
    return html.element("i", classes="swatch", style=style) + text
