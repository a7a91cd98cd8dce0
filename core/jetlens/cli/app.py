"""The command groups. Importing a module of `jetlens.cli.commands` adds its commands to them."""

from typing import Any

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from jetlens.scoring.progress import ProgressLog

app = typer.Typer(
    help="Map LHC jets by Energy Mover's Distance and see what each anomaly detector selects.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
study = typer.Typer(help="Rebuild the measurements of the two papers.", no_args_is_help=True)
app.add_typer(study, name="study")

# File, sample and column names are users' text, never Rich markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
error_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


class _LoggedProgress(Progress):
    """Where no bar can be drawn, as in a batch job's log, each task writes a line from time to time."""

    def __init__(self, *columns: Any, **options: Any):
        self._logs: dict[TaskID, ProgressLog] = {}
        super().__init__(*columns, **options)

    def update(self, task_id: TaskID, **changes: Any) -> None:
        super().update(task_id, **changes)
        self._write(task_id)

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        super().advance(task_id, advance)
        self._write(task_id)

    def add_task(self, description: str, *arguments: Any, **options: Any) -> TaskID:
        task_id = super().add_task(description, *arguments, **options)
        self._logs[task_id] = ProgressLog(description)
        self._write(task_id)
        return task_id

    def _write(self, task_id: TaskID) -> None:
        task = next(task for task in self.tasks if task.id == task_id)
        if self.disable and task.total:
            self._logs[task_id].description = task.description
            self._logs[task_id](int(task.completed), int(task.total))


def progress_bar() -> Progress:
    return _LoggedProgress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=error_console,
        disable=not error_console.is_terminal,
    )
