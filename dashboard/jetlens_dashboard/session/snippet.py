"""The Python that makes a selection again, in the library's public names only."""

import textwrap

import jetlens_pretrained as pretrained
from jetlens import Atlas
from jetlens import queries as q


def python_for_view(atlas: Atlas, resolved: q.ResolvedView) -> str:
    """A view with a kind, flat scores or a lasso on a histogram goes by its link."""
    view = resolved.view
    if resolved.why_not_flat(resolved.detectors or atlas.detectors[:1]):  # the library refuses such a view
        if not q.counts(resolved.index, resolved.selection).selected:
            return f"import jetlens as jl\n\n{_opening(atlas)}\nselection = atlas.to_pandas().iloc[:0]\n"
        view = view.but(flat=())
    is_on_maps = not any(shape.columns for shape in view.selection.shapes)
    if view.kind is None and not view.flat and is_on_maps:
        return python_for(atlas, view.selection)
    return f"import jetlens as jl\n\n{_opening(atlas)}\nselection = atlas.selection({view.to_link()!r})\n"


def python_for(atlas: Atlas, selection: q.Selection) -> str:
    """Names go in through `repr`, so that they stay text whatever they hold."""
    lines = ["import jetlens as jl", "import numpy as np", "", _opening(atlas)]
    starts_full = not selection.shapes or selection.shapes[0].subtract
    lines.append(f"mask = np.{'ones' if starts_full else 'zeros'}(len(atlas), bool)")
    for shape in selection.shapes:
        vertices = " ".join(f"({x!r},{y!r})," for x, y in shape.vertices)
        lines += [
            "polygon = [",
            *textwrap.wrap(
                vertices, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
            ),
            "]",
        ]
        lines.append(
            f"mask {'&= ~' if shape.subtract else '|= '}atlas.select(polygon, embedding={shape.embedding!r})"
        )
    if selection.invert:
        lines.append("mask = ~mask")
    for brush in selection.brushes:
        # In the column's own precision, as the queries compare it.
        lines.append(f"values = atlas.column({brush.column!r})")
        lines.append("mask &= ~np.isnan(values)" if brush.low is None else f"mask &= values >= {brush.low!r}")
        lines += [] if brush.high is None else [f"mask &= values < {brush.high!r}"]
    if selection.samples_off:
        lines.append(f"mask &= ~np.isin(atlas.column('sample'), {list(selection.samples_off)!r})")
    for each in selection.filters:
        passes = _passing(each)
        lines.append(f"mask &= (atlas.labels != 1) | ({passes})" if each.signal_only else f"mask &= {passes}")
    return "\n".join([*lines, "selection = atlas.to_pandas(rows=mask)", ""])


def _passing(cut: q.AnyFilter) -> str:
    if not isinstance(cut, q.Filter):
        return (" & " if cut.word == "and" else " | ").join(f"({_passing(part)})" for part in cut.parts)
    values = "atlas.labels" if cut.column == "is_signal" else f"atlas.column({cut.column!r})"
    passes = f"{f'np.abs({values})' if cut.absolute else values} {cut.comparison} {cut.value!r}"
    return f"({passes}) & ~np.isnan({values})" if cut.comparison == "!=" else passes


def _opening(atlas: Atlas) -> str:
    source = atlas.name if atlas.path.parent == pretrained.ATLASES.resolve() else str(atlas.path)
    return f"atlas = jl.Atlas.open({source!r})"
