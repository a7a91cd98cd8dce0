"""A folder of tables and figures that compare an atlas's detectors."""

from collections.abc import Sequence
from pathlib import Path

from jetlens.errors import JetlensError
from jetlens.files import refuse_existing, replacing_together
from jetlens.io.export import export_table
from jetlens.measures.downloads import file_names, file_table
from jetlens.measures.resolved import ResolvedView
from jetlens.plot import comparison, curves, export, kinds, maps, style
from jetlens.plot.chart import Chart
from jetlens.view.validation import one_of


def write_report(resolved: ResolvedView, folder: Path, formats: Sequence[str], overwrite: bool) -> list[Path]:
    """Write every table as CSV and every figure in each format. Nothing is written if a name is taken."""
    if not resolved.listed:
        raise JetlensError(
            "There is no detector to report on. Add scores to the atlas, or choose a detector."
        )
    suffixes = dict.fromkeys(name.lower() for name in ([formats] if isinstance(formats, str) else formats))
    for suffix in suffixes:
        one_of(suffix, style.FORMATS, "figure format")
    figures = _figures(resolved) if suffixes else {}
    tables = [folder / f"{name}.csv" for name in file_names(resolved)]
    images = [folder / f"{name}.{suffix}" for name in figures for suffix in suffixes]
    for path in (*tables, *(table.with_suffix(".csv.json") for table in tables), *images):
        refuse_existing(path, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    for path in tables:
        export_table(path, [file_table(resolved, path.stem)], resolved.provenance, overwrite)
    with replacing_together(images) as temporaries:
        for path, temporary in zip(images, temporaries, strict=True):
            temporary.write_bytes(export.content(figures[path.stem], path.suffix[1:]))
    return [*tables, *images]


def _figures(resolved: ResolvedView) -> dict[str, list[Chart]]:
    """The charts of each figure, but for those that need labels which the view lacks."""
    figures = {} if resolved.why_no_curves else {"curves": curves.all_charts(resolved)}
    figures["map"] = [maps.map_chart(resolved)]
    figures["coverage"] = comparison.coverage_charts(resolved)
    figures["efficiencies"] = [comparison.efficiencies_chart(resolved)]
    if not (resolved.kinds.reason or resolved.why_no_curves):
        figures["kinds"] = [kinds.kinds_chart(resolved, name) for name in resolved.listed]
        figures["breadth"] = [kinds.breadth_chart(resolved)]
    if resolved.sculpted_columns:
        figures["sculpting"] = comparison.sculpting_charts(resolved)
    return figures
