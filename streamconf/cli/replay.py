"""`streamconf replay`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from streamconf.cli import file_options
from streamconf.cli.destinations import drafting, is_standard_output, require_distinct
from streamconf.engine.config import Config
from streamconf.engine.snapshots import require_saveable
from streamconf.errors import SettingError
from streamconf.replay.display import describe
from streamconf.replay.driver import Observer, Replay
from streamconf.replay.fields import read_file
from streamconf.replay.output import Output
from streamconf.replay.progress import showing_progress


def _option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=metavar)


@file_options.with_file_options
def replay(
    file: file_options.File,
    config: Annotated[Path | None, typer.Option(help="A TOML config, as for serve.")] = None,
    confidence_level: Annotated[
        list[float] | None, typer.Option(help="Such as 0.9; repeat it for several levels.")
    ] = None,
    method: Annotated[str | None, typer.Option(help="auto, split, aci, pid, ...")] = None,
    partitions: Annotated[
        int | None, typer.Option(help="Spread the keys as a Kafka topic of this size would.")
    ] = None,
    out: Annotated[Path | None, _option("Results", "Write each row's interval as CSV.")] = None,
    keep: Annotated[
        list[str] | None,
        _option("Results", "Copy an input column to --out; may be repeated.", metavar="COLUMN"),
    ] = None,
    as_json: Annotated[bool, _option("Results", "Print the summary as JSON.", "--json")] = False,
    report: Annotated[Path | None, _option("Results", "Write a report as one HTML page.")] = None,
    report_feature: Annotated[
        str | None, _option("Results", "Report coverage by this column too.", metavar="COLUMN")
    ] = None,
    push_gateway: Annotated[
        str | None, _option("Results", "Push metrics to a Prometheus Pushgateway.", metavar="URL")
    ] = None,
    save_state: Annotated[
        Path | None, _option("State", "Save all that was learnt, for --resume or serve.")
    ] = None,
    resume: Annotated[Path | None, _option("State", "Carry on from saved state.")] = None,
    fresh_learner: Annotated[
        bool, _option("State", "Resume the calibration with a new learner.", "--fresh-learner")
    ] = False,
    **options: Any,
) -> None:
    """Backtest on a file: give each prediction its interval, and judge it when its label comes."""
    settings = file_options.config_with(
        config, partitions=partitions, keep=tuple(keep) if keep else None, **options
    )
    if confidence_level:
        settings.calibration.confidence_level = tuple(confidence_level)
    if method:
        settings.calibration.method = method
    settings.calibration.resolved()
    if push_gateway:
        settings.metrics = msgspec.structs.replace(settings.metrics, push_gateway=push_gateway)
    if report_feature and not report:
        raise SettingError("--report-feature needs --report")
    if save_state:
        require_saveable(settings)
    require_distinct(
        {"the input": file, "--config": config, "--resume": resume},
        {"--out": out, "--report": report, "--save-state": save_state},
    )

    with contextlib.ExitStack() as stack:
        # Files are claimed before the work, and take their places only if all of it succeeds.
        state_draft = save_state and stack.enter_context(drafting(save_state))
        observers = [*_observers(stack, settings, out, report, report_feature)]
        observers[:0] = stack.enter_context(showing_progress(file))
        extra = [column for observer in observers for column in observer.columns]
        table = stack.enter_context(read_file(file, settings, extra))
        run = Replay(table, settings, observers, resume, fresh_learner)
        summary = run.run(keep_state=bool(state_draft))
        if state_draft:
            state_draft.write_bytes(run.state)

    is_taken = any(map(is_standard_output, (out, report, save_state)))
    if as_json:
        text = msgspec.json.format(msgspec.json.encode(summary))
    else:  # a key that the terminal's encoding lacks must not cost the summary
        text = describe(summary, run.task.counters).encode(sys.stdout.encoding, "replace")
    typer.echo(text, err=is_taken)


def _observers(
    stack: contextlib.ExitStack,
    config: Config,
    out: Path | None,
    report: Path | None,
    report_feature: str | None,
) -> Iterator[Observer]:
    """The report and the push are imported only if wanted, to keep start-up short."""
    if out:
        yield Output(stack.enter_context(drafting(out)), config.replay.keep)
    if report:
        from streamconf.replay.report import Report

        yield Report(stack.enter_context(drafting(report)), report_feature)
    if config.metrics.push_gateway:
        from streamconf.replay.pushing import Push

        yield Push()
