"""The `streamconf` command. Each subcommand is the function of its own name in its own module."""

import importlib
import sys
from importlib import metadata
from typing import Annotated

import typer

from streamconf.errors import StreamconfError

COMMANDS = ("replay", "compare", "simulate", "plan", "serve", "check", "topics", "publish")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(metadata.version("streamconf"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Intervals that keep their stated coverage on a stream of predictions."""


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    # Importing only the command that was asked for keeps start-up short.
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        app.command(name)(getattr(importlib.import_module(f"streamconf.cli.{name}"), name))
    try:
        app(arguments, prog_name="streamconf")
    except (StreamconfError, OSError) as error:
        print(f"streamconf: {error}", file=sys.stderr)
        sys.exit(1)
