"""The `streamconf` command. Each subcommand is the function of its own name in its own module."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from streamconf.errors import StreamconfError

COMMANDS = ("replay", "compare", "simulate", "plan", "serve", "check", "topics", "publish")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(metadata.version("streamconf"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Intervals that keep their stated coverage on a stream of predictions."""


def _commands(arguments: list[str]) -> list[Callable[..., None]]:
    """Only the command that was asked for is imported."""
    names = [name for name in COMMANDS if name in arguments[:1]] or COMMANDS
    return [getattr(importlib.import_module(f"streamconf.cli.{name}"), name) for name in names]


def start() -> None:
    """`main` in a process of its own, which can be set up to start quickly."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # more cost CPU and memory, and gain little
    # Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise every
    # batch's arrays would come fresh from the system, a page fault at a time.
    bytes(30 << 20)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so drafts are removed
    try:
        # Imports make many objects that last. The collector need not walk them, now or at exit.
        gc.disable()
        _commands(sys.argv[1:])
        gc.freeze()
        gc.set_threshold(200_000)
        gc.enable()
        main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for command in _commands(arguments):
        app.command()(command)
    try:
        app(arguments, prog_name="streamconf")
    except (StreamconfError, OSError) as error:
        print(f"streamconf: {error}", file=sys.stderr)
        sys.exit(1)
