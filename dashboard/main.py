"""`panel serve dashboard --address 127.0.0.1 [--args ATLAS...]` runs this once for each session."""

import sys

from jetlens_dashboard.app import page_for_request

page_for_request(sys.argv[1:]).servable(title="jetlens")
