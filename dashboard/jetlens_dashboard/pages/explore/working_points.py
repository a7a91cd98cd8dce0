"""The table under the curves: what each chosen detector keeps of all jets, and of the selection."""

import math

from markupsafe import Markup

from jetlens import queries as q
from jetlens.plot import curves
from jetlens.plot.titles import exact, selection_name
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import Section
from jetlens_dashboard.ui import html, names

COLUMNS = {
    "Threshold": "Jets that score at least this pass",
    "Sig. eff.": "The weighted share of signal that passes",
    "Bkg. eff.": "The weighted share of background that passes",
    "AUC": "The area under the ordinary ROC curve",
    "Area TPR": "Signal cells covered, as a share of those covered with no cut",
    "Area FPR": "Background cells covered, as a share of those covered with no cut",
    "Area AUC": "The area under the area-adjusted ROC curve",
    "Random": "The area AUC of a random score on the same jets, which is the one to compare with",
}
SWITCHES = {
    "rejection": ("Rejection", "Draw the ordinary ROC as background rejection against signal efficiency"),
    "sic": ("SIC", "Draw it as the significance improvement, TPR / √FPR, as far as 25 background jets pass"),
    "bands": ("Bands", "Draw the 95% interval around each ordinary ROC curve"),
}


class Folding(Section):
    key = "folding"

    folded: bool = False


def working_points(session: Session) -> Markup:
    resolved = session.resolved
    if not session.atlas.detectors:
        return html.note(html.with_code("This atlas has no scores. Add yours with `jetlens add-scores`."))
    if not resolved.detectors:
        return html.note("Choose a detector in the sidebar to see its curves.")
    found = [_row(session, name, jets) for name in resolved.detectors for jets in curves.selections(resolved)]
    header = ["", *(html.element("span", title, title=tooltip) for title, tooltip in COLUMNS.items())]
    table = html.element("div", html.table(header, (cells for cells, _ in found)), classes="points")
    reasons = [reason for _, reason in found if reason]
    return table + _foot(resolved, [*reasons[:1], *resolved.cut_remarks(resolved.detectors)])


def _row(session: Session, detector: str, jets: q.Selection) -> tuple[list[str], str]:
    """The cells of one row, and why any of them is a dash."""
    resolved, index = session.resolved, session.index
    point = q.rates_at(index, detector, resolved.cut(detector), jets, resolved.cells)
    area = q.area_roc(index, detector, jets, resolved.cells)
    reason = point.reason or q.roc(index, detector, jets).reason or area.reason
    auc = q.auc(index, detector, jets)
    shares = (point.tpr, point.fpr, auc, point.area_tpr, point.area_fpr, area.auc, area.baseline.auc)
    cells = [html.number(share, ".1e" if 0 < abs(share) < 0.005 else ".3f", reason) for share in shares]

    has_threshold = not math.isnan(point.threshold)
    passing = f"{point.passing:,} pass" if has_threshold else reason
    tooltip = passing + (f"; {point.unscored:,} have no score" if point.unscored else "")
    threshold: str = exact(point.threshold) if has_threshold else html.number(None, reason=reason)
    if has_threshold and (jets.is_region or not math.isfinite(point.threshold)):
        threshold = html.note(passing)
    if jets.is_region:
        name = html.element("span", f"in {selection_name(resolved)}", classes="within", title=tooltip)
    else:
        name = html.element("span", names.detector(session, detector, 18), title=f"{detector}: {tooltip}")
    return [name, threshold, *cells], reason


def _foot(resolved: q.ResolvedView, warnings: list[str]) -> Markup:
    """Which jets the curves are of. A warning has a line of its own, where it is never cut short."""
    text, switch = f"On {resolved.describe(resolved.scope)}.", ""
    if resolved.index.has_signal and resolved.index.has_background:
        if resolved.view.section(Folding).folded:
            buttons = [html.button("Show curves", "fold", False, tooltip="Bring the curves back")]
        else:
            text += f" Dashed: {resolved.describe()}." * resolved.selection.is_region
            text += " Grey: a random score."
            buttons = [
                html.button(SWITCHES[name][0], name, not on, tooltip=SWITCHES[name][1], on=on)
                for name, on in resolved.view.section(curves.CurveOptions)
            ]
            buttons.append(
                html.button("Hide", "fold", True, tooltip="Give the curves' room to the tab below")
            )
        switch = html.element("span", *buttons, classes="group push")
    line = html.element(
        "div", html.element("span", text, classes="note clip", title=text), switch, classes="line"
    )
    return html.element("div", html.note(" ".join(warnings)) if warnings else "", line, classes="foot")
