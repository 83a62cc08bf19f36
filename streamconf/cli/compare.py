"""`streamconf compare`."""

import contextlib
import tempfile
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from streamconf.calibration.methods import METHODS
from streamconf.cli import file_options
from streamconf.cli.simulate import Rows, Seed, simulate
from streamconf.replay import comparison
from streamconf.replay.fields import read_file
from streamconf.replay.progress import showing_progress
from streamconf.replay.ranking import describe_comparison
from streamconf.replay.scenarios import SCENARIOS


@file_options.with_file_options
def compare(
    file: Annotated[
        Path,
        typer.Argument(
            help=f"As for replay, or a scenario: {', '.join(SCENARIOS)}.", metavar="FILE"
        ),
    ],
    config: Annotated[Path | None, typer.Option(help="A TOML config, as for replay.")] = None,
    confidence_level: Annotated[float | None, typer.Option(help="Such as 0.9.")] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="Repeat it to choose some; all by default.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the ranking as JSON.")] = False,
    rows: Rows = 10_000,
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Rank the methods by interval score, on your own predictions or on a scenario."""
    settings = file_options.config_with(config, **options)
    if confidence_level is not None:
        settings.calibration.confidence_level = confidence_level
    with contextlib.ExitStack() as stack:
        if str(file) in SCENARIOS and not file.exists():
            file = stack.enter_context(tempfile.TemporaryDirectory()) / file
            simulate(file.name, rows, seed, file)
        bars = stack.enter_context(showing_progress(file))
        table = stack.enter_context(read_file(file, settings))
        result = comparison.compare(table, settings, list(dict.fromkeys(method or METHODS)), *bars)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(result).decode()))
    else:
        print(describe_comparison(result))
