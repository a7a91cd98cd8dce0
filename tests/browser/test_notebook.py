"""The explorer and the live map in a real JupyterLab, with a real kernel."""

import json
import re

import nbformat
import numpy as np
import pytest
from dashboards import TO_SCREEN, Dashboard
from playwright.sync_api import expect
from servers import JUPYTER_TOKEN
from synthetic import synthetic_atlas

from jetlens.compiled import COMPILING

pytestmark = pytest.mark.slow

LASSO = [(-0.12, -0.05), (0.15, -0.1), (0.2, 0.1), (-0.05, 0.13)]
CELLS = {
    "map": 'import jetlens as jl\natlas = jl.Atlas.open("mine.atlas")\natlas.plot.map()',
    "explore": "from jetlens_dashboard import explore\nexplorer = explore(atlas)\nexplorer",
    "selection": "print(explorer.selection.index.tolist())",
    "score": 'atlas.add_scores(atlas.column("mass"), "mine")',
}
_IDLE = """() => window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === "idle" """
_RUN = """async place => {
  jupyterapp.shell.currentWidget.content.activeCellIndex = place
  await jupyterapp.commands.execute("notebook:run-cell")
}"""
_HAS_ONE_SCALE = f"""() => {{
  const [[x0, y0], [x1, y1]] = ({TO_SCREEN})(["map", 0, [[0, 0], [1, 1]]])
  return Math.abs((x1 - x0) / (y0 - y1) - 1) < 0.005
}}"""
_PIXELS = """() => {
  const plot = [...window.Bokeh?.index?.query(view => view.model.type === "Figure") ?? []][0]?.model
  const data = plot?.renderers.find(renderer => renderer.glyph.type === "ImageRGBA").data_source.data
  return data && {width: data.dw[0], drawn: data.image[0].filter(pixel => pixel >>> 24).length}
}"""


@pytest.fixture(scope="module")
def atlas(jupyter):
    return synthetic_atlas(jupyter.sources[0] / "mine.atlas", 5000, weighted=True)


@pytest.fixture(scope="module")
def lab(browser, jupyter, atlas):
    """One tab and one kernel for all these tests. The first cell has run, as it would with no explorer."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in CELLS.values()])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, jupyter.sources[0] / "mine.ipynb")
    tab = Dashboard(browser, jupyter, size=(1440, 1100))
    tab.page.goto(f"{jupyter.url}lab/tree/mine.ipynb?token={JUPYTER_TOKEN}")
    tab.page.wait_for_function(_IDLE)
    run(tab, "map")
    yield tab
    tab.page.close()


def run(lab, cell):
    """Run a cell, and return its output, scrolled into view."""
    place = list(CELLS).index(cell)
    lab.page.evaluate(_RUN, place)
    output = lab.page.locator(".jp-CodeCell").nth(place).locator(".jp-OutputArea")
    output.scroll_into_view_if_needed()
    return output


def seen(lab, label):
    """JupyterLab does not render a cell that is out of view, and its visible text is then empty."""
    text = lab.block(label).locator("> div")
    text.scroll_into_view_if_needed()
    expect(text).not_to_have_text("", use_inner_text=True)
    return lab.text(label)


def assert_no_errors(lab):
    # In a notebook Panel asks its own site for optional stylesheets, which this browser cannot reach.
    optional = r"cdn\.holoviz\.org/.*\.css|ERR_NAME_NOT_RESOLVED"
    lab.problems[:] = [each for each in lab.problems if not re.search(optional, each)]
    lab.check()
    said = lab.page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').all_inner_texts()
    assert {each.strip() for each in said} <= {COMPILING}


def test_the_map_is_shaded_again_after_a_zoom(lab):
    whole = lab.page.wait_for_function(_PIXELS).json_value()
    lab.page.locator(".bk-events").first.hover()
    lab.page.mouse.wheel(0, -240)
    lab.page.wait_for_function(f"width => ({_PIXELS})().width < 0.9 * width", arg=whole["width"])
    assert lab.page.evaluate(_PIXELS)["drawn"] > 1000
    assert_no_errors(lab)


def test_the_explorer_fits_its_cell_and_hands_back_a_slow_lasso(lab, atlas):
    output = run(lab, "explore")
    expect(lab.block("summary")).to_contain_text("5,000 jets, none selected")
    lab.settle()
    lab.page.wait_for_function(_HAS_ONE_SCALE)  # the kernel fits the map to its place a little later
    output.scroll_into_view_if_needed()
    cell, table = output.bounding_box(), lab.block("numbers").bounding_box()
    assert table["x"] + table["width"] <= cell["x"] + cell["width"]

    lab.lasso(LASSO, pause=700)
    inside = atlas.select(LASSO)
    printed = run(lab, "selection")
    expect(printed).to_contain_text("]")
    rows = json.loads(printed.locator("pre").text_content())
    assert len(np.setxor1d(rows, np.flatnonzero(inside))) < 0.03 * inside.sum()
    assert seen(lab, "summary").startswith(f"{len(rows):,} of 5,000 jets selected")

    for page in lab.block("pages").locator("button").all_text_contents()[::-1]:
        lab.click(page, "pages")
    assert_no_errors(lab)

    run(lab, "score")
    lab.click("Table")
    lab.press(lab.button("Atlas changed: reload"))
    expect(lab.block("numbers")).to_contain_text("mine")
    assert seen(lab, "summary").startswith(f"{len(rows):,} of 5,000 jets selected")
    assert_no_errors(lab)


def test_enter_applies_and_a_reloaded_tab_or_a_restarted_kernel_misleads_nobody(lab):
    run(lab, "explore")
    expect(lab.block("summary")).to_contain_text("none selected")
    veil = lab.page.get_by_role("alert").filter(has_text="kernel")
    expect(veil).to_have_count(0)
    lab.settle()
    lab.page.wait_for_function(_HAS_ONE_SCALE)
    lab.lasso(LASSO, pause=700)
    run(lab, "selection")  # another cell is now the active one
    lab.press(lab.page.locator('input[data-action="rename"]'))
    lab.page.keyboard.press("Control+a")
    lab.page.keyboard.type("abdd", delay=50)  # each of these is one of JupyterLab's shortcuts
    lab.page.keyboard.press("Enter")
    expect(lab.block("summary")).to_contain_text("selected abdd", use_inner_text=True)
    assert lab.page.locator(".jp-CodeCell").count() == len(CELLS)
    selected = seen(lab, "summary").partition(" abdd")[0]

    lab.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    lab.page.reload()
    lab.page.wait_for_function(_IDLE)
    lab.page.locator(".jp-CodeCell").nth(1).locator(".jp-OutputArea").scroll_into_view_if_needed()
    expect(lab.block("summary")).to_contain_text(selected)
    expect(veil).to_have_count(0)
    lab.settle()  # the text shows before its frame is counted
    lab.click("Table")
    expect(lab.block("pager")).to_contain_text(f"of {selected.split()[0]}")

    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(veil).to_contain_text("The kernel was restarted")
