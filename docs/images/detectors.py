"""Take the Detectors page's screenshot from the demo atlas: `python docs/images/detectors.py`."""

import io
import sys
from pathlib import Path

from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from dashboards import Dashboard, chromium
from servers import serve

with serve("jets") as server, chromium() as browser:
    dashboard = Dashboard(browser, server)
    pair = {"detectors": {"first": "wide"}}
    dashboard.open("jets", page="detectors", detectors=["autoencoder", "wide"], sections=pair)
    screenshot = Image.open(io.BytesIO(dashboard.page.screenshot()))
    dashboard.close()
screenshot.convert("RGB").save(Path(__file__).with_suffix(".png"), optimize=True)
