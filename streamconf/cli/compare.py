"""`streamconf compare`."""

import contextlib
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from streamconf.calibration.methods import METHODS
from streamconf.cli import file_options
from streamconf.cli.simulate import Rows, Seed, simulate
from streamconf.replay import comparison
from streamconf.replay.fields import read_file
from streamconf.replay.progress import ProgressBar, compile_notice
from streamconf.replay.ranking import describe_comparison
from streamconf.replay.scenarios import SCENARIOS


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
    delay: file_options.Delay = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the ranking as JSON.")] = False,
    rows: Rows = 10_000,
    seed: Seed = 0,
    skip_bad_rows: file_options.SkipBadRows = False,
    decimal: file_options.Decimal = None,
    date_order: file_options.DateOrder = None,
    time_unit: file_options.TimeUnit = None,
    time_zone: file_options.TimeZone = None,
    encoding: file_options.Encoding = None,
) -> None:
    """Rank the methods by interval score, on your own predictions or on a scenario."""
    settings = file_options.config_with(
        config,
        delay=delay,
        skip_bad_rows=skip_bad_rows,
        decimal=decimal,
        date_order=date_order,
        time_unit=time_unit,
        time_zone=time_zone,
        encoding=encoding,
    )
    if confidence_level is not None:
        settings.calibration.confidence_level = confidence_level
    with contextlib.ExitStack() as stack:
        if str(file) in SCENARIOS and not file.exists():
            scenario, file = (
                str(file),
                Path(stack.enter_context(tempfile.TemporaryDirectory()), file),
            )
            simulate(scenario, rows, seed, file)
        bars = [ProgressBar(file)] if sys.stderr.isatty() else []
        for bar in bars:
            stack.callback(bar.close)
        stack.enter_context(compile_notice())
        table = stack.enter_context(read_file(file, settings))
        result = comparison.compare(table, settings, list(dict.fromkeys(method or METHODS)), *bars)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(result).decode()))
    else:
        print(describe_comparison(result))
