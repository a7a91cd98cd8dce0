"""Draw the README's grid of kinds and the manual's card from the probes: `python docs/images/kinds.py`."""

import io
from pathlib import Path

from PIL import Image

import jetlens as jl
from jetlens import queries as q
from jetlens.measures.breadth.tables import efficiency_by_kind
from jetlens.plot import chart, export, kinds


def save(figure, name, **options):
    content = io.BytesIO()
    figure.savefig(content, format="png", **options)
    Image.open(content).convert("RGB").save(Path(__file__).with_name(name), optimize=True)


probes, panels = jl.Atlas.open("probes"), []
for title, detector, flat in (
    ("Autoencoder", "autoencoder", False),
    ("The same, made flat in mass", "autoencoder", True),
    ("wide, supervised and flat in mass", "wide", True),
):
    resolved = q.resolve_view(probes, detectors=[detector], flat=flat)
    table = efficiency_by_kind(resolved)
    panel = kinds.grid_chart(resolved.kinds, table, pictures=not panels)
    if detector != "wide":
        panel = panel.but(marks=[m.without_bar() if isinstance(m, chart.Image) else m for m in panel.marks])
    panels.append(panel.but(title=f"{title}: breadth {table.attrs['breadth']:.2f}"))

figure = export.figure_of(panels)
for place, axes in enumerate(figure.axes):
    axes.set_title(axes.get_title("left"), loc="left", fontsize=14)
    axes.tick_params(labelleft=place == 0)
figure.set_figwidth(17)
save(figure, "kinds.png", dpi=105, bbox_inches="tight")
save(jl.card("autoencoder", background="jets").figure(), "card.png", dpi=125)
