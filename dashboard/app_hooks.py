"""`panel serve dashboard` runs this once, before the first session."""

import logging
import sys

from jetlens.errors import JetlensError
from jetlens_dashboard.app import prepare

ATLASES = sys.argv[1:]


def on_server_loaded(server_context: object) -> None:
    try:
        prepare(ATLASES)
    except JetlensError as error:  # the page says the same
        logging.getLogger("jetlens").error("%s", error)
