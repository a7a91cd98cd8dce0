"""A card as A4 pages, drawn from its results alone, so that a saved card can be drawn again."""

from pathlib import Path

from matplotlib.backends.backend_pdf import PdfPages

from jetlens.cards import wording
from jetlens.cards.pages import details, front, html
from jetlens.cards.pages.sheet import Sheet
from jetlens.cards.results import Results

_DOTS_PER_INCH = 200


def sheets(results: Results, only_first: bool = False) -> list[Sheet]:
    drawn = [front.page(results), *([] if only_first else details.pages(results))]
    for number, sheet in enumerate(drawn, 1):
        origin = wording.origin(results.detectors[0]) if number == 1 and len(results.detectors) == 1 else []
        sheet.finish([*wording.versions(results), *origin], "" if only_first else f"{number} of {len(drawn)}")
    return drawn


def write(results: Results, path: Path) -> None:
    """In the format that the path's suffix names."""
    suffix = path.suffix.lower()
    if suffix == ".html":
        path.write_text(html.document(results, sheets(results)), encoding="utf-8")
    elif suffix == ".pdf":
        with PdfPages(path) as pdf:
            for sheet in sheets(results):
                pdf.savefig(sheet.figure, dpi=_DOTS_PER_INCH)
    else:
        sheets(results, only_first=True)[0].figure.savefig(path, dpi=_DOTS_PER_INCH)
