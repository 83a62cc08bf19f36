"""Turns what callers pass into the numbers that kernels take, or refuses it."""

import datetime
import math
import struct
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from streamconf.errors import InputError
from streamconf.kernels import checks
from streamconf.kernels.entries import FOREIGN_TICKET, SPENT_TICKET
from streamconf.kernels.state import CONTEXT, LARGEST_VALUE, LARGEST_WEIGHT
from streamconf.kernels.views import Floats
from streamconf.storage.tickets import ALREADY_JUDGED
from streamconf.validation import as_float, as_list, floats, quoted

Column: TypeAlias = Any  # a list, a numpy array, or a pandas or polars column
Time: TypeAlias = float | datetime.date | np.datetime64

CONTEXT_FIELDS: tuple[str, ...] = CONTEXT.names or ()
NO_CONTEXT = np.full((1, len(CONTEXT_FIELDS)), math.nan)

_FINITE = f"must be a finite number no larger than {LARGEST_VALUE:g}"
_FAULTS = {
    checks.BAD_PREDICTION: ("y_pred", _FINITE),
    checks.BAD_LABEL: ("y", _FINITE),
    checks.BAD_TIME: ("time", "must be a date and time, or a finite number of seconds"),
    checks.BAD_WEIGHT: ("weight", f"must be a number from 0 to {LARGEST_WEIGHT:g}"),
    checks.BAD_SCALE: ("scale", f"must be a number above 0 and no larger than {LARGEST_VALUE:g}"),
    checks.BAD_BAND: ("band", "must be two finite numbers, low and high"),
    checks.MISSING_TIME: ("time", "is needed with every prediction when max_age is set"),
    checks.MISSING_BAND: ("band", 'is needed with every prediction when the score is "cqr"'),
    checks.NEEDLESS_BAND: ("band", 'is only for the score "cqr"'),
}
_TICKET_FAULTS = {
    SPENT_TICKET: ALREADY_JUDGED,
    FOREIGN_TICKET: "issued must come from this calibrator's predict, and from before it was saved",
}

_pack_context = struct.Struct(f"{len(CONTEXT_FIELDS)}d").pack_into
_PLAIN = (float, int)
_START = datetime.datetime(1970, 1, 1)
_START_IN_UTC = _START.replace(tzinfo=datetime.UTC)
_NOTHING = math.nan
_REFUSED = math.inf  # a caller's NaN must not pass for nothing given, so it becomes this


def refusal(fault: int, values: dict[str, Any]) -> InputError:
    if fault in _TICKET_FAULTS:
        return InputError(_TICKET_FAULTS[fault])
    field, rule = _FAULTS[fault]
    return InputError(f"{field} {rule}; got {quoted(values.get(field))}")


def refusal_in(fault: int, y_pred: Floats, y: Floats, context: Floats, row: int) -> InputError:
    """The refusal for one row of some columns."""
    given = context[min(row, len(context) - 1)].tolist()
    time, weight, scale, *band = (None if math.isnan(value) else value for value in given)
    values = {"time": time, "weight": weight, "scale": scale, "band": band}
    return refusal(fault, values | {"y_pred": float(y_pred[row]), "y": float(y[row])})


def write_context(ticket: bytearray, time: Any, weight: Any, scale: Any, band: Any) -> None:
    try:
        low, high = (_NOTHING, _NOTHING) if band is None else band
        if time is not None and not isinstance(time, _PLAIN):
            time = _moment_as_seconds(time)
        _pack_context(
            ticket,
            0,
            _NOTHING if time is None else time if time == time else _REFUSED,
            _NOTHING if weight is None else weight if weight == weight else _REFUSED,
            _NOTHING if scale is None else scale if scale == scale else _REFUSED,
            low if band is None or low == low else _REFUSED,
            high,
        )
    except (TypeError, ValueError, OverflowError, struct.error):
        raise InputError(
            "time must be a date or seconds, weight and scale numbers, and band a pair of numbers; "
            f"got time={time!r:.40}, weight={weight!r:.40}, scale={scale!r:.40}, band={band!r:.40}"
        ) from None


