"""Telling a file's layout by its content."""

from dataclasses import replace

from jetlens.errors import JetlensError
from jetlens.io.containers.base import Container, listing
from jetlens.io.containers.event_text import EventText, HepMC
from jetlens.io.layouts import atlas_experiment, benchmarks, generic
from jetlens.io.layouts.base import Layout
from jetlens.io.layouts.case import case
from jetlens.io.layouts.delphes import delphes
from jetlens.io.layouts.nanoaod import nanoaod
from jetlens.io.layouts.omnilearned import omnilearned
from jetlens.io.source import Source

CATHODE_SHAPES = ({"array": (5,)}, {"array": (6,)})


def _event_text(file: Container, source: Source) -> Layout | None:
    if not isinstance(file, EventText):
        return None
    if isinstance(file, HepMC):  # to find the ids by their name, the first events would be parsed again
        source = replace(source, columns={"pdgid": "pdgid", **(source.columns or {})})
    layout = generic.by_usual_names(file, replace(source, cluster=True))
    assert layout is not None
    # FastJet's own examples cluster its text files with R = 1.
    return replace(layout, values_per_entry=5_000, radius=None if isinstance(file, HepMC) else 1.0)


_RECOGNISERS = (
    _event_text,
    # These keep their labels, units and weights when the user chooses among their coordinates.
    benchmarks.jetclass,
    atlas_experiment.top_tagging,
    atlas_experiment.mapped_structured,
    generic.mapped,
    delphes,
    nanoaod,
    case,
    omnilearned,
    benchmarks.lhco,
    benchmarks.aspen,
    benchmarks.jetnet,
    benchmarks.hls4ml,
    benchmarks.energyflow,
    benchmarks.top_tagging,
    atlas_experiment.structured,
    generic.by_usual_names,
    generic.bare_array,
)


def _unused_clustering(source: Source, name: str) -> list[str]:
    """A note, not a refusal, as the options may be meant for another input. --min-pt is no cut on jets."""
    if source.cluster:
        raise JetlensError("its particles are already grouped into jets. Leave out --cluster.")
    default = Source(source.path)
    return [
        f"--{option.replace('_', '-')} is ignored for {name} input, as it applies only to whole events."
        for option in ("max_jets", "min_pt")
        if getattr(source, option) != getattr(default, option)
    ]


def recognise(file: Container, source: Source) -> Layout:
    for recogniser in _RECOGNISERS:
        if layout := recogniser(file, source):
            if source.collection is not None and recogniser not in (
                delphes,
                nanoaod,
                atlas_experiment.structured,
            ):
                layout.notes.append(f"The collection is ignored: {layout.name} files have only one.")
            if not layout.holds_events:
                layout.notes += _unused_clustering(source, layout.name)
            return layout
    file.refuse_unreadable(file.unreadable)
    if file.find("pxj1") or file.shapes in CATHODE_SHAPES:
        raise JetlensError(
            "it holds features of dijet events (LHCO or CATHODE), but no jet constituents. "
            "Use it with `jetlens hunt`, or give the raw events."
        )
    raise JetlensError(
        f"found no jet constituents among its columns: {listing(file.shapes, 8)}. Name them with "
        "--columns pt=NAME,eta=NAME,phi=NAME, or build from a flat table with --embedding NAME=XCOL,YCOL."
    )
