"""The sets of detectors that do best together, by breadth or by area."""

import math
import shlex

import pandas as pd

from jetlens import queries as q
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import html, names

# What can be maximised: (title, tooltip)
_GOALS = {
    "flat_breadth": ("Flat breadth", "Find the set with the greatest breadth, once its scores are made flat"),
    "breadth": ("Raw breadth", "Find the set with the greatest breadth"),
    "area": ("Coverage", "Find the set that covers the most signal area on the map"),
}
_COPY = "my.atlas"
_READ_ONLY = "This page never writes to an atlas. Run either of these to store the set as a score."
_RELOAD = " The page then offers to reload."
_TOO_FEW = "Too few jets pass."
_HALVES = "Sets are chosen on half of the events, and measured on the other half."


class Combinations:
    def __init__(self, session: Session) -> None:
        self.session = session
        waiting = options.title("Best combinations", options.aside(options.MEASURING))
        self.block = options.block("combinations", waiting, min_height=110)
        self.block.on("maximise", lambda goal: session.update(q.DetectorOptions, maximise=goal))
        self.block.on("store", lambda place: self._offer(int(place)))
        self._result: tuple[q.ResolvedView, pd.DataFrame] | None = None
        self._offered: tuple[str, ...] = ()
        options.follow(
            session,
            [self.block],
            lambda resolved: q.combinations(resolved, _goal(resolved)),
            self._show,
            *(lambda _: session.resolved.listed, lambda state: state.section(q.DetectorOptions).maximise),
            *("cells", *options.KINDS),
        )

    def _offer(self, place: int) -> None:
        """Everyone who opens the page shares its atlas, so the page never writes to it."""
        if self._result is not None and place in self._result[1].index:
            members = self._result[1]["detectors"][place]
            self._offered = () if members == self._offered else members
            self._show(*self._result)
        self.session.frames.request()

    def _show(self, resolved: q.ResolvedView, table: pd.DataFrame) -> None:
        self._result = resolved, table
        goal, goals = _goal(resolved), [(name, *_GOALS[name]) for name in _goals(resolved)]
        switch = options.switch("maximise", goal, goals, "push") if goals[1:] else ""
        if table.empty:
            self.block.show(options.title("Best combinations", switch), html.note(table.attrs["reason"]))
            return
        sizes = table["detectors"].map(len)
        # The best of all, the best pair and the best single detector.
        places = sorted({0, *(int((sizes == size).argmax()) for size in (1, 2))})
        header = ["Keep a jet that passes", "Bkg. eff.", "Signal eff.", _GOALS[goal][0], ""]
        rows = [[*self._row(table.iloc[place]), self._store(table, place)] for place in places]
        is_offered = self._offered in list(table["detectors"][places])
        remark = f"that keep up to {q.percent(table.attrs['budget'])} of all background between them"
        notes = [f"On {table.attrs['jets']}" + ("." if goal == "area" else f", for {table.attrs['signal']}.")]
        if table.attrs["flat_in"]:
            notes.append(f"The cuts are on scores made flat in {' and '.join(table.attrs['flat_in'])}.")
        notes += ["" if goal == "area" else _HALVES, table.attrs["reason"], resolved.unlisted]
        self.block.show(
            options.title("Best combinations", options.aside(remark), switch),
            html.element("div", html.table(header, rows), classes="combinations"),
            _calls(resolved, self._offered, table.attrs["flat_in"]) if is_offered else "",
            html.note(" ".join(filter(None, notes))),
        )

    def _store(self, table: pd.DataFrame, place: int) -> str:
        members, tooltip = table["detectors"][place], "Show how to store this set as a score"
        button = html.button(
            "Store", "store", place, tooltip=tooltip, on=members == self._offered, classes="small"
        )
        return button if len(members) > 1 else ""

    def _row(self, row: pd.Series) -> list[str]:
        tooltip = " or ".join(map(_cut, row["scores"], row["thresholds"], row["tied_shares"]))
        members = html.join((names.detector(self.session, name) for name in row["detectors"]), " or ")
        members += "" if row.get("within_budget", True) else html.element("small", " (keeps more)")
        merit = row["breadth" if "breadth" in row else "area_tpr"]
        return [
            html.element("span", members, title=tooltip),
            *(html.number(row[name], form, _TOO_FEW) for name, form in (("fpr", ".3g"), ("tpr", ".3f"))),
            options.with_error(merit, row.get("breadth_error", math.nan), ".3f", _TOO_FEW),
        ]


def _calls(resolved: q.ResolvedView, members: tuple[str, ...], flat: tuple[str, ...]) -> str:
    """The command and the Python that store a set, for the background that it was chosen on."""
    store, view = resolved.store, resolved.view
    is_shipped = q.is_shipped(store.path)
    source = store.name if is_shipped else str(store.path)
    words, arguments = ["jetlens", "combine", source, *members], [repr(list(members))]
    if flat:
        words += [word for column in flat for word in ("--flat", column)]
        arguments.append(f"flat={list(flat)!r}")
    if view.hidden_samples or view.filters != q.default_filters(store):
        link = State(filters=view.filters, hidden_samples=view.hidden_samples).to_link()
        words += ["--view", link]
        arguments.append(f"view={link!r}")
    command = shlex.join([*words, "-o", _COPY] if is_shipped else words)
    atlas = f"jl.Atlas.open({source!r})" + (f".copy({_COPY!r})" if is_shipped else "")
    return html.join(
        [
            html.note(_READ_ONLY, " A shipped atlas is copied first." if is_shipped else _RELOAD),
            html.element("pre", command, classes="call"),
            html.element("pre", f"{atlas}.combine({', '.join(arguments)})", classes="call"),
        ]
    )


def _cut(score: str, threshold: float, tied_share: float) -> str:
    """With every digit, as a rounded threshold could fall on the other side of many tied jets."""
    on_it = f" ({q.percent(tied_share)} of the jets on it)" if tied_share < 1 else ""
    return f"{score} ≥ {threshold!r}{on_it}"


def _goals(resolved: q.ResolvedView) -> list[str]:
    """Those that this atlas and view allow."""
    has_kinds = not resolved.kinds.reason
    possible = (has_kinds and resolved.flattening, has_kinds and not resolved.view.flat, True)
    return [name for name, allowed in zip(_GOALS, possible, strict=True) if allowed]


def _goal(resolved: q.ResolvedView) -> str:
    wanted, possible = resolved.view.section(q.DetectorOptions).maximise, _goals(resolved)
    return wanted if wanted in possible else possible[0]
