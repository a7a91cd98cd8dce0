"""The share of each sample that each detector keeps."""

import math

import pandas as pd

from jetlens import queries as q
from jetlens.plot.titles import label
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import html, names

_MAX_SAMPLES = 40


class Matrix:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.block = options.block(
            "efficiencies", options.title("Efficiency by sample", options.aside(options.MEASURING))
        )
        options.follow(
            session, [self.block], q.efficiency_by_sample, self._show, lambda _: session.resolved.listed
        )

    def _show(self, resolved: q.ResolvedView, table: pd.DataFrame) -> None:
        samples = [name for name in self.session.display.samples if name in table.columns]
        shown = samples[:_MAX_SAMPLES]
        remark = "in percent" + (f", the first {len(shown)} of {len(samples)}" if shown != samples else "")
        title = options.title("Efficiency by sample", options.aside(remark))
        if table.isna().all(axis=None):
            self.block.show(title, html.note(table.attrs["reason"]))
            return
        header = [
            "",
            *(
                html.element("span", label(resolved.store, name, 18).replace("_", " "), title=name)
                for name in shown
            ),
        ]
        rows = [
            [names.detector(self.session, name, 18), *map(_heat, row[shown])]
            for name, row in table.iterrows()
        ]
        jets = f"On {table.attrs['jets']}, at {table.attrs['working_point']}."
        self.block.show(
            title,
            html.element("div", html.table(header, rows), classes="matrix scroll"),
            html.note(" ".join(filter(None, [jets, table.attrs["reason"], resolved.unlisted]))),
        )


def _heat(efficiency: float) -> str:
    if math.isnan(efficiency):
        return html.number(efficiency, reason="Too few jets set or pass the cut, or the sample has no weight")
    strength = 4 + 56 * min(max(efficiency, 0), 1)
    shade = f"background:color-mix(in srgb, var(--accent) {strength:.0f}%, transparent)"
    return html.element("div", f"{100 * efficiency:.{1 if efficiency < 0.0995 else 0}f}", style=shade)