def checked_question(y: Any, tie_share: Any) -> tuple[float, float]:
    """A label that is only asked about, and so may be infinite; and the share of its ties."""
    label, share = as_float(y), as_float(tie_share)
    if label == label and 0 <= share <= 1:
        return label, share
    raise InputError(
        f"y must be a number and tie_share from 0 to 1; got {y!r:.40} and {tie_share!r:.40}"
    )


def numbers(name: str, column: Column, size: int | None = None) -> Floats:
    """A column as contiguous floats; a missing value becomes NaN."""
    values = floats(name, column)
    if values.ndim != 1:
        raise InputError(f"{name} must be one column, but has the shape {values.shape}")
    require_length(name, len(values), size)
    return values


def keys_of(key: Column, size: int) -> list[Any]:
    """A key for each row, or a single one for all; none if there are no rows.

    None is a key like any other, but in a data frame it is a gap.
    """
    if _is_single(key):
        return [key][:size]
    keys = as_list(key)
    require_length("key", len(keys), size)
    if hasattr(key, "dtype") and not isinstance(key, np.ndarray) and None in keys:
        raise InputError(f"row {keys.index(None)}: key is missing; fill it in, or drop the row")
    return keys


def require_length(name: str, length: int, size: int | None) -> None:
    if size not in (None, length):
        raise InputError(f"{name} has {length} rows and y_pred has {size}; they must be equal")


def context_columns(size: int, time: Column, weight: Column, scale: Column, band: Any) -> Floats:
    """A row of CONTEXT for each prediction, or `NO_CONTEXT`. A single value serves every row."""
    low, high = (None, None) if band is None else _band_columns(band, size)
    columns = {"time": time, "weight": weight, "scale": scale, "band_low": low, "band_high": high}
    given = {name: column for name, column in columns.items() if column is not None}
    context = np.repeat(NO_CONTEXT, size, axis=0) if given else NO_CONTEXT
    for name, column in given.items():
        column = [column] * size if _is_single(column) else column
        values = numbers(name, _as_seconds(column) if name == "time" else column, size)
        context[:, CONTEXT_FIELDS.index(name)] = np.where(np.isnan(values), _REFUSED, values)
    return context


def _is_single(given: Any) -> bool:
    is_column = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    return not is_column or getattr(given, "ndim", 1) == 0


def _band_columns(band: Any, size: int) -> tuple[Column, Column]:
    """A tuple is two columns; anything else with a row for each prediction holds pairs."""
    if isinstance(band, tuple) and len(band) == 2:
        return band
    try:
        table = floats("band", band)
        low, high = table.T if table.shape == (size, 2) else table
    except (TypeError, ValueError):
        raise InputError("band must be two columns, (low, high), or a pair in each row") from None
    return low, high


def _moment_as_seconds(time: Any) -> float:
    if not isinstance(time, datetime.datetime) or time != time:
        return float(floats("time", _as_seconds([time]))[0])
    # The same number without numpy, in a twentieth of the time; pandas' subtraction is slow too.
    start = _START if time.utcoffset() is None else _START_IN_UTC
    return datetime.datetime.__sub__(time, start).total_seconds()


def _as_seconds(times: Column) -> Any:
    """Seconds since 1970; a time without a zone is taken as UTC."""
    values = np.asarray(times)
    if values.dtype == object and any(isinstance(time, datetime.date) for time in values):
        values = np.array([_without_zone(time) for time in values], "datetime64[us]")
    if values.dtype.kind != "M":
        return times
    return (values.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _without_zone(time: Any) -> Any:
    if not isinstance(time, datetime.date | np.datetime64):
        raise InputError(f"time must hold dates in every row, or seconds; got {time!r:.80}")
    if time != time:  # pandas' NaT
        return None
    if isinstance(time, datetime.datetime) and time.tzinfo is not None:
        return time.astimezone(datetime.UTC).replace(tzinfo=None)
    return time
