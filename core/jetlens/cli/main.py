"""The `jetlens` program."""

import importlib
import pkgutil
import warnings
from importlib.metadata import entry_points

import typer

from jetlens.cli import commands
from jetlens.cli.app import app, error_console
from jetlens.errors import JetlensError, JetlensWarning


def load_commands() -> typer.Typer:
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name)
    for entry_point in entry_points(group="jetlens.commands"):
        entry_point.load()
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input and failures of the disk end in one line and exit status 1."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", JetlensWarning)
        warnings.showwarning = lambda message, *_, **__: error_console.print(f"Warning: {message}")
        try:
            load_commands()(args=arguments, prog_name="jetlens")
        except (JetlensError, OSError) as error:
            error_console.print("Error:", " ".join(str(error).splitlines()))
            raise SystemExit(1) from None
