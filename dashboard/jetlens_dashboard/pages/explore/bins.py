"""The lines on which a histogram's bins, and the range that its brush keeps, are typed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from markupsafe import Markup

from jetlens import JetlensError
from jetlens import queries as q
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html

_FIELDS = {
    "axis_bins": ("Bins", "The number of equal bins, up to 200"),
    "axis_low": ("From", "Where the axis starts"),
    "axis_high": ("To", "Where the axis ends"),
    "keep_low": ("Keep from", "Select only the jets with at least this value. Leave it empty for no limit."),
    "keep_high": ("Keep below", "Select only the jets below this value. Leave it empty for no limit."),
}


class BinEditor:
    """It edits one of the `columns()` at a time, and takes up no room until its `button` is pressed."""

    def __init__(self, session: Session, label: str, columns: Callable[[], Sequence[str]]) -> None:
        self.session, self._columns = session, columns
        self.is_open, self._chosen = False, ""
        self.block = block = html.Html(label=label)
        block.on("axis_column", self._choose)
        block.on("axis_fit", lambda _: self._set_axis(lambda: q.fitted_axis(session.resolved, self.column)))
        block.on("axis_reset", lambda _: self._set_axis(lambda: None))
        for end in ("low", "high"):
            block.on(f"keep_{end}", partial(self._type_brush, end))
        for part in ("bins", "low", "high"):
            block.on(f"axis_{part}", partial(self._type_axis, part))
        session.watch(self._draw, lambda _: self.is_open and self._shown())

    @property
    def column(self) -> str:
        return self._chosen if self._chosen in self._columns() else next(iter(self._columns()), "")

    def button(self) -> Markup:
        """Its action, "edit_bins", should call `toggle`."""
        tooltip = "Type the bins and the range of an axis, or the range of a column to keep"
        return html.button("Bins", "edit_bins", tooltip=tooltip, on=self.is_open)

    def toggle(self, _: str) -> None:
        self.is_open = not self.is_open
        self.session.frames.request()

    def _choose(self, column: str) -> None:
        self._chosen = column
        self.session.frames.request()

    def _set_axis(self, make: Callable[[], q.Axis | None]) -> None:
        self.session.edit(lambda state: q.with_axis(state, self.column, make()))

    def _type_axis(self, part: str, text: str) -> None:
        def typed() -> q.Axis:
            title, resolved = _FIELDS[f"axis_{part}"][0], self.session.resolved
            number = controls.typed_number(text, title)
            if number is None:
                usual = q.ResolvedView(resolved.store, q.with_axis(resolved.view, self.column, None))
                number = getattr(q.axis_of(usual, self.column), part)
            return replace(q.axis_of(resolved, self.column), **{part: number})  # type: ignore[arg-type]

        self._set_axis(typed)

    def _type_brush(self, end: str, text: str) -> None:
        def brushed(state: State) -> State:
            number = controls.typed_number(text, _FIELDS[f"keep_{end}"][0])
            brush = replace(self._brush(), **{end: number})  # type: ignore[arg-type]
            if brush.low is not None and brush.high is not None and brush.low >= brush.high:
                raise JetlensError("The upper limit must lie above the lower one.")
            return with_brush(state, self.column, None if brush == q.Brush(self.column) else brush)

        self.session.edit(brushed)

    def _brush(self) -> q.Brush:
        own = (each for each in self.session.state.brushes if each.column == self.column)
        return next(own, q.Brush(self.column))

    def _shown(self) -> tuple[object, ...]:
        state = self.session.state
        scores = (self.session.index.flattening, self.session.is_fitting)
        return tuple(self._columns()), self.column, state.section(q.HistogramOptions), state.brushes, scores

    def _draw(self, _: State) -> None:
        if not (self.is_open and self.column) or self.session.is_fitting:
            self.block.show()
            return
        axis, brush = q.axis_of(self.session.resolved, self.column), self._brush()
        values = (axis.bins, axis.low, axis.high, brush.low, brush.high)
        bins, low, high, least, most = (
            html.field("" if value is None else q.exact(value), action, tooltip=tooltip, width="4.5em")
            for (action, (_, tooltip)), value in zip(_FIELDS.items(), values, strict=True)
        )
        titles = {column: self.session.display.title(column) for column in self._columns()}
        menu = controls.dropdown("axis_column", titles, self.column, tooltip="The column to edit")
        fit = html.button("Fit", "axis_fit", tooltip="Fit the axis to the selected jets")
        reset = html.button("Reset", "axis_reset", tooltip="Go back to the usual bins")
        of_axis = html.element("span", bins, "bins from", low, "to", high, fit, reset, classes="line")
        of_brush = html.element("span", "Keep from", least, "to below", most, classes="line")
        self.block.show(html.element("div", menu, of_axis, of_brush, classes="wrap editor"))


def with_brush(state: State, column: str, brush: q.Brush | None) -> State:
    others = [each for each in state.brushes if each.column != column]
    return state.but(brushes=[*others, brush] if brush else others)
