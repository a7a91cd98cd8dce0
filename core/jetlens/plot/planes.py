"""Densities in a plane: a histogram of two columns, and the mean Lund plane."""

from typing import Literal

import numpy as np

from jetlens.errors import JetlensError
from jetlens.measures.curves import NO_JETS
from jetlens.measures.histograms import Plane, plane
from jetlens.measures.lund import ANGLE_EDGES, KT_EDGES, LundPlane, lund_planes
from jetlens.measures.resolved import ResolvedView
from jetlens.plot import maps, palette
from jetlens.plot.chart import Chart, Image, Mark, Scale
from jetlens.plot.palette import LIGHT, Theme
from jetlens.plot.titles import covered_jets, noun, selection_name, value_title
from jetlens.store.columns import SCORE_PREFIX
from jetlens.view.selection import Shape
from jetlens.view.view import Section

NO_PLANE = "A histogram of two columns needs two observables or scores."
_LOG_DECADES = 6
_WIDEST_RATIO = 4


class PlaneOptions(Section):
    key = "plane"

    x: str = ""
    y: str = ""
    which: Literal["all", "signal", "background", "unlabelled"] = "all"
    log: bool = True


def plane_columns(resolved: ResolvedView) -> tuple[str, str]:
    """The view's two columns, or else the mass against τ21 or whatever the atlas has."""
    store, options = resolved.store, resolved.view.section(PlaneOptions)
    offered = [*store.observables, *(SCORE_PREFIX + name for name in store.detectors)]
    if len(offered) < 2:
        raise JetlensError(NO_PLANE)
    x = next(name for name in (options.x, "mass", *offered) if name in offered)
    return x, next(name for name in (options.y, "tau21", *offered) if name in offered and name != x)


def plane_chart(resolved: ResolvedView, x: str, y: str, theme: Theme = LIGHT) -> Chart:
    """As on the map, a region that was drawn here has an outline, and any other is in colour over grey."""
    view, index = resolved.view, resolved.index
    options = view.section(PlaneOptions)

    def outline(shape: Shape) -> np.ndarray | None:
        return {(x, y): shape.outline(), (y, x): shape.outline()[:, ::-1]}.get(shape.columns)  # type: ignore[arg-type]

    is_drawn_here = not view.region or all(outline(shape) is not None for shape in view.region.shapes)
    jets = view.selection_of(None) if is_drawn_here else resolved.selection
    found = plane(resolved, x, y, jets, options.which)
    xlim, ylim = ((float(edges[0]), float(edges[-1])) for edges in (found.x_edges, found.y_edges))
    marks: list[Mark] = []
    notes = [f"Only the {options.which} {noun(resolved.store)}."] * (options.which != "all")
    if jets.is_region:
        everyone = plane(resolved, x, y, resolved.scope, options.which).jets
        marks.append(
            Image(np.where(everyone > 0, 0.0, np.nan), (*xlim, *ylim), Scale((theme.rule,) * 2, (0, 1)))
        )
        notes.append(f"Grey bins hold only other {noun(resolved.store)}.")
    title = "Weighted count" if index.is_weighted else noun(resolved.store).capitalize()
    marks.append(Image(_shown(found, options.log), (*xlim, *ylim), _scale(found, title, options.log, theme)))
    if found.outside:
        notes.append(f"{found.outside:,} lie outside these axes, or have no value.")
    if options.log and (found.weights[found.jets > 0] <= 0).any():
        notes.append("Bins whose weight is not above zero are off the log scale.")
    return Chart(
        [*marks, *maps.region_outlines(view, outline, theme)],
        value_title(index, x),
        value_title(index, y),
        xlim,
        ylim,
        title=covered_jets(resolved, jets),
        note=" ".join(notes),
        reason="" if found.jets.any() else f"No such {noun(resolved.store)} lie within these axes.",
        size=(420, 380),
        theme=theme,
    )


def _shown(found: Plane, log: bool) -> np.ndarray:
    return np.where((found.weights if log else found.jets) > 0, found.weights, np.nan)


def _scale(found: Plane, title: str, log: bool, theme: Theme) -> Scale:
    positive = found.weights[found.weights > 0]
    high = float(positive.max()) if len(positive) else 1.0
    if not log:
        return Scale(theme.density, (float(found.weights.min(initial=0)), high), title)
    least = float(positive.min(initial=high / 2))
    low = max(least, high / 10**_LOG_DECADES)
    return Scale(theme.density, (low, high), title, log=True, clipped=least < low)


def lund_charts(resolved: ResolvedView, theme: Theme = LIGHT, most: int | None = None) -> list[Chart]:
    """That of the selection and, if there are other jets, theirs and the ratio of the two."""
    own, rest = lund_planes(resolved, most)
    densities = np.where([own.emissions > 0, rest.emissions > 0], [own.density, rest.density], np.nan)
    top = float(np.fmax.reduce(densities, axis=None, initial=0)) or 1.0
    scale = Scale(theme.density, (0, top), "Emission density")
    truncation = resolved.store.truncation
    lost = f" The atlas keeps only each jet's {truncation} hardest particles." if truncation else ""

    def chart(values: np.ndarray, colours: Scale, title: str, note: str, reason: str) -> Chart:
        xlim, ylim = (ANGLE_EDGES[0], ANGLE_EDGES[-1]), (KT_EDGES[0], KT_EDGES[-1])
        marks = [Image(values, (*xlim, *ylim), colours)]
        words = {"title": title, "note": note, "reason": reason}
        return Chart(marks, "ln(1/ΔR)", "ln(kT/GeV)", xlim, ylim, **words, size=(300, 300), theme=theme)  # type: ignore[arg-type]

    charts = [chart(densities[0], scale, covered_jets(resolved), _averaged(own) + lost, _why_empty(own))]
    if rest.available:
        title = resolved.describe_rest()
        charts.append(
            chart(densities[1], scale, title[0].upper() + title[1:], _averaged(rest), _why_empty(rest))
        )
        ramp = (*palette.blend("#2563eb", theme.rule, 16), *palette.blend(theme.rule, "#e42536", 16)[1:])
        ratios = Scale(ramp, (1 / _WIDEST_RATIO, _WIDEST_RATIO), "Ratio", log=True, clipped=True)
        note = "A bin is blank where either has fewer than 10 emissions."
        title = f"The ratio of {selection_name(resolved)} to the rest"
        charts.append(chart(own.over(rest), ratios, title, note, _why_empty(own) or _why_empty(rest)))
    return charts


def _averaged(found: LundPlane) -> str:
    some = f"a random {found.averaged:,}" if found.averaged < found.available else "all"
    return f"The weighted mean of {some} of them."


def _why_empty(found: LundPlane) -> str:
    if not found.available:
        return NO_JETS
    return "Their weights do not add up to more than zero." if np.isnan(found.density).all() else ""
