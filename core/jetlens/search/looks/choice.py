"""Taking every look at a window, and choosing the one whose excess is hardest to get by chance.

A prior helps where it is right and harms where it is wrong, so each is only one look among several. Every
look gets an equal share of the chance of a false discovery, and divides that among its own tests.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from jetlens.search import peak
from jetlens.search.bins import Bins
from jetlens.search.cuts import count_tests, cut_and_fit, possible_cuts
from jetlens.search.features import LHCO, PARTICLES, SIDES, of_side
from jetlens.search.looks.importance import shuffled_significances
from jetlens.search.looks.look import PRESELECTED, Data, Look
from jetlens.search.looks.priors import PRIORS, columns_of
from jetlens.search.looks.templates import best_template
from jetlens.search.looks.window import Searched, bins_to_try, search_window
from jetlens.search.methods import untrained
from jetlens.search.result import Confirmation, HuntLook, HuntWindow, Window
from jetlens.search.settings import Plan

TREES, ENSEMBLE, PRESELECTING = "trees", "ensemble", "wide-ensemble"
_FEW_FEATURES = 8
_WIDE = [of_side("prior_wide", side) for side in SIDES]
_LEAST_PRESELECTED = 100  # in the window, and in each sideband
_LEAST_CONFIRMING = 4  # events that pass, which is what 30% held back leave of the tightest cut
_LOOSEST_TEMPLATE_CUT = 0.01
_PREFERRED = f"among the {PRESELECTED:.0%} of the events that wide prefers"
_WORTH_EXPLAINING = 2.0  # as a global significance


@dataclass(frozen=True, eq=False)
class Looked:
    """The tests of a window's best look, its ranks, and the test of any events that were held back."""

    found: HuntWindow
    ranks: np.ndarray
    confirmation: Confirmation | None


def look_names(features: Sequence[str], plan: Plan) -> list[str]:
    """The looks that these features allow for."""
    names = [TREES if plan.detector is not None else "score"]
    if plan.every_look:
        names += [ENSEMBLE] * (len(features) > _FEW_FEATURES)
        names += [PRESELECTING] * (len(features) > _FEW_FEATURES and set(features) >= set(_WIDE))
        names += [prior for prior in PRIORS if set(features) >= set(columns_of(prior))]
    return names


def among_looks(look: HuntLook, n_looks: int) -> float:
    """A look's significance, allowing for all of its own tests and for the other looks."""
    if look.significance is None:
        return -np.inf
    return peak.among_many(look.significance, n_looks * look.n_tests)


def look_at(data: Data, window: Window, plan: Plan, explains: bool = False) -> Looked:
    """With `explains`, an excess also gets the importance of each group of features."""
    choices = bins_to_try(data.masses[~data.held], window, plan)
    names = look_names(list(data.features), plan)
    searches, looks = [], []
    for look in _looks(data, names, choices[0], plan):
        searches.append(search_window(data, look, choices, plan))
        looks.append(_summary(look, searches[-1].found, plan))
    strengths = [among_looks(look, len(names)) for look in looks]
    is_sound = any(look.is_trained and look.significance is not None for look in looks)
    best = int(np.argmax(strengths)) if is_sound else 0
    searched, found = searches[best], searches[best].found
    notes = [
        f"The look {look.name} is not counted. {each.found.refusals[0]}"
        for look, each in zip(looks, searches, strict=True)
        if each.found.refusals and each is not searched
    ]
    found = found.but(look=looks[best].name, looks=looks, notes=(*found.notes, *notes))
    if explains and strengths[best] > _WORTH_EXPLAINING and found.best_cut.efficiency < 1:
        unshuffled, shuffled = shuffled_significances(data, searched)
        found = found.but(unshuffled=unshuffled, shuffled=shuffled)
    return Looked(found, searched.ranks, _confirmation(data, searched))


def _looks(data: Data, names: list[str], bins: Bins, plan: Plan) -> Iterator[Look]:
    features = data.features
    if ENSEMBLE not in names:
        yield Look(names[0], features, plan.detector)
    else:
        # The screen of the default trees tries every pair of features, and gains little from the made ones.
        plain = [name for name in features if name in LHCO or name not in PARTICLES] or list(features)
        yield Look(TREES, features[plain], plan.detector, description=f"on {_counted(len(plain))}")
        ensemble = untrained("cwola-ensemble", n_folds=plan.detector.n_folds)
        yield Look(ENSEMBLE, features, ensemble, description=f"on {_counted(features.shape[1])}")
    if PRESELECTING in names:
        prior = features[_WIDE].sum(axis=1).to_numpy()
        if _is_filled(data, prior, bins, plan):
            yield Look(PRESELECTING, features, ensemble, prior, description=_PREFERRED)
    searched = ~data.held
    cuts = possible_cuts(bins, data.masses[searched], plan)
    cuts = [cut for cut in cuts if cut <= _LOOSEST_TEMPLATE_CUT] or cuts[-1:]
    for name in PRIORS:
        if name in names and cuts:
            inputs = features[columns_of(name)]
            template = best_template(name, inputs[searched], data.masses[searched], bins, cuts, plan)
            yield Look(name, inputs, template=template, description=template.describe())


def _counted(features: int) -> str:
    return f"{features} feature{'s' * (features > 1)}"


def _is_filled(data: Data, prior: np.ndarray, bins: Bins, plan: Plan) -> bool:
    (low, high), side = bins.window, plan.sideband_of(bins.window)
    near = bins.holds(data.masses) & ~data.held
    masses = data.masses[near][prior[near] >= np.quantile(prior[near], 1 - PRESELECTED)]
    return bool(np.histogram(masses, [low - side, low, high, high + side])[0].min() >= _LEAST_PRESELECTED)


def _summary(look: Look, found: HuntWindow, plan: Plan) -> HuntLook:
    return HuntLook(
        name=look.name,
        description=look.description,
        is_trained=look.detector is not None,
        choices=look.choices,
        n_tests=look.choices * count_tests(found.cuts, look.plan(plan), found.window),
        efficiency=found.best_cut.efficiency,
        significance=None if found.refusals else found.best_cut.significance,
    )


def _confirmation(data: Data, searched: Searched) -> Confirmation | None:
    """No model has seen the events that were held back, so they count in full, and nothing is chosen."""
    if not data.held.any() or searched.found.refusals:
        return None
    cut, ranks = searched.found.best_cut, np.where(data.held, searched.scored.ranks(), np.nan)
    fixed = replace(searched.plan, detector=None)
    *_, test = cut_and_fit(searched.bins, data.masses, ranks, [cut.efficiency], fixed, cut)
    if sum(test.counts) < _LEAST_CONFIRMING:
        test = test.but(significance=None, counting_significance=None)
    return Confirmation(events=int(np.count_nonzero(data.held)), cut=test)
