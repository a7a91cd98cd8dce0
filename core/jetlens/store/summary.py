"""What `jetlens info` says about an atlas, from its manifest alone."""

from collections.abc import Sequence

from jetlens.embedding.geometry import Poincare
from jetlens.io.report import ReadReport
from jetlens.store.manifest import Detector, EmbeddingInfo, KindsEntry
from jetlens.store.store import Store

_MOST_LINES = 30


def summary(store: Store) -> str:
    manifest, provenance = store.manifest, store.manifest.provenance
    noun = "images" if manifest.kind == "images" else "jets"
    lines = [f"{store.path}: {len(store):,} {noun}", *filter(None, [manifest.description])]
    lines += _section("Samples", [(entry.name, f"{entry.n_jets:,}") for entry in manifest.samples])
    lines += _section("Embeddings", [(name, _embedding(info)) for name, info in store.embeddings.items()])
    lines += _section("Detectors", [(name, _detector(entry)) for name, entry in manifest.detectors.items()])
    inputs = provenance.inputs
    lines += _section(
        "Inputs",
        [
            (f"{number} {each.get('path') or ''}", each.get("format", "table"))
            for number, each in enumerate(inputs)
        ],
    )
    lines += [
        f"Observables: {', '.join(store.observables) or 'none'}",
        f"Constituents: {_constituents(store)}",
        f"Particle fields: {', '.join(store.particle_fields) or 'none'}",
        f"Kinds of jet: {_kinds(manifest.kinds)}",
    ]
    lines += provenance.notes
    # The manifest may be a stranger's, and control characters would reach the terminal.
    return "\n".join("".join(filter(str.isprintable, line)) for line in lines)


def doubts(store: Store) -> list[str]:
    """What the build warned of."""
    provenance = store.manifest.provenance
    messages = [*provenance.warnings, ReadReport(0, provenance.left_out).summary()]
    return ["".join(filter(str.isprintable, message)) for message in messages if message]


def _section(title: str, rows: Sequence[tuple[str, str]]) -> list[str]:
    shown = rows[:_MOST_LINES]
    width = max((len(name) for name, _ in shown), default=0)
    more = [f"  and {len(rows) - len(shown):,} more"] if len(rows) > len(shown) else []
    return [
        f"{title}:" if rows else f"{title}: none",
        *(f"  {name:<{width}}  {text}" for name, text in shown),
        *more,
    ]


def _embedding(info: EmbeddingInfo) -> str:
    disk = isinstance(info.geometry, Poincare)
    text = f"{info.dim}-D {'Poincaré' if disk else 'Euclidean'}"
    if not info.distortion:
        return f"{text}, distortion not measured"
    error, count = info.distortion["mean_relative_error"], info.distortion["n_jets"]
    return (
        f"{text}, distortion {error:.1%} (mean relative error against the EMD among {count:,} of these jets)"
    )


def _detector(entry: Detector) -> str:
    parts = [
        entry.credit or entry.origin,
        entry.trained_on and f"trained on {entry.trained_on} in {entry.folds} folds",
        entry.unfit and "not made for these jets",
        entry.negated and "negated",
        entry.n_nan and f"{entry.n_nan:,} NaN scores",
    ]
    return ", ".join(map(str, filter(None, parts)))


def _kinds(entry: KindsEntry | None) -> str:
    if entry is None:
        return "none"
    return f"{entry.catalogue}, not standard here" if entry.unfit else entry.catalogue


def _constituents(store: Store) -> str:
    entry = store.manifest.constituents
    if entry is None:
        return "none"
    text = f"the {store.truncation} hardest of each jet" if store.truncation else "all"
    text += ", rounded" if entry.rounding else ""
    cut = entry.n_truncated
    return f"{text}. This cuts {cut:,} jets ({cut / len(store):.0%}) short" if cut else text
