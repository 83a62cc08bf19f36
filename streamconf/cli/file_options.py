"""What the commands that read a file of predictions have in common."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from streamconf.engine.config import Config, load_config
from streamconf.engine.config.replay import DateOrder, DecimalMark, ReplaySettings, TimeUnit

File = Annotated[
    Path, typer.Argument(help="CSV, TSV, JSON Lines or Parquet, gzipped or not.", metavar="FILE")
]


def _reading(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Reading the file", show_default=False)


def _shared_options(
    *,
    delay: Annotated[
        str | None,
        typer.Option(
            help="Reveal each label this many rows late, or after a time such as 2h.", metavar="N"
        ),
    ] = None,
    skip_bad_rows: Annotated[
        bool, _reading("Leave out and count bad rows instead of stopping.", "--skip-bad-rows")
    ] = False,
    decimal: Annotated[DecimalMark | None, _reading("The decimal mark.")] = None,
    date_order: Annotated[DateOrder | None, _reading("The order in dates like 01/02/2024.")] = None,
    time_unit: Annotated[TimeUnit | None, _reading("The unit of times that are numbers.")] = None,
    time_zone: Annotated[
        str | None, _reading("The zone of times that have none; UTC by default.")
    ] = None,
    encoding: Annotated[str | None, _reading("The encoding, if it is not UTF-8.")] = None,
) -> None:
    """Only its signature is used."""


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the shared options in place of the command's `**options`, which receives them."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = inspect.signature(_shared_options).parameters.values()
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ |= _shared_options.__annotations__
    return command


def config_with(path: Path | None, **replay: Any) -> Config:
    """The config at `path`, or the default one, with options in place of `[replay]` settings."""
    config = load_config(path) if path else Config()
    given = {
        name: value for name, value in replay.items() if value is not None and value is not False
    }
    config.replay = ReplaySettings(**msgspec.structs.asdict(config.replay) | given)
    return config
