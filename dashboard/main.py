"""`panel serve dashboard [--args ATLAS...]` runs this once for each session."""

import sys

from jetlens_dashboard.app import page_for_request
from jetlens_dashboard.server.panel_serve import atlases_in

page_for_request(atlases_in(sys.argv[1:])).servable(title="jetlens")
