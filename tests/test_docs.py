"""The manual covers every public name, its tutorial runs, and its site builds."""

import ast
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from public_names import members, public

import jetlens as jl
from jetlens.evaluation.roc import Roc

ROOT = Path(__file__).parents[1]
TUTORIAL = ROOT / "docs" / "tutorial.ipynb"


def test_the_reference_lists_the_public_names():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^\| `([\w.]+)`", page, re.MULTILINE)) == sorted(public())


def test_every_public_name_and_method_has_a_docstring():
    # A dataclass makes up a __doc__, so this reads the source.
    sources = {name: ast.parse(inspect.getsource(each)).body[0] for name, each in public().items()}
    missing = [name for name, source in sources.items() if not ast.get_docstring(source)]
    for name, each in public().items():
        missing += [f"{name}.{key}" for key, member in members(each).items() if not member.__doc__]
    assert missing == []


def test_every_public_function_and_class_has_an_example():
    # Nobody calls an error or a warning, and `jl.roc` has the example of its result.
    exempt = (jl.JetlensError, jl.JetlensWarning, Roc)
    called = {name: each for name, each in public().items() if each not in exempt}
    assert [name for name, each in called.items() if ">>>" not in each.__doc__] == []


@pytest.mark.parametrize("name", ["build", "card", "hunt", "injection_scan", "limit"])
def test_help_does_not_open_with_a_wall_of_types(name):
    shown = str(inspect.signature(getattr(jl, name)))
    assert "seed=0" in shown or "overwrite=False" in shown
    assert ":" not in shown


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text(encoding="utf-8"), re.M)
    assert sorted(listed) == sorted([TUTORIAL.name, *(page.name for page in (ROOT / "docs").glob("*.md"))])


def test_the_tutorial_is_stored_without_outputs():
    cells = json.loads(TUTORIAL.read_text(encoding="utf-8"))["cells"]
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


@pytest.mark.slow
def test_the_tutorial_runs_from_a_file_to_a_figure(tmp_path):
    notebook = nbformat.read(TUTORIAL, as_version=4)
    # What the tutorial's text says of its results.
    claims = """
assert len(atlas) == 6000 and len(missed)
assert board.loc["mine", "breadth"] > board.loc["mine", "flat_breadth"] > 0.1
assert abs(board.loc["mass", "flat_breadth"] - 0.1) < 0.04
assert by_sample.loc["mine", "2p"] > by_sample.loc["mine", "semivisible"]
"""
    notebook.cells.append(nbformat.v4.new_code_cell(claims))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if "Warning" in output.get("text", "")] == []
    assert any("application/vnd.holoviews_exec.v0+json" in output.get("data", {}) for output in outputs)
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_the_site_builds_with_every_public_name_and_needs_no_other_host(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path], cwd=ROOT, check=True)
    reference = (tmp_path / "reference.html").read_text(encoding="utf-8")
    anchors = re.findall(r'<h\d id="(jetlens[\w.]+)"', reference)
    for each in public().values():
        for name in [each.__name__, *(f"{each.__name__}.{member}" for member in members(each))]:
            assert any(anchor.endswith(f".{name}") for anchor in anchors), name
    for page in tmp_path.glob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert not re.findall(r'<(?:link|script|img)[^>]*(?:href|src)="(?:https?:)?//[^>]*', text), page.name
