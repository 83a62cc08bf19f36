"""The JSON of an input message: its fields, their types and its limits."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from streamconf.calibration.keys import MAX_HORIZON, MAX_KEY_LENGTH
from streamconf.engine.config import Config
from streamconf.engine.learner import MAX_FEATURES
from streamconf.engine.tasks.base import Needs
from streamconf.errors import SettingError

MAX_NESTING = 100
PASSED = "passed "  # Before a pass-through field's name, to keep it apart from ours.
BAD_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

Name = Annotated[str, Meta(max_length=MAX_KEY_LENGTH)]
FEATURES = Annotated[dict[str, float | bool | str | None], Meta(max_length=MAX_FEATURES)]
PROBABILITIES = dict[str, float]
CONTEXT = ("weight", "scale", "band_low", "band_high")

_STRING = re.compile(rb'"(?:[^"\\]|\\.?)*+"?', re.DOTALL)
_BRACKET = re.compile(rb"[][{}]")


class Field(NamedTuple):
    name: str  # ours
    spelling: str  # the message's
    type: Any


def wanted_fields(config: Config, needs: Needs) -> list[Field]:
    types: dict[str, Any] = {
        "key": Name | int,
        "id": Name | int,
        "time": Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | float | datetime,
        "horizon": Annotated[int, Meta(ge=0, le=MAX_HORIZON)],
        **dict.fromkeys(CONTEXT, float),
    }
    if needs.prediction:
        types[needs.prediction] = PROBABILITIES if needs.prediction == "probabilities" else float
    if config.learner or config.points:
        types["features"] = FEATURES
    if needs.label:
        types["y"] = float if needs.label == "number" else Name | int | bool
        types["label_time"] = types["time"]
    return [
        *(Field(name, getattr(config.fields, name), kind | None) for name, kind in types.items()),
        # Unparsed, since a field of this name may hold anything of the sender's own.
        Field("type", config.kafka.type_field, msgspec.Raw),
        *(Field(PASSED + name, name, msgspec.Raw) for name in config.kafka.pass_through),
    ]


def struct_of(spellings: Sequence[str], types: Sequence[Any]) -> Any:
    """A struct whose fields may be absent, and may be spelt as no attribute could."""
    names = {f"field_{place}": spelling for place, spelling in enumerate(spellings)}
    fields = [(name, kind, None) for name, kind in zip(names, types, strict=True)]
    try:
        return msgspec.defstruct("Event", fields, rename=names, omit_defaults=True, gc=False)
    except ValueError as error:
        raise SettingError(f"{list(spellings)} cannot name a message's fields: {error}") from None


class Parser:
    """Parses messages into a column for each field, with None where a message lacks it."""

    def __init__(self, fields: list[Field]) -> None:
        # A struct reads a field once. One with two uses, as both id and time, takes a second pass.
        passes: list[dict[str, Field]] = []
        for field in fields:
            if all(field.spelling in taken for taken in passes):
                passes.append({})
            next(taken for taken in passes if field.spelling not in taken)[field.spelling] = field
        self._passes = [
            (
                [field.name for field in taken.values()],
                msgspec.json.Decoder(struct_of(list(taken), [f.type for f in taken.values()])),
            )
            for taken in passes
        ]

    def columns(self, messages: Sequence[bytes]) -> dict[str, Sequence[Any]]:
        """Raises one of `BAD_JSON` if any message is at fault."""
        columns: dict[str, Sequence[Any]] = {}
        for names, decoder in self._passes:
            rows = map(msgspec.structs.astuple, map(decoder.decode, messages))
            columns |= zip(
                names, zip(*rows, strict=True) if messages else [()] * len(names), strict=True
            )
        return columns

    def fault(self, message: bytes) -> str | None:
        try:
            for _, decoder in self._passes:
                decoder.decode(message)
        except BAD_JSON as error:
            return str(error)
        return None


def nests_too_deep(message: bytes) -> bool:
    """
    >>> nests_too_deep(b"[" * 101), nests_too_deep(b"[]" * 101)
    (True, False)
    """
    if message.count(b"[") + message.count(b"{") <= MAX_NESTING:
        return False
    brackets = _BRACKET.findall(_STRING.sub(b"", message))
    depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
    return any(depth > MAX_NESTING for depth in depths)
