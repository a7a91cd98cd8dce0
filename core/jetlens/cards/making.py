"""From a detector to its card."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from jetlens.atlas import Atlas
from jetlens.cards import robustness, saving
from jetlens.cards.assembly import Assembly, Scored
from jetlens.cards.card import Card
from jetlens.cards.entrants import entrants, files_of
from jetlens.cards.own_background import Background
from jetlens.cards.probes import Names, Probes, opened, shipped_sets
from jetlens.cards.results import YourBackground
from jetlens.cards.robustness import Changes
from jetlens.cards.running import Scoring
from jetlens.errors import JetlensError
from jetlens.evaluation.roc import roc_of
from jetlens.evaluation.working_point import FEWEST_JETS
from jetlens.kinds.groups import Groups
from jetlens.signatures import shown_without_types
from jetlens.store.store import Progress, Store

_TRUTH = ("truth_mass", "truth_prongs")
_MOST_COLUMNS = 9


@shown_without_types
def card(
    detector: Any = None,
    name: str | None = None,
    *,
    scores: Any = None,
    probes: str | None = None,
    atlas: Atlas | str | os.PathLike[str] | None = None,
    background: Any = None,
    background_efficiency: float | None = None,
    groups: Groups | None = None,
    signal_where: Names = (),
    flat: Names | None = None,
    kinds: Names | None = None,
    kind_bins: int | None = None,
    versus: Names = (),
    variations: bool | Changes | None = None,
    quick: bool = False,
    lower_is_anomalous: bool = False,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    on_progress: Progress | None = None,
    **options: Any,
) -> Card:
    """Measure a detector on the standard probes, for a page that can go into a paper. No atlas is changed.

    detector               The name of a score in the atlas, anything that `Atlas.score` takes, such as a
                           `Network`, or an array or a file of scores. A list holds several trainings of one
                           detector. A dictionary names up to four, each with one training or a list.
    name                   The card's title.
    scores                 Or scores computed elsewhere, as anything that `Atlas.add_scores` takes, or a list
                           of such for several trainings.
    probes                 The shipped set to measure on: "probes", which is the default, or "probes-500".
    atlas                  Or other jets. The card then says that its numbers are not the standard ones.
    background             Your own background, as an atlas, a file or `Jets`, to compare with the QCD.
    background_efficiency  The headline's working point. Default: 0.01. 10%, 1% and 0.1% are always given.
    groups                 Groups of your own, as in {"tops": ["3p*"]}. The first gives the headline.
    signal_where           Cuts on the signal alone, such as "truth_prongs==3".
    flat                   The columns to make the score flat in. Default: the plain and the groomed mass.
    kinds, kind_bins       Kinds of your own, as in `Atlas.view`.
    versus                 Columns to show the efficiency against, besides the true mass and prong count.
    variations             False to leave them out, or your own, as in {"busy": {"pileup": 30}}. See `vary`.
    quick                  Use a fixed part of the jets, and no variations unless you ask for them.
    lower_is_anomalous     Negate the scores.
    output, overwrite      Where to save the card, as in `Card.save`. It is checked before the detector runs.
    on_progress            Called with the work done and its total. By default a long run shows a bar.
    options                Further arguments of `Atlas.score`, such as `device`, or of `Atlas.add_scores`,
                           such as `on`. Several `columns` are several trainings. A function gets no truth
                           unless `features` names it, and the card is then not standard.

    Returns the `Card`.

    >>> made = card(lambda jets: -jets["tau21"], "low tau21", quick=True)
    >>> made.results["standard"], 0 < made.breadth("hadronic", 0.1).value < 1
    (True, True)
    """
    given = entrants(detector, scores, name, options.pop("columns", None))
    changes = robustness.checked(variations, quick)
    measured_on = Probes.of(opened(probes, atlas), groups, flat, kinds, kind_bins, signal_where, quick)
    _check_working_point(measured_on, background_efficiency)
    columns = _columns(measured_on.store, versus)
    scoring = Scoring(measured_on, lower_is_anomalous, options, on_progress)
    scoring.check(given)

    own = None if background is None else Background.of(background)
    inputs = [measured_on.store.path, *(own.files if own else ())]
    inputs += [
        file.absolute() for trainings in given.values() for each in trainings for file in files_of(each)
    ]
    if output is not None:
        saving.check_free(saving.paths_for(output), inputs, overwrite)
    distance = _distance(own, measured_on)

    scored = [Scored.of(key, [scoring.of(each) for each in given[key]], measured_on) for key in given]
    report = on_progress or _ignore
    assembly = Assembly(measured_on, background_efficiency, columns, changes, quick, own, distance, report)
    made = Card(assembly.results(name or ", ".join(given), scored), inputs=inputs)
    if output is not None:
        made.save(output, overwrite=overwrite)
    return made


def _check_working_point(probes: Probes, rate: float | None) -> None:
    """What a weighted sample supports depends on the score. A cut that no score could set is refused now."""
    if rate is None:
        return
    if not 0 < rate < 1:
        raise JetlensError("The background efficiency must lie between 0 and 1, such as 0.01.")
    shares = probes.jets.shares(~probes.jets.signal)
    if rate < (1 - 1e-6) * np.sort(shares[shares > 0])[:FEWEST_JETS].sum():
        no_information = roc_of(np.zeros(len(shares)), probes.jets.signal, probes.jets.weights)
        raise JetlensError(f"No card can be made on {probes.store.name}. {no_information.why_not_at(rate)}")


def _columns(store: Store, versus: Names) -> tuple[str, ...]:
    numeric = [name for name, entry in store.manifest.columns.items() if entry.role not in ("text", "label")]
    asked: Sequence[str] = [versus] if isinstance(versus, str) else versus
    names = [*(name for name in _TRUTH if name in numeric), *(store.find(name, numeric) for name in asked)]
    if len(set(names)) > _MOST_COLUMNS:
        raise JetlensError(f"A card shows the efficiency against at most {_MOST_COLUMNS} columns.")
    return tuple(dict.fromkeys(names))


def _distance(own: Background | None, probes: Probes) -> YourBackground | None:
    if own is not None:
        return own.compared_with(probes.description)
    if not probes.description.standard and shipped_sets():
        # Nobody asked for this comparison, so an atlas that cannot give one still gets its card.
        with suppress(JetlensError):
            return Background.in_atlas(probes.store).compared_with(probes.description)
    return None


def _ignore(done: int, total: int) -> None:
    pass
