"""From a detector to its card."""

import copy
import hashlib
import json
import math
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import jetlens_pretrained as pretrained
from jetlens import queries as q
from jetlens import stored_model
from jetlens.atlas import Atlas
from jetlens.cards.measurement import measure
from jetlens.cards.own_background import Background
from jetlens.detectors.jet import registry
from jetlens.detectors.jet.interface import JetDetector
from jetlens.detectors.network.network import Network
from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing
from jetlens.index.flat_scores import jet_mass
from jetlens.index.kinds import AtlasKinds
from jetlens.store.columns import SCORE_PREFIX, find
from jetlens.store.store import Progress, Store

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT, FORMAT_VERSION = "jetlens card", 1
PROBES = "probes"
_PAGES = (".pdf", ".svg", ".png")
# What the detector's score is called in the scratch copy of the atlas, where no other score may be replaced.
_SCRATCH = "on_the_card"


@dataclass(frozen=True, eq=False)
class Card:
    """One page on how wide a net a detector casts. `results` holds every number on it, as its JSON does."""

    results: dict[str, Any] = field(repr=False)
    _kinds: AtlasKinds = field(repr=False)

    def __repr__(self) -> str:
        own = self.results["breadth"]["detector"]
        figures = f"flat breadth {own['flat']['value']:.3f}, raw {own['raw']['value']:.3f}"
        return f"<Card {self.results['name']!r}: {figures}>"

    def figure(self) -> "Figure":
        """The page, as a Matplotlib figure."""
        from jetlens.plot.card import page

        return page(self.results, self._kinds)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> tuple[Path, Path]:
        """Write the page, as .pdf, .svg or .png, and the results as .json beside it. Returns both paths."""
        page, results = free_paths(path, overwrite)
        figure = self.figure()
        page.parent.mkdir(parents=True, exist_ok=True)
        with replacing(page) as drawing, replacing(results) as text:
            figure.savefig(drawing, dpi=200)
            text.write_text(json.dumps(_strict(self.results), indent=1, ensure_ascii=False), encoding="utf-8")
        return page, results


def free_paths(path: str | os.PathLike[str], overwrite: bool) -> tuple[Path, Path]:
    """Where the page and the results go, given either of them, their stem or a folder."""
    path = Path(path).expanduser()
    page = path / "card.pdf" if path.is_dir() else path
    if page.suffix.lower() not in _PAGES:
        page = page.with_suffix(".pdf") if page.suffix.lower() == ".json" else Path(f"{page}.pdf")
    for each in (paths := (page, page.with_suffix(".json"))):
        refuse_existing(each, overwrite)
    return paths


def card(
    detector: Any = None,
    name: str | None = None,
    *,
    scores: Any = None,
    atlas: Atlas | str | os.PathLike[str] = PROBES,
    background: Any = None,
    background_efficiency: float = 0.1,
    flat: str | Sequence[str] | None = None,
    kinds: str | Sequence[str] | None = None,
    kind_bins: int | None = None,
    lower_is_anomalous: bool = False,
    on_progress: Progress | None = None,
    **options: Any,
) -> Card:
    """Measure a detector on the standard probes, for a page that can go into a paper. No atlas is changed.

    detector     The name of a score in the atlas, or anything that `Atlas.score` takes, such as a `Network`.
    scores       Or scores computed elsewhere, as anything that `Atlas.add_scores` takes.
    atlas        Other jets to measure on. The card then says that its numbers are not the standard ones.
    background   Your own background, as an atlas, a file or `Jets`, to compare with the probes' QCD.
    flat         The columns that the flat score is flat in. By default that is the jet mass.
    kinds        Kinds of your own, with `kind_bins`, as in `Atlas.view`.
    options      Further arguments of `Atlas.score`, such as `device`, or of `Atlas.add_scores`, such as `on`.
    """
    if (detector is None) == (scores is None):
        raise JetlensError("A card is of one detector. Give either the detector or its scores.")
    measured_on = Atlas.open(atlas.path if isinstance(atlas, Atlas) else atlas)
    settings: dict[str, Any] = {
        "background_efficiency": background_efficiency,
        "kinds": kinds,
        "kind_bins": kind_bins,
    }
    against = _checked(measured_on.store, settings, flat)
    probes = _describe_probes(measured_on.store)
    if background is None and not probes["standard"] and PROBES in pretrained.names(pretrained.ATLASES):
        # Nobody asked for this comparison, so an atlas that cannot give one still gets its card.
        own, distance = None, _unless_impossible(measured_on)
    else:
        own = None if background is None else Background.of(background)
        distance = own.compared_with(_shipped_probes()) if own else None

    with _scored(measured_on, detector, scores, lower_is_anomalous, on_progress, options) as (scored, column):
        resolved = q.resolve_view(scored.store, detectors=[column], **settings)
        results = measure(resolved, column, against)
        origin = scored.store.manifest.detectors[column].to_dict() | _weights_hash(
            detector, scored.store, column
        )
    name = name or _default_name(detector, scores)
    if own and distance:
        threshold = results["breadth"]["detector"]["raw"]["threshold"]
        # A user's own score may bear the name of a shipped detector, which must not be run in its place.
        stored = _stored_name(measured_on.store, detector)
        is_own = stored and not origin["origin"].startswith("shipped detector")
        runnable = None if is_own else detector
        distance |= _passing(own, runnable, stored or name, threshold, lower_is_anomalous, options)
    catalogue = resolved.kinds
    header = {"format": FORMAT, "version": FORMAT_VERSION, "name": name, "jetlens": version("jetlens")}
    about = {
        "standard": probes["standard"] and catalogue.catalogue is not None,
        "detector": {key: value for key, value in origin.items() if key != "n_nan"},
        "catalogue": {
            "name": catalogue.name,
            "standard": catalogue.catalogue is not None,
            "pt": catalogue.pt,
        },
        "probes": probes,
    }
    return Card(header | about | results | {"background": distance}, catalogue)


