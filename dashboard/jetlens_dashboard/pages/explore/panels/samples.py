"""A small map of each sample, with the share of it that the detector on the map keeps."""

import math

from markupsafe import Markup

from jetlens import queries as q
from jetlens.plot import maps, palette
from jetlens.plot.chart import Image
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import drawings, html, names, waiting
from jetlens_dashboard.ui.tabs import Tab


def build(session: Session) -> html.Html:
    block = drawings.canvas("sample-maps", sizing_mode="stretch_both", styles={"overflow": "auto"})

    def pictures(resolved: q.ResolvedView) -> dict[str, str]:
        charts = maps.sample_charts(resolved, palette.theme(resolved.view.dark), side=140)
        images = {name: chart.marks[0] for name, chart in charts.items()}
        return {name: drawings.png_address(im.values) for name, im in images.items() if isinstance(im, Image)}

    def make(resolved: q.ResolvedView) -> Markup:
        view, detector = resolved.view, resolved.detector
        key = ("sample maps", view.selection_of(None), view.window, view.centre, view.dark)
        found, kept = resolved.index.answer(key, lambda: pictures(resolved)), {}
        text = "Where each sample lies, over all of them in grey."
        if detector and not maps.why_no_cells(resolved):
            kept = q.sample_efficiencies(resolved.index, resolved.cuts([detector]), resolved.scope).iloc[0]
            cut = resolved.describe_cut_of(detector)
            text += f" The number is the share of the whole sample that {detector} keeps at {cut}."
        if len(found) == maps.MAX_NAMED_SAMPLES < len(resolved.store.samples) - len(view.hidden_samples):
            text += f" There is room for {len(found)}; switch some off to see others."
        tiles = (
            html.element(
                "figure",
                html.element("img", src=address, alt=f"The map of {name}"),
                html.element(
                    "figcaption", names.sample(session, name, 14), " ", _share(kept.get(name, math.nan))
                ),
                title=name,
            )
            for name, address in found.items()
        )
        return html.note(text) + html.element("div", *tiles, classes="multiples")

    inputs = ("embedding", maps.coloured, "window", "centre", "dark", "detector", "cut", "flat")
    waiting.follow(session, [block], make, lambda _, content: block.show(content), *inputs)
    return block


def _share(share: float) -> str:
    return "" if math.isnan(share) else html.element("b", q.rough_percent(share))


TAB = Tab(
    "samples",
    "Samples",
    15,
    build,
    "A small map of each sample",
    available=lambda atlas: len(atlas.samples) > 1,
)
