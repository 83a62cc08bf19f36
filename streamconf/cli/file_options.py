"""The options of every command that reads a file of predictions."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from streamconf.engine.config import Config, load_config
from streamconf.engine.config import replay as settings


def _reading(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Reading the file", show_default=False)


File = Annotated[
    Path, typer.Argument(help="CSV, TSV, JSON Lines or Parquet, gzipped or not.", metavar="FILE")
]
Delay = Annotated[
    str | None,
    typer.Option(
        help="Reveal each label this many rows late, or after a time such as 2h.", metavar="N"
    ),
]
Decimal = Annotated[settings.DecimalMark | None, _reading("The decimal mark.")]
DateOrder = Annotated[settings.DateOrder | None, _reading("The order in dates like 01/02/2024.")]
TimeUnit = Annotated[settings.TimeUnit | None, _reading("The unit of times that are numbers.")]
TimeZone = Annotated[str | None, _reading("The zone of times that have none; UTC by default.")]
Encoding = Annotated[str | None, _reading("The encoding, if it is not UTF-8.")]
SkipBadRows = Annotated[
    bool, _reading("Leave out and count bad rows instead of stopping.", "--skip-bad-rows")
]


def config_with(path: Path | None, **replay: Any) -> Config:
    """The config at `path`, or the default one, with options in place of `[replay]` settings."""
    config = load_config(path) if path else Config()
    given = {
        name: value for name, value in replay.items() if value is not None and value is not False
    }
    config.replay = settings.ReplaySettings(**msgspec.structs.asdict(config.replay) | given)
    return config
