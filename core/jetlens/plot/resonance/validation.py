"""The report of a validation: its figure, and one HTML file that needs no script and no network."""

import base64
import io
from html import escape

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from jetlens.plot import style
from jetlens.plot.palette import GREY, REGIONS
from jetlens.search.features import in_words
from jetlens.search.validation import tables
from jetlens.search.validation_result import DISCOVERY, ValidationResult

_ACROSS = 3
_MARKERS = "osv^D"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { max-width: 60em; margin: 2em auto; padding: 0 1em; color: #1c2330; font: 15px/1.5 system-ui }
table { border-collapse: collapse } img { max-width: 100% }
th, td { padding: 4px 14px 4px 0; border-bottom: 1px solid #d5d9e0; text-align: left }
.verdict { padding: 10px 14px; border-left: 4px solid #b3261e; background: #f4f5f8; font-weight: 600 }
.passes { border-color: #1b7f4b }
"""
_SEARCHES = (
    "The inclusive search makes no cut. The two-prong and three-prong searches cut on the higher τ21 or τ32 "
    "of the two jets, which must both weigh over 50 GeV. The supervised one is trained on each signal "
    "itself, and shows what knowing the answer is worth. All use the hunt's own fit."
)


def reach_figure(found: ValidationResult) -> Figure:
    across = min(len(found.signals), _ACROSS)
    down = -(-len(found.signals) // across)
    figure = style.new_figure(4 * across + 1.5, 3.2 * down)
    for place, signal in enumerate(found.signals, 1):
        axes = figure.add_subplot(down, across, place, xscale="log")
        style.dress(
            axes, "S/\N{SQUARE ROOT}B before any cut", f"Global significance [{tables.SIGMA}]", signal
        )
        axes.axhline(DISCOVERY, color=GREY, ls=":", lw=1)
        for search, colour, marker in zip(found.searches, REGIONS, _MARKERS, strict=False):
            tried = [each for each in found.reach[search, signal].tried if each.significance is not None]
            points = [each.strength for each in tried], [each.significance or 0.0 for each in tried]
            axes.plot(*points, marker=marker, ms=4, color=colour, label=search)
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    figure.legend(*axes.get_legend_handles_labels(), frameon=False, loc="outside right upper")
    return style.finished(figure)


def report(found: ValidationResult) -> str:
    passes, verdict = tables.verdict(found)
    parts = [
        "<h1>Validation of a search</h1>",
        f'<p class="verdict{" passes" * passes}">{escape(verdict)}</p>',
        _paragraph(f"Features: {in_words(found.features)}."),
    ]
    if found.nulls:
        parts += ["<h2>With no signal</h2>", _table(tables.null_table(found))]
    if found.reaches:
        drawing = io.BytesIO()
        reach_figure(found).savefig(drawing, format="svg")
        source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
        parts += [
            "<h2>With a signal</h2>",
            _paragraph(tables.reach_caption(found)),
            _table(tables.reach_table(found)),
            f'<p><img alt="Each search&#39;s significance against the signal" src="{source}"></p>',
        ]
    settings = [[name, str(value)] for name, value in found.settings.items() if value is not None]
    parts += [
        "<h2>Method</h2>",
        _paragraph(_SEARCHES),
        *(_paragraph(f"The {name} search was left out. {why}") for name, why in found.skipped.items()),
        _paragraph(f"Made by jetlens {found.version}, from events with the hash {found.input_hash}."),
        _table((["Setting", "Value"], settings)),
    ]
    head = [
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>Validation of a search</title>\n<style>{_STYLE}</style>",
    ]
    return "\n".join([*head, *parts, "</html>\n"])


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _table(table: tables.Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    header, rows = table
    return f"<table>{row(header, 'th')}{''.join(row(cells, 'td') for cells in rows)}</table>"
