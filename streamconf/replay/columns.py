"""The columns that a run wants from a file, and how they are found in its header."""

import difflib
import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass

from streamconf.errors import InputError

__all__ = ["Column", "Kind", "count_matches", "match_columns"]


class Kind(enum.Enum):
    """What a column holds. The value completes the sentence "... is not"."""

    NUMBER = "a finite number"
    POSITIVE = "a number above 0"
    WEIGHT = "a number of 0 or more"
    PROBABILITY = "a number from 0 to 1"
    COUNT = "a whole number of 0 or more"
    TIME = "a date or an epoch time"
    TEXT = "text"
    CODED = "a name"  # text with many repeats, read as codes into a vocabulary
    FEATURE = "a number or a category"  # becomes NUMBER or CODED, by what most of its cells hold
    VERBATIM = "a plain value"  # text to copy to the output, in which NA stays NA

    @property
    def is_text(self) -> bool:
        return self in (Kind.TEXT, Kind.CODED, Kind.VERBATIM)


@dataclass(frozen=True)
class Column:
    """One wanted column: `name` is ours and `header` is the file's.

    A file may lack a column that is not `required`. Where it `may_be_blank`, an empty or NA
    cell is read as NaN or as empty text, unless the column named `needed_by` has a value there.
    """

    name: str
    header: str
    kind: Kind
    required: bool = True
    may_be_blank: bool = False
    needed_by: str | None = None


def _simplify(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", header.strip().casefold())


def count_matches(columns: Sequence[Column], headers: Sequence[str]) -> int:
    """How many of the wanted columns a line would provide if it were the header."""
    return len({_simplify(c.header) for c in columns} & set(map(_simplify, headers)))


def match_columns(columns: Sequence[Column], headers: Sequence[str]) -> dict[Column, int]:
    """Each wanted column's place among `headers`, whatever their case and spacing.

    >>> [*match_columns([Column("y_pred", "y_pred", Kind.NUMBER)], ["Y", " Y Pred"]).values()]
    [1]
    """
    places = {}
    for column in columns:
        found = [i for i, header in enumerate(headers) if header == column.header] or [
            i for i, header in enumerate(headers) if _simplify(header) == _simplify(column.header)
        ]
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are named {column.header!r}; keep one of them")
        if found:
            places[column] = found[0]
    for column in columns:
        if column.required and column not in places:
            unused = [header for i, header in enumerate(headers) if i not in places.values()]
            raise InputError(_describe_missing(column, headers, unused))
    return places


def _describe_missing(column: Column, headers: Sequence[str], unused: Sequence[str]) -> str:
    shown = ", ".join(repr(header[:40]) for header in headers[:20]) + ", ..." * (len(headers) > 20)
    message = f"there is no column {column.header!r}; the columns are {shown}."
    if close := difflib.get_close_matches(column.header, unused, n=1):
        message += f" Did you mean {close[0]!r}?"
    if column.name.isidentifier():
        message += f' To read another, set {column.name} = "NAME" under [fields] in the config.'
    return message
