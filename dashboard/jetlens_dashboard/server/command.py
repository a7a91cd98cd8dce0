"""`jetlens serve`."""

from pathlib import Path
from typing import Annotated

import typer

from jetlens.cli.app import app
from jetlens.store.location import check_atlas


@app.command()
def serve(
    atlases: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ATLAS]...", help="Folders or shipped names. With none, all the shipped atlases."
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 5006,
    address: Annotated[str, typer.Option(help="Where to listen.")] = "localhost",
    login: Annotated[
        bool | None,
        typer.Option(
            "--login/--no-login",
            help="Whether to require the secret in the printed link. By default only the shipped atlases, "
            "on loopback, need none. Without it, every user of this machine can read the atlases.",
        ),
    ] = None,
    users: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help='Require a login from a JSON file: {"name": "password"}.'),
    ] = None,
    allow_anyone: Annotated[
        bool, typer.Option("--allow-anyone", help="Require no login, even beyond loopback.")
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
    for name in atlases or []:
        check_atlas(name)

    from jetlens_dashboard.server import access

    origins = [access.origin(each) for each in allow_origin or []]
    is_private = access.is_private(atlases or [])
    rules = access.rules_for(
        address, is_private=is_private, login=login, users=users, allow_anyone=allow_anyone
    )

    from jetlens_dashboard.server.serving import run

    run(atlases or [], rules, port, origins, show)
