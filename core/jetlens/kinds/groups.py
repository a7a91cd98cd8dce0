"""Groups of signal samples, each of which has a breadth of its own.

A kind is a shape and a size, and holds jets of every make. Jets of leptons or photons are easy to tell from
QCD, so in one breadth over all samples they would hide a blindness to quarks.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from jetlens.errors import JetlensError

Groups = Mapping[str, str | Sequence[str]]

# The names that jetlens gives to the samples that it simulates, such as 2p among the probes and 2p80 in the
# demo. Nothing is guessed from any other name.
_STANDARD = {
    "hadronic": re.compile(r"[2-6]p\d*|gluons|heavy_flavour|Wprime|Threeprong|Fourprong"),
    "leptonic": re.compile(r"taus|leptons|photons|dark_leptons"),
    "dark": re.compile(r"semivisible|dark_hadrons|soft_bomb|Darkshower"),
}
STANDARD_GROUPS = tuple(_STANDARD)
ALL, OTHER = "all", "other"


def group_samples(samples: Iterable[str], groups: Groups | None = None) -> dict[str, tuple[str, ...]]:
    """The signal `samples` that each group holds. No group is empty, and the first gives the headline.

    By default the groups are hadronic, leptonic and dark, and `other` takes the samples whose names jetlens
    does not know. If it knows none, there is the one group `all`. Your own `groups` give each name its
    samples, or patterns such as "Zprime*". They may overlap, and need not hold every sample.

    >>> group_samples(["photons", "2p80", "3p170", "Hbb"])
    {'hadronic': ('2p80', '3p170'), 'leptonic': ('photons',), 'other': ('Hbb',)}
    >>> group_samples(["Hbb", "Hcc", "top"], {"higgs": "H*"})
    {'higgs': ('Hbb', 'Hcc')}
    """
    names = tuple(dict.fromkeys(samples))
    if groups is None:
        return _standard(names)
    if not isinstance(groups, Mapping) or not groups:
        raise JetlensError("Give groups as a dictionary of names and samples, such as {'tops': ['3p*']}.")
    return {str(group): _matching(names, str(group), wanted) for group, wanted in groups.items()}


def parse_groups(entries: Iterable[str]) -> dict[str, list[str]] | None:
    """Groups as the command line gives them, or None if it gives none.

    >>> parse_groups(["few=2p,3p", "dark=dark_*"])
    {'few': ['2p', '3p'], 'dark': ['dark_*']}
    """
    groups: dict[str, list[str]] = {}
    for entry in entries:
        name, _, listed = entry.partition("=")
        samples = [sample.strip() for sample in listed.split(",") if sample.strip()]
        if not name.strip() or not samples:
            raise JetlensError(f"Write a group as NAME=SAMPLE,SAMPLE, such as few=2p,3p, and not {entry!r}.")
        groups.setdefault(name.strip(), []).extend(samples)
    return groups or None


def _standard(names: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    found = {group: tuple(filter(pattern.fullmatch, names)) for group, pattern in _STANDARD.items()}
    known = {name for members in found.values() for name in members}
    found[OTHER if known else ALL] = tuple(name for name in names if name not in known)
    return {group: members for group, members in found.items() if members}


def _matching(names: tuple[str, ...], group: str, wanted: str | Sequence[str]) -> tuple[str, ...]:
    members: set[str] = set()
    for pattern in map(str, [wanted] if isinstance(wanted, str) else wanted):
        # A sample's own name may hold brackets, which a pattern would read otherwise.
        matches = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            raise JetlensError(
                f"The group {group!r} names {pattern!r}, which is no signal sample. "
                f"Choose from {', '.join(names) or 'none'}."
            )
        members.update(matches)
    if not members:
        raise JetlensError(f"The group {group!r} is empty. Give it at least one signal sample.")
    return tuple(name for name in names if name in members)
