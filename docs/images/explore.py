"""Take the README's screenshot from the demo atlas: `python docs/images/explore.py`."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from dashboards import Dashboard, chromium
from servers import serve

from jetlens import Atlas

SAMPLE = "3p170"

atlas = Atlas.open("jets")
points = atlas.points("euclidean")[atlas.column("sample") == SAMPLE]
angles = np.linspace(0, 2 * np.pi, 36, endpoint=False)
circle = np.column_stack([np.cos(angles), np.sin(angles)]) * (1 + 0.06 * np.sin(3 * angles))[:, None]
lasso = np.median(points, axis=0) + 1.2 * circle * points.std(axis=0)

with serve("jets") as server, chromium() as browser:
    dashboard = Dashboard(browser, server)
    dashboard.open("jets")
    dashboard.lasso(lasso)
    dashboard.page.evaluate("document.activeElement.blur()")
    screenshot = Image.open(io.BytesIO(dashboard.page.screenshot()))
    dashboard.close()
screenshot.convert("RGB").save(Path(__file__).with_suffix(".png"), optimize=True)
