"""The atlases that a server offers: named when it starts, shared by all sessions, never written."""

import gc
import os
from collections.abc import Iterable
from functools import cache, cached_property

import jetlens_pretrained as pretrained
from jetlens import Atlas, JetlensError
from jetlens import queries as q
from jetlens.plot import palette, titles

DEMO = "jets"


class AtlasDisplay:
    """An atlas with the names, order and colours that it is shown in."""

    def __init__(self, atlas: Atlas, name: str) -> None:
        if not atlas.maps:
            raise JetlensError(f"{atlas.path} has no two-dimensional map to show. Build it with one.")
        self.atlas, self.name = atlas, name
        self.detector_colours = palette.detector_colours(atlas.detectors)
        self.columns = (*atlas.observables, *(q.SCORE_PREFIX + detector for detector in atlas.detectors))
        roles = {name: atlas.store.manifest.columns[name].role for name in atlas.columns}
        self.numeric_columns = tuple(
            name for name, role in roles.items() if role != "text" and name != "sample"
        )
        self.noun = titles.noun(atlas.store)

    @cached_property
    def sample_colours(self) -> dict[str, str]:
        """They depend on which samples are signal, so they wait for the index."""
        return palette.of_samples(self.atlas.store)

    @property
    def samples(self) -> tuple[str, ...]:
        return tuple(self.sample_colours)

    def title(self, column: str) -> str:
        """A column's axis title, with its unit."""
        return titles.axis_title(self.atlas.store, column)

    def is_outdated(self) -> bool:
        """Whether the atlas on disk is no longer this one. A copy made over it may have the same manifest."""
        try:
            self.atlas.store.check_unchanged()
        except JetlensError:
            return True
        return self.atlas.has_changed


class Catalogue:
    """The atlases by name, each as it was when last opened. The first is the default."""

    def __init__(self, sources: Iterable[str]) -> None:
        atlases = {atlas.path: atlas for atlas in map(Atlas.open, sources)}
        names = _names(list(atlases.values()))
        self._displays = {
            name: AtlasDisplay(atlas, name) for name, atlas in zip(names, atlases.values(), strict=True)
        }
        self.names = list(self._displays)

    def __getitem__(self, name: str) -> AtlasDisplay:
        return self._displays[name]

    def latest(self, name: str) -> AtlasDisplay:
        """The atlas as it now is on disk. Sessions that are open keep the one that they have."""
        display = self._displays[name]
        if display.is_outdated():
            self._displays[name] = display = AtlasDisplay(Atlas.open(display.atlas.path), name)
            gc.unfreeze()  # the server froze the atlases that it started with, which would never be freed
        return display


def _names(atlases: list[Atlas]) -> list[str]:
    """Links hold these names, so atlases of one name are told apart by their paths, never by their order."""
    names = []
    for atlas in atlases:
        namesakes = [other.path for other in atlases if other.name == atlas.name]
        if len(namesakes) == 1:
            names.append(atlas.name)
        else:
            names.append(f"{atlas.name} ({atlas.path.relative_to(os.path.commonpath(namesakes)).as_posix()})")
    return names


@cache
def open_catalogue(sources: tuple[str, ...]) -> Catalogue:
    """Open folders or shipped atlases; with none named, all the shipped ones."""
    shipped = sorted(pretrained.names(pretrained.ATLASES), key=lambda name: name != DEMO)
    if not sources and not shipped:
        raise JetlensError("There is no atlas to show. Make one with `jetlens build`, and name it.")
    return Catalogue(sources or shipped)
