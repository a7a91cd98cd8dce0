"""What the map, breadth and the area-adjusted ROC are, and what this atlas holds."""

from importlib.metadata import version

from markupsafe import Markup

from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import html
from jetlens_dashboard.ui.tabs import Tab

EXPLANATION = Markup("""
<h2>The map</h2>
<p>The Energy Mover's Distance (EMD) between two jets is the least work that rearranges the energy of one into
that of the other. A neural network places each jet on the map so that distances there approximate the EMD:
jets that look alike lie together. Only distances mean anything; the axes do not. The Poincaré disk is curved,
and has more room towards its rim than it seems to. Two dimensions cannot keep every distance, so the
distortion is given below.</p>

<h2>Kinds and breadth</h2>
<p>A <i>kind</i> of jet is a shape and a size, such as three even prongs of about 170 GeV. A detector's
<i>breadth</i> is its mean signal efficiency over the kinds that hold signal, so every kind counts the same,
however many jets it has. A random score's breadth is its background efficiency. A cut on the mass alone keeps
all the heavy kinds, so rank detectors by their <i>flat</i> breadth, for which each score is changed to keep
the same share of the background at every mass.</p>

<h2>The area-adjusted ROC</h2>
<p>An ordinary ROC curve counts jets, so a detector can score well on one narrow kind of signal.
The area-adjusted curve counts places. The map is cut into cells of equal area, and a cell is <i>covered</i>
when more than the minimum count of its jets pass the threshold. Area TPR is the share of signal cells still
covered after the cut, and area FPR that of background cells. It ignores weights, and it depends on the
sample size and the cell size: compare detectors on one atlas and one grid, and against the grey curve of a
random score, which is not the diagonal.</p>
<p>The map and this curve come from Park, Harris and Ostdiek, arXiv:2208.05484.</p>

<h2>Getting around</h2>
<p>The questions above the map are ready views, and each comes with its answer. Rest the mouse on the map to
see the nearest jet. Drag to lasso, scroll to zoom, and tap a jet to inspect it. The buttons beside the map
switch to a box or to moving. Drag across a histogram to filter the map, and tap it to clear the filter. The
address of this page always holds the whole view. Ctrl+Z undoes. Hover over a control to see what it does.</p>
""")


def build(session: Session) -> html.Html:
    atlas, display = session.atlas, session.display
    size = f"{len(atlas):,} {display.noun} in {len(atlas.samples):,} sample{'s' * (len(atlas.samples) > 1)}. "
    rows = (
        [
            name,
            info.geometry.name,
            str(info.dim),
            html.number(
                (info.distortion or {}).get("mean_relative_error"), ".1%", "Not measured for this map"
            ),
        ]
        for name, info in atlas.embeddings.items()
    )
    credits = [(name, each.credit) for name, each in atlas.store.manifest.detectors.items() if each.credit]
    content = (
        EXPLANATION,
        html.element("h2", f"This atlas: {display.name}"),
        html.element("p", size, atlas.store.manifest.description),
        html.table(["Embedding", "Geometry", "Dimensions", "Mean relative error of distances"], rows),
        *(html.element("p", html.element("b", name), ": ", credit) for name, credit in credits),
        html.element("p", f"jetlens {version('jetlens')}", classes="note"),
    )
    return html.Html(html.element("div", *content, classes="prose"), label="about", margin=(0, 24))


TAB = Tab("about", "About", 90, build, "What the map and the curves mean", controls=())
