"""The files that studies write: results, which let a study resume, and figures."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from jetlens.files import replacing
from jetlens.stored_results import Result, plain, read, shipped, write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Result", "once", "plain", "read", "save_figure", "shipped", "write"]


def once(path: Path, make: Callable[[], Result]) -> Result:
    """The result that is kept at `path`, which is made first if it is missing. So a study resumes."""
    if not path.exists():
        write(path, make())
    return read(path)


def save_figure(figure: "Figure", path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=90)
