"""What jetlens offers its users."""

import inspect
from functools import cache, cached_property

import jetlens as jl
import jetlens_dashboard
from jetlens.evaluation.area import AreaRoc
from jetlens.evaluation.breadth import Breadth
from jetlens.evaluation.roc import Roc
from jetlens.plot.methods import Plots
from jetlens_dashboard.notebook import Explorer


@cache
def public():
    """Each public object, and each class of result, by its name in the reference."""
    packages = {"jl": jl, "jl.detectors": jl.detectors, "jetlens_dashboard": jetlens_dashboard}
    named = {f"{prefix}.{name}": getattr(of, name) for prefix, of in packages.items() for name in of.__all__}
    del named["jl.detectors"]
    results = (AreaRoc, Breadth, Explorer, Roc)
    return named | {"atlas.plot": Plots} | {each.__name__: each for each in results}


def members(owner):
    """The public methods and properties that a class has from jetlens, and not from a library."""
    found = {}
    for base in reversed(getattr(owner, "__mro__", [])):
        if base.__module__.startswith("jetlens"):
            for name, member in vars(base).items():
                wrapped = isinstance(member, property | cached_property | classmethod | staticmethod)
                if not name.startswith("_") and (wrapped or inspect.isfunction(member)):
                    found[name] = member
    return found
