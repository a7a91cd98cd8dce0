"""Detectors and samples by name. A long name is cut so that no other reads the same."""

from markupsafe import Markup

from jetlens.plot.titles import label
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import html

LONGEST = 22


def cut(session: Session, name: str, longest: int = LONGEST) -> Markup:
    text = label(session.atlas.store, name, longest)
    return html.join([name]) if text == name else html.element("span", text, title=name)


def detector(session: Session, name: str, longest: int = LONGEST) -> Markup:
    return html.swatch(session.display.detector_colours[name]) + cut(session, name, longest)


def sample(session: Session, name: str, longest: int = LONGEST) -> Markup:
    return html.swatch(session.display.sample_colours[name]) + cut(session, name, longest)


def listed(session: Session, detectors: tuple[str, ...]) -> str:
    """Some detectors in a sentence."""
    if len(detectors) > 3:
        return f"the {len(detectors)} chosen detectors"
    return ", ".join(label(session.atlas.store, name, LONGEST) for name in detectors)
