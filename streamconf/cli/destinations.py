"""Where a command's results go: files that are replaced whole, or pipes and devices."""

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from streamconf.errors import SettingError
from streamconf.storage.files import replacing


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a scratch path, whose content reaches `path` only if the block succeeds."""
    if not (path.is_fifo() or path.is_char_device() or is_standard_output(path)):
        with replacing(path) as draft:
            yield draft
        return
    with tempfile.NamedTemporaryFile(prefix="streamconf-") as held:
        yield Path(held.name)
        with path.open("ab") as stream:  # the shell's >> may have put a file behind /dev/stdout
            shutil.copyfileobj(held, stream)


def is_standard_output(path: Path | None) -> bool:
    try:
        return path is not None and os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False


def require_distinct(read: dict[str, Path | None], written: dict[str, Path | None]) -> None:
    """Both are by the name of the option."""
    for (first, a), (second, b) in itertools.combinations((read | written).items(), 2):
        may_be_same = second in read or (first, second) == ("--resume", "--save-state")
        if a is None or b is None or may_be_same or b.is_char_device():
            continue
        if a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve():
            raise SettingError(f"{second} would overwrite {first}, {a}; choose another name")
