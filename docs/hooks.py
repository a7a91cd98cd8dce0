"""What MkDocs needs to make a site of pages that are written to be read in the repository.

The README becomes the front page, the changelog and the tutorial notebook become pages, and each name that
`reference.md` lists gets its docstring.
"""

import json
import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File

DOCS = Path(__file__).parent

# A row of reference.md begins with a public name. Results are of classes that users never import.
ROW = re.compile(r"^\| `([\w.]+)`", re.MULTILINE)
DEFINED_AS = {
    "atlas.plot": "jetlens.plot.methods.Plots",
    "jetlens_dashboard.explore": "jetlens_dashboard.notebook.explore",
    "AreaRoc": "jetlens.evaluation.area.AreaRoc",
    "Breadth": "jetlens.evaluation.breadth.Breadth",
    "Explorer": "jetlens_dashboard.notebook.Explorer",
    "Roc": "jetlens.evaluation.roc.Roc",
}
# Docstrings list arguments as "name  meaning" or "name : meaning", and indent the lines that follow.
TERM = re.compile(r"^(\S+(?:, \S+)*)(?: {2,}| : )(?=\S)", re.MULTILINE)


def path_of(name: str) -> str:
    return DEFINED_AS.get(name, name.replace("jl.", "jetlens.", 1))


def on_files(files, config):
    for name, page in (("README.md", "index.md"), ("CHANGELOG.md", "changelog.md")):
        text = (DOCS.parent / name).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, page, content=text))
    files.append(File.generated(config, "tutorial.md", content=_notebook_as_page(DOCS / "tutorial.ipynb")))
    return files


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "tutorial.md":
        return markdown
    if page.file.src_uri == "reference.md":
        markdown = "\n## ".join(_with_docstrings(section) for section in markdown.split("\n## "))
    return markdown.replace("](tutorial.ipynb)", "](tutorial.md)")


def _notebook_as_page(path: Path) -> str:
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    forms = {"markdown": "{}", "code": "```python\n{}\n```"}
    parts = [forms[cell["cell_type"]].format("".join(cell["source"])) for cell in cells]
    return "\n\n".join([parts[0], f"[Download this page as a notebook]({path.name}).", *parts[1:]])


def _with_docstrings(section: str) -> str:
    linked = ROW.sub(lambda row: f"| [`{row[1]}`][{path_of(row[1])}]", section)
    return linked + "".join(f"\n::: {path_of(name)}\n" for name in ROW.findall(section))


class PlainDocstrings(griffe.Extension):
    """Turns the lists and examples of plain-text docstrings into Markdown."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = "\n\n".join(map(_as_markdown, obj.docstring.value.split("\n\n")))


def _as_markdown(paragraph: str) -> str:
    if paragraph.startswith(">>>"):
        return f"```pycon\n{paragraph}\n```"
    paragraph = re.sub(r"\A(\w+)\n-+\n", r"**\1**\n", paragraph)
    return TERM.sub(r"\n`\1`\n:   ", re.sub(r"\n +", " ", paragraph))
