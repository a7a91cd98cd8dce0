"""Choosing among the jet collections of a file of events."""

import re

from jetlens.errors import JetlensError
from jetlens.io.containers.base import listing

INCOMPLETE = "jets whose constituents are not all in the file"
_LARGE = re.compile(r"fat|large|(ak|ca|kt|r)0?(8|1[0-9])(?!\d)", re.I)
_RADIUS = re.compile(r"(?:(?i:ak|ca|kt)|R)(\d{1,2})(?!\d)")


def candidates(collections: list[str], wanted: str | None) -> list[str]:
    """The collection asked for, or else the reconstructed large-radius ones, or else the best of the rest."""
    if wanted is not None:
        matches = [name for name in collections if name.lower() == wanted.lower()]
        if not matches:
            raise JetlensError(
                f"it has no jet collection {wanted!r} with constituents. Choose from {listing(collections)}."
            )
        return matches
    reconstructed = [name for name in collections if not name.startswith("Gen")] or collections
    large = [name for name in reconstructed if _LARGE.search(name)]
    return sorted(
        large or reconstructed, key=lambda name: (name != "FatJet", "15" in name, "PUPPI" not in name)
    )


def choice_note(chosen: str, collections: list[str]) -> str:
    if _LARGE.search(chosen):
        note = f"Took the large-radius collection {chosen}"
    else:
        note = f"Found no large-radius collection with constituents, and took {chosen}"
    others = [name for name in collections if name != chosen]
    return f"{note}; --collection can choose {listing(others)}." if others else f"{note}."


def named_radius(collection: str) -> float | None:
    """The radius that a collection's name gives.

    >>> [named_radius(name) for name in ("JetPUPPIAK8", "AntiKt10Jet", "FatJet")]
    [0.8, 1.0, None]
    """
    found = _RADIUS.search(collection)
    return int(found[1]) / 10 if found and int(found[1]) else None