def _checked(atlas: Store, settings: dict[str, Any], flat: str | Sequence[str] | None) -> tuple[str, ...]:
    """Refuse what can be refused before the detector runs. Returns the columns to be flat in."""
    if not 0 < settings["background_efficiency"] < 1:
        raise JetlensError("The background efficiency must lie between 0 and 1, such as 0.1.")
    if jet_mass(atlas) is None:
        raise JetlensError(f"A card needs the jets' mass, and {atlas.name} has no column of that name.")
    resolved = q.resolve_view(atlas, detectors=[], flat=flat or True, **settings)
    if not (resolved.index.has_signal and resolved.index.has_background):
        raise JetlensError(
            f"A card needs signal and background, and {atlas.name} lacks one. To measure on the probes and "
            "compare your jets with their QCD, give the atlas as --background."
        )
    if resolved.kinds.reason:
        raise JetlensError(resolved.kinds.reason)
    return resolved.view.flat


@contextmanager
def _scored(
    atlas: Atlas,
    detector: Any,
    scores: Any,
    negate: bool,
    on_progress: Progress | None,
    options: dict[str, Any],
) -> Iterator[tuple[Atlas, str]]:
    """An atlas that holds the detector's score, and that score's name in it."""
    stored = _stored_name(atlas.store, detector)
    if stored and not negate and not options:
        yield atlas, stored
        return
    if isinstance(detector, Network):
        if len(detector.scores) > 1:
            raise JetlensError(
                f"A card is of one score, and this network gives {len(detector.scores)}. Choose its classes "
                "with --class, or with score= in Python."
            )
        detector = copy.copy(detector)
        detector.latent = None
    with tempfile.TemporaryDirectory(prefix="jetlens-card-") as folder:
        scratch = atlas.copy(Path(folder, atlas.path.name))
        common: dict[str, Any] = {"lower_is_anomalous": negate, "overwrite": True} | options
        if stored and not options:
            column = scratch.add_scores(atlas.column(SCORE_PREFIX + stored), _SCRATCH, **common)[0]
            entry = atlas.store.manifest.detectors[stored]
            scratch.store.manifest.detectors[column] = entry.model_copy(update={"negated": not entry.negated})
        elif scores is not None:
            column = scratch.add_scores(scores, _SCRATCH, **common)[0]
        else:
            column = scratch.score(detector, _SCRATCH, on_progress=on_progress, **common)
        yield scratch, column


