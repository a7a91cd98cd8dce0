"""A view applied to an atlas. Every table, list and plot is made from one, so they cover the same jets."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jetlens.errors import JetlensError
from jetlens.evaluation.grids import Grid
from jetlens.evaluation.working_point import WorkingPoint
from jetlens.index.cells import grid_of
from jetlens.index.flat_scores import Flattening, flattening_of, jet_masses
from jetlens.index.kinds import AtlasKinds, kinds_of
from jetlens.index.map_index import CLASSES, MapIndex, map_index
from jetlens.index.members import resolve
from jetlens.index.scores import score_range
from jetlens.kinds.groups import ALL, group_samples
from jetlens.measures.curves import roc
from jetlens.measures.thresholds import (
    JETS_OF_CUT,
    NO_DETECTOR,
    point_reaching,
    reached,
    share_passing,
    why_not_flat,
    working_point_of,
)
from jetlens.store.columns import SCORE_PREFIX, find
from jetlens.store.store import Store
from jetlens.view.filters import AnyFilter
from jetlens.view.selection import Brush, Selection
from jetlens.view.settings import Cells, Cut, CutKind, percent
from jetlens.view.view import DetectorOptions, DifferenceOptions, HistogramOptions, Region, View

# In an atlas with more detectors than this, the tables list only those that are chosen.
MAX_LISTED = 16
USUAL_HISTOGRAMS = ("mass", "tau21", "tau32", "tau43")
_TIED = 1.1  # one jet more than the fewest that a cut may rest on
_NAMED = 3  # samples or detectors in one description


@dataclass(frozen=True, eq=False)
class ResolvedView:
    """An atlas and a view whose names are all in that atlas. `resolve_view` checks that they are.

    Three sets of jets follow from it, each inside the one before.

    scope       All jets: those of the samples that are switched on that pass the filters. Thresholds are
                always set on these, so that a detector makes the same cut in every region.
    population  The jets that the selection is compared with. A brush cuts both a region and the rest.
    selection   The jets of the selected region, if there is one, that lie under every brush and are of
                the selected kind, if there is one.
    """

    store: Store
    view: View

    @cached_property
    def index(self) -> MapIndex:
        return map_index(self.store, self.view.embedding).made_flat(
            self.flattening if self.view.flat else None
        )

    @cached_property
    def flattening(self) -> Flattening | None:
        """What flat scores are flat in: the view's columns, or else the jet masses that there are."""
        against = self.view.flat or jet_masses(self.store)
        return flattening_of(self.store, against, self.scope) if against else None

    def why_not_flat(self, detectors: Iterable[str]) -> str:
        """Why one of these detectors has no flat score in a view that asks for one."""
        return next(filter(None, (why_not_flat(self.index, name) for name in detectors)), "")

    @property
    def why_no_curves(self) -> str:
        """Why no detector has a ROC curve in the scope, if its labels or weights allow none."""
        some = self.detectors or self.listed
        return roc(self.index.raw, some[0], self.scope).reason if some else NO_DETECTOR

    @property
    def kinds(self) -> AtlasKinds:
        """The kinds that breadth is measured over. If the atlas has none, their `reason` says so."""
        return kinds_of(self.store, self.view.kind_source)

    @cached_property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The groups of signal samples, each of which has a breadth. If there are several, `all` is last."""
        samples = self.index.signal_samples
        groups = group_samples(samples, self.view.groups or None)
        is_whole = len(groups) == 1 and len(*groups.values()) == len(samples)
        return groups if is_whole or ALL in groups else groups | {ALL: samples}

    @cached_property
    def group(self) -> str:
        """The group whose signal is measured: the view's, or else the first with a sample switched on."""
        if self.view.group in self.groups:
            return str(self.view.group)
        off = set(self.view.hidden_samples)
        shown = [name for name, samples in self.groups.items() if not off.issuperset(samples)]
        return (shown or list(self.groups))[0]

    @cached_property
    def in_group(self) -> np.ndarray:
        """For each sample of the atlas, whether it belongs to that group."""
        return np.array([name in self.groups[self.group] for name in self.store.samples])

    def describe_signal(self) -> str:
        """The signal of that group in words, as in "the hadronic signal"."""
        if self.group == ALL and not self.view.groups.get(ALL):
            return "all the signal"
        return f"the signal of the group {self.group}" if self.view.groups else f"the {self.group} signal"

    def spelt(self, detector: str) -> str:
        return find(detector, self.store.detectors, self.store.name, "detector")

    @cached_property
    def cells(self) -> Cells:
        return self.view.cells

    @property
    def grid(self) -> Grid:
        """The cells that area is counted in. Its `note` names any far outliers that it leaves out."""
        return grid_of(self.index, self.cells)

    @cached_property
    def scope(self) -> Selection:
        return self.view.scope

    @cached_property
    def selection(self) -> Selection:
        return self.view.selection

    @property
    def population(self) -> Selection:
        return self.selection.population

    @property
    def measured(self) -> Selection:
        """The jets that detectors are compared on: the selection, unless the whole map is asked for.

        They are of every kind, so that picking a kind leaves the others to compare it with.
        """
        whole = self.view.section(DetectorOptions).whole_map
        return self.scope if whole else replace(self.selection, kind=None)

    @property
    def regions(self) -> dict[str, Selection]:
        return {region.name: self.view.selection_of(region) for region in self.view.regions}

    @property
    def against(self) -> Region | None:
        """The other region that the selection is compared with. None means the rest."""
        name, view = self.view.section(DifferenceOptions).against, self.view
        return next((each for each in view.regions if each.name == name and each is not view.region), None)

    @property
    def detectors(self) -> tuple[str, ...]:
        """The chosen detectors, whose curves are drawn and whose blind spots are found."""
        return self.view.detectors

    @property
    def listed(self) -> tuple[str, ...]:
        """The detectors that the tables list."""
        every = self.store.detectors
        return self.detectors if self.view.only_chosen or len(every) > MAX_LISTED else every

    @property
    def unlisted(self) -> str:
        """A sentence that says so, if the atlas has too many detectors for the tables to list them all."""
        listed, every = len(self.listed), len(self.store.detectors)
        if every <= MAX_LISTED or listed == every:
            return ""
        return f"Of the {every} detectors, only the {listed} chosen are listed."

    @property
    def detector(self) -> str | None:
        """The detector whose coverage the map shows."""
        return self.view.detector or next(iter(self.detectors), None)

    @property
    def pair(self) -> tuple[str, ...]:
        """The two detectors that are compared cell by cell. There is one if the atlas has no more."""
        options, every = self.view.section(DetectorOptions), self.store.detectors
        wanted = (options.first, options.second, *self.detectors, *every)
        return tuple(name for name in dict.fromkeys(wanted) if name in every)[:2]

    def pair_of(self, first: str | None, second: str | None) -> tuple[str, ...]:
        """Two different detectors to compare. Those that are not named are the view's own `pair`."""
        named = [self.spelt(name) for name in (first, second) if name is not None]
        pair = tuple(dict.fromkeys([*named, *self.pair]))[:2]
        if len(pair) < 2 or len(set(named)) < len(named):
            raise JetlensError("A comparison needs two different detectors.")
        return pair

    @property
    def compared_class(self) -> str:
        """Whether the pair is compared on signal, background or unlabelled jets."""
        wanted = (self.view.section(DetectorOptions).which, "signal", *CLASSES)
        return next((name for name in wanted if getattr(self.index, f"has_{name}")), "signal")

    @property
    def sculpted(self) -> str | None:
        """The first of `sculpted_columns`, for where there is room for only one."""
        return next(iter(self.sculpted_columns), None)

    @property
    def sculpted_columns(self) -> tuple[str, ...]:
        """The view's column to measure sculpting in, or else every mass that a search could fit."""
        if self.view.sculpting:
            return (self.view.sculpting,)
        return ("mjj",) * ("mjj" in self.store.observables) + jet_masses(self.store)

    @property
    def histogram_columns(self) -> list[str]:
        offered = [*self.store.observables, *(SCORE_PREFIX + name for name in self.store.detectors)]
        columns = self.view.section(HistogramOptions).columns
        if columns is None:
            return sorted(offered, key=lambda name: name not in USUAL_HISTOGRAMS)[: len(USUAL_HISTOGRAMS)]
        return [name for name in dict.fromkeys(columns) if name in offered]

    @property
    def passing(self) -> tuple[str, Cut] | None:
        """The detector and cut that jets must pass to enter the histograms, if the view asks for that."""
        if self.detector and self.view.section(HistogramOptions).passing:
            return self.detector, self.cut(self.detector)
        return None

    def cut(self, detector: str) -> Cut:
        """A detector's working point. If it is a score of another, this one matches that one's efficiency."""
        view = self.view
        if view.threshold_as != "score" or view.detector in (None, detector):
            return view.cut
        has_background = not math.isnan(self._reached("background_efficiency"))
        kind: CutKind = "background_efficiency" if has_background else "efficiency"
        return Cut(kind, self.efficiency(kind))

    @property
    def shares_a_background_efficiency(self) -> bool:
        """Whether the listed detectors are all held at one, so that what they keep can be compared."""
        kind = self.view.threshold_as
        return kind == "background_efficiency" or (kind == "score" and self.view.detector is not None)

    def cuts(self, detectors: Iterable[str] | None = None) -> dict[str, Cut]:
        """The working point of each of these detectors, by default the chosen ones."""
        return {name: self.cut(name) for name in (self.detectors if detectors is None else detectors)}

    def threshold(self, detector: str) -> float:
        """A detector's working point as a finite score. If no jet passes, that is its highest score.

        It is the place for a slider, so it is given even where too few jets support the cut. If the jets that
        the efficiency is of are switched off, it is taken as a share of those that are on.
        """
        cut = self.cut(detector)
        score = working_point_of(self.index, detector, cut, self.scope).threshold
        for kind in () if cut.kind == "score" else (cut.kind, "efficiency"):
            if not math.isfinite(score):
                score = point_reaching(self.index, detector, kind, cut.value, self.scope).threshold
        return next((x for x in (score, score_range(self.index, detector)[1]) if math.isfinite(x)), 0.0)

    def fixed_cut(self, detector: str) -> Cut:
        """A detector's working point as a cut that stays where it is, whichever samples are switched on."""
        point = working_point_of(self.index, detector, self.cut(detector), self.scope)
        return Cut("score", self.threshold(detector), point.tied_share)

    def efficiency(self, kind: str) -> float:
        """The efficiency of this kind that the detector on the map reaches, or else the one last given."""
        value = self._reached(kind)
        return self.view.efficiency if math.isnan(value) else min(max(value, 0.0), 1.0)

    def _reached(self, kind: str) -> float:
        if self.detector is None:
            return math.nan
        return reached(self.index, self.detector, self.view.cut, self.scope, kind)

    def misses(self, detectors: Iterable[str]) -> dict[str, float]:
        """The efficiency that each of these detectors has, where too many jets have no score."""
        cuts = {name: cut for name, cut in self.cuts(detectors).items() if cut.kind != "score"}
        kept = {name: reached(self.index, name, cut, self.scope, cut.kind) for name, cut in cuts.items()}
        return {name: share for name, share in kept.items() if cuts[name].is_missed_by(share)}

    def cut_remarks(self, detectors: Iterable[str]) -> list[str]:
        """A sentence for each of these detectors whose threshold alone does not give its efficiency."""
        remarks = []
        for name, cut in self.cuts(detectors).items():
            point = working_point_of(self.index, name, cut, self.scope)
            if cut.kind == "score" or math.isnan(point.threshold):
                continue
            jets, kept = JETS_OF_CUT[cut.kind] or "jets", reached(self.index, name, cut, self.scope, cut.kind)
            with_all_tied = share_passing(
                self.index, name, WorkingPoint(point.threshold), self.scope, cut.kind
            )
            if cut.is_missed_by(kept):
                remarks.append(f"{name} keeps only {percent(kept)} of the {jets}, as the rest have no score.")
            elif with_all_tied > _TIED * cut.value:
                remarks.append(
                    f"{name} has many jets tied on its threshold, and {percent(point.tied_share)} of them "
                    f"pass. With all of them it would keep {percent(with_all_tied)} of the {jets}."
                )
        return remarks

    @property
    def budget(self) -> float:
        """The share of the background that a combination of detectors may keep."""
        cut = self.view.cut
        return cut.value if cut.kind == "background_efficiency" else self.efficiency("background_efficiency")

    def describe(self, selection: Selection | None = None) -> str:
        """Which jets these are, by default the selected ones, in words: "1,662 jets (Region 1)"."""
        selection = self.selection if selection is None else selection
        noun = "images" if self.store.manifest.kind == "images" else "jets"
        conditions = self.conditions(selection)
        if not conditions:
            return f"all {len(self.store):,} {noun}"
        return f"{len(resolve(self.index, selection)):,} {noun} ({', '.join(conditions)})"

    def conditions(self, selection: Selection) -> list[str]:
        """What picks these jets out of the atlas, in words."""
        parts = [*map(self.describe_range, selection.brushes), *map(self.describe_range, selection.filters)]
        if selection.kind:
            parts.insert(0, self.kinds.table["label"][selection.kind.number])
        if selection.shapes:
            drawn = replace(selection, kind=self.selection.kind)
            named = (name for name, each in self.regions.items() if each == drawn)
            region = self.view.region if drawn == self.selection else None
            name = region.name if region else next(named, "a region")
            parts.insert(0, f"{name}, inverted" if selection.invert else name)
        off = selection.samples_off
        if off:
            parts.append(f"without {', '.join(off) if len(off) <= _NAMED else f'{len(off)} samples'}")
        return parts

    def describe_range(self, cut: Brush | AnyFilter) -> str:
        """A brush or a filter in words, which say so if it is on a flat score."""
        return cut.renamed(self.index.name_of).describe()

    def describe_rest(self) -> str:
        """The jets that the selection is compared with."""
        return f"the rest of {self.describe(self.population)}"

    def describe_cut(self, detectors: Iterable[str] = ()) -> str:
        """The working point in words, as in "10% background efficiency, flat in mass".

        Give the detectors that are shown under these words, and they name those that miss that point.
        """
        view, shown = self.view, tuple(detectors)
        text, others = view.cut.describe(), [name for name in shown or self.listed if name != view.detector]
        if view.threshold_as == "score" and view.detector:
            text = f"{view.detector} {text}"
            text += f", the others at its {self.cut(others[0]).describe()}" if others else ""
        misses = [f"{name} keeps {percent(share)}" for name, share in self.misses(shown).items()]
        if len(misses) > _NAMED:
            misses[_NAMED - 1 :] = [f"and {len(misses) - _NAMED + 1} more miss it"]
        return text + self._flatness + (f", but {', '.join(misses)}" if misses else "")

    def describe_cut_of(self, detector: str) -> str:
        """One detector's working point in words, with the efficiency that it really has."""
        cut = self.cut(detector)
        share = self.misses([detector]).get(detector)
        if share is None:
            return cut.describe() + self._flatness
        return f"{cut.describe(share)} (no threshold gives {percent(cut.value)}){self._flatness}"

    @property
    def _flatness(self) -> str:
        return f", {self.index.flattening.describe()}" if self.index.flattening else ""

    def described(
        self,
        table: pd.DataFrame,
        jets: Selection,
        reason: str,
        cutting: Iterable[str] = (),
        by_area: bool = False,
    ) -> pd.DataFrame:
        """Give a table the `attrs` that all have, so that its numbers carry their own label.

        `jets` says which jets it covers, `working_point` where the detectors in `cutting` cut, `reason` why
        it is empty or lacks numbers, and `note` which jets lie too far out on the map to count in an area.
        """
        table.attrs = {
            "jets": self.describe(jets),
            "working_point": self.describe_cut(cutting),
            "reason": reason,
            "note": self.grid.note if by_area else "",
        }
        return table

    @property
    def provenance(self) -> dict[str, Any]:
        """What an exported table of detectors was measured on, and the view that gives it again."""
        return {
            "atlas": self.store.name,
            "embedding": self.index.embedding,
            "jets": self.describe(self.measured),
            "cuts": {name: cut.to_dict() for name, cut in self.cuts(self.listed).items()},
            "selection": self.measured.to_dict(),
            "cells": self.cells.to_dict(),
            "flat_in": list(self.view.flat),
            "kinds": self.kinds.name,
            "group": {self.group: list(self.groups[self.group])},
            "view": self.view.to_dict(),
        }
