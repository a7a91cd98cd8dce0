"""The settings that every table and plot of an atlas takes by name, declared and described once."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypedDict, TypeVar

from numpy.typing import ArrayLike

from jetlens.signatures import show_parameters

Names = str | Sequence[str]
Method = TypeVar("Method", bound=Callable[..., object])


class ViewSettings(TypedDict, total=False):
    """The settings that change a view. Every table and plot of an atlas takes them by name.

    background_efficiency  The working point, as the share of the background that passes. Default: 0.1.
    signal_efficiency      Or as the share of the signal.
    efficiency             Or as the share of all jets.
    threshold              Or as a score. With `detector`, the others are held at that one's efficiency.
    detectors              Only these detectors.
    detector               The one of them that a plot of a single detector shows.
    without                Samples to leave out.
    where                  Cuts on columns, such as "100 < mass < 200 or abs(eta) < 1". Thresholds are set
                           on the jets that pass them.
    signal_where           Cuts on the signal alone, such as "truth_prongs == 3". The other jets all stay.
    jet                    For two-jet events: "heavier", which is the default, "lighter" or "both".
    polygon                (m, 2) vertices of a region to select. That leaves the thresholds as they are.
    plane                  Two columns, if the polygon lies in their plane and not on the map.
    region                 The name of one of the view's regions to select, or None for the whole map.
    flat                   Make every score flat for the background: True for the plain and the groomed mass,
                           or columns, such as "mass,pt".
    sculpting              The column to measure sculpting in. By default it is each mass.
    group                  The signal samples whose breadth is measured: "hadronic", "leptonic", "dark",
                           "other" or "all". By default it is the first of these that the atlas has.
    groups                 Groups of your own in place of those, such as {"tops": ["3p80", "Top*"]}.
    kinds                  Kinds of your own: a column of labels, or two observables to bin.
    kind_bins              The number of bins in each of those two. Default: 8.
    kind                   Select the jets of one kind, by its number or its label in `efficiency_by_kind`.
    embedding              The map. By default it is the first.
    bins                   The number of cells across the map, in which area is counted. Default: 64.
    min_count              A cell is covered when more than this many of its jets pass. Default: 3.
    extent                 (x0, x1, y0, y1) for the cells to span. By default that is all but far outliers.

    Returns a plain dictionary, for settings that several calls share.

    >>> import jetlens as jl
    >>> tight = ViewSettings(background_efficiency=0.01, where="pt > 300")
    >>> jl.Atlas.open("toy").view(**tight).cut.describe()
    '1% background efficiency'
    """

    background_efficiency: float | None
    signal_efficiency: float | None
    efficiency: float | None
    threshold: float | None
    detectors: Names | None
    detector: str | None
    without: Names | None
    where: Names | None
    signal_where: Names | None
    jet: Literal["heavier", "lighter", "both"] | None
    polygon: ArrayLike | None
    plane: Names | None
    region: str | None
    flat: Names | bool | None
    sculpting: str | None
    group: str | None
    groups: Mapping[str, Names] | None
    kinds: Names | None
    kind_bins: int | None
    kind: int | str | None
    embedding: str | None
    bins: int | None
    min_count: int | None
    extent: Sequence[float] | None


def shows_settings(method: Method) -> Method:
    """Spell out a method's `**settings` for help() and notebooks, which do not look into a TypedDict."""
    *own, rest = inspect.signature(method).parameters.values()
    taken = {each.name for each in own}
    names = [name for name in ViewSettings.__annotations__ if name not in taken]
    settings = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in names]
    show_parameters(method, [*own, *settings, rest])
    if method.__doc__ and ViewSettings.__doc__:  # python -OO drops them
        listed = textwrap.indent(inspect.cleandoc(ViewSettings.__doc__).split("\n\n")[1], "  ")
        method.__doc__ = f"{inspect.cleandoc(method.__doc__)}\n\nThe settings:\n\n{listed}"
    return method
