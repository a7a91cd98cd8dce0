"""The explorer as a notebook cell's output."""

from os import PathLike
from typing import Any

import pandas as pd
import panel as pn

from jetlens import query as q
from jetlens.atlas import Atlas
from jetlens_dashboard.app import page_for
from jetlens_dashboard.catalogue import DEMO, AtlasDisplay
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import initial


class Explorer:
    """The dashboard inside a notebook. Its attributes always describe what is selected in it."""

    def __init__(self, atlas: Atlas, height: int) -> None:
        display = AtlasDisplay(atlas, atlas.name)
        self._session = Session(display, initial(display), owns_page=False)
        self._page = page_for(self._session, height=height)
        self._session.after_draw = lambda: pn.io.push_notebook(self._page)

    @property
    def view(self) -> q.View:
        """What is on screen. Give it to the atlas's tables and plots, as in `atlas.leaderboard(view)`."""
        return self._session.state

    @property
    def selection(self) -> pd.DataFrame:
        """The selected jets, indexed by their rows in the atlas. With no region, all that are shown."""
        return self._table(self._session.state.selection)

    @property
    def regions(self) -> dict[str, pd.DataFrame]:
        """The jets of every named region."""
        state = self._session.state
        return {region.name: self._table(state.selection_of(region)) for region in state.regions}

    def _table(self, selection: q.Selection) -> pd.DataFrame:
        return self._session.atlas.to_pandas(rows=q.rows(self._session.index, selection))

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return self._page._repr_mimebundle_(include, exclude)


def explore(atlas: Atlas | str | PathLike[str] = DEMO, height: int = 800) -> Explorer:
    """Show the dashboard in a notebook, for an `Atlas`, a folder or the name of a shipped atlas.

    Make the result the last value of a cell, and draw a lasso in it. Its `selection` then holds those jets as
    a DataFrame. `height` is in pixels.
    """
    pn.extension(inline=True)
    return Explorer(atlas if isinstance(atlas, Atlas) else Atlas.open(atlas), height)
