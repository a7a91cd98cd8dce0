"""The explorer as a notebook cell's output."""

from os import PathLike
from typing import Any

import pandas as pd
import panel as pn

from jetlens import Atlas
from jetlens import queries as q
from jetlens_dashboard.app import page_for
from jetlens_dashboard.session.catalogue import DEMO, AtlasDisplay, Catalogue
from jetlens_dashboard.session.kernel import KernelWatch
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State, initial
from jetlens_dashboard.ui.reload import carried_over, reload_offer


class Explorer:
    """The dashboard inside a notebook, as `explore` returns it.

    Its attributes always describe what is selected in it.

    >>> from jetlens_dashboard import explore
    >>> explorer = explore("toy")
    >>> explorer.view.embedding, explorer.regions
    ('euclidean', {})
    """

    def __init__(self, atlas: Atlas, height: int) -> None:
        # It opens the atlas for itself, so that a score added in another cell changes nothing under it.
        self._catalogue = Catalogue([str(atlas.path)])
        self._page = pn.Column(sizing_mode="stretch_width", height=height)
        self._watch = KernelWatch(self._send_again)
        display = self._catalogue[atlas.name]
        self._open(display, initial(display))

    def _open(self, display: AtlasDisplay, state: State) -> None:
        self._session = Session(display, state, owns_page=False)
        offer = reload_offer(self._session, self._catalogue, self._open)
        self._page.objects = [self._watch, page_for(self._session, notices=[offer])]
        self._session.after_draw = lambda: pn.io.push_notebook(self._page)

    def _send_again(self) -> None:
        history = self._session.history
        self._open(self._session.display, self._session.state)
        self._session.history = history

    def reload(self) -> None:
        """Read the atlas again, after it has changed on disk, and keep the view.

        Returns nothing. The explorer's own button, "Atlas changed: reload", does the same.

        >>> from jetlens_dashboard import explore
        >>> explore("toy").reload()
        """
        display = self._catalogue.latest(self._session.display.name)
        self._open(display, carried_over(self._session, display))

    @property
    def view(self) -> q.View:
        """What is on screen. Give it to the atlas's tables and plots, as in `atlas.leaderboard(view)`."""
        return self._session.state

    @property
    def selection(self) -> pd.DataFrame:
        """The selected jets, indexed by their rows in the atlas. With no region, all that are shown."""
        return self._table(self._session.state)

    @property
    def regions(self) -> dict[str, pd.DataFrame]:
        """The jets of every named region."""
        state = self._session.state
        return {
            region.name: self._table(state.but(active=place)) for place, region in enumerate(state.regions)
        }

    def _table(self, state: State) -> pd.DataFrame:
        """Flat scores stand beside the stored ones, as in `Atlas.selection`."""
        return q.selected_jets(q.ResolvedView(self._session.atlas.store, state), None)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        self._watch.displayed()
        return self._page._repr_mimebundle_(include, exclude)


def explore(atlas: Atlas | str | PathLike[str] = DEMO, height: int = 800) -> Explorer:
    """Show the dashboard in a notebook. Make the result the last value of a cell, and draw a lasso in it.

    atlas   An `Atlas`, a folder or the name of a shipped atlas. By default it is the demo.
    height  The explorer's height in pixels.

    Returns an `Explorer`, whose `selection` holds the selected jets as a DataFrame.

    >>> from jetlens_dashboard import explore
    >>> explorer = explore("toy")
    >>> len(explorer.selection)  # with no lasso yet, every jet
    28000
    """
    pn.extension(inline=True)
    return Explorer(atlas if isinstance(atlas, Atlas) else Atlas.open(atlas), height)