def _stored_name(atlas: Store, detector: Any) -> str | None:
    """A name stands for the atlas's score of that name. A folder with that name is written as ./name."""
    if not isinstance(detector, str):
        return None
    if (name := detector.removeprefix(SCORE_PREFIX)) in atlas.detectors:
        return name
    if detector not in registry.CLASSES and not Path(detector).expanduser().exists():
        return atlas.find(name, atlas.detectors, "detector")
    return None


def _default_name(detector: Any, scores: Any) -> str:
    if detector is None:
        return Path(scores).stem if isinstance(scores, str | os.PathLike) else "your detector"
    if isinstance(detector, str | os.PathLike):
        return Path(detector).name.removeprefix(SCORE_PREFIX)
    if isinstance(detector, Network):
        return detector.model.name
    return getattr(detector, "__name__", type(detector).__name__)


def _weights_hash(detector: Any, atlas: Store, column: str) -> dict[str, str]:
    """Of a shipped or saved detector's files, and of the scores, which is all that is known of some."""
    found = {"scores_sha256": _hash(atlas.column(SCORE_PREFIX + column).astype("<f8").tobytes())}
    origin = atlas.manifest.detectors[column].to_dict()
    ran = column == _SCRATCH and origin["origin"].startswith("jetlens ") and "folds" not in origin
    if isinstance(detector, str | os.PathLike) and (ran or origin["origin"].startswith("shipped detector")):
        where = os.fspath(detector) if ran else origin["origin"].removeprefix("shipped detector ")
        if ran or where in pretrained.names(pretrained.DETECTORS):
            files = sorted(stored_model.locate(where, pretrained.DETECTORS).iterdir())
            found["sha256"] = _hash(b"".join(each.read_bytes() for each in files if each.is_file()))
    return found


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _shipped_probes() -> Store:
    """By its path, since a folder of the user's may have the same name."""
    return Store.open(pretrained.ATLASES / PROBES)


def _describe_probes(atlas: Store) -> dict[str, Any]:
    """A copy of the shipped probes with more scores is still standard, so they are known by their jets."""

    def fingerprint(each: Store) -> str:
        names = [name for name in ("weight", "pt", "mass", "kind") if name in each.columns]
        columns = [each.labels, *(pd.to_numeric(each.column(name), errors="coerce") for name in names)]
        return _hash(np.array(columns, "<f8").tobytes())

    labels, own = atlas.labels, fingerprint(atlas)
    standard = PROBES in pretrained.names(pretrained.ATLASES) and own == fingerprint(_shipped_probes())
    stated = re.search(r"version (\d+)", _shipped_probes().manifest.description) if standard else None
    return {
        "name": PROBES if standard else atlas.name,
        "standard": standard,
        "version": stated and int(stated[1]),
        "sha256": own,
        "signal_jets": int((labels == 1).sum()),
        "background_jets": int((labels == 0).sum()),
    }


def _unless_impossible(atlas: Atlas) -> dict[str, Any] | None:
    try:
        return Background.of(atlas).compared_with(_shipped_probes())
    except JetlensError:
        return None


def _passing(
    own: Background, detector: Any, name: str, threshold: float, negate: bool, options: dict[str, Any]
) -> dict[str, Any]:
    """The share of the user's background that passes the threshold that was set on the probes."""
    try:
        if isinstance(detector, str | os.PathLike) and not options:
            if own.atlas and (stored := str(detector).removeprefix(SCORE_PREFIX)) in own.atlas.detectors:
                detector = stored
            else:
                detector = registry.load(os.fspath(detector))
        if own.atlas and (detector is None or isinstance(detector, str)):
            stored = find(detector or name, own.atlas.detectors, own.name, "score")
            scores = own.atlas.column(SCORE_PREFIX + stored)[own.table.index]
            # Scores that were given here as they came are in that atlas the right way up already.
            negate = negate and not own.atlas.manifest.detectors[stored].negated
        elif isinstance(detector, Network):
            scores = detector.on(options.get("device")).score_samples(own.whole_jets())
        elif isinstance(detector, JetDetector) and not options.get("train"):
            scores = detector.score_samples(own.whole_jets())
        else:
            raise JetlensError(f"Give it as an atlas that has the score {name!r}.")
    except JetlensError as error:
        return {"efficiency": np.nan, "efficiency_error": np.nan, "why_no_efficiency": str(error)}
    return own.passing(-scores if negate else scores, threshold)


def _strict(value: Any) -> Any:
    """JSON has no NaN and no infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
