"""`jetlens serve`."""

from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli.app import app


@app.command()
def serve(
    atlases: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ATLAS]...", help="Folders or shipped names. With none, all the shipped atlases."
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 5006,
    address: Annotated[
        str, typer.Option(help="Where to listen. Beyond loopback a login is required.")
    ] = "127.0.0.1",
    login: Annotated[
        bool, typer.Option("--login", help="Require a password, made up for this run and printed.")
    ] = False,
    users: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help='Require a login from a JSON file: {"name": "password"}.'),
    ] = None,
    allow_anyone: Annotated[
        bool, typer.Option("--allow-anyone", help="Listen beyond loopback with no login.")
    ] = False,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HOST:PORT", help="Another name under which browsers reach it, such as a tunnel's."
        ),
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Open a browser.")] = False,
) -> None:
    """Explore atlases in the browser."""
    from jetlens_dashboard.server import access

    rules = access.rules_for(address, login=login, users=users, allow_anyone=allow_anyone)
    origins = [access.origin(each) for each in allow_origin or []]

    from jetlens_dashboard.server.serving import run

    run(atlases or [], rules, port, origins, show)
