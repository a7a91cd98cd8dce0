"""Indexing atlases while the server already answers."""

import logging
import math
import threading
import time
from contextlib import suppress

from jetlens import JetlensError
from jetlens import queries as q
from jetlens.plot import maps, palette
from jetlens_dashboard.session.catalogue import AtlasDisplay
from jetlens_dashboard.session.state import initial

PATIENCE_SECONDS = 3


class Preparation:
    """One atlas's index and the answers of its first page, worked out on a thread."""

    def __init__(self, display: AtlasDisplay) -> None:
        self.display, self.atlas = display, display.atlas
        self.steps = (0, 1)
        self.problem = ""
        self.done = threading.Event()
        self._patient_until = time.monotonic() + PATIENCE_SECONDS
        threading.Thread(target=self._run, daemon=True).start()

    def is_done_soon(self) -> bool:
        """An index that is there already opens in a moment, which is not worth a page of its own."""
        return self.done.wait(max(self._patient_until - time.monotonic(), 0))

    def _run(self) -> None:
        try:
            q.precompute(self.atlas.store, lambda done, total: setattr(self, "steps", (done, total + 1)))
            first = q.ResolvedView(self.atlas.store, initial(self.display))
            with suppress(JetlensError):  # a page that meets the same error shows it
                q.load_first_answers(first)
                maps.jets(first, maps.viewport(first, (64, 64)), palette.LIGHT)
        except JetlensError as error:
            self.problem = str(error).replace(str(self.atlas.path), self.atlas.name)
        except Exception:
            logging.getLogger("jetlens").exception("Indexing %s failed", self.atlas.path)
            self.problem = "The atlas could not be indexed. The server's log has the details."
        finally:
            self.done.set()


def preparation_of(display: AtlasDisplay) -> Preparation:
    """It starts when it is first asked for."""
    return display.atlas.store.cache.setdefault("preparations", q.Cache(math.inf)).get(
        None, lambda: Preparation(display)
    )
