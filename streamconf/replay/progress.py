"""What a person sees on standard error while a replay runs."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numba.core import event

from streamconf.replay.driver import Batch, Observer, Replay
from streamconf.replay.summary import Summary

__all__ = ["showing_progress"]


class _CompileListener(event.Listener):  # type: ignore[misc]
    """numba sends this event when it compiles, and not when it loads from its cache."""

    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            print("Compiling for this machine; later runs start at once.", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


@contextlib.contextmanager
def showing_progress(path: Path) -> Iterator[list[Observer]]:
    """Enter it before the file is read. It gives the observers that the replay must then have."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(event.install_listener("numba:compile", _CompileListener()))
        bars: list[Observer] = [_ProgressBar(path)] if sys.stderr.isatty() else []
        yield [stack.enter_context(contextlib.closing(bar)) for bar in bars]


class _ProgressBar(Observer):
    def __init__(self, path: Path) -> None:
        from rich import console, progress

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task(f"Reading {path.name}", total=None)
        self._bar.start()

    def start(self, replay: Replay) -> None:
        size = replay.table.size
        self._bar.update(self._task, description=f"Replaying {size:,} rows", total=size)

    def observe(self, batch: Batch) -> None:
        self._bar.advance(self._task, batch.rows.size)

    def finish(self, summary: Summary) -> None:
        self._bar.update(self._task, description="Writing")

    def close(self) -> None:
        self._bar.stop()
