"""The pages as one HTML file that needs no script and no network, with the numbers on hover.

Each page is an image, in which nothing can run, under a layer of empty boxes that show their text.
"""

import base64
import io
from html import escape

from jetlens.cards import wording
from jetlens.cards.pages.sheet import HEIGHT, WIDTH, Hover, Sheet
from jetlens.cards.results import Results

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { margin: 0; padding: 16px; background: #e3e6eb; color: #1c2330; font: 14px/1.4 system-ui, sans-serif }
.page, details { position: relative; max-width: 1000px; margin: 0 auto 16px; background: white }
.page img { display: block; width: 100% }
.spot { position: absolute; border-radius: 3px }
.spot:hover { outline: 2px solid #1c2330; z-index: 1 }
.tip { display: none; position: absolute; left: 0; bottom: calc(100% + 6px); width: max-content;
  max-width: 26em; padding: 6px 10px; border-radius: 4px; background: #1c2330; color: white;
  font-size: 13px; white-space: pre-line; pointer-events: none }
.right .tip { left: auto; right: 0 }
.high .tip { bottom: auto; top: calc(100% + 6px) }
.spot:hover .tip { display: block }
summary, pre { padding: 10px 16px; margin: 0; overflow-x: auto }
@media print { body { padding: 0; background: none } details { display: none } .page { break-after: page } }
"""


def document(results: Results, sheets: list[Sheet]) -> str:
    summary = escape("\n".join(wording.summary(results)))
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(results.name)}: detector card</title>",
            f"<style>{_STYLE}</style>",
            *(_page(sheet, number) for number, sheet in enumerate(sheets, 1)),
            f"<details><summary>The card as text</summary><pre>{summary}</pre></details>",
            "</html>\n",
        ]
    )


def _page(sheet: Sheet, number: int) -> str:
    drawing = io.BytesIO()
    sheet.figure.savefig(drawing, format="svg", dpi=200)
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
    image = f'<img alt="Page {number} of the card, whose numbers follow as text" src="{source}">'
    return "\n".join(['<div class="page">', image, *map(_spot, sheet.hovers), "</div>"])


def _spot(hover: Hover) -> str:
    """A text near the page's right or top edge opens inwards."""
    classes = "spot" + " right" * bool(hover.left > WIDTH / 2) + " high" * bool(hover.top < 2)
    across = f"left:{hover.left / WIDTH:.2%};width:{hover.width / WIDTH:.2%}"
    down = f"top:{hover.top / HEIGHT:.2%};height:{hover.height / HEIGHT:.2%}"
    return f'<div class="{classes}" style="{across};{down}"><div class="tip">{escape(hover.text)}</div></div>'
