"""`streamconf simulate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from streamconf.cli.destinations import drafting
from streamconf.replay.scenarios import SCENARIOS, write_scenario

Rows = Annotated[int, typer.Option(help="How many events a scenario has.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same scenario.")]


def simulate(
    scenario: Annotated[str, typer.Argument(help=", ".join(SCENARIOS), metavar="SCENARIO")],
    rows: Rows = 10_000,
    seed: Seed = 0,
    out: Annotated[Path | None, typer.Option(help="Instead of standard output.")] = None,
) -> None:
    """Write a stream with one kind of trouble, as CSV for replay or compare."""
    if out is None:
        write_scenario(sys.stdout, scenario, rows, seed)
    else:
        with drafting(out) as draft, draft.open("w", newline="") as file:
            write_scenario(file, scenario, rows, seed)
