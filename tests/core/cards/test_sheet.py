"""Text stays inside the margins of a card's page."""

from matplotlib.backends.backend_agg import FigureCanvasAgg

from jetlens.cards.pages.sheet import RIGHT, Sheet
from jetlens.plot import style


def test_a_paragraph_of_wide_letters_ends_before_the_right_margin():
    sheet = Sheet()
    text = (
        "Your background (1,686 jets from “test_input_QCD.h5”) is far from the QCD of probes-500, with an "
        "AUC of 0.841 ± 0.015, where 0.5 is alike and 1 is apart. The nearer set of probes is probes-500 "
        "(1.000 for probes, 0.841 for probes-500). Of yours, the raw cuts of wide keep 10.7 ± 1.5% at 10%, "
        "1.2 ± 0.5% at 1%, 0.06 (< 0.34)% at 0.1%."
    )
    sheet.say(text, 7.5, 3)
    style.finished(sheet.figure)
    sheet.figure.set_dpi(200)
    renderer = FigureCanvasAgg(sheet.figure).get_renderer()
    assert max(line.get_window_extent(renderer).x1 for line in sheet.figure.texts) / 200 <= RIGHT
