"""The top of Explore: ready views, each of them a question, and the answer to the one that is asked.

An answer is worked out from the view as it now is, so it stays true when a setting is changed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from markupsafe import Markup

from jetlens import queries as q
from jetlens.plot import maps
from jetlens.plot.titles import axis_title, label, noun
from jetlens_dashboard.pages.explore.panels import learned
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import Section, State, initial
from jetlens_dashboard.ui import html, names

_FEWEST_CELLS = 20
_WORKING = "Fitting cuts to the detector's\N{HORIZONTAL ELLIPSIS}"

# From a view and a detector's name to the answer, and what to compare it with.
Answer = Callable[[q.ResolvedView, str], tuple[str, str]]


class Asked(Section):
    key = "question"
    name: str = "selects"


@dataclass(frozen=True)
class Question:
    """`title` names `{detector}`. `changes` are the fields of the view that show the answer.

    A slow answer has a `first_answer`, which is shown meanwhile. Both are then worked out on a thread.
    """

    title: str
    changes: Callable[[q.ResolvedView], dict[str, object]]
    answer: Answer
    available: Callable[[q.ResolvedView], object]
    needs_a_cut: bool = True
    first_answer: Answer | None = None


def _selects(resolved: q.ResolvedView, name: str) -> tuple[str, str]:
    index, detector, jets = resolved.index, str(resolved.detector), noun(resolved.store)
    point = q.rates_at(index, detector, resolved.cut(detector), resolved.scope, resolved.cells)
    if math.isnan(point.tpr + point.fpr):
        return f"{name} keeps {point.passing:,} {jets}.", "The outline is around the cells where they lie."
    tpr, fpr = map(q.rough_percent, (point.tpr, point.fpr))
    keeps = f"{name} keeps {tpr} of the signal and {fpr} of the background."
    signal = q.area_roc(index, detector, resolved.scope, resolved.cells).signal_counts
    if len(signal) < _FEWEST_CELLS:
        return keeps, 'Too few cells hold signal to tell the area that it covers; see "How area is counted".'
    by_chance = q.random_coverage(signal, resolved.cells.min_count, np.clip([point.fpr], 0, 1))[0]
    area, chance = map(q.rough_percent, (point.area_tpr, by_chance))
    return keeps, f"It covers {area} of the signal's area; a random {fpr} of the {jets} covers {chance}."


def _learned(resolved: q.ResolvedView, name: str, together: bool = True) -> tuple[str, str]:
    table = q.learned(learned.unselected(resolved), together=together)
    return q.learned_in_words(table, name, partial(axis_title, resolved.store))


def _misses(resolved: q.ResolvedView, name: str) -> tuple[str, str]:
    index, detector = resolved.index, str(resolved.detector)
    kept = q.sample_efficiencies(index, resolved.cuts([detector]), resolved.scope).iloc[0]
    kept = kept[kept.index.isin(index.signal_samples)].dropna().sort_values()
    if len(kept) < 2:
        return "", "It takes two signal samples that are switched on and have some weight, to compare them."
    if math.isclose(kept.iloc[0], kept.iloc[-1], abs_tol=1e-9):
        return f"{name} keeps {q.rough_percent(kept.iloc[0])} of every signal.", ""
    least, best = (
        ", ".join(
            f"{q.rough_percent(share)} of {label(resolved.store, sample, names.LONGEST)}"
            for sample, share in part
        )
        for part in (kept[: min(3, len(kept) - 1)].items(), kept[-1:].items())
    )
    chance = q.rates_at(index, detector, resolved.cut(detector), resolved.scope, resolved.cells).fpr
    beside = "" if math.isnan(chance) else f" A random score would keep {q.rough_percent(chance)} of each."
    return f"{name} keeps least of these: {least}.", f"At best it keeps {best}.{beside}"


def _means(resolved: q.ResolvedView, _: str) -> tuple[str, str]:
    jets, layers = noun(resolved.store), resolved.view.layers
    has_model = resolved.store.embeddings[resolved.index.embedding].model
    near = f"{jets.capitalize()} that look alike lie close together." if has_model else ""
    parts = {
        f"Each picture is the mean of the {jets} around it; zoom in for finer ones.": "images" in layers
        and resolved.store.has_constituents,
        "Dashed lines join places of equal mass over pT.": "guide" in layers
        and {"mass", "pt"} <= set(resolved.store.observables),
    }
    return near or "This map came with your data.", " ".join(filter(parts.get, parts))


def _plain(resolved: q.ResolvedView, **changes: object) -> dict[str, object]:
    colour_by = "sample" if len(resolved.store.samples) > 1 else "density"
    return {"colour_by": colour_by, "layers": ("cells", "labels"), "panel": "histograms"} | changes


QUESTIONS = {
    "selects": Question("What does {detector} select?", _plain, _selects, lambda r: r.store.detectors),
    "learned": Question(
        "What did {detector} learn?",
        lambda r: _plain(r, panel=learned.TAB.name),
        _learned,
        lambda r: r.store.detectors and q.observables_to_try(r.store),
        first_answer=partial(_learned, together=False),
    ),
    "misses": Question(
        "What does {detector} miss?",
        lambda r: _plain(r, panel="samples"),
        _misses,
        lambda r: r.store.detectors and len(r.index.signal_samples) > 1,
    ),
    "places": Question(
        "What do the places mean?",
        lambda r: _plain(r, layers=("images", "guide")),
        _means,
        lambda r: r.store.has_constituents or q.has_guide(r.index) or not r.store.detectors,
        needs_a_cut=False,
    ),
}


def questions(session: Session) -> html.Html:
    block = html.Html(label="question", min_height=62)
    offered = {name: each for name, each in QUESTIONS.items() if each.available(session.resolved)}
    usual, drawn = initial(session.display), [session.resolved]

    def asked(state: State) -> str:
        name = state.section(Asked).name
        return name if name in offered else next(iter(offered))

    def subject(state: State) -> str | None:
        """Every question is about the detector on the map."""
        return state.detector or usual.detector

    def ask(name: str) -> None:
        if offered[name].needs_a_cut:
            detector = subject(session.state)
            session.choose_detectors(detectors=[*session.state.detectors, detector], detector=detector)
        changes = offered[name].changes(session.resolved)

        session.edit(lambda state: state.but(**changes).with_section(Asked(name=name)))

    def answer(resolved: q.ResolvedView, give: Answer) -> Markup:
        detector = resolved.detector
        if not offered[asked(resolved.view)].needs_a_cut:
            said = give(resolved, "")
        elif detector is None:
            said = "", "Choose a detector in the sidebar."
        elif maps.why_no_cells(resolved):
            said = "", maps.why_no_cells(resolved)
        else:
            flat = f", {resolved.index.flattening.describe()}," if resolved.index.flattening else ""
            said = give(resolved, label(resolved.store, detector, names.LONGEST) + flat)
        scope = resolved.scope
        among = f" Among {resolved.describe(scope)}." if resolved.conditions(scope) and said[0] else ""
        return _reply(said[0], said[1] + among)

    def quick_answer(resolved: q.ResolvedView) -> Markup:
        question = offered[asked(resolved.view)]
        return _reply("", _WORKING) if question.first_answer else answer(resolved, question.answer)

    def show(state: State, reply: Markup) -> None:
        buttons = (
            html.button(
                each.title.format(detector=label(session.atlas.store, subject(state) or "", names.LONGEST)),
                "ask",
                name,
                tooltip="Show the view that answers this",
                on=name == asked(state),
            )
            for name, each in offered.items()
        )
        block.show(html.element("div", *buttons, classes="wrap questions"), reply)

    def work_out(resolved: q.ResolvedView, first: Answer, *later: Answer) -> None:
        session.compute(lambda: (resolved, answer(resolved, first), later), deliver)

    def deliver(result: tuple[q.ResolvedView, Markup, tuple[Answer, ...]]) -> None:
        resolved, reply, later = result
        if resolved is drawn[0]:
            show(resolved.view, reply)
            if later:
                work_out(resolved, *later)

    def draw(state: State) -> None:
        question, drawn[0] = offered[asked(state)], session.resolved
        show(state, quick_answer(session.resolved))
        if question.first_answer:
            work_out(session.resolved, question.first_answer, question.answer)

    block.on("ask", ask)
    inputs = ("detector", "detectors", "cut", "scope", "cells", "embedding", "layers", "flat")
    session.watch(draw, Asked, *inputs, ahead=quick_answer)
    return block


def _reply(answer: str, beside: str) -> Markup:
    return html.element("p", html.element("b", answer), " ", beside, classes="reply")
