"""The `jetlens` program."""

import atexit
import gc
import importlib
import pkgutil
import warnings
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from jetlens.cli import commands
from jetlens.cli.app import app, console, error_console
from jetlens.errors import JetlensError, JetlensWarning


def _print_version(is_asked: bool) -> None:
    if is_asked:
        console.print(f"jetlens {version('jetlens')}")
        raise typer.Exit


@app.callback()
def _program(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def load_commands() -> typer.Typer:
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name)
    for entry_point in entry_points(group="jetlens.commands"):
        entry_point.load()
    return app


def _collect_less() -> None:
    """The imports make many objects that last, and searching those for cycles slows every start and end."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input and failures of the disk end in one line and exit status 1."""
    if arguments is None:
        _collect_less()
    with warnings.catch_warnings():
        warnings.simplefilter("default", JetlensWarning)
        warnings.showwarning = lambda message, *_, **__: error_console.print(f"Warning: {message}")
        try:
            load_commands()(args=arguments, prog_name="jetlens")
        except (JetlensError, OSError) as error:
            error_console.print("Error:", " ".join(str(error).splitlines()))
            raise SystemExit(1) from None
