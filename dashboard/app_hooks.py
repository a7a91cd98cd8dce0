"""`panel serve dashboard` runs this once, before the first session."""

import sys

from jetlens_dashboard.server.panel_serve import start

ARGUMENTS = sys.argv[1:]


def on_server_loaded(server_context: object) -> None:
    start(ARGUMENTS)
