"""Draw the README's grid of kinds from the probes: `python docs/images/kinds.py`."""

import io
from pathlib import Path

from PIL import Image

from jetlens.measures.arguments import resolve_view
from jetlens.measures.breadth.by_kind import efficiency_by_kind
from jetlens.plot import chart, export, kinds
from jetlens.store.store import Store

probes, panels = Store.open("probes"), []
for title, detector, flat in (
    ("Autoencoder", "autoencoder", False),
    ("The same, flat in both masses", "autoencoder", True),
    ("wide, supervised and flat", "wide", True),
):
    resolved = resolve_view(probes, detectors=[detector], flat=flat, background_efficiency=0.01)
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
content = io.BytesIO()
figure.savefig(content, format="png", dpi=105, bbox_inches="tight")
Image.open(content).convert("RGB").save(Path(__file__).with_suffix(".png"), optimize=True)
