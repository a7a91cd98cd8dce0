"""The tables and figures that `jetlens roc` writes to a folder."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from jetlens import plot as figures
from jetlens.files import refuse_existing, replacing
from jetlens.io.export import export_table
from jetlens.query import ResolvedView, tables
from jetlens.query.validation import one_of

FIGURES = ("curves", "map", "coverage", "efficiencies", "sculpting")


def figure(resolved: ResolvedView, name: str) -> Figure:
    """One of FIGURES."""
    one_of(name, FIGURES, "figure")
    index, cuts, jets, cells = (
        resolved.index,
        resolved.cuts(resolved.listed),
        resolved.measured,
        resolved.cells,
    )
    if name == "curves":
        return figures.curves_figure(index, list(cuts), cuts, jets, cells)
    if name == "map":
        return figures.map_figure(index, jets, *next(iter(cuts.items())), cells)
    if name == "coverage":
        return figures.coverage_figure(index, cuts, jets, cells)
    if name == "efficiencies":
        return figures.efficiencies_figure(index, cuts, jets)
    return figures.sculpting_figure(index, cuts, jets, resolved.sculpted or "mass")


def write(
    resolved: ResolvedView, folder: Path, formats: Sequence[str] = ("pdf",), overwrite: bool = False
) -> list[Path]:
    """Write every table as CSV and every figure in each format. Nothing is written if a name is taken."""
    for file_format in formats:
        one_of(file_format, figures.FORMATS, "figure format")
    drawn = [name for name in FIGURES if name != "sculpting" or resolved.sculpted]
    files = {name: folder / f"{name}.csv" for name in tables.FILES}
    images = [folder / f"{name}.{file_format}" for name in drawn for file_format in formats]
    for path in (*files.values(), *(folder / f"{name}.csv.json" for name in files), *images):
        refuse_existing(path, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in files.items():
        export_table(path, [tables.for_files(resolved, name)], resolved.provenance, overwrite)
    for path in images:
        with replacing(path) as temporary:
            temporary.write_bytes(figures.render(figure(resolved, path.stem), path.suffix[1:]))
    return [*files.values(), *images]
