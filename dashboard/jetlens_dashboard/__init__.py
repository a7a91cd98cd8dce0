"""The jetlens dashboard. `explore` shows it in a notebook; every other name is private."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submod_attrs={"notebook": ["explore"]})
